"""The classical disproportionality measures: PRR, ROR, Mantel-Haenszel ROR, IC and EBGM.

Every count is of distinct reports. A 2 x 2 table has cells a (product and event), b (product
only), c (event only) and d (neither).
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse, special

from aestan.arrays import Floats
from aestan.errors import InputError
from aestan.signals.gamma_poisson import GammaMixture, fit_prior, gamma_quantile

if TYPE_CHECKING:
    from aestan.data.cohort.cohort import Cohort

_TAIL = 0.025
_Z = float(special.ndtri(1 - _TAIL))
# The variance of the log odds ratio of a table of four ones: no table without an empty cell has more.
_LARGEST_VARIANCE = 4.0

RULES = {
    "PRR": "PRR at least 2, its lower limit above 1, and at least 3 reports",
    "ROR": "lower limit of the crude ROR above 1, and at least 3 reports",
    "MH ROR": "lower limit of the Mantel-Haenszel ROR above 1, and at least 3 reports",
    "IC": "lower limit of the IC (IC025) above 0",
    "EBGM": "5th percentile of the EBGM posterior (EB05) at least 2",
}

Interval = tuple[Floats, Floats, Floats]


class Terms(NamedTuple):
    """What is summed over strata, one element a table.

    The pooled odds ratio is `above` / `below`. The next three make its Robins-Breslow-Greenland variance,
    and `cross` + `correction` is Sato's. `informative` counts the reports that could change cells.
    """

    expected: Floats
    above: Floats
    below: Floats
    above_spread: Floats
    below_spread: Floats
    cross: Floats
    correction: Floats
    informative: Floats


@dataclass(frozen=True)
class Tables:
    """Many 2 x 2 tables of reports, one array a cell."""

    a: Floats
    b: Floats
    c: Floats
    d: Floats

    @classmethod
    def from_margins(cls, both: ArrayLike, product: ArrayLike, event: ArrayLike, total: ArrayLike) -> Tables:
        """Build tables from the reports with both, with the product, with the event, and in all."""
        a = np.asarray(both, dtype=float)
        b, c = product - a, event - a
        return cls(a, b, c, total - a - b - c)

    @cached_property
    def terms(self) -> Terms:
        """Each table's share of the sums over strata."""
        a, b, c, d = self.a, self.b, self.c, self.d
        total = a + b + c + d
        above, below, agree = a * d / total, b * c / total, (a + d) / total
        return Terms(
            expected=(a + b) * (a + c) / total,
            above=above,
            below=below,
            above_spread=agree * above,
            below_spread=(1 - agree) * below,
            cross=agree * below + (1 - agree) * above,
            correction=(above + below) / total,
            informative=np.minimum(a, d) + np.minimum(b, c),
        )


def cohort_measures(cohort: Cohort) -> pd.DataFrame:
    """Compare a cohort's target with its comparator by every classical measure.

    `expected`, `ror_mh`, `ic` and `ebgm` allow for the cohort's strata; `prr` and `ror` are crude.
    The EBGM prior is fitted to the target's counts alone, zeros included: the comparator's are
    fixed by the margins, and a filter on an event's total selects on the expectation, not the count.

    Parameters
    ----------
    cohort : Cohort
        Reports of a target and a comparator.

    Returns
    -------
    pandas.DataFrame
        Indexed by event: `expected`; `prr`, `ror`, `ror_mh`, `ic` and `ebgm`, each with 95% limits
        in `_lower` and `_upper`; and `eb05`, the 5th percentile that EBGM's rule uses.
    """
    target = cohort.cells["target"].to_numpy(dtype=float)
    size = cohort.cells["reports"].to_numpy(dtype=float)
    stratum = pd.factorize(cohort.cells["stratum"])[0]
    counts = sparse.csr_array(cohort.counts, dtype=float)
    crude = Tables.from_margins(counts @ target, size @ target, counts.sum(axis=1), size.sum())
    _check(crude)

    cell = np.arange(stratum.size)
    totals = (counts @ sparse.csr_array((np.ones_like(size), (cell, stratum)))).tocoo()
    in_target = (counts @ sparse.csr_array((target, (cell, stratum)))).toarray()
    strata = Tables.from_margins(
        in_target[totals.row, totals.col],
        np.bincount(stratum, size * target)[totals.col],
        totals.data,
        np.bincount(stratum, size)[totals.col],
    )
    sums = Terms(*(np.bincount(totals.row, term, crude.a.size).astype(float) for term in strata.terms))
    prior = fit_prior(crude.a, sums.expected, zero_truncated=False)
    return pd.DataFrame(measures(crude, sums, prior), index=cohort.events)


def table_measures(a: ArrayLike, b: ArrayLike, c: ArrayLike, d: ArrayLike) -> pd.DataFrame:
    """Return the expected count, PRR, ROR and IC of 2 x 2 tables that are already counted.

    Parameters
    ----------
    a, b, c, d : int or array of int
        Reports with the product and the event, the product only, the event only, and neither.

    Returns
    -------
    pandas.DataFrame
        One row a table. There is no EBGM, whose prior needs a whole database.
    """
    try:
        cells = np.broadcast_arrays(*(np.asarray(x, dtype=float).ravel() for x in (a, b, c, d)))
    except (TypeError, ValueError) as error:
        raise InputError(f"a, b, c and d must be counts of the same length: {error}") from error
    tables = Tables(*cells)
    _check(tables)
    expected = tables.terms.expected
    intervals = {
        "prr": _risk_ratio(tables),
        "ror": _odds_ratio(tables.terms),
        "ic": _information_component(tables.a, expected),
    }
    return pd.DataFrame({"expected": expected, **_columns(intervals)})


