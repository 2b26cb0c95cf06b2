"""A case review as a reader sees it."""

from typing import Any

import numpy as np
import pandas as pd

from aestan.report import format_number
from aestan.signals.review.ratios import GIVEN_COMPANIONS

MOST_LISTED = 1000  # with narratives, a page of more is slow to open and past reading
_HEADERS = {
    "report_id": "Report",
    "found": "Found by",
    "date": "Received",
    "vaccination_date": "Given",
    "onset_date": "Onset",
    "onset_days": "Days",
    "age": "Age",
    "sex": "Sex",
    "outcome": "Outcome",
    "dose": "Dose",
    "lot": "Lot",
    "other_products": "Other products",
    "other_terms": "Other terms",
}


def review_context(cases: pd.DataFrame, sensitivity: pd.DataFrame, subgroups: pd.DataFrame) -> dict[str, Any]:
    """Return the variables of review.html."""
    gravest = cases.sort_values(["died", "serious", "date"], ascending=False, kind="stable")
    shown = gravest.head(MOST_LISTED).sort_index()
    shown = shown.assign(
        found=np.where(shown["coded"], "code", "search"),
        age=shown["age"].map("{:.3g}".format, na_action="ignore"),
        onset_days=shown["onset_days"].round().astype("Int64"),
    )
    headers = {name: header for name, header in _HEADERS.items() if shown[name].notna().any()}
    if shown["coded"].all():
        headers.pop("found", None)
    main = sensitivity.iloc[0]
    return {
        "coded": cases[cases["coded"]],
        "shown": shown,
        "headers": headers,
        "narrated": shown.dropna(subset="narrative"),
        "main": main,
        "adjusted": _as_text(sensitivity[sensitivity["analysis"] == GIVEN_COMPANIONS]),
        "lost_in": list(sensitivity["analysis"][~(sensitivity["lower"] > 1)]),
        "sensitivity": _as_text(sensitivity),
        "subgroups": _as_text(subgroups),
    }


def _as_text(table: pd.DataFrame) -> pd.DataFrame:
    def share(some: str, every: str) -> list[str]:
        return [f"{part:,} of {whole:,}" for part, whole in zip(table[some], table[every], strict=True)]

    return table.assign(
        target=share("cases", "reports"),
        comparator=share("comparator_cases", "comparator_reports"),
        interval=[_interval(*row) for row in table[["ror", "lower", "upper"]].to_numpy(float)],
    )


def _interval(ror: float, lower: float, upper: float) -> str:
    if np.isnan(ror):
        return "not estimable"
    if np.isinf(ror):
        return f"at least {format_number(lower)}"
    return f"{format_number(ror)} ({format_number(lower)} to {format_number(upper)})"
