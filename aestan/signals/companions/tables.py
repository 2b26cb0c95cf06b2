"""A pair's 2 x 2 tables, one a stratum, matched by one binomial curve."""

import numpy as np
from scipy.special import expit, logit

from aestan.arrays import Floats, Ints
from aestan.signals.curves.binomial import BinomialCurves
from aestan.signals.curves.curves import LIMIT

_PASSES = 3
_NEAREST_MARGIN = 1e-9


def match_tables(
    pair: Ints, size: Floats, rest: Floats, total: Floats, expected: Floats, observed: Floats, guess: Floats
) -> BinomialCurves:
    """Return curves with the slope and curvature, at their modes, of the tables' conditional likelihoods.

    Parameters
    ----------
    pair, size, rest, total : one value a table
        Its pair, the reports with and without the product, and those with the event.
    expected : one value a table
        The product's cases at a log ROR of 0, given its companions.
    observed, guess : one value a pair
        Its cases, and a first log ROR.
    """
    pairs = len(observed)
    # Where the margins force some cases on the product, count from the opposite corner, which can reach 0.
    forced = np.maximum(total - rest, 0)
    observed = observed - np.bincount(pair, forced, pairs)
    turned = forced > 0
    row, column = np.where(turned, rest, size), np.where(turned, size + rest - total, total)
    most = np.minimum(row, column)
    free = most > 0
    pair, row, column, most, everyone = pair[free], row[free], column[free], most[free], (size + rest)[free]
    null = np.clip((expected - forced)[free], _NEAREST_MARGIN * most, (1 - _NEAREST_MARGIN) * most)

    # Fisher's noncentral hypergeometric mean m obeys m (a + k m) = OR (c - b m + k m^2), given a binomial's variance.
    k, a, b, c = 1 - 1 / most, everyone - row - column + 1, row + column - 1, row * column
    null_odds_ratio = null * (a + k * null) / (c - b * null + k * null**2)
    log_ror = guess
    for _ in range(_PASSES):
        odds_ratio = null_odds_ratio * np.exp(log_ror)[pair]
        linear, constant = a + odds_ratio * b, odds_ratio * c
        slope = np.sqrt(np.maximum(linear**2 - 4 * k * (odds_ratio - 1) * constant, 1e-300))
        mean = 2 * constant / (linear + slope)
        mean, variance = (
            np.bincount(pair, each, pairs) + 1e-300 for each in (mean, mean * (a + k * mean) / slope)
        )
        chance = np.clip(1 - variance / mean, 1e-9, 1 - 1e-12)
        trials = np.maximum(mean / chance, observed)
        offset = logit(np.clip(mean / trials, 1e-30, 1 - 1e-12)) - log_ror
        # One trial at the null's chance keeps the mode of an empty or full table finite.
        prior = np.clip(expit(offset), 1e-9, 1 - 1e-9)
        log_ror = np.clip(
            np.log((observed + prior) / (trials - observed + 1 - prior)) - offset, -LIMIT, LIMIT
        )
    return BinomialCurves(observed, trials, np.where(trials > 1e-100, offset, 0))
