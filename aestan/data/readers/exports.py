"""The tables that the agencies' web pages give, each declared by its columns, lists, units and codes."""

import unicodedata
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from aestan.data.codes import ValueMap, translate
from aestan.data.readers.countries import country_codes, outside_us
from aestan.data.readers.lists import split_cells
from aestan.data.table import Table
from aestan.data.tables.text import distinct, header_key, look_up, recode
from aestan.data.tables.values import is_missing
from aestan.wording import counted

VERSION_DATE = "version_date"
"""The day on which a report took its present form, where that is not the day when it first came."""
Cells = dict[str, Any]
"""Columns under aestan's own names."""


@dataclass(frozen=True)
class Export:
    """One known layout.

    Attributes
    ----------
    name : str
        What the notes call it.
    signature : tuple of str
        The headers by which it is recognised.
    columns : mapping
        The headers of each of aestan's columns. Of several, a row takes the first that is filled.
    finish : callable
        Derives the columns that no one header holds, given the table under the new names.
    codes : mapping
        The meaning of each standard term, by column.
    separator : str, optional
        The pattern between the items of a list.
    items : mapping
        The pattern of an item, by column. Its first group that is filled is the name.
    """

    name: str
    signature: tuple[str, ...]
    columns: Mapping[str, tuple[str, ...]]
    finish: Callable[[Table, ValueMap, list[str]], Table]
    codes: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    separator: str | None = None
    items: Mapping[str, str] = field(default_factory=dict)

    def standardise(self, table: Table, named: Mapping[str, str], value_map: ValueMap) -> Table:
        """Return the table under aestan's names and in plain words, but for the columns in ``named``."""
        own = {role: _headers(table, names) for role, names in self.columns.items()}
        claimed = {header for headers in own.values() for header in headers}
        chosen = {role: str(table.column(header).name) for role, header in named.items()}
        own = {
            role: [chosen[role]] if role in chosen else headers
            for role, headers in own.items()
            # A column that the user has named, or has added under aestan's name, comes first.
            if headers
            and (chosen[role] in headers if role in chosen else table.find(role) in (None, *claimed))
        }
        if "age" not in own:
            own.pop("age_unit", None)
        for first, *others in own.values():
            for other in others:
                table = _with(table, {first: _filled(table, first).fillna(_filled(table, other))})
        renames = {headers[0]: role for role, headers in own.items()}
        table = table.renamed(renames | {header: role for role, header in chosen.items()})
        notes = [table.note(f"read as {self.name}")]
        coded = {role: translate(table, role, self.codes[role], notes) for role in own if role in self.codes}
        table = self.finish(_with(table, coded), value_map, notes)
        return replace(table, notes=(*table.notes, *notes))

    def names(self, table: Table, column: str) -> tuple[Any, Any]:
        """Return the row and the name of each item in a column of lists."""
        assert self.separator is not None
        if column not in self.items:
            return split_cells(table, column, self.separator)
        rows, items, parts = _items(table, column, self.separator, self.items[column])
        codes, names = pd.factorize(parts.bfill(axis=1).iloc[:, 0].str.strip())
        return rows, pd.Categorical.from_codes(recode(items.codes, codes), names)


def _key(header: str) -> str:
    """Return a header's key, without the key to its cells in brackets, or a path such as ``patient.``."""
    return header_key(unicodedata.normalize("NFKC", header).partition(" (")[0].rpartition(".")[2])


def _headers(table: Table, names: Iterable[str]) -> list[str]:
    return [header for name in names for header in table.frame.columns if _key(header) == _key(name)]


def _with(table: Table, cells: Cells, without: Iterable[str] = ()) -> Table:
    return replace(table, frame=table.frame.drop(columns=list(without), errors="ignore").assign(**cells))


def _filled(table: Table, column: str) -> "pd.Series[str]":
    codes, values = distinct(table.column(column))
    return table.text(column).mask(look_up(is_missing(values) & (values != "NA"), codes, True))


def _items(table: Table, column: str, separator: str, pattern: str) -> tuple[Any, Any, pd.DataFrame]:
    """Return each item's row and text, and the parts of each distinct text."""
    rows, items = split_cells(table, column, separator)
    plain = items.categories.str.replace("\xa0", " ").str.replace(" [\u2013\u2014] ", " - ", regex=True)
    parts = plain.to_series().str.extract(f"^(?:{pattern})$")
    odd = parts.isna().all(axis=1).to_numpy() & ~is_missing(items.categories)
    table.refuse(column, _any_by_row(table, rows, odd[items.codes]), "is not in this export's form")
    return rows, items, parts


