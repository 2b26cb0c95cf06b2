"""The one reader for tables that people save: reports, counts, controls, groups, trial data."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from aestan.data.tables import values
from aestan.data.tables.cleaning import clean_grid
from aestan.data.tables.formats import frame_grid, read_grid
from aestan.data.tables.text import distinct, header_key, look_up, merge_spellings, recode, tallied
from aestan.errors import InputError, suggest
from aestan.wording import counted, listed

type Source = str | os.PathLike[str] | pd.DataFrame
_LEADING_ZERO = r"0\d"
_MOST_STRAY_WORDS = 0.05  # a column with a larger share of words holds categories, not slips


@dataclass(frozen=True, eq=False)
class Table:
    """A table with its cells trimmed, and methods that give a column its type.

    Every method takes a column's name in any case, and refuses a bad cell by naming its line.

    Attributes
    ----------
    frame : pandas.DataFrame
        The cells, indexed by line number. Those of a text file or workbook are text, and only
        blank ones are missing. A DataFrame or Parquet file keeps its types.
    name : str
        What messages call the table.
    notes : tuple of str
        What was set aside, as sentences for the user.
    unit : str
        What messages call a row: ``line`` in a text file.
    comma_locale : bool
        Whether the file comes from a place where 1.234 may mean 1234.
    headers : mapping
        The file's own name for each column that was renamed.
    """

    frame: pd.DataFrame = field(repr=False)
    name: str = "the table"
    notes: tuple[str, ...] = ()
    unit: str = "line"
    comma_locale: bool = False
    headers: Mapping[str, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.frame)

    def __contains__(self, column: str) -> bool:
        return self.find(column) is not None

    def find(self, column: str) -> str | None:
        """Return the table's own spelling of a column's name, or None if it has none."""
        return _find_column(self.frame.columns, column, self.name)

    def column(self, column: str) -> pd.Series[Any]:
        """Return a column as it was read."""
        found = self.find(column)
        if found is None:
            known = list(self.frame.columns)
            raise InputError(
                f"{self.name} has no column {column!r}.{suggest(column, known)} "
                f"Its columns are: {listed(known, 20)}."
            )
        return self.frame[found]

    def note(self, clause: str) -> str:
        """Return a sentence about the table, which names its file and not its folder."""
        return f"{Path(self.name).name}: {clause}."

    def recognised(self, spellings: Mapping[str, Sequence[str]]) -> Table:
        """Return the table with each column that it has under another spelling renamed."""
        frame, headers, notes = self.frame, dict(self.headers), list(self.notes)
        for column, others in spellings.items():
            found = next(
                filter(None, (_find_column(frame.columns, n, self.name) for n in (column, *others))), None
            )
            if found is not None and (found == column or found not in spellings):
                frame, headers[column] = frame.rename(columns={found: column}), headers.get(found, found)
                if header_key(found) != header_key(column):
                    notes.append(self.note(f"took the column {found!r} as {column}"))
        return replace(self, frame=frame, headers=headers, notes=tuple(notes))

    def renamed(self, names: Mapping[str, str]) -> Table:
        """Return the table with new column names. A column in the way gains ``_original``."""
        taken = set(map(header_key, names.values()))
        moved = {old: f"{old}_original" for old in self.frame.columns if header_key(old) in taken}
        headers = {**self.headers, **{new: self.headers.get(old, old) for old, new in names.items()}}
        return replace(self, frame=self.frame.rename(columns={**moved, **names}), headers=headers)

    def refuse(self, column: str, bad: Any, problem: str) -> None:
        """Raise an error that names the first cell marked in ``bad``, if there is one."""
        rows = np.flatnonzero(bad)
        if len(rows):
            cell = self.column(column).iloc[rows[0]]
            shown = "a blank cell" if pd.isna(cell) else repr(str(cell)[:80])
            more = f" ({counted(len(rows), 'such row')})" if len(rows) > 1 else ""
            raise InputError(
                f"{self.name}, {self.unit} {self.frame.index[rows[0]]}, column {self.headers.get(column, column)!r}: "
                f"{shown} {problem}{more}."
            )

    def text(self, column: str) -> pd.Series[str]:
        """Return a column as text, such as ids with their leading zeros."""
        codes, found = distinct(self.column(column))
        return self._series(column, found.array.take(codes, allow_fill=True))

    def labels(self, column: str) -> pd.Series[Any]:
        """Return a column as sorted categories, joining those that differ in case or spacing."""
        return self._series(column, merge_spellings(*distinct(self.column(column))))

    def numbers(
        self, column: str, *, whole: bool = False, minimum: float | None = None, blank: bool = True
    ) -> pd.Series[float]:
        """Return a column as floats; blank cells and words such as ``NA`` are NaN.

        Parameters
        ----------
        column : str
            Numbers with a decimal point or a decimal comma.
        whole : bool
            Refuse fractions, and so take the mark in 9,897 to separate thousands.
        minimum : float, optional
            Refuse smaller values.
        blank : bool
            Whether a value may be missing.
        """
        cells = self.column(column)
        if types.is_numeric_dtype(cells.dtype):
            numbers = cells.to_numpy(dtype=float, na_value=np.nan)
            self.refuse(column, np.isinf(numbers), "is not a finite number")
        elif (numbers := values.plain_numbers(cells)) is None:
            numbers = self._parse(
                column, lambda text: values.parse_numbers(text, comma_locale=self.comma_locale, whole=whole)
            )
        if not blank:
            self.refuse(column, np.isnan(numbers), "stands where a number is needed")
        if whole:
            self.refuse(column, numbers % 1 > 0, "is not a whole number")
        if minimum is not None:
            self.refuse(column, numbers < minimum, f"is below {minimum:g}")
        return self._series(column, numbers)

    def dates(self, column: str, *, american: bool = False) -> pd.Series[pd.Timestamp]:
        """Return a column as calendar dates. An unclear order of day and month is refused, unless ``american``."""
        cells = self.column(column)
        if types.is_datetime64_any_dtype(cells.dtype):
            days = cells.dt.tz_localize(None).to_numpy().astype("datetime64[D]")
            return self._series(column, days.astype("datetime64[s]"))
        return self._series(
            column, self._parse(column, partial(values.parse_dates, american=american), values.NO_DATE)
        )

    def flags(self, column: str) -> pd.Series[bool]:
        """Return a yes-or-no column as nullable booleans; blank and unknown cells are missing."""
        if types.is_bool_dtype(self.column(column).dtype):
            return self.column(column).astype("boolean")
        flags = self._parse(column, values.parse_flags)
        return self._series(column, pd.arrays.BooleanArray(flags == 1, np.isnan(flags)))

    def sex(self, column: str = "sex") -> pd.Series[Any]:
        """Return a column as the categories F, M and U; blank, unknown and other are U."""
        codes = self._parse(column, values.parse_sex, np.int8(2))
        return self._series(column, pd.Categorical.from_codes(codes, pd.Index(values.SEXES)))

    def typed(self, columns: Iterable[str] | None = None, *, strict: bool = True) -> pd.DataFrame:
        """Return columns as numbers where they hold numbers, and otherwise as categories.

        Codes with leading zeros stay categories. Columns that came with a type keep it.

        Parameters
        ----------
        columns : iterable of str, optional
            The columns wanted, which name the result's. By default all.
        strict : bool
            Refuse a stray word in a column of numbers. Otherwise it makes the column categories.
        """
        names = self.frame.columns if columns is None else columns
        typed = {name: self._infer(name, strict) for name in names}
        return pd.DataFrame(typed, index=self.frame.index).reset_index(drop=True)

    def _infer(self, column: str, strict: bool) -> pd.Series[Any]:
        cells = self.column(column)
        if not isinstance(cells.dtype, pd.StringDtype):
            return cells
        plain = values.plain_numbers(cells)
        if plain is not None and not cells.str.match(_LEADING_ZERO).any():
            return _whole_if_possible(self._series(column, plain))
        codes, found = distinct(cells)
        uses = np.bincount(codes[codes >= 0], minlength=len(found)) * ~values.is_missing(found)
        numeric = values.looks_numeric(found)
        words = uses[~numeric].sum()
        # Levels such as 1, 2 and 3+ are categories; one "12 mg" among numbers is a slip.
        stray = words <= _MOST_STRAY_WORDS * uses.sum() or (words == 1 and uses.sum() > 3)
        if numeric.any() and stray and not found.str.match(_LEADING_ZERO).any():
            try:
                numbers = self.numbers(column)
            except InputError:
                if strict:
                    raise
            else:
                return _whole_if_possible(numbers)
        labels = self.labels(column)
        return _join_sexes(labels) if header_key(column) in ("sex", "gender") else labels

    def _parse(self, column: str, parser: Callable[[pd.Index], Any], blank: Any = np.nan) -> Any:
        """Parse each distinct value once."""
        codes, found = distinct(self.column(column))
        used = np.zeros(len(found) + 1, dtype=bool)
        used[codes] = True
        if not used[:-1].all():
            codes, found = recode(codes, np.cumsum(used[:-1]) - 1), found[used[:-1]]
        try:
            return look_up(parser(found), codes, blank)
        except values.UnreadableError as error:
            bad, problem = look_up(error.bad, codes, False), str(error)
            if isinstance(error, values.UnknownCodeError):
                problem += f", or give --value-map the terms for {tallied(found[codes[bad]])}"
            self.refuse(column, bad, problem)
            raise

    def _series(self, column: str, cells: Any) -> pd.Series[Any]:
        return pd.Series(cells, index=self.frame.index, name=column, copy=False)


def _whole_if_possible(numbers: pd.Series[float]) -> pd.Series[Any]:
    whole = ((numbers == numbers.round()) & (numbers.abs() < 2**53)).all()
    return numbers.astype("int64") if whole else numbers


def _join_sexes(labels: pd.Series[Any]) -> pd.Series[Any]:
    """Join ``Female`` with ``f``, and ``Male`` with ``m``, under the commoner spelling."""
    spellings = labels.value_counts().index.astype("str")
    commonest: dict[str, str] = {}
    for spelling, sex in zip(spellings, map(values.known_sex, spellings), strict=True):
        if sex is not None and commonest.setdefault(sex, spelling) != spelling:
            labels = labels.where(labels != spelling, commonest[sex])
    return labels.cat.remove_unused_categories()


def _find_column(columns: Iterable[str], name: str, where: str) -> str | None:
    """Return the column that ``name`` means, ignoring case, spaces and underscores."""
    matches = [column for column in columns if header_key(column) == header_key(name)]
    if name in matches:
        return name
    if len(matches) > 1:
        raise InputError(f"{where}: {name!r} may mean any of the columns {listed(matches)}.")
    return matches[0] if matches else None


def read_table(
    source: Source,
    required: Sequence[str] = (),
    *,
    optional: Sequence[str] = (),
    aliases: Mapping[str, Sequence[str]] | None = None,
    hints: Sequence[str] = (),
    name: str | None = None,
) -> Table:
    """Read a table as people save it.

    The separator, a byte-order mark, a title above the header, empty rows and columns, and case
    and spaces in the header change nothing. Text may be UTF-8, UTF-16, Windows-1252 or Shift JIS;
    `aestan.data.inputs.reading` names any other encoding.

    Parameters
    ----------
    source : path or pandas.DataFrame
        Delimited text (which may be gzipped), Parquet, or a workbook.
    required, optional : sequence of str
        Columns that must or may be there. They locate the header, and take the spelling given
        here. A required column may not be wholly blank.
    aliases : mapping, optional
        Other names under which a required or optional column may appear.
    hints : sequence of str
        Further names that only help to locate the header.
    name : str, optional
        What messages call the table. By default its path.

    Returns
    -------
    Table
    """
    spellings = {column: (aliases or {}).get(column, ()) for column in (*required, *optional)}
    keys = [set(map(header_key, (column, *others))) for column, others in spellings.items()]
    keys += [{key} for key in set(map(header_key, hints))]

    def score(row: Sequence[str]) -> int:
        cells = set(map(header_key, row))
        return sum(not cells.isdisjoint(names) for names in keys)

    if isinstance(source, pd.DataFrame):
        grid, name = frame_grid(source), name or "the table"
    elif isinstance(source, str | os.PathLike):
        grid, name = read_grid(Path(source).expanduser(), score), name or str(source)
    else:
        raise InputError(f"{name or 'A table'} must be a path or a DataFrame, got {type(source).__name__}.")
    frame, notes = clean_grid(grid, name)
    table = Table(frame, name, (), grid.unit, grid.comma_locale)
    table = replace(table, notes=tuple(map(table.note, grid.notes + notes))).recognised(spellings)
    for column in required:
        if table.column(column).isna().all() and len(table):
            raise InputError(f"{name}: column {column!r} is blank in every row.")
    if not len(table):
        raise InputError(f"{name} has a header but no rows.")
    return table
