"""A pair's 2 x 2 tables, one a stratum, matched by one binomial curve."""

import numpy as np
from scipy.special import expit, logit

from aestan.arrays import Floats, Ints
from aestan.signals.curves.binomial import BinomialCurves
from aestan.signals.curves.curves import LIMIT

# A curve is matched again until that is done within this many standard errors of its mode.
_NEAR_THE_MODE, _MOST_PASSES, _LONGEST_STEP = 0.3, 30, 2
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
    tables = np.array([k, a, b, c, null_odds_ratio])
    log_ror, moving = guess.copy(), np.arange(pairs)
    curves = BinomialCurves(observed, np.zeros(pairs), np.zeros(pairs))
    for _ in range(_MOST_PASSES):
        mean, variance = (
            np.bincount(pair, x, pairs)[moving] + 1e-300 for x in _moments(tables, np.exp(log_ror)[pair])
        )
        cases, here = observed[moving], log_ror[moving]
        trials = np.maximum(mean / np.clip(1 - variance / mean, 1e-9, 1 - 1e-12), cases)
        offset = logit(np.clip(mean / trials, 1e-30, 1 - 1e-12)) - here
        curves.trials[moving], curves.offset[moving] = trials, np.where(trials > 1e-100, offset, 0)
        # One more trial, at the null's chance, keeps the mode of an empty or full table finite.
        chance = np.clip(expit(offset), 1e-9, 1 - 1e-9)
        step = np.log((cases + chance) / (trials - cases + 1 - chance)) - offset - here
        # Far from the mode the match can be poor, so go little further than Newton would.
        reach = np.minimum(1.5 * np.abs(cases - mean) / variance, _LONGEST_STEP)
        log_ror[moving] = np.clip(here + np.clip(step, -reach, reach), -LIMIT, LIMIT)
        moving = moving[(log_ror[moving] - here) ** 2 * (variance + 0.5) > _NEAR_THE_MODE**2]
        if not len(moving):
            break
        kept = np.flatnonzero(np.isin(pair, moving, kind="table"))
        pair, tables = pair[kept], tables.take(kept, axis=1)
    return curves


def _moments(tables: Floats, ror: Floats) -> tuple[Floats, Floats]:
    """Return the mean and variance of each table's count: the quadratic's root, and its slope in the log ROR."""
    k, a, b, c, null_odds_ratio = tables
    odds_ratio = null_odds_ratio * ror
    linear, constant = a + odds_ratio * b, odds_ratio * c
    slope = np.sqrt(np.maximum(linear**2 - 4 * k * (odds_ratio - 1) * constant, 1e-300))
    mean = 2 * constant / (linear + slope)
    return mean, mean * (a + k * mean) / slope
