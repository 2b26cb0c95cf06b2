"""A cohort: how many target and comparator reports have each event, in each stratum."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import coo_array, csr_array

from aestan.data.cohort.aggregated import read_counts
from aestan.data.cohort.attrition import attrition_table
from aestan.data.cohort.cases import Cases
from aestan.data.cohort.cells import CELL_COLUMNS, checked_cells, group_cells
from aestan.data.cohort.database import Database
from aestan.data.cohort.outliers import set_apart
from aestan.data.cohort.strata import as_names
from aestan.data.table import Source
from aestan.data.tables.text import counted
from aestan.data.terms import term_positions
from aestan.errors import InputError, suggest

_MIN_REPORTS = 3
_PAPER_MIN_REPORTS = 5
_PAPER_COMPARATOR_REPORTS = 4


@dataclass(frozen=True, eq=False, repr=False)
class Cohort:
    """Event counts among target and comparator reports.

    Attributes
    ----------
    events : pandas.Index
        The J events that passed the filter.
    cells : pandas.DataFrame
        The S groups of like reports: ``target``, ``reports``, ``stratum`` (numbering the
        combinations of factors) and the covariates. A factor's first category is its reference.
    counts : scipy.sparse.csr_array
        J by S: the reports of each cell that have each event.
    factors, continuous : tuple of str
        The covariates of each kind.
    rare_events : pandas.DataFrame
        ``n_target`` and ``n_comparator`` of the events that the filter set aside.
    attrition : pandas.DataFrame
        Every report dropped: ``reason``, ``dropped`` and ``remaining``.
    notes : tuple of str
        What else was set aside.
    settings : dict
        How the cohort was chosen.
    case_series : Cases or None
        The target reports behind `cases` and `case_summary`.
    database : Database or None
        The same reports by combination of products: first the target, then any comparator, then the others.
    new_terms : tuple of str
        Events that first appear in a year that one product fills, and so may be changes of coding.
    """

    events: pd.Index
    cells: pd.DataFrame
    counts: Any
    factors: tuple[str, ...]
    continuous: tuple[str, ...]
    rare_events: pd.DataFrame
    attrition: pd.DataFrame
    notes: tuple[str, ...]
    settings: dict[str, Any]
    case_series: Cases | None = None
    database: Database | None = None
    new_terms: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return (
            f"Cohort({self.n_target:,} target and {self.n_comparator:,} comparator reports, "
            f"{counted(len(self.events), 'event')}, {counted(len(self.cells), 'cell')})"
        )

    @property
    def n_target(self) -> int:
        """The number of target reports."""
        return int(self.cells["reports"][self.cells["target"]].sum())

    @property
    def n_comparator(self) -> int:
        """The number of comparator reports."""
        return int(self.cells["reports"].sum()) - self.n_target

    @cached_property
    def event_counts(self) -> pd.DataFrame:
        """``n_target`` and ``n_comparator`` for each event."""
        return _totals(self.events, self.cells, self.counts)

    @property
    def event_totals(self) -> Any:
        """The number of reports of each event, on both sides."""
        return self.counts.sum(axis=1)

    def cases(self, event: str) -> pd.DataFrame:
        """Return the target reports that have an event: id, age, sex, outcome, days to onset."""
        # Folding every label is slow, and a report asks for hundreds of exact names.
        (position,) = (
            [self.events.get_loc(event)] if event in self.events else term_positions([event], self.events)
        )
        if position < 0:
            raise InputError(f"The cohort has no event {event!r}.{suggest(event, list(self.events))}")
        if self.case_series is None:
            raise InputError("This cohort holds counts only, not the reports behind them.")
        return self.case_series.of(position)

    def case_summary(self) -> pd.DataFrame:
        """Describe each event's target reports, in the columns that the data allow.

        Returns
        -------
        pandas.DataFrame
            By event: ``n_serious``, ``n_died``, ``median_age``, ``share_female`` (of known sex)
            and ``median_onset_days``.
        """
        columns = {} if self.case_series is None else self.case_series.summary()
        return pd.DataFrame(columns, index=self.events)

    def without_cases(self) -> Self:
        """Return the counts alone, with no report's id or details."""
        return replace(self, case_series=None)

    @classmethod
    def from_arrays(
        cls,
        events: Iterable[str],
        cells: pd.DataFrame,
        counts: Any,
        *,
        min_reports: int | None = 0,
        paper: bool = False,
        settings: Mapping[str, Any] | None = None,
    ) -> Self:
        """Build a cohort from a matrix of counts.

        Parameters
        ----------
        events : iterable of str
            J distinct labels.
        cells : pandas.DataFrame
            S rows of ``target`` and ``reports``. Other columns are covariates: continuous if
            they hold floats, and otherwise factors. Cells with no reports are dropped.
        counts : array or sparse array
            J by S.
        min_reports, paper
            The event filter of `Reports.cohort`. By default every event is kept.
        settings : mapping, optional
            Added to the cohort's settings, such as the names of ``target`` and ``comparator``.
        """
        labels = pd.Index(list(events), dtype="str", name="event")
        cells, counts = checked_cells(labels, cells, counts)
        cells, notes = (cells, []) if paper else set_apart(cells)
        least = event_filter(min_reports, paper)
        totals = _totals(labels, cells, counts)
        kept, rule = _passing(totals, least, paper)
        rare = totals[~kept & (totals.sum(axis=1) > 0)]
        notes += [f"Set aside {counted(len(rare), 'event')}: an event needs {rule}."] * bool(len(rare))
        covariates = cells.columns.drop(list(CELL_COLUMNS))
        factors = tuple(name for name in covariates if cells[name].dtype == "category")
        continuous = tuple(covariates.drop(list(factors)))
        named = {"target": ["target"], "comparator": ["comparator"], **(settings or {})}
        named |= {"adjust": list(factors), "continuous": list(continuous)}
        return cls(
            labels[kept],
            cells,
            counts[np.flatnonzero(kept)],
            factors,
            continuous,
            rare,
            attrition_table([("Reports counted", 0, int(cells["reports"].sum()))]),
            tuple(notes),
            named | {"min_reports": least, "paper": bool(paper)},
        )

    @classmethod
    def from_counts(
        cls,
        source: Source,
        target: str | Iterable[str] | None = None,
        comparator: str | Iterable[str] | None = None,
        *,
        adjust: str | Iterable[str] | None = None,
        continuous: str | Iterable[str] | None = (),
        min_reports: int | None = None,
        paper: bool = False,
    ) -> Self:
        """Build a cohort from counts that are already aggregated.

        Parameters
        ----------
        source : path or pandas.DataFrame
            Rows of ``event``, ``group`` (or ``product``), ``count`` and ``reports``, the number of
            reports in that group and stratum. Other columns must define the strata. An event with no
            row for a group and stratum has a count of 0 there.
        target, comparator : str or list of str, optional
            Values of ``group``. By default ``target`` (or true) against all the others.
        adjust, continuous : list of str, optional
            The columns to keep as factors (by default all) and as numbers.
        min_reports, paper
            The event filter of `Reports.cohort`.
        """
        read = read_counts(source, as_names(target), as_names(comparator), adjust, continuous)
        cells, cell_of = group_cells(read.target, read.reports, read.covariates)
        where = (read.events.codes, cell_of[read.cell])
        counts = coo_array((read.counts, where), (len(read.events.categories), len(cells)))
        cohort = cls.from_arrays(
            read.events.categories,
            cells,
            counts,
            min_reports=min_reports,
            paper=paper,
            settings=read.settings,
        )
        return replace(cohort, attrition=read.attrition, notes=(*read.notes, *cohort.notes))

    def to_tables(self) -> tuple[dict[str, pd.DataFrame], dict[str, Any]]:
        """Return the cohort as tables of plain text and numbers, and a dict that JSON can hold."""
        entries = self.counts.tocoo()
        # Covariates go by position, since a file format may not allow a user's column names.
        cells = self.cells[list(CELL_COLUMNS)].copy()
        for at, name in enumerate(self.factors + self.continuous):
            column = self.cells[name]
            cells[f"x{at}"] = column.cat.codes if name in self.factors else column
        tables = {
            "events": pd.DataFrame({"event": self.events}),
            "cells": cells,
            "counts": pd.DataFrame({"row": entries.row, "cell": entries.col, "count": entries.data}),
            "rare_events": self.rare_events.reset_index(),
            "attrition": self.attrition,
            **(self.case_series.to_tables() if self.case_series else {}),
            **(self.database.to_tables() if self.database else {}),
        }
        return tables, {
            "settings": self.settings,
            "notes": list(self.notes),
            "factors": [[name, list(self.cells[name].cat.categories)] for name in self.factors],
            "continuous": list(self.continuous),
            "new_terms": list(self.new_terms),
        }

    @classmethod
    def from_tables(cls, tables: Mapping[str, pd.DataFrame], settings: Mapping[str, Any]) -> Self:
        """Undo `to_tables`."""
        stored, entries = tables["cells"].reset_index(drop=True), tables["counts"]
        cells = stored[list(CELL_COLUMNS)].astype({"target": bool})
        levels = dict(settings["factors"])
        for at, name in enumerate([*levels, *settings["continuous"]]):
            column = stored[f"x{at}"].to_numpy()
            cells[name] = pd.Categorical.from_codes(column, levels[name]) if name in levels else column
        events = pd.Index(tables["events"]["event"], dtype="str", name="event")
        where = (entries["row"].to_numpy(), entries["cell"].to_numpy())
        counts = csr_array((entries["count"].to_numpy(), where), (len(events), len(cells)))
        sizes = _totals(events, cells, counts)["n_target"].to_numpy()
        return cls(
            events,
            cells,
            counts,
            tuple(levels),
            tuple(settings["continuous"]),
            tables["rare_events"].astype({"event": "str"}).set_index("event"),
            tables["attrition"].reset_index(drop=True),
            tuple(settings["notes"]),
            dict(settings["settings"]),
            Cases.from_tables(tables, sizes) if "cases" in tables else None,
            Database.from_tables(tables, len(events)) if "database_products" in tables else None,
            tuple(settings.get("new_terms", ())),
        )


