"""Cox's estimate of efficacy by maximum likelihood, to set beside the posterior."""

import numpy as np
from scipy.special import ndtri

from aestan.arrays import Floats
from aestan.efficacy.intervals import tails
from aestan.efficacy.subjects.person_time import PersonTime

_MOST_STEPS = 50
# A category with no cases drifts for ever, so only the gain in log-likelihood shows the end.
_LEAST_GAIN = 1e-9


def cox_interval(sets: PersonTime, level: float) -> tuple[float, float, float]:
    """Return efficacy and its Wald limits, or NaN where an arm has no case to compare."""
    (curve,) = sets.curves()
    if not 0 < curve.control_cases < curve.cases:
        return np.nan, np.nan, np.nan
    estimate = np.zeros(1 + sets.covariates.shape[1])
    for _ in range(_MOST_STEPS):
        score, information = _derivatives(sets, estimate)
        covariance = np.linalg.pinv(information, hermitian=True, rtol=1e-12)
        step = covariance @ score
        if score @ step < _LEAST_GAIN:
            upper, lower = -np.expm1(estimate[0] + ndtri(tails(level)) * np.sqrt(covariance[0, 0]))
            return float(-np.expm1(estimate[0])), float(lower), float(upper)
        estimate += step / max(1, np.abs(step).max())
    return np.nan, np.nan, np.nan


def _derivatives(sets: PersonTime, estimate: Floats) -> tuple[Floats, Floats]:
    """Return the score and information of the log hazard ratio and the covariates' effects."""
    terms = np.column_stack([np.ones(len(sets.covariates)), sets.covariates])
    weighted = np.exp(sets.covariates @ estimate[1:])[:, None] * terms
    # The first term is the arm: 1 for the vaccine, and 0 for a control.
    of_control = np.arange(len(estimate)) > 0
    vaccine, control = sets.at_risk(weighted)
    ratio = np.exp(estimate[0])
    total = (ratio * vaccine + control)[:, :1]
    means = (ratio * vaccine + control * of_control) / total
    squares = []
    for term, held in zip(terms.T, of_control, strict=True):
        vaccine, control = sets.at_risk(weighted * term[:, None])
        squares.append(sets.cases @ ((ratio * vaccine + held * control * of_control) / total))
    observed = np.append(sets.vaccine_cases.sum(), sets.case_totals)
    return observed - sets.cases @ means, np.array(squares) - (sets.cases * means.T) @ means
