"""Products that share most of an event's cases, so that neither's effect can be taken as known."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array
from scipy.special import xlogy

from aestan.arrays import Bools, Floats, Ints
from aestan.signals.companions.risks import Exposure

# Two products are looked at together when the shares of their cases that they have in common multiply to this.
_LEAST_OVERLAP = 0.2
# A product may be the only cause unless another account is this much likelier, in log units. By chance alone that
# clears the true cause in under 1% of cases, however much the two overlap.
_MARGIN = 3.0


@dataclass(frozen=True)
class Overlaps:
    """What each product's curve owes to its companions, as products x events.

    Attributes
    ----------
    credit : array
        The companions' log relative risk that is given back to a product which could be the only cause.
    standing : array
        The `Exposure.standing` that comes with it.
    information : array
        The share of its information that is left when a companion's effect is free too.
    shared : three rows
        Product, companion and event, wherever either of the two could be the only cause.
    """

    credit: Floats
    standing: Floats
    information: Floats
    shared: Ints

    @classmethod
    def none(cls, shape: tuple[int, ...]) -> Self:
        return cls(np.zeros(shape), np.zeros(shape), np.ones(shape), np.empty((3, 0), dtype=int))

    @classmethod
    def of(
        cls, exposure: Exposure, cases: Any, observed: Floats, log_risk: Floats, fitted: Floats, total: Floats
    ) -> Self:
        """Compare accounts of each overlap. ``fitted`` is combinations x events, and ``total`` is by event."""
        result = cls.none(observed.shape)
        one, other, event, common = _overlapping(exposure, cases, observed)
        if not len(event):
            return result
        by_product = exposure.by_product(fitted)
        pair, partner, total = (one, event), (other, event), total[event]
        seen = _four_groups(common, observed[pair], observed[partner], total)
        both = _fitted_together(exposure, fitted, one, other, event)
        now = np.maximum(_four_groups(both, by_product[pair], by_product[partner], total), 1e-12)
        effects = np.array([log_risk[pair], log_risk[partner]])
        neither = now / np.exp(_IN_GROUP.T @ effects)

        alone = np.array([_log_likelihood_alone(seen, neither, groups) for groups in _IN_GROUP > 0])
        best = np.maximum(
            alone.max(axis=0), (seen * np.log(now / neither)).sum(axis=0) - _scale(seen, now, neither)
        )
        suffices = alone > best - _MARGIN
        share = (_IN_GROUP @ now) / total
        correlation = (now[0] / total - share.prod(axis=0)) / np.sqrt(
            (share * (1 - share)).prod(axis=0) + 1e-12
        )
        left = 1 - np.clip(correlation, 0, 1) ** 2
        for side, (product, companion) in enumerate(((one, other), (other, one))):
            given_back = suffices[side] * now[0] / total / share[side]
            np.add.at(result.credit, (product, event), given_back * effects[1 - side])
            np.add.at(result.standing, (product, event), given_back * exposure.standing[companion])
            np.minimum.at(result.information, (product, event), np.where(suffices[side], 1, left))
        either = suffices.all(axis=0)
        shared = np.hstack(
            [np.array([one, other, event])[:, either], np.array([other, one, event])[:, either]]
        )
        return replace(result, shared=shared)


# The four groups of reports are those with both products, the first only, the second only, and neither.
_IN_GROUP = np.array([[1, 1, 0, 0], [1, 0, 1, 0]])


def _four_groups(both: Floats, first: Floats, second: Floats, total: Floats) -> Floats:
    return np.array([both, first - both, second - both, total - first - second + both])


def _log_likelihood_alone(seen: Floats, expected: Floats, inside: Bools) -> Floats:
    """Return the gain over no effect when one product, whose groups are ``inside``, has its best effect."""
    parts = [
        (seen[groups].sum(axis=0), expected[groups].sum(axis=0)) for groups in (inside, ~inside, slice(None))
    ]
    within, outside, overall = (xlogy(cases, cases / weight) for cases, weight in parts)
    return within + outside - overall


def _scale(seen: Floats, now: Floats, neither: Floats) -> Floats:
    return seen.sum(axis=0) * np.log(now.sum(axis=0) / neither.sum(axis=0))


def _overlapping(exposure: Exposure, cases: Any, observed: Floats) -> tuple[Ints, Ints, Ints, Floats]:
    """Return two products, an event, and the cases that they share, wherever those are many of their cases."""
    entries = cases.tocoo()
    several = exposure.products_a_report[entries.col] > 1
    named = exposure.members[entries.col[several]].tocoo()
    event = entries.row[several][named.row]
    repeated = observed[named.col, event] > 1
    pairs, column = np.unique(
        named.col[repeated].astype(np.int64) * len(observed.T) + event[repeated], return_inverse=True
    )
    marks = csr_array((named.data[repeated], (named.row[repeated], column)), (named.shape[0], len(pairs)))
    common = (marks.T @ (marks * entries.data[several, None])).tocoo()
    own = observed.ravel()[pairs]
    kept = (common.row < common.col) & (common.data > 1)
    kept &= common.data**2 >= _LEAST_OVERLAP * own[common.row] * own[common.col]
    product, event = np.divmod(pairs, len(observed.T))
    return product[common.row[kept]], product[common.col[kept]], event[common.row[kept]], common.data[kept]


def _fitted_together(exposure: Exposure, fitted: Floats, one: Ints, other: Ints, event: Ints) -> Any:
    """Return the fitted cases of each event in the reports that name both products."""
    duos, which = np.unique(one * exposure.members.shape[1] + other, return_inverse=True)
    first, second = (exposure.combinations[each] for each in np.divmod(duos, exposure.members.shape[1]))
    both = csr_array(first * second)[which].tocoo()
    return np.bincount(both.row, fitted[both.col, event[both.row]], len(event))