def _any_by_row(table: Table, rows: Any, marked: Any) -> Any:
    return np.bincount(rows[np.asarray(marked)], minlength=len(table)) > 0


def _listed_terms(
    table: Table, column: str, items: Any, terms: Mapping[str, str], value_map: ValueMap, notes: list[str]
) -> Any:
    """Translate the items of a column's lists."""
    return translate(
        value_map.apply(replace(table, frame=pd.DataFrame({column: items}))), column, terms, notes
    )


def _abroad(table: Table) -> Cells:
    if "country" not in table.frame:
        return {}
    countries = country_codes(table.text("country"))
    return {"country": countries, "foreign": outside_us(countries)}


_SEXES = {"Female": "F", "Male": "M", "Transgender": "U", "Intersex": "U", "Prefer not to disclose": "U"}
_DASHBOARD_OUTCOMES = {"Died": "Y"} | dict.fromkeys(
    ("Life Threatening", "Hospitalized", "Disabled", "Congenital Anomaly", "Required Intervention"), "N"
)
_DASHBOARD_OUTCOMES |= {"Other Outcomes": "N", "Non-Serious": "N"}


def _finish_dashboard(table: Table, value_map: ValueMap, notes: list[str]) -> Table:
    cells = _abroad(table) | {"product": _filled(table, "product"), "event": _filled(table, "event")}
    cells |= {
        name: table.dates(name, american=True) for name in ("date", VERSION_DATE) if name in table.frame
    }
    if _key(table.headers.get("age", "")) == _key("Patient Age"):
        age = _filled(table, "age").str.extract(r"^(\S+)\s*(.+)?$")
        cells |= {"age": age[0], "age_unit": age[1]}
    if "outcomes" in table.frame and "died" not in table:
        rows, items = split_cells(table, "outcomes", ";")
        fatal = _listed_terms(table, "outcomes", items, _DASHBOARD_OUTCOMES, value_map, notes)
        died = _any_by_row(table, rows, fatal == "Y")
        unknown = _any_by_row(table, rows, fatal.isna()) | table.column("outcomes").isna().to_numpy()
        cells["died"] = pd.arrays.BooleanArray(died, unknown & ~died)
    return _with(table, cells)


_EV_SEPARATOR = r",?\s*(?:(?i:<br>)\s*|\n\s*)+"
_EV_REACTION = r"(.+) \([^()]*? - ([^()]*?) - ?([^()]*)\)"
_EV_DRUG = r"[^\[]*\[(.+?)\] \([SI] - .*|([^\[]+?) \([SI] - .*"
_EV_CRITERIA = {"Results in Death": "Y"} | dict.fromkeys(
    ("Life Threatening", "Caused/Prolonged Hospitalisation", "Disabling", "Congenital Anomaly"), "N"
)
_EV_CRITERIA |= {"Other Medically Important Condition": "N"}


def _finish_eudravigilance(table: Table, value_map: ValueMap, notes: list[str]) -> Table:
    if _key(table.headers.get("event", "")) != _key("Reaction List PT"):
        return table
    rows, items, parts = _items(table, "event", _EV_SEPARATOR, _EV_REACTION)
    by_item = Table(pd.DataFrame({"criteria": parts[2].array.take(items.codes)}))
    owners, criteria = split_cells(by_item, "criteria", ",")
    fatal = _listed_terms(table, "event", criteria, _EV_CRITERIA, value_map, notes) == "Y"
    ended = (parts[1].str.lower() == "fatal").to_numpy()[items.codes]
    died = _any_by_row(table, rows[owners], fatal) | _any_by_row(table, rows, ended)
    serious = died | (np.bincount(rows[owners], minlength=len(table)) > 0)
    cells = {name: flags for name, flags in (("serious", serious), ("died", died)) if name not in table}
    return _with(table, cells, _headers(table, ["ICSR Form", "Concomitant/Not Administered Drug List"]))


def _finish_openfda(table: Table, value_map: ValueMap, notes: list[str]) -> Table:
    cells = _abroad(table)
    if _key(table.headers.get("died", "")) == "seriousnessdeath":  # the field is absent unless it holds
        cells["died"] = (table.column("died") == "Y").to_numpy()
    if "drug_role" in table.frame and (others := (table.column("drug_role") == "other").to_numpy()).any():
        notes.append(table.note(f"left out the drug of {counted(others.sum(), 'row')}, as it is no suspect"))
        cells["product"] = table.text("product").mask(others)
    return _with(table, cells, ["drug_role"])


