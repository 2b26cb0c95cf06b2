"""Matching the negative binomial's certainty to how much patients really differ.

The negative binomial takes patients' rates to be gamma. If a few patients have far more events than that
allows, it underestimates the variance, and its 95% intervals can cover as little as 80% of the time.
Raising an arm's likelihood to the power information / (variance of the score) gives its rate the sandwich
variance instead, and leaves priors their due weight. The power is near 1 where the gamma holds.
"""

import numpy as np
from scipy.special import betaln, digamma

from aestan.arrays import Bools, Floats, Ints
from aestan.safety.rates.patients import Patients

# The pooled estimate starts from this many patients with an event who agree with the model.
_PRIOR_PATIENTS = 20
_LOG_SIGMA_RANGE = (-9.0, 9.0)
_LOG_RATE_RANGE = (-30.0, 30.0)


def likelihood_powers(patients: Patients, dispersion_by_arm: bool) -> Floats:
    """Return the power of each arm's likelihood."""
    y, powers = patients.events.sum(axis=1), np.ones(len(patients.observed))
    # An arm with no event has no spread to measure.
    seen = np.flatnonzero(patients.sum_by_arm(y))
    sharing_a_dispersion = np.split(seen, len(seen) if dispersion_by_arm else 1) if len(seen) else []
    for arms in sharing_a_dispersion:
        rows = np.isin(patients.arm, arms)
        arm, exposure = np.searchsorted(arms, patients.arm[rows]), patients.exposure[rows].sum(axis=1)
        time, events = exposure[:, None], y[rows, None]
        if patients.pieces:
            time, events = patients.pieces.time_in(exposure), patients.pieces.events[rows]
        mu, sigma = fitted_means(arm, time, events, patients.covariates.to_numpy()[rows])
        powers[arms] = 1 / variance_inflation(arm, y[rows], mu, sigma)
    # Rounded so that the last digits of the optimiser cannot reach the sampler.
    return np.exp(np.log(powers).round(3))


def fitted_means(arm: Ints, time: Floats, events: Ints, covariates: Floats) -> tuple[Floats, float]:
    """Return each patient's mean and the dispersion at the maximum likelihood. Rows are patients by piece."""
    from scipy.optimize import minimize

    y, onsets = events.sum(axis=1), events.sum(axis=0)
    predictors = np.column_stack([np.eye(arm.max() + 1)[arm], covariates])

    def unpack(values: Floats) -> tuple[float, Floats, Floats]:
        log_sigma, log_baseline, coefficients = np.split(values, [1, 1 + len(onsets)])
        return np.exp(-log_sigma[0]), log_baseline, predictors @ coefficients

    def loss(values: Floats) -> tuple[float, Floats]:
        size, log_baseline, eta = unpack(values)
        mu = np.exp(eta) * (time @ np.exp(log_baseline))
        spread, frailty = np.log1p(mu / size), (size + y) / (size + mu)
        rising = -betaln(size, y + 1) - np.log(size + y) - y * np.log(size)
        log_likelihood = onsets @ log_baseline + y @ eta + np.sum(rising - (size + y) * spread)
        gradient = [
            [-size * np.sum(digamma(size + y) - digamma(size) - spread + 1 - frailty)],
            onsets - np.exp(log_baseline) * ((frailty * np.exp(eta)) @ time),
            (y - frailty * mu) @ predictors,
        ]
        return -log_likelihood / len(y), -np.concatenate(gradient) / len(y)

    start = np.zeros(1 + len(onsets) + predictors.shape[1])
    start[1 : 1 + len(onsets)] = np.log(y.sum() / time.sum())
    bounds = [_LOG_SIGMA_RANGE] + [_LOG_RATE_RANGE] * (len(start) - 1)
    best = minimize(loss, start, jac=True, bounds=bounds, options={"ftol": 1e-13, "gtol": 1e-8}).x
    size, log_baseline, eta = unpack(best)
    return np.exp(eta) * (time @ np.exp(log_baseline)), 1 / size


def variance_inflation(arm: Ints, y: Ints, mu: Floats, sigma: float) -> Floats:
    """Return each arm's sandwich variance over its model variance."""

    def total(values: Floats | Ints | Bools) -> Floats:
        return np.bincount(arm, values).astype(float)

    size, with_event = total(np.ones(len(y))), total(y > 0)
    information = total(mu * (1 + sigma * y) / (1 + sigma * mu) ** 2)
    own = total(((y - mu) / (1 + sigma * mu)) ** 2) * size / np.maximum(size - 1, 1) / information
    pooled = (with_event @ own + _PRIOR_PATIENTS) / (with_event.sum() + _PRIOR_PATIENTS)
    # An arm may by luck hold none of the extreme patients, so it is never trusted more than the
    # arms together; nor more than Poisson counts.
    return np.maximum(np.maximum(own, pooled), information / total(y))
