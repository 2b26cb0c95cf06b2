"""Spontaneous reports: one row a report, linked to its products and events."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from aestan.arrays import Bools, Ints
from aestan.data.cohort.adjustment import Adjustment
from aestan.data.cohort.attrition import Sieve
from aestan.data.cohort.cohort import Cohort
from aestan.data.cohort.strata import as_names
from aestan.data.reports import links
from aestan.data.reports.definitions import CaseDefinition, Pools, pooled, pooling_notes, read_definitions
from aestan.data.reports.details import product_details
from aestan.data.reports.filters import Day, Filters, Names, Where, marks, sift
from aestan.data.reports.history import History, rewind
from aestan.data.reports.report_set import ReportSet, split_by_manufacturer, stacked, taken, without_events
from aestan.data.reports.selection import Selection, select_cohort
from aestan.data.table import Table
from aestan.data.terms import match_terms, not_found_notes
from aestan.errors import InputError
from aestan.validate import names
from aestan.wording import counted, listed


@dataclass(frozen=True, eq=False, repr=False)
class Reports(ReportSet):
    """Distinct reports, with the products and events that each names.

    Attributes
    ----------
    table : pandas.DataFrame
        Row i is report i: ``report_id`` and, where known, ``age`` (years), ``sex`` (F, M or U),
        ``date``, ``onset_days``, ``serious``, ``died`` and any other columns.
    products, events : pandas.Index
        Sorted labels. `filter` and `as_of` keep them all, so then some may have no report.
    product_matrix, event_matrix : scipy.sparse.csr_array
        Reports by labels, with a one where the report names the label.
    notes : tuple of str
        Sentences that count all that was set aside in reading.
    attrition : pandas.DataFrame
        The reports dropped in reading: ``reason``, ``dropped`` and ``remaining``.
    details : pandas.DataFrame
        ``manufacturer``, ``product_name`` and ``dose``, where known, for each entry of
        ``product_matrix`` in the order stored.
    filters : Filters
        Every limit that `filter` and `as_of` have set.
    definitions : mapping
        The `CaseDefinition` of each event that `pool_events` made.
    history : History or None
        The earlier versions of the reports, for `as_of`.
    duplicates : pandas.DataFrame
        The ``report_id`` (and ``case_id``) of each duplicate dropped, and the report it is ``counted_as``.
    """

    filters: Filters = field(default_factory=Filters)
    definitions: Mapping[str, CaseDefinition] = field(default_factory=dict)
    history: History | None = None
    duplicates: pd.DataFrame = field(default_factory=pd.DataFrame)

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

    @property
    def settings(self) -> dict[str, Any]:
        """The filters and the definitions, as a fit records them."""
        definitions = {name: asdict(definition) for name, definition in self.definitions.items()}
        return self.filters.settings() | {"definitions": definitions}

    def as_of(self, date: Day) -> Self:
        """Return only what was known at the end of a day, written YYYY-MM-DD.

        A VAERS follow-up counts from its own date, and a FAERS case is in the version then current.
        ``products`` and ``events`` are the same for every date.
        """
        limit = Filters.of(end=date)
        if limit.end is None:
            raise InputError("as_of needs a date, written YYYY-MM-DD.")
        filters = self.filters.tightened(limit)
        if self.history is None:
            sieve = Sieve(len(self), self.attrition)
            for marked, reason in limit.steps(Table(self.table, "The table of reports")):
                sieve.drop(marked, reason)
            return replace(taken(self, np.flatnonzero(sieve.kept)), attrition=sieve.table(), filters=filters)
        known, history = rewind(self, self.history, self._every_version, limit)
        return replace(self, **vars(known), filters=filters, history=history)

    @cached_property
    def _every_version(self) -> ReportSet:
        assert self.history is not None
        return stacked(self, self.history.earlier)

    def filter(
        self,
        where: Where | None = None,
        *,
        products: Names = None,
        without_products: Names = None,
        min_age: float | None = None,
        max_age: float | None = None,
        sex: Names = None,
        start: Day | None = None,
        end: Day | None = None,
        serious: bool | None = None,
        foreign: bool | None = None,
    ) -> Self:
        """Return the reports that meet every limit. The others are counted in ``attrition``.

        Parameters
        ----------
        where : mapping, callable or array of bool, optional
            The values to keep in some columns, as ``{"state": ["CA", "OR"]}``; a function that marks
            the rows to keep in ``table``; or those marks themselves.
        products, without_products : str or list of str, optional
            Keep the reports that name any of the first, and none of the second.
        min_age, max_age, sex, start, end, serious, foreign
            As in `cohort`.
        """
        limits = Filters.of(
            where, products, without_products, min_age, max_age, sex, start, end, serious, foreign
        )
        reports = self
        if where is not None and not (callable(where) or isinstance(where, Mapping)):
            # Marks are for the rows as they are now. Every other limit judges each version by itself.
            kept, where = marks(where, len(self)), None
            earlier = None if self.history is None else self.history.of_cases(kept)
            reports = self._sifted(Filters(), kept, earlier)
        return (reports.as_of(limits.end) if limits.end else reports)._sifted(limits, where, where)

    def _sifted(self, limits: Filters, where: Where | None, where_earlier: Where | None) -> Self:
        sieve, notes = sift(self, limits, where)
        history = self.history and self.history.keeping(
            sieve.kept, sift(self.history.earlier, limits, where_earlier, strict=False)[0].kept
        )
        return replace(
            self if sieve.kept.all() else taken(self, np.flatnonzero(sieve.kept)),
            notes=(*self.notes, *notes),
            attrition=sieve.table(),
            filters=self.filters.tightened(limits),
            history=history,
        )

    def without(self, marked: Bools, reason: str) -> Self:
        """Return the reports without the marked ones, at any date, counted in ``attrition`` under a reason."""
        sieve = Sieve(len(self), self.attrition)
        sieve.drop(marked, reason)
        history = self.history and self.history.keeping(sieve.kept, ~self.history.of_cases(~sieve.kept))
        return replace(taken(self, np.flatnonzero(sieve.kept)), attrition=sieve.table(), history=history)

    def in_every_version(self, change: Callable[[Any], Any]) -> Self:
        """Return the reports after a change of labels that their earlier versions undergo too."""
        history = self.history and replace(self.history, earlier=change(self.history.earlier))
        changed: Self = change(self)
        return replace(changed, history=history)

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
        foreign: bool | None = None,
        without_products: Names = None,
        adjust: str | Iterable[str] | None = None,
        continuous: str | Iterable[str] | None = (),
        age_bands: Sequence[float] | str | None = None,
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
            Inclusive limits on ``date``, as YYYY-MM-DD. Only what was known by ``end`` counts: see `as_of`.
        target_start : date or str, optional
            Drop target reports whose ``date`` or ``vaccination_date`` is earlier.
        serious, foreign : bool, optional
            Keep only serious reports, or those from abroad; or only the others.
        without_products : str or list of str, optional
            Drop the comparator's reports that name any of these. The target's stay.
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
        limits = Filters.of(None, None, without_products, min_age, max_age, sex, start, end, serious, foreign)
        selection = Selection(
            target=as_names(target),
            comparator=as_names(comparator),
            filters=limits,
            target_start=target_start,
            adjust=adjust,
            continuous=list(names(continuous)) if isinstance(continuous, str) else as_names(continuous),
            age_bands=age_bands,
            companions=companions,
            min_reports=min_reports,
            paper=paper,
        )
        recorded = self.settings | self.filters.tightened(replace(limits, without_products=())).settings()
        recorded["not_compared"] = list(limits.without_products)
        return select_cohort(self.as_of(limits.end) if limits.end else self, selection, recorded)

    def strata(
        self, adjust: str | Iterable[str] | None = None, age_bands: Sequence[float] | str | None = None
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
        terms = as_names(terms)
        found, missing = match_terms(terms, self.events)
        if len(found) == len(self.events):
            raise InputError("Excluding those terms leaves no event.")
        notes = not_found_notes(missing, self.events, "to exclude")
        if found:
            reports = np.count_nonzero(self.event_matrix @ self.events.isin(found))
            notes.append(f"Excluded {listed(found)} from {counted(int(reports), 'report')}.")
        changed = self.in_every_version(lambda version: without_events(version, terms))
        return replace(changed, notes=(*self.notes, *notes))

    def pool_events(self, groups: Pools) -> Self:
        """Return the reports with one new event for each group, counted once a report.

        A plain list of terms replaces them. A case definition stands beside its own terms.

        Parameters
        ----------
        groups : mapping, path or pandas.DataFrame
            The terms or the `CaseDefinition` of each new event; or a table of ``event``, ``group`` and,
            for a case definition, ``part``: 1, 2 and so on for each set of terms needed, or ``not``.
        """
        definitions, notes = read_definitions(groups)
        notes += pooling_notes(self, definitions)
        changed = self.in_every_version(lambda version: pooled(version, definitions))
        return replace(changed, notes=(*self.notes, *notes), definitions={**self.definitions, **definitions})

    def by_manufacturer(self) -> Self:
        """Return the reports with products split by manufacturer, as ``COVID19/MODERNA``."""
        if "manufacturer" not in self.details:
            raise InputError("These reports have no column 'manufacturer'.")
        return self.in_every_version(split_by_manufacturer)

    def events_per_report(self) -> pd.DataFrame:
        """Return ``table`` with ``product`` and ``aec``, the number of distinct events.

        A report's several products are written as one, such as ``DTAP + MMR``.
        """
        product = pd.Series(links.joined_rows(self.product_matrix, self.products))
        return self.table.assign(product=product, aec=links.row_sizes(self.event_matrix).astype(int))
