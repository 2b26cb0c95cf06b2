"""Reading the agencies' tables: only the columns needed, as small codes, with no line lost unseen."""

import codecs
import datetime
import io
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import IO, Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.types import union_categoricals

from aestan.data.archives import Member
from aestan.data.delimited import Layout, parse
from aestan.data.text import counted, listed, recode, text_index
from aestan.data.values import NO_DATE, SEXES, dates_as
from aestan.errors import InputError
from aestan.progress import progress

_LONGEST_LINE = 1 << 20
_LAST_ASCII = 127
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
    """

    separator: str
    quoted: bool
    encoding: str
    keys: Mapping[str, Sequence[str]]
    labels: Mapping[str, Sequence[str]]
    optional: tuple[str, ...] = ()
    may_be_blank: tuple[str, ...] = ()


class _Utf8Stream(io.RawIOBase):
    """A member's text as UTF-8."""

    def __init__(self, member: Member, encoding: str) -> None:
        self._blocks, self._rest = member.blocks(), memoryview(b"")
        self._encoding, self._decoder = encoding, codecs.getincrementaldecoder(encoding)("replace")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._rest:
            block = next(self._blocks, None)
            if block is None:
                return 0
            self._rest = memoryview(self._transcode(block))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size

    def _transcode(self, block: bytes) -> Any:
        block = block.removeprefix(codecs.BOM_UTF8)
        if block.isascii():
            return block
        if self._encoding == "ascii":  # far faster than decoding narratives that are not kept
            return np.minimum(np.frombuffer(block, np.uint8), _LAST_ASCII)
        return self._decoder.decode(block).encode()

    def close(self) -> None:
        self._blocks.close()
        super().close()


def open_text(member: Member, encoding: str) -> io.BufferedReader:
    """Return a stream of a member's text as UTF-8."""
    return io.BufferedReader(_Utf8Stream(member, encoding), 1 << 16)


def read_header(stream: IO[bytes], separator: str) -> list[str]:
    """Return the lower-case column names in the first line."""
    line = stream.readline(_LONGEST_LINE).decode(errors="replace")
    return [name.strip().strip('"').lower() for name in line.split(separator)]


def read_raw(member: Member, schema: Schema) -> tuple[pd.DataFrame, list[str]]:
    """Return a file's keys and labels, and notes that name each line skipped."""
    with open_text(member, schema.encoding) as stream:
        header = read_header(stream, schema.separator)
        columns = _positions(member, header, schema)
        layout = _layout(stream, header, schema)
        try:
            rows = parse(stream if stream.peek() else None, layout, columns)
        except pa.ArrowInvalid as error:
            raise InputError(f"{member} cannot be read; a quote may be left open: {error}") from None
    for line, fields in rows.misfits.items():
        if any("\n" in field for field in fields):
            raise InputError(f"{member}, line {line}: a quote is left open, and hides the lines below.")
    keys = {name: whole_numbers(rows.table[name]) for name in schema.keys if name in columns}
    labels = {name: _categories(rows.table[name]) for name in schema.labels if name in columns}
    frame = pd.DataFrame(keys | labels, copy=False)
    bad = np.zeros(len(frame), dtype=bool)
    for name in keys.keys() - schema.may_be_blank:
        bad |= keys[name] < 0
    blank = np.zeros_like(bad)
    if bad.any():
        blank[bad] = (frame[bad][list(labels)].isna().all(axis=1)).to_numpy()
        for name in keys:
            blank[bad] &= pc.equal(pc.binary_length(rows.table[name].filter(bad)), 0).to_numpy()
    notes = [
        f"{member}: skipped {counted(len(lines), 'line')} {why} (line {listed(lines, _NAMED_LINES)})."
        for lines, why in (
            (list(rows.misfits), f"without the header's {layout.least} fields"),
            (rows.lines[bad & ~blank], "with no valid id"),
            (rows.lines[blank], "with nothing on it"),
        )
        if len(lines)
    ]
    return (frame[~bad] if bad.any() else frame), notes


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


def _layout(stream: io.BufferedReader, header: list[str], schema: Schema) -> Layout:
    """Take the width from the first rows: in legacy AERS they end in a separator, and the header may not."""
    least = max(at + 1 for at, name in enumerate(header) if name)
    sample = stream.peek().split(b"\n")[:-1][:20]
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
    mapping, levels = pd.factorize(text_index(pc.if_else(pc.equal(text, ""), None, text)))
    return pd.Categorical.from_codes(recode(encoded.indices.to_numpy(), mapping), levels, validate=False)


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
    return np.append(np.asarray(convert(labels.categories)), blank)[labels.codes]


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
