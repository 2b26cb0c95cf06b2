"""How the mixture depends on how often an event is reported.

The curves are conditional on each event's total, so the prior may depend on it. The density of the log ROR is the
mixture's times exp(score x tilt . shape), where the score is the log of the total and the two shapes move the
centre and the spread.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from aestan.arrays import Floats, Ints
from aestan.signals.mixture.grid import Grid

# The first total of each band after the rarest: narrow where the prior decides most of the answer.
BANDS = (3, 6, 15, 50, 250)
# The tilt of the centre levels off this far from it, so that it cannot outgrow a wide component's tail.
_REACH = 4.0


@dataclass(frozen=True)
class Frequencies:
    """Each curve's ``band``, numbered from 0, and each band's ``score``: its mean log total, centred.

    Only the bands that hold curves are numbered; ``filled`` says which of all the bands they are.
    """

    band: Ints
    score: Floats
    filled: Ints

    @classmethod
    def of(cls, totals: Any, weights: Floats | None = None) -> Self:
        """Band curves by their event's total reports."""
        filled, band = np.unique(band_of(totals), return_inverse=True)
        weights = np.ones(len(band)) if weights is None else weights
        sizes, sums = (np.bincount(band, weights * each) for each in (1, np.log1p(totals)))
        return cls(band, sums / sizes - sums.sum() / sizes.sum(), filled)

    @classmethod
    def alike(cls, curves: int) -> Self:
        """Give every curve the same mixture."""
        return cls(np.zeros(curves, dtype=int), np.zeros(1), np.zeros(1, dtype=int))

    @property
    def vary(self) -> bool:
        return len(self.score) > 1

    def priors(self, density: Floats, tilt: Floats | None, grid: Grid) -> Iterator[tuple[Ints, Floats]]:
        """Yield each band's curves, and its prior on the grid for each draw of the mixture's ``density``."""
        if tilt is None:
            yield np.arange(len(self.band)), density
            return
        shape = tilt.reshape(-1, 2) @ tilt_shapes(grid).T
        for band, score in enumerate(self.score):
            tilted = density * np.exp(score * shape)
            yield np.flatnonzero(self.band == band), tilted / (tilted @ grid.widths)[:, None]

    def marginals(self, density: Floats, tilt: Floats | None, grid: Grid, weights: Floats) -> Floats:
        """Return each curve's marginal likelihood in each draw, as draws x curves."""
        marginals = np.empty((len(density), len(weights)))
        for curves, prior in self.priors(density, tilt, grid):
            marginals[:, curves] = prior @ weights[curves].T
        return marginals


def band_of(totals: Any) -> Any:
    return np.searchsorted(BANDS, totals, side="right")


def tilt_shapes(grid: Grid) -> Floats:
    """Return, at each node, the shapes that move the centre and the spread."""
    distance = grid.nodes - grid.centre
    return np.column_stack([_REACH * np.tanh(distance / _REACH), np.log1p(distance**2)])
