"""The posterior of vaccine efficacy, by quadrature over x = log(1 - VE)."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp

from aestan.arrays import Floats
from aestan.efficacy.exact.prior import EfficacyPrior
from aestan.efficacy.exact.quadrature import Curve, edges_around, find_peak, panel_nodes
from aestan.efficacy.intervals import probability_column, tails

_QUANTILE_TOLERANCE = 1e-11
# The risk ratio has a mean if its tail falls faster than 1 / ratio. This margin is within the nodes' reach.
_LEAST_TAIL_POWER = 1.001


class LikelihoodCurve(Protocol):
    """A log-likelihood of x, with what `RatioLikelihood` says of its shape."""

    @property
    def resolution(self) -> float: ...
    @property
    def control_cases(self) -> float: ...
    def __call__(self, x: Floats) -> Floats: ...


def posterior_edges(prior: EfficacyPrior, likelihood: Curve, resolution: float, rows: int) -> Floats:
    """Return unsorted panel edges that resolve the mode of each prior component in each row."""

    def around_mode(part: EfficacyPrior) -> Floats:
        width = min(resolution, (1 + part.a[0] + part.b[0]) ** -0.5)
        return edges_around(find_peak(lambda x: part.log_density(x) + likelihood(x), rows, width), width)

    return np.hstack([around_mode(part) for part in prior.components()])


class EfficacyPosterior:
    """The exact distribution of x = log(1 - VE), given a prior and a likelihood."""

    def __init__(self, prior: EfficacyPrior, likelihood: LikelihoodCurve) -> None:
        self.prior, self.likelihood = prior, likelihood
        # The two-binomial curve can have a corner where the risks are equal.
        self._edges = np.union1d(posterior_edges(prior, likelihood, likelihood.resolution, 1), 0.0)
        self._nodes, weights = panel_nodes(self._edges[:-1], self._edges[1:])
        log_mass = prior.log_density(self._nodes) + likelihood(self._nodes) + np.log(weights)
        self._log_evidence = float(logsumexp(log_mass))
        self._log_mass = log_mass - self._log_evidence
        self._cumulative = np.append(0.0, np.exp(self._log_mass).sum(axis=1).cumsum())

    def density(self, x: Floats) -> Floats:
        """Return the density of x."""
        return np.exp(self.prior.log_density(x) + self.likelihood(x) - self._log_evidence)

    def cdf(self, x: ArrayLike) -> Floats:
        """Return the probability below each x."""
        inside = np.clip(np.asarray(x, dtype=float), self._edges[0], self._edges[-1])
        panel = np.searchsorted(self._edges, inside, side="right") - 1
        nodes, weights = panel_nodes(self._edges[panel], inside)
        partial = (self.density(nodes) * weights).sum(axis=-1)
        return np.asarray(np.minimum(self._cumulative[panel] + partial, 1.0))

    def quantile(self, probability: ArrayLike) -> Floats:
        """Return the x below which each probability lies."""
        from scipy.optimize.elementwise import find_root

        wanted = np.asarray(probability, dtype=float)
        panel = np.searchsorted(self._cumulative, wanted)
        bracket = self._edges[panel - 1], self._edges[panel]
        found = find_root(
            lambda x, p: self.cdf(x) - p, bracket, args=(wanted,), tolerances={"fatol": _QUANTILE_TOLERANCE}
        )
        return np.asarray(found.x)

    def mean_ratio(self) -> float:
        """Return the mean risk ratio, or NaN where the tail is too heavy for one to exist."""
        if min(self.prior.b) + self.likelihood.control_cases < _LEAST_TAIL_POWER:
            return float("nan")
        return float(np.exp(logsumexp(self._log_mass + self._nodes)))

    def prob_above(self, ve: ArrayLike) -> Floats:
        """Return the probability that efficacy exceeds each value."""
        return self.cdf(np.log1p(-np.asarray(ve, dtype=float)))

    def describe(self, level: float, thresholds: Sequence[float] = ()) -> dict[str, float]:
        """Return efficacy's median, central limits and probability above each threshold, as a table's row."""
        median, upper, lower = (-np.expm1(self.quantile([0.5, *tails(level)]))).tolist()
        chances = zip(map(probability_column, thresholds), self.prob_above(thresholds).tolist(), strict=True)
        return {"median": median, "lower": lower, "upper": upper, **dict(chances)}

    def component_weights(self) -> Floats:
        """Return the posterior weight of each component of the prior."""
        terms = self.prior.log_terms(self._nodes)
        return np.asarray(np.exp(terms - logsumexp(terms, axis=0) + self._log_mass).sum(axis=(1, 2)))
