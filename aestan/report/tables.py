"""Numbers and tables as a reader sees them."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from html import escape
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from markupsafe import Markup

MISSING = "–"


def format_number(value: Any) -> str:
    """Return a cell as text: counts whole, other numbers to three significant figures, flags as yes or no."""
    if isinstance(value, str):
        return value
    if isinstance(value, float):
        return _format_float(value)
    if pd.isna(value):
        return MISSING
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return f"{value:,}"
    return _format_float(float(value)) if isinstance(value, Real) else str(value)


def _format_float(number: float) -> str:
    if math.isnan(number):
        return MISSING
    if math.isinf(number):
        return "∞" if number > 0 else "-∞"
    if 99.95 <= abs(number) < 1e9:
        return f"{number:,.1f}".removesuffix(".0")
    return f"{number:#.3g}" if number else "0"


def format_probability(value: Any) -> str:
    """Return a probability to three decimals, never rounded to certainty."""
    if pd.isna(value):
        return MISSING
    return "<0.001" if value < 0.0005 else ">0.999" if value >= 0.9995 else f"{value:.3f}"


def html_table(
    frame: pd.DataFrame,
    columns: Mapping[str, str] | None = None,
    probabilities: Collection[str] = (),
    highlight: str | None = None,
    searchable: bool = False,
) -> Markup:
    """Return an escaped table that sorts when a header is clicked.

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
    """
    from markupsafe import Markup

    columns = columns or {name: str(name) for name in frame}
    headers, cells = [], []
    for name, header in columns.items():
        show = format_probability if name in probabilities else format_number
        values = frame[name].tolist()
        if pd.api.types.is_numeric_dtype(frame[name]):
            headers.append(f'<th class="n"><button>{escape(header)}</button></th>')
            cells.append(
                [f'<td class="n" data-v="{_sort_key(value)}">{escape(show(value))}' for value in values]
            )
        else:
            headers.append(f"<th><button>{escape(header)}</button></th>")
            cells.append([f"<td>{escape(show(value))}" for value in values])
    marked = frame[highlight].fillna(False).tolist() if highlight else [False] * len(frame)
    starts = ['<tr class="marked">' if mark else "<tr>" for mark in marked]
    rows = "\n".join(map("".join, zip(starts, *cells, strict=True)))
    search = '<input type="search" placeholder="Search this table" aria-label="Search">' if searchable else ""
    return Markup(
        f'<div class="table">{search}<div class="{"rows long" if searchable else "rows"}"><table>'
        f"<thead><tr>{''.join(headers)}</tr></thead><tbody>{rows}</tbody></table></div></div>"
    )


def _sort_key(value: Any) -> str:
    return "" if pd.isna(value) else f"{max(-1e300, min(float(value), 1e300)):.7g}"
