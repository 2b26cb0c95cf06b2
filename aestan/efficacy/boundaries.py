"""Stopping boundaries in cases, and the exact probabilities of crossing them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import xlog1py, xlogy

from aestan.arrays import Bools, Floats, Ints
from aestan.efficacy.evidence import Evidence, log_choose

_MAX_DIGITS = 12
# By Hoeffding's bound, a count of n cases is over 6 sqrt(n) from its mean with probability below 1e-30.
_REACH = 6


@dataclass(frozen=True)
class Boundaries:
    """For each look, the vaccine cases at which a trial stops.

    `success_max` is -1 where no split succeeds, and `futility_min` is one more than the
    look's total where none is futile.
    """

    looks: Ints
    success_max: Ints
    futility_min: Ints

    @classmethod
    def without_futility(cls, looks: Ints, success_max: Ints) -> "Boundaries":
        """Return boundaries that stop only for success."""
        return cls(looks, success_max, looks + 1)

    def ignoring_futility(self) -> "Boundaries":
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
            added = _plausible_counts(int(new), share)
            running, fewest = _add_cases(running, added, int(new), share), fewest + added[0]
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


def _plausible_counts(new: int, share: Floats) -> Ints:
    """Return the vaccine counts, among `new` cases, that matter at any of these shares."""
    reach = _REACH * new**0.5
    return np.arange(max(int(new * share.min() - reach), 0), min(int(new * share.max() + reach), new) + 1)


def _add_cases(running: Floats, k: Ints, new: int, share: Floats) -> Floats:
    """Convolve each row with the binomial probabilities of `k` vaccine cases among the next `new`."""
    pmf = np.exp(log_choose(new, k) + xlogy(k, share) + xlog1py(new - k, -share))
    return np.array([np.convolve(row, step) for row, step in zip(running, pmf, strict=True)])


def last_true(holds: Callable[[Ints], Bools], low: Ints, high: Ints) -> Ints:
    """Bisect, in each row, between a count where a rule holds and a higher one where it fails."""
    while (unsettled := high - low > 1).any():
        middle = np.maximum((low + high) // 2, 0)
        passed = holds(middle)
        low = np.where(unsettled & passed, middle, low)
        high = np.where(unsettled & ~passed, middle, high)
    return low


def success_limits(
    evidence: Evidence,
    looks: Ints,
    thresholds: Floats,
    between: tuple[Ints, Ints] | None = None,
) -> Ints:
    """Return the most vaccine cases whose posterior probability exceeds each threshold."""
    least, most = between or (np.full_like(looks, -1), looks)
    return last_true(lambda v: evidence.posterior(v, looks) > thresholds, least, most + 1)


def futility_limits(evidence: Evidence, looks: Ints, success_max: Ints, cutoffs: Floats) -> Ints:
    """Return the fewest vaccine cases whose predictive probability is under each cutoff.

    A cutoff of 0 never stops the trial, and a split that succeeds is never futile.
    """
    limits, used = looks + 1, cutoffs > 0

    def promising(vaccine: Ints) -> Bools:
        chance = evidence.predictive(vaccine, looks[used], int(looks[-1]), int(success_max[-1]))
        return chance >= cutoffs[used]

    limits[used] = last_true(promising, success_max[used], limits[used]) + 1
    return limits


def calibrate(evidence: Evidence, looks: Ints, fixed: Floats, alpha: float) -> Floats | None:
    """Complete the thresholds with the most lenient one that keeps type I error within alpha.

    `fixed` holds the thresholds of the first looks, and the rest share the one found. It has
    the fewest decimals that give those boundaries. Returns None if no threshold will do.
    """

    def completed(threshold: float) -> Floats:
        return np.append(fixed, np.full(len(looks) - len(fixed), threshold))

    def error(limits: Ints) -> float:
        return Boundaries.without_futility(looks, limits).power(evidence.null_ve, evidence.ratio)

    # Thresholds are counted in units of the last decimal place.
    scale = 10**_MAX_DIGITS
    low, high = 0, scale - 1
    lenient, strict = (success_limits(evidence, looks, completed(t / scale)) for t in (1, high))
    if error(strict) > alpha:
        return None
    while high - low > 1 and (lenient - strict).sum() > 1:
        middle = (low + high) // 2
        limits = success_limits(evidence, looks, completed(middle / scale), (strict, lenient))
        if np.array_equal(limits, strict) or error(limits) <= alpha:
            high, strict = middle, limits
        else:
            low, lenient = middle, limits
    return completed(_shortest_threshold(evidence, looks[len(fixed) :], strict[len(fixed) :]))


def _shortest_threshold(evidence: Evidence, looks: Ints, limits: Ints) -> float:
    """Return the shortest decimal that gives these success limits at every look."""
    failing = evidence.posterior(np.minimum(limits + 1, looks), looks)
    passing = evidence.posterior(np.maximum(limits, 0), looks)
    low, high = failing[limits < looks].max(initial=0), passing[limits >= 0].min(initial=1)
    for digits in range(3, _MAX_DIGITS + 1):
        threshold = (int(low * 10**digits) + 1) / 10**digits
        if threshold < high:
            return float(threshold)
    return float(low + high) / 2
