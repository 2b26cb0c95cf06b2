"""Spline bases: gamlss's penalised ``pb`` and ``cs``, and R's unpenalised ``ns`` and ``bs``.

Each is learnt from the rows fitted as plain data, from which `spline_basis` gives its columns at any rows.
"""

from typing import Any

import numpy as np

from aestan.arrays import Floats
from aestan.errors import InputError

_CUBIC = 3
_INTERVALS = 20
# A smoothing spline has a knot at every value. With this many intervals a degree of freedom it barely differs.
_INTERVALS_A_DF = 4
_MOST_DF = 30
_NEGLIGIBLE_VARIANCE = 1e-10


def spline_basis(x: Floats, learnt: dict[str, Any]) -> Floats:
    """Return the columns at ``x``. Beyond the fitted range they go on as straight lines."""
    position = _in_unit_range(x, learnt["ends"])
    inside = position.clip(0, 1)
    spline = _spline(np.array(learnt.get("knots", _even_knots())), np.array(learnt["coefficients"]))
    columns, beyond = spline(inside), position != inside
    columns[beyond] += (position - inside)[beyond, None] * spline(inside[beyond], nu=1)
    return columns


def learn_smooth(function: str, x: Floats, weight: Floats, df: float | None, name: str) -> dict[str, Any]:
    """Learn the penalised part of ``pb`` (on second differences) or ``cs`` (on the second derivative).

    Its columns are orthogonal to each other and to a straight line, the penalty is the sum of their squared
    coefficients, and their mean squares sum to 1.
    """
    values = np.unique(x)
    if len(values) < 4:
        raise InputError(f"{name} needs at least 4 distinct values. Use a straight line or a factor.")
    ends = [float(values[0]), float(values[-1])]
    if function == "pb":
        knots, roughness = _even_knots(), np.diff(np.eye(_INTERVALS + _CUBIC), 2, axis=0)
    else:
        intervals = int(np.clip(_INTERVALS_A_DF * (df or 0), 2 * _INTERVALS, _INTERVALS_A_DF * _MOST_DF))
        breaks = np.unique(np.quantile(values, np.linspace(0, 1, intervals + 1), method="nearest"))
        knots = _clamped(_in_unit_range(breaks[1:-1], ends), _CUBIC)
        roughness = _curvature_root(knots)
    size = roughness.shape[1]
    splines = _spline(knots, np.eye(size))(_in_unit_range(x, ends))
    gram = splines.T @ (splines * (weight / weight.sum())[:, None])
    _, strengths, directions = np.linalg.svd(roughness)
    # The last two directions have no roughness: they are the straight lines.
    curves, line = directions[:-2].T / strengths[: size - 2], directions[-2:].T
    curves -= line @ np.linalg.solve(line.T @ gram @ line, line.T @ gram @ curves)
    sizes, rotation = np.linalg.eigh(curves.T @ gram @ curves)
    kept = np.flatnonzero(sizes > _NEGLIGIBLE_VARIANCE * sizes.max())[::-1]
    if df is not None and not 0 < df < min(len(kept), _MOST_DF):
        raise InputError(
            f"In {name}, df counts the degrees of freedom beyond a straight line, and on these values must be "
            f"above 0 and below {min(len(kept), _MOST_DF)}."
        )
    columns = curves @ rotation[:, kept] / np.sqrt(sizes.sum())
    # An eigenvector's sign is arbitrary, and would differ between machines.
    columns *= np.where(columns[-1] < 0, -1, 1)
    return {"ends": ends, "knots": knots.tolist(), "coefficients": columns.tolist()}


def learn_regression_spline(
    function: str, x: Floats, weight: Floats, df: float | None, degree: float, name: str
) -> dict[str, Any]:
    """Learn ``ns`` or ``bs`` as R builds them: ``df`` columns, with knots at quantiles."""
    least = 1 if function == "ns" else degree
    df = least if df is None else df
    if degree not in range(1, _CUBIC + 1):
        raise InputError(f"In {name}, the degree must be 1, 2 or 3.")
    if df not in range(int(least), _MOST_DF + 1):
        raise InputError(f"In {name}, df must be a whole number from {least:g} to {_MOST_DF}.")
    breaks = quantiles(x, weight, np.linspace(0, 1, int(df - least) + 2))
    if len(np.unique(x)) <= df or not (np.diff(breaks) > 0).all():
        raise InputError(f"{name} has too few distinct values for its knots. Give a smaller df, or use pb().")
    ends = [float(breaks[0]), float(breaks[-1])]
    knots = _clamped(_in_unit_range(breaks[1:-1], ends), int(degree))
    columns = np.eye(len(knots) - int(degree) - 1)[:, 1:]
    if function == "ns":
        curvature_at_ends = _spline(knots, columns)([0, 1], nu=2)
        columns = columns @ np.linalg.qr(curvature_at_ends.T, mode="complete")[0][:, 2:]
    return {"ends": ends, "knots": knots.tolist(), "coefficients": columns.tolist()}


def quantiles(values: Any, weight: Floats, levels: Any) -> Floats:
    """Return R's default quantiles of the values, each repeated by its weight."""
    order = np.argsort(values, kind="stable")
    reached = np.cumsum(weight[order])
    position = (reached[-1] - 1) * np.asarray(levels)
    below, above = (
        values[order[np.searchsorted(reached, side(position), side="right")]] for side in (np.floor, np.ceil)
    )
    return below + (above - below) * (position % 1)


def _spline(knots: Floats, coefficients: Floats) -> Any:
    from scipy.interpolate import BSpline

    return BSpline(knots, coefficients, len(knots) - len(coefficients) - 1)


def _in_unit_range(x: Floats, ends: list[float]) -> Floats:
    return (x - ends[0]) / (ends[1] - ends[0])


def _even_knots() -> Floats:
    return np.arange(-_CUBIC, _INTERVALS + _CUBIC + 1) / _INTERVALS


def _clamped(inner: Floats, degree: int) -> Floats:
    return np.r_[np.zeros(degree + 1), inner, np.ones(degree + 1)]


def _curvature_root(knots: Floats) -> Floats:
    """Return R such that |R b|^2 integrates the squared second derivative; two Gauss nodes make it exact."""
    breaks = np.unique(knots)
    halves = np.repeat(np.diff(breaks) / 2, 2)
    nodes = np.repeat(breaks[:-1], 2) + halves * (1 + np.resize([-1, 1], len(halves)) / np.sqrt(3))
    return np.sqrt(halves)[:, None] * _spline(knots, np.eye(len(knots) - _CUBIC - 1))(nodes, nu=2)
