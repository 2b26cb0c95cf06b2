"""A design's boundaries and behaviour as tables. `SequentialDesign` describes their columns."""

import numpy as np
import pandas as pd

from aestan.arrays import Floats
from aestan.efficacy.design.boundaries import StoppingCounts


def boundaries(limits: StoppingCounts, thresholds: Floats, null_ve: float, ratio: float) -> pd.DataFrame:
    """Return one row a look."""
    success = np.where(limits.success_max >= 0, limits.success_max, np.nan)
    futility = np.where(limits.futility_min <= limits.looks, limits.futility_min, np.nan)
    spent, _ = limits.ignoring_futility().crossing(np.array([null_ve]), ratio)
    with np.errstate(divide="ignore"):
        success_ve, futility_ve = (1 - v / (limits.looks - v) / ratio for v in (success, futility))
    return pd.DataFrame(
        {
            "cases": limits.looks,
            "threshold": thresholds,
            "success_max": pd.array(success, dtype="Int64"),
            "futility_min": pd.array(futility, dtype="Int64"),
            "success_ve": success_ve,
            "futility_ve": futility_ve,
            "alpha_spent": spent.cumsum(),
        }
    )


def operating_characteristics(limits: StoppingCounts, ve: Floats, ratio: float) -> pd.DataFrame:
    """Return one row a true efficacy."""
    success, futility = limits.crossing(ve, ratio)
    final = limits.looks[-1]
    return pd.DataFrame(
        {
            "ve": ve,
            "power": np.minimum(success.sum(axis=1), 1),
            "prob_early_success": np.minimum(success[:, :-1].sum(axis=1), 1),
            "prob_futility": np.minimum(futility.sum(axis=1), 1),
            "expected_cases": final - (success + futility) @ (final - limits.looks),
        }
    )


def stopping_probabilities(limits: StoppingCounts, ve: Floats, ratio: float) -> pd.DataFrame:
    """Return one row for each true efficacy and look."""
    success, futility = limits.crossing(ve, ratio)
    return pd.DataFrame(
        {
            "ve": np.repeat(ve, len(limits.looks)),
            "cases": np.tile(limits.looks, len(ve)),
            "success": success.ravel(),
            "futility": futility.ravel(),
        }
    )
