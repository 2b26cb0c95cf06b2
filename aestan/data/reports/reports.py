"""Spontaneous reports: one row a report, linked to its products and events."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from aestan.arrays import Ints
from aestan.data.cohort.adjustment import Adjustment
from aestan.data.cohort.attrition import Sieve
from aestan.data.cohort.cohort import Cohort
from aestan.data.cohort.strata import as_names
from aestan.data.reports import links
from aestan.data.reports.details import manufacturer_pairs, product_details
from aestan.data.reports.selection import Day, Selection, select_cohort
from aestan.data.table import Source, Table
from aestan.data.tables.text import counted, listed
from aestan.data.terms import match_terms, read_groups, term_positions
from aestan.errors import InputError, suggest
from aestan.validate import names


@dataclass(frozen=True, eq=False, repr=False)
class Reports:
    """Distinct reports, with the products and events that each names.

    Attributes
    ----------
    table : pandas.DataFrame
        Row i is report i: ``report_id`` and, where known, ``age`` (years), ``sex`` (F, M or U),
        ``date``, ``onset_days``, ``serious``, ``died`` and any other columns.
    products, events : pandas.Index
        Sorted labels.
    product_matrix, event_matrix : scipy.sparse.csr_array
        Reports by labels, with a one where the report names the label.
    notes : tuple of str
        Sentences that count all that was set aside in reading.
    attrition : pandas.DataFrame
        The reports dropped in reading: ``reason``, ``dropped`` and ``remaining``.
    details : pandas.DataFrame
        ``manufacturer``, ``product_name`` and ``dose``, where known, for each entry of
        ``product_matrix`` in the order stored.
    """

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

    def __repr__(self) -> str:
        sizes = {"report": len(self), "product": len(self.products), "event": len(self.events)}
        return f"Reports({', '.join(counted(size, noun) for noun, size in sizes.items())})"

    @classmethod
    def from_codes(
        cls,
        table: pd.DataFrame,
        products: Any,
        events: Any,
        product_pairs: links.Pairs,
        event_pairs: links.Pairs,
        *,
        notes: Iterable[str] = (),
        attrition: pd.DataFrame | None = None,
        details: pd.DataFrame | None = None,
    ) -> Self:
        """Build reports from integer codes, as a reader or a simulator has them.

        Parameters
        ----------
        table : pandas.DataFrame
            One row a report. Without a ``report_id`` the reports are numbered from 1.
        products, events : sequence of str
            The labels, in any order. Those that no report names are dropped.
        product_pairs, event_pairs : (array of int, array of int)
            Rows of ``table``, and positions in the labels. A repeated pair counts once, and a
            pair that holds -1 is left out.
        notes, attrition
            What was set aside before.
        details : pandas.DataFrame, optional
            Categorical columns with a row for each product pair, and perhaps its ``version``.
        """
        table = table.reset_index(drop=True)
        if "report_id" not in table:
            table.insert(0, "report_id", pd.RangeIndex(1, len(table) + 1).astype("str"))
        if "sex" in table:
            table["sex"] = Table(table, "the reports", unit="row").sex()
        product_matrix, products, codes = links.linked(product_pairs, products, len(table), verbatim=True)
        event_matrix, events, _ = links.linked(event_pairs, events, len(table))
        return cls(
            table,
            products,
            events,
            product_matrix,
            event_matrix,
            tuple(notes),
            Sieve(len(table), attrition).table(),
            product_details(details, product_matrix, (product_pairs[0], codes)),
        )

    def cohort(
        self,
        target: str | Iterable[str],
        comparator: str | Iterable[str] | None = None,
        *,
        min_age: float | None = None,
        max_age: float | None = None,
        sex: str | Iterable[str] | None = None,
        start: Day | None = None,
        end: Day | None = None,
        target_start: Day | None = None,
        serious: bool | None = None,
        adjust: str | Iterable[str] | None = None,
        continuous: str | Iterable[str] | None = (),
        age_bands: Sequence[float] | None = None,
        companions: bool | None = None,
        min_reports: int | None = None,
        paper: bool = False,
    ) -> Cohort:
        """Count each event among the target's reports and the comparator's.

        Parameters
        ----------
        target, comparator : str or list of str
            Products, or products with their manufacturer, as ``"COVID19/MODERNA"``. A report
            that names both is dropped. With no comparator, every report without the target is one.
        min_age, max_age : float, optional
            Inclusive limits in years. Either drops the reports of unknown age.
        sex : str or list of str, optional
            Those of F, M and U to keep.
        start, end : date or str, optional
            Inclusive limits on ``date``, as YYYY-MM-DD.
        target_start : date or str, optional
            Drop target reports whose ``date`` or ``vaccination_date`` is earlier.
        serious : bool, optional
            Keep only serious reports, or only the others.
        adjust : list of str
            Columns to stratify by: by default age, sex, year and ``foreign``, where the reports have them.
            Age is banded, and unknown values form a level. ``"none"`` gives the crude analysis.
        continuous : list of str
            Columns to adjust for as numbers. Reports that lack one are dropped.
        age_bands : sequence of float
            The first age of each band after the youngest.
        companions : bool, optional
            Whether to adjust for the other products in each report. By default yes, unless the analysis is crude.
        min_reports : int, optional
            Keep events with this many reports in all: by default 3, or 5 with ``paper``.
        paper : bool
            Also drop target reports that name another product, and keep only events with a
            target report and more than 3 comparator reports. There are then no default strata.

        Returns
        -------
        Cohort
        """
        selection = Selection(
            target=as_names(target),
            comparator=as_names(comparator),
            min_age=min_age,
            max_age=max_age,
            sex=as_names(sex),
            start=start,
            end=end,
            target_start=target_start,
            serious=serious,
            adjust=adjust,
            continuous=list(names(continuous)) if isinstance(continuous, str) else as_names(continuous),
            age_bands=age_bands,
            companions=companions,
            min_reports=min_reports,
            paper=paper,
        )
        return select_cohort(self, selection)

    def strata(
        self, adjust: str | Iterable[str] | None = None, age_bands: Sequence[float] | None = None
    ) -> Ints:
        """Return each report's stratum, numbered from 0, as in a cohort."""
        table, rows = Table(self.table, "The table of reports"), np.arange(len(self))
        return Adjustment.of(table, rows, self.product_matrix, adjust, age_bands).strata(len(self))

    def exclude_events(self, terms: str | Iterable[str]) -> Self:
        """Return the reports without some terms. Every report stays in the denominators.

        Parameters
        ----------
        terms : str or list of str
            Events, in any letter case. Those that no report has are listed in ``notes``.
        """
        found, missing = match_terms(terms, self.events)
        kept = np.flatnonzero(~self.events.isin(found))
        if not len(kept):
            raise InputError("Excluding those terms leaves no event.")
        notes = self._not_found(missing, "to exclude")
        if found:
            reports = np.count_nonzero(self.event_matrix @ self.events.isin(found))
            notes.append(f"Excluded {listed(found)} from {counted(int(reports), 'report')}.")
        return replace(
            self,
            events=self.events[kept],
            event_matrix=links.ones(self.event_matrix[:, kept]),
            notes=(*self.notes, *notes),
        )

    def pool_events(self, groups: Source | Mapping[str, str | Iterable[str]]) -> Self:
        """Return the reports with each group's terms replaced by one event, counted once a report.

        Parameters
        ----------
        groups : mapping, path or pandas.DataFrame
            The terms of each new event, or a table of ``event`` and ``group``.
        """
        if isinstance(groups, Mapping):
            groups = {name: as_names(terms) for name, terms in groups.items()}
        pairs = read_groups(groups)
        members = np.array(term_positions(pairs["event"], self.events))
        found = pairs[members >= 0]
        if found.empty:
            raise InputError(f"No term to pool is in the reports: {listed(pairs['event'])}.")
        others = np.setdiff1d(np.arange(len(self.events)), members)
        labels = [*found["group"], *self.events[others]]
        old = np.append(members[members >= 0], others)
        relabel, events, _ = links.linked((old, np.arange(len(old))), labels, len(self.events))
        notes = [
            *pairs.attrs["notes"],
            *self._not_found(as_names(pairs["event"][members < 0]), "to pool"),
            f"Pooled {counted(found['event'].nunique(), 'term')} into {listed(found['group'].unique())}.",
        ]
        matrix = links.ones(self.event_matrix @ relabel)
        return replace(self, events=events, event_matrix=matrix, notes=(*self.notes, *notes))

    def _not_found(self, terms: list[str], purpose: str) -> list[str]:
        if not terms:
            return []
        return [
            f"No report has {counted(len(terms), 'term')} {purpose}: {listed(terms)}."
            + suggest(terms[0], list(self.events))
        ]

    def by_manufacturer(self) -> Self:
        """Return the reports with products split by manufacturer, as ``COVID19/MODERNA``."""
        if "manufacturer" not in self.details:
            raise InputError("These reports have no column 'manufacturer'.")
        entries, codes, labels = manufacturer_pairs(self)
        rows = links.entry_rows(self.product_matrix)[entries]
        matrix, products, codes = links.linked((rows, codes), labels, len(self), verbatim=True)
        rest = self.details.drop(columns="manufacturer").iloc[entries]
        details = product_details(rest, matrix, (rows, codes))
        return replace(self, products=products, product_matrix=matrix, details=details)

    def events_per_report(self) -> pd.DataFrame:
        """Return ``table`` with ``product`` and ``aec``, the number of distinct events.

        A report's several products are written as one, such as ``DTAP + MMR``.
        """
        product = pd.Series(links.joined_rows(self.product_matrix, self.products))
        return self.table.assign(product=product, aec=links.row_sizes(self.event_matrix).astype(int))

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
