"""Trimming a table's cells, and dropping the rows and columns that hold no data."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api import types

from aestan.data import values
from aestan.data.formats import Grid
from aestan.data.text import arrow_text, clean, counted, header_key, listed, recode, text_index
from aestan.errors import InputError

_TOTALS = ("total", "totals", "grandtotal", "sum", "total:")


def _clean_column(cells: "pd.Series[Any]") -> Any:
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


def clean_grid(grid: Grid, name: str) -> tuple[pd.DataFrame, list[str]]:
    """Trim the cells, and drop the rows and columns that hold no data."""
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
    notes = []
    for kind, mark in (
        ("empty row", _empty),
        ("repeated header", _headers),
        ("total row", _total),
    ):
        if len(frame) and (rows := mark(frame)).any():
            notes.append(f"skipped {counted(rows.sum(), kind)} ({grid.unit} {listed(frame.index[rows], 5)})")
            frame = frame[~rows]
    return frame, notes


def _in_every_column(frame: pd.DataFrame, test: Callable[[str], Any]) -> Any:
    rows = np.ones(len(frame), dtype=bool)
    for column in frame.columns:
        if rows.any():
            rows &= test(column)
    return rows


def _empty(frame: pd.DataFrame) -> Any:
    return _in_every_column(frame, lambda column: frame[column].isna().to_numpy())


def _headers(frame: pd.DataFrame) -> Any:
    """Mark the header of a second file pasted below the first."""
    return _in_every_column(
        frame,
        lambda column: frame[column].dtype == "str" and (frame[column] == column).to_numpy(),
    )


def _total(frame: pd.DataFrame) -> Any:
    """Mark a last row that holds nothing but the word Total and numbers."""
    cells = pd.Index([str(cell) for cell in frame.iloc[-1].dropna()], dtype="str")
    rows = np.zeros(len(frame), dtype=bool)
    rows[-1] = header_key(cells[0]) in _TOTALS and values.looks_numeric(cells[1:]).all()
    return rows
