"""Trimming a table's cells, and dropping the rows and columns that hold no data."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api import types

from aestan.arrays import Bools, Ints
from aestan.data.tables import values
from aestan.data.tables.formats import Sheet
from aestan.data.tables.text import arrow_text, clean, distinct, fold, look_up, recode, text_index
from aestan.errors import InputError
from aestan.wording import counted, listed

_FEWEST_SUMMED = 4  # below fewer rows, an observation too often equals their sum by chance


def _clean_column(cells: pd.Series[Any]) -> Any:
    if isinstance(cells.dtype, pd.CategoricalDtype):
        if not types.is_string_dtype(cells.cat.categories):
            return cells.array
        mapping, kept = pd.factorize(text_index(clean(arrow_text(cells.cat.categories))))
        codes = recode(cells.cat.codes.to_numpy(), mapping)
        return pd.Categorical.from_codes(codes, kept, ordered=cells.cat.ordered, validate=False)
    if cells.dtype == object:
        cells = cells.infer_objects()
        if types.infer_dtype(cells) == "boolean":
            return cells.astype("boolean").array
    if types.is_string_dtype(cells.dtype):
        return pd.array(clean(pa.array(cells.astype("str"))), dtype="str")
    return cells.array


def clean_grid(grid: Sheet, name: str) -> tuple[pd.DataFrame, list[str]]:
    """Return the trimmed cells that hold data, and notes that count the rows dropped."""
    columns: dict[str, Any] = {}
    for position, (header, cells) in enumerate(grid.frame.items(), start=1):
        title, cleaned = " ".join(str(header).split()), _clean_column(cells)
        if title in columns and not cleaned.equals(columns[title]):
            raise InputError(f"{name} has two different columns named {title!r}.")
        if title or not cleaned.isna().all():
            columns[title or f"column_{position}"] = cleaned
    if not columns:
        raise InputError(f"{name} is empty.")
    frame = pd.DataFrame(columns, index=grid.frame.index, copy=False)
    empty = _in_every_column(frame, lambda cells: cells.isna().to_numpy())
    headers = _repeated_headers(frame, grid, name) & ~empty
    total = _total(frame, ~empty & ~headers)
    notes = [
        f"skipped {counted(int(rows.sum()), kind)} ({grid.unit} {listed(frame.index[rows], 5)})"
        for kind, rows in (("empty row", empty), ("repeated header", headers), ("total row", total))
        if rows.any()
    ]
    return (frame[~(empty | headers | total)] if notes else frame), notes


def _in_every_column(frame: pd.DataFrame, test: Callable[[pd.Series[Any]], Any]) -> Bools:
    rows = np.ones(len(frame), dtype=bool)
    for _, cells in frame.items():
        if rows.any():
            rows &= test(cells)
    return rows


def _title_keys(cells: Any) -> Any:
    """Return header cells without case, underscores, or the byte-order mark of a second file."""
    return pc.replace_substring(pc.utf8_lower(pc.utf8_trim(arrow_text(cells), '\ufeff"')), "_", " ")


def _repeated_headers(frame: pd.DataFrame, grid: Sheet, name: str) -> Bools:
    """Mark the header of a second table pasted below the first. Refuse one in another order."""
    given = {" ".join(str(header).split()) for header in grid.frame.columns}
    named = frame[[title for title in frame.columns if title in given]]
    if named.empty or not (named.dtypes == "str").all():
        return np.zeros(len(frame), dtype=bool)
    titles = _title_keys(named.columns)
    rows = _in_every_column(named, lambda cells: np.asarray(pc.is_in(_title_keys(cells), titles)))
    for at in np.flatnonzero(rows):
        found, own = _title_keys(named.iloc[at]).to_pylist(), titles.to_pylist()
        rows[at] = found == own
        if found != own and sorted(found) == sorted(own):
            raise InputError(
                f"{name}, {grid.unit} {frame.index[at]}: a second table starts here, with its columns "
                "in another order. Give both tables one order."
            )
    return rows


def _total(frame: pd.DataFrame, filled: Bools) -> Bools:
    """Mark the last filled row if it is a spreadsheet's total of those above."""
    rows, at = np.zeros(len(frame), dtype=bool), np.flatnonzero(filled)
    if len(at):
        rows[at[-1]] = _is_total(frame, at[:-1], frame.iloc[at[-1]].dropna())
    return rows


def _is_total(frame: pd.DataFrame, above: Ints, last: pd.Series[Any]) -> bool:
    """A row of numbers is a total if it says so, or if they are the sums of their columns."""
    cells = pd.Index([str(cell) for cell in last], dtype="str")
    numeric, keys = values.looks_numeric(cells), fold(cells)
    words = keys[~numeric]
    if not words.isin([*values.TOTALS, "all"]).all():
        return False
    if keys[0] in values.TOTALS:
        return True
    sums = (_is_sum(frame[name].iloc[above], last[name]) for name in last.index[numeric])
    if len(words) or any(frame[name].iloc[above].notna().all() for name in frame.columns.drop(last.index)):
        return any(sums)
    # A full row of bare numbers may be one more observation, so it takes more to tell.
    return len(last) > 1 and len(above) >= _FEWEST_SUMMED and all(sums)


def _is_sum(column: pd.Series[Any], total: object) -> bool:
    codes, found = distinct(column)
    try:
        numbers = values.parse_numbers(found.append(pd.Index([str(total)], dtype="str")), whole=True)
    except values.UnreadableError:
        return False
    terms = np.nan_to_num(look_up(numbers[:-1], codes, 0))
    return bool(np.count_nonzero(terms) > 1 and np.isclose(terms.sum(), numbers[-1], rtol=1e-9, atol=0))
