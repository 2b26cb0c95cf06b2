"""The posterior of the arms' rates, in closed form or as draws, behind one interface."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from aestan.arrays import Floats

QUANTILES = np.array([0.5, 0.025, 0.975])
RATES = ("rate", "rate_if_early")  # in a fit's draws; only a bracket has the second
_NODES = 4000  # quantiles of one rate, over which a difference is averaged


@dataclass(frozen=True)
class GammaRates:
    """Independent gamma rates. Arms are positions; intervals are (median, lower, upper)."""

    shape: Floats
    rate: Floats

    def mean(self, arm: int) -> float:
        return float(self.shape[arm] / self.rate[arm])

    def interval(self, arm: int, levels: Floats = QUANTILES) -> Floats:
        return special.gammaincinv(self.shape[arm], levels) / self.rate[arm]

    def ratio(self, arm: int, versus: int) -> Floats:
        a, b = self.shape[arm], self.shape[versus]
        odds = special.betaincinv(a, b, QUANTILES) / special.betainccinv(b, a, QUANTILES)
        return odds * self.rate[versus] / self.rate[arm]

    def prob_ratio_above(self, arm: int, versus: int, threshold: float) -> float:
        share = self.rate[versus] / (self.rate[versus] + threshold * self.rate[arm])
        return float(special.betainc(self.shape[versus], self.shape[arm], share))

    def difference(self, arm: int, versus: int) -> Floats:
        from scipy.optimize import brentq

        # Average over the narrower rate, so that the integrand is smooth.
        spread = np.sqrt(self.shape) / self.rate
        if spread[versus] > spread[arm]:
            return -self.difference(versus, arm)[[0, 2, 1]]
        nodes = self.interval(versus, (np.arange(_NODES) + 0.5) / _NODES)

        def gap(difference: float, level: float) -> float:
            below = special.gammainc(self.shape[arm], self.rate[arm] * np.maximum(nodes + difference, 0))
            return float(below.mean() - level)

        low, high = -nodes[-1], self.interval(arm, np.array([0.999]))[0]
        return np.array([brentq(gap, low, high, (level,), xtol=1e-9 * spread[arm]) for level in QUANTILES])


@dataclass(frozen=True)
class SampledRates:
    """Rates as (draw, arm), with the methods of `GammaRates`."""

    draws: Floats

    def mean(self, arm: int) -> float:
        return float(self.draws[:, arm].mean())

    def interval(self, arm: int, levels: Floats = QUANTILES) -> Floats:
        return np.quantile(self.draws[:, arm], levels)

    def ratio(self, arm: int, versus: int) -> Floats:
        return np.quantile(self.draws[:, arm] / self.draws[:, versus], QUANTILES)

    def prob_ratio_above(self, arm: int, versus: int, threshold: float) -> float:
        return float(np.mean(self.draws[:, arm] > threshold * self.draws[:, versus]))

    def difference(self, arm: int, versus: int) -> Floats:
        return np.quantile(self.draws[:, arm] - self.draws[:, versus], QUANTILES)


@dataclass(frozen=True)
class BracketedRates:
    """Two posteriors between which the truth lies, with the methods of `GammaRates`.

    An interval covers both of theirs, an estimate is midway, and a probability is the less decisive.
    """

    ends: tuple[SampledRates, ...]

    def mean(self, arm: int) -> float:
        return float(np.mean([end.mean(arm) for end in self.ends]))

    def interval(self, arm: int) -> Floats:
        return np.exp(_spanning([np.log(end.interval(arm)) for end in self.ends]))

    def ratio(self, arm: int, versus: int) -> Floats:
        return np.exp(_spanning([np.log(end.ratio(arm, versus)) for end in self.ends]))

    def prob_ratio_above(self, arm: int, versus: int, threshold: float) -> float:
        return float(np.median([0.5, *(end.prob_ratio_above(arm, versus, threshold) for end in self.ends)]))

    def difference(self, arm: int, versus: int) -> Floats:
        return _spanning([end.difference(arm, versus) for end in self.ends])


def _spanning(intervals: list[Floats]) -> Floats:
    middle, lower, upper = np.transpose(intervals)
    return np.array([middle.mean(), lower.min(), upper.max()])
