"""Which events share a mixture component."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from aestan.arrays import Floats
from aestan.signals.mixture.mixture import Mixture

USED_SHARE = 0.05
_MOST_DRAWS = 400


def components_used(log_ror: NDArray[Any], mixture: Mixture, rng: np.random.Generator) -> float:
    """Return the posterior mean number of components that hold at least 5% of the events."""
    used = []
    for membership in _memberships(log_ror, mixture):
        label = (rng.random(membership.shape[1]) > membership.cumsum(axis=0)[:-1]).sum(axis=0)
        used.append(np.sum(np.bincount(label) >= USED_SHARE * len(label)))
    return float(np.mean(used))


def co_clustering(log_ror: NDArray[Any], mixture: Mixture) -> Floats:
    """Return the probability that each pair of events shares a component."""
    memberships = list(_memberships(log_ror, mixture))
    stacked = np.concatenate(memberships)
    together = stacked.T @ stacked / len(memberships)
    np.fill_diagonal(together, 1)
    return together


def _memberships(log_ror: NDArray[Any], mixture: Mixture) -> Iterator[Floats]:
    """Yield, for evenly spaced draws, each event's probability of each component (component x event)."""
    draws = list(np.ndindex(log_ror.shape[:2]))
    for draw in draws[:: -(-len(draws) // _MOST_DRAWS)]:
        weight, mean, sd = (each[draw][:, None] for each in (mixture.weight, mixture.mean, mixture.sd))
        yield softmax(np.log(weight / sd) - 0.5 * ((log_ror[draw] - mean) / sd) ** 2, axis=0)
