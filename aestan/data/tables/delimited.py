"""Parsing delimited text with Arrow, while accounting for every line."""

import csv
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from aestan.arrays import Ints

BLOCK_BYTES = 1 << 22


@dataclass(frozen=True)
class Dialect:
    """How a delimited file is laid out.

    Attributes
    ----------
    separator : str
        The character between fields.
    width : int
        Fields in a row. Blank fields beyond ``least`` may be present or absent.
    least : int
        Fields that a row must have.
    first_line : int
        The number of the first line that the stream will give.
    quoted : bool
        Whether double quotes enclose fields, or are plain text.
    mend : callable, optional
        Returns the rows that a line of the wrong length is known to hold; none if it is not known.
    """

    separator: str
    width: int
    least: int
    first_line: int
    quoted: bool = True
    mend: Callable[[list[str]], list[list[str]]] | None = None

    def split(self, line: str) -> list[str]:
        """Return the fields of one row."""
        if not self.quoted:
            return line.split(self.separator)
        return next(csv.reader([line], delimiter=self.separator, skipinitialspace=True), [])

    def rows_in(self, fields: list[str]) -> list[list[str]]:
        """Return a line of the wrong length as rows, padded with blanks; none if it does not fit."""
        spare = fields[self.least :] if len(fields) >= self.least else fields
        rows = [fields] if not "".join(spare).strip() else self.mend(fields) if self.mend else []
        return [row + [""] * self.width for row in rows]


@dataclass(frozen=True)
class Rows:
    """The rows of a file: those that fit, with their line numbers, and those that do not."""

    table: Any
    lines: Ints
    misfits: dict[int, list[str]]


def parse(stream: Any, dialect: Dialect, columns: Mapping[str, int]) -> Rows:
    """Read the fields at the given positions as text, from a stream of UTF-8 bytes (None if empty).

    A row with a line break inside quotes counts as one line, as in a spreadsheet.
    """
    if stream is None:
        return Rows(pa.table(dict.fromkeys(columns, pa.array([], pa.string()))), np.zeros(0, np.int64), {})
    ragged: dict[int, str] = {}

    def keep_aside(row: Any) -> str:
        ragged[row.number + dialect.first_line - 1] = row.text
        return "skip"

    table = arrow_csv.read_csv(stream, *_options(dialect, columns, keep_aside)).rename_columns(list(columns))
    lines = np.arange(len(table) + len(ragged), dtype=np.int64) + dialect.first_line
    if not ragged:
        return Rows(table, lines, {})
    lines = np.delete(lines, np.fromiter(ragged, np.int64) - dialect.first_line)
    mended: list[tuple[int, list[str]]] = []
    misfits = {}
    for line, fields in _split_all(ragged, dialect):
        if found := dialect.rows_in(fields):
            mended += [(line, row) for row in found]
        else:
            misfits[line] = fields
    if mended:
        extra = {name: [row[at] for _, row in mended] for name, at in columns.items()}
        lines = np.append(lines, [line for line, _ in mended])
        table = pa.concat_tables([table, pa.table(extra, schema=table.schema)])
        if (np.diff(lines) < 0).any():
            order = np.argsort(lines, kind="stable")
            table, lines = table.take(order), lines[order]
    return Rows(table, lines, misfits)


def parse_some(
    stream: Any, dialect: Dialect, columns: Mapping[str, int], wanted: Callable[[Any], Any]
) -> Any:
    """Return the rows that ``wanted`` marks in a table, holding no more than a block of the others at once."""
    schema = pa.schema(dict.fromkeys(columns, pa.string()))
    ragged: dict[int, str] = {}

    def keep_aside(row: Any) -> str:
        ragged[row.number] = row.text
        return "skip"

    blocks = () if stream is None else arrow_csv.open_csv(stream, *_options(dialect, columns, keep_aside))
    kept = [
        rows.filter(wanted(rows)) for rows in (pa.table(block.columns, schema=schema) for block in blocks)
    ]
    mended = [row for _, fields in _split_all(ragged, dialect) for row in dialect.rows_in(fields)]
    rest = pa.table({name: [row[at] for row in mended] for name, at in columns.items()}, schema=schema)
    return pa.concat_tables([*kept, rest.filter(wanted(rest))])


def _split_all(ragged: dict[int, str], dialect: Dialect) -> Iterator[tuple[int, list[str]]]:
    for line, text in ragged.items():
        try:
            yield line, dialect.split(text)
        except csv.Error:  # an unclosed quote has swallowed the lines after it
            yield line, [text]


def _options(dialect: Dialect, columns: Mapping[str, int], on_ragged: Any) -> Any:
    wanted = [str(position) for position in columns.values()]
    return (
        # Arrow numbers the ragged rows only when it reads with one thread.
        arrow_csv.ReadOptions(
            column_names=[str(position) for position in range(dialect.width)],
            use_threads=False,
            block_size=BLOCK_BYTES,
        ),
        arrow_csv.ParseOptions(
            delimiter=dialect.separator,
            quote_char='"' if dialect.quoted else False,
            newlines_in_values=dialect.quoted,
            ignore_empty_lines=False,
            invalid_row_handler=on_ragged,
        ),
        arrow_csv.ConvertOptions(
            include_columns=wanted, column_types=dict.fromkeys(wanted, pa.string()), check_utf8=False
        ),
    )
