"""Unshrunk measures of subjects with an event."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

Z = float(ndtri(0.975))
MUCH_LESS_EXPOSURE = 0.2


def unequal_exposure(per_subject: pd.Series[float], beyond: float = MUCH_LESS_EXPOSURE) -> float:
    """Return the share by which the least exposed arm falls short of the most, or 0 if not ``beyond`` that."""
    shortfall = 1 - per_subject.min() / per_subject.max() if len(per_subject) else 0
    return float(shortfall) if shortfall > beyond else 0.0


def wilson(some: Any, every: Any) -> tuple[Any, Any]:
    """Return Wilson's 95% interval for a proportion."""
    centre = (some + Z**2 / 2) / (every + Z**2)
    half = Z * np.sqrt(some * (every - some) / every + Z**2 / 4) / (every + Z**2)
    return np.where(some == 0, 0, centre - half), np.where(some == every, 1, centre + half)


def risk_difference(some: Any, every: Any, control_some: Any, control_every: Any) -> pd.DataFrame:
    """Return the difference of two proportions, given as Series of counts, with Newcombe's 95% interval."""
    risk, control_risk = some / every, control_some / control_every
    lower, upper = difference_limits(
        (risk, *wilson(some, every)), (control_risk, *wilson(control_some, control_every))
    )
    return pd.DataFrame(
        {
            "risk_difference": risk - control_risk,
            "risk_difference_lower": lower,
            "risk_difference_upper": upper,
        }
    )


def difference_limits(own: Any, other: Any) -> tuple[Any, Any]:
    """Return Newcombe's limits for the difference of two independent estimates, each (estimate, lower, upper)."""
    (first, low, high), (second, other_low, other_high) = own, other
    return (
        first - second - np.hypot(first - low, other_high - second),
        first - second + np.hypot(high - first, second - other_low),
    )


def compare_risks(table: pd.DataFrame) -> pd.DataFrame:
    """Return `risk_difference`, and Fisher's p, also adjusted within an arm."""
    from scipy.stats import false_discovery_control, fisher_exact

    counts = table[["with_event", "subjects", "control_with_event", "control_subjects"]]
    distinct, position = np.unique(counts, axis=0, return_inverse=True)
    p_values = np.array([fisher_exact([[a, n - a], [b, m - b]]).pvalue for a, n, b, m in distinct])
    result = risk_difference(*(counts[name] for name in counts)).assign(fisher_p=p_values[position])
    return result.assign(
        fisher_fdr=result.groupby(table["arm"])["fisher_p"].transform(false_discovery_control)
    )
