"""A few weighted events that stand in for all of them while the mixture is sampled.

Curves differ in little but their mode, width and skew, so the events' log marginal likelihoods, seen as
functions of the mixture, span a small space. Non-negative least squares picks events and multiplicities
whose sum matches the full sum throughout that space. The match is then checked on every posterior draw.
"""

import numpy as np
from scipy.optimize import nnls

from aestan.arrays import Floats
from aestan.signals.mixture.evidence import Evidence
from aestan.signals.mixture.grid import FLOOR
from aestan.signals.mixture.mixture import Mixture

# An error of this SD in the log posterior moves no posterior mean by more than as many posterior SDs.
TOLERANCE = 0.03

_PROBES_AN_EVENT = 3
_PROBE_COMPONENTS = 5
_PROBE_TILT = 0.1


class PoorMatchError(Exception):
    """The chosen events do not stand in for the rest."""


def sizes(events: int) -> list[int]:
    """Return how many stand-ins to try in turn, before all the events are used."""
    return [size for size in (int(np.clip(6 * np.sqrt(events), 120, 200)), 450) if events > 1.5 * size]


def choose(evidence: Evidence, size: int, rng: np.random.Generator) -> Evidence:
    """Return the same curves, about ``size`` of them with a multiplicity that is not 0."""
    probes, root = _probes(evidence, _PROBES_AN_EVENT * size, rng), np.sqrt(evidence.multiplicity)
    tilt = rng.normal(0, _PROBE_TILT, (len(probes), 2)) if evidence.frequencies.vary else None
    marginals = np.log(evidence.frequencies.marginals(probes, tilt, evidence.grid, evidence.weights))
    marginals = (marginals - marginals.mean(axis=0)) * root
    variances, directions = np.linalg.eigh(marginals @ marginals.T)
    kept = np.flatnonzero(variances > 1e-14 * variances[-1])[-size:]
    features = (directions[:, kept] / np.sqrt(variances[kept])).T @ marginals
    features = np.vstack([features, root * evidence.multiplicity.sum() ** -0.5])
    return evidence.counting(root * nnls(features, (features * root).sum(axis=1), maxiter=100 * len(root))[0])


def verify(evidence: Evidence, chosen: Evidence, mixture: Mixture, tolerance: float = TOLERANCE) -> None:
    """Raise `PoorMatchError` unless the log-likelihood is reproduced over these posterior draws."""
    errors = evidence.counting(chosen.multiplicity - evidence.multiplicity).log_likelihood(mixture)
    if not errors.std() < tolerance:
        raise PoorMatchError(f"The log-likelihood is off by {errors.std():.3f}.")


def _probes(evidence: Evidence, count: int, rng: np.random.Generator) -> Floats:
    """Return densities on the grid that range far more widely than any posterior."""
    grid, shape = evidence.grid, (count, _PROBE_COMPONENTS)
    weights, multiplicity = evidence.weights, evidence.multiplicity
    mean = rng.choice(evidence.centres, shape) + rng.normal(size=shape) * np.exp(rng.uniform(-2, 1.5, shape))
    sd = np.exp(rng.uniform(-3, 1.2, shape))
    sd[:, 0] = rng.uniform(0.5, 3, count)
    weight = rng.dirichlet(np.full(_PROBE_COMPONENTS, 0.5), count)
    probes = Mixture(weight, mean, grid.widened(mean, sd)).density(grid.nodes) + FLOOR
    # One or two steps of EM draw the probes toward the data; more would collapse their variety.
    for moved in (probes, probes[: count // 2]):
        moved *= (multiplicity / (moved @ weights.T)) @ weights / (multiplicity.sum() * grid.widths)
        moved += FLOOR
    return probes
