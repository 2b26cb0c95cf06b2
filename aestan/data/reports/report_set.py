"""Reports as a table and two sparse matrices, and the changes that treat each report by itself."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, vstack

from aestan.arrays import Ints
from aestan.data.reports import links
from aestan.data.reports.details import manufacturer_pairs, product_details
from aestan.data.tables.frames import stack
from aestan.data.tables.text import fold, spelling_keys
from aestan.data.terms import match_terms


@dataclass(frozen=True, eq=False, repr=False)
class ReportSet:
    """What `Reports` shares with the earlier versions that it holds. The fields are described there."""

    table: pd.DataFrame
    products: pd.Index
    events: pd.Index
    product_matrix: Any
    event_matrix: Any
    notes: tuple[str, ...] = ()
    attrition: pd.DataFrame = field(default_factory=pd.DataFrame)
    details: pd.DataFrame = field(default_factory=pd.DataFrame)

    def __len__(self) -> int:
        return len(self.table)

    def to_frame(self) -> pd.DataFrame:
        """Return the tidy table: a row for each report, product and event."""
        owners = links.entry_rows(self.product_matrix)
        by_entry = self.event_matrix[owners]
        entries, events = links.entry_rows(by_entry), by_entry.indices
        frame = self.table.take(owners[entries]).reset_index(drop=True)
        frame = frame[["report_id", *frame.columns.drop("report_id")]]
        products = self.product_matrix.indices[entries]
        frame.insert(1, "product", pd.Categorical.from_codes(products, self.products))
        frame.insert(2, "event", pd.Categorical.from_codes(events, self.events))
        for name in self.details.columns:
            frame[name] = self.details[name].array.take(entries)
        return frame


def taken[R: ReportSet](reports: R, rows: Ints) -> R:
    """Return some rows, under the same labels."""
    numbered = links.numbered(reports.product_matrix)[rows]
    details = reports.details
    return replace(
        reports,
        table=reports.table.take(rows).reset_index(drop=True),
        details=details.take(numbered.data).reset_index(drop=True) if len(details.columns) else details,
        product_matrix=links.ones(numbered),
        event_matrix=reports.event_matrix[rows],
    )


def stacked(first: ReportSet, second: ReportSet) -> ReportSet:
    """Return the rows of both, with the labels of both in the first's spelling."""
    products, by_product = _joined(
        (first.products, second.products), (first.product_matrix, second.product_matrix), verbatim=True
    )
    events, by_event = _joined((first.events, second.events), (first.event_matrix, second.event_matrix))
    details = stack([first.details, second.details] if second.product_matrix.nnz else [first.details])
    if len(details.columns):
        details = details.take(by_product.data).reset_index(drop=True)
    table = stack([first.table, second.table])
    return ReportSet(table, products, events, links.ones(by_product), links.ones(by_event), details=details)


def _joined(
    labels: tuple[pd.Index, pd.Index], matrices: tuple[Any, Any], verbatim: bool = False
) -> tuple[pd.Index, Any]:
    """Return all the labels, and the matrices end to end. Each entry holds its former position."""
    known = spelling_keys(labels[0], verbatim).get_indexer(spelling_keys(labels[1], verbatim))
    second = pd.Index(labels[0].array.take(known, allow_fill=True)).where(known >= 0, labels[1])
    union = labels[0].append(second[known < 0]).sort_values()
    parts = [
        csr_array((old.data, union.get_indexer(own)[old.indices], old.indptr), (old.shape[0], len(union)))
        for own, old in zip((labels[0], second), matrices, strict=True)
    ]
    matrix = links.numbered(vstack(parts, "csr"))
    matrix.sort_indices()
    return union, matrix


def without_events[R: ReportSet](reports: R, terms: list[str]) -> R:
    """Return the same reports without some events."""
    kept = np.flatnonzero(~reports.events.isin(match_terms(terms, reports.events).found))
    return replace(
        reports, events=reports.events[kept], event_matrix=links.ones(reports.event_matrix[:, kept])
    )


def renamed[R: ReportSet](reports: R, names: pd.Series[str]) -> R:
    """Return the same reports with new names for products, given by their folded old names."""
    mapped = names.reindex(fold(reports.products)).to_numpy()
    labels = np.where(pd.isna(mapped), reports.products, mapped)
    entries = np.arange(reports.product_matrix.nnz)
    return _with_products(reports, entries, reports.product_matrix.indices, labels, reports.details)


def split_by_manufacturer[R: ReportSet](reports: R) -> R:
    """Return the same reports with each product as ``TYPE/MANUFACTURER``."""
    if "manufacturer" not in reports.details:  # earlier versions, of which there are none
        return reports
    pairs = manufacturer_pairs(reports.details["manufacturer"], reports.product_matrix, reports.products)
    return _with_products(reports, *pairs, reports.details.drop(columns="manufacturer"))


def _with_products[R: ReportSet](
    reports: R, entries: Ints, codes: Ints, labels: Any, details: pd.DataFrame
) -> R:
    """Give entries of the product matrix new labels."""
    rows = links.entry_rows(reports.product_matrix)[entries]
    matrix, products, codes = links.linked((rows, codes), labels, len(reports), verbatim=True)
    details = product_details(details.take(entries) if len(details) else None, matrix, (rows, codes))
    return replace(reports, products=products, product_matrix=matrix, details=details)
