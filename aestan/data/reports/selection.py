"""Choosing the reports of a cohort, and counting their events."""

import datetime
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, hstack

from aestan.arrays import Bools, Ints
from aestan.data.cohort.adjustment import Adjustment
from aestan.data.cohort.attrition import Sieve
from aestan.data.cohort.cases import CASE_COLUMNS, OUTCOMES, Cases
from aestan.data.cohort.cells import group_cells
from aestan.data.cohort.cohort import Cohort, event_filter
from aestan.data.cohort.database import Database
from aestan.data.cohort.strata import covariate_names
from aestan.data.reports import links
from aestan.data.reports.vaers_types import VAERS_TYPES
from aestan.data.table import Table
from aestan.data.tables import values
from aestan.data.tables.text import listed
from aestan.data.terms import match_terms
from aestan.errors import InputError, suggest

if TYPE_CHECKING:
    from aestan.data.reports.reports import Reports

Day = str | datetime.date


@dataclass(frozen=True)
class Selection:
    """The arguments of `Reports.cohort`."""

    target: list[str]
    comparator: list[str]
    min_age: float | None
    max_age: float | None
    sex: list[str]
    start: Day | None
    end: Day | None
    target_start: Day | None
    serious: bool | None
    adjust: str | Iterable[str] | None
    continuous: list[str]
    age_bands: Sequence[float] | None
    companions: bool | None
    min_reports: int | None
    paper: bool


def select_cohort(reports: "Reports", asked: Selection) -> Cohort:
    """Apply a selection to reports."""
    table = Table(reports.table, "The table of reports", unit="row")
    products = _Products(reports, [*asked.target, *asked.comparator])
    chosen = _checked(asked, table, products)
    is_target = products.named(chosen.target)
    sieve = Sieve(len(reports), reports.attrition)
    if is_target.all() and not chosen.comparator:
        raise InputError(
            f"Every report names {listed(chosen.target)}, so there is nothing to compare it with. "
            "The reports must hold more than one product."
        )
    for marked, reason in (*_product_steps(products, chosen), *_steps(table, chosen, is_target)):
        sieve.drop(marked, reason)
        for side, members in (("target", is_target), ("comparator", ~is_target)):
            if not (sieve.kept & members).any():
                raise InputError(f"No {side} report is left after dropping these: {reason}.")
    rows = np.flatnonzero(sieve.kept)
    names, named = products.sides_and_companions(chosen.target, chosen.comparator, rows)
    adjustment = Adjustment.of(
        table, rows, named, chosen.adjust, chosen.age_bands, chosen.continuous, chosen.paper
    )
    covariates = adjustment.factors | {
        name: table.numbers(name).to_numpy()[rows] for name in chosen.continuous
    }
    cells, cell_of = group_cells(is_target[rows], 1, covariates)
    events = reports.event_matrix if len(rows) == len(reports) else reports.event_matrix[rows]
    counts = links.incidence(cell_of, np.arange(len(rows)), (len(cells), len(rows))) @ events
    companions = (
        not (adjustment.crude or chosen.paper) if chosen.companions is None else bool(chosen.companions)
    )
    cohort = Cohort.from_arrays(
        reports.events,
        cells,
        counts.T,
        min_reports=chosen.min_reports,
        paper=chosen.paper,
        settings=vars(chosen) | adjustment.settings(table, rows) | {"companions": companions},
    )
    database = Database.collapse(names, named, events, cohort.cells["stratum"].to_numpy()[cell_of])
    new_terms = reports.events[adjustment.new_terms(table, reports.event_matrix)]
    return replace(
        cohort,
        attrition=sieve.table(),
        notes=(*reports.notes, *products.notes, *cohort.notes),
        case_series=_cases(reports, rows[is_target[rows]], cohort.events),
        database=None if chosen.paper else database.of_events(reports.events.get_indexer(cohort.events)),
        new_terms=tuple(new_terms[new_terms.isin(cohort.events)]),
    )


def _cases(reports: "Reports", rows: Any, events: pd.Index) -> Cases:
    # An outcome that no report records is unknown, and must not be shown as a count of 0.
    unrecorded = [name for name in OUTCOMES if name in reports.table and reports.table[name].isna().all()]
    known = [name for name in CASE_COLUMNS if name in reports.table and name not in unrecorded]
    matrix = reports.event_matrix[rows][:, reports.events.get_indexer(events)].T.tocsr()
    table = reports.table[known].take(rows).reset_index(drop=True)
    return Cases(table, matrix.indices.astype(np.int32), matrix.indptr)


class _Products:
    """Finds the reports that name a product, with or without its manufacturer."""

    def __init__(self, reports: "Reports", names: list[str]) -> None:
        self.views = [reports]
        self.notes: list[str] = []
        if "manufacturer" in reports.details and match_terms(names, reports.products).missing:
            self.views.append(reports.by_manufacturer())
        self.labels = [label for view in self.views for label in view.products]

    def spell(self, names: list[str], role: str) -> list[str]:
        """Return names in the data's own spelling, refusing those that no report has."""
        found, missing = match_terms(names, self.labels)
        for name in missing:
            # A real vaccine type is no misspelling: these years just have no report of it.
            if not found or name.upper() not in VAERS_TYPES:
                hint = suggest(name, self.labels) or f" They name {listed(self.labels)}."
                raise InputError(f"No report names the {role} {name!r}.{hint}")
            self.notes.append(f"No report names the {role} {name}.")
        return found

    def named(self, names: list[str]) -> Bools:
        """Mark the reports that name any of some products."""
        hits = sum(view.product_matrix @ view.products.isin(names) for view in self.views)
        return np.asarray(hits) > 0

    def kind(self, label: str) -> str:
        """Return a product without its manufacturer."""
        kinds = self.views[0].products
        if label in kinds:
            return label
        return str(max((kind for kind in kinds if label.startswith(f"{kind}/")), key=len))

    def other_than(self, names: list[str]) -> list[str]:
        """Return the products that none of some names covers."""
        finest = self.views[-1].products
        return [label for label in finest if label not in names and self.kind(label) not in names]

    def sides_and_companions(
        self, target: list[str], comparator: list[str], rows: Ints
    ) -> tuple[list[str], Any]:
        """Return labels and a matrix of some reports: the target as one product, any comparator, and the rest."""
        sides, finest = [side for side in (target, comparator) if side], self.views[-1]
        others = finest.product_matrix[rows]
        used = np.flatnonzero(
            finest.products.isin(self.other_than(target + comparator)) & (others.sum(axis=0) > 0)
        )
        columns = [csr_array(self.named(side)[rows, None]) for side in sides]
        labels = [*(", ".join(side) for side in sides), *finest.products[used]]
        return labels, hstack([*columns, others[:, used]], "csr", np.int32)