def event_filter(min_reports: int | None, paper: bool) -> int:
    """Return the fewest reports that an event may have."""
    if min_reports is None:
        return _PAPER_MIN_REPORTS if paper else _MIN_REPORTS
    if isinstance(min_reports, str) or not min_reports >= 0 or min_reports % 1:
        raise InputError(f"min_reports must be a whole number from 0 up, got {min_reports!r}.")
    return int(min_reports)


def _passing(totals: pd.DataFrame, least: int, paper: bool) -> tuple[Any, str]:
    kept, rule = totals.sum(axis=1) >= least, f"at least {counted(least, 'report')}"
    if paper:
        kept &= (totals["n_target"] > 0) & (totals["n_comparator"] >= _PAPER_COMPARATOR_REPORTS)
        rule += f", 1 with the target and {_PAPER_COMPARATOR_REPORTS} with the comparator"
    if not kept.any():
        raise InputError(f"No event passes the filter (min_reports): an event needs {rule}.")
    return kept.to_numpy(), rule


def _totals(events: pd.Index, cells: pd.DataFrame, counts: Any) -> pd.DataFrame:
    target = cells["target"].to_numpy().astype(np.int64)
    return pd.DataFrame({"n_target": counts @ target, "n_comparator": counts @ (1 - target)}, events)
