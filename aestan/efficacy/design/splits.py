"""Posterior and predictive probabilities for many case splits at once, in the conditional model."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betainc, betaln, expit, gammaln

from aestan.arrays import Floats, Ints
from aestan.efficacy.exact.likelihood import log_split
from aestan.efficacy.exact.posterior import posterior_edges
from aestan.efficacy.exact.prior import EfficacyPrior, theta
from aestan.efficacy.exact.quadrature import edges_around, weighted_nodes


def log_choose(n: Ints | int, k: Ints) -> Floats:
    """Return the log of the binomial coefficient."""
    return np.asarray(gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1))


@dataclass(frozen=True)
class CaseSplits:
    """What `vaccine` cases out of `total` say about efficacy.

    With equal arms the beta prior is conjugate and the answers are closed forms.
    Otherwise they come from quadrature.
    """

    prior: EfficacyPrior
    ratio: float
    null_ve: float

    def posterior(self, vaccine: Ints, total: Ints) -> Floats:
        """Return the probability that efficacy exceeds the null, for each split."""
        if self.ratio == 1:
            a, b, weights = self._updated_betas(vaccine, total)
            return np.asarray((weights * betainc(a, b, theta(self.null_ve))).sum(axis=0))
        cut = np.log1p(-self.null_ve)
        x, mass = self._nodes(vaccine, total, np.full((len(total), 1), cut))
        return np.asarray(np.minimum((mass * (x < cut)).sum(axis=1), 1.0))

    def predictive(self, vaccine: Ints, total: Ints, final: int, success_max: int) -> Floats:
        """Return the probability of at most `success_max` vaccine cases out of `final`."""
        allowed, left = success_max - vaccine, final - total
        result = (allowed >= left).astype(float)
        open_ = (allowed >= 0) & (allowed < left)
        if open_.any():
            solve = self._beta_binomial_cdf if self.ratio == 1 else self._mixed_binomial_cdf
            result[open_] = solve(vaccine[open_], total[open_], allowed[open_], left[open_])
        return np.minimum(result, 1.0)

    def _updated_betas(self, vaccine: Ints, total: Ints) -> tuple[Floats, Floats, Floats]:
        """Return the posterior's shapes and weights, each as (component, split)."""
        a0, b0, w0 = np.array([self.prior.a, self.prior.b, self.prior.weights])[..., None]
        a, b = a0 + vaccine, b0 + total - vaccine
        support = np.log(w0) + betaln(a, b) - betaln(a0, b0)
        weights = np.exp(support - support.max(axis=0))
        return a, b, weights / weights.sum(axis=0)

    def _beta_binomial_cdf(self, vaccine: Ints, total: Ints, allowed: Ints, left: Ints) -> Floats:
        a, b, weights = (part[..., None] for part in self._updated_betas(vaccine, total))
        steps, most, n = np.arange(allowed.max() + 1), allowed[:, None], left[:, None]
        k = np.minimum(steps, most)
        pmf = np.exp(log_choose(n, k) + betaln(a + k, b + n - k) - betaln(a, b))
        return np.asarray((weights * pmf * (steps <= most)).sum(axis=(0, 2)))

    def _mixed_binomial_cdf(self, vaccine: Ints, total: Ints, allowed: Ints, left: Ints) -> Floats:
        a, b, shift = allowed[:, None] + 1, (left - allowed)[:, None], np.log(self.ratio)
        # With many cases to come, the binomial cdf falls far more steeply than the posterior.
        fall = edges_around(np.log(a / b) - shift, float(left.max() ** -0.5))
        x, mass = self._nodes(vaccine, total, fall)
        return np.asarray((mass * betainc(b, a, expit(-x - shift))).sum(axis=1))

    def _nodes(self, vaccine: Ints, total: Ints, extra_edges: Floats) -> tuple[Floats, Floats]:
        first, second = np.array([vaccine, total - vaccine], dtype=float)[..., None]

        def likelihood(x: Floats) -> Floats:
            return log_split(x + np.log(self.ratio), first, second)

        edges = posterior_edges(self.prior, likelihood, (1 + total.max()) ** -0.5, len(total))
        return weighted_nodes(
            lambda x: self.prior.log_density(x) + likelihood(x), np.hstack([edges, extra_edges])
        )
