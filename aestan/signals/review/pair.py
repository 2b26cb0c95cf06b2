"""The reports of one pair's cohort, and the comparisons that a reviewer asks for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from aestan.arrays import Bools
from aestan.data.cohort.adjustment import Adjustment
from aestan.data.cohort.cohort import Cohort
from aestan.data.cohort.strata import UNKNOWN, factor
from aestan.data.readers.narratives import read_case_details
from aestan.data.reports.products import ProductFinder
from aestan.data.reports.report_set import taken
from aestan.data.reports.reports import Reports
from aestan.data.table import Table
from aestan.data.tables.values import is_missing
from aestan.signals.mixture.priors import IndependentPrior
from aestan.signals.model import SignalModel
from aestan.signals.review import ratios

_VAGUE = IndependentPrior(0.01)  # a standard deviation of 10 for the log ROR
_MOST_DOSES = 8  # rarer ones are shown as one


@dataclass(frozen=True, eq=False)
class Pair:
    """Arrays have a row for each of ``reports``, which are those of the ``cohort``.

    Attributes
    ----------
    target, event : array of bool
    others, other_names : sparse matrix and its labels
        Every product but the target.
    factors : dict
        What the cohort is stratified by.
    """

    cohort: Cohort
    reports: Reports
    target: Bools
    event: Bools
    others: Any
    other_names: pd.Index
    factors: dict[str, Any]

    @classmethod
    def of(
        cls,
        reports: Reports,
        event: str,
        target: Sequence[str],
        comparator: Sequence[str],
        without_products: Sequence[str],
        adjust: str | Sequence[str] | None,
        age_bands: Sequence[float] | str | None,
    ) -> Self:
        """Choose reports as `Reports.cohort` does."""
        has_event = reports.event_matrix @ (reports.events == event) > 0
        alone = replace(
            reports, events=pd.Index([event]), event_matrix=csr_array(has_event[:, None], dtype=np.int32)
        )
        cohort = alone.cohort(
            target,
            comparator,
            without_products=without_products,
            adjust=adjust,
            age_bands=age_bands,
            min_reports=0,
        )
        targets, comparators = cohort.settings["target"], cohort.settings["comparator"]
        finder = ProductFinder(reports, [*targets, *comparators, *without_products])
        is_target = finder.named(targets)
        kept = is_target | ~finder.named(list(without_products))
        rows = np.flatnonzero(kept & (is_target != finder.named(comparators)) if comparators else kept)
        labels, named = finder.sides_and_companions(targets, [], rows)
        sides = finder.sides_and_companions(targets, comparators, rows)[1] if comparators else named
        table = Table(reports.table, "The table of reports", unit="row")
        factors = Adjustment.of(table, rows, sides, adjust, age_bands).factors
        others = named[:, 1:], pd.Index(labels[1:], dtype="str")
        return cls(cohort, taken(reports, rows), is_target[rows], has_event[rows], *others, factors)

    @property
    def names(self) -> list[str]:
        """The target's products, in the data's spelling."""
        return list(self.cohort.settings["target"])

    @cached_property
    def table(self) -> Table:
        return Table(self.reports.table, "The table of reports", unit="row")

    def given_companions(self, seed: int) -> pd.Series[Any] | None:
        """Return the signal model's summary under a vague prior, if it has companions to allow for."""
        if not (self.cohort.settings["companions"] and self.others[self.target & self.event].nnz):
            return None
        return SignalModel(prior=_VAGUE, own_mixture=True).fit(self.cohort, seed).summary().iloc[0]

    def sensitivity(self, given_companions: pd.Series[Any] | None) -> pd.DataFrame:
        """Return the ROR as asked for, with and without other products, and under other strata."""
        analyses = [
            ("Main analysis", self._whole),
            *ratios.without_products(self._whole, self.others, self.other_names),
            *ratios.under_other_strata(self._whole, self.factors, self._further_strata()),
        ]
        rows: list[dict[str, Any]] = [{"analysis": name, **own.row()} for name, own in analyses]
        if given_companions is not None:
            ratio = np.exp(given_companions[["log_ror", "lower", "upper"]].to_numpy(float))
            rows.insert(
                1,
                rows[0]
                | {
                    "analysis": ratios.GIVEN_COMPANIONS,
                    **dict(zip(("ror", "lower", "upper"), ratio, strict=True)),
                },
            )
        return pd.DataFrame(rows)

    def subgroups(self) -> pd.DataFrame:
        """Return the ROR by age, sex, seriousness and dose, as far as the reports give them."""
        return ratios.by_subgroup(self._whole, self._levels, self._doses())

    @cached_property
    def _whole(self) -> ratios.Comparison:
        size = len(self.target)
        everyone = ratios.Comparison(self.target, self.event, np.zeros(size, int), np.ones(size, bool))
        return everyone.stratified(*self.factors.values())

    @cached_property
    def _levels(self) -> dict[str, Any]:
        table, levels = self.table, {}
        if "age" in table:
            ages = table.column("age")
            bands = factor(ages, self.cohort.settings["age_bands"])
            youngest = ages.groupby(bands).min() if pd.api.types.is_numeric_dtype(ages) else None
            levels["age"] = (
                bands if youngest is None else bands.reorder_categories(list(youngest.sort_values().index))
            )
        if "sex" in table:
            levels["sex"] = factor(table.sex().map({"F": "female", "M": "male", "U": UNKNOWN}))
        if "serious" in table:
            levels["seriousness"] = factor(
                table.flags("serious").map({True: "serious", False: "not serious"})
            )
        return {name: own for name, own in levels.items() if list(own.categories) != [UNKNOWN]}

    def _further_strata(self) -> dict[str, Any]:
        """Seriousness is not among them: an event can cause it."""
        further: dict[str, Any] = {
            name: self._levels[name] for name in ("age", "sex") if name in self._levels
        }
        if "date" in self.table:
            dates = self.table.dates("date")
            further["quarter"] = factor(4 * dates.dt.year + dates.dt.quarter)
        elif "year" in self.table:
            further["year"] = factor(self.table.column("year"))
        return {name: own for name, own in further.items() if len(own.categories) > 1}

    def _doses(self) -> Any | None:
        rows = np.flatnonzero(self.target)
        if "dose" not in self.reports.details:
            return None
        doses = read_case_details(self.reports, rows, self.names)["dose"].set_axis(rows)
        doses = doses.mask(is_missing(pd.Index(doses.fillna(UNKNOWN))))
        if doses.isna().all():
            return None
        common = doses.value_counts().index[:_MOST_DOSES].sort_values()
        doses = doses.where(doses.isin(common) | doses.isna(), "other").fillna(UNKNOWN)
        levels = [level for level in dict.fromkeys([*common, "other", UNKNOWN]) if (doses == level).any()]
        return pd.Categorical(doses.reindex(range(len(self.target))), levels)
