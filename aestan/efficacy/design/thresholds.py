"""Posterior thresholds that hold the type I error: one for all looks, or by a spending function."""

from typing import Literal

import numpy as np
from scipy.special import ndtr, ndtri

from aestan.arrays import Floats, Ints
from aestan.efficacy.design.boundaries import StoppingCounts, add_cases, success_limits
from aestan.efficacy.design.splits import CaseSplits

Spending = Literal["obrien-fleming", "pocock"]

# A posterior probability near 1 is computed to about this many decimals.
_MAX_DIGITS = 12


def allowed_error(spending: Spending, alpha: float, looks: Ints, planned: int) -> Floats:
    """Return the type I error that Lan and DeMets allow up to each look, of `planned` cases in all.

    The last look has all that is left, whatever its count.
    """
    fraction = looks[:-1] / planned
    if spending == "pocock":
        return np.append(alpha * np.log1p(np.expm1(1) * fraction), alpha)
    return np.append(2 * ndtr(ndtri(alpha / 2) / np.sqrt(fraction)), alpha)


def spend(splits: CaseSplits, looks: Ints, allowed: Floats) -> Floats | None:
    """Return each look's most lenient threshold that keeps the error so far within `allowed`.

    Returns None if no threshold will do.
    """
    odds = np.array([[splits.ratio * (1 - splits.null_ve)]])
    limits = success_limits(splits, looks, np.full(len(looks), 1 - 10.0**-_MAX_DIGITS))
    running, fewest, spent = np.ones((1, 1)), 0, 0.0
    for look, new in enumerate(np.diff(looks, prepend=0)):
        running, fewest = add_cases(running, fewest, int(new), odds / (1 + odds))
        affordable = int((spent + running.cumsum() <= allowed[look]).sum())
        stopping = max(affordable, limits[look] + 1 - fewest)
        spent += running[0, :stopping].sum()
        if spent > allowed[-1]:
            return None
        running, fewest = running[:, stopping:], fewest + stopping
        limits[look] = fewest - 1
    return np.array([_shortest_threshold(splits, looks[[k]], limits[[k]]) for k in range(len(looks))])


def calibrate(splits: CaseSplits, looks: Ints, fixed: Floats, alpha: float) -> Floats | None:
    """Complete the thresholds with the most lenient one that keeps type I error within alpha.

    `fixed` holds the thresholds of the first looks, and the rest share the one found. It has
    the fewest decimals that give those boundaries. Returns None if no threshold will do.
    """

    def completed(threshold: float) -> Floats:
        return np.append(fixed, np.full(len(looks) - len(fixed), threshold))

    def error(limits: Ints) -> float:
        return StoppingCounts.without_futility(looks, limits).power(splits.null_ve, splits.ratio)

    # Thresholds are counted in units of the last decimal place.
    scale = 10**_MAX_DIGITS
    low, high = 0, scale - 1
    lenient, strict = (success_limits(splits, looks, completed(t / scale)) for t in (1, high))
    if error(strict) > alpha:
        return None
    while high - low > 1 and (lenient - strict).sum() > 1:
        middle = (low + high) // 2
        limits = success_limits(splits, looks, completed(middle / scale), (strict, lenient))
        if np.array_equal(limits, strict) or error(limits) <= alpha:
            high, strict = middle, limits
        else:
            low, lenient = middle, limits
    return completed(_shortest_threshold(splits, looks[len(fixed) :], strict[len(fixed) :]))


def _shortest_threshold(splits: CaseSplits, looks: Ints, limits: Ints) -> float:
    """Return the shortest decimal that gives these success limits at every look."""
    failing = splits.posterior(np.minimum(limits + 1, looks), looks)
    passing = splits.posterior(np.maximum(limits, 0), looks)
    low, high = failing[limits < looks].max(initial=0), passing[limits >= 0].min(initial=1)
    for digits in range(3, _MAX_DIGITS + 1):
        threshold = (int(low * 10**digits) + 1) / 10**digits
        if threshold < high:
            return float(threshold)
    return float(low + high) / 2
