"""Reading the downloads of the US Vaccine Adverse Event Reporting System."""

import re
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from aestan.data.readers import raw, raw_columns
from aestan.data.readers.ages import plausible_ages
from aestan.data.readers.archives import Member, Paths, find_members, name_parts
from aestan.data.readers.assembly import COMPLETE, Draft, assemble
from aestan.data.readers.coded import Part, as_frame
from aestan.data.readers.parallel import read_all
from aestan.data.readers.vaers_versions import earlier_cases, pooled_cases
from aestan.data.reports.details import DETAILS
from aestan.data.reports.reports import Reports
from aestan.data.tables.frames import stack
from aestan.errors import InputError
from aestan.progress import progress
from aestan.wording import counted, listed

FILE_NAME = re.compile(r"(?P<period>.*?)[-_ ]?VAERS(?P<table>DATA|VAX|SYMPTOMS).*\.csv", re.IGNORECASE)
# An emergency-room or office visit alone is not serious (Data Use Guide, section 5.1).
_SERIOUS = ("died", "l_threat", "hospital", "x_stay", "disable", "birth_defect")
_PATIENT = ("recvdate", "state", "age_yrs", "cage_yr", "cage_mo", "sex", "vax_date", "numdays", *_SERIOUS)
_SYMPTOMS = tuple(f"symptom{number}" for number in range(1, 6))
_KEYS = {"id": ("vaers_id",), "version": ("order",)}
_VACCINE = {
    "product": ("vax_type",),
    "manufacturer": ("vax_manu",),
    "product_name": ("vax_name",),
    "dose": ("vax_dose_series",),
}


def _without_unused_terms(header: list[str], fields: list[str]) -> list[list[str]]:
    """Accept a line that stops after a term's version, as some years' last lines do. Its terms are whole."""
    return (
        [fields] if len(fields) < len(header) and header[len(fields) - 1].startswith("symptomversion") else []
    )


_table = partial(raw.Schema, _KEYS, separator=",", quoted=True, encoding="cp1252")
SCHEMAS = {
    # Only the narratives hold more than ASCII. They are not kept, and passing over their accents
    # is far faster than decoding them.
    "DATA": _table(
        {name: (name,) for name in _PATIENT},
        optional=("version", *_PATIENT),
        encoding="utf-8",
        errors="ignore",
        prose_encoding="cp1252",
    ),
    "VAX": _table(_VACCINE, optional=("version", *DETAILS)),
    "SYMPTOMS": _table(
        {name: (name,) for name in _SYMPTOMS},
        optional=("version", *_SYMPTOMS[1:]),
        one_vocabulary=True,
        mend=_without_unused_terms,
    ),
}
_PARSED = {"recvdate": "date", "vax_date": "vaccination_date", "age_yrs": "age", "numdays": "onset_days"}
_MOST_BAD_DATES = 0.05  # the downloads have none; more than a few mean that the file was saved again
DATE = "%m/%d/%Y"


def read_vaers(
    paths: Paths, *, primary_only: bool = False, by_manufacturer: bool = False, keep_incomplete: bool = False
) -> Reports:
    """Read VAERS as it is downloaded.

    A case counts once, however many versions (``ORDER``) it has and in whichever files. Its
    vaccines, terms and serious outcomes come from any version, and the rest from the primary
    report, with gaps filled from later ones.

    Parameters
    ----------
    paths : path or list of paths
        Yearly zips, the all-years zip, non-domestic files, folders or loose CSV files.
    primary_only : bool
        Use only the rows with ``ORDER`` 1. So it is whenever some files are too old to have ``ORDER``.
    by_manufacturer : bool
        Make each product a type with its manufacturer, as ``COVID19/MODERNA``.
    keep_incomplete : bool
        Keep reports that have no product or no event, which are otherwise dropped and counted.

    Returns
    -------
    Reports
        With ``age``, ``sex``, ``date`` (received), ``vaccination_date``, ``onset_days``,
        ``serious``, ``died``, ``state`` and ``foreign``.
    """
    notes: list[str] = []
    members, mixed = vaers_members(paths, notes)
    tables: dict[str, dict[Member, Part]] = {}
    for member, (part, skipped) in zip(members, read_all(members, _read_member), strict=True):
        tables.setdefault(name_parts(FILE_NAME, member)[1], {})[member] = part
        notes += skipped
    reports = _joined(tables, primary_only or mixed, () if keep_incomplete else COMPLETE, notes)
    return reports.by_manufacturer() if by_manufacturer else reports


