"""Penalised splines, as gamlss's ``pb``: cubic B-splines with a penalty on second differences."""

from typing import Any

import numpy as np

from aestan.arrays import Floats
from aestan.errors import InputError

_INTERVALS = 20


def learn_smooth(x: Floats, weight: Floats, name: str) -> dict[str, Any]:
    """Return what `smooth_basis` needs.

    The basis spans the penalised part alone. Its columns are orthogonal to each other and to a straight
    line, the penalty is the sum of their squared coefficients, and their mean squares sum to 1.
    """
    if len(np.unique(x)) < 4:
        raise InputError(f"{name} needs at least 4 distinct values. Use a straight line or a factor.")
    ends = [float(x.min()), float(x.max())]
    splines = _splines(x, ends)
    share = weight / weight.sum()
    gram = splines.T @ (splines * share[:, None])
    wiggles = np.linalg.pinv(np.diff(np.eye(len(gram)), 2, axis=0))
    # Equally spaced B-splines draw a straight line when their coefficients lie on one.
    line = np.vander(np.arange(len(gram), dtype=float), 2)
    wiggles -= line @ np.linalg.solve(line.T @ gram @ line, line.T @ gram @ wiggles)
    sizes, rotation = np.linalg.eigh(wiggles.T @ gram @ wiggles)
    kept = np.flatnonzero(sizes > 1e-10 * sizes.max())[::-1]
    return {"ends": ends, "coefficients": (wiggles @ rotation[:, kept] / np.sqrt(sizes.sum())).tolist()}


def smooth_basis(x: Floats, learnt: dict[str, Any]) -> Floats:
    """Return the penalised columns at ``x``. Beyond the fitted range they go on as straight lines."""
    return _splines(x, learnt["ends"]) @ np.array(learnt["coefficients"])


def _splines(x: Floats, ends: list[float]) -> Floats:
    position = (x - ends[0]) / (ends[1] - ends[0]) * _INTERVALS
    inside = np.clip(position, 0, _INTERVALS)
    interval = np.minimum(inside.astype(np.int64), _INTERVALS - 1)
    t, beyond = inside - interval, position - inside
    # The four uniform cubic B-splines that cover an interval, in powers of t.
    pieces = np.array([[1, -3, 3, -1], [4, 0, -6, 3], [1, 3, 3, -3], [0, 0, 0, 1]]) / 6
    powers = np.array([np.ones_like(t), t + beyond, t**2 + 2 * t * beyond, t**3 + 3 * t**2 * beyond])
    splines = np.zeros((len(x), _INTERVALS + 3))
    np.put_along_axis(splines, interval[:, None] + np.arange(4), (pieces @ powers).T, axis=1)
    return splines
