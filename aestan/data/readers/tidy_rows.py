"""The rows of one tidy or wide table of reports: their columns found, checked and typed."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from aestan.data.reports.details import DETAILS
from aestan.data.table import Source, Table, read_table
from aestan.data.tables import values
from aestan.data.tables.text import counted, distinct, fold, header_key, listed, look_up
from aestan.data.terms import EVENT_ALIASES
from aestan.errors import InputError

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
_NO_ID = (
    "NaN",
    *(spell(word) for word in values.PLACEHOLDERS for spell in (str.lower, str.title, str.upper)),
)
_AGE_UNITS = ("age_unit", "age_units", "age_cod")
_YEARS = r"y|yrs?|years?|year\(s\)|801"  # 801 is the ICH E2B code


@dataclass(frozen=True)
class TypedRows:
    """The typed rows of one table, with its events apart, since a wide row has several."""

    frame: pd.DataFrame
    events: list[Any]
    wide: bool
    notes: list[str]


def read_rows(source: Source, names: dict[str, str]) -> TypedRows:
    """Read one table, given its own names for some of the columns in `ALIASES`."""
    aliases = {role: spellings for role, spellings in ALIASES.items() if role not in names}
    table = read_table(source, list(names.values()), optional=[*aliases, "AE1"], aliases=aliases)
    table = table.renamed({column: role for role, column in names.items()})
    wide = [name for name in table.frame.columns if _WIDE_COLUMN.fullmatch(header_key(name))]
    wide = [] if "event" in table else wide
    for name in () if wide else ("report_id", "product", "event"):
        if table.column(name).isna().all():
            raise InputError(f"{table.name}: column {name!r} is blank in every row.")
    units = list(filter(None, map(table.find, _AGE_UNITS))) if "age" in table else []
    for column in units:
        _refuse_other_age_units(table, column)
    others = table.frame.columns.drop([*wide, *units, "event"], errors="ignore")
    frame = pd.DataFrame({name: _typed(table, name) for name in others}, copy=False)
    notes = list(table.notes)
    events = _wide_events(table, wide, notes) if wide else [_names(table, "event")]
    if "product" in frame:
        notes += _gap_notes(table, "product", frame["product"].array)
    else:
        frame["product"] = pd.Categorical([_NO_PRODUCT] * len(frame))
    if not wide:
        notes += _gap_notes(table, "event", events[0])
    return TypedRows(frame, events, bool(wide), notes)


def _typed(table: Table, name: str) -> Any:
    if name == "report_id":
        return _ids(table)
    if name == "product" or name in DETAILS:
        return _names(table, name)
    if name in ("age", "onset_days"):
        return table.numbers(name).array
    if name in ("date", "vaccination_date"):
        return table.dates(name).array
    if name in ("serious", "died"):
        return table.flags(name).array
    return (table.sex() if name == "sex" else table.typed([name], strict=False)[name]).array


def _names(table: Table, name: str) -> Any:
    return pd.Categorical.from_codes(*distinct(table.column(name)), validate=False)


def _ids(table: Table) -> Any:
    """Refuse a missing id, since all the rows that say NA would become one report."""
    ids = table.column("report_id")
    missing = ids.isna()
    if not pd.api.types.is_numeric_dtype(ids.dtype):
        missing |= ids.isin(_NO_ID)
    table.refuse("report_id", missing, "stands where an id is needed")
    return ids.array


def _placeholders(names: Any) -> Any:
    return look_up(fold(names.categories).isin(values.PLACEHOLDERS), names.codes, False)


def _gap_notes(table: Table, column: str, names: Any) -> list[str]:
    """Count the blank names, and those such as NA that may have been meant as blank."""
    return [
        f"{table.name}: {column} is {what} in {counted(rows.sum(), 'row')} "
        f"({table.unit} {listed(table.frame.index[rows], 5)})."
        for what, rows in (
            ("blank", names.isna()),
            ("a word such as NA, kept as a name,", _placeholders(names)),
        )
        if rows.any()
    ]


def _wide_events(table: Table, columns: list[str], notes: list[str]) -> list[Any]:
    """Return the event columns, without any word that only fills a report's unused ones."""
    events = [_names(table, name) for name in columns]
    labels = pd.Index([label for column in events for label in column.categories], dtype="str")
    where = f"{table.name}: the event columns {listed(columns, 3)}"
    if values.is_missing(labels).all():
        raise InputError(f"{where} are blank in every row.")
    if values.looks_like_flag(labels).all():
        raise InputError(f"{where} hold yes or no. They must hold the names of events.")
    filler = np.array([_placeholders(column) for column in events])
    # R writes NA in every unused cell. In a table that leaves them blank, a lone NA is a name.
    if filler.sum(axis=0).max() > 1 or (filler.any() and not any(column.isna().any() for column in events)):
        notes.append(f"{table.name}: took {counted(filler.sum(), 'event cell')} such as NA as blank.")
        for column, unused in zip(events, filler, strict=True):
            column[unused] = np.nan
    return events


def _refuse_other_age_units(table: Table, column: str) -> None:
    """Refuse ages in months or days, unless their header says that they have been converted."""
    if not re.search("years|yrs", table.headers.get("age", ""), re.IGNORECASE):
        codes, units = distinct(table.column(column))
        other = ~fold(units).str.fullmatch(_YEARS) & ~values.is_missing(units)
        problem = "is not years. Convert the ages to years, and name their column age_years"
        table.refuse(column, look_up(other, codes, False) & table.numbers("age").notna(), problem)
