"""Reading the agencies' tables: only the columns needed, as small codes, with no line lost unseen."""

import codecs
import datetime
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.types import union_categoricals

from aestan.data.archives import Member
from aestan.data.delimited import BLOCK_BYTES, Layout, Rows, parse
from aestan.data.text import counted, listed, text_index
from aestan.data.values import NO_DATE, SEXES, dates_as
from aestan.errors import InputError
from aestan.progress import progress

_LONGEST_LINE = 1 << 18
_DENSE_IDS = 1 << 25
# An array, because NumPy vectorises the minimum of two arrays but not of an array and a number.
_LAST_ASCII = np.full(BLOCK_BYTES, 127, np.uint8)
_MOST_THREADS = 4
_NAMED_LINES = 1000
T = TypeVar("T")


@dataclass(frozen=True)
class Schema:
    """The columns to take from one kind of table. Each is listed with its names in all eras.

    Attributes
    ----------
    separator, quoted
        As in `Layout`.
    encoding : str
        ``ascii`` will do where only codes and numbers are taken.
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
    """

    separator: str
    quoted: bool
    encoding: str
    keys: Mapping[str, Sequence[str]]
    labels: Mapping[str, Sequence[str]]
    optional: tuple[str, ...] = ()
    may_be_blank: tuple[str, ...] = ()
    one_vocabulary: bool = False


class TextStream:
    """A member's text as UTF-8, handed to Arrow in the blocks in which it is unpacked, with no copy."""

    closed = False

    def __init__(self, member: Member, encoding: str) -> None:
        self._blocks = member.blocks()
        self._encoding, self._decoder = encoding, codecs.getincrementaldecoder(encoding)("replace")
        self.head = b""
        """Text that has been looked at, and that `read` will give next."""

    def __enter__(self) -> Self:
        self.head = bytes(self._transcode(self._next_block().removeprefix(codecs.BOM_UTF8)))
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self.closed = True

    def read(self, size: int = -1) -> Any:
        """Return the next block. Arrow asks for more than any block holds."""
        head, self.head = self.head, b""
        return head or self._transcode(self._next_block())

    def read_header(self, separator: str) -> list[str]:
        """Take the first line, and return its column names in lower case."""
        line, _, self.head = self.head.partition(b"\n")
        return [name.strip().strip('"').lower() for name in line.decode().split(separator)]

    def _next_block(self) -> bytes:
        block = b""
        # Arrow refuses a row that spans more than two blocks.
        while len(block) < _LONGEST_LINE and (more := next(self._blocks, None)) is not None:
            block += more
        return block

    def _transcode(self, block: bytes) -> Any:
        if block.isascii():
            return block
        if self._encoding == "ascii":  # far faster than decoding narratives that are not kept
            return np.minimum(np.frombuffer(block, np.uint8), _LAST_ASCII[: len(block)]).data
        return self._decoder.decode(block).encode()


def read_raw(member: Member, schema: Schema) -> tuple[pd.DataFrame, list[str]]:
    """Return a file's keys and labels, and notes that name each line skipped."""
    with TextStream(member, schema.encoding) as stream:
        header = stream.read_header(schema.separator)
        columns = _positions(member, header, schema)
        layout = _layout(stream.head, header, schema)
        try:
            rows = parse(stream if stream.head else None, layout, columns)
        except pa.ArrowInvalid as error:
            member.verify()
            raise InputError(f"{member} cannot be read; a quote may be left open: {error}") from None
    for line, fields in rows.misfits.items():
        if any("\n" in field for field in fields):
            raise _open_quote(member, line)
    keys = {name: whole_numbers(rows.table[name]) for name in schema.keys if name in columns}
    labels = {name: rows.table[name] for name in schema.labels if name in columns}
    if schema.one_vocabulary:
        labels = _shared_categories(labels)
    else:
        labels = {name: _categories(column) for name, column in labels.items()}
    for column in labels.values() if schema.quoted else ():
        if (broken := column.categories.str.contains("\n", regex=False)).any():
            raise _open_quote(member, rows.lines[np.append(broken, False)[column.codes].argmax()])
    frame = pd.DataFrame(keys | labels, copy=False)
    bad, notes = _skipped_lines(member, frame, rows, layout, schema)
    return (frame[~bad] if bad.any() else frame), notes


def _open_quote(member: Member, line: int) -> InputError:
    return InputError(f"{member}, line {line}: a quote is left open, and hides the lines below.")


