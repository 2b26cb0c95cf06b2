"""The curves on one shared grid, and each event's log ROR drawn given a prior on that grid."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from aestan.arrays import Floats
from aestan.progress import progress
from aestan.signals.curves import Curves

STEP = 0.06
# Keeps products of likelihood and prior above 0 and out of the slow subnormal range. dpm.stan adds the same.
FLOOR = 1e-100

_OWN_KNOTS = 129
_EVENTS_A_BLOCK = 256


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

    def draw(self, prior: Floats, rng: np.random.Generator) -> NDArray[np.float32]:
        """Draw each event once for each row of ``prior`` (draws x nodes), giving draws x events."""
        by_node = np.ascontiguousarray(prior.T) + FLOOR
        tallest, intervals = by_node.max(axis=1), len(by_node) - 1
        draws = np.empty((len(self.weights), len(prior)), dtype=np.float32)
        with progress("Drawing each event", len(draws)) as advance:
            for event, weights in enumerate(self.weights):
                for_node, for_side, within = rng.random((3, len(prior)))
                # Stratified: each draw is still exact, and their means and quantiles are more precise.
                for_node = (rng.permutation(len(prior)) + for_node) / len(prior)
                node = _pick_nodes(weights, by_node, tallest, for_node)
                rising = for_side < self.rising_share[event, node]
                # The rising halves are numbered after all the falling ones.
                wanted = node + rising * (intervals - 1) + within
                draws[event] = np.interp(wanted, self.progress[event].ravel(), np.tile(self.knots[event], 2))
                advance(1)
        return draws.T


def _pick_nodes(weights: Floats, prior: Floats, tallest: Floats, uniform: Floats) -> NDArray[np.intp]:
    total = weights @ prior
    possible = np.flatnonzero(weights * tallest > 1e-8 * total.min())
    first, last = possible[0], possible[-1]
    # A triangular product is the running sum, at BLAS's speed.
    running = (np.tri(last - first) * weights[first:last]) @ prior[first:last]
    return first + (running < uniform * total).sum(axis=0, dtype=np.int16)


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
