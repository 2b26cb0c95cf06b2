"""Reading reports from a tidy table (a row for each event) or a wide one (a row a report)."""

from collections.abc import Generator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from pandas.api.types import union_categoricals

from aestan.arrays import Ints
from aestan.data.codes import ValueMap, ValueMapSource
from aestan.data.cohort.attrition import Sieve
from aestan.data.cohort.strata import first_rows
from aestan.data.export import holds_history, read_snapshot
from aestan.data.readers.ages import plausible_ages
from aestan.data.readers.assembly import COMPLETE, Draft, Past, assemble
from aestan.data.readers.duplicates import REASON, listing, table_copies
from aestan.data.readers.exports import VERSION_DATE
from aestan.data.readers.follow_ups import Stages
from aestan.data.readers.lists import refuse_lists
from aestan.data.readers.tidy_rows import ALIASES, TypedRows, read_rows
from aestan.data.reports import links
from aestan.data.reports.details import DETAILS
from aestan.data.reports.reports import Reports
from aestan.data.table import Source, Table
from aestan.data.tables.text import arrow_text, distinct, header_key, merge_spellings
from aestan.errors import InputError, suggest
from aestan.progress import progress
from aestan.wording import counted, listed

_MOST_CONFLICTS = 0.1  # a column that varies within a larger share of reports describes rows, not reports
_NUMBERED_FROM_ONE = 10  # real ids never include all of 1 to 10
_FEWEST_ALIKE = 0.9  # two extracts of the same reports nearly always share an event
_HISTORY_UNREAD = (
    "A Parquet file's earlier versions of cases are read only when it is given alone and as saved, so "
    "--end and monitor date each follow-up by the first report. Convert all the downloads into one file."
)


def read_reports(
    source: Source | Sequence[Source] | Generator[Source],
    *,
    columns: Mapping[str, str] | None = None,
    list_separator: str | None = None,
    value_map: ValueMapSource | None = None,
    keep_incomplete: bool = False,
    drop_duplicates: bool = False,
    **named: str,
) -> Reports:
    """Read reports from a tidy or a wide table.

    A tidy table has a row for each ``report_id``, ``product`` and ``event``. A wide one has a row
    a report, with events in columns ``AE1``, ``AE2`` and so on. Other columns become covariates.
    Exports of the FAERS dashboard, EudraVigilance, openFDA, CDC WONDER and JADER are recognised by
    their headers.

    Parameters
    ----------
    source : path, pandas.DataFrame, or a list of them
        CSV (which may be gzipped), Parquet or xlsx. Rows with one id are one report, in any file.
    columns : mapping, optional
        The table's names for ``report_id``, ``product``, ``event``, ``age``, ``sex``, ``date`` and
        the other columns that aestan knows, such as ``{"event": "PT"}``.
    list_separator : str, optional
        What stands between the products, or the events, of one cell. ``"none"`` takes each cell as one name.
    value_map : path, pandas.DataFrame or mapping, optional
        The standard term for each of your own codes: a table of ``column``, ``value`` and ``term``,
        or ``{"Sex": {"1": "M", "2": "F"}}``.
    keep_incomplete : bool
        Keep reports that have no product or no event, which are otherwise dropped and counted.
    drop_duplicates : bool
        Drop the later copies of a patient, found as in `read_faers`. It needs ``age`` and ``event_date``.
        Otherwise they are only counted, in a note.
    **named
        The same as ``columns``: ``event="PT"``.

    Returns
    -------
    Reports
    """
    sources = list(source) if isinstance(source, list | tuple | Generator) else [source]
    if not sources:
        raise InputError("No table was given.")
    names = {**(columns or {}), **named}
    for role in names.keys() - ALIASES.keys():
        raise InputError(
            f"{role!r} is not a column that can be named.{suggest(role, list(ALIASES))} "
            f"Those are: {listed(ALIASES, 20)}."
        )
    if list_separator == "":
        raise InputError("list_separator must be a mark such as ';', or 'none'.")
    as_saved = not names and list_separator is None and value_map is None
    if len(sources) == 1 and as_saved and (stored := read_snapshot(sources[0])) is not None:
        return _copies_dropped(stored) if drop_duplicates else stored
    codes = ValueMap.read(value_map)
    with progress("Reading"):
        reports = _join([read_rows(one, names, list_separator, codes) for one in sources], keep_incomplete)
    notes = [_HISTORY_UNREAD] * any(map(holds_history, sources))
    if drop_duplicates:
        reports = _copies_dropped(reports)
    elif copies := len(table_copies(reports)):
        notes.append(
            f"{counted(copies, 'report')} may repeat an earlier one: the age, sex, event date, products and events "
            "agree. Copies make false signals. --drop-duplicates leaves them out."
        )
    return replace(reports, notes=(*reports.notes, *notes))


