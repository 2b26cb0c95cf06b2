"""The curves on one shared grid, and each event's log ROR drawn given a prior on that grid."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from aestan.arrays import Floats, Ints
from aestan.progress import progress
from aestan.signals.curves.curves import Curves

STEP = 0.06
# Keeps products of likelihood and prior above 0 and out of the slow subnormal range. dpm.stan adds the same.
FLOOR = 1e-100

_OWN_KNOTS = 129
_EVENTS_A_BLOCK = 256
_DRAWS_A_BLOCK = 8_000
_RUN = 8


@dataclass(frozen=True)
class Grid:
    """Nodes ``centre + sinh(t)``, with t in equal steps. A prior is a straight line between nodes."""

    centre: float
    step: float
    nodes: Floats

    @classmethod
    def around(cls, centre: float, limit: float, step: float = STEP) -> Self:
        first, last = (np.ceil(np.arcsinh(limit + side * centre) / step) for side in (1, -1))
        nodes = centre + np.sinh(step * np.arange(-first, last + 1))
        return cls(centre, step, nodes)

    @property
    def widths(self) -> Floats:
        """The area under each node's hat function."""
        return np.gradient(self.nodes)

    def widened(self, mean: Floats, sd: Floats) -> Floats:
        """Add the local spacing to a normal's SD, as dpm.stan does, so that the nodes can resolve it."""
        return np.sqrt(sd**2 + self.step**2 * (1 + (mean - self.centre) ** 2))


def normal_density(x: Floats, mean: Floats | float, sd: Floats | float) -> Floats:
    return np.exp(-0.5 * ((x - mean) / sd) ** 2) / (sd * np.sqrt(2 * np.pi))


@dataclass(frozen=True)
class Projection:
    """Each curve integrated against each node's hat function.

    Attributes
    ----------
    weights : events x nodes
        So that ``weights @ prior`` is each event's marginal likelihood, over that at its peak.
    rising_share : events x nodes
        The part of each weight that lies left of its node.
    knots : events x knots
        The event's own fine nodes merged with the grid's.
    progress : events x 2 x knots
        Under the falling and under the rising half of a hat: the grid interval at each knot, plus the
        share of that interval's mass passed. Inverting it draws from the curve under that half hat.
    """

    grid: Grid
    weights: Floats
    rising_share: Floats
    knots: Floats
    progress: Floats

    @classmethod
    def of(cls, curves: Curves, grid: Grid) -> Self:
        blocks = [
            _project(curves[start : start + _EVENTS_A_BLOCK], grid.nodes)
            for start in range(0, len(curves), _EVENTS_A_BLOCK)
        ]
        return cls(grid, *(np.concatenate(parts) for parts in zip(*blocks, strict=True)))

    def __getitem__(self, events: Ints) -> Self:
        parts = self.weights, self.rising_share, self.knots, self.progress
        return type(self)(self.grid, *(part[events] for part in parts))

    def draw(self, prior: Floats, rng: np.random.Generator) -> NDArray[np.float32]:
        """Draw each event once for each row of ``prior`` (draws x nodes), giving draws x events."""
        picker, intervals = _NodePicker.of(prior + FLOOR), prior.shape[1] - 1
        draws = np.empty((len(self.weights), len(prior)), dtype=np.float32)
        step = -(-_DRAWS_A_BLOCK // len(prior))
        with progress("Drawing each event", len(draws)) as advance:
            for start in range(0, len(draws), step):
                block = slice(start, start + step)
                for_node, for_side, within = rng.random((3, *draws[block].shape))
                # Stratified: each draw is still exact, and their means and quantiles are more precise.
                strata = rng.permuted(np.broadcast_to(np.arange(len(prior)), for_node.shape), axis=1)
                node = np.minimum(
                    picker.pick(self.weights[block], (strata + for_node) / len(prior)), intervals
                )
                rising = for_side < np.take_along_axis(self.rising_share[block], node, axis=1)
                # The rising halves are numbered after all the falling ones.
                for event, wanted in enumerate(node + rising * (intervals - 1) + within, start):
                    knots = self.knots[event]
                    draws[event] = np.interp(
                        wanted, self.progress[event].ravel(), np.concatenate([knots, knots])
                    )
                advance(len(node))
        return draws.T


@dataclass(frozen=True)
class _NodePicker:
    """Picks nodes in proportion to weight x prior: first a run of neighbouring nodes, then one of them."""

    by_run: Floats
    by_draw: Floats

    @classmethod
    def of(cls, prior: Floats) -> Self:
        runs = _in_runs(prior)
        return cls(np.ascontiguousarray(runs.transpose(1, 2, 0)), runs.reshape(-1, _RUN))

    def pick(self, weights: Floats, uniform: Floats) -> Ints:
        """Return the node at each quantile in ``uniform`` (events x draws)."""
        own, (events, draws), runs = _in_runs(weights), uniform.shape, len(self.by_run)
        # A triangular product is the running sum, at BLAS's speed.
        before = np.tri(runs + 1, runs, -1) @ (own.transpose(1, 0, 2) @ self.by_run).reshape(runs, -1)
        wanted = uniform.ravel() * before[-1]
        run = (before[1:-1] < wanted).sum(axis=0, dtype=np.int16).astype(np.intp)
        wanted -= np.take_along_axis(before, run[None], axis=0)[0]
        run = run.reshape(events, draws)
        masses = own.reshape(-1, _RUN).take((runs * np.arange(events)[:, None] + run).ravel(), axis=0)
        masses *= self.by_draw.take((runs * np.arange(draws) + run).ravel(), axis=0)
        inside = (np.tri(_RUN - 1, _RUN) @ masses.T < wanted).sum(axis=0, dtype=np.int8)
        return _RUN * run + inside.reshape(events, draws)


def _in_runs(rows: Floats) -> Floats:
    padded = np.zeros((len(rows), -(-rows.shape[1] // _RUN) * _RUN))
    padded[:, : rows.shape[1]] = rows
    return padded.reshape(len(rows), -1, _RUN)


def _project(curves: Curves, nodes: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    events, intervals = len(curves), len(nodes) - 1
    own = curves.spacing.log_ror_at(np.linspace(-1, 1, _OWN_KNOTS))
    shared = np.concatenate([nodes, (nodes[1:] + nodes[:-1]) / 2])
    knots = np.sort(np.hstack([own, np.broadcast_to(shared, (events, len(shared)))]))
    middle = (knots[:, 1:] + knots[:, :-1]) / 2
    mass = np.diff(knots) * (np.exp(-np.minimum(curves.drop_at(middle), -np.log(FLOOR))))
    interval = np.clip(np.searchsorted(nodes, middle) - 1, 0, intervals - 1)
    along = (middle - nodes[interval]) / np.diff(nodes)[interval]
    bins = interval + intervals * np.arange(events)[:, None]
    totals, passed = np.empty((2, events * intervals)), np.zeros((events, 2, knots.shape[1]))
    for half, part in enumerate((mass * (1 - along), mass * along)):
        totals[half] = np.bincount(bins.ravel(), part.ravel(), events * intervals)
        passed[:, half, 1:] = np.cumsum(part / totals[half][bins], axis=1)
    passed[:, 1] += intervals
    falling = np.pad(totals[0].reshape(events, intervals), ((0, 0), (0, 1)))
    rising = np.pad(totals[1].reshape(events, intervals), ((0, 0), (1, 0)))
    return falling + rising, rising / (falling + rising), knots, passed
