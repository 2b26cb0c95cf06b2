from dataclasses import astuple

import numpy as np
import pytest
from scipy import integrate, optimize, special, stats

from aestan.errors import InputError
from aestan.signals.gamma_poisson import DEFAULT_PRIOR, GammaMixture, fit_prior

TRUTH = GammaMixture(1.5, 0.3, 8.0, 9.0, 0.1)


def simulate(size, seed, zero_truncated):
    rng = np.random.default_rng(seed)
    expected = rng.lognormal(0, 1.5, size)
    ratio = np.where(
        rng.random(size) < TRUTH.weight,
        rng.gamma(TRUTH.shape1, 1 / TRUTH.rate1, size),
        rng.gamma(TRUTH.shape2, 1 / TRUTH.rate2, size),
    )
    n = rng.poisson(ratio * expected).astype(float)
    kept = n >= zero_truncated
    return n[kept], expected[kept], ratio[kept]


def plain_log_likelihood(theta, n, expected, zero_truncated):
    shape1, rate1, shape2, rate2, weight = theta

    def pmf(k):
        first = stats.nbinom.pmf(k, shape1, rate1 / (rate1 + expected))
        return weight * first + (1 - weight) * stats.nbinom.pmf(k, shape2, rate2 / (rate2 + expected))

    return np.log(pmf(n) / (1 - zero_truncated * pmf(0))).sum()


def plain_posterior(prior, n, expected):
    """Return the EBGM and the distribution function by integrating prior times likelihood."""
    log_ratio = np.linspace(-110, 14, 400_001)
    ratio = np.exp(log_ratio)
    log_prior = np.logaddexp(
        np.log(prior.weight) + stats.gamma.logpdf(ratio, prior.shape1, scale=1 / prior.rate1),
        np.log1p(-prior.weight) + stats.gamma.logpdf(ratio, prior.shape2, scale=1 / prior.rate2),
    )
    mass = special.softmax(log_prior + stats.poisson.logpmf(n, ratio * expected) + log_ratio)
    cdf = integrate.cumulative_trapezoid(mass, initial=0)
    return np.exp(mass @ log_ratio), lambda x: np.interp(np.log(x), log_ratio, cdf)


@pytest.mark.parametrize(
    ("prior", "n", "expected"),
    [
        (DEFAULT_PRIOR, 0, 3.0),
        (DEFAULT_PRIOR, 1, 1e-4),
        (DEFAULT_PRIOR, 5, 0.5),
        (DEFAULT_PRIOR, 3000, 1000.0),
        (GammaMixture(100, 2, 100, 100, 0.01), 2, 0.1),
        (GammaMixture(0.001, 0.05, 0.8, 0.65, 0.97), 1, 0.01),
    ],
    ids=["zero", "rare", "signal", "common", "two-modes", "log-series"],
)
def test_posterior_matches_quadrature(prior, n, expected):
    ebgm, cdf = plain_posterior(prior, n, expected)

    posterior = prior.posterior(np.array([float(n)]), np.array([expected]))

    assert posterior.geometric_mean()[0] == pytest.approx(ebgm, rel=1e-6)
    for probability in (0.025, 0.05, 0.975):
        assert cdf(posterior.quantile(probability)[0]) == pytest.approx(probability, abs=1e-5)


def test_quantiles_invert_the_distribution_function_under_any_prior():
    rng = np.random.default_rng(1)
    for _ in range(40):
        shapes, rates = 10 ** rng.uniform(-3, 2, 2), 10 ** rng.uniform(-3, 3, 2)
        prior = GammaMixture(shapes[0], rates[0], shapes[1], rates[1], rng.uniform(0.001, 0.999))
        n = np.ceil(10 ** rng.uniform(-1, 5, 200))
        posterior = prior.posterior(n, 10 ** rng.uniform(-5, 5, 200))
        for probability in (0.025, 0.975):
            x = posterior.quantile(probability)
            cdf = stats.gamma.cdf(x, posterior.shape, scale=1 / posterior.rate)
            assert (posterior.weight * cdf).sum(axis=0) == pytest.approx(probability, abs=1e-6)


@pytest.mark.parametrize("zero_truncated", [False, True])
def test_fit_matches_a_plain_maximisation(zero_truncated):
    n, expected, _ = simulate(1500, 2, zero_truncated)
    plain = optimize.minimize(
        lambda theta: -plain_log_likelihood(theta, n, expected, zero_truncated),
        astuple(TRUTH),
        method="Nelder-Mead",
        bounds=[(1e-3, 100)] * 4 + [(1e-3, 0.999)],
        options={"fatol": 1e-4, "xatol": 1e-2, "maxfev": 3000},
    )

    prior = fit_prior(n, expected, zero_truncated=zero_truncated)

    reached = plain_log_likelihood(astuple(prior), n, expected, zero_truncated)
    assert reached == pytest.approx(-plain.fun, abs=0.02)
    assert prior.posterior(n, expected).geometric_mean() == pytest.approx(
        GammaMixture(*plain.x).posterior(n, expected).geometric_mean(), rel=0.02
    )


@pytest.mark.parametrize("zero_truncated", [False, True])
def test_limits_cover_the_true_ratios(zero_truncated):
    n, expected, ratio = simulate(30_000, 3, zero_truncated)

    posterior = fit_prior(n, expected, zero_truncated=zero_truncated).posterior(n, expected)

    # Binomial error is 0.001, and the fitted prior adds about as much again.
    assert np.mean(ratio < posterior.quantile(0.025)) == pytest.approx(0.025, abs=0.006)
    assert np.mean(ratio > posterior.quantile(0.975)) == pytest.approx(0.025, abs=0.006)


def test_counts_with_no_spread_still_get_limits_of_some_width():
    n = np.arange(1.0, 201.0)

    posterior = fit_prior(n, n, zero_truncated=False).posterior(n, n)

    assert posterior.geometric_mean() == pytest.approx(1, abs=0.01)
    assert (posterior.quantile(0.975) > 1.1).all()


def test_a_lone_outlier_does_not_narrow_its_own_limits():
    expected = np.append(0.5, np.arange(1.0, 201.0))
    n = np.append(8, expected[1:])

    posterior = fit_prior(n, expected, zero_truncated=True).posterior(n, expected)

    unshrunk = stats.gamma.ppf([0.025, 0.975], 8, scale=1 / 0.5)
    assert [posterior.quantile(0.025)[0], posterior.quantile(0.975)[0]] == pytest.approx(unshrunk, rel=0.1)


@pytest.mark.parametrize("n", [np.arange(1.0, 11.0), np.ones(500)], ids=["few", "all-ones"])
def test_uninformative_counts_keep_the_default_prior(n):
    assert fit_prior(n, np.ones_like(n), zero_truncated=True) == DEFAULT_PRIOR


@pytest.mark.parametrize("theta", [(0, 1, 1, 1, 0.5), (1, 1, 1, 1, 1), (1, np.nan, 1, 1, 0.5)])
def test_impossible_prior_is_refused(theta):
    with pytest.raises(InputError, match="must be positive"):
        GammaMixture(*theta)