@np.errstate(divide="ignore", invalid="ignore")
def mantel_haenszel(strata: Tables) -> tuple[float, float, float]:
    """Return one pair's pooled ROR and its 95% limits. An empty stratum adds nothing."""
    ror, lower, upper = _odds_ratio(Terms(*np.nansum(strata.terms, axis=1)))
    return float(ror), float(lower), float(upper)


def measures(crude: Tables, sums: Terms, prior: GammaMixture) -> dict[str, Floats]:
    """Return every measure, from the crude tables and `Tables.terms` summed over strata."""
    expected = sums.expected
    # Many pairs share a count and an expectation, and quantiles are the costly step.
    position, distinct = pd.factorize(crude.a + 1j * expected)
    posterior = prior.posterior(distinct.real, distinct.imag)
    lower, upper, eb05 = (posterior.quantile(level)[position] for level in (_TAIL, 1 - _TAIL, 0.05))
    intervals = {
        "prr": _risk_ratio(crude),
        "ror": _odds_ratio(crude.terms),
        "ror_mh": _odds_ratio(sums),
        "ic": _information_component(crude.a, expected),
        "ebgm": (posterior.geometric_mean()[position], lower, upper),
    }
    return {"expected": expected, **_columns(intervals), "eb05": eb05}


def classical_flags(measures: pd.DataFrame, n: ArrayLike) -> pd.DataFrame:
    """Apply each method's conventional rule, as `RULES` words it.

    Parameters
    ----------
    measures : pandas.DataFrame
        From `cohort_measures` or a screen.
    n : array of int
        Reports with both the product and the event, in the order of the rows.

    Returns
    -------
    pandas.DataFrame
        Booleans, one column a key of `RULES`. An undefined measure raises no flag.
    """
    enough = np.asarray(n) >= 3
    return pd.DataFrame(
        {
            "PRR": enough & (measures["prr"] >= 2) & (measures["prr_lower"] > 1),
            "ROR": enough & (measures["ror_lower"] > 1),
            "MH ROR": enough & (measures["ror_mh_lower"] > 1),
            "IC": measures["ic_lower"] > 0,
            "EBGM": measures["eb05"] >= 2,
        }
    )


def _check(tables: Tables) -> None:
    cells = {
        "a (reports with the product and the event)": tables.a,
        "b (reports with the product but not the event)": tables.b,
        "c (reports with the event but not the product)": tables.c,
        "d (reports with neither)": tables.d,
    }
    for name, counts in cells.items():
        if np.isnan(counts).any():
            raise InputError(f"Count {name} is missing in row {np.isnan(counts).argmax() + 1}.")
        bad = (counts < 0) | np.isinf(counts) | (counts != np.floor(counts))
        if bad.any():
            raise InputError(
                f"Count {name} is {counts[bad][0]:g} in row {bad.argmax() + 1}; "
                "it must be a whole number, 0 or more."
            )
    if (tables.a + tables.b == 0).any():
        raise InputError("No report names the product (a + b is 0).")
    if (tables.c + tables.d == 0).any():
        raise InputError("There is only one product: no other report to compare with (c + d is 0).")


def _columns(intervals: dict[str, Interval]) -> dict[str, Floats]:
    return {
        name + suffix: values
        for name, interval in intervals.items()
        for suffix, values in zip(("", "_lower", "_upper"), interval, strict=True)
    }


@np.errstate(divide="ignore", invalid="ignore", over="ignore")
def _risk_ratio(tables: Tables) -> Interval:
    a, b, c, d = tables.a, tables.b, tables.c, tables.d
    above, below = a * (c + d), c * (a + b)
    variance = b / (a * (a + b)) + d / (c * (c + d))
    return _ratio(above, below, variance, (a + b) * (c + d) * (a + c), a + c)


@np.errstate(divide="ignore", invalid="ignore", over="ignore")
def _odds_ratio(sums: Terms) -> Interval:
    """Pool odds ratios with the Robins-Breslow-Greenland variance; for one table it is Woolf's."""
    above, below = sums.above, sums.below
    variance = (
        sums.above_spread / above**2 + sums.cross / (above * below) + sums.below_spread / below**2
    ) / 2
    return _ratio(above, below, variance, sums.cross + sums.correction, sums.informative)


def _ratio(
    above: Floats, below: Floats, variance: Floats, score_variance: Floats, informative: Floats
) -> Interval:
    """Return above / below with Wald limits on the log scale, and no correction for empty cells.

    Wald limits fail where a cell is empty, or all but empty in a pooled table. There, use Sato's score
    limits, with the Clopper-Pearson multiplier in place of z squared, which is far too small when only
    a few reports are `informative`.
    """
    estimate = above / below
    # An event in every report has no variance by this formula, and no limits.
    factor = np.exp(_Z * np.sqrt(np.where(variance > 0, variance, np.nan)))
    edge = score_variance * informative * np.expm1(-np.log(_TAIL) / informative)
    root = above * below + (edge + np.sqrt(edge * (edge + 4 * above * below))) / 2
    wald = variance <= _LARGEST_VARIANCE
    lower = np.where(wald, estimate / factor, above**2 / root)
    upper = np.where(wald, estimate * factor, root / below**2)
    return estimate, lower, upper


def _information_component(n: Floats, expected: Floats) -> Interval:
    """Return Norén's shrunk log2 ratio, with exact limits from Gamma(n + 1/2, expected + 1/2)."""
    shape, rate = n + 0.5, expected + 0.5
    lower, upper = gamma_quantile(shape, _TAIL), gamma_quantile(shape, 1 - _TAIL)
    return np.log2(shape / rate), np.log2(lower / rate), np.log2(upper / rate)
