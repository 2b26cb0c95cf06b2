"""Matching the negative binomial's certainty to how much patients really differ.

The negative binomial takes patients' rates to be gamma. If a few patients have far more events than that
allows, it underestimates the variance, and its 95% intervals can cover as little as 80% of the time.
Raising an arm's likelihood to the power information / (variance of the score) gives its rate the sandwich
variance instead, and leaves priors their due weight. The power is near 1 where the gamma holds.
"""

import numpy as np
from scipy.special import betaln

from aestan.arrays import Bools, Floats, Ints
from aestan.safety.rates.cells import PatientCells

# The pooled estimate starts from this many patients with an event who agree with the model.
_PRIOR_PATIENTS = 20
_LOG_SIGMA_RANGE = (-9.0, 9.0)
_STEPS = 100


def likelihood_powers(cells: PatientCells, dispersion_by_arm: bool) -> Floats:
    """Return the power of each arm's likelihood."""
    cell = cells.cell_of_profile
    arm, exposure, y = cells.arm[cell], cells.exposure.sum(axis=1)[cell], cells.events.sum(axis=1)
    powers = np.ones(len(cells.observed))
    # An arm with no event has no spread to measure.
    seen = np.flatnonzero(cells.observed["events"])
    sharing_a_dispersion = np.split(seen, len(seen) if dispersion_by_arm else 1) if len(seen) else []
    for arms in sharing_a_dispersion:
        rows = np.isin(arm, arms)
        position = np.searchsorted(arms, arm[rows])
        powers[arms] = 1 / variance_inflation(position, exposure[rows], y[rows], cells.patients[rows])
    # Rounded so that the last digits of the optimiser cannot reach the sampler.
    return np.exp(np.log(powers).round(3))


def variance_inflation(arm: Ints, exposure: Floats, y: Ints, patients: Ints) -> Floats:
    """Return each arm's sandwich variance over its model variance, at the maximum likelihood."""
    from scipy.optimize import minimize_scalar

    def total(values: Floats | Ints | Bools) -> Floats:
        return np.bincount(arm, patients * values).astype(float)

    def means(sigma: float) -> Floats:
        rate = total(y) / total(exposure)
        for _ in range(_STEPS):
            damping = 1 / (1 + sigma * rate[arm] * exposure)
            rate, before = total(y * damping) / total(exposure * damping), rate
            if np.allclose(rate, before, rtol=1e-7, atol=0):
                break
        return rate[arm] * exposure

    def deviance(log_sigma: float) -> float:
        size, mu = np.exp(-log_sigma), means(np.exp(log_sigma))
        ways = -betaln(size, y + 1) - np.log(size + y)
        return -patients @ (ways - size * np.log1p(mu / size) - y * np.log1p(size / mu))

    sigma = np.exp(minimize_scalar(deviance, bounds=_LOG_SIGMA_RANGE, options={"xatol": 1e-4}).x)
    mu, size, with_event = means(sigma), total(np.ones(len(y))), total(y > 0)
    information = total(mu * (1 + sigma * y) / (1 + sigma * mu) ** 2)
    own = total(((y - mu) / (1 + sigma * mu)) ** 2) * size / np.maximum(size - 1, 1) / information
    pooled = (with_event @ own + _PRIOR_PATIENTS) / (with_event.sum() + _PRIOR_PATIENTS)
    # An arm may by luck hold none of the extreme patients, so it is never trusted more than the
    # arms together; nor more than Poisson counts.
    return np.maximum(np.maximum(own, pooled), information / total(y))
