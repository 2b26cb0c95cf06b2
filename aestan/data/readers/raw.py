"""Reading the agencies' tables: only the columns needed, as small codes, with no line lost unseen."""

import codecs
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from aestan.arrays import Ints
from aestan.data.readers.archives import Member
from aestan.data.readers.coded import Part, as_frame, encode
from aestan.data.tables.delimited import Dialect, Rows, parse, parse_some
from aestan.data.tables.text import clean, text_index
from aestan.errors import InputError
from aestan.wording import counted, listed

_LONGEST_LINE = 1 << 18  # VAERS cuts a narrative at 32,000 characters
_NAMED_LINES = 1000
_SAMPLE_BYTES = 1 << 13
_MOST_DIGITS = 18  # as many as int64 always holds


@dataclass(frozen=True)
class Schema:
    """The columns to take from one kind of table. Each is listed with its names in all eras.

    Attributes
    ----------
    separator, quoted
        As in `Dialect`.
    encoding, errors : str
        As in `bytes.decode`.
    keys : mapping
        Whole numbers. A line without a valid one is skipped and named.
    labels : mapping
        Text, read as categories.
    optional : tuple of str
        The columns that some eras lack.
    may_be_blank : tuple of str
        Keys that are -1 where blank.
    one_vocabulary : bool
        Whether all label columns share their categories.
    prose_encoding : str
        That of the free text, which only `read_some` reads.
    stand_in : (str, str), optional
        A label that is wanted only in the rows where another is blank, and that other.
    mend : callable, optional
        As in `Dialect`, given the header first.
    """

    keys: Mapping[str, Sequence[str]]
    labels: Mapping[str, Sequence[str]]
    _: KW_ONLY
    separator: str
    quoted: bool
    encoding: str
    optional: tuple[str, ...] = ()
    may_be_blank: tuple[str, ...] = ()
    one_vocabulary: bool = False
    errors: str = "replace"
    prose_encoding: str = "utf-8"
    stand_in: tuple[str, str] | None = None
    mend: Callable[[list[str], list[str]], list[list[str]]] | None = None


class TextStream:
    """A member's text as UTF-8: its header, and then a file of the other lines for Arrow to read.

    Attributes
    ----------
    header : list of str
        The column names, in lower case.
    head : memoryview
        The rest of the first block, which `read` will give first.
    """

    closed = False

    def __init__(self, member: Member, schema: Schema) -> None:
        blocks = member.blocks()
        first = next(blocks, b"").removeprefix(codecs.BOM_UTF8)
        self._blocks = chain([first], blocks)
        self._decoder = codecs.getincrementaldecoder(schema.encoding)(schema.errors)
        block = self._next_block()
        end = re.search(rb"\r*\n|\r|\Z", block)
        assert end is not None
        line, self.head = block[: end.start()], memoryview(block)[end.end() :]
        self.header = [name.strip().strip('"').lower() for name in line.decode().split(schema.separator)]

    def close(self) -> None:
        self.closed = True

    def read(self, size: int = -1) -> bytes | memoryview:
        """Return the next block. Arrow asks for more than any block holds."""
        head, self.head = self.head, memoryview(b"")
        return head or self._next_block()

    def _next_block(self) -> bytes:
        text = b""
        # Arrow refuses a row that spans more than two blocks.
        while len(text) < _LONGEST_LINE and (more := next(self._blocks, None)) is not None:
            as_it_is = more.isascii() and not self._decoder.getstate()[0]
            text += more if as_it_is else self._decoder.decode(more).encode()
        return text


def read_raw(member: Member, schema: Schema) -> tuple[pd.DataFrame, list[str]]:
    """Return a file's keys and labels, and notes that name each line skipped."""
    part, notes = read_part(member, schema)
    return as_frame([part]), notes


def read_part(member: Member, schema: Schema) -> tuple[Part, list[str]]:
    """Do as `read_raw`, for a file that `as_frame` will join to others."""
    stream = TextStream(member, schema)
    columns = _positions(member, stream.header, schema)
    dialect = _dialect(stream.head, stream.header, schema)
    try:
        rows = parse(stream if stream.head else None, dialect, columns)
    except pa.ArrowInvalid as error:
        member.verify()
        raise InputError(f"{member} cannot be read; a quote may be left open: {error}") from None
    for line, fields in rows.misfits.items():
        if any("\n" in field for field in fields):
            raise _open_quote(member, line)
    keys = {name: _whole_numbers(rows.table[name]) for name in schema.keys if name in columns}
    bad, notes = _skipped_lines(member, keys, rows, dialect, schema)
    table, lines = rows.table, rows.lines
    if bad.any():
        table, lines, keys = table.filter(~bad), lines[~bad], {name: own[~bad] for name, own in keys.items()}
    if schema.stand_in and all(name in columns for name in schema.stand_in):
        name, other = schema.stand_in
        wanted = pc.if_else(pc.equal(pc.utf8_trim_whitespace(table[other]), ""), table[name], "")
        table = table.drop_columns(name).append_column(name, wanted)
    labels = {}
    for names in [tuple(schema.labels)] if schema.one_vocabulary else [(name,) for name in schema.labels]:
        if present := [name for name in names if name in columns]:
            labels[names] = coded = encode(table, present)
            inside = (
                pc.match_substring(pc.utf8_trim_whitespace(coded.values), "\n") if schema.quoted else None
            )
            if inside is not None and (broken := np.asarray(inside)).any():
                raise _open_quote(
                    member, lines[np.any([broken[own] for own in coded.codes.values()], axis=0).argmax()]
                )
    return Part(keys, labels), notes


