"""The study report's tables as RTF, laid out by rtflite."""

import math
import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from aestan.safety.listings.tables import ANY_TERM

type Column = tuple[str, float, list[str]]
"""A header, a width and the cells."""

_TREATED_A_TABLE = 3  # as many as fit across the page beside the control
# Landscape, inside both A4 and US Letter. Lengths are inches, and nrow is the lines on a page.
_PAGE: dict[str, Any] = {
    "orientation": "landscape",
    "width": 11,
    "height": 8.27,
    "margin": [0.5, 0.5, 0.7, 0.7, 0.4, 0.4],
    "nrow": 34,
    "border_first": "single",
    "border_last": "single",
}
_TABLE_WIDTH, _LABEL_WIDTH, _ARM_WIDTH, _RATE_WIDTH, _DIFFERENCE_WIDTH = 10, 3.0, 1.45, 0.6, 1.3
_BOLD, _INDENT = "\\b ", "\\~" * 3
_DIFFERENCE = ["risk_difference", "risk_difference_lower", "risk_difference_upper"]


def rtf_tables(
    overview: pd.DataFrame,
    terms: pd.DataFrame,
    control: str,
    footnotes: Sequence[str],
    term_footnotes: Sequence[str],
) -> str:
    """Return the tables of `StudyTables` as one document, in plain ASCII."""
    import rtflite

    whole = terms["term"] == ANY_TERM
    tables = {
        "Overview of adverse events": (
            overview.assign(label=overview["category"]),
            "Subjects with",
            footnotes,
        ),
        "Adverse events by body system and term": (
            terms.assign(label=terms["term"].mask(whole, terms["body_system"]), heading=whole),
            "Body system and term",
            [*footnotes, *term_footnotes],
        ),
    }
    with tempfile.TemporaryDirectory() as folder:
        parts: list[Path] = []
        for number, (title, (table, stub, notes)) in enumerate(tables.items(), start=1):
            for arms in _batches(table, control):
                parts.append(Path(folder, f"{len(parts)}.rtf"))
                document = _document(f"Table {number}. {title}", stub, arms, control, notes)
                parts[-1].write_text(document.rtf_encode(), "ascii")
        rtflite.assemble_rtf(list(map(str, parts)), str(joined := Path(folder, "tables.rtf")))
        return joined.read_text("ascii")


def _batches(table: pd.DataFrame, control: str) -> Iterator[dict[str, pd.DataFrame]]:
    """Yield each arm's rows, for the control and as many others as fit."""
    arms = {str(arm): own.reset_index(drop=True) for arm, own in table.groupby("arm", sort=False)}
    treated = [arm for arm in arms if arm != control]
    for start in range(0, max(len(treated), 1), _TREATED_A_TABLE):
        yield {arm: arms[arm] for arm in (control, *treated[start : start + _TREATED_A_TABLE])}


def _document(
    title: str, stub: str, arms: dict[str, pd.DataFrame], control: str, notes: Sequence[str]
) -> Any:
    import polars
    import rtflite

    spans, columns = _layout(stub, arms, control)
    headers, widths, cells = map(list, zip(*columns, strict=True))
    text: dict[str, Any] = {"text_convert": False, "text_font_size": 8 if sum(widths) <= _TABLE_WIDTH else 7}
    unruled: dict[str, Any] = {"border_left": [""], "border_right": [""], **text}
    aligned: dict[str, Any] = {
        "col_rel_width": widths,
        "text_justification": ["l", *"c" * len(widths[1:])],
        **unruled,
    }
    return rtflite.RTFDocument(
        df=polars.DataFrame({str(place): column for place, column in enumerate(cells)}),
        rtf_page=rtflite.RTFPage(**_PAGE, col_width=_TABLE_WIDTH, page_footnote="all"),
        rtf_page_footer=rtflite.RTFPageFooter(text=["Page \\chpgn"], **text),
        rtf_title=rtflite.RTFTitle(text=[title], text_font_size=[11]),
        rtf_column_header=[
            rtflite.RTFColumnHeader(text=list(spans), col_rel_width=list(spans.values()), **unruled),
            rtflite.RTFColumnHeader(text=headers, border_top=[[""]], **aligned),
        ],
        rtf_body=rtflite.RTFBody(**aligned),
        rtf_footnote=rtflite.RTFFootnote(
            text=list(map(_escaped, notes)), as_table=False, text_justification=["l"], **text
        ),
    )


def _layout(stub: str, arms: dict[str, pd.DataFrame], control: str) -> tuple[dict[str, float], list[Column]]:
    """Return the upper headers with their widths, and the columns below them."""
    rows = arms[control]
    labels = list(map(_escaped, rows["label"]))
    if "heading" in rows:
        # rtflite's own formats by row start again on every page, and so would fall on the wrong rows.
        labels = [
            (_BOLD if heading else _INDENT) + label
            for label, heading in zip(labels, rows["heading"], strict=True)
        ]
    spans, columns = {"": _LABEL_WIDTH}, [(stub, _LABEL_WIDTH, labels)]
    for arm, own in arms.items():
        counts = _counts(own)
        spans[f"{_escaped(arm)}\\line (N = {own['subjects'][0]:,})"] = _ARM_WIDTH
        widths = [_ARM_WIDTH - _RATE_WIDTH, _RATE_WIDTH] if len(counts) > 1 else [_ARM_WIDTH]
        columns += zip(counts, widths, counts.values(), strict=True)
    if treated := [arm for arm in arms if arm != control]:
        spans["Risk difference (95% CI)"] = _DIFFERENCE_WIDTH * len(treated)
        columns += [(_escaped(arm), _DIFFERENCE_WIDTH, _differences(arms[arm])) for arm in treated]
    return spans, columns


def _counts(rows: pd.DataFrame) -> dict[str, list[str]]:
    counts = [
        "not recorded" if pd.isna(some) else f"{some:,} ({_tenths(percent)})" if some else "0"
        for some, percent in zip(rows["with_event"], rows["percent"], strict=True)
    ]
    if "incidence" not in rows:
        return {"n (%)": counts}
    return {"n (%)": counts, "EAIR": [_tenths(100 * rate) for rate in rows["incidence"]]}


def _differences(rows: pd.DataFrame) -> list[str]:
    points = 100 * rows[_DIFFERENCE].to_numpy(float)
    return ["" if np.isnan(row[0]) else "{} ({}, {})".format(*map(_tenths, row)) for row in points.tolist()]


def _tenths(value: float) -> str:
    """Round as SAS does, halves away from zero: to one decimal, but two below 0.1 and none from 1,000."""
    if math.isnan(value):
        return ""
    places = 2 if 0 < abs(value) < 0.095 else 0 if value >= 1000 else 1
    rounded = math.floor(abs(value) * 10**places + 0.5 + 1e-9) / 10**places
    return f"{'-' if value < 0 else ''}{rounded:.{places}f}"


def _escaped(text: str) -> str:
    """Keep a user's text as text. rtflite passes on backslashes and braces, and Latin-1 letters unencoded."""

    def units(found: re.Match[str]) -> str:
        return "".join(f"\\uc1\\u{unit}?" for unit in np.frombuffer(found[0].encode("utf-16-le"), "<i2"))

    return re.sub(r"[^ -~]|[\\{}]", units, " ".join(text.split()))
