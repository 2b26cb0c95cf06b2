"""Reading the quarterly ASCII files of the FDA Adverse Event Reporting System, and legacy AERS."""

import codecs
import re
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from aestan.data.inputs import record_read
from aestan.data.readers import raw, raw_columns
from aestan.data.readers.ages import plausible_ages, years_per
from aestan.data.readers.archives import Member, Paths, find_members, name_parts
from aestan.data.readers.assembly import COMPLETE, Draft, assemble
from aestan.data.readers.countries import country_codes, outside_us
from aestan.data.readers.duplicates import REASON, first_copies, listing, possible_copies, same_patients
from aestan.data.readers.faers_drugs import DRUG_COLUMNS, SUSPECTS, DrugChoice
from aestan.data.readers.faers_links import Linker
from aestan.data.readers.faers_versions import LEGACY, first_seen, latest_versions, with_past
from aestan.data.readers.names import NameMap
from aestan.data.readers.parallel import read_all, reading_progress
from aestan.data.reports.links import Pairs
from aestan.data.reports.reports import Reports
from aestan.data.tables.frames import stack
from aestan.errors import InputError
from aestan.wording import counted, listed

FILE_NAME = re.compile(
    r"(?:(?P<table>DEMO|DRUG|REAC|OUTC|INDI|RPSR|THER|STAT|SIZE)(?P<period>\d\dQ[1-4])"
    r"|DELETE(?=D?\d\dQ|D?\.)|.*DELETED_?CASES).*\.txt",
    re.IGNORECASE,
)
_ID = {"id": ("primaryid", "isr")}
_PATIENT = {
    **{name: (name,) for name in ("init_fda_dt", "fda_dt", "event_dt", "age", "age_cod", "occr_country")},
    "sex": ("sex", "gndr_cod"),
    "country": ("reporter_country",),
}


def _mended(header: list[str], fields: list[str]) -> list[list[str]]:
    """Mend legacy AERS's known faults: lost line ends in 2010 and 2011, and a ``$`` inside a field in 2012Q1."""
    if header[0] != "isr":
        return []
    line = "$".join(fields)
    if "JP-CUBIST-$E2B" in line:
        return [line.replace("JP-CUBIST-$E2B", "JP-CUBIST-E2B").split("$")]
    cells = line.removesuffix("$").split("$")
    for width in (len(header), len(header) - 1):  # some copies name the empty field after the last $
        rows = [cells[at : at + width] for at in range(0, len(cells), width or 1)]
        if len(rows) > 1 and all(len(row) == width and row[0].isdigit() for row in rows):
            return rows
    return []


_table = partial(raw.Schema, separator="$", quoted=False, encoding="utf-8", mend=_mended)
SCHEMAS = {
    "DEMO": _table(
        {**_ID, "case": ("caseid", "case"), "version": ("caseversion",)},
        _PATIENT,
        optional=("version", *_PATIENT),
        may_be_blank=("case", "version"),
    ),
    "DRUG": _table(_ID, {name: (name,) for name in DRUG_COLUMNS}, optional=("role_cod", "prod_ai")),
    "REAC": _table(_ID, {"label": ("pt",)}),
    "OUTC": _table(_ID, {"label": ("outc_cod", "outc_code")}),
}
_CASE_ID = re.compile(rb"\d{1,18}")
_DUPLICATE = f"{REASON} (--keep-duplicates keeps these)"
DATE = "%Y%m%d"
LEGACY_PREFIX = "ISR"


def read_faers(
    paths: Paths,
    *,
    roles: str | Iterable[str] | None = SUSPECTS,
    ingredients: bool = True,
    name_map: NameMap | None = None,
    keep_incomplete: bool = False,
    keep_duplicates: bool = False,
) -> Reports:
    """Read FAERS or legacy AERS as it is downloaded.

    Only the latest version of each case is kept, and none that a deleted-cases list names.

    Parameters
    ----------
    paths : path or list of paths
        Quarterly ASCII zips, folders or loose files.
    roles : str or list of str
        Any of PS and SS (suspects), C (concomitant) and I (interacting), or ``"all"``.
        A drug that was not administered (DN) never counts.
    ingredients : bool
        Name a drug by its active ingredient where one is given, and not as it was reported.
    name_map : path, pandas.DataFrame or mapping, optional
        A table of ``name`` (as reported, or an ingredient) and ``product``, the name to use.
    keep_incomplete : bool
        Keep reports that have no product or no event, which are otherwise dropped and counted.
    keep_duplicates : bool
        Keep every case number of a patient who was sent in several times. Otherwise reports that agree in
        age, sex, country, event date, drugs and events, in enough detail, count once.

    Returns
    -------
    Reports
        With ``case_id``, ``age``, ``sex``, ``date`` (first received), ``country``, ``foreign``,
        ``serious`` and ``died``.
    """
    notes: list[str] = []
    drugs = DrugChoice.of(roles, ingredients, name_map)
    members = find_members(paths, FILE_NAME, "FAERS ASCII file, such as DEMO24Q1.txt", notes)
    quarters = _quarters(members, notes)
    demo = read_all([files["DEMO"] for files in quarters], _read_demo)
    notes += [note for _, skipped in demo for note in skipped]
    starts = np.cumsum([0, *(len(frame) for frame, _ in demo)])
    versions = stack(frame for frame, _ in demo)
    del demo
    sieve, spans = latest_versions(versions, _deleted_cases(members, notes))
    used = sieve.kept.copy()
    used[spans.index] = True
    linker = Linker(SCHEMAS, quarters, starts, versions["id"].to_numpy(), sieve.kept, used, notes)
    with reading_progress(linker.members("DRUG", "REAC", "OUTC")) as advance:
        events, outcomes = linker.labels("REAC", advance), linker.labels("OUTC", advance)
        possible = possible_copies(versions, sieve.kept & (not keep_duplicates), events)
        products, every_drug = linker.drugs(drugs, possible, advance)
    table, received = _report_table(versions, sieve.kept, outcomes, notes), versions["received"].to_numpy()
    unknown = np.repeat(["OUTC" not in files for files in quarters], np.diff(starts))
    table.loc[unknown, ["serious", "died"]] = pd.NA
    rows = np.flatnonzero(possible)
    firsts = first_copies(
        rows, same_patients(versions, rows, every_drug, events), first_seen(rows, received, spans)
    )
    del versions
    sieve.drop(table.index.isin(firsts.index), _DUPLICATE)
    draft, past = with_past(Draft(table, products, events), received, spans, firsts)
    if drugs.roles is not None and not keep_incomplete:
        named = np.zeros(len(table), dtype=bool)
        named[draft.products[0]] = True
        sieve.drop(~named, f"No drug recorded in the role {' or '.join(drugs.roles)}")
    reports = assemble(draft, sieve, notes, () if keep_incomplete else COMPLETE, past)
    return replace(reports, duplicates=listing(table, firsts))


