"""One pair's Mantel-Haenszel ROR: in subgroups, and with other reports or strata."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from aestan.arrays import Bools, Ints
from aestan.data.cohort.strata import combination_codes
from aestan.data.reports import links
from aestan.signals.classical import Tables, mantel_haenszel
from aestan.wording import joined

GIVEN_COMPANIONS = "Allowing for all other products"
_BY_CHANCE = 0.05  # shared among all the companions
_LEAST_MASKING = 1.001  # a smaller rise would not show in the digits given


@dataclass(frozen=True, eq=False)
class Comparison:
    """For each report: whether it names the ``target``, has the ``event`` and is ``kept``; and its stratum."""

    target: Bools
    event: Bools
    strata: Ints
    kept: Bools

    def within(self, marked: Any) -> Self:
        return replace(self, kept=self.kept & np.asarray(marked, bool))

    def stratified(self, *factors: Any) -> Self:
        return replace(self, strata=combination_codes(factors, len(self.target)))

    def cells(self) -> Ints:
        """Return each report's place among the strata's cells a, b, c and d, or -1 if it is not kept."""
        return np.where(self.kept, 4 * self.strata + 2 * ~self.target + ~self.event, -1)

    def tables(self) -> Tables:
        """Return the 2 x 2 table of every stratum."""
        cell = self.cells()[self.kept]
        return Tables(
            *np.bincount(cell, minlength=4 * (self.strata.max() + 1)).reshape(-1, 4).T.astype(float)
        )

    def row(self) -> dict[str, float]:
        """Return the counts, and the ROR with its 95% limits."""
        tables = self.tables()
        counts = {
            "cases": tables.a,
            "reports": tables.a + tables.b,
            "comparator_cases": tables.c,
            "comparator_reports": tables.c + tables.d,
        }
        ratio = dict(zip(("ror", "lower", "upper"), mantel_haenszel(tables), strict=True))
        return {name: int(cells.sum()) for name, cells in counts.items()} | ratio


def by_subgroup(whole: Comparison, factors: Mapping[str, Any], doses: Any | None) -> pd.DataFrame:
    """Return the ROR at each level that the target has. Each dose is set against the whole comparator."""
    rows = [
        {"by": name, "level": level, **whole.within(levels == level).row()}
        for name, levels in factors.items()
        for level in levels[whole.target].remove_unused_categories().categories
    ]
    rows += [
        {"by": "dose", "level": level, **whole.within(~whole.target | (doses == level)).row()}
        for level in (() if doses is None else doses.categories)
    ]
    return pd.DataFrame(rows, columns=["by", "level", *whole.row()])


def without_products(whole: Comparison, others: Any, names: pd.Index) -> Iterator[tuple[str, Comparison]]:
    """Yield the comparison without each rival's reports. ``others`` is reports by every product but the target."""
    with_cases = others[whole.target & whole.event].sum(axis=0)
    rivals = {
        "the commonest companion": int(with_cases.argmax()) if with_cases.any() else None,
        "the companion most tied to the event": _most_tied(whole, others),
        "which masks most": _strongest_mask(whole, others),
    }
    for product in dict.fromkeys(each for each in rivals.values() if each is not None):
        roles = joined(role for role, own in rivals.items() if own == product)
        yield f"Without {names[product]}, {roles}", whole.within(others[:, [product]].toarray().ravel() == 0)
    if with_cases.any():
        yield "Where the product is named alone", whole.within(~whole.target | (links.row_sizes(others) == 0))


def under_other_strata(
    whole: Comparison, used: Mapping[str, Any], further: Mapping[str, Any]
) -> Iterator[tuple[str, Comparison]]:
    """Yield the comparison with no strata, with each factor left out in turn, and with each further one."""
    if used:
        yield "No strata", whole.stratified()
    for left_out in used if len(used) > 1 else ():
        rest = {name: levels for name, levels in used.items() if name != left_out}
        yield f"By {joined(rest)}, not {left_out}", whole.stratified(*rest.values())
    for name, levels in further.items():
        if name not in used:
            yield f"{'Also by' if used else 'By'} {name}", whole.stratified(whole.strata, levels)


def _most_tied(whole: Comparison, others: Any) -> int | None:
    """Return the companion that the target's cases name most in excess of its other reports, beyond chance."""
    cases, share = whole.target & whole.event, others[whole.target].sum(axis=0) / whole.target.sum()
    chance = bdtrc(others[cases].sum(axis=0) - 1, cases.sum(), share)
    return (
        int(chance.argmin()) if chance.min(initial=1) * max(np.count_nonzero(share), 1) < _BY_CHANCE else None
    )


def _strongest_mask(whole: Comparison, others: Any) -> int | None:
    """Return the product whose removal raises the ROR most, of those with most of their cases in the comparator."""
    old = whole.tables()
    by_cell = links.incidence(
        whole.cells(), np.arange(len(whole.target)), (4 * len(old.a), len(whole.target))
    )
    named = (by_cell @ others).tocoo()
    if not named.nnz:
        return None
    # Only the strata in which a product is named change without it.
    keys, position = np.unique(named.col.astype(np.int64) * len(old.a) + named.row // 4, return_inverse=True)
    product, stratum = np.divmod(keys, len(old.a))
    lost = np.zeros((4, len(keys)))
    lost[named.row % 4, position] = named.data
    new = Tables(*(np.array([old.a, old.b, old.c, old.d])[:, stratum] - lost))
    with np.errstate(divide="ignore", invalid="ignore"):
        before, after = (np.nan_to_num([each.terms.above, each.terms.below]) for each in (old, new))
        above, below = (
            (was.sum() + np.bincount(product, now - was[stratum], others.shape[1])).round(9)
            for was, now in zip(before, after, strict=True)
        )
        gain = np.nan_to_num(np.abs(above / below) * before[1].sum() / before[0].sum())
    gain *= np.bincount(product, lost[2] - lost[0], others.shape[1]) > 0
    return int(gain.argmax()) if gain.max() > _LEAST_MASKING else None