def _checked(asked: Selection, table: Table, products: _Products) -> Selection:
    """Return the selection in the data's own spelling and in types that JSON can hold."""
    target = products.spell(asked.target, "target")
    comparator = products.spell(asked.comparator, "comparator")
    if not target:
        raise InputError("Name at least one target product.")
    if both := set(target) & set(comparator):
        raise InputError(f"{listed(sorted(both))} cannot be both target and comparator.")
    if asked.paper and asked.companions:
        raise InputError(
            "The paper's cohort drops the target's reports that name a companion: choose one of the two."
        )
    if asked.serious not in (None, True, False):
        raise InputError(f"serious must be True, False or None, got {asked.serious!r}.")
    try:
        sexes = values.parse_sex(pd.Index(asked.sex, dtype="str"))
    except values.UnreadableError:
        raise InputError(f"sex must be F, M or U, got {listed(asked.sex)}.") from None
    return replace(
        asked,
        target=target,
        comparator=comparator,
        min_age=_age(asked.min_age, "min_age"),
        max_age=_age(asked.max_age, "max_age"),
        sex=[values.SEXES[code] for code in sexes],
        start=_day(asked.start, "start"),
        end=_day(asked.end, "end"),
        target_start=_day(asked.target_start, "target_start"),
        serious=None if asked.serious is None else bool(asked.serious),
        continuous=covariate_names(table, asked.continuous),
        min_reports=event_filter(asked.min_reports, asked.paper),
    )


def _age(age: float | None, name: str) -> float | None:
    if age is None:
        return None
    if not (isinstance(age, Real) and 0 <= float(age) < np.inf):
        raise InputError(f"{name} must be a number of years from 0 up, got {age!r}.")
    return float(age)


def _day(day: Day | None, name: str) -> str | None:
    if day is None:
        return None
    try:
        return datetime.datetime.fromisoformat(str(day)).date().isoformat()
    except ValueError:
        raise InputError(f"{name} must be a date written YYYY-MM-DD, got {day!r}.") from None


def _product_steps(products: _Products, chosen: Selection) -> Iterator[tuple[Any, str]]:
    target = products.named(chosen.target)
    if chosen.comparator:
        comparator = products.named(chosen.comparator)
        yield ~target & ~comparator, "Names neither target nor comparator"
        yield target & comparator, "Names both target and comparator"
    if chosen.paper:
        others = products.other_than(chosen.target)
        yield target & products.named(others), "Names the target and another product"
        kinds = {products.kind(name) for name in chosen.target}
        kin = [name for name in others if products.kind(name) in kinds]
        mixed = products.named(kin) & products.named(products.other_than(sorted(kinds)))
        yield mixed, "Names the target's type from another manufacturer, and another product"


def _steps(table: Table, chosen: Selection, is_target: Bools) -> Iterator[tuple[Any, str]]:
    if chosen.min_age is not None or chosen.max_age is not None:
        age = table.numbers("age")
        yield age.isna(), "Age unknown, with an age limit set"
        if chosen.min_age is not None:
            yield age < chosen.min_age, f"Age below the minimum age of {chosen.min_age:g}"
        if chosen.max_age is not None:
            yield age > chosen.max_age, f"Age above the maximum age of {chosen.max_age:g}"
    if chosen.sex:
        yield ~table.sex().isin(chosen.sex), f"Sex other than {' or '.join(chosen.sex)}"
    yield from _date_steps(table, chosen, is_target)
    if chosen.serious is not None:
        serious = table.flags("serious")
        yield serious.isna(), "Seriousness unknown"
        unwanted = (serious != chosen.serious).fillna(False)
        yield unwanted, "Not serious" if chosen.serious else "Serious"
    for name in chosen.continuous:
        yield table.numbers(name).isna(), f"No value of {name}"


def _date_steps(table: Table, chosen: Selection, is_target: Bools) -> Iterator[tuple[Any, str]]:
    if chosen.start or chosen.end:
        date = table.dates("date")
        yield date.isna(), "Date unknown, with a date limit set"
        if chosen.start:
            yield date < pd.Timestamp(chosen.start), f"Dated before the start, {chosen.start}"
        if chosen.end:
            yield date > pd.Timestamp(chosen.end), f"Dated after the end, {chosen.end}"
    if chosen.target_start:
        names = [name for name in ("date", "vaccination_date") if name in table] or ["date"]
        earliest = np.fmin.reduce([table.dates(name).to_numpy() for name in names])
        yield is_target & np.isnat(earliest), "Target report of unknown date"
        early = earliest < np.datetime64(str(chosen.target_start))
        yield is_target & early, f"Target report dated before the target start, {chosen.target_start}"
