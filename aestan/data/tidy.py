"""Reading reports from a tidy table (a row for each event) or a wide one (a row a report)."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from aestan.data.assembly import COMPLETE, assemble, plausible_ages
from aestan.data.attrition import Sieve
from aestan.data.details import DETAILS
from aestan.data.export import read_snapshot
from aestan.data.reports import Reports
from aestan.data.strata import first_rows
from aestan.data.table import Source, Table, read_table
from aestan.data.terms import EVENT_ALIASES
from aestan.data.text import counted, distinct, header_key, listed, merge_spellings
from aestan.errors import InputError, suggest

ALIASES: dict[str, tuple[str, ...]] = {
    "report_id": ("vaers_id", "case_id", "primaryid", "report_number", "safetyreportid"),
    "product": ("vaccine", "drug", "vax_type", "drugname", "medicine", "suspected_drug"),
    "event": EVENT_ALIASES,
    "age": ("age_yrs", "age_years"),
    "sex": ("gender",),
    "date": ("recvdate", "report_date", "date_received"),
    "onset_days": ("numdays", "days_to_onset"),
    "serious": (),
    "died": ("death", "fatal"),
    "vaccination_date": ("vax_date",),
    "manufacturer": ("vax_manu",),
    "product_name": ("vax_name",),
    "dose": ("vax_dose_series",),
}
_WIDE_COLUMN = re.compile(r"(ae|event|symptom|reaction|pt)\d+")
_NO_PRODUCT = "unspecified"
_MOST_CONFLICTS = 0.1


@dataclass(frozen=True)
class _Rows:
    """The typed rows of one table, with its events apart, since a wide row has several."""

    frame: pd.DataFrame
    events: list[Any]
    wide: bool
    notes: list[str]


def read_tables(sources: Sequence[Source], names: dict[str, str], keep_incomplete: bool) -> Reports:
    """Read the tables that `read_reports` describes, given their names for some columns."""
    for role in names.keys() - ALIASES.keys():
        raise InputError(
            f"{role!r} is not a column that can be named.{suggest(role, list(ALIASES))} "
            f"Those are: {listed(ALIASES, 20)}."
        )
    if len(sources) == 1 and not names and (stored := read_snapshot(sources[0])) is not None:
        return stored
    parts = [_read_rows(one, names) for one in sources]
    if len(parts) > 1 and not all("report_id" in part.frame for part in parts):
        raise InputError("Several tables can be read together only if each has a 'report_id'.")
    frame = _stack([part.frame for part in parts])
    notes = [note for part in parts for note in part.notes]
    row_report, table = _report_table(frame, notes)
    starts = np.cumsum([0, *(len(part.frame) for part in parts)])
    spans = [row_report[a:b] for a, b, p in zip(starts, starts[1:], parts, strict=False) for _ in p.events]
    events = union_categoricals([column for part in parts for column in part.events])
    return assemble(
        table,
        (row_report, frame["product"].array),
        (np.concatenate(spans), events),
        Sieve(len(table)),
        notes,
        details=frame[[name for name in DETAILS if name in frame]],
        needs=() if keep_incomplete else ("product",) if parts[0].wide else COMPLETE,
    )


def _read_rows(source: Source, names: dict[str, str]) -> _Rows:
    aliases = {role: spellings for role, spellings in ALIASES.items() if role not in names}
    table = read_table(source, list(names.values()), optional=[*aliases, "AE1"], aliases=aliases)
    table = table.renamed({column: role for role, column in names.items()})
    wide = [name for name in table.frame.columns if _WIDE_COLUMN.fullmatch(header_key(name))]
    wide = [] if "event" in table else wide
    notes = list(table.notes)
    for name in () if wide else ("report_id", "product", "event"):
        if table.column(name).isna().all():
            raise InputError(f"{table.name}: column {name!r} is blank in every row.")
    if wide and table.frame[wide].isna().all(axis=None):
        raise InputError(f"{table.name}: the event columns {listed(wide, 3)} are blank in every row.")
    for name in ("product", "event"):
        if name in table and (blank := table.column(name).isna()).any():
            lines = f"{table.unit} {listed(table.frame.index[blank], 5)}"
            notes.append(f"{table.name}: {name} is blank in {counted(blank.sum(), 'row')} ({lines}).")
    if "report_id" in table:
        table.refuse("report_id", table.column("report_id").isna(), "stands where an id is needed")
    others = table.frame.columns.drop([*wide, "event"], errors="ignore")
    frame = pd.DataFrame({name: _typed(table, name).array for name in others}, copy=False)
    if "product" not in frame:
        frame["product"] = pd.Categorical([_NO_PRODUCT] * len(frame))
    events = [_categories(table, name).array for name in wide or ["event"]]
    return _Rows(frame, events, bool(wide), notes)


def _categories(table: Table, name: str) -> "pd.Series[Any]":
    return pd.Series(pd.Categorical.from_codes(*distinct(table.column(name)), validate=False))


def _typed(table: Table, name: str) -> "pd.Series[Any]":
    if name == "report_id":
        return table.column(name)
    if name == "product" or name in DETAILS:
        return _categories(table, name)
    if name in ("age", "onset_days"):
        return table.numbers(name)
    if name in ("date", "vaccination_date"):
        return table.dates(name)
    if name in ("serious", "died"):
        return table.flags(name)
    return table.sex() if name == "sex" else table.typed([name], strict=False)[name]


def _stack(frames: list[pd.DataFrame]) -> pd.DataFrame:
    """Join tables end to end. Columns of text, or of mixed types, become categories."""
    if len(frames) == 1:
        return frames[0]
    spelling = {header_key(name): name for frame in reversed(frames) for name in frame.columns}
    frames = [frame.rename(columns=lambda name: spelling[header_key(name)]) for frame in frames]
    frames = [f.assign(report_id=Table(f).text("report_id")) for f in frames]
    table = Table(pd.concat(frames, ignore_index=True))
    for name, column in table.frame.items():
        if name != "report_id" and pd.api.types.is_string_dtype(column.dtype):
            table.frame[name] = Table(column.astype("str").to_frame()).labels(str(name))
    return table.frame


def _report_table(frame: pd.DataFrame, notes: list[str]) -> tuple[Any, pd.DataFrame]:
    """Return each row's report, and a table with one row a report."""
    if "report_id" in frame:
        row_report, ids = _report_ids(frame["report_id"])
    else:
        row_report, ids = np.arange(len(frame)), pd.RangeIndex(1, len(frame) + 1).astype("str")
    table, first = pd.DataFrame({"report_id": ids}), first_rows(row_report)
    for name in frame.columns.drop(["report_id", "product", *DETAILS], errors="ignore"):
        column, conflicts = _per_report(frame[name], row_report, first)
        if name not in ALIASES and conflicts > _MOST_CONFLICTS * len(table):
            notes.append(f"Column {name!r} varies within reports, so it is not kept.")
            continue
        if conflicts:
            notes.append(f"The rows of {counted(conflicts, 'report')} disagree on {name}, taken as unknown.")
        table[name] = column
    if "age" in table:
        table["age"] = plausible_ages(table["age"].to_numpy(), notes)
    return row_report, table


