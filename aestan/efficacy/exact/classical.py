"""Frequentist intervals for vaccine efficacy."""

import numpy as np
from scipy.special import betaincinv, ndtri

from aestan.efficacy.exact.arms import ArmCounts
from aestan.efficacy.intervals import tails


def observed_ve(trial: ArmCounts) -> float:
    """Return 1 minus the observed ratio: NaN with no cases, -inf with vaccine cases alone."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(1 - np.divide(*trial.cases) / trial.ratio)


def clopper_pearson(trial: ArmCounts, level: float) -> tuple[float, float]:
    """Return the exact limits, which condition on the total number of cases."""
    vaccine, control = trial.cases
    most = betaincinv(vaccine + 1, control, tails(level)[1]) if control else 1.0
    least = betaincinv(vaccine, control + 1, tails(level)[0]) if vaccine else 0.0
    shares = np.array([most, least])
    with np.errstate(divide="ignore"):
        lower, upper = 1 - shares / (1 - shares) / trial.ratio
    return float(lower), float(upper)


def log_wald(trial: ArmCounts, level: float) -> tuple[float, float]:
    """Return the normal limits on the log ratio, or NaN if an arm has no case or everyone is one."""
    if min(trial.cases) == 0 or (trial.unit == "subjects" and trial.cases == trial.exposure):
        return float("nan"), float("nan")
    variance = sum(1 / count for count in trial.cases)
    if trial.unit == "subjects":
        variance -= sum(1 / size for size in trial.exposure)
    upper, lower = 1 - (1 - observed_ve(trial)) * np.exp(ndtri(tails(level)) * np.sqrt(variance))
    return float(lower), float(upper)
