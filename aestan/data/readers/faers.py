"""Reading the quarterly ASCII files of the FDA Adverse Event Reporting System, and legacy AERS."""

import codecs
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from aestan.arrays import Bools, Ints
from aestan.data.cohort.attrition import Sieve
from aestan.data.inputs import record_read
from aestan.data.readers import raw, raw_columns
from aestan.data.readers.ages import plausible_ages
from aestan.data.readers.archives import Member, Paths, find_members, name_parts
from aestan.data.readers.assembly import COMPLETE, Draft, Past, assemble
from aestan.data.readers.faers_drugs import DRUG_COLUMNS, SUSPECTS, DrugChoice, DrugTally
from aestan.data.readers.names import NameMap
from aestan.data.reports.history import spans_table
from aestan.data.reports.reports import Reports
from aestan.data.tables.frames import stack
from aestan.data.tables.text import counted, listed, look_up, recode
from aestan.errors import InputError

FILE_NAME = re.compile(
    r"(?:(?P<table>DEMO|DRUG|REAC|OUTC|INDI|RPSR|THER|STAT|SIZE)(?P<period>\d\dQ[1-4])"
    r"|DELETE(?=D?\d\dQ|D?\.)|.*DELETED_?CASES).*\.txt",
    re.IGNORECASE,
)
_YEARS_PER = {"DEC": 10, "YR": 1, "MON": 1 / 12, "WK": 7 / 365.25, "DY": 1 / 365.25, "HR": 1 / 8766}
_ID = {"id": ("primaryid", "isr")}
_PATIENT = {
    **{name: (name,) for name in ("init_fda_dt", "fda_dt", "age", "age_cod")},
    "sex": ("sex", "gndr_cod"),
    "country": ("reporter_country",),
}
_table = partial(raw.Schema, separator="$", quoted=False, encoding="utf-8")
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
DATE = "%Y%m%d"
LEGACY_PREFIX = "ISR"
_LEGACY = -2  # the version of every AERS report, so that any FAERS version supersedes it


@dataclass(frozen=True)
class _Linked:
    """One DRUG, REAC or OUTC file, as pairs of a report's row and a label."""

    table: str
    pairs: pd.DataFrame
    notes: list[str]
    tally: DrugTally | None


def read_faers(
    paths: Paths,
    *,
    roles: str | Iterable[str] | None = SUSPECTS,
    ingredients: bool = True,
    name_map: NameMap | None = None,
    keep_incomplete: bool = False,
) -> Reports:
    """Read FAERS or legacy AERS as it is downloaded.

    Only the latest version of each case is kept, and none that a deleted-cases list names.

    Parameters
    ----------
    paths : path or list of paths
        Quarterly ASCII zips, folders or loose files.
    roles : str or list of str
        Any of PS and SS (suspects), C (concomitant) and I (interacting), or ``"all"``.
    ingredients : bool
        Name a drug by its active ingredient where one is given, and not as it was reported.
    name_map : path, pandas.DataFrame or mapping, optional
        A table of ``name`` (as reported, or an ingredient) and ``product``, the name to use.
    keep_incomplete : bool
        Keep reports that have no product or no event, which are otherwise dropped and counted.

    Returns
    -------
    Reports
        With ``case_id``, ``age``, ``sex``, ``date`` (first received), ``country``, ``serious`` and ``died``.
    """
    notes: list[str] = []
    drugs = DrugChoice.of(roles, ingredients, name_map)
    members = find_members(paths, FILE_NAME, "FAERS ASCII file, such as DEMO24Q1.txt", notes)
    quarters = _quarters(members, notes)
    demo = raw.read_all([files["DEMO"] for files in quarters], _read_demo)
    notes += [note for _, skipped in demo for note in skipped]
    starts = np.cumsum([0, *(len(frame) for frame, _ in demo)])
    versions = stack(frame for frame, _ in demo)
    del demo
    sieve, spans = _latest_versions(versions, _deleted_cases(members, notes))
    used = sieve.kept.copy()
    used[spans.index] = True
    linked = _read_linked(quarters, starts, versions["id"].to_numpy(), sieve.kept, used, drugs, notes)
    table = _report_table(versions, sieve.kept, linked.pop("OUTC", None), notes)
    received = versions["received"].to_numpy()
    del versions
    unknown = np.repeat(["OUTC" not in files for files in quarters], np.diff(starts))
    table.loc[unknown, ["serious", "died"]] = pd.NA
    products, events = ((linked[n]["row"].to_numpy(), linked[n]["label"].array) for n in ("DRUG", "REAC"))
    if drugs.roles is not None and not keep_incomplete:
        named = np.zeros(len(table), dtype=bool)
        named[products[0]] = True
        sieve.drop(~named, f"No drug recorded in the role {' or '.join(drugs.roles)}")
    draft = Draft(table, products, events)
    past = Past(_some_rows(draft, spans.index.to_numpy()), spans, received)
    return assemble(draft, sieve, notes, () if keep_incomplete else COMPLETE, past)


def _some_rows(draft: Draft, rows: Ints) -> Draft:
    position = np.full(len(draft.table), -1, np.int32)
    position[rows] = np.arange(len(rows))
    pairs = ((position[at], labels) for at, labels in (draft.products, draft.events))
    products, events = ((at[at >= 0], labels[at >= 0]) for at, labels in pairs)
    return Draft(draft.table.take(rows), products, events)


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
    unit = raw_columns.converted(
        demo["age_cod"], lambda u: [_YEARS_PER.get(c.upper(), np.nan) for c in u], np.nan
    )
    if lost := int((demo["age"].notna() & np.isnan(age * unit)).sum()):
        notes.append(f"{member.name}: took {counted(lost, 'age')} with no known unit or number as unknown.")
    received = raw_columns.dates(demo["fda_dt"], DATE)
    frame = demo[["id", "case"]].assign(
        version=demo.get("version", _LEGACY),
        received=received,
        age=(age * unit).round(6),
        sex=raw_columns.sexes(demo["sex"]),
        date=np.fmin(raw_columns.dates(demo["init_fda_dt"], DATE), received),
        country=demo["country"],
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
                f"{member}: skipped {counted(len(bad), 'line')} with no case id (line {listed(bad)})."
            )
    return np.unique(np.array(cases, dtype=np.int64))


