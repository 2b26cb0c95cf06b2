"""From a cohort to its curves, refusing cohorts that cannot separate product from covariates."""

from typing import Literal

import numpy as np
import pandas as pd
from scipy import sparse

from aestan.arrays import Floats
from aestan.data.cohort.cohort import Cohort
from aestan.errors import InputError
from aestan.signals.curves.conditional import ConditionalLikelihood
from aestan.signals.curves.curves import Curves, LogLikelihood
from aestan.signals.curves.regression import RegressionLikelihood

CurveKind = Literal["conditional", "regression"]

MOST_EVENTS = 50_000
MOST_COEFFICIENTS = 100
# Continuous covariates are merged within this many SDs, at their mean, so the error is of second order.
_RESOLUTION = 0.05
_SLOPE_PRECISION = 1 / 2.5**2
_SMALL_STRATUM = 20
# In widths of the middle 80% of the reports: about 25 SDs of a normal covariate.
_FARTHEST = 10


def trace_curves(cohort: Cohort, kind: CurveKind, nuisance_precision: float, limit: float) -> Curves:
    """Return every event's log-likelihood curve."""
    check_cohort(cohort)
    one, other = (cohort.event_counts[side].to_numpy() + 0.5 for side in ("n_target", "n_comparator"))
    crude = np.log(one / (cohort.n_target + 1 - one)) - np.log(other / (cohort.n_comparator + 1 - other))
    likelihood: LogLikelihood
    if kind == "regression":
        likelihood = paper_regression(cohort, nuisance_precision)
    elif cohort.continuous:
        likelihood = _stratified_regression(cohort)
    else:
        reports, target = (cohort.cells[name].to_numpy(float) for name in ("reports", "target"))
        likelihood = ConditionalLikelihood.of(
            cohort.counts, reports, target, cohort.cells["stratum"].to_numpy()
        )
    return Curves.trace(likelihood, crude, limit)


def check_cohort(cohort: Cohort) -> None:
    if not isinstance(cohort, Cohort):
        raise InputError(f"Expected a Cohort, from reports.cohort(...); got {type(cohort).__name__}.")
    if len(cohort.events) > MOST_EVENTS:
        raise InputError(f"The cohort has {len(cohort.events):,} events, and the limit is {MOST_EVENTS:,}.")
    if not _comparable(cohort.cells).any():
        raise InputError(
            f"No stratum of {' and '.join(cohort.factors)} holds both target and comparator reports, so the "
            "product is completely confounded: its effect cannot be told from the covariates'."
        )
    for name in cohort.continuous:
        ranges = cohort.cells.groupby(["stratum", "target"])[name].agg(["min", "max"]).unstack().dropna()
        if not (ranges["min"].max(axis=1) <= ranges["max"].min(axis=1)).any():
            raise InputError(
                f"Target and comparator reports do not overlap in {name}, so the product is completely "
                f"confounded: its effect cannot be told from that of {name}."
            )


def unmatched_reports(cohort: Cohort) -> int:
    """Return the reports in strata that hold only one side, which conditioning leaves without influence."""
    return int(cohort.cells["reports"][~_comparable(cohort.cells)].sum())


def outlier_warnings(cohort: Cohort) -> list[str]:
    """Name each continuous covariate with values so far out that they may flatten its slope."""
    warnings = []
    for name in cohort.continuous:
        values = cohort.cells[name].to_numpy(float)
        low, median, high = np.quantile(
            values, [0.1, 0.5, 0.9], weights=cohort.cells["reports"].to_numpy(), method="inverted_cdf"
        )
        farthest = values[np.abs(values - median).argmax()]
        if 0 < _FARTHEST * (high - low) < abs(farthest - median):
            warnings.append(
                f"The covariate {name} reaches {farthest:g}, though most reports lie from {low:g} to {high:g}. Such "
                "values can set its slope, leave the other reports unadjusted, and so make false signals. Blank "
                "any code for a missing value; otherwise limit the covariate, take its logarithm, or band it."
            )
    return warnings


def paper_regression(cohort: Cohort, precision: float) -> RegressionLikelihood:
    """An intercept, treatment-coded factors and standardised numbers, all with one normal prior."""
    _check_size(sum(len(cohort.cells[name].cat.categories) - 1 for name in cohort.factors), cohort)
    cells, counts = _merged_cells(cohort, cohort.cells, cohort.counts)
    dummies = [pd.get_dummies(cells[name], drop_first=True) for name in cohort.factors]
    design = np.column_stack([np.ones(len(cells)), *dummies, cells[list(cohort.continuous)]]).astype(float)
    return _regression(cells, counts, design, np.full(design.shape[1], precision), intercepts=1)


def _stratified_regression(cohort: Cohort) -> RegressionLikelihood:
    """Strata conditioned out, and a weak prior on the slope of each standardised number."""
    kept = np.flatnonzero(_comparable(cohort.cells))
    cells, counts = _merged_cells(cohort, cohort.cells.iloc[kept], cohort.counts[:, kept])
    sizes = cells.groupby("stratum")["reports"].sum()
    _check_size(len(sizes), cohort)
    if sizes[sizes < _SMALL_STRATUM].sum() > 0.1 * sizes.sum():
        raise InputError(
            f"Over a tenth of the reports lie in strata of fewer than {_SMALL_STRATUM}, too small to adjust for "
            f"{' and '.join(cohort.continuous)} as a number. Band it, or stratify by less."
        )
    design = np.column_stack([pd.get_dummies(cells["stratum"]), cells[list(cohort.continuous)]]).astype(float)
    precision = np.repeat([0, _SLOPE_PRECISION], [len(sizes), len(cohort.continuous)])
    return _regression(cells, counts, design, precision, intercepts=len(sizes))


def _regression(
    cells: pd.DataFrame, counts: sparse.csr_array, design: Floats, precision: Floats, intercepts: int
) -> RegressionLikelihood:
    reports, target = (cells[name].to_numpy(float) for name in ("reports", "target"))
    return RegressionLikelihood(counts, reports, target, design, precision, intercepts)


def _comparable(cells: pd.DataFrame) -> pd.Series:
    return cells.groupby("stratum")["target"].transform("nunique") == 2


def _check_size(coefficients: int, cohort: Cohort) -> None:
    if coefficients + len(cohort.continuous) > MOST_COEFFICIENTS:
        raise InputError(
            f"Adjusting for {', '.join(cohort.factors + cohort.continuous)} by regression needs over "
            f"{MOST_COEFFICIENTS} coefficients an event. Conditional curves with factors alone have no such limit."
        )


def _merged_cells(
    cohort: Cohort, cells: pd.DataFrame, counts: sparse.csr_array
) -> tuple[pd.DataFrame, sparse.csr_array]:
    """Standardise the continuous covariates, and merge the cells that they hardly tell apart."""
    if not cohort.continuous:
        return cells, counts
    names, reports = list(cohort.continuous), cells["reports"].to_numpy(float)
    centred = cells[names].to_numpy(float) - np.average(cells[names], axis=0, weights=reports)
    sd = np.sqrt(np.average(centred**2, axis=0, weights=reports))
    scores = centred / np.where(sd > 0, sd, 1)
    keys = np.column_stack([cells["target"], cells["stratum"], np.round(scores / _RESOLUTION)])
    _, first, merged_into = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    pool = sparse.csr_array((np.ones(len(cells)), (np.arange(len(cells)), merged_into)))
    merged = cells.iloc[first].assign(reports=reports @ pool)
    merged[names] = pool.T @ (scores * reports[:, None]) / merged[["reports"]].to_numpy()
    return merged, sparse.csr_array(counts @ pool)
