"""Gauss-Legendre panels on the whole real line, batched over leading axes."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from aestan.arrays import Floats

Curve = Callable[[Floats], Floats]

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(10)
_PANEL_GROWTH = 0.5
# A tail as heavy as exp(-0.001 x) is spent by here.
_REACH = 4e4
_ZOOM = np.linspace(-1.0, 1.0, 17)


def find_peak(log_density: Curve, rows: int, resolution: float) -> Floats:
    """Locate the top of each row's unimodal curve, as a column."""
    peak, width = np.zeros((rows, 1)), 64.0
    while width > resolution:
        grid = peak + width * _ZOOM
        peak = np.take_along_axis(grid, log_density(grid).argmax(axis=1)[:, None], axis=1)
        width /= 8
    return peak


def edges_around(centre: Floats, resolution: float) -> Floats:
    """Return panel edges that start `resolution` apart at a centre and widen geometrically."""
    steps = int(np.arcsinh(_REACH / resolution) / _PANEL_GROWTH) + 1
    return centre + resolution * np.sinh(_PANEL_GROWTH * np.arange(-steps, steps + 1))


def panel_nodes(left: ArrayLike, right: ArrayLike) -> tuple[Floats, Floats]:
    """Return the nodes and weights of each panel, along a new last axis."""
    start = np.asarray(left, dtype=float)[..., None]
    half = (np.asarray(right, dtype=float)[..., None] - start) / 2
    return start + half * (1 + _NODES), half * _WEIGHTS


def weighted_nodes(log_density: Curve, edges: Floats) -> tuple[Floats, Floats]:
    """Return nodes for each row of edges, and probabilities that sum to 1 in each row."""
    edges = np.sort(edges, axis=1)
    nodes, weights = (part.reshape(len(edges), -1) for part in panel_nodes(edges[:, :-1], edges[:, 1:]))
    height = log_density(nodes)
    mass = weights * np.exp(height - height.max(axis=1, keepdims=True))
    return nodes, mass / mass.sum(axis=1, keepdims=True)
