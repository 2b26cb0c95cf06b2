"""Lists and groups of event terms: negative controls, organ classes, custom pools."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from aestan.data.inputs import record_read
from aestan.data.table import Source, Table, read_table
from aestan.data.tables.decoding import decode
from aestan.data.tables.text import fold
from aestan.errors import InputError, suggest
from aestan.wording import counted, listed

EVENT_ALIASES = ("pt", "pt_name", "preferred_term", "term", "adverse_event", "reaction", "symptom")
_ALIASES = {"event": EVENT_ALIASES, "group": ("soc", "soc_name", "class", "body_system")}
_MDHIER_FIELDS = 12
_PT_NAME, _HLGT_NAME, _SOC_NAME, _PRIMARY_FLAG = 4, 6, 7, 11


class TermMatch(NamedTuple):
    """Terms looked up among known labels.

    Attributes
    ----------
    found : list of str
        The known labels that were asked for, in their own spelling, once each.
    missing : list of str
        The terms that match none.
    """

    found: list[str]
    missing: list[str]


def term_positions(terms: Iterable[str], known: Iterable[str]) -> list[int]:
    """Return each term's position in ``known``, or -1, ignoring case and spacing."""
    terms, known = list(terms), list(known)
    exact = {label: position for position, label in enumerate(known)}
    loose = {key: position for position, key in enumerate(fold(known))}
    return [exact.get(term, loose.get(key, -1)) for term, key in zip(terms, fold(terms), strict=True)]


def match_terms(terms: Iterable[str], known: Iterable[str]) -> TermMatch:
    """Look terms up among known labels, ignoring case and spacing."""
    terms, known = [terms] if isinstance(terms, str) else list(terms), list(known)
    positions = term_positions(terms, known)
    found = dict.fromkeys(known[at] for at in positions if at >= 0)
    missing = dict.fromkeys(term for term, at in zip(terms, positions, strict=True) if at < 0)
    return TermMatch(list(found), list(missing))


def not_found_notes(terms: list[str], known: Iterable[str], purpose: str) -> list[str]:
    """Name the terms that no report has, with a likely spelling of the first."""
    if not terms:
        return []
    hint = suggest(terms[0], list(known))
    return [f"No report has {counted(len(terms), 'term')} {purpose}: {listed(terms)}.{hint}"]


def read_controls(source: Source | Iterable[str]) -> list[str]:
    """Read a list of terms, such as negative controls.

    Parameters
    ----------
    source : path, pandas.DataFrame or iterable of str
        A table with a column ``event``, or the terms themselves.

    Returns
    -------
    list of str
        Each term once, in the order given.
    """
    if not isinstance(source, str | os.PathLike | pd.DataFrame):
        source = pd.DataFrame({"event": list(source)})
    table = read_table(source, ["event"], aliases=_ALIASES)
    return list(table.labels("event").dropna().unique())


def read_groups(
    source: Source | Mapping[str, str | Iterable[str]], primary_only: bool = True
) -> pd.DataFrame:
    """Read which events belong to which groups.

    Parameters
    ----------
    source : path, pandas.DataFrame or mapping
        A table with columns ``event`` and ``group``; a mapping from each group to a list of its
        events, or from each event to its one group; or MedDRA's ``mdhier.asc``.
    primary_only : bool
        For ``mdhier.asc``: give each term its primary system organ class only.

    Returns
    -------
    pandas.DataFrame
        Sorted, distinct rows of ``event`` and ``group``.
    """
    return read_noted_groups(source, primary_only)[0]


def read_noted_groups(
    source: Source | Mapping[str, str | Iterable[str]], primary_only: bool = True, extra: Sequence[str] = ()
) -> tuple[pd.DataFrame, list[str]]:
    """Return what `read_groups` does, with any of the ``extra`` columns, and notes on what was set aside."""
    if isinstance(source, Mapping):
        table = _mapping_table(source)
    elif not isinstance(source, pd.DataFrame) and Path(source).suffix.lower() == ".asc":
        table = read_hierarchy(Path(source), primary_only)
    else:
        table = read_table(source, ["event", "group"], optional=extra, aliases=_ALIASES)
    pairs = pd.DataFrame({name: table.labels(name) for name in ("event", "group", *extra) if name in table})
    notes, blank = list(table.notes), pairs[["event", "group"]].isna().any(axis=1)
    if blank.any():
        notes.append(table.note(f"skipped {counted(int(blank.sum()), 'row')} with no event or no group"))
    pairs = pairs[~blank].drop_duplicates().sort_values(["group", "event"]).astype("str")
    return pairs.reset_index(drop=True), notes


def _mapping_table(groups: Mapping[str, str | Iterable[str]]) -> Table:
    if all(isinstance(value, str) for value in groups.values()):
        rows = list(groups.items())
    else:
        rows = [
            (event, group)
            for group, events in groups.items()
            for event in ([events] if isinstance(events, str) else events)
        ]
    frame = pd.DataFrame(rows, columns=["event", "group"])
    return read_table(frame, ["event", "group"], name="the groups")


def read_hierarchy(path: Path, primary_only: bool = True) -> Table:
    """Read MedDRA's ``mdhier.asc`` as ``event``, its organ class ``group``, and its ``hlgt``."""
    try:
        text, notes = decode(path.read_bytes(), path)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    record_read(path)
    rows = []
    for number, line in enumerate(text.splitlines(), start=1):
        fields = line.split("$")
        if not line.strip():
            continue
        if len(fields) < _MDHIER_FIELDS:
            raise InputError(
                f"{path}, line {number}: {counted(len(fields), 'field')} where MedDRA's "
                f"mdhier.asc has {_MDHIER_FIELDS}."
            )
        if not primary_only or fields[_PRIMARY_FLAG].strip().upper() == "Y":
            rows.append((fields[_PT_NAME], fields[_SOC_NAME], fields[_HLGT_NAME]))
    frame = pd.DataFrame(rows, columns=["event", "group", "hlgt"])
    table = read_table(frame, ["event", "group"], name=str(path))
    return replace(table, notes=(*(f"{path.name}: {note}." for note in notes), *table.notes))