def read_some(member: Member, schema: Schema, names: Sequence[str], ids: Ints) -> pd.DataFrame:
    """Return the text of some columns for some ids, indexed by id. A column that the file lacks is blank."""
    stream = TextStream(member, replace(schema, encoding=schema.prose_encoding, errors="replace"))
    columns = {"id": _positions(member, stream.header, schema)["id"]}
    columns |= {name: stream.header.index(name) for name in names if name in stream.header}
    dialect = _dialect(stream.head, stream.header, schema)
    # An index hashes the ids once, where np.isin would sort them for every block.
    wanted = pd.Index(ids).unique()
    try:
        table = parse_some(
            stream if stream.head else None,
            dialect,
            columns,
            lambda rows: wanted.get_indexer(_whole_numbers(rows["id"])) >= 0,
        )
    except pa.ArrowInvalid as error:
        raise InputError(f"{member} cannot be read; a quote may be left open: {error}") from None
    cells = {name: text_index(clean(table[name])).array for name in names if name in columns}
    return pd.DataFrame(cells, index=_whole_numbers(table["id"])).reindex(columns=list(names)).astype("str")


def _open_quote(member: Member, line: int) -> InputError:
    return InputError(f"{member}, line {line}: a quote is left open, and hides the lines below.")


def _skipped_lines(
    member: Member, keys: Mapping[str, Ints], rows: Rows, dialect: Dialect, schema: Schema
) -> tuple[Any, list[str]]:
    """Mark the rows with no valid key, and name them and the lines that did not fit."""
    bad = np.any([own < 0 for name, own in keys.items() if name not in schema.may_be_blank], axis=0)
    blank = bad.copy()
    for column in rows.table.filter(bad).columns if bad.any() else ():
        blank[bad] &= pc.equal(pc.utf8_trim_whitespace(column), "").to_numpy()
    notes = [
        f"{member.name}: {verb} {counted(len(lines), 'line')} {why} (line {listed(lines, _NAMED_LINES)})."
        for verb, lines, why in (
            ("skipped", list(rows.misfits), f"without the header's {dialect.least} fields"),
            ("skipped", rows.lines[bad & ~blank], "with no valid id"),
            ("skipped", rows.lines[blank], "with nothing on it"),
            ("split", np.unique(rows.lines[1:][np.diff(rows.lines) == 0]), "of rows that had run together"),
        )
        if len(lines)
    ]
    return bad, notes


def _positions(member: Member, header: list[str], schema: Schema) -> dict[str, int]:
    positions = {}
    for column, names in {**schema.keys, **schema.labels}.items():
        found = [header.index(name) for name in names if name in header]
        if found:
            positions[column] = found[0]
        elif column not in schema.optional:
            raise InputError(
                f"{member} has no column {names[0].upper()} in its first line. "
                "Use the file as it was downloaded."
            )
    return positions


def _dialect(head: memoryview, header: list[str], schema: Schema) -> Dialect:
    """Take the width from the first rows: in legacy AERS they end in a separator, and the header may not."""
    least = max(at + 1 for at, name in enumerate(header) if name)
    sample = bytes(head[:_SAMPLE_BYTES]).split(b"\n")[:-1]
    wider = sum(line.count(schema.separator.encode()) == least for line in sample) > len(sample) / 2
    mend = schema.mend and partial(schema.mend, header[:least])
    return Dialect(schema.separator, least + (wider and not schema.quoted), least, 2, schema.quoted, mend)


def _whole_numbers(column: Any) -> Any:
    """Return cells as int64, with -1 for those that are not whole numbers."""
    text = column.cast(pa.string())
    digits = pc.and_(pc.ascii_is_decimal(text), pc.less_equal(pc.binary_length(text), _MOST_DIGITS))
    if not pc.all(digits).as_py():
        text = pc.ascii_trim_whitespace(text)
        text = pc.if_else(pc.match_substring_regex(text, rf"^[0-9]{{1,{_MOST_DIGITS}}}$"), text, "-1")
    return text.cast(pa.int64()).to_numpy()
