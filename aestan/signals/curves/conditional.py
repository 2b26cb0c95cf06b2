"""The default curve: Fisher's noncentral hypergeometric likelihood, given each stratum's total."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import gammaln

from aestan.arrays import Floats, Ints

# The saddlepoint needs room on every side of the table; nearer a margin than this, the sum is exact.
_EXACT_WITHIN = 20
_BLOCK_VALUES = 100_000


def comparator_odds(odds_ratio: Floats, n_target: Floats, n_comparator: Floats, total: Floats) -> Floats:
    """Return the comparator's odds at which ``total`` reports of the event are expected: a quadratic's root."""
    square = odds_ratio * (n_target + n_comparator - total)
    linear = odds_ratio * (n_target - total) + (n_comparator - total)
    # Of the root's two forms, take the one that does not cancel.
    large = np.abs(linear) + np.sqrt(linear**2 + 4 * square * total)
    return np.where(linear > 0, 2 * total / large, large / (2 * square))


@dataclass(frozen=True)
class ConditionalLikelihood:
    """The 2 x 2 tables that say something about an ROR, as events x strata."""

    n_target: Floats
    n_comparator: Floats
    totals: sparse.csr_array
    target_counts: Floats

    @classmethod
    def of(cls, counts: sparse.csr_array, reports: Floats, target: Floats, stratum: Ints) -> Self:
        """Pool cells (the columns of ``counts``) into strata."""
        pool = sparse.csr_array((np.ones(len(stratum)), (np.arange(len(stratum)), stratum)))
        n_target, n_comparator = (reports * target) @ pool, (reports * (1 - target)) @ pool
        totals = sparse.csr_array(counts @ pool)
        one, other = n_target[totals.indices], n_comparator[totals.indices]
        totals.data[(one == 0) | (other == 0) | (totals.data == one + other)] = 0
        totals.eliminate_zeros()
        in_target = (counts.multiply(target).tocsr() @ pool).multiply(totals > 0)
        return cls(n_target, n_comparator, totals, in_target.sum(axis=1))

    def __call__(self, events: Ints, log_ror: Floats) -> Floats:
        tables = self.totals[events].tocoo()
        margins = np.stack([self.n_target[tables.col], self.n_comparator[tables.col], tables.data])
        one, other, total = margins
        exact = np.minimum.reduce([one, other, abs(total - one), abs(total - other)]) <= _EXACT_WITHIN
        possible_tables = np.minimum.reduce([one, other, total, one + other - total]).astype(int) + 1
        terms = np.where(exact, possible_tables, 0)
        values = self.target_counts[events, None] * log_ror
        for count in np.unique(terms):
            alike = np.flatnonzero(terms == count)
            step = max(1, _BLOCK_VALUES // (log_ror.shape[1] * max(count, 1)))
            for block in np.split(alike, range(step, len(alike), step)):
                rows, margin = tables.row[block], margins[:, block, None]
                constant = (
                    _exact(log_ror[rows], margin, count) if count else _saddlepoint(log_ror[rows], margin)
                )
                starts = np.flatnonzero(np.diff(rows, prepend=-1))
                values[rows[starts]] -= np.add.reduceat(constant, starts)
        return values


def _exact(log_ror: Floats, margins: Floats, terms: int) -> Floats:
    """Return the log of the sum, over all tables with these margins, of ways x ROR ** (target count)."""
    one, other, total = margins
    count = np.maximum(total - other, 0) + np.arange(terms)[:, None, None]
    summands = _log_choose(one, count) + _log_choose(other, total - count) + count * log_ror
    largest = summands.max(axis=0)
    return largest + np.log(np.exp(summands - largest).sum(axis=0))


def _saddlepoint(log_ror: Floats, margins: Floats) -> Floats:
    """Approximate `_exact`. The intercept's information enters with the opposite sign to Laplace's."""
    one, other, total = margins
    ror = np.exp(log_ror)
    odds = comparator_odds(ror, one, other, total)
    target_odds = ror * odds
    information = one * target_odds / (1 + target_odds) ** 2 + other * odds / (1 + odds) ** 2
    profile = one * np.log1p(target_odds) + other * np.log1p(odds) - total * np.log(odds)
    return profile - np.log(2 * np.pi * information) / 2


def _log_choose(n: Floats, k: Floats) -> Floats:
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
