"""DuMouchel's gamma-Poisson shrinker: the prior behind EBGM, its fit and its posterior.

A count n is Poisson with mean ratio x expected, and the ratios follow a mixture of two gammas.
Arrays with a leading axis of length 2 hold one row a component.
"""

from dataclasses import astuple, dataclass

import numpy as np
from scipy import special

from aestan.arrays import Floats
from aestan.engine import single_threaded
from aestan.errors import InputError

# Five parameters cannot be learnt from fewer counts than this.
MIN_COUNTS = 50
# Counts that vary no more than Poisson's would drive a shape to infinity, and the limits to no width.
SHAPE_RANGE = (1e-3, 100.0)
_RATE_RANGE = (1e-6, 1e6)
_MAX_LOGIT = 15.0
_BIN_WIDTH = 0.05
_STOP = {"ftol": 1e-12, "gtol": 1e-7, "maxiter": 300}


@dataclass(frozen=True)
class GammaMixture:
    """A prior for observed-to-expected ratios: a mixture of two gamma distributions.

    Attributes
    ----------
    shape1, rate1, shape2, rate2 : float
        The two components.
    weight : float
        Probability of the first component.
    """

    shape1: float
    rate1: float
    shape2: float
    rate2: float
    weight: float

    def __post_init__(self) -> None:
        if not (all(0 < value < np.inf for value in astuple(self)) and self.weight < 1):
            raise InputError(f"Shapes and rates must be positive and weight in (0, 1), got {self}.")

    def __str__(self) -> str:
        return (
            f"{self.weight:.4g} Gamma({self.shape1:.4g}, {self.rate1:.4g}) + "
            f"{1 - self.weight:.4g} Gamma({self.shape2:.4g}, {self.rate2:.4g})"
        )

    def posterior(self, n: Floats, expected: Floats) -> Posterior:
        """Return the posterior of each ratio, given its observed and expected counts."""
        shape, rate, log_weight = _unpack(_pack(self))
        counts, position = np.unique(n, return_inverse=True)
        log_joint = (
            log_weight
            + _log_rising(shape, counts)[:, position]
            + shape * np.log(rate)
            - (shape + n) * np.log(rate + expected)
        )
        return Posterior(special.softmax(log_joint, axis=0), shape + n, rate + expected)


@dataclass(frozen=True)
class Posterior:
    """One two-gamma mixture for each count; every field is 2 x counts."""

    weight: Floats
    shape: Floats
    rate: Floats

    def geometric_mean(self) -> Floats:
        """Return exp(E log ratio), the EBGM."""
        mean_log = special.digamma(self.shape) - np.log(self.rate)
        return np.asarray(np.exp((self.weight * mean_log).sum(axis=0)))

    def quantile(self, probability: float) -> Floats:
        """Return a quantile of each mixture, by Halley's steps in log ratio kept inside a bracket."""
        # A mixture's quantile lies between those of its components.
        ends = np.log(np.maximum(gamma_quantile(self.shape, probability), 1e-300) / self.rate)
        low, high = ends.min(axis=0), ends.max(axis=0)
        log_x = (self.weight * ends).sum(axis=0)
        log_gamma = special.gammaln(self.shape)
        open_ = np.arange(log_x.size)
        for _ in range(100):
            weight, shape, here = self.weight[:, open_], self.shape[:, open_], log_x[open_]
            scaled = self.rate[:, open_] * np.exp(here)
            excess = (weight * special.gammainc(shape, scaled)).sum(axis=0) - probability
            density = weight * np.exp(special.xlogy(shape, scaled) - scaled - log_gamma[:, open_])
            slope, bend = density.sum(axis=0), (density * (shape - scaled)).sum(axis=0)
            low, high = np.where(excess < 0, here, low), np.where(excess < 0, high, here)
            with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
                step = excess / slope
                step /= np.clip(1 - step * bend / (2 * slope), 0.5, 2)
            inside = (here - step >= low) & (here - step <= high)
            log_x[open_] = np.where(inside, here - step, (low + high) / 2)
            # The error after a step is of the order of its cube.
            settled = inside & (np.abs(excess) < 1e-4) & (np.abs(step) < 1e-3)
            moving = ~settled & (high - low > 1e-9)
            open_, low, high = open_[moving], low[moving], high[moving]
            if not open_.size:
                break
        return np.asarray(np.exp(log_x))


# DuMouchel's (1999) starting values: mean 1, and wide.
DEFAULT_PRIOR = GammaMixture(0.2, 0.1, 2.0, 4.0, 1 / 3)
_STARTS = (
    DEFAULT_PRIOR,
    GammaMixture(1.0, 0.2, 20.0, 20.0, 0.05),
    GammaMixture(1.0, 2.0, 20.0, 15.0, 0.5),
)


def gamma_quantile(shape: Floats, probability: float) -> Floats:
    """Return quantiles of unit-rate gammas, computing each distinct shape once."""
    shapes, position = np.unique(shape, return_inverse=True)
    return np.asarray(special.gammaincinv(shapes, probability)[position].reshape(shape.shape))


