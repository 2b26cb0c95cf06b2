"""Each event reduced to a one-dimensional log-likelihood of its log ROR."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import PchipInterpolator

from aestan.arrays import Floats, Ints

# The log-likelihoods of the given events, each at its own row of log RORs.
LogLikelihood = Callable[[Ints, Floats], Floats]

LIMIT = 20.0
_NODES_A_SIDE = 16
# A weak pull toward 0 gives a curve with no peak (an event seen on one side only) a centre at its shoulder.
CENTRING_PRECISION = 1 / 25


@dataclass(frozen=True)
class Spacing:
    """Where each event's nodes lie: position u in [-1, 1] is log ROR ``centre + scale * sinh(u * reach)``."""

    centre: Floats
    scale: Floats
    limit: float

    def log_ror_at(self, positions: Floats) -> Floats:
        """Return a row of log RORs for each event."""
        reach = np.where(positions < 0, *self._reaches)
        return self.centre[:, None] + self.scale[:, None] * np.sinh(positions * reach)

    def position_of(self, log_ror: Floats) -> Floats:
        stretched = np.arcsinh((log_ror - self.centre[:, None]) / self.scale[:, None])
        return np.clip(stretched / np.where(stretched < 0, *self._reaches), -1, 1)

    @property
    def _reaches(self) -> tuple[Floats, Floats]:
        below, above = (np.arcsinh((self.limit + side * self.centre) / self.scale) for side in (1, -1))
        return below[:, None], above[:, None]


@dataclass(frozen=True)
class Curves:
    """Log-likelihoods on nodes that crowd around each event's mode, as ``peak - drop``."""

    spacing: Spacing
    peak: Floats
    drop: Floats

    @classmethod
    def trace(cls, log_likelihood: LogLikelihood, guess: Floats, limit: float = LIMIT) -> Self:
        """Find each curve's mode from a first ``guess``, and evaluate it out to ±limit."""
        spacing = Spacing(*_find_modes(log_likelihood, guess, limit - 1), limit)
        nodes = spacing.log_ror_at(np.linspace(-1, 1, 2 * _NODES_A_SIDE + 1))
        values = log_likelihood(np.arange(len(guess)), nodes)
        peak = values.max(axis=1)
        return cls(spacing, peak, peak[:, None] - values)

    def __len__(self) -> int:
        return len(self.peak)

    def __getitem__(self, events: slice | Ints) -> Self:
        spacing = Spacing(self.spacing.centre[events], self.spacing.scale[events], self.spacing.limit)
        return type(self)(spacing, self.peak[events], self.drop[events])

    @property
    def informative(self) -> NDArray[np.bool_]:
        """Whether each event's data say anything about its ROR."""
        return self.drop.max(axis=1) > 1e-6

    def to_array(self) -> Floats:
        """Return a row for each event: centre, scale, peak and the drops."""
        return np.column_stack([self.spacing.centre, self.spacing.scale, self.peak, self.drop])

    @classmethod
    def from_array(cls, rows: Floats, limit: float) -> Self:
        return cls(Spacing(rows[:, 0], rows[:, 1], limit), rows[:, 2], rows[:, 3:])

    def drop_at(self, log_ror: Floats) -> Floats:
        """Return the fall from each event's peak at its row of log RORs."""
        steps = (self.spacing.position_of(log_ror) + 1) * _NODES_A_SIDE
        piece = np.minimum(steps.astype(np.intp), 2 * _NODES_A_SIDE - 1)
        offset = steps - piece
        piece += 2 * _NODES_A_SIDE * np.arange(len(self))[:, None]
        value = self._cubics[0][piece]
        for coefficient in self._cubics[1:]:
            value = value * offset + coefficient[piece]
        return np.expm1(value)

    @cached_property
    def _cubics(self) -> Floats:
        # PCHIP cannot overshoot, as a spline does beside a cliff; on the log scale the tails are near straight.
        pieces = PchipInterpolator(np.arange(self.drop.shape[1]), np.log1p(self.drop), axis=1).c
        return pieces.transpose(0, 2, 1).reshape(4, -1)


def _find_modes(log_likelihood: LogLikelihood, guess: Floats, limit: float) -> tuple[Floats, Floats]:
    """Newton's method on finite differences, bisecting whenever a step leaves the bracket."""
    mode, scale = np.clip(guess, -limit, limit), np.full(len(guess), 0.2)
    low, high = np.full(len(guess), -limit), np.full(len(guess), limit)
    active = np.arange(len(guess))
    for _ in range(60):
        here, width = mode[active], np.minimum(scale[active], 0.2)
        points = here[:, None] + width[:, None] * np.array([-1, 0, 1])
        left, middle, right = (log_likelihood(active, points) - CENTRING_PRECISION / 2 * points**2).T
        slope = (right - left) / (2 * width)
        curvature = np.maximum((2 * middle - left - right) / width**2, CENTRING_PRECISION)
        scale[active] = curvature**-0.5
        step = slope / curvature
        # A difference over many standard errors can have the wrong sign near the mode.
        trusted = width <= 2 * scale[active]
        low[active] = np.where(trusted & (slope > 0), here, low[active])
        high[active] = np.where(trusted & (slope < 0), here, high[active])
        target = here + np.clip(step, -3, 3)
        inside = (low[active] <= target) & (target <= high[active])
        mode[active] = np.where(inside, target, (low[active] + high[active]) / 2)
        active = active[~trusted | (np.abs(mode[active] - here) > 0.3 * scale[active])]
        if not len(active):
            break
    return mode, np.minimum(scale, 1.5)
