"""Finding the header and the cells in text files, workbooks and Parquet files."""

import csv
import datetime
import io
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from isal import igzip, isal_zlib

from aestan.data.inputs import record_read
from aestan.data.tables.decoding import decode
from aestan.data.tables.delimited import Dialect, Rows, parse
from aestan.data.tables.text import header_key
from aestan.errors import InputError
from aestan.wording import counted, listed

MAX_TEXT_BYTES = 8 << 30
MAX_WORKBOOK_BYTES = 2 << 30
HEADER_SEARCH_ROWS = 60
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
_SEPARATORS = (",", ";", "\t", "|")
_NO_SEPARATOR = "\x1f"
_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
# CDC WONDER ends its tables with this rule, and then describes the query.
_FOOTER = re.compile(rb'(?<=[\r\n])"?\'?---"?[\t,;|"]*(?:[\r\n]|\Z)')
_JSON = re.compile(r'\s*(?:\[\s*)*(?:\{\s*(?:"[^"\n]*"\s*:|\})|(?<=\[)\s*["\]])')

Score = Callable[[Sequence[str]], int]
"""Counts the expected column names in a row."""


@dataclass(frozen=True)
class Sheet:
    """Cells under their header, before any cleaning. The fields are as in `Table`."""

    frame: pd.DataFrame
    unit: str = "line"
    notes: list[str] = field(default_factory=list)
    comma_locale: bool = False


def read_grid(path: Path, score: Score) -> Sheet:
    """Read a file by the format that its name gives."""
    if not path.is_file():
        raise InputError(f"{path} {'is a folder, not a table' if path.exists() else 'not found'}.")
    if path.suffix.lower() == ".zip":
        raise InputError(f"{path} is a zip, not a table. Unpack it, or use read_vaers or read_faers.")
    record_read(path)
    try:
        if path.suffix.lower() in PARQUET:
            return frame_grid(pd.read_parquet(path))
        if path.suffix.lower() in WORKBOOKS:
            return _workbook_grid(path, score)
        return _text_grid(path, score)
    except (OSError, EOFError, isal_zlib.IsalError, csv.Error, pa.ArrowException) as error:  # type: ignore[misc]
        raise InputError(f"{path} cannot be read; it may be damaged or cut off: {error}") from None


def frame_grid(frame: pd.DataFrame) -> Sheet:
    """Number a DataFrame's rows from 1. A named index is taken as columns."""
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    return Sheet(frame.set_axis(pd.RangeIndex(1, len(frame) + 1)), "row")


def _read_bytes(path: Path) -> bytes:
    """Return a file's bytes, unpacked if its name ends in ``.gz``."""
    with igzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
        parts: list[bytes] = []
        size = path.stat().st_size
        while size <= MAX_TEXT_BYTES and (part := stream.read(1 << 26)):
            parts.append(part)
            size = max(size, stream.tell())
    if size > MAX_TEXT_BYTES:
        raise InputError(f"{path} holds over {MAX_TEXT_BYTES >> 30} GB of text. Use Parquet.")
    return b"".join(parts)


def _filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _header_row(rows: Sequence[Sequence[str]], score: Score) -> int:
    """Return the first row that names most expected columns, or else the first full one."""
    scores = [score(row) for row in rows]
    if max(scores) > 0:
        return scores.index(max(scores))
    usual = Counter(filter(None, map(_filled, rows))).most_common(1)[0][0]
    enough = max(min(usual, 2), usual - 1)  # a saved index column has no name
    return next(i for i, row in enumerate(rows) if _filled(row) >= enough)


def _title_note(rows: Sequence[Sequence[str]], unit: str) -> list[str]:
    titles = sum(_filled(row) > 0 for row in rows)
    return [f"skipped {counted(titles, unit)} above the header"] if titles else []


def _sniff(head: list[str], score: Score) -> tuple[str, list[list[str]]]:
    """Return the separator that best explains the first lines, and their cells under it."""

    def merit(option: tuple[str, list[list[str]]]) -> tuple[int, bool, int, int]:
        rows = option[1]
        header = rows[_header_row(rows, score)] if any(map(_filled, rows)) else []
        return score(header), len(header) > 1, sum(len(row) == len(header) for row in rows), len(header)

    options = [
        (mark, [next(csv.reader([line], delimiter=mark, skipinitialspace=True)) for line in head])
        for mark in (_NO_SEPARATOR, *_SEPARATORS)
    ]
    return max(options, key=merit)


def _text_grid(path: Path, score: Score) -> Sheet:
    text, decoding = decode(_read_bytes(path), path)
    if _JSON.match(text):
        raise InputError(f"{path} is JSON, not a table. Save it as CSV, with a row for each record.")
    data = text.encode()
    del text
    lines = [line[0] for line in islice(_LINE.finditer(data), HEADER_SEARCH_ROWS)]
    head = [line.decode() for line in lines]
    if not "".join(head).strip(' \r\n\t,;|"'):
        raise InputError(f"{path} is empty.")
    separator, rows = _sniff(head, score)
    at = _header_row(rows, score)
    header, offset = rows[at], sum(map(len, lines[: at + 1]))
    if f'{separator} "' in "".join(head) and f"{separator} " in head[at]:
        data = data[:offset] + _requote(data[offset:].decode(), separator)
    notes = decoding + _title_note(rows[:at], "line")
    if header_key(header[0]) == "notes" and (rule := _FOOTER.search(data, offset)):
        data, footer = data[: rule.start()], data[rule.start() :].splitlines()
        notes.append(f"skipped {counted(len(footer), 'line')} of notes below the table")
    # Rows may end in a separator that the header lacks.
    first = rows[at + 1] if at + 1 < len(rows) else header
    width = len(first) if len(first) > len(header) and not _filled(first[len(header) :]) else 0
    least = max((i + 1 for i, name in enumerate(header) if name.strip()), default=1)
    dialect = Dialect(separator, width or len(header), least, at + 2)
    frame, comments = _cells(path, pa.py_buffer(data)[offset:], dialect)
    frame.columns = pd.Index(header + [""] * (dialect.width - len(header)))
    return Sheet(frame, "line", notes + comments, separator == ";")