def _report_ids(column: "pd.Series[Any]") -> tuple[Any, pd.Index]:
    codes, ids = distinct(column)
    if isinstance(column.dtype, pd.CategoricalDtype) or not ids.str.isdigit().all():
        if (rounded := ids.str.fullmatch(r"\d[.,]\d+[eE]\+\d+")).any():
            raise InputError(
                f"The report id {ids[rounded][0]!r} was rounded by a spreadsheet, which merges "
                "reports. Save the ids as text."
            )
        if ids.str.fullmatch(r"\d+(?:\.0)?").all():
            ids = ids.str.removesuffix(".0")
        merged = merge_spellings(codes, ids)
        codes, order = pd.factorize(merged.codes)
        ids = merged.categories[order]
    if ids.str.startswith("0").any():
        bare = ids.str.lstrip("0")
        if bare.has_duplicates:
            twins = ids[bare == bare[bare.duplicated()][0]]
            raise InputError(
                f"The report ids {twins[0]!r} and {twins[1]!r} differ only in leading zeros, so "
                "they may be one report or two. Write each id in one way."
            )
    return codes, ids


def _per_report(column: "pd.Series[Any]", row_report: Any, first: Any) -> tuple[Any, int]:
    """Return one value a report, and the number of reports whose rows cannot be reconciled."""
    codes, levels = pd.factorize(column, sort=column.name in ALIASES)
    if column.name == "sex":
        codes = np.where(column == "U", -1, codes)
    if (codes[first][row_report] == codes).all():
        return column.array.take(first), 0
    low, high = np.full(len(first), len(levels)), np.full(len(first), -1)
    np.minimum.at(low, row_report, np.where(codes < 0, len(levels), codes))
    np.maximum.at(high, row_report, codes)
    conflict = np.zeros(len(first), dtype=bool)
    if column.name in ("date", "vaccination_date", "onset_days"):
        high = np.where(high < 0, -1, low)
    elif column.name not in ("serious", "died"):
        conflict = low < high
    values = levels.array.take(np.where(conflict, -1, high), allow_fill=True)
    return values, int(conflict.sum())