def _copies_dropped(reports: Reports) -> Reports:
    if not all(name in Table(reports.table) for name in ("age", "event_date")):
        raise InputError("Duplicates can be found only in a table with the columns age and event_date.")
    firsts = table_copies(reports)
    kept = reports.without(reports.table.index.isin(firsts.index), REASON)
    notes = (
        *(note for note in reports.notes if "--drop-duplicates" not in note),
        f"Dropped {counted(len(firsts), 'report')}: {REASON.lower()}.",
    )
    return replace(kept, notes=notes, duplicates=listing(reports.table, firsts))


def _join(parts: list[TypedRows], keep_incomplete: bool) -> Reports:
    """Gather the rows of all the tables into reports."""
    if len(parts) > 1 and not all("report_id" in part.frame for part in parts):
        raise InputError("Several tables can be read together only if each has a 'report_id'.")
    frame = _stack([part.frame for part in parts])
    notes = [note for part in parts for note in part.notes]
    row_report, table = _report_table(frame, notes)
    starts = np.cumsum([0, *(len(part.frame) for part in parts)])
    product_rows, products = _pairs([[part.products] for part in parts], starts)
    event_rows, events = _pairs([part.events for part in parts], starts)
    if len(parts) > 1:
        _refuse_own_numbering(parts, starts, (row_report[event_rows], events), event_rows)
        notes += _shared_ids_note(np.split(row_report, starts[1:-1]), len(table))
    details = frame[[name for name in DETAILS if name in frame]].take(product_rows)
    draft = Draft(table, (row_report[product_rows], products), (row_report[event_rows], events), details)
    needs = () if keep_incomplete else ("product",) if any(part.wide for part in parts) else COMPLETE
    past = _past(frame, row_report, draft, product_rows, event_rows) if "date" in table else None
    reports = assemble(draft, Sieve(len(table)), notes, needs, past)
    if not all(part.split for part in parts):
        refuse_lists(reports.product_matrix, reports.products, "product")
        refuse_lists(reports.event_matrix, reports.events, "event")
    return reports


def _past(
    frame: pd.DataFrame, row_report: Ints, draft: Draft, product_rows: Ints, event_rows: Ints
) -> Past | None:
    """Take a report's later rows as follow-ups, which count from their own dates."""
    if VERSION_DATE in draft.table:  # only the present form is in the table, so none is known before its day
        return Past.unknown(
            draft, np.fmax(draft.table["date"].to_numpy(), draft.table[VERSION_DATE].to_numpy())
        )
    stages = Stages.of(row_report, frame["date"].to_numpy())
    if stages is None:
        return None
    rows, stage = stages.holding(row_report, stages.received)
    first = np.unique(stage, return_index=True)[1]
    table = draft.table[["report_id"]].take(stages.spans["case"].to_numpy()).reset_index(drop=True)
    for name in draft.table.columns.drop("report_id"):
        table[name] = _per_report(frame[name].take(rows).reset_index(drop=True), stage, first)[0]
    if "age" in table:
        table["age"] = plausible_ages(table["age"].to_numpy(), [])
    products, events = (
        stages.holding(row_report[at], stages.received[at]) for at in (product_rows, event_rows)
    )
    return stages.past(draft, table, products, events)


