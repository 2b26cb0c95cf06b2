"""From a cohort to its curves, refusing cohorts that cannot separate product from covariates."""

from typing import Literal

import numpy as np
import pandas as pd

from aestan.data.cohort.cohort import Cohort
from aestan.errors import InputError
from aestan.signals.curves.conditional import ConditionalLikelihood
from aestan.signals.curves.curves import Curves, LogLikelihood
from aestan.signals.curves.regression import RegressionLikelihood
from aestan.signals.curves.slopes import Slopes, merged_cells

CurveKind = Literal["conditional", "regression"]

MOST_EVENTS = 50_000
MOST_COEFFICIENTS = 100
# The paper's regression merges reports within this many SDs of its continuous covariates.
_RESOLUTION = 0.05
# In widths of the middle 80% of the reports: about 25 SDs of a normal covariate.
_FARTHEST = 10


def trace_curves(
    cohort: Cohort,
    kind: CurveKind,
    nuisance_precision: float,
    limit: float,
    given: LogLikelihood | None = None,
) -> Curves:
    """Return every event's log-likelihood curve. ``given`` takes the place of the plain conditional likelihood."""
    one, other = (cohort.event_counts[side].to_numpy() + 0.5 for side in ("n_target", "n_comparator"))
    crude = np.log(one / (cohort.n_target + 1 - one)) - np.log(other / (cohort.n_comparator + 1 - other))
    if kind == "regression":
        return Curves.trace(paper_regression(cohort, nuisance_precision), crude, limit)
    if given is None:
        reports, target = (cohort.cells[name].to_numpy(float) for name in ("reports", "target"))
        given = ConditionalLikelihood.of(cohort.counts, reports, target, cohort.cells["stratum"].to_numpy())
    return Curves.trace(Slopes.of(cohort).applied_to(given) if cohort.continuous else given, crude, limit)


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
    """Name each covariate with values that may flatten its slope. Only the paper's cohort keeps such outliers."""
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
    levels = sum(len(cohort.cells[name].cat.categories) - 1 for name in cohort.factors)
    if levels + len(cohort.continuous) > MOST_COEFFICIENTS:
        raise InputError(
            f"Adjusting for {', '.join(cohort.factors + cohort.continuous)} by regression needs over "
            f"{MOST_COEFFICIENTS} coefficients an event. Conditional curves have no such limit."
        )
    cells, counts = merged_cells(cohort, _RESOLUTION)
    dummies = [pd.get_dummies(cells[name], drop_first=True) for name in cohort.factors]
    design = np.column_stack([np.ones(len(cells)), *dummies, cells[list(cohort.continuous)]]).astype(float)
    reports, target = (cells[name].to_numpy(float) for name in ("reports", "target"))
    return RegressionLikelihood(counts, reports, target, design, np.full(design.shape[1], precision))


def _comparable(cells: pd.DataFrame) -> pd.Series:
    return cells.groupby("stratum")["target"].transform("nunique") == 2
