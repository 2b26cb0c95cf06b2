"""What a case review needs and `Reports` does not hold: narratives, lots, onset dates and outcomes in full.

These are personal data, so they are read only on request, and kept only for the reports asked for.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from aestan.arrays import Ints
from aestan.data.readers import faers, raw, vaers
from aestan.data.readers.archives import Member, Paths, find_members, name_parts
from aestan.data.readers.parallel import read_all
from aestan.data.reports import links
from aestan.data.reports.reports import Reports
from aestan.data.sources import file_kind
from aestan.data.table import Table
from aestan.data.tables.text import fold
from aestan.data.tables.values import dates_as

COLUMNS = ("narrative", "onset_date", "outcome", "dose", "lot")
_IN_TABLES = {
    "narrative": ("symptom_text", "case_narrative"),
    "lot": ("vax_lot", "lot_num", "lot_number", "batch"),
}
_VAERS_OUTCOMES = {
    "died": "died",
    "l_threat": "life-threatening",
    "hospital": "hospitalised",
    "x_stay": "longer stay",
    "disable": "disabled",
    "birth_defect": "birth defect",
}
_RECOVERY = {"Y": "recovered", "N": "not recovered"}
_FAERS_OUTCOMES = {
    "DE": "died",
    "LT": "life-threatening",
    "HO": "hospitalised",
    "DS": "disabled",
    "CA": "birth defect",
    "RI": "needed intervention",
    "OT": "other serious",
}
_VAERS_COLUMNS = {
    "DATA": ("order", "recvdate", "symptom_text", "onset_date", "recovd", *_VAERS_OUTCOMES),
    "VAX": ("order", "vax_type", "vax_manu", "vax_lot"),
}
_FAERS_COLUMNS = {
    "DEMO": ("event_dt",),
    "DRUG": ("drugname", "prod_ai", "lot_num", "lot_nbr", "dose_vbm"),
    "OUTC": ("outc_cod", "outc_code"),
}


def read_case_details(
    reports: Reports, rows: Ints, product: str | Iterable[str], paths: Paths | None = None
) -> pd.DataFrame:
    """Return the narrative, onset date, outcome, dose and lot of some reports.

    Parameters
    ----------
    reports : Reports
        After `Reports.as_of`, a follow-up from a later date is not read.
    rows : array of int
        The rows of ``reports.table`` concerned.
    product : str or list of str
        The products whose dose and lot are wanted.
    paths : path or list of paths, optional
        The VAERS or FAERS downloads. With tables, or with none, the reports' own columns are used.

    Returns
    -------
    pandas.DataFrame
        A row for each of ``rows``, with every one of `COLUMNS`. What the files do not give is missing.
    """
    names = fold([product] if isinstance(product, str) else list(product))
    table = reports.table.take(rows).reset_index(drop=True)
    found = _from_reports(reports, rows, table, names)
    kind = None if paths is None else file_kind(paths)
    if paths is not None and kind in ("VAERS", "FAERS") and len(table):
        text = table["report_id"].astype("str").str.removeprefix(faers.LEGACY_PREFIX)
        ids = pd.to_numeric(text, errors="coerce").fillna(-1).astype(np.int64)
        if kind == "VAERS":
            found |= {
                name: by_id.reindex(ids).array
                for name, by_id in _from_vaers(paths, ids, names, reports, table).items()
            }
        else:
            found |= _from_faers(paths, ids, names, table)
    details = pd.DataFrame(found, index=table.index).reindex(columns=list(COLUMNS))
    return details.astype(dict.fromkeys(COLUMNS, "str") | {"onset_date": "datetime64[s]"})


def _from_reports(reports: Reports, rows: Ints, table: pd.DataFrame, names: pd.Index) -> dict[str, Any]:
    own = Table(table, "The table of reports", unit="row").recognised(_IN_TABLES)
    found: dict[str, Any] = {name: own.text(name) for name in ("narrative", "outcome", "lot") if name in own}
    if "outcome" not in found and (flags := [name for name in ("died", "serious") if name in own]):
        marks = [own.flags(name).to_numpy(bool, na_value=False) for name in flags]
        found["outcome"] = pd.Series(np.select(marks, flags, "")).replace("", None)
    if "onset_date" in own:
        found["onset_date"] = own.dates("onset_date")
    elif "vaccination_date" in own and "onset_days" in own:
        found["onset_date"] = own.dates("vaccination_date") + pd.to_timedelta(own.numbers("onset_days"), "D")
    if "dose" in reports.details:
        entries = links.numbered(reports.product_matrix)[rows].tocoo()
        kinds = names.append(names.str.replace("/[^/]*$", "", regex=True))
        wanted = fold(reports.products).isin(kinds)[entries.col]
        found["dose"] = _joined(
            pd.Series(reports.details["dose"].array.take(entries.data[wanted]), entries.row[wanted])
        )
    return found


def _joined(values: pd.Series[Any], mark: str = links.JOINER) -> pd.Series[str]:
    """Return the distinct values under each index label as one text, in the order given."""
    pairs = (
        pd.DataFrame({"key": values.index, "value": values.astype("str").array}).dropna().drop_duplicates()
    )
    several = pairs.duplicated("key", keep=False)
    alone = pairs[~several].set_index("key")["value"]
    return pd.concat([alone, pairs[several].groupby("key")["value"].agg(mark.join)]).astype("str")


def _read(jobs: Mapping[Member, tuple[raw.Schema, tuple[str, ...]]], ids: Any) -> list[pd.DataFrame]:
    wanted = np.asarray(ids)
    return read_all(list(jobs), lambda member: raw.read_some(member, *jobs[member], wanted))


def _from_vaers(
    paths: Paths, ids: Any, names: pd.Index, reports: Reports, cases: pd.DataFrame
) -> dict[str, Any]:
    end, jobs = reports.filters.end, {}
    # A yearly file holds what was received in its year. One more is read, for a report filed across New Year.
    first = cases["date"].min().year - 1 if "date" in cases and cases["date"].notna().all() else 0
    for member in vaers.vaers_members(paths, [])[0]:
        period, table = name_parts(vaers.FILE_NAME, member)
        outside = period.isdigit() and (int(period) < first or (end and period > end[:4]))
        if table in _VAERS_COLUMNS and not outside:
            jobs[member] = vaers.SCHEMAS[table], _VAERS_COLUMNS[table]
    frames = {table: [pd.DataFrame(columns=own, dtype="str")] for table, own in _VAERS_COLUMNS.items()}
    for member, frame in zip(jobs, _read(jobs, ids), strict=True):
        frames[name_parts(vaers.FILE_NAME, member)[1]].append(frame)
    data, vaccines = (_versions(pd.concat(frames[table])) for table in _VAERS_COLUMNS)
    if end:
        received = dates_as(pd.Index(data["recvdate"]), vaers.DATE)
        data = data[received <= np.datetime64(end)]
        vaccines = vaccines[
            vaccines.set_index("order", append=True).index.isin(data.set_index("order", append=True).index)
        ]
    if reports.history is None:  # follow-ups were left out, or there are none
        data, vaccines = (
            frame[frame["order"] == frame.groupby(level=0)["order"].transform("min")]
            for frame in (data, vaccines)
        )
    words = [data[name].str.upper().map({"Y": word}) for name, word in _VAERS_OUTCOMES.items()]
    recovery = data["recovd"].str.upper().map(_RECOVERY).groupby(level=0).last()
    own = fold(vaccines["vax_type"]).isin(names) | fold(
        vaccines["vax_type"] + "/" + vaccines["vax_manu"]
    ).isin(names)
    return {
        "narrative": _joined(data["symptom_text"], "\n\n"),
        "onset_date": pd.Series(dates_as(pd.Index(data["onset_date"]), vaers.DATE), data.index)
        .groupby(level=0)
        .first(),
        "outcome": _joined(pd.concat([*words, recovery]), ", "),
        "lot": _joined(vaccines["vax_lot"][own]),
    }


def _versions(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.assign(order=pd.to_numeric(frame["order"]).fillna(1)).sort_values("order", kind="stable")


def _from_faers(paths: Paths, ids: Any, names: pd.Index, table: pd.DataFrame) -> dict[str, Any]:
    members = find_members(paths, faers.FILE_NAME, "FAERS ASCII file", [])
    parts = {member: name_parts(faers.FILE_NAME, member) for member in members}
    columns = _FAERS_COLUMNS | {"DEMO": (*_FAERS_COLUMNS["DEMO"], "caseid", "case")}
    jobs = {m: (faers.SCHEMAS[name], columns[name]) for m, (_, name) in parts.items() if name in columns}
    read = dict(zip((parts[member] for member in jobs), _read(jobs, ids), strict=True))
    # An id may recur in another quarter: as another case in legacy AERS, or sent again, when the last counts.
    row_of = {pair: row for row, pair in enumerate(zip(ids, table["case_id"].fillna(-1), strict=True))}
    sources: dict[int, tuple[str, int]] = {}
    for period, name in sorted(read):
        if name == "DEMO":
            frame = read[period, name]
            case = pd.to_numeric(frame["caseid"].fillna(frame["case"]), errors="coerce").fillna(-1)
            sources |= {
                row_of[pair]: (period, pair[0])
                for pair in zip(frame.index, case, strict=True)
                if pair in row_of
            }
    rows = {source: row for row, source in sources.items()}
    frames = {name: [pd.DataFrame(columns=own, dtype="str")] for name, own in columns.items()}
    for (period, name), frame in read.items():
        frames[name].append(frame.set_axis([rows.get((period, id_), -1) for id_ in frame.index]))
    demo, drugs, outcomes = (pd.concat(frames[name]) for name in columns)
    drugs = drugs[fold(drugs["drugname"]).isin(names) | fold(drugs["prod_ai"]).isin(names)]
    days = demo["event_dt"].where(demo["event_dt"].str.len() == len("YYYYMMDD"))
    return {
        "onset_date": pd.Series(dates_as(pd.Index(days), faers.DATE), demo.index).groupby(level=0).first(),
        "outcome": _joined(outcomes["outc_cod"].fillna(outcomes["outc_code"]).map(_FAERS_OUTCOMES), ", "),
        "dose": _joined(drugs["dose_vbm"]),
        "lot": _joined(drugs["lot_num"].fillna(drugs["lot_nbr"])),
    }