def _pairs(by_table: list[list[links.Pairs]], starts: Ints) -> links.Pairs:
    """Join the tables' pairs, given the row at which each table starts."""
    pairs = [
        (rows + start, names) for own, start in zip(by_table, starts, strict=False) for rows, names in own
    ]
    return np.concatenate([rows for rows, _ in pairs]), union_categoricals([names for _, names in pairs])


def _refuse_own_numbering(
    parts: list[TypedRows], starts: Ints, events: links.Pairs, event_rows: Ints
) -> None:
    """Refuse two tables that each number their reports 1, 2, 3, and mostly give those numbers other events."""
    firsts = {str(number) for number in range(1, _NUMBERED_FROM_ONE + 1)}
    numbered = [at for at, part in enumerate(parts) if firsts <= set(distinct(part.frame["report_id"])[1])]
    if len(numbered) < 2:
        return
    pairs = pd.DataFrame({"report": events[0], "event": events[1]})
    one, other = (pairs[(event_rows >= starts[at]) & (event_rows < starts[at + 1])] for at in numbered[:2])
    shared, alike = np.intersect1d(one["report"], other["report"]), one.merge(other)["report"].nunique()
    if alike < _FEWEST_ALIKE * len(shared):
        raise InputError(
            f"Tables {numbered[0] + 1} and {numbered[1] + 1} each number their reports from 1, so unrelated "
            "reports would be merged. Give each table its own ids; or join them, if one id is one report."
        )


def _shared_ids_note(by_table: list[Ints], size: int) -> list[str]:
    """Count the reports that span tables."""
    shared = np.count_nonzero(sum(np.bincount(rows, minlength=size) > 0 for rows in by_table) > 1)
    note = f"Took the rows of {counted(int(shared), 'id')} found in several tables as one report each."
    return [note] if shared else []


def _stack(frames: list[pd.DataFrame]) -> pd.DataFrame:
    """Join tables end to end. Columns of text, or of mixed types, become categories."""
    if len(frames) == 1:
        return frames[0]
    spelling = {header_key(name): name for frame in reversed(frames) for name in frame.columns}
    frames = [frame.rename(columns=lambda name: spelling[header_key(name)]) for frame in frames]
    frames = [f.assign(report_id=Table(f).text("report_id")) for f in frames]
    joined = pd.concat(frames, ignore_index=True)
    for name, column in joined.items():
        if name != "report_id" and pd.api.types.is_string_dtype(column.dtype):
            joined[name] = merge_spellings(*distinct(column.astype("str")))
    return joined


def _report_table(frame: pd.DataFrame, notes: list[str]) -> tuple[Any, pd.DataFrame]:
    """Return each row's report, and a table with one row a report."""
    if "report_id" in frame:
        row_report, ids = _report_ids(frame["report_id"])
    else:
        row_report, ids = np.arange(len(frame)), pd.RangeIndex(1, len(frame) + 1).astype("str")
    table, first = pd.DataFrame({"report_id": ids}), first_rows(row_report)
    for name in frame.columns.drop(["report_id", *DETAILS], errors="ignore"):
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


def _report_ids(column: pd.Series[Any]) -> tuple[Any, pd.Index]:
    codes, ids = distinct(column)
    if (
        isinstance(column.dtype, pd.CategoricalDtype)
        or not pc.all(pc.ascii_is_decimal(arrow_text(ids))).as_py()
    ):
        if (rounded := ids.str.fullmatch(r"\d(?:[.,]\d+)?[eE]\+\d+")).any():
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


def _per_report(column: pd.Series[Any], row_report: Any, first: Any) -> tuple[Any, int]:
    """Return one value a report, and the number of reports whose rows cannot be reconciled.

    Dates and onsets take the earliest, and outcomes the worst. Other columns must agree.
    """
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
    elif column.name not in ("serious", "died", VERSION_DATE):
        conflict = low < high
    values = levels.array.take(np.where(conflict, -1, high), allow_fill=True)
    return values, int(conflict.sum())
