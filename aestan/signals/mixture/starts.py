"""Where each chain of dpm.stan begins."""

from typing import Any

import numpy as np

from aestan.arrays import Floats
from aestan.signals.mixture.evidence import Evidence
from aestan.signals.mixture.grid import FLOOR, normal_density
from aestan.signals.mixture.priors import MixturePrior

_TRIALS_A_CHAIN, _EM_STEPS = 6, 40
_LEAST_VARIANCE, _LEAST_WEIGHT = 0.003, 1e-3


def starting_values(
    prior: MixturePrior, evidence: Evidence, chains: int, rng: np.random.Generator
) -> list[dict[str, Any]]:
    """Return each chain's values. The paper's model, which has no tilt, keeps the start that its numbers came from."""
    if not prior.tilt_sd:
        return [_wide(prior, evidence.grid.centre, rng) for _ in range(chains)]
    tilt = {"tilt": np.zeros(2)} if evidence.frequencies.vary else {}
    return [
        _parameters(prior, *each) | tilt
        for each in zip(*_likeliest(prior, evidence, chains, rng), strict=True)
    ]


def _wide(prior: MixturePrior, centre: float, rng: np.random.Generator) -> dict[str, Any]:
    """Wide components, so that no event lies where the density has underflowed."""
    return {
        "weight": rng.dirichlet(np.full(prior.components, 5.0)),
        "bulk": centre,
        "deviation": rng.normal(size=prior.components),
        "spread": prior.spread_max / 2,
        "packed_log_rate": np.log(prior.precision_shape),
        "log_unit_precision": np.log(prior.precision_shape) + rng.uniform(-1, 1, prior.components),
    }


def _likeliest(prior: MixturePrior, evidence: Evidence, count: int, rng: np.random.Generator) -> list[Floats]:
    """Return the weights, means and variances of the best of several runs of EM.

    From a wide start, a chain can spend all its components on the bulk and never give a small, distant cluster
    its own.
    """
    grid, used = evidence.grid, evidence.multiplicity > 0
    nodes, weights, multiplicity = grid.nodes, evidence.weights[used], evidence.multiplicity[used]

    def events_at_nodes(density: Floats) -> Floats:
        return density * ((multiplicity / (density @ weights.T)) @ weights)

    density = normal_density(nodes, grid.centre, 2.0) + FLOOR
    for _ in range(_EM_STEPS):
        density = events_at_nodes(density) / grid.widths / multiplicity.sum() + FLOOR
    # The root gives a cluster of few events a fair chance of a component.
    chance, shape = np.sqrt(density * grid.widths), (_TRIALS_A_CHAIN * count, prior.components, 1)
    mean = rng.choice(nodes, shape, p=chance / chance.sum())
    weight, variance = np.full(shape, 1 / prior.components), np.full(shape, 0.25)
    for _ in range(_EM_STEPS):
        parts = weight * normal_density(nodes, mean, grid.widened(mean, np.sqrt(variance))) + FLOOR
        density = parts.sum(axis=1)
        held = parts * (events_at_nodes(density) / density)[:, None]
        size = held.sum(axis=2, keepdims=True) + 1e-9
        weight, mean = size / size.sum(axis=1, keepdims=True), held @ nodes[:, None] / size
        squares = (held * (nodes - mean) ** 2).sum(axis=2, keepdims=True) - size * grid.widened(
            mean, 0 * mean
        ) ** 2
        # The prior holds the components' variances near each other.
        usual, pull = (
            squares.sum(axis=1, keepdims=True) / size.sum(axis=1, keepdims=True),
            2 * prior.precision_shape,
        )
        variance = np.maximum((squares + pull * usual) / (size + pull), _LEAST_VARIANCE)
    best = np.argsort(np.log(density @ weights.T) @ multiplicity)[-count:]
    return [each[best, :, 0] for each in (weight, mean, variance)]


def _parameters(prior: MixturePrior, weight: Floats, mean: Floats, variance: Floats) -> dict[str, Any]:
    """Return a mixture as the parameters of dpm.stan."""
    weight = (weight + _LEAST_WEIGHT) / (weight + _LEAST_WEIGHT).sum()
    spread = min(max(mean.std(), 0.1), 0.9 * prior.spread_max)
    log_rate = np.log(prior.precision_shape) + np.log(variance).mean()
    return {
        "weight": weight,
        "bulk": np.average(mean, weights=weight**2),
        "deviation": (mean - mean.mean()) * np.hypot(1, spread) / spread,
        "spread": spread,
        "packed_log_rate": max(log_rate, -4.0),
        "log_unit_precision": log_rate - np.log(variance),
    }
