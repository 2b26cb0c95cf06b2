"""Counting distinct reports for every product and event that occur together."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from aestan.arrays import Bools, Ints
from aestan.progress import progress
from aestan.signals.classical import Tables, Terms


@dataclass(frozen=True)
class PairCounts:
    """The pairs with at least one report: their codes, crude tables and terms summed over strata."""

    product: Ints
    event: Ints
    crude: Tables
    sums: Terms

    def __getitem__(self, rows: Ints) -> Self:
        crude = Tables(*(getattr(self.crude, cell)[rows] for cell in "abcd"))
        return type(self)(
            self.product[rows], self.event[rows], crude, Terms(*(term[rows] for term in self.sums))
        )

    @property
    def comparable(self) -> Bools:
        """Whether some stratum of each pair has reports with and without the product, and the event."""
        return self.sums.informative > 0

    @classmethod
    def count(cls, products: sparse.csr_array, events: sparse.csr_array, strata: Ints) -> Self:
        """Count from the indicator matrices, one row a report, and the stratum of each report."""
        products, events = products.astype(float), events.astype(float)
        both = _together(products, events).tocoo()
        product, event = both.row, both.col
        crude = Tables.from_margins(
            both.data, products.sum(axis=0)[product], events.sum(axis=0)[event], products.shape[0]
        )
        if (strata == strata[0]).all():
            return cls(product, event, crude, crude.terms)

        order = np.argsort(strata, kind="stable")
        sums = Terms(*np.zeros((len(Terms._fields), product.size)))
        with progress("Counting each stratum", len(strata)) as advance:
            for rows in np.split(order, np.flatnonzero(np.diff(strata[order])) + 1):
                present, tables = _stratum_tables(products[rows], events[rows], product, event)
                for total, term in zip(sums, tables.terms, strict=True):
                    total[present] += term
                advance(len(rows))
        return cls(product, event, crude, sums)


def _together(products: sparse.csr_array, events: sparse.csr_array) -> sparse.csr_array:
    both = products.T.tocsr() @ events
    both.sort_indices()
    return both


def _stratum_tables(
    products: sparse.csr_array, events: sparse.csr_array, product: Ints, event: Ints
) -> tuple[Ints, Tables]:
    """Return the pairs whose product and event both occur in a stratum, together or not, and their tables."""
    by_product, by_event = products.sum(axis=0), events.sum(axis=0)
    present = np.flatnonzero((by_product > 0)[product] & (by_event > 0)[event])
    product, event = product[present], event[present]
    both = _together(products, events).tocoo()
    width = np.int64(events.shape[1])
    a = np.zeros(present.size)
    a[np.searchsorted(product * width + event, both.row * width + both.col)] = both.data
    return present, Tables.from_margins(a, by_product[product], by_event[event], products.shape[0])
