"""What reports are stratified by: the defaults, and calendar years pooled where one product fills them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from aestan.arrays import Bools, Ints
from aestan.data.cohort.strata import (
    AGE_BANDS,
    PAPER_AGE_BANDS,
    UNKNOWN,
    band_edges,
    combination_codes,
    covariate_names,
    factor,
)
from aestan.data.table import Table
from aestan.data.tables.text import recode
from aestan.errors import InputError
from aestan.validate import names

DEFAULT_STRATA = ("age", "sex", "year", "foreign")
MOST_STRATA = 20_000
# A product with a larger share of a period has too few other reports there to be compared with.
_FILLING_SHARE = 0.75


@dataclass(frozen=True, eq=False)
class Adjustment:
    """The factors that make the strata of some reports.

    Attributes
    ----------
    factors : dict
        A categorical for each, with a value for each of the reports.
    age_bands : list of float
    crude : bool
        Whether no adjustment was wanted.
    filled_years : list of str
        The years that one product fills, and that were therefore pooled with earlier ones.
    """

    factors: dict[str, Any]
    age_bands: list[float]
    crude: bool
    filled_years: list[str]

    @classmethod
    def of(
        cls,
        table: Table,
        rows: Ints,
        products: Any,
        adjust: str | Iterable[str] | None,
        age_bands: Sequence[float] | str | None,
        continuous: Sequence[str] = (),
        paper: bool = False,
    ) -> Self:
        """Stratify some ``rows`` of a table of reports; ``products`` is the matrix of those rows.

        With ``adjust=None``, by whichever of `DEFAULT_STRATA` vary. The paper has no default, and pools nothing.
        """
        bands = band_edges((PAPER_AGE_BANDS if paper else AGE_BANDS) if age_bands is None else age_bands)
        by_default = adjust is None and not paper
        asked = (
            [name for name in DEFAULT_STRATA if _holds(table, name)] if by_default else _asked(table, adjust)
        )
        factors = {}
        filled: list[str] = []
        for name in asked:
            column = _years(table) if name.lower() == "year" else table.column(name)
            if column.name in continuous:
                continue
            levels = factor(column.take(rows), bands)
            if name.lower() == "year" and not paper:
                levels, filled = _pooled(levels, products)
            if len(levels.categories) > 1 or not by_default:
                factors[str(column.name)] = levels
        return cls(factors, bands, not (by_default or asked), filled)

    def strata(self, size: int) -> Ints:
        """Return the stratum of each of the ``size`` reports, numbered from 0."""
        strata = combination_codes(self.factors.values(), size)
        if strata.max() >= MOST_STRATA:
            raise InputError(
                f"Stratifying by {', '.join(self.factors)} makes {strata.max() + 1:,} strata, and the limit is "
                f"{MOST_STRATA:,}. Use fewer or coarser columns."
            )
        return strata

    def new_terms(self, table: Table, events: Any) -> Bools:
        """Mark the events that no report had before a filled year: pooling cannot tell them from new codes."""
        if not self.filled_years:
            return np.zeros(events.shape[1], dtype=bool)
        years = factor(_years(table))
        seen = (_by_level(years) @ events).toarray() > 0
        return np.asarray(years.categories.isin(self.filled_years))[seen.argmax(axis=0)] & ~seen[0]

    def settings(self, table: Table, rows: Ints) -> dict[str, Any]:
        """Return what a fit records of its strata, and of the period that the reports cover."""
        period = None
        if _holds(table, "year"):
            known = (table.dates("date") if "date" in table else _years(table)).take(rows).dropna()
            if "date" in table and len(known):
                period = [day.date().isoformat() for day in (known.min(), known.max())]
            elif len(known):
                period = list(factor(known).categories[[0, -1]])
        return {
            "adjust": list(self.factors),
            "age_bands": self.age_bands,
            "filled_years": self.filled_years,
            "period": period,
        }


def _holds(table: Table, name: str) -> bool:
    return name in table or (name == "year" and "date" in table)


def _asked(table: Table, adjust: str | Iterable[str] | None) -> list[str]:
    # A column's own name may hold a comma.
    given = [adjust] if isinstance(adjust, str) else list(adjust or ())
    asked = [name for text in given for name in ([text] if text in table else names(text))]
    if [name.lower() for name in asked] == ["none"] and "none" not in table:
        return []
    dated = "year" not in table and "date" in table
    spelled = (
        "year" if dated and name.lower() == "year" else covariate_names(table, name)[0] for name in asked
    )
    return list(dict.fromkeys(spelled))


def _years(table: Table) -> pd.Series[Any]:
    return table.column("year") if "year" in table else table.dates("date").dt.year.rename("year")


def _by_level(levels: Any) -> Any:
    size = len(levels)
    return csr_array((np.ones(size), (levels.codes, np.arange(size))), (len(levels.categories), size))


def _pooled(years: Any, products: Any) -> tuple[Any, list[str]]:
    """Pool each year with those before it until no product fills the period. Also return the filled years."""
    labels, by_year = list(years.categories), _by_level(years)
    sizes, named = by_year.sum(axis=1), (by_year @ products).toarray()
    # Pooling cannot bring a product below its share of all the years, so then the limit is halfway from there to 1.
    overall = named.sum(axis=0) / sizes.sum()
    limit = np.where(overall > _FILLING_SHARE, (1 + overall) / 2, _FILLING_SHARE)

    def filled(period: list[int]) -> bool:
        return bool((named[period].sum(axis=0) > limit * sizes[period].sum()).any())

    periods: list[list[int]] = []
    known = [at for at, label in enumerate(labels) if label != UNKNOWN]
    for year in known:
        periods.append([year])
        while len(periods) > 1 and (filled(periods[-1]) or filled(periods[-2])):
            periods[-2:] = [periods[-2] + periods[-1]]
    filled_years = [labels[year] for period in periods for year in period[1:] if filled([year])]
    periods += [[labels.index(UNKNOWN)]] if UNKNOWN in labels else []
    period_of = np.empty(len(labels), dtype=int)
    for number, period in enumerate(periods):
        period_of[period] = number
    spans = [" to ".join(dict.fromkeys([labels[period[0]], labels[period[-1]]])) for period in periods]
    return pd.Categorical.from_codes(
        recode(years.codes, period_of), pd.Index(spans, dtype="str")
    ), filled_years
