"""The models again, by brute force and sharing no code with the package."""

import numpy as np
from scipy import integrate, stats

PFIZER_PRIOR = [(0.700102, 1.0, 1.0)]
PFIZER_DESIGN = {"looks": [32, 62, 92, 120, 164], "thresholds": [0.995] * 4 + [0.986]}
PFIZER_FUTILITY = {"futility": 0.05, "futility_looks": [32, 62, 92]}


def prior_density(theta, prior):
    return sum(weight * stats.beta.pdf(theta, a, b) for a, b, weight in prior)


def conditional_mean(function, cases, ratio, prior=PFIZER_PRIOR, upper=1.0):
    """Integrate function(vaccine share) over theta < upper, under the conditional posterior."""

    def integrand(theta, function):
        share = ratio * theta / (ratio * theta + 1 - theta)
        return function(share) * prior_density(theta, prior) * stats.binom.pmf(cases[0], sum(cases), share)

    def integral(function, upper):
        return integrate.quad(integrand, 0, upper, (function,), epsabs=0, epsrel=1e-9, limit=200)[0]

    return integral(function, upper) / integral(lambda share: 1, 1)


def conditional_prob_above(ve, cases, ratio, prior=PFIZER_PRIOR):
    return conditional_mean(lambda share: 1, cases, ratio, prior, (1 - ve) / (2 - ve))


def two_binomial_grid(cases, subjects, paper=False, prior=PFIZER_PRIOR):
    """Return both risks and their posterior probabilities on a fine grid of the two log odds."""
    axes = []
    for ill, size, points in zip(cases, subjects, (901, 1000), strict=True):
        ends = stats.beta.ppf([1e-9, 1 - 1e-9], [max(ill - 1, 0.6), ill + 4], size - ill + 1)
        axes.append(stats.logistic.cdf(np.linspace(*stats.logistic.ppf(ends), points)))
    vaccine, control = np.meshgrid(*axes, sparse=True)
    mass = prior_density(vaccine / (vaccine + control), prior)
    for risk, ill, size in zip((vaccine, control), cases, subjects, strict=True):
        mass = mass * stats.binom.pmf(ill, size, risk) * risk * (1 - risk)
    if not paper:  # The Jacobian from (theta, pooled risk) to the two risks.
        mass = mass * (subjects[0] * vaccine + subjects[1] * control) / (vaccine + control) ** 2
    return vaccine, control, mass / mass.sum()


def assert_share(happened, expected, slack=0.0):
    """Compare the share of draws, shaped (chain, draw), with a probability, to 4 Monte Carlo errors."""
    from aestan.engine import effective_size

    happened = np.asarray(happened, dtype=float)
    size = np.nan_to_num(effective_size(happened, ranked=False), nan=happened.size)
    assert abs(happened.mean() - expected) <= 4 * np.sqrt(expected * (1 - expected) / size) + slack