def fit_prior(n: Floats, expected: Floats, *, zero_truncated: bool) -> GammaMixture:
    """Fit the prior by maximum marginal likelihood, keeping the best of several starts.

    Parameters
    ----------
    n, expected : numpy.ndarray
        Observed and expected counts. A count with no expectation says nothing and is left out.
    zero_truncated : bool
        Whether pairs with no report are absent, so that each count is conditioned on n >= 1.

    Returns
    -------
    GammaMixture
        The fit, or `DEFAULT_PRIOR` when fewer than `MIN_COUNTS` counts are informative.
    """
    n, expected = n[expected > 0], expected[expected > 0]
    # A truncated table of nothing but ones is best fitted by ratios of zero.
    if np.count_nonzero(n > zero_truncated) < MIN_COUNTS:
        return DEFAULT_PRIOR
    likelihood = _Likelihood(n, expected, zero_truncated)
    best = likelihood.maximise([_pack(start) for start in _STARTS], np.full(2, SHAPE_RANGE[1]))
    # A shape counts as that many reports. A component fitted to one outlier would narrow onto it and
    # lend it a hundred reports of its own making, so allow one report for each pair that it holds.
    members = _from_packed(best).posterior(n, expected).weight.sum(axis=1)
    largest = np.clip(members, 1, SHAPE_RANGE[1])
    excess = np.maximum(best[:2] - np.log(largest), 0)
    if excess.any():
        best = likelihood.maximise([best - [*excess, *excess, 0]], largest)
    return _from_packed(best)


class _Likelihood:
    """Minus the mean log marginal likelihood and its gradient, up to a constant.

    Pairs with the same count and expectations within 5% share one term at their geometric mean.
    """

    def __init__(self, n: Floats, expected: Floats, zero_truncated: bool) -> None:
        log_expected = np.log(expected)
        band = np.floor((log_expected - log_expected.min()) / _BIN_WIDTH)
        keys, member, size = np.unique(n * (band.max() + 1) + band, return_inverse=True, return_counts=True)
        self.n = keys // (band.max() + 1)
        self.expected = np.exp(np.bincount(member, log_expected) / size)
        self.share = size / size.sum()
        self.counts, self.position = np.unique(self.n, return_inverse=True)
        self.zero_truncated = zero_truncated

    def maximise(self, starts: list[Floats], largest_shapes: Floats) -> Floats:
        from scipy.optimize import minimize

        positive = [(SHAPE_RANGE[0], shape) for shape in largest_shapes] + [_RATE_RANGE] * 2
        bounds = [*np.log(positive), (-_MAX_LOGIT, _MAX_LOGIT)]
        # With bounds the method is L-BFGS-B, whose tiny matrix calls are 20 times slower on several threads.
        with single_threaded():
            fits = [minimize(self, start, jac=True, bounds=bounds, options=_STOP) for start in starts]
        return min(fits, key=lambda fit: fit.fun).x

    def __call__(self, packed: Floats) -> tuple[float, Floats]:
        shape, rate, log_weight = _unpack(packed)
        log_p = -np.log1p(self.expected / rate)
        q = self.expected / (rate + self.expected)
        log_joint = (
            log_weight
            + _log_rising(shape, self.counts)[:, self.position]
            + shape * log_p
            + self.n * np.log(q)
        )
        log_marginal = np.logaddexp(*log_joint)
        belonging = np.exp(log_joint - log_marginal)
        digammas = special.digamma(shape + self.counts) - special.digamma(shape)
        by_shape = belonging * (digammas[:, self.position] + log_p)
        by_rate = belonging * ((shape + self.n) * q - self.n)
        first = np.exp(log_weight[0])
        if self.zero_truncated:
            seen = -np.exp(log_weight) * np.expm1(shape * log_p)
            any_seen = seen.sum(axis=0)
            unseen = np.exp(log_weight + shape * log_p) / any_seen
            log_marginal -= np.log(any_seen)
            by_shape += unseen * log_p
            by_rate += unseen * shape * q
            first = seen[0] / any_seen
        terms = np.vstack([log_marginal, shape * by_shape, by_rate, belonging[0] - first])
        totals = -np.einsum("ij,j->i", terms, self.share)
        return float(totals[0]), totals[1:]


def _pack(prior: GammaMixture) -> Floats:
    positive = np.log([prior.shape1, prior.shape2, prior.rate1, prior.rate2])
    return np.append(positive, special.logit(prior.weight))


def _from_packed(packed: Floats) -> GammaMixture:
    shape1, shape2, rate1, rate2 = np.exp(packed[:4]).tolist()
    return GammaMixture(shape1, rate1, shape2, rate2, float(special.expit(packed[4])))


def _unpack(packed: Floats) -> tuple[Floats, Floats, Floats]:
    """Return shapes, rates and log weights as columns."""
    log_weight = special.log_expit([[packed[4]], [-packed[4]]])
    return np.exp(packed[:2, None]), np.exp(packed[2:4, None]), log_weight


def _log_rising(shape: Floats, n: Floats) -> Floats:
    return np.asarray(special.gammaln(shape + n) - special.gammaln(shape))
