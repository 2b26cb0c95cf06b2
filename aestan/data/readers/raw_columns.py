"""Converting the columns that `raw.read_raw` returns, each distinct label once."""

import datetime
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from aestan.data.tables.text import look_up, text_index
from aestan.data.tables.values import NO_DATE, SEXES, dates_as
from aestan.wording import counted

_DENSE_IDS = 1 << 25  # a look-up table for them takes at most 128 MB


def with_labels(frame: pd.DataFrame, names: Iterable[str]) -> pd.DataFrame:
    """Add a blank column for each name that a table lacks."""
    if all(name in frame for name in names):
        return frame
    blank = pd.Categorical.from_codes(np.full(len(frame), -1, np.int8), pd.Index([], dtype="str"))
    return frame.assign(**{name: blank for name in names if name not in frame})


def converted(column: Any, convert: Callable[[pd.Index], Any], blank: Any) -> Any:
    """Convert each distinct label of a categorical column once."""
    labels = pd.Categorical(column)
    return look_up(convert(labels.categories), labels.codes, blank)


def is_any(column: Any, *words: str) -> Any:
    """Mark the cells that hold one of some upper-case words, in any case."""
    return converted(column, lambda labels: labels.str.upper().isin(words), False)


def numbers(column: Any) -> Any:
    """Return cells as floats, NaN where they are not numbers."""
    return converted(column, lambda labels: pd.to_numeric(labels, errors="coerce").astype(float), np.nan)


def dates(column: Any, form: str) -> Any:
    """Return cells as dates, missing where they are not whole dates of that form."""
    length = len(datetime.date(2000, 1, 1).strftime(form))
    # Without separators, a bare year and month such as 201211 would pass as 1 January.
    least = length if form.replace("%", "").isalpha() else 0
    return converted(column, lambda text: dates_as(text.where(text.str.len() >= least), form), NO_DATE)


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
    if known[-1] < _DENSE_IDS:  # small ids index an array, which is faster than a search
        lookup = np.full(known[-1] + 2, -1, np.int32)
        lookup[known[::-1]] = np.arange(len(known))[::-1]
        return lookup.take(ids, mode="clip")
    at = np.searchsorted(known, ids).clip(max=len(known) - 1)
    return np.where(known[at] == ids, at, -1).astype(np.int32)


def orphan_note(where: object, ids: Any, parent: str) -> list[str]:
    """Count the rows whose report is not in the main table."""
    if not len(ids):
        return []
    reports = counted(len(np.unique(ids)), "id")  # notes reach the page, which names no report
    return [f"{where}: skipped {counted(len(ids), 'row')}, of {reports} not in {parent}."]
