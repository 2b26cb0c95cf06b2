"""A database laid out for a fit of every product at once: its strata, and what a fit records of them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from aestan.arrays import Ints
from aestan.data.cohort.adjustment import Adjustment
from aestan.data.cohort.database import Database
from aestan.data.reports.reports import Reports
from aestan.data.table import Table
from aestan.signals.companions.pairs import PairTracer
from aestan.signals.companions.risks import Exposure


@dataclass(frozen=True, eq=False)
class Layout:
    """Reports in their strata. Unless ``companions`` says, they are allowed for except in a crude analysis."""

    reports: Reports
    table: Table
    adjustment: Adjustment
    strata: Ints
    companions: bool

    @classmethod
    def of(
        cls,
        reports: Reports,
        adjust: Iterable[str] | None,
        age_bands: Sequence[float] | str | None,
        companions: bool | None,
    ) -> Self:
        table = Table(reports.table, "The table of reports")
        adjustment = Adjustment.of(table, np.arange(len(reports)), reports.product_matrix, adjust, age_bands)
        companions = not adjustment.crude if companions is None else companions
        return cls(reports, table, adjustment, adjustment.strata(len(reports)), companions)

    def collapsed(self) -> tuple[Database, PairTracer]:
        reports = self.reports
        database = Database.collapse(
            reports.products, reports.product_matrix, reports.event_matrix, self.strata
        )
        return database, PairTracer(Exposure.of(database), self.companions)

    def event_columns(self, kinds: pd.Series[str], event: Ints) -> dict[str, Any]:
        """Return, for some codes of events, their kinds and whether their terms are new."""
        new_terms = self.adjustment.new_terms(self.table, self.reports.event_matrix)
        return {"kind": kinds.astype("str").array.take(event), "new_term": new_terms[event]}

    def settings(self) -> dict[str, Any]:
        reports = self.reports
        settings = reports.settings | self.adjustment.settings(self.table, np.arange(len(reports)))
        return settings | {
            "n_reports": len(reports),
            "n_products": int(np.count_nonzero(reports.product_matrix.sum(axis=0))),
            "n_events": int(np.count_nonzero(reports.event_matrix.sum(axis=0))),
            "n_strata": int(self.strata.max()) + 1,
            "companions": self.companions,
        }