@progress("Linking the reports")
def _joined(
    tables: dict[str, dict[Member, Part]], primary_only: bool, needs: tuple[str, ...], notes: list[str]
) -> Reports:
    """Join what `_read_member` returned for each table's files."""
    vaccines, (terms, events) = (
        _frame(tables.pop("VAX"), "VAX"),
        _terms(_frame(tables.pop("SYMPTOMS"), "SYMPTOMS")),
    )
    if blank := int(vaccines["product"].isna().sum()):
        notes.append(f"VAX_TYPE is blank in {counted(blank, 'row')}.")
    if "DATA" in tables:
        versions = _versions(tables.pop("DATA"), notes)
    else:
        versions = stack(frame[list(_KEYS)] for frame in (vaccines, terms)).drop_duplicates()
    if "age" in versions:
        versions["age"] = plausible_ages(versions["age"].to_numpy(), notes)
    versions = versions.take(np.lexsort((versions["version"], versions["id"])))
    ids, table, sieve = pooled_cases(versions, primary_only, notes)
    cases = []
    for name, frame in (("VAX", vaccines), ("SYMPTOMS", terms)):
        rows = raw_columns.positions_in(ids, frame["id"].to_numpy())
        notes += raw_columns.orphan_note(f"VAERS{name}", frame["id"].to_numpy()[rows < 0], "VAERSDATA")
        if primary_only:
            rows[frame["version"].to_numpy() != 1] = -1
        cases.append(rows)
    sizes = terms["terms"].to_numpy()
    pairs = (cases[0], vaccines["product"].array), (np.repeat(cases[1], sizes), events)
    draft = Draft(table, *pairs, vaccines[[*DETAILS, "version"]])
    orders = vaccines["version"].to_numpy(), np.repeat(terms["version"].to_numpy(), sizes)
    past = None if primary_only or "date" not in versions else earlier_cases(versions, draft, orders)
    return assemble(draft, sieve, notes, needs, past)


def vaers_members(paths: Paths, notes: list[str]) -> tuple[list[Member], bool]:
    """Check that each year has its files. Return those to read, and whether layouts are mixed."""
    sets: dict[tuple[str, bool], dict[str, Member]] = {}
    for member in find_members(paths, FILE_NAME, "VAERS file, such as 2021VAERSDATA.csv", notes):
        period, table = name_parts(FILE_NAME, member)
        header = raw.TextStream(member, SCHEMAS[table]).header
        if "vaers_id" not in header:
            raise InputError(
                f"{member} is named like a VAERS download, but has no column VAERS_ID in its first line. "
                "Use it as downloaded, or rename it if it is your own table."
            )
        other = sets.setdefault((period, "order" in header), {}).setdefault(table, member)
        if other is not member:
            raise InputError(f"{other} and {member} are different extracts of one file. Keep the newer.")
    has_data = any("DATA" in files for files in sets.values())
    for (period, _), files in sets.items():
        if missing := [name for name in SCHEMAS if name not in files and (has_data or name != "DATA")]:
            names = listed(f"{period}VAERS{name}.csv" for name in missing)
            raise InputError(f"{names} must come with {next(iter(files.values()))}, from the same extract.")
    if not has_data:
        notes.append("No VAERSDATA file was given, so age, sex, dates and outcomes are unknown.")
    mixed = len({ordered for _, ordered in sets}) > 1
    if mixed:
        notes.append("Older extracts hold primary reports only, so primary reports are used throughout.")
    for period in [period for period, ordered in sets if not ordered and (period, True) in sets]:
        notes.append(
            f"Skipped {listed(old.name for old in sets.pop((period, False)).values())}: a newer extract was given."
        )
    return [member for files in sets.values() for member in files.values()], mixed


