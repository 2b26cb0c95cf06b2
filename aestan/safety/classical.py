"""Unshrunk measures of subjects with an event."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

Z = float(ndtri(0.975))


def wilson(some: Any, every: Any) -> tuple[Any, Any]:
    """Return Wilson's 95% interval for a proportion."""
    centre = (some + Z**2 / 2) / (every + Z**2)
    half = Z * np.sqrt(some * (every - some) / every + Z**2 / 4) / (every + Z**2)
    return np.where(some == 0, 0, centre - half), np.where(some == every, 1, centre + half)


def compare_risks(table: pd.DataFrame) -> pd.DataFrame:
    """Return the risk difference with Newcombe's interval, and Fisher's p, also adjusted within an arm."""
    from scipy.stats import false_discovery_control, fisher_exact

    counts = table[["with_event", "subjects", "control_with_event", "control_subjects"]].to_numpy()
    some, every, control_some, control_every = counts.T
    risk, control_risk = some / every, control_some / control_every
    (low, high), (control_low, control_high) = wilson(some, every), wilson(control_some, control_every)
    distinct, position = np.unique(counts, axis=0, return_inverse=True)
    p_values = np.array([fisher_exact([[a, n - a], [b, m - b]]).pvalue for a, n, b, m in distinct])
    result = pd.DataFrame(
        {
            "risk_difference": risk - control_risk,
            "risk_difference_lower": risk - control_risk - np.hypot(risk - low, control_high - control_risk),
            "risk_difference_upper": risk - control_risk + np.hypot(high - risk, control_risk - control_low),
            "fisher_p": p_values[position],
        },
        index=table.index,
    )
    return result.assign(
        fisher_fdr=result.groupby(table["arm"])["fisher_p"].transform(false_discovery_control)
    )