def _quarters(members: list[Member], notes: list[str]) -> list[dict[str, Member]]:
    """Return each quarter's tables, the oldest first."""
    quarters: dict[str, dict[str, Member]] = {}
    for member in members:
        period, table = name_parts(FILE_NAME, member)
        if table in SCHEMAS:
            other = quarters.setdefault(period, {}).setdefault(table, member)
            if other is not member:
                raise InputError(f"{other} and {member} are different extracts of one file. Keep the newer.")
    if not quarters:
        raise InputError(f"The DEMO, DRUG and REAC files must come with {members[0]}.")
    for period, files in quarters.items():
        if missing := [f"{name}{period}.txt" for name in ("DEMO", "DRUG", "REAC") if name not in files]:
            raise InputError(f"{listed(missing)} must come with {next(iter(files.values()))}.")
        if "OUTC" not in files:
            notes.append(f"OUTC{period}.txt was not given, so that quarter's outcomes are unknown.")
    return [quarters[period] for period in sorted(quarters)]


def _read_demo(member: Member) -> tuple[pd.DataFrame, list[str]]:
    demo, notes = raw.read_raw(member, SCHEMAS["DEMO"])
    demo = raw_columns.with_labels(demo, _PATIENT)
    age = raw_columns.numbers(demo["age"])
    unit = raw_columns.converted(demo["age_cod"], years_per, np.nan)
    if lost := int((demo["age"].notna() & np.isnan(age * unit)).sum()):
        notes.append(f"{member.name}: took {counted(lost, 'age')} with no known unit or number as unknown.")
    received = raw_columns.dates(demo["fda_dt"], DATE)
    frame = demo[["id", "case"]].assign(
        version=demo.get("version", LEGACY),
        received=received,
        age=(age * unit).round(6),
        sex=raw_columns.sexes(demo["sex"]),
        date=np.fmin(raw_columns.dates(demo["init_fda_dt"], DATE), received),
        country=country_codes(demo["country"]),
        event_date=np.nan_to_num(raw_columns.numbers(demo["event_dt"])).astype(np.int64),
    )
    frame["foreign"] = outside_us(country_codes(demo["occr_country"])).fillna(
        outside_us(frame["country"].array)
    )
    return frame, notes


def _deleted_cases(members: list[Member], notes: list[str]) -> Any:
    cases: list[int] = []
    for member in members:
        if name_parts(FILE_NAME, member)[0]:
            continue
        record_read(member.path)
        text = b"".join(member.blocks()).removeprefix(codecs.BOM_UTF8)
        lines = [line.strip(b"$ \t") for line in text.splitlines()]
        cases += [int(line) for line in lines if _CASE_ID.fullmatch(line)]
        bad = [at for at, line in enumerate(lines, 1) if line and not _CASE_ID.fullmatch(line)]
        if bad:
            notes.append(
                f"{member.name}: skipped {counted(len(bad), 'line')} with no case id (line {listed(bad)})."
            )
    return np.unique(np.array(cases, dtype=np.int64))


def _report_table(versions: pd.DataFrame, kept: Any, outcomes: Pairs, notes: list[str]) -> pd.DataFrame:
    ids, case = versions["id"].to_numpy(), versions["case"].to_numpy()
    legacy = versions["version"].to_numpy() == LEGACY
    text = raw_columns.id_text(ids)
    # An AERS report can have the number of an unrelated FAERS one.
    clash = legacy & np.isin(ids, ids[kept & ~legacy]) if legacy.any() else legacy
    serious, died = np.zeros((2, len(versions)), dtype=bool)
    serious[outcomes[0]] = True
    died[outcomes[0][raw_columns.is_any(outcomes[1], "DE")]] = True
    columns = {
        "report_id": text.where(~clash, LEGACY_PREFIX + text) if clash.any() else text,
        "case_id": pd.arrays.IntegerArray(case, case < 0),
        "age": plausible_ages(versions["age"].to_numpy(), notes, kept),
        **{name: versions[name].array for name in ("sex", "date", "country", "foreign")},
        "serious": pd.array(serious, dtype="boolean"),
        "died": pd.array(died, dtype="boolean"),
    }
    return pd.DataFrame(columns, copy=False)
