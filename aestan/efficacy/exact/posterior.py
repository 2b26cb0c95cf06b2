"""The posterior of vaccine efficacy, by quadrature over x = log(1 - VE)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp

from aestan.arrays import Floats
from aestan.efficacy.exact.likelihood import RatioLikelihood
from aestan.efficacy.exact.quadrature import Curve, edges_around, find_peak, panel_nodes

if TYPE_CHECKING:
    from aestan.efficacy.exact.prior import EfficacyPrior

INTERVAL = (0.025, 0.975)
_MAX_STEPS = 40
_QUANTILE_TOLERANCE = 1e-11
# The risk ratio has a mean if its tail falls faster than 1 / ratio. This margin is within the nodes' reach.
_LEAST_TAIL_POWER = 1.001


def probability_column(ve: float) -> str:
    """Return the name of the column that holds P(VE > ve)."""
    return f"prob_above_{ve}"


def posterior_edges(prior: EfficacyPrior, likelihood: Curve, resolution: float, rows: int) -> Floats:
    """Return unsorted panel edges that resolve the mode of each prior component in each row."""

    def around_mode(part: EfficacyPrior) -> Floats:
        width = min(resolution, (1 + part.a[0] + part.b[0]) ** -0.5)
        return edges_around(find_peak(lambda x: part.log_density(x) + likelihood(x), rows, width), width)

    return np.hstack([around_mode(part) for part in prior.components()])


class EfficacyPosterior:
    """The exact distribution of x = log(1 - VE), given a prior and a likelihood."""

    def __init__(self, prior: EfficacyPrior, likelihood: RatioLikelihood) -> None:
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
        """Return the x below which each probability lies, by Newton's steps kept inside a bracket."""
        wanted = np.asarray(probability, dtype=float)
        panel = np.searchsorted(self._cumulative, wanted)
        low, high = self._edges[panel - 1], self._edges[panel]
        x = (low + high) / 2
        for _ in range(_MAX_STEPS):
            error = self.cdf(x) - wanted
            unsettled = np.abs(error) > _QUANTILE_TOLERANCE
            if not unsettled.any():
                break
            low, high = np.where(error < 0, x, low), np.where(error < 0, high, x)
            newton = x - error / np.maximum(self.density(x), 1e-300)
            step = np.where((low < newton) & (newton < high), newton, (low + high) / 2)
            x = np.where(unsettled, step, x)
        return x

    def expect(self, function: Curve) -> float:
        """Return the mean of a smooth, bounded function of x."""
        return float((np.exp(self._log_mass) * function(self._nodes)).sum())

    def mean_ratio(self) -> float:
        """Return the mean risk ratio, or NaN where the tail is too heavy for one to exist."""
        if min(self.prior.b) + self.likelihood.trial.cases[1] < _LEAST_TAIL_POWER:
            return float("nan")
        return float(np.exp(logsumexp(self._log_mass + self._nodes)))

    def prob_above(self, ve: ArrayLike) -> Floats:
        """Return the probability that efficacy exceeds each value."""
        return self.cdf(np.log1p(-np.asarray(ve, dtype=float)))

    def ve_interval(self) -> dict[str, float]:
        """Return the median and the central 95% limits of efficacy."""
        median, upper, lower = -np.expm1(self.quantile([0.5, *INTERVAL]))
        return {"median": float(median), "lower": float(lower), "upper": float(upper)}

    def describe(self, thresholds: Sequence[float]) -> dict[str, float]:
        """Return `ve_interval` and the probability above each threshold, as a table's row."""
        chances = zip(map(probability_column, thresholds), self.prob_above(thresholds), strict=True)
        return self.ve_interval() | dict(chances)

    def component_weights(self) -> Floats:
        """Return the posterior weight of each component of the prior."""
        terms = self.prior.log_terms(self._nodes)
        return np.asarray(np.exp(terms - logsumexp(terms, axis=0) + self._log_mass).sum(axis=(1, 2)))
