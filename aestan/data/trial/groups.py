"""Events of special interest: which of a trial's events belong to each group."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from aestan.arrays import Bools, Ints
from aestan.data.table import Source, Table, read_table
from aestan.data.tables.text import fold, listed
from aestan.data.tables.values import looks_like_flag
from aestan.data.terms import EVENT_ALIASES, read_groups
from aestan.data.trial.adam_columns import Log, says_yes
from aestan.errors import InputError

type GroupSource = Source | Mapping[str, str | Iterable[str]]
SEVERE = 3  # the least grade that counts as severe
MOST_GROUPS = 200
_UNNAMED = "Special interest"
_ALIASES = {"event": (*EVENT_ALIASES, "AEDECOD"), "group": ("aesi", "smq", "smq_name", "query", "category")}


def group_sources(group: GroupSource | Sequence[GroupSource] | None) -> list[GroupSource]:
    """Return one source or several as a list, in which only a column's name is still text."""
    if group is None:
        return []
    several = [group] if isinstance(group, str | os.PathLike | pd.DataFrame | Mapping) else list(group)
    return [Path(each) if isinstance(each, str) and _names_a_file(each) else each for each in several]


def read_event_groups(
    sources: list[GroupSource], listing: Table, events: pd.DataFrame, event_of_row: Ints, log: Log
) -> dict[str, Bools]:
    """Return each group's events: the user's groups, then serious, severe and related ones where recorded."""
    groups: dict[str, Bools] = {}
    for source in sources:
        if isinstance(source, str):
            found = {
                name: np.bincount(event_of_row, rows, len(events)) > 0
                for name, rows in _from_column(listing, source, log).items()
            }
        else:
            found = _from_terms(source, events["term"], log)
        if repeated := groups.keys() & found.keys():
            raise InputError(f"The group {min(repeated)!r} is defined twice.")
        groups |= found
    standard = {
        "Serious": events.get("serious"),
        "Severe": events["grade"] >= SEVERE if "grade" in events else None,
        "Related": events.get("related"),
    }
    return groups | {
        name: marked.to_numpy(bool)
        for name, marked in standard.items()
        if marked is not None and name not in groups
    }


def _names_a_file(text: str) -> bool:
    return bool(Path(text).suffix) or len(Path(text).parts) > 1 or Path(text).is_file()


def _from_column(listing: Table, column: str, log: Log) -> dict[str, Bools]:
    """A column of names, such as CQ01NAM, gives a group for each; a flag gives one."""
    labels = listing.labels(column)
    names = labels.cat.categories
    if names.empty:
        log.notes.append(f"No event that is counted has a value of {column}.")
    if looks_like_flag(names).all():
        return {column: says_yes(listing, column)}
    _refuse_too_many(len(names), column)
    return {name: (labels == name).to_numpy() for name in names}


def _from_terms(source: GroupSource, terms: pd.Series[str], log: Log) -> dict[str, Bools]:
    pairs = _pairs(source, log)
    _refuse_too_many(pairs["group"].nunique(), "The table of groups")
    codes, known = pd.factorize(fold(terms))
    wanted = fold(pairs["event"])
    absent = pairs["event"][~wanted.isin(known)].unique()
    if len(absent):
        log.notes.append(f"Terms of the groups that no event has: {len(absent):,} ({listed(absent, 5)}).")
    return {name: known.isin(wanted[pairs["group"] == name])[codes] for name in pairs["group"].unique()}


def _pairs(source: GroupSource, log: Log) -> pd.DataFrame:
    """Return rows of ``event`` and ``group``. A plain list of terms is one group, named after its file."""
    if isinstance(source, Mapping):
        return read_groups(source)
    if not isinstance(source, pd.DataFrame) and Path(source).suffix.lower() == ".asc":
        return read_groups(source)
    table = read_table(source, ["event"], optional=["group"], aliases=_ALIASES)
    log.notes += table.notes
    pairs = pd.DataFrame({"event": table.labels("event").astype("str")})
    if "group" in table:
        table.refuse("group", table.text("group").isna(), "stands where a group is needed. Fill in every row")
        pairs["group"] = table.labels("group").astype("str")
    else:
        pairs["group"] = _UNNAMED if isinstance(source, pd.DataFrame) else Path(source).name.split(".")[0]
        if unused := [column for column in table.frame if column != "event"]:
            log.notes.append(table.note(f"is one group, as no column is called group: {listed(unused)}"))
    log.count(pairs["event"].isna(), "Rows of the table of groups with no term")
    return pairs.dropna()


def _refuse_too_many(groups: int, where: str) -> None:
    if groups > MOST_GROUPS:
        raise InputError(f"{where} has {groups:,} groups of events; the limit is {MOST_GROUPS}.")
