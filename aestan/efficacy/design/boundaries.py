"""Stopping boundaries in cases, and the exact probabilities of crossing them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import xlog1py, xlogy

from aestan.arrays import Bools, Floats, Ints
from aestan.efficacy.design.splits import CaseSplits, log_choose

# By Hoeffding's bound, a count of n cases is over 6 sqrt(n) from its mean with probability below 1e-30.
_REACH = 6


@dataclass(frozen=True)
class StoppingCounts:
    """For each look, the vaccine cases at which a trial stops.

    `success_max` is -1 where no split succeeds, and `futility_min` is one more than the
    look's total where none is futile.
    """

    looks: Ints
    success_max: Ints
    futility_min: Ints

    @classmethod
    def without_futility(cls, looks: Ints, success_max: Ints) -> StoppingCounts:
        """Return boundaries that stop only for success."""
        return cls(looks, success_max, looks + 1)

    def ignoring_futility(self) -> StoppingCounts:
        """Return the same boundaries with the futility stops taken away."""
        return self.without_futility(self.looks, self.success_max)

    def crossing(self, ve: Floats, ratio: float) -> tuple[Floats, Floats]:
        """Return the probabilities of stopping for success and for futility, as (ve, look)."""
        odds = ratio * (1 - ve[:, None])
        share = odds / (1 + odds)
        success, futility = np.zeros((2, len(ve), len(self.looks)))
        # running[:, j] is the probability of not having stopped, with `fewest + j` vaccine cases.
        running, fewest = np.ones((len(ve), 1)), 0
        for look, new in enumerate(np.diff(self.looks, prepend=0)):
            running, fewest = add_cases(running, fewest, int(new), share)
            start = max(self.success_max[look] + 1 - fewest, 0)
            stop = max(self.futility_min[look] - fewest, start)
            success[:, look] = running[:, :start].sum(axis=1)
            futility[:, look] = running[:, stop:].sum(axis=1)
            running, fewest = running[:, start:stop], fewest + start
            if running.size == 0:
                break
        return np.minimum(success, 1.0), np.minimum(futility, 1.0)

    def power(self, ve: float, ratio: float) -> float:
        """Return the probability of success at any look."""
        return min(float(self.crossing(np.array([ve]), ratio)[0].sum()), 1.0)


def add_cases(running: Floats, fewest: int, new: int, share: Floats) -> tuple[Floats, int]:
    """Convolve each row, whose counts start at `fewest`, with the vaccine arm's count among `new` cases."""
    reach = _REACH * new**0.5
    k = np.arange(max(int(new * share.min() - reach), 0), min(int(new * share.max() + reach), new) + 1)
    pmf = np.exp(log_choose(new, k) + xlogy(k, share) + xlog1py(new - k, -share))
    added = [np.convolve(row, step) for row, step in zip(running, pmf, strict=True)]
    return np.array(added), fewest + int(k[0])


def last_true(holds: Callable[[Ints], Bools], low: Ints, high: Ints) -> Ints:
    """Bisect, in each row, between a count where a rule holds and a higher one where it fails."""
    while (unsettled := high - low > 1).any():
        middle = np.maximum((low + high) // 2, 0)
        passed = holds(middle)
        low = np.where(unsettled & passed, middle, low)
        high = np.where(unsettled & ~passed, middle, high)
    return low


def success_limits(
    splits: CaseSplits,
    looks: Ints,
    thresholds: Floats,
    between: tuple[Ints, Ints] | None = None,
) -> Ints:
    """Return the most vaccine cases whose posterior probability exceeds each threshold."""
    least, most = between or (np.full_like(looks, -1), looks)
    return last_true(lambda v: splits.posterior(v, looks) > thresholds, least, most + 1)


def futility_limits(splits: CaseSplits, looks: Ints, success_max: Ints, cutoffs: Floats) -> Ints:
    """Return the fewest vaccine cases whose predictive probability is under each cutoff.

    A cutoff of 0 never stops the trial, and a split that succeeds is never futile.
    """
    limits, used = looks + 1, cutoffs > 0

    def promising(vaccine: Ints) -> Bools:
        chance = splits.predictive(vaccine, looks[used], int(looks[-1]), int(success_max[-1]))
        return chance >= cutoffs[used]

    limits[used] = last_true(promising, success_max[used], limits[used]) + 1
    return limits
