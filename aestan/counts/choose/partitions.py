"""CandidateFit groupings of levels, from each level's log-likelihood on a shared grid of effects."""

from collections.abc import Iterator

import numpy as np
from scipy.special import gammaln, logsumexp, softmax

from aestan.arrays import Floats, Ints
from aestan.counts.families import TINY

_EM_STEPS = 40


def by_cutting(curves: Floats, most: int) -> Iterator[Ints]:
    """Yield the likeliest assignment to 2, 3, ... groups of levels that are neighbours in their estimates."""
    order = np.argsort(curves.argmax(axis=1), kind="stable")
    totals = np.vstack([np.zeros(curves.shape[1]), np.cumsum(curves[order], axis=0)])
    # best[i] is the most that the first i levels reach in the groups so far; a last group starts at cuts[i].
    best, cuts = np.r_[-np.inf, totals[1:].max(axis=1)], []
    for _ in range(most - 1):
        opening = best[:-1, None] - totals[:-1]
        through = totals[1:] + np.maximum.accumulate(opening, axis=0)
        cuts.append((best, through.argmax(axis=1)))
        best = np.r_[-np.inf, through.max(axis=1)]
        assignment, end = np.zeros(len(order), np.int64), len(order)
        for group, (before, effect) in enumerate(reversed(cuts), start=1):
            start = int(np.argmax(before[:end] - totals[:end, effect[end - 1]]))
            assignment[order[start:end]], end = group, start
        yield assignment


def by_mixture(curves: Floats, most: int) -> Iterator[Ints]:
    """Yield assignments under mixtures of 2, 3, ... effects, in which weakly measured levels join the crowd."""
    effects, log_shares = curves.sum(axis=0).argmax(keepdims=True), np.zeros(1)
    for _ in range(most - 1):
        gain = curves - logsumexp(curves[:, effects] + log_shares, axis=1, keepdims=True)
        tried = np.array([1 / len(curves), 0.1, 0.5])
        gains = np.array([np.logaddexp(np.log1p(-x), np.log(x) + gain).sum(axis=0) for x in tried])
        share, effect = np.unravel_index(gains.argmax(), gains.shape)
        effects = np.r_[effects, effect]
        log_shares = np.r_[log_shares + np.log1p(-tried[share]), np.log(tried[share])]
        for _ in range(_EM_STEPS):
            belonging = softmax(curves[:, effects] + log_shares, axis=1)
            effects = (belonging.T @ curves).argmax(axis=1)
            log_shares = np.log(belonging.mean(axis=0) + TINY)
        yield _settled(curves, belonging.argmax(axis=1))


def _settled(curves: Floats, assignment: Ints) -> Ints:
    """Move each level to the group that suits it best, allowing for the groups' sizes, and repeat."""
    for _ in range(_EM_STEPS):
        members = assignment == np.unique(assignment)[:, None]
        effects = (members @ curves).argmax(axis=1)
        assignment = (curves[:, effects] + np.log(members.mean(axis=1))).argmax(axis=1)
    return assignment


def log_choices(groups: tuple[int, ...]) -> float:
    """Return the log of the choices behind a partition: its groups' sizes, and then who is in each."""
    sizes = np.bincount(groups)
    levels, count = len(groups), len(sizes)
    of_sizes = gammaln(levels) - gammaln(count) - gammaln(levels - count + 1)
    return float(of_sizes + gammaln(levels + 1) - gammaln(sizes + 1).sum() - gammaln(count + 1))
