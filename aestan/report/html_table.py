"""A table on a page. ``templates/frame.js`` sorts, searches and filters it."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from html import escape
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from aestan.report.tables import MISSING, format_number, format_probability
from aestan.wording import counted

if TYPE_CHECKING:
    from markupsafe import Markup

# A browser lays out about this many rows a second. The rest are searched too, and shown on request.
SCREEN_ROWS = 2000

# A number as the formatters write it, alone or before its unit, share or interval. A date is not one.
_LEADING_NUMBER = re.compile(r"\s*[<>≤≥]?\s*([-+]?(?:∞|\d[\d,]*(?:\.\d+)?(?:e[-+]?\d+)?))(?:$|[\s%(/×*])")
# A digit of the widest common font, DejaVu Sans; what bold adds; and a cell's padding in frame.css.
_LETTER_EMS, _BOLD, _PADDING_EMS = 0.66, 1.1, 0.7
_LONGEST_UNBROKEN_WORD = 20


def html_table(
    frame: pd.DataFrame,
    columns: Mapping[str, str] | None = None,
    probabilities: Collection[str] = (),
    highlight: str | None = None,
    searchable: bool = False,
    *,
    filters: Mapping[str, str] | None = None,
    sort_by: Mapping[str, str] | None = None,
    name: str | None = None,
    print_rows: int | None = None,
    file: str | None = None,
) -> Markup:
    """Return an escaped table that sorts when a header is clicked, and fits the width of A4 in print.

    Parameters
    ----------
    columns : mapping
        Headers by column, in order; all columns by default.
    probabilities : collection of str
        Columns to format as probabilities.
    highlight : str
        A column of flags that marks rows.
    searchable : bool
        Whether to add a search box and scroll the rows under a fixed header.
    filters : mapping
        Labels by column, shown or not. Each gets a menu of its values, and the table is searchable.
    sort_by : mapping
        For a column of text, the column of numbers that orders it. Without this, text such as
        ``9.94 (5 to 19)`` is ordered by the number that it starts with.
    name : str
        The column that stays in view on a narrow screen; the first by default.
    print_rows : int
        The most rows to print, unless the reader has searched or filtered. The printout says so.
    file : str
        The result file that holds every row, for the printout to name.
    """
    from markupsafe import Markup

    columns = columns or {column: str(column) for column in frame}
    filters, name = filters or {}, name or next(iter(columns), None)
    headers, cells, widths = [], [], []
    for column, header in columns.items():
        show = format_probability if column in probabilities else format_number
        texts = [show(value) for value in frame[column].tolist()]
        keys = _sort_keys(frame[(sort_by or {}).get(column, column)], texts)
        kinds = ["n"] * (keys is not None and column not in (sort_by or {})) + ["name"] * (column == name)
        style = f' class="{" ".join(kinds)}"' if kinds else ""
        widths.append(_least_width(header, texts))
        headers.append(
            f'<th{style} style="--least:{widths[-1]:.1f}em"><button>{escape(header)}</button></th>'
        )
        starts = (
            [f"<td{style}>"] * len(texts) if keys is None else [f'<td{style} data-v="{key}">' for key in keys]
        )
        cells.append([start + escape(text) for start, text in zip(starts, texts, strict=True)])
    menus = [_menu(frame[column], label) for column, label in filters.items()]
    row_starts = _row_starts(frame, highlight, [choices for _, choices in menus], print_rows)
    rows = "\n".join(map("".join, zip(row_starts, *cells, strict=True)))
    controls = ""
    if long := searchable or bool(filters) or len(frame) > SCREEN_ROWS:
        controls = (
            '<div class="controls"><input type="search" placeholder="Search this table" aria-label="Search">'
            f"{''.join(menu for menu, _ in menus)}<output>{counted(len(frame), 'row')}</output>"
            '<button class="all" hidden>Show all</button></div>'
        )
    limits, cut = f'data-screen-rows="{SCREEN_ROWS}"', ""
    if print_rows is not None and len(frame) > print_rows:
        limits += f' data-print-rows="{print_rows}"'
        whole = f"{escape(file)} and the page on screen have" if file else "The page on screen has"
        said = f"Printed: the first {print_rows:,} of {len(frame):,} rows. {whole} all."
        cut = f'<p class="note print-only cut">{said}</p>'
    return Markup(
        f'<div class="table" {limits} style="--ems:{sum(widths) + _PADDING_EMS * len(widths) + 1:.0f}">{controls}{cut}'
        f'<div class="{"rows long" if long else "rows"}"><table>'
        f"<thead><tr>{''.join(headers)}</tr></thead><tbody>{rows}</tbody></table></div></div>"
    )


def _sort_keys(values: pd.Series, texts: list[str]) -> list[str] | None:
    """Return each cell's number, empty where it has none; or None for a column of words."""
    if pd.api.types.is_numeric_dtype(values):
        numbers = values.to_numpy(float, na_value=np.nan)
    else:
        leading = {text: _leading_number(text) for text in set(texts)}
        numbers = np.array([leading[text] for text in texts], float)
        if 2 * np.count_nonzero(~np.isnan(numbers)) <= sum(text not in ("", MISSING) for text in texts):
            return None
    return ["" if math.isnan(number) else f"{number:.9g}" for number in numbers.clip(-1e300, 1e300).tolist()]


def _leading_number(text: str) -> float:
    found = _LEADING_NUMBER.match(text.replace("−", "-"))
    return float(found[1].replace(",", "").replace("∞", "inf")) if found else math.nan


def _least_width(header: str, texts: list[str]) -> float:
    """Return the ems in which a column's longest word fits on one line."""
    longest = max(map(len, " ".join(set(texts)).split()), default=1)
    in_bold = _BOLD * max(map(len, header.split(" ")))
    return _LETTER_EMS * min(max(longest, in_bold), _LONGEST_UNBROKEN_WORD)


def _menu(values: pd.Series, label: str) -> tuple[str, list[int]]:
    """Return a menu of a column's values with their counts, and each row's place in it."""
    texts = [format_number(value) or MISSING for value in values.tolist()]
    counts = Counter(texts)
    places = {text: place for place, text in enumerate(sorted(counts, key=str.casefold))}
    options = "".join(
        f'<option value="{place}" data-name="{escape(text)}">{escape(text)} ({counts[text]:,})'
        for text, place in places.items()
    )
    menu = f'<select aria-label="{escape(label)}"><option value="">{escape(label)}: all{options}</select>'
    return menu, [places[text] for text in texts]


def _row_starts(
    frame: pd.DataFrame, highlight: str | None, choices: list[list[int]], print_rows: int | None
) -> Iterator[str]:
    marked = frame[highlight].fillna(False).tolist() if highlight else [False] * len(frame)
    printed = len(frame) if print_rows is None else print_rows
    for place, (mark, *chosen) in enumerate(zip(marked, *choices, strict=True)):
        kinds = (
            ["marked"] * bool(mark) + ["later"] * (place >= SCREEN_ROWS) + ["unprinted"] * (place >= printed)
        )
        style = f' class="{" ".join(kinds)}"' if kinds else ""
        yield f'<tr{style} data-f="{" ".join(map(str, chosen))}">' if chosen else f"<tr{style}>"