def _read_member(member: Member) -> tuple[Part, list[str]]:
    return raw.read_part(member, SCHEMAS[name_parts(FILE_NAME, member)[1]])


def _frame(parts: dict[Member, Part], table: str) -> pd.DataFrame:
    frame = raw_columns.with_labels(as_frame(list(parts.values()), absent_key=1), SCHEMAS[table].labels)
    frame["version"] = frame["version"].astype(np.int32) if "version" in frame else np.int32(1)
    return frame


def _versions(parts: dict[Member, Part], notes: list[str]) -> pd.DataFrame:
    """Return a typed row for each row of the DATA files."""
    data, sizes = _frame(parts, "DATA"), list(map(len, parts.values()))
    periods = [name_parts(FILE_NAME, member)[0] for member in parts]
    patients = _patients(data, np.repeat(["DOMESTIC" in own and "NON" in own for own in periods], sizes))
    # In a file that someone has trimmed, no column for deaths does not mean that there were none.
    for outcome, columns in (("serious", _SERIOUS), ("died", ["died"])):
        if any(trimmed := [not any(name in part for name in columns) for part in parts.values()]):
            patients.loc[np.repeat(trimmed, sizes), outcome] = pd.NA
    starts = np.cumsum([0, *sizes])
    for given, read in _PARSED.items():
        lost = np.flatnonzero((data[given].notna() & patients[read].isna()).to_numpy())
        for member, size, rows in zip(
            parts, sizes, np.split(lost, lost.searchsorted(starts[1:-1])), strict=True
        ):
            if len(rows):
                notes.append(_unreadable(member, given, data[given].iloc[rows[0]], len(rows), size))
    return patients


def _patients(data: pd.DataFrame, foreign_file: Any) -> pd.DataFrame:
    years, months = raw_columns.numbers(data["cage_yr"]), raw_columns.numbers(data["cage_mo"])
    # CAGE_MO is a fraction of a year, despite its name.
    calculated = np.where(np.isnan(years), months, years + np.nan_to_num(months))
    stated = raw_columns.numbers(data["age_yrs"])
    return (
        data[list(_KEYS)]
        .assign(
            age=np.where(np.isnan(stated), calculated, stated),
            sex=raw_columns.sexes(data["sex"]),
            date=raw_columns.dates(data["recvdate"], DATE),
            vaccination_date=raw_columns.dates(data["vax_date"], DATE),
            onset_days=raw_columns.numbers(data["numdays"]),
            serious=np.any([raw_columns.is_any(data[name], "Y") for name in _SERIOUS], axis=0),
            died=raw_columns.is_any(data["died"], "Y"),
            state=data["state"],
            foreign=raw_columns.is_any(data["state"], "FR") | foreign_file,
        )
        .astype(dict.fromkeys(("serious", "died", "foreign"), "boolean"))
    )


def _unreadable(member: Member, column: str, example: str, lost: int, size: int) -> str:
    """Count the cells that are filled and yet could not be read."""
    if column == "recvdate" and lost > _MOST_BAD_DATES * size:
        raise InputError(
            f"{member}: RECVDATE {example!r} is not MM/DD/YYYY. A spreadsheet may have rewritten "
            "the dates; use the file as it was downloaded."
        )
    return (
        f"{member.name}: took {counted(lost, 'value')} of {column.upper()}, such as {example!r}, as unknown."
    )


def _terms(symptoms: pd.DataFrame) -> tuple[pd.DataFrame, Any]:
    """Return the keys of each row with its number of ``terms``, and all the terms in the order of the rows."""
    codes = np.column_stack([symptoms[name].array.codes for name in _SYMPTOMS])
    sizes = sum((column >= 0).view(np.int8) for column in codes.T)
    events = pd.Categorical.from_codes(codes[codes >= 0], dtype=symptoms[_SYMPTOMS[0]].dtype, validate=False)
    return symptoms[list(_KEYS)].assign(terms=sizes), events
