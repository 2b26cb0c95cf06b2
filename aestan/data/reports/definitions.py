"""New events made from terms: plain pools, and case definitions."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from aestan.arrays import Ints
from aestan.data.cohort.strata import as_names
from aestan.data.reports import links
from aestan.data.reports.report_set import ReportSet
from aestan.data.table import Source
from aestan.data.terms import match_terms, not_found_notes, read_noted_groups, term_positions
from aestan.errors import InputError
from aestan.wording import counted, joined, listed

_NONE_OF = "not"


@dataclass(frozen=True)
class CaseDefinition:
    """An event made from terms: one of these, and one of those, but none of these.

    Attributes
    ----------
    all_of : list of list of str
        A case has at least one term of each list. A lone term may stand for its list.
    none_of : list of str
        A case has none of these.
    keeps_terms : bool
        Whether the terms of ``all_of`` stay as events beside it.
    """

    all_of: Sequence[Sequence[str]]
    none_of: Sequence[str] = ()
    keeps_terms: bool = True

    def __post_init__(self) -> None:
        parts = [self.all_of] if isinstance(self.all_of, str) else self.all_of
        object.__setattr__(self, "all_of", tuple(tuple(as_names(part)) for part in parts))
        object.__setattr__(self, "none_of", tuple(as_names(self.none_of)))
        if not self.all_of or not all(self.all_of):
            raise InputError(f"A case definition needs a term in each part, got {self.all_of!r}.")
        if both := match_terms(self.none_of, self.terms).found:
            raise InputError(f"A case definition cannot both ask for and rule out {listed(both)}.")

    @property
    def terms(self) -> list[str]:
        """The terms that can make a case."""
        return list(dict.fromkeys(term for part in self.all_of for term in part))

    def __str__(self) -> str:
        needed = "; and ".join(joined(part, "or") for part in self.all_of)
        return needed + (f"; but not {joined(self.none_of, 'or')}" if self.none_of else "")


type Pools = Source | Mapping[str, str | Iterable[str] | CaseDefinition]


def read_definitions(source: Pools) -> tuple[dict[str, CaseDefinition], list[str]]:
    """Return the definition of each new event, and notes on what was set aside."""
    definitions: dict[str, CaseDefinition] = {}
    plain: Source | dict[str, list[str]]
    if isinstance(source, Mapping):
        definitions = {name: own for name, own in source.items() if isinstance(own, CaseDefinition)}
        plain = {name: _terms(name, own) for name, own in source.items() if name not in definitions}
        if definitions and not plain:
            return definitions, []
    else:
        plain = source
    rows, notes = read_noted_groups(plain, extra=["part"])
    for group, own in rows.groupby("group"):
        definitions[str(group)] = _from_rows(str(group), own)
    return definitions, notes


def _terms(group: str, terms: Any) -> list[str]:
    if isinstance(terms, Mapping):
        raise InputError(f"Give {group!r} a list of terms, or a CaseDefinition(all_of, none_of).")
    return as_names(terms)


def _from_rows(group: str, rows: pd.DataFrame) -> CaseDefinition:
    if "part" not in rows or rows["part"].isna().all():
        return CaseDefinition([list(rows["event"])], keeps_terms=False)
    parts = rows["part"].fillna("").str.lower()
    if (odd := ~parts.str.fullmatch(rf"[1-9]\d*|{_NONE_OF}")).any():
        raise InputError(
            f"In the group {group!r}, the part of {rows['event'][odd].iloc[0]!r} must be 1, 2 and so on for "
            f"each set of terms needed, or {_NONE_OF}; got {parts[odd].iloc[0]!r}."
        )
    terms = {part: list(own) for part, own in rows["event"].groupby(parts)}
    ruled_out = terms.pop(_NONE_OF, [])
    if not terms:
        raise InputError(f"The group {group!r} only rules terms out. Give it a term in part 1.")
    return CaseDefinition(list(terms.values()), ruled_out)


def _cases(reports: ReportSet, definitions: Mapping[str, CaseDefinition]) -> tuple[list[Ints], Ints]:
    """Return the rows that meet each definition, and the positions of the events that they replace."""
    terms = list({term for own in definitions.values() for term in (*own.terms, *own.none_of)})
    position = dict(zip(terms, term_positions(terms, reports.events), strict=True))
    by_event = reports.event_matrix.tocsc()

    def having(part: Iterable[str]) -> Any:
        found = np.zeros(len(reports), dtype=bool)
        found[by_event[:, [position[term] for term in part if position[term] >= 0]].indices] = True
        return found

    cases: list[Ints] = [
        np.flatnonzero(np.all([~having(own.none_of), *map(having, own.all_of)], axis=0))
        for own in definitions.values()
    ]
    replaced = [position[term] for own in definitions.values() if not own.keeps_terms for term in own.terms]
    return cases, np.array(replaced, dtype=int)


def pooled[R: ReportSet](reports: R, definitions: Mapping[str, CaseDefinition]) -> R:
    """Return the same reports with an event for each definition that any of them meets."""
    cases, replaced = _cases(reports, definitions)
    old = reports.event_matrix
    stays = ~np.isin(old.indices, replaced, kind="table")
    rows = np.concatenate([links.entry_rows(old)[stays], *cases])
    new = np.repeat(np.arange(len(cases)) + len(reports.events), list(map(len, cases)))
    pairs = rows, np.concatenate([old.indices[stays], new])
    matrix, events, _ = links.linked(pairs, [*reports.events, *definitions], len(reports))
    return replace(reports, events=events, event_matrix=matrix)


def pooling_notes(reports: ReportSet, definitions: Mapping[str, CaseDefinition]) -> list[str]:
    """Check definitions against the reports' terms, and say what they come to."""
    terms = [term for own in definitions.values() for term in (*own.terms, *own.none_of)]
    found, missing = match_terms(terms, reports.events)
    if not found:
        raise InputError(f"No term to pool is in the reports: {listed(missing)}.")
    notes = not_found_notes(missing, reports.events, "to pool")
    beside = {name: own for name, own in definitions.items() if own.keeps_terms}
    if clash := match_terms(beside, reports.events).found:
        raise InputError(f"{clash[0]!r} is already an event. Give its case definition another name.")
    absent = set(missing)
    pools = {name: set(own.terms) - absent for name, own in definitions.items() if name not in beside}
    if merged := set().union(*pools.values()):
        notes.append(f"Pooled {counted(len(merged), 'term')} into {listed(n for n in pools if pools[n])}.")
    for (name, own), cases in zip(beside.items(), _cases(reports, beside)[0] if beside else [], strict=True):
        notes.append(f"{name} is {own}. Of the reports read, {len(cases):,} met that.")
    return notes
