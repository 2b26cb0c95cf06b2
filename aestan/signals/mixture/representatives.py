"""A few weighted events that stand in for all of them while the mixture is sampled.

Curves differ in little but their mode, width and skew, so the events' log marginal likelihoods, seen as
functions of the mixture, span a small space. Non-negative least squares picks events and multiplicities
whose sum matches the full sum throughout that space. The match is then checked on every posterior draw.
"""

import numpy as np
from scipy.optimize import nnls

from aestan.arrays import Floats
from aestan.signals.mixture.grid import FLOOR, Projection
from aestan.signals.mixture.mixture import Mixture

# An error of this SD in the log posterior moves no posterior mean by more than as many posterior SDs.
TOLERANCE = 0.03

_PROBES_AN_EVENT = 3
_PROBE_COMPONENTS = 5


class PoorMatchError(Exception):
    """The chosen events do not stand in for the rest."""


def sizes(events: int) -> list[int]:
    """Return how many stand-ins to try in turn, before all the events are used."""
    return [size for size in (int(np.clip(6 * np.sqrt(events), 120, 200)), 450) if events > 1.5 * size]


def choose(projection: Projection, centres: Floats, size: int, rng: np.random.Generator) -> Floats:
    """Return each event's multiplicity: about ``size`` of them are not 0."""
    probes = _probes(projection, centres, _PROBES_AN_EVENT * size, rng)
    marginals = np.log(probes @ projection.weights.T)
    marginals -= marginals.mean(axis=0)
    variances, directions = np.linalg.eigh(marginals @ marginals.T)
    kept = np.flatnonzero(variances > 1e-14 * variances[-1])[-size:]
    features = (directions[:, kept] / np.sqrt(variances[kept])).T @ marginals
    features = np.vstack([features, np.full(len(centres), len(centres) ** -0.5)])
    return nnls(features, features.sum(axis=1), maxiter=100 * len(centres))[0]


def verify(projection: Projection, multiplicity: Floats, mixture: Mixture) -> None:
    """Raise `PoorMatchError` unless the log-likelihood is reproduced over these posterior draws."""
    densities = mixture.density(projection.grid.nodes) + FLOOR
    blocks = np.array_split(densities, -(-len(densities) // 250))
    errors = np.concatenate([np.log(block @ projection.weights.T) @ (multiplicity - 1) for block in blocks])
    if not errors.std() < TOLERANCE:
        raise PoorMatchError(f"The log-likelihood is off by {errors.std():.3f}.")


def _probes(projection: Projection, centres: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Return densities on the grid that range far more widely than any posterior."""
    grid, shape = projection.grid, (count, _PROBE_COMPONENTS)
    mean = rng.choice(centres, shape) + rng.normal(size=shape) * np.exp(rng.uniform(-2, 1.5, shape))
    sd = np.exp(rng.uniform(-3, 1.2, shape))
    sd[:, 0] = rng.uniform(0.5, 3, count)
    weight = rng.dirichlet(np.full(_PROBE_COMPONENTS, 0.5), count)
    probes = Mixture(weight, mean, grid.widened(mean, sd)).density(grid.nodes) + FLOOR
    # One or two steps of EM draw the probes toward the data; more would collapse their variety.
    for moved in (probes, probes[: count // 2]):
        moved *= (
            (1 / (moved @ projection.weights.T))
            @ projection.weights
            / (len(centres) * np.gradient(grid.nodes))
        )
        moved += FLOOR
    return probes
