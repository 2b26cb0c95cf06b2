"""The rows of one tidy or wide table of reports: their columns found, checked and typed."""

import re
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from aestan.arrays import Floats
from aestan.data.codes import ValueMap, translate
from aestan.data.readers import exports
from aestan.data.readers.ages import AGE_UNITS, years_per
from aestan.data.readers.lists import split_cells
from aestan.data.reports import links
from aestan.data.reports.details import DETAILS
from aestan.data.table import Source, Table, read_table
from aestan.data.tables import values
from aestan.data.tables.text import distinct, fold, header_key, look_up, tallied
from aestan.data.terms import EVENT_ALIASES
from aestan.errors import InputError, suggest
from aestan.wording import counted, listed

ALIASES: dict[str, tuple[str, ...]] = {
    "report_id": ("vaers_id", "case_id", "primaryid", "report_number", "safetyreportid"),
    "product": ("vaccine", "drug", "vax_type", "drugname", "medicine", "suspected_drug"),
    "event": EVENT_ALIASES,
    "age": ("age_yrs", "age_years"),
    "sex": ("gender",),
    "date": ("recvdate", "report_date", "date_received"),
    exports.VERSION_DATE: (),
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
    *("NaN", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!"),
    *(spell(word) for word in values.PLACEHOLDERS for spell in (str.lower, str.title, str.upper)),
)
_AGE_UNITS = ("age_unit", "age_units", "age_cod")
NO_LISTS = "none"


@dataclass(frozen=True)
class TypedRows:
    """The typed rows of one table. Its products and events are apart, since a row may have several.

    Each of those is a pair: positions in ``frame``, and the name that goes with each.
    """

    frame: pd.DataFrame
    products: links.Pairs
    events: list[links.Pairs]
    wide: bool
    split: bool
    notes: list[str]


def holds_reports(table: Table) -> bool:
    """Say whether a table lists events: in the tidy or the wide layout, or as a known export."""
    wide = any(_WIDE_COLUMN.fullmatch(header_key(name)) for name in table.frame.columns)
    return wide or any(name in table for name in ("event", *EVENT_ALIASES)) or bool(exports.recognise(table))


def read_rows(source: Source, names: dict[str, str], separator: str | None, value_map: ValueMap) -> TypedRows:
    """Read one table, given its own names for some of the columns in `ALIASES`."""
    hints = [*ALIASES, *chain(*ALIASES.values()), "AE1", *exports.HEADERS]
    table = value_map.apply(read_table(source, list(names.values()), hints=hints))
    export = exports.recognise(table)
    if export:
        table = export.standardise(table, names, value_map)
    else:
        table = table.renamed({column: role for role, column in names.items()})
    table = table.recognised(ALIASES)
    wide = [name for name in table.frame.columns if _WIDE_COLUMN.fullmatch(header_key(name))]
    wide = [] if "event" in table else wide
    for name in () if wide else ("report_id", "product", "event"):
        _refuse_unfilled(table, name)
    unit = next(filter(None, map(table.find, _AGE_UNITS)), None) if "age" in table else None
    others = table.frame.columns.drop([*wide, unit, "product", "event"], errors="ignore")
    frame = pd.DataFrame(
        {name: _typed(table, name) for name in others}, pd.RangeIndex(len(table)), copy=False
    )
    notes = list(table.notes)
    if unit and not re.search("years|yrs", table.headers["age"], re.IGNORECASE):
        frame["age"] = _in_years(table, unit, frame["age"].to_numpy(), notes, declared=bool(export))

    def named(column: str) -> links.Pairs:
        if separator is None and export and export.separator:
            pairs = export.names(table, column)
        elif separator in (None, NO_LISTS):
            pairs = np.arange(len(table)), _names(table, column)
        else:
            pairs = split_cells(table, column, re.escape(str(separator)))
        notes.extend(_gap_notes(table, column, *pairs))
        return pairs

    rows = np.arange(len(table))
    products = named("product") if "product" in table else (rows, pd.Categorical([_NO_PRODUCT] * len(rows)))
    events = [(rows, column) for column in _wide_events(table, wide, notes)] if wide else [named("event")]
    return TypedRows(
        frame, products, events, bool(wide), bool(separator or (export and export.separator)), notes
    )


def _refuse_unfilled(table: Table, column: str) -> None:
    if column not in table:
        known = list(table.frame.columns)
        raise InputError(
            f"{table.name} has no column {column!r}.{suggest(column, known)} Its columns are: "
            f"{listed(known, 20)}. Name it with --column {column}=NAME."
        )
    cells, header = table.column(column).dropna(), table.headers.get(column, column)
    if cells.empty:
        raise InputError(f"{table.name}: column {header!r} is blank in every row.")
    if all(fold(distinct(part)[1]).isin(values.PLACEHOLDERS).all() for part in (cells[:1], cells)):
        raise InputError(f"{table.name}: column {header!r} is {cells.iloc[0]!r} or blank in every row.")


def _in_years(table: Table, unit: str, ages: Floats, notes: list[str], *, declared: bool) -> Floats:
    """Convert ages by their units. An export always states the unit; elsewhere none means years."""
    codes, units = distinct(table.column(unit))
    if declared:
        known = translate(table, unit, AGE_UNITS, notes)
        years = ages * look_up(years_per(known.categories), known.codes, np.nan)
        if lost := int((np.isnan(years) & ~np.isnan(ages)).sum()):
            notes.append(table.note(f"took {counted(lost, 'age')} with no known unit as unknown"))
        return years.round(6)
    lengths = look_up(np.where(values.is_missing(units), 1, years_per(units)), codes, 1)
    strange = np.isnan(lengths) & ~np.isnan(ages)
    terms = tallied(units[codes[strange]])
    table.refuse(unit, strange, f"is not a unit of age. Give --value-map a unit, such as months, for {terms}")
    return np.where(lengths == 1, ages, (ages * lengths).round(6))


def _typed(table: Table, name: str) -> Any:
    if name == "report_id":
        return _ids(table)
    if name in DETAILS:
        return _names(table, name)
    if name in ("age", "onset_days"):
        return table.numbers(name).array
    if name in ("date", "vaccination_date", exports.VERSION_DATE):
        return table.dates(name).array
    if name == "foreign" and values.looks_like_flag(distinct(table.column(name))[1]).all():
        return table.flags(name).array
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


def _gap_notes(table: Table, column: str, rows: Any, names: Any) -> list[str]:
    """Count the rows with no name, and those with one such as NA that may have been meant as blank."""
    blank = np.ones(len(table), dtype=bool)
    blank[rows[names.codes >= 0]] = False
    return [
        table.note(f"{column} is {what} in {counted(len(lines), 'row')} ({table.unit} {listed(lines, 5)})")
        for what, lines in (
            ("blank", table.frame.index[blank]),
            ("a word such as NA, kept as a name,", table.frame.index[rows[_placeholders(names)]]),
        )
        if len(lines)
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
        notes.append(table.note(f"took {counted(filler.sum(), 'event cell')} such as NA as blank"))
        for column, unused in zip(events, filler, strict=True):
            column[unused] = np.nan
    return events
