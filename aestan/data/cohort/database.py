"""Reports collapsed by stratum and by combination of products: all that a fit of every product at once needs."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from aestan.arrays import Ints
from aestan.data.cohort.strata import first_rows

_MATRICES = ("members", "reports", "totals", "cases")


@dataclass(frozen=True, eq=False)
class Database:
    """Counts of reports, as sparse matrices. No single report can be recovered by its id.

    Attributes
    ----------
    products : tuple of str
    members : combinations x products
        A one for each product of each combination that some report names.
    reports : strata x combinations
    totals, cases : events x strata, events x combinations
        The reports that have each event.
    """

    products: tuple[str, ...]
    members: Any
    reports: Any
    totals: Any
    cases: Any

    @classmethod
    def collapse(cls, names: Iterable[str], products: Any, events: Any, stratum: Ints, size: Any = 1) -> Self:
        """Count rows of ``products`` and ``events``, each of which stands for ``size`` reports."""
        # Sums of random 64-bit keys tell sets apart: ten million combinations collide once in 400,000 databases.
        keys = np.random.default_rng(0).integers(2**64, size=products.shape[1], dtype=np.uint64)
        combination = pd.factorize(products.astype(np.uint64) @ keys)[0]
        sizes = np.broadcast_to(size, len(stratum)).astype(np.int64)
        totals, cases = (csr_array((_grouping(codes) @ events).T) for codes in (stratum, combination))
        members = csr_array(products[first_rows(combination)], dtype=np.int32)
        return cls(tuple(names), members, csr_array((sizes, (stratum, combination))), totals, cases)

    def of_events(self, rows: Ints | slice) -> Self:
        """Return the same reports with only some events."""
        return replace(self, totals=self.totals[rows], cases=self.cases[rows])

    @property
    def product_reports(self) -> Ints:
        """The number of reports that name each product."""
        return self.reports.sum(axis=0) @ self.members

    @property
    def event_reports(self) -> Ints:
        """The number of reports that have each event."""
        return self.totals.sum(axis=1)

    def to_tables(self) -> dict[str, pd.DataFrame]:
        tables = {"database_products": pd.DataFrame({"product": self.products}, dtype="str")}
        for name in _MATRICES:
            entries = getattr(self, name).tocoo()
            tables[f"database_{name}"] = pd.DataFrame(
                {"n": entries.data, "row": entries.row, "column": entries.col}
            )
        return tables

    @classmethod
    def from_tables(cls, tables: Mapping[str, pd.DataFrame], events: int) -> Self:
        """Undo `to_tables`."""
        products = tuple(tables["database_products"]["product"])
        strata, combinations = tables["database_reports"][["row", "column"]].max() + 1
        shapes = (
            (combinations, len(products)),
            (strata, combinations),
            (events, strata),
            (events, combinations),
        )
        stored = (tables[f"database_{name}"].to_numpy().T for name in _MATRICES)
        return cls(
            products, *(csr_array((n, (i, j)), to) for (n, i, j), to in zip(stored, shapes, strict=True))
        )


def _grouping(codes: Ints) -> Any:
    return csr_array((np.ones(len(codes), np.int32), (codes, np.arange(len(codes)))))