def _requote(text: str, separator: str) -> bytes:
    """Drop the spaces between a separator and an opening quote, which Arrow takes as text."""
    out = io.StringIO()
    rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    csv.writer(out, delimiter=separator).writerows(rows)
    return out.getvalue().encode()


def _cells(path: Path, body: Any, dialect: Dialect) -> tuple[pd.DataFrame, list[str]]:
    if not body.size:
        raise InputError(f"{path} has a header but no rows.")
    rows = parse(pa.BufferReader(body), dialect, {str(i): i for i in range(dialect.width)})
    for line, fields in rows.misfits.items():
        # An id such as #12 does not make a comment of its row.
        if not re.match(r"\s*#(?!\w)" if len(fields) > 1 else r"\s*#", fields[0]):
            raise InputError(
                f"{path}, line {line}: {counted(len(fields), 'field')} where the header has "
                f"{dialect.least}. Look for a missing field, a stray quote, or a "
                f"{dialect.separator!r} in a value that is not in quotes."
            )
    breaks = np.count_nonzero(np.frombuffer(body, np.uint8)[:-1] == ord("\n"))
    if breaks >= len(rows.lines) + len(rows.misfits):  # some cell holds a line break
        _refuse_swallowed_rows(path, rows, dialect)
    note = f"skipped {counted(len(rows.misfits), 'comment line')} (line {listed(rows.misfits, 5)})"
    return rows.table.to_pandas().set_axis(pd.Index(rows.lines)), [note] if rows.misfits else []


def _refuse_swallowed_rows(path: Path, rows: Rows, dialect: Dialect) -> None:
    """Refuse a stray quote, which takes the rows below it as the text of one cell."""
    mark, last = re.escape(dialect.separator), dialect.width - 1
    cell = rf"[^\n{mark}]*"
    whole_row = rf"\n{cell}(?:{mark}{cell}){{{last}}}"
    for at, column in enumerate(rows.table.columns):
        start, end = rf"^{cell}(?:{mark}{cell}){{{last - at}}}", rf"\n{cell}(?:{mark}{cell}){{{at}}}$"
        pattern = rf"{start}(?:(?:{whole_row})*{end}|(?:{whole_row})+\s*$)"
        if (row := pc.index(pc.match_substring_regex(column, pattern), True).as_py()) >= 0:
            raise InputError(f"{path}, line {rows.lines[row]}: a quote is not closed on its own line.")


def _cell_text(cell: object) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return str(cell).removesuffix(" 00:00:00") if isinstance(cell, datetime.date) else str(cell)


def _unpacked_size(path: Path) -> int:
    try:
        with zipfile.ZipFile(path) as archive:
            return sum(entry.file_size for entry in archive.infolist())
    except zipfile.BadZipFile:  # .xls is not a zip
        return path.stat().st_size


def _workbook_grid(path: Path, score: Score) -> Sheet:
    from python_calamine import CalamineError

    if _unpacked_size(path) > MAX_WORKBOOK_BYTES:
        raise InputError(f"{path} unpacks to over {MAX_WORKBOOK_BYTES >> 30} GB. Save it as CSV or Parquet.")
    try:
        with warnings.catch_warnings():
            # pandas cannot pass this argument on to calamine, and uses no merged ranges.
            warnings.filterwarnings("ignore", ".*load_merged_cells", DeprecationWarning)
            cells = pd.read_excel(path, None, engine="calamine", header=None, dtype=object, na_filter=False)
    except CalamineError as error:
        raise InputError(f"{path} cannot be read as a workbook: {error}") from None
    sheets = {name: [list(map(_cell_text, row)) for row in sheet.to_numpy()] for name, sheet in cells.items()}
    heads = {name: rows[:HEADER_SEARCH_ROWS] for name, rows in sheets.items()}
    scores = {name: max(map(score, rows)) for name, rows in heads.items() if any(map(_filled, rows))}
    if not scores:
        raise InputError(f"{path} is empty.")
    best = [name for name, value in scores.items() if value == max(scores.values())]
    if len(best) > 1 and scores[best[0]]:
        raise InputError(f"{path}: sheets {listed(best)} all hold such a table. Keep one.")
    rows = sheets[best[0]]
    at = _header_row(heads[best[0]], score)
    notes = _title_note(rows[:at], "row")
    if len(scores) > 1:
        notes.append(f"read sheet {best[0]!r} and none of the {len(scores) - 1} others")
    body = rows[at + 1 :]
    index = pd.RangeIndex(at + 2, len(rows) + 1)
    return Sheet(pd.DataFrame(body, index, rows[at], dtype="str"), "row", notes)
