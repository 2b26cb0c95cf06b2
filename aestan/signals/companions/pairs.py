"""From a database to a curve for each product and event."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from aestan.arrays import Floats, Ints
from aestan.data.cohort.database import Database
from aestan.signals.batch import run_all
from aestan.signals.companions.overlap import Overlaps
from aestan.signals.companions.risks import Exposure, fit_log_risks
from aestan.signals.companions.tables import match_tables
from aestan.signals.curves.binomial import BinomialCurves

# Events a block: enough to multiply efficiently, and few enough for the processor's cache and a progress bar.
_BLOCK_VALUES, _NARROWEST_BLOCK, _WIDEST_BLOCK = 2_000_000, 32, 512
# Pairs with no case and a lower expected count are sampled, in proportion to it, and weighted up.
_SAMPLED_BELOW = 0.3
# Under this share of its strata's cases, and this share of its own reports, a pair's strata can be pooled.
_CROWDED, _COMMON = 0.05, 0.03
_LEADING_PRODUCTS = 8


def pair_keys(product: Any, event: Any) -> Any:
    """Return one number for each pair of codes."""
    return np.asarray(product, np.int64) << 32 | event


def pair_codes(keys: Any) -> tuple[Ints, Ints]:
    """Undo `pair_keys`."""
    return np.divmod(np.asarray(keys), 1 << 32)


@dataclass(frozen=True)
class Pairs:
    """Every pair with a case, and a weighted sample of the others.

    Attributes
    ----------
    product, event, observed : one value a pair
    weight : one value a pair
        How many pairs it stands for.
    shared : three rows
        Product, companion and event, wherever the data cannot tell the two products apart.
    """

    product: Ints
    event: Ints
    observed: Floats
    weight: Floats
    curves: BinomialCurves
    shared: Ints

    @classmethod
    def joined(cls, blocks: Sequence[Self]) -> Self:
        def join(parts: Any, name: str) -> Any:
            return np.concatenate([getattr(part, name) for part in parts], axis=-1)

        curves = [block.curves for block in blocks]
        product, event, observed, weight = (
            join(blocks, name) for name in ("product", "event", "observed", "weight")
        )
        together = BinomialCurves(*(join(curves, name) for name in ("cases", "trials", "offset")))
        return cls(product, event, observed, weight, together, join(blocks, "shared"))

    def __getitem__(self, rows: Ints) -> Self:
        own = {
            name: getattr(self, name)[rows] for name in ("product", "event", "observed", "weight", "curves")
        }
        return type(self)(**own, shared=self.shared)

    @property
    def keys(self) -> Ints:
        return pair_keys(self.product, self.event)

    def rows_of(self, product: Ints, event: Ints) -> Ints:
        """Return where some pairs are, or -1."""
        return pd.Index(self.keys).get_indexer(pair_keys(product, event))

    def shared_with(self, names: Sequence[str], product: Ints, event: Ints) -> Any:
        """Return, for some pairs, the names of the products that cannot be told from theirs."""
        keys, wanted = pair_keys(self.shared[0], self.shared[2]), pair_keys(product, event)
        used = np.isin(keys, wanted)
        partners: dict[int, list[str]] = {}
        for key, partner in zip(keys[used].tolist(), self.shared[1, used].tolist(), strict=True):
            partners.setdefault(key, []).append(names[partner])
        return pd.array(["; ".join(sorted(partners.get(key, ()))) for key in wanted.tolist()], "str")


@dataclass(frozen=True, eq=False)
class PairTracer:
    """Traces the pairs of any block of events.

    Attributes
    ----------
    companions : bool
        Without them, each product is compared with all other reports as they are.
    target : int, optional
        A product whose pairs are all kept, with a case or without.
    comparator : int, optional
        The product that an ROR is relative to. By default, the median of the others.
    """

    exposure: Exposure
    companions: bool = True
    target: int | None = None
    comparator: int | None = None

    def trace(self, database: Database, executor: Executor | None = None, start: Any = None) -> Pairs:
        """Trace every event. ``start`` holds log relative risks to begin from, and is updated in place."""
        width = np.clip(_BLOCK_VALUES // max(self.exposure.members.shape), _NARROWEST_BLOCK, _WIDEST_BLOCK)
        events = np.flatnonzero((database.event_reports > 0) | (self.target is not None)).astype(np.int32)
        blocks = np.array_split(events, -(-len(events) // width))
        jobs = [
            (block, database.totals[block], database.cases[block], None if start is None else start[:, block])
            for block in blocks
        ]
        traced = run_all(partial(PairTracer.block, self), jobs, executor, "Weighing products together")
        if start is not None:
            start[:, events] = np.hstack([log_risk for _, log_risk in traced])
        return Pairs.joined([pairs for pairs, _ in traced])

    def block(self, events: Ints, totals: Any, cases: Any, start: Any) -> tuple[Pairs, Any]:
        """Return the pairs of some events and, if there was a ``start``, their log relative risks."""
        exposure, totals = self.exposure, np.ascontiguousarray(totals.toarray().T, dtype=float)
        observed, total = (cases @ exposure.members).toarray().T.astype(float, order="C"), totals.sum(axis=0)
        log_risk = np.zeros_like(observed)
        if self.companions:
            log_risk += fit_log_risks(exposure, totals, cases, start)
        risk, weight, fitted = exposure.fitted(log_risk, totals)
        overlaps = Overlaps.none(observed.shape)
        if self.companions:
            overlaps = Overlaps.of(exposure, cases, observed, log_risk, fitted, total)
        fitted = exposure.by_product(fitted)
        reference = self._reference(log_risk + overlaps.credit)
        if self.comparator is None:
            reference *= np.minimum(exposure.standing[:, None] + overlaps.standing, 1)
        # The log of the factor from a product's fitted risk to that at an ROR of 1.
        to_null = reference - overlaps.credit - log_risk
        expected = fitted * np.exp(to_null)

        chance = np.where(observed > 0, 1, np.minimum(expected / _SAMPLED_BELOW, 1))
        if self.target is not None:
            chance[self.target] = 1
        passed = np.floor(np.cumsum(np.where(chance < 1, chance, 0)) + 0.5)
        kept = (chance == 1) | (np.diff(passed, prepend=0) > 0).reshape(chance.shape)
        offset = np.log(expected + 1e-300) - np.log(np.maximum(total - fitted, 1e-12))
        curves = np.stack([observed, np.broadcast_to(total, observed.shape), offset])

        most = np.maximum(np.maximum(observed, fitted), expected)
        crowded = self._crowding[:, None] * most > _CROWDED * expected
        stratified = kept & (crowded | (most > _COMMON * exposure.product_reports[:, None]))
        matched = self._by_stratum(stratified, observed, totals, risk, weight, to_null)
        curves[:, stratified] = matched.cases, matched.trials, matched.offset
        curves[:2] *= overlaps.information
        if self.comparator is not None:
            # A companion that clouds the comparator's effect clouds the comparison as much.
            curves[:2] *= overlaps.information[self.comparator]

        (product, event), shared = (
            np.nonzero(kept),
            np.vstack([overlaps.shared[:2], events[overlaps.shared[2]]]),
        )
        pairs = Pairs(
            product.astype(np.int32),
            events[event],
            observed[kept],
            1 / chance[kept],
            BinomialCurves(*curves[:, kept]),
            shared,
        )
        return pairs, None if start is None else log_risk.astype(np.float32)

    def _by_stratum(
        self, chosen: Any, observed: Floats, totals: Floats, risk: Floats, weight: Floats, to_null: Floats
    ) -> BinomialCurves:
        """Return the curves of the chosen pairs from their tables in each stratum."""
        product, stratum, size, reports = self._cells
        used = np.flatnonzero(chosen.any(axis=1)[product])
        cell, event = np.nonzero(chosen[product[used]] & (totals > 0)[stratum[used]])
        own = (reports[used] @ risk)[cell, event]
        cell = used[cell]
        pair = (np.cumsum(chosen) - 1).reshape(chosen.shape)[product[cell], event]
        where = stratum[cell] * totals.shape[1] + event
        null, total = own * np.exp(to_null[chosen])[pair], totals.ravel()[where]
        expected = total * null / (null + np.maximum(weight.ravel()[where] - own, 0))
        rest = self._stratum_reports[stratum[cell]] - size[cell]
        guess = np.log((observed[chosen] + 0.5) / (np.bincount(pair, expected, int(chosen.sum())) + 0.5))
        return match_tables(pair, size[cell], rest, total, expected, observed[chosen], guess)

    def _reference(self, log_risk: Floats) -> Floats:
        """Return the log risk of what would be given in each product's place: the comparator, or the others' median."""
        if self.comparator is not None:
            return log_risk[[self.comparator]]
        leading, votes = self._votes
        values = np.vstack([log_risk[leading], np.zeros(log_risk.shape[1])])
        order = np.argsort(values, axis=0)
        counted, rank = np.zeros(log_risk.shape, np.float32), np.zeros(log_risk.shape, np.int8)
        for row in order[:-1]:
            counted += votes[:, row]
            rank += counted < 0.5
        return np.take_along_axis(np.take_along_axis(values, order, axis=0), rank, axis=0)

    @cached_property
    def _votes(self) -> tuple[Ints, Floats]:
        """The commonest products, and each one's weight in every product's median; all the rest vote for 0.

        A product votes by the root of its reports without the other, so that one mass campaign masks nothing.
        """
        exposure, sizes = self.exposure, self.exposure.product_reports
        order = np.argsort(-sizes, kind="stable")
        leading, others = order[:_LEADING_PRODUCTS], order[_LEADING_PRODUCTS:]
        named = exposure.combinations[leading].T * exposure.reports.sum(axis=0, dtype=float)[:, None]
        apart = np.maximum(sizes[leading] - (exposure.combinations @ named).toarray(), 0)
        rest = np.sqrt(sizes[others]) @ exposure.standing[others] + 1e-9
        votes = np.column_stack([np.sqrt(apart) * exposure.standing[leading], np.full(len(sizes), rest)])
        return leading, (votes / votes.sum(axis=1, keepdims=True)).astype(np.float32)

    @cached_property
    def _stratum_reports(self) -> Floats:
        return self.exposure.reports.sum(axis=1, dtype=float)

    @cached_property
    def _cells(self) -> tuple[Ints, Ints, Floats, Any]:
        """Each product in each of its strata: the two codes, its reports, and those by combination."""
        entries, strata = self.exposure.reports.tocoo(), self.exposure.reports.shape[0]
        named = self.exposure.members[entries.col].tocoo()
        cells, cell = np.unique(
            named.col.astype(np.int64) * strata + entries.row[named.row], return_inverse=True
        )
        where = cell, entries.col[named.row]
        reports = csr_array((entries.data[named.row].astype(float), where), (len(cells), entries.shape[1]))
        return *np.divmod(cells, strata), reports.sum(axis=1), reports

    @cached_property
    def _crowding(self) -> Floats:
        """Each product's mean share of the strata that its reports are in."""
        product, stratum, size, _ = self._cells
        sizes = self.exposure.product_reports
        return np.bincount(product, size**2 / self._stratum_reports[stratum], len(sizes)) / np.maximum(
            sizes, 1
        )
