"""Choosing the reports of a cohort, and counting their events."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from aestan.arrays import Bools
from aestan.data.cohort.adjustment import Adjustment
from aestan.data.cohort.attrition import Sieve
from aestan.data.cohort.cases import CASE_COLUMNS, OUTCOMES, Cases
from aestan.data.cohort.cells import group_cells
from aestan.data.cohort.cohort import Cohort, event_filter
from aestan.data.cohort.database import Database
from aestan.data.cohort.strata import covariate_names
from aestan.data.reports import links
from aestan.data.reports.filters import Day, Filters, iso_day
from aestan.data.reports.products import ProductFinder
from aestan.data.reports.report_set import ReportSet
from aestan.data.table import Table
from aestan.errors import InputError
from aestan.wording import listed


@dataclass(frozen=True)
class Selection:
    """The arguments of `Reports.cohort`."""

    target: list[str]
    comparator: list[str]
    filters: Filters
    target_start: Day | None
    adjust: str | Iterable[str] | None
    continuous: list[str]
    age_bands: Sequence[float] | str | None
    companions: bool | None
    min_reports: int | None
    paper: bool


def select_cohort(reports: ReportSet, asked: Selection, recorded: Mapping[str, Any]) -> Cohort:
    """Apply a selection to reports. ``recorded`` joins the cohort's settings."""
    table = Table(reports.table, "The table of reports", unit="row")
    products = ProductFinder(reports, [*asked.target, *asked.comparator, *asked.filters.without_products])
    chosen = _checked(asked, table, products)
    is_target = products.named(chosen.target)
    sieve = Sieve(len(reports), reports.attrition)
    if not is_target.any():
        since = f" by {chosen.filters.end}" if chosen.filters.end else " among those kept"
        raise InputError(f"No target report is left: none names {listed(chosen.target)}{since}.")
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
    if not chosen.comparator:
        products.note_relatives(chosen.target, sieve.kept & ~is_target)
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
    settings = {name: value for name, value in vars(chosen).items() if name != "filters"} | dict(recorded)
    cohort = Cohort.from_arrays(
        reports.events,
        cells,
        counts.T,
        min_reports=chosen.min_reports,
        paper=chosen.paper,
        settings=settings | adjustment.settings(table, rows) | {"companions": companions},
    )
    database = Database.collapse(names, named, events, cohort.cells["stratum"].to_numpy()[cell_of])
    new_terms = reports.events[adjustment.new_terms(table, reports.event_matrix)]
    return replace(
        cohort,
        attrition=sieve.table(),
        notes=(*reports.notes, *products.notes, *cohort.notes),
        case_series=_cases(reports, rows[is_target[rows]], cohort.events),
        database=None if chosen.paper else database.of_events(reports.events.get_indexer(cohort.events)),
        new_terms=tuple(new_terms[cohort.events.get_indexer(new_terms) >= 0]),
    )


def _cases(reports: ReportSet, rows: Any, events: pd.Index) -> Cases:
    # An outcome that no report records is unknown, and must not be shown as a count of 0.
    unrecorded = [name for name in OUTCOMES if name in reports.table and reports.table[name].isna().all()]
    known = [name for name in CASE_COLUMNS if name in reports.table and name not in unrecorded]
    matrix = reports.event_matrix[rows][:, reports.events.get_indexer(events)].T.tocsr()
    table = reports.table[known].take(rows).reset_index(drop=True)
    return Cases(table, matrix.indices.astype(np.int32), matrix.indptr)


def _checked(asked: Selection, table: Table, products: ProductFinder) -> Selection:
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
    dropped = products.spell(list(asked.filters.without_products), "product to drop")
    if both := {*target, *comparator} & set(dropped):
        raise InputError(f"{listed(sorted(both))} cannot be both compared and dropped.")
    return replace(
        asked,
        target=target,
        comparator=comparator,
        target_start=iso_day(asked.target_start, "target_start"),
        continuous=covariate_names(table, asked.continuous),
        min_reports=event_filter(asked.min_reports, asked.paper),
    )


def _product_steps(products: ProductFinder, chosen: Selection) -> Iterator[tuple[Any, str]]:
    target = products.named(chosen.target)
    if chosen.comparator:
        comparator = products.named(chosen.comparator)
        yield ~target & ~comparator, "Names neither target nor comparator"
        yield target & comparator, "Names both target and comparator"
    if dropped := list(chosen.filters.without_products):
        yield ~target & products.named(dropped), f"Comparator report that names {listed(dropped)}"
    if chosen.paper:
        others = products.other_than(chosen.target)
        yield target & products.named(others), "Names the target and another product"
        kinds = {products.kind(name) for name in chosen.target}
        kin = [name for name in others if products.kind(name) in kinds]
        mixed = products.named(kin) & products.named(products.other_than(sorted(kinds)))
        yield mixed, "Names the target's type from another manufacturer, and another product"


def _steps(table: Table, chosen: Selection, is_target: Bools) -> Iterator[tuple[Any, str]]:
    yield from chosen.filters.steps(table)
    if chosen.target_start:
        names = [name for name in ("date", "vaccination_date") if name in table] or ["date"]
        earliest = np.fmin.reduce([table.dates(name).to_numpy() for name in names])
        yield is_target & np.isnat(earliest), "Target report of unknown date"
        early = earliest < np.datetime64(str(chosen.target_start))
        yield is_target & early, f"Target report dated before the target start, {chosen.target_start}"
    for name in chosen.continuous:
        yield table.numbers(name).isna(), f"No value of {name}"
