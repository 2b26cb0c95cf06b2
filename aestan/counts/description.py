"""Summaries of raw counts, and box-plot outliers."""

from typing import Any

import numpy as np
import pandas as pd

from aestan.arrays import Floats, Ints
from aestan.counts.formula.splines import quantiles
from aestan.counts.formula.values import level_text
from aestan.counts.observations import EVENTS_PER_REPORT, CountData, Observations, observe
from aestan.progress import announce

# Fences, in interquartile ranges beyond the quartiles.
OUTLIER, _EXTREME = 1.5, 3.0


def describe_counts(
    data: CountData, column: str = EVENTS_PER_REPORT, by: str | None = None, weights: str | None = None
) -> pd.DataFrame:
    """Summarise a column of counts, overall and by group.

    ``outliers`` lie more than 1.5 interquartile ranges beyond their group's quartiles, and include the
    ``extremes``, which lie more than 3 beyond. Rows set aside are counted on standard error.

    Parameters
    ----------
    data : pandas.DataFrame, path or Reports
    column, by, weights : str
        The counts, a covariate to group by, and frequency weights.
    """
    return describe(_observed(data, column, [by] if by else [], weights), [by] if by else [])


def find_outliers(
    data: CountData, column: str = EVENTS_PER_REPORT, weights: str | None = None
) -> pd.DataFrame:
    """Return the box-plot outliers: each one's ``row``, ``count`` and whether it is ``extreme``.

    ``row`` is the position from 0, for ``iloc``. The arguments are those of `describe_counts`.
    """
    rows = _observed(data, column, [], weights)
    outlier, extreme = _beyond_fences(rows.y, quantiles(rows.y, rows.weight, [0.25, 0.75]))
    table = pd.DataFrame({"row": rows.positions, "count": rows.y, "extreme": extreme})
    return table[outlier].reset_index(drop=True)


def describe(observations: Observations, columns: list[str]) -> pd.DataFrame:
    y, weight = observations.y, observations.weight
    rows = [{"covariate": "", "group": "all", **_summary(y, weight)}]
    for column in columns:
        codes, levels = pd.factorize(observations.frame[column], sort=True)
        for code, members in pd.Series(codes).groupby(codes).indices.items():
            summary = _summary(y[members], weight[members])
            rows.append({"covariate": column, "group": level_text(levels[code]), **summary})
    return pd.DataFrame(rows)


def _observed(data: CountData, column: str, by: list[str], weights: str | None) -> Observations:
    rows = observe(data, column, by, weights)
    for note in rows.notes:
        announce(note)
    return rows


def _beyond_fences(y: Ints, quartiles: Floats) -> tuple[Any, Any]:
    beyond, spread = np.maximum(quartiles[0] - y, y - quartiles[1]), quartiles[1] - quartiles[0]
    return beyond > OUTLIER * spread, beyond > _EXTREME * spread


def _summary(y: Ints, weight: Floats) -> dict[str, Any]:
    n, mean = weight.sum(), np.average(y, weights=weight)
    q1, median, q3 = quantiles(y, weight, [0.25, 0.5, 0.75])
    outlier, extreme = _beyond_fences(y, np.array([q1, q3]))
    return {
        "n": round(n),
        "mean": mean,
        "sd": np.sqrt(weight @ (y - mean) ** 2 / (n - 1)) if n > 1 else np.nan,
        **{"min": y.min(), "q1": q1, "median": median, "q3": q3, "max": y.max()},
        **{
            name: round(float(weight @ mark))
            for name, mark in (("zeros", y == 0), ("outliers", outlier), ("extremes", extreme))
        },
    }
