"""Writing the tidy table, and reloading a Parquet one quickly.

A Parquet file gets a compact copy of the reports between its last row and its footer, where other
readers never look. A program that rewrites the file leaves the copy behind, so it cannot go stale.
"""

import json
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from isal import igzip, isal_zlib
from pyarrow import csv as arrow_csv
from scipy.sparse import csr_array

from aestan.data.inputs import record_read
from aestan.data.reports import links
from aestan.data.reports.definitions import CaseDefinition
from aestan.data.reports.filters import Filters
from aestan.data.reports.history import History
from aestan.data.reports.report_set import ReportSet, taken
from aestan.data.reports.reports import Reports
from aestan.data.table import Source
from aestan.data.tables.formats import PARQUET
from aestan.data.tables.text import text_index
from aestan.errors import InputError
from aestan.files import StrPath, atomic_path, spreadsheet_safe
from aestan.progress import progress

_CHUNK_REPORTS = 200_000  # about a million rows
_SNAPSHOT_KEY = b"aestan.reports.1"
_FORMAT = 2  # adds earlier versions, filters and definitions to the parts of format 1
_SEPARATORS = {".csv": ",", ".tsv": "\t"}


def check_table_name(path: Path) -> None:
    """Refuse a name that does not say which format to write."""
    if path.suffix.lower() not in PARQUET and _text_suffix(path) not in _SEPARATORS:
        raise InputError(f"{path} must end in .csv, .tsv, .csv.gz or .parquet.")


def _text_suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def tidy_sizes(reports: Reports) -> Any:
    """Return the number of rows that each report has in the tidy table."""
    return links.row_sizes(reports.product_matrix).astype(np.int64) * links.row_sizes(reports.event_matrix)


def write_tidy(reports: Reports, path: StrPath) -> None:
    """Write a row for each report, product and event, atomically.

    Parameters
    ----------
    reports : Reports
    path : path
        A name that ends in ``.parquet``, ``.csv``, ``.tsv`` or ``.csv.gz``.
    """
    path = Path(path)
    check_table_name(path)
    with atomic_path(path) as staged:
        if path.suffix.lower() in PARQUET:
            _write_parquet(reports, staged)
        else:
            _write_text(reports, staged, _SEPARATORS[_text_suffix(path)])


def _chunks(reports: Reports) -> Iterator[pd.DataFrame]:
    """Yield the tidy table in pieces: whole, it can be many times the size of the reports."""
    with progress("Writing", len(reports)) as advance:
        for start in range(0, len(reports), _CHUNK_REPORTS):
            stop = min(start + _CHUNK_REPORTS, len(reports))
            yield taken(reports, np.arange(start, stop)).to_frame()
            advance(stop - start)


def _arrow(frame: pd.DataFrame) -> Any:
    return pa.Table.from_pandas(frame, preserve_index=False)


def _write_text(reports: Reports, path: Path, separator: str) -> None:
    with igzip.open(path, "wb") if path.suffix.lower() == ".gz" else path.open("wb") as file:
        for number, chunk in enumerate(_chunks(reports)):
            table = _arrow(spreadsheet_safe(chunk))
            table = pa.table([_printable(column) for column in table.columns], table.column_names)
            options = arrow_csv.WriteOptions(include_header=number == 0, delimiter=separator)
            arrow_csv.write_csv(table, file, options)


def _printable(column: Any) -> Any:
    if pa.types.is_boolean(column.type):
        return pc.if_else(column, "True", "False")
    return column.cast(pa.date32()) if pa.types.is_timestamp(column.type) else column


def _write_parquet(reports: Reports, path: Path) -> None:
    sizes = tidy_sizes(reports)
    tables = (_plain(_arrow(chunk)) for chunk in _chunks(reports))
    first = next(tables)
    with (
        pa.OSFile(str(path), "wb") as file,
        pq.ParquetWriter(file, first.schema, compression="zstd") as writer,
    ):
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)
        if not sizes.all():  # the copy must hold just what the rows do
            reports = reports.without(sizes == 0, "No product or no event left when it was saved")
        parts = {}
        for name, table in _snapshot(reports).items():
            sink, options = pa.BufferOutputStream(), pa.ipc.IpcWriteOptions(compression="lz4")
            with pa.ipc.new_stream(sink, table.schema, options=options) as stream:
                stream.write_table(table)
            packed = sink.getvalue()
            parts[name] = file.tell(), packed.size, isal_zlib.crc32(packed)
            file.write(packed)
        index = {
            "format": _FORMAT,
            "rows": int(sizes.sum()),
            "parts": parts,
            "notes": reports.notes,
            "attrition": reports.attrition.to_dict("list"),
            "settings": reports.settings,
        }
        writer.add_key_value_metadata({_SNAPSHOT_KEY: json.dumps(index)})


