"""Groups and subgroups as a reader sees them."""

from typing import Any

import pandas as pd

from aestan.report import format_number
from aestan.safety.groups.measures import ANY_EVENT

_MOST_FORESTS = 3
# Each header's columns of an estimate and its limits, and the factor that they are shown at.
_INTERVALS = {
    "Risk difference, points": (["risk_difference", "risk_difference_lower", "risk_difference_upper"], 100),
    "First events per 100 patient-years": (["incidence", "incidence_lower", "incidence_upper"], 100),
    "Hazard ratio": (["hazard_ratio", "lower", "upper"], 1),
    "Risk ratio": (["risk_ratio", "lower", "upper"], 1),
    "Pooled ratio": (["pooled_ratio", "pooled_lower", "pooled_upper"], 1),
}


def group_context(
    groups: pd.DataFrame | None, subgroups: pd.DataFrame | None, control: str
) -> dict[str, Any]:
    """Return the variables of group_sections.html."""
    if groups is None:
        return {}
    context = {"any_event": ANY_EVENT, "groups": _as_text(groups), "subgroups": None}
    if subgroups is None:
        return context
    names = subgroups.dropna(subset="pooled_ratio")["group"].unique()
    forests = sorted(names, key=lambda name: name != ANY_EVENT)[:_MOST_FORESTS]
    # A control's counts go beside each arm's, in place of rows of their own.
    rows = subgroups.drop(columns="incidence", errors="ignore")
    keys, is_control = ["by", "subgroup", "group"], rows["arm"] == control
    controls = rows[is_control].assign(control=_fractions(rows[is_control]))
    treated = rows[~is_control].merge(controls[[*keys, "control"]], on=keys)
    return context | {"forests": forests, "subgroups": _as_text(treated)}


def _fractions(table: pd.DataFrame) -> list[str]:
    return [
        f"{some:,} of {every:,}" + (f" ({100 * some / every:.1f}%)" if every else "")
        for some, every in table[["with_event", "subjects"]].to_numpy()
    ]


def _as_text(table: pd.DataFrame) -> pd.DataFrame:
    columns = {"Group": table["group"].tolist(), "Arm": table["arm"].tolist(), "Subjects": _fractions(table)}
    if "by" in table:
        labels = (table["by"] + ": " + table["subgroup"]).tolist()
        columns = {"Subgroup": labels, **columns, "Control": table["control"].tolist()}
    for header, (names, factor) in _INTERVALS.items():
        if names[0] in table:
            columns[header] = [
                "" if pd.isna(row[0]) else "{} ({} to {})".format(*map(format_number, row))
                for row in factor * table[names].to_numpy()
            ]
    return pd.DataFrame(columns)