def _skipped_lines(
    member: Member, frame: pd.DataFrame, rows: Rows, layout: Layout, schema: Schema
) -> tuple[Any, list[str]]:
    """Mark the rows with no valid key, and name them and the lines that did not fit."""
    bad = np.zeros(len(frame), dtype=bool)
    for name in frame.columns.intersection(list(schema.keys)).difference(schema.may_be_blank):
        bad |= frame[name].to_numpy() < 0
    blank = bad.copy()
    for column in rows.table.filter(bad).columns if bad.any() else ():
        blank[bad] &= pc.equal(pc.utf8_trim_whitespace(column), "").to_numpy()
    notes = [
        f"{member}: skipped {counted(len(lines), 'line')} {why} (line {listed(lines, _NAMED_LINES)})."
        for lines, why in (
            (list(rows.misfits), f"without the header's {layout.least} fields"),
            (rows.lines[bad & ~blank], "with no valid id"),
            (rows.lines[blank], "with nothing on it"),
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


def _layout(head: bytes, header: list[str], schema: Schema) -> Layout:
    """Take the width from the first rows: in legacy AERS they end in a separator, and the header may not."""
    least = max(at + 1 for at, name in enumerate(header) if name)
    sample = head.split(b"\n", 20)[:-1]
    wider = sum(line.count(schema.separator.encode()) == least for line in sample) > len(sample) / 2
    return Layout(schema.separator, least + (wider and not schema.quoted), least, 2, schema.quoted)


def whole_numbers(column: Any) -> Any:
    """Return cells as int64, with -1 for those that are not whole numbers."""
    text = column.cast(pa.string())
    digits = pc.and_(pc.ascii_is_decimal(text), pc.less(pc.binary_length(text), 19))
    if not pc.all(digits).as_py():
        text = pc.ascii_trim_whitespace(text)
        text = pc.if_else(pc.match_substring_regex(text, r"^[0-9]{1,18}$"), text, "-1")
    return text.cast(pa.int64()).to_numpy()


def _categories(column: Any) -> Any:
    encoded = column.dictionary_encode().combine_chunks()
    text = pc.utf8_trim_whitespace(encoded.dictionary)
    levels = pc.if_else(pc.equal(text, ""), None, text).dictionary_encode()
    mapping = levels.indices.fill_null(-1).to_numpy().astype(np.min_scalar_type(-len(text) - 1))
    codes = mapping.take(encoded.indices.to_numpy())
    return pd.Categorical.from_codes(codes, text_index(levels.dictionary), validate=False)


def _shared_categories(columns: dict[str, Any]) -> dict[str, Any]:
    chunks = [chunk for column in columns.values() for chunk in column.chunks]
    joined = _categories(pa.chunked_array(chunks, pa.string()))
    size = len(joined) // len(columns)
    return {name: joined[at * size : (at + 1) * size] for at, name in enumerate(columns)}


def read_all(members: Sequence[Member], read: Callable[[Member], T]) -> list[T]:
    """Read files side by side, the largest first, and return the results in the order given."""
    workers = min(_MOST_THREADS, os.cpu_count() or 1)
    with progress("Reading", sum(member.size for member in members)) as advance:

        def read_one(member: Member) -> T:
            result = read(member)
            advance(member.size)
            return result

        pool = ThreadPoolExecutor(workers)
        try:
            by_size = sorted(members, key=lambda member: -member.size)
            jobs = {member: pool.submit(read_one, member) for member in by_size}
            return [jobs[member].result() for member in members]
        finally:
            pool.shutdown(cancel_futures=True)


def with_labels(frame: pd.DataFrame, names: Iterable[str]) -> pd.DataFrame:
    """Add a blank column for each name that a table lacks."""
    if all(name in frame for name in names):
        return frame
    blank = pd.Categorical.from_codes(np.full(len(frame), -1, np.int8), pd.Index([], dtype="str"))
    return frame.assign(**{name: blank for name in names if name not in frame})


def stack(frames: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Join tables that have the same columns end to end, keeping categories as categories."""
    frames = list(frames)
    columns = {
        name: union_categoricals([frame[name] for frame in frames])
        if column.dtype == "category"
        else np.concatenate([frame[name].to_numpy() for frame in frames])
        for name, column in frames[0].items()
    }
    return pd.DataFrame(columns, copy=False)


def decode(column: Any, convert: Callable[[pd.Index], Any], blank: Any) -> Any:
    """Convert each distinct label of a categorical column once."""
    labels = pd.Categorical(column)
    return np.append(np.asarray(convert(labels.categories)), blank).take(labels.codes)


def is_any(column: Any, *words: str) -> Any:
    """Mark the cells that hold one of some upper-case words, in any case."""
    return decode(column, lambda labels: labels.str.upper().isin(words), False)


def numbers(column: Any) -> Any:
    """Return cells as floats, NaN where they are not numbers."""
    return decode(column, lambda labels: pd.to_numeric(labels, errors="coerce").astype(float), np.nan)


def dates(column: Any, form: str) -> Any:
    """Return cells as dates, missing where they are not whole dates of that form."""
    length = len(datetime.date(2000, 1, 1).strftime(form))
    # Without separators, a bare year and month such as 201211 would pass as 1 January.
    least = length if form.replace("%", "").isalpha() else 0
    return decode(column, lambda text: dates_as(text.where(text.str.len() >= least), form), NO_DATE)


def sexes(column: Any) -> Any:
    """Return cells as the categories F, M and U."""
    codes = np.int8(2) - is_any(column, "M") - np.int8(2) * is_any(column, "F")
    return pd.Categorical.from_codes(codes, pd.Index(SEXES), validate=False)


def id_text(ids: Any) -> pd.Index:
    """Return whole-number ids as text."""
    return text_index(pa.array(ids))


def positions_in(known: Any, ids: Any) -> Any:
    """Return where each id stands among sorted, known ids, or -1."""
    if not len(known):
        return np.full(len(ids), -1, np.int32)
    if known[-1] < _DENSE_IDS:
        lookup = np.full(known[-1] + 2, -1, np.int32)
        lookup[known[::-1]] = np.arange(len(known))[::-1]
        return lookup.take(ids, mode="clip")
    at = np.searchsorted(known, ids).clip(max=len(known) - 1)
    return np.where(known[at] == ids, at, -1).astype(np.int32)


def orphan_note(where: object, ids: Any, parent: str) -> list[str]:
    """Count the rows whose report is not in the main table."""
    if not len(ids):
        return []
    return [
        f"{where}: skipped {counted(len(ids), 'row')} whose id is not in {parent} "
        f"({listed(pd.Index(np.unique(ids)), 5)})."
    ]
