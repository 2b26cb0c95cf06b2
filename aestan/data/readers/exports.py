"""The tables that the agencies' web pages give, each declared by its columns, lists, units and codes."""

from dataclasses import replace

import numpy as np
import pandas as pd

from aestan.data.codes import ValueMap
from aestan.data.readers.countries import country_codes, outside_us
from aestan.data.readers.export_layout import (
    Cells,
    Export,
    any_by_row,
    filled_text,
    headers_of,
    listed_terms,
    parsed_items,
    title_key,
    with_cells,
)
from aestan.data.readers.lists import split_cells
from aestan.data.table import Table
from aestan.wording import counted

VERSION_DATE = "version_date"
"""The day on which a report took its present form, where that is not the day when it first came."""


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
    cells = _abroad(table) | {"product": filled_text(table, "product"), "event": filled_text(table, "event")}
    cells |= {
        name: table.dates(name, american=True) for name in ("date", VERSION_DATE) if name in table.frame
    }
    if title_key(table.headers.get("age", "")) == title_key("Patient Age"):
        age = filled_text(table, "age").str.extract(r"^(\S+)\s*(.+)?$")
        cells |= {"age": age[0], "age_unit": age[1]}
    if "outcomes" in table.frame and "died" not in table:
        rows, items = split_cells(table, "outcomes", ";")
        fatal = listed_terms(table, "outcomes", items, _DASHBOARD_OUTCOMES, value_map, notes)
        died = any_by_row(table, rows, fatal == "Y")
        unknown = any_by_row(table, rows, fatal.isna()) | table.column("outcomes").isna().to_numpy()
        cells["died"] = pd.arrays.BooleanArray(died, unknown & ~died)
    return with_cells(table, cells)


_EV_SEPARATOR = r",?\s*(?:(?i:<br>)\s*|\n\s*)+"
_EV_REACTION = r"(.+) \([^()]*? - ([^()]*?) - ?([^()]*)\)"
_EV_DRUG = r"[^\[]*\[(.+?)\] \([SI] - .*|([^\[]+?) \([SI] - .*"
_EV_CRITERIA = {"Results in Death": "Y"} | dict.fromkeys(
    ("Life Threatening", "Caused/Prolonged Hospitalisation", "Disabling", "Congenital Anomaly"), "N"
)
_EV_CRITERIA |= {"Other Medically Important Condition": "N"}


def _finish_eudravigilance(table: Table, value_map: ValueMap, notes: list[str]) -> Table:
    if title_key(table.headers.get("event", "")) != title_key("Reaction List PT"):
        return table
    rows, items, parts = parsed_items(table, "event", _EV_SEPARATOR, _EV_REACTION)
    by_item = Table(pd.DataFrame({"criteria": parts[2].array.take(items.codes)}))
    owners, criteria = split_cells(by_item, "criteria", ",")
    fatal = listed_terms(table, "event", criteria, _EV_CRITERIA, value_map, notes) == "Y"
    ended = (parts[1].str.lower() == "fatal").to_numpy()[items.codes]
    died = any_by_row(table, rows[owners], fatal) | any_by_row(table, rows, ended)
    serious = died | (np.bincount(rows[owners], minlength=len(table)) > 0)
    cells = {name: flags for name, flags in (("serious", serious), ("died", died)) if name not in table}
    return with_cells(
        table, cells, headers_of(table, ["ICSR Form", "Concomitant/Not Administered Drug List"])
    )


def _finish_openfda(table: Table, value_map: ValueMap, notes: list[str]) -> Table:
    cells = _abroad(table)
    if title_key(table.headers.get("died", "")) == "seriousnessdeath":  # the field is absent unless it holds
        cells["died"] = (table.column("died") == "Y").to_numpy()
    return _suspects_only(with_cells(table, cells), value_map, notes)


def _suspects_only(table: Table, value_map: ValueMap, notes: list[str]) -> Table:
    cells = {}
    if "drug_role" in table.frame and (others := (table.column("drug_role") == "other").to_numpy()).any():
        notes.append(table.note(f"left out the drug of {counted(others.sum(), 'row')}, as it is no suspect"))
        cells["product"] = table.text("product").mask(others)
    return with_cells(table, cells, ["drug_role"])


def _finish_wonder(table: Table, value_map: ValueMap, notes: list[str]) -> Table:
    if "Notes" in table and (remarks := table.column("Notes").notna()).any():
        notes.append(table.note(f"skipped {counted(remarks.sum(), 'row')} of totals or notes"))
        table = replace(table, frame=table.frame[~remarks])
    # The number after the dash is the report's place among those of its case.
    cells: Cells = {"report_id": table.text("report_id").str.replace(r"-\d+$", "", regex=True)}
    if "state" in table.frame:
        cells["foreign"] = (table.text("state").str.lower() == "foreign").to_numpy()
    spare = ("Notes", "VAERS ID Code", "Symptoms Code", "Vaccine Type", "Adverse Event Description")
    return with_cells(table, cells, headers_of(table, spare))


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
    Export(
        "the joined tables of Japan's JADER",
        ("識別番号", "医薬品(一般名)", "有害事象"),
        {
            "report_id": ("識別番号",),
            "product": ("医薬品(一般名)",),
            "event": ("有害事象",),
            "age_group": ("年齢",),
            "sex": ("性別",),
            "drug_role": ("医薬品の関与",),
        },
        _suspects_only,
        {
            "sex": {"女性": "F", "男性": "M", "不明": "U"},
            "drug_role": {"被疑薬": "suspect", "併用薬": "other", "相互作用": "other"},
        },
    ),
)
HEADERS = tuple(header for export in EXPORTS for header in export.signature)


def recognise(table: Table) -> Export | None:
    """Return the export whose headers a table has, if there is one."""
    keys = set(map(title_key, table.frame.columns))
    return next((export for export in EXPORTS if keys.issuperset(map(title_key, export.signature))), None)