def _finish_wonder(table: Table, value_map: ValueMap, notes: list[str]) -> Table:
    if "Notes" in table and (remarks := table.column("Notes").notna()).any():
        notes.append(table.note(f"skipped {counted(remarks.sum(), 'row')} of totals or notes"))
        table = replace(table, frame=table.frame[~remarks])
    # The number after the dash is the report's place among those of its case.
    cells: Cells = {"report_id": table.text("report_id").str.replace(r"-\d+$", "", regex=True)}
    if "state" in table.frame:
        cells["foreign"] = (table.text("state").str.lower() == "foreign").to_numpy()
    spare = ("Notes", "VAERS ID Code", "Symptoms Code", "Vaccine Type", "Adverse Event Description")
    return _with(table, cells, _headers(table, spare))


EXPORTS = (
    Export(
        "an export of the FAERS public dashboard",
        ("Case ID", "Suspect Product Active Ingredients", "Reactions"),
        {
            "report_id": ("Case ID",),
            "product": ("Suspect Product Active Ingredients", "Suspect Product Names"),
            "event": ("Reactions",),
            "age": ("Patient Age",),
            "sex": ("Sex",),
            "date": ("Initial FDA Received Date",),
            VERSION_DATE: ("Latest FDA Received Date",),
            "serious": ("Serious",),
            "outcomes": ("Outcomes",),
            "country": ("Country where Event occurred",),
        },
        _finish_dashboard,
        {"sex": _SEXES, "serious": {"Serious": "Y", "Non-Serious": "N"}},
        separator=";",
    ),
    Export(
        "a EudraVigilance line listing",
        ("EU Local Number", "Reaction List PT", "Suspect/interacting Drug List"),
        {
            "report_id": ("EU Local Number",),
            "product": ("Suspect/interacting Drug List",),
            "event": ("Reaction List PT",),
            "age_group": ("Patient Age Group",),
            "sex": ("Patient Sex",),
            "date": ("EV Gateway Receipt Date",),
            "foreign": ("Primary Source Country for Regulatory Purposes",),
        },
        _finish_eudravigilance,
        {"sex": _SEXES, "foreign": {"European Economic Area": "N", "Non European Economic Area": "Y"}},
        separator=_EV_SEPARATOR,
        items={"product": _EV_DRUG, "event": _EV_REACTION},
    ),
    Export(
        "openFDA's fields",
        ("safetyreportid", "medicinalproduct", "reactionmeddrapt"),
        {
            "report_id": ("safetyreportid",),
            "product": ("activesubstancename", "medicinalproduct"),
            "event": ("reactionmeddrapt",),
            "age": ("patientonsetage",),
            "age_unit": ("patientonsetageunit",),
            "sex": ("patientsex",),
            "date": ("receivedate",),
            VERSION_DATE: ("receiptdate",),
            "serious": ("serious",),
            "died": ("seriousnessdeath",),
            "country": ("occurcountry", "primarysourcecountry"),
            "drug_role": ("drugcharacterization",),
        },
        _finish_openfda,
        {
            "sex": {"0": "U", "1": "M", "2": "F"},
            "serious": {"1": "Y", "2": "N"},
            "died": {"1": "Y", "2": "N"},
            "drug_role": {"1": "suspect", "2": "other", "3": "other", "4": "other"},
        },
    ),
    Export(
        "an export of VAERS from CDC WONDER",
        ("VAERS ID", "Symptoms", "Vaccine Type Code"),
        {
            "report_id": ("VAERS ID",),
            "product": ("Vaccine Type Code",),
            "event": ("Symptoms",),
            "age_group": ("Age",),
            "sex": ("Sex", "Gender"),
            "serious": ("Serious",),
            "manufacturer": ("Vaccine Manufacturer",),
            "state": ("State / Territory",),
        },
        _finish_wonder,
        {"sex": _SEXES, "serious": {"Yes": "Y", "No": "N"}},
    ),
)
HEADERS = tuple(header for export in EXPORTS for header in export.signature)


def recognise(table: Table) -> Export | None:
    """Return the export whose headers a table has, if there is one."""
    keys = set(map(_key, table.frame.columns))
    return next((export for export in EXPORTS if keys.issuperset(map(_key, export.signature))), None)