def _plain(table: Any) -> Any:
    """Store categories as plain text, which every Parquet reader treats alike."""
    columns = [c.cast(c.type.value_type) if pa.types.is_dictionary(c.type) else c for c in table.columns]
    return pa.table(columns, table.column_names)


def _snapshot(reports: Reports) -> dict[str, Any]:
    tables = _parts(reports)
    if len(reports.duplicates.columns):
        tables["duplicates"] = _arrow(reports.duplicates)
    if reports.history:
        tables |= {f"earlier.{name}": part for name, part in _parts(reports.history.earlier).items()}
        tables["spans"] = _arrow(reports.history.spans)
    return tables


def _parts(reports: ReportSet) -> dict[str, Any]:
    tables = {"table": _arrow(reports.table), "details": _arrow(reports.details)}
    for name, labels, matrix in (
        ("products", reports.products, reports.product_matrix),
        ("events", reports.events, reports.event_matrix),
    ):
        tables[name] = pa.table({"label": labels.array})
        tables[f"{name}.codes"] = pa.table({"code": matrix.indices})
        tables[f"{name}.starts"] = pa.table({"start": matrix.indptr})
    return tables


def _index(source: Source) -> Any:
    """Return what a Parquet file's footer says of its compact copy, or None if it has none."""
    if not isinstance(source, str | os.PathLike) or Path(source).suffix.lower() not in PARQUET:
        return None
    source = Path(source).expanduser()
    try:
        footer = pq.read_metadata(source)
    except OSError, pa.ArrowException:
        return None  # the table reader says what is wrong
    index = json.loads((footer.metadata or {}).get(_SNAPSHOT_KEY, "{}"))
    if index.get("rows") != footer.num_rows:
        return None
    return index


def holds_history(source: Source) -> bool:
    """Say whether a table was saved with earlier versions, which its rows lack."""
    return "spans" in (_index(source) or {}).get("parts", ())


def read_snapshot(source: Source) -> Reports | None:
    """Return the reports in a Parquet file as `write_tidy` left it; None for any other table."""
    if (index := _index(source)) is None:
        return None
    source = Path(source).expanduser()
    tables = {}
    with pa.memory_map(str(source)) as file:
        for name, (start, size, checksum) in index["parts"].items():
            file.seek(min(start, file.size()))
            packed = file.read_buffer(size)
            if packed.size != size or isal_zlib.crc32(packed) != checksum:
                return None
            tables[name] = pa.ipc.open_stream(packed).read_all()
    record_read(source)
    stored = replace(
        _from_parts(tables), attrition=pd.DataFrame(index["attrition"]), notes=tuple(index["notes"])
    )
    if "format" not in index:
        return Reports(**vars(replace(stored, notes=stored.notes + _format1_notes(source, stored))))
    history = None
    if "spans" in tables:
        earlier = {name.removeprefix("earlier."): part for name, part in tables.items() if "earlier." in name}
        history = History(_from_parts(earlier), tables["spans"].to_pandas())
    duplicates = tables["duplicates"].to_pandas() if "duplicates" in tables else pd.DataFrame()
    settings = index["settings"]
    definitions = {name: CaseDefinition(**own) for name, own in settings.pop("definitions").items()}
    return Reports(
        **vars(stored),
        filters=Filters.from_settings(settings),
        definitions=definitions,
        history=history,
        duplicates=duplicates,
    )


def _format1_notes(source: Path, stored: ReportSet) -> tuple[str, ...]:
    if "case_id" not in stored.table and not any("follow-up report" in note for note in stored.notes):
        return ()
    return (
        f"{source.name} holds no earlier versions of its cases, so --end and monitor date each "
        "follow-up by the first report. Convert the downloads again before using those.",
    )


def _from_parts(tables: dict[str, Any]) -> ReportSet:
    return ReportSet(
        tables["table"].to_pandas(),
        text_index(tables["products"]["label"]),
        text_index(tables["events"]["label"]),
        _matrix(tables, "products"),
        _matrix(tables, "events"),
        details=tables["details"].to_pandas() if tables["details"].num_columns else pd.DataFrame(),
    )


def _matrix(tables: dict[str, Any], name: str) -> Any:
    codes, starts = (np.array(tables[f"{name}.{part}"].column(0)) for part in ("codes", "starts"))
    matrix = csr_array((np.ones(len(codes), np.int32), codes, starts), (len(starts) - 1, len(tables[name])))
    matrix.check_format()
    return matrix