def _latest_versions(versions: pd.DataFrame, deleted: Any) -> tuple[Sieve, pd.DataFrame]:
    """Keep one row for each case, and date every version by the case's first.

    Also return the spans of the superseded versions that were ever current, indexed by their rows.
    """
    ids, case = versions["id"].to_numpy(), versions["case"].to_numpy()
    version = versions["version"].to_numpy()
    # A report with no case number is its own case; AERS and FAERS number their reports separately.
    key = np.where(case >= 0, case, -2 * ids - 1 - (version == _LEGACY))
    group = pd.factorize(key)[0]
    rows = np.flatnonzero(np.bincount(group)[group] > 1)
    received = versions["received"].to_numpy().view(np.int64)
    # The sort is stable, so of two equal rows the later quarter's comes last.
    rows = rows[np.lexsort((ids[rows], received[rows], version[rows], group[rows]))]
    last = np.diff(group[rows], append=-1) != 0
    superseded = np.zeros(len(versions), dtype=bool)
    superseded[rows[~last]] = True
    own = versions[["date", "received"]].take(rows)
    # A version with no date of its own is taken to have come with the case's last dated one.
    since = own["received"].fillna(own["received"].groupby(group[rows]).transform("max"))
    versions.loc[rows, "date"] = own["date"].groupby(group[rows]).transform("min")
    versions.loc[rows, "received"] = since
    versions["received"] = versions["received"].fillna(versions["date"])
    # A version is current until any higher one arrives.
    until = since[::-1].groupby(group[rows][::-1]).cummin()[::-1].shift(-1)
    latest = rows[last][np.cumsum(last) - last]
    spans = spans_table(latest, since.to_numpy(), until.to_numpy()).set_axis(rows)
    withdrawn = np.isin(case, deleted)
    sieve = Sieve(len(versions))
    sieve.drop(superseded, "Superseded by a later version of the case")
    sieve.drop(withdrawn, "Deleted by the FDA")
    return sieve, spans[~last & ~withdrawn[rows] & (spans["since"] < spans["until"])]


def _read_linked(
    quarters: list[dict[str, Member]],
    starts: Ints,
    ids: Ints,
    kept: Bools,
    used: Bools,
    drugs: DrugChoice,
    notes: list[str],
) -> dict[str, pd.DataFrame]:
    """Return the ``row`` and ``label`` of every drug, reaction and outcome of the versions ``used``.

    The notes count only those of the latest versions, which are ``kept``.
    """
    jobs = {
        member: (table, slice(starts[at], starts[at + 1]))
        for at, files in enumerate(quarters)
        for table, member in files.items()
        if table != "DEMO"
    }

    def read(member: Member) -> _Linked:
        table, span = jobs[member]
        frame, skipped = raw.read_raw(member, SCHEMAS[table])
        # An id is looked up in its own quarter only: it may recur, with other rows, in another.
        order = np.lexsort((~kept[span], ids[span]))
        rows = recode(raw_columns.positions_in(ids[span][order], frame["id"].to_numpy()), order + span.start)
        skipped += raw_columns.orphan_note(member, frame["id"].to_numpy()[rows < 0], "DEMO")
        frame, tally = frame.assign(row=rows)[look_up(used, rows, False)], None
        if table == "DRUG":
            if "role_cod" not in frame:
                skipped.append(f"{member} has no column ROLE_COD, so all its drugs are kept.")
            frame, tally = drugs.choose(frame, kept[frame["row"]])
        if blank := int(frame["label"].isna()[kept[frame["row"]]].sum()):
            skipped.append(f"{member}: skipped {counted(blank, 'row')} with a blank name or code.")
        return _Linked(table, frame[["row", "label"]].dropna(), skipped, tally)

    files = raw.read_all(list(jobs), read)
    notes += [note for file in files for note in file.notes]
    notes += drugs.notes([file.tally for file in files if file.tally])
    return {
        table: stack(file.pairs for file in files if file.table == table)
        for table in {file.table for file in files}
    }


def _report_table(
    versions: pd.DataFrame, kept: Any, outcomes: pd.DataFrame | None, notes: list[str]
) -> pd.DataFrame:
    ids, case = versions["id"].to_numpy(), versions["case"].to_numpy()
    legacy = versions["version"].to_numpy() == _LEGACY
    text = raw_columns.id_text(ids)
    # An AERS report can have the number of an unrelated FAERS one.
    clash = legacy & np.isin(ids, ids[kept & ~legacy]) if legacy.any() else legacy
    serious, died = np.zeros((2, len(versions)), dtype=bool)
    if outcomes is not None:
        serious[outcomes["row"]] = True
        died[outcomes["row"][raw_columns.is_any(outcomes["label"], "DE")]] = True
    columns = {
        "report_id": text.where(~clash, LEGACY_PREFIX + text) if clash.any() else text,
        "case_id": pd.arrays.IntegerArray(case, case < 0),
        "age": plausible_ages(versions["age"].to_numpy(), notes, kept),
        **{name: versions[name].array for name in ("sex", "date", "country")},
        "serious": pd.array(serious, dtype="boolean"),
        "died": pd.array(died, dtype="boolean"),
    }
    return pd.DataFrame(columns, copy=False)
