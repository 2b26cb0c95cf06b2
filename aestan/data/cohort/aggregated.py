"""Reading a long table of counts that are already aggregated."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from aestan.arrays import Ints
from aestan.data.cohort.attrition import attrition_table
from aestan.data.cohort.strata import combination_codes, covariate_names, factor, first_rows
from aestan.data.table import Source, Table, read_table
from aestan.data.tables.text import fold, listed
from aestan.data.tables.values import TOTALS
from aestan.data.terms import EVENT_ALIASES, match_terms
from aestan.errors import InputError, suggest

_COLUMNS = ("event", "group", "count", "reports")
_ALIASES = {"event": EVENT_ALIASES, "group": ("product", "target"), "reports": ("total",)}


@dataclass(frozen=True)
class Counts:
    """A table of counts: its rows (event, cell, count) and its cells (group, size, covariates)."""

    events: Any
    cell: Any
    counts: Any
    target: Any
    reports: Any
    covariates: dict[str, Any]
    attrition: pd.DataFrame
    notes: tuple[str, ...]
    settings: dict[str, Any]


def read_counts(
    source: Source,
    target: list[str],
    comparator: list[str],
    adjust: str | Iterable[str] | None,
    continuous: str | Iterable[str] | None,
) -> Counts:
    """Read and check the table that `Cohort.from_counts` describes."""
    table = read_table(source, _COLUMNS, aliases=_ALIASES)
    events, groups = table.labels("event"), table.labels("group")
    for name, labels in (("event", events), ("group", groups)):
        table.refuse(name, labels.isna(), "stands where a name is needed")
    counts, sizes = (
        table.numbers(name, whole=True, minimum=0, blank=False).to_numpy(dtype=np.int64)
        for name in ("count", "reports")
    )
    table.refuse("count", counts > sizes, "is more than the row's reports")
    strata = {name: _levels(table, name) for name in table.frame.columns.drop(list(_COLUMNS))}
    _refuse_totals(table, "event", events.array, TOTALS)
    _refuse_totals(table, "group", groups.array, TOTALS)
    for name, levels in strata.items():
        _refuse_totals(table, name, levels, (*TOTALS, "all", "overall", "both"))
    cell = combination_codes([groups, *strata.values()], len(table))
    first = first_rows(cell)
    table.refuse("reports", sizes != sizes[first][cell], "differs from earlier rows of its group")
    repeated = pd.DataFrame({"event": events, "cell": cell}).duplicated()
    table.refuse("event", repeated, "has a second row in the same group and stratum")
    _refuse_false_strata(table, strata, events, groups, sizes)
    target, comparator = _sides(table, list(groups.cat.categories), target, comparator)
    used = groups.isin(target + comparator).to_numpy()
    cells = first[used[first]]
    numbers = covariate_names(table, continuous)
    factors = list(strata) if adjust is None else covariate_names(Table(pd.DataFrame(strata)), adjust)
    covariates = {name: strata[name][cells] for name in factors if name not in numbers}
    covariates |= {name: table.numbers(name, blank=False).to_numpy()[cells] for name in numbers}
    total, kept = int(sizes[first].sum()), int(sizes[cells].sum())
    steps = [("Reports counted", 0, total), ("Neither target nor comparator", total - kept, kept)]
    return Counts(
        events.array[used],
        (np.cumsum(used[first]) - 1)[cell[used]],
        counts[used],
        groups.isin(target).to_numpy()[cells],
        sizes[cells],
        covariates,
        attrition_table(steps if kept < total else steps[:1]),
        table.notes,
        {"target": target, "comparator": comparator},
    )


def _levels(table: Table, name: str) -> Any:
    typed = table.sex(name) if name.lower() == "sex" else table.typed([name], strict=False)[name]
    return factor(typed.rename(None))


def _refuse_totals(table: Table, name: str, levels: Any, words: Sequence[str]) -> None:
    """Refuse rows that add up other rows, and so would count their reports twice."""
    if len(levels.categories) > 1:
        totals = fold(levels.categories).isin(words)
        table.refuse(name, totals[levels.codes], "marks a total of other rows. Remove the totals")


def _refuse_false_strata(table: Table, strata: dict[str, Any], events: Any, groups: Any, sizes: Ints) -> None:
    """Refuse a column such as a row number, a percentage or an organ class.

    As a stratum it would count each group's reports once for every value. It is known by this:
    without it, the table still has one size for each cell and one row for each event there.
    """

    def cells(names: Iterable[str]) -> Ints:
        return combination_codes([groups, *(strata[name] for name in names)], len(table))

    def distinct_rows(*columns: Any) -> int:
        return int(combination_codes(columns, len(table)).max()) + 1

    needed = list(strata)
    # A row number makes every true stratum look needless, so the finest columns go first.
    for name in sorted(strata, key=lambda name: -len(strata[name].categories)):
        cell = cells(other for other in needed if other != name)
        if distinct_rows(cell, events) == len(table) and distinct_rows(cell, sizes) == distinct_rows(cell):
            needed.remove(name)
    cell = cells(needed)
    if false := [repr(name) for name in strata if distinct_rows(cell, strata[name]) > distinct_rows(cell)]:
        raise InputError(
            f"{table.name}: every column but {listed(_COLUMNS)} is taken as a stratum of reports, yet "
            f"some describe an event or a row: {listed(false)}. Remove them."
        )


def _sides(
    table: Table, groups: list[str], target: list[str], comparator: list[str]
) -> tuple[list[str], list[str]]:
    if len(groups) < 2:
        raise InputError(f"{table.name} holds one product only, {groups[0]!r}; two are needed.")
    target = target or match_terms(["target", "true", "1"], groups).found
    if not target:
        raise InputError(f"{table.name}: say which of {listed(groups)} is the target.")
    for name in match_terms(target + comparator, groups).missing:
        raise InputError(f"{table.name} has no group {name!r}.{suggest(name, groups)}")
    target, comparator = match_terms(target, groups).found, match_terms(comparator, groups).found
    if both := set(target) & set(comparator):
        raise InputError(f"{listed(sorted(both))} cannot be both target and comparator.")
    return target, comparator or [name for name in groups if name not in target]
