"""The tables of a trial's page, as a reader sees them."""

from typing import Any

import pandas as pd

from aestan.data.trial.terms import KEYS
from aestan.report import format_number
from aestan.safety.listings.tables import ANY_TERM, side_by_side

_ARMS_A_TABLE = 4  # as many as fit beside a term on A4 portrait


def safety_context(
    overview: pd.DataFrame, class_by_term: pd.DataFrame, incidence: pd.DataFrame
) -> dict[str, Any]:
    """Return the variables of safety.html that come from the descriptive tables."""
    subjects = class_by_term.drop(columns=class_by_term.filter(regex="^grade_").columns)
    graded = len(subjects.columns) < len(class_by_term.columns)
    grades = [
        table.filter(regex="^(Body system|Term)$|: worst grade") for table in _by_arms(class_by_term, KEYS)
    ]
    return {
        "overview": _by_arms(overview, ["category"]),
        "by_term": [_with_classes_marked(table) for table in _by_arms(subjects, KEYS)],
        "by_grade": [_with_classes_marked(table) for table in grades if graded],
        "incidence": incidence.assign(
            out_of=incidence["denominator"].map(_trimmed), crude=incidence["count"] / incidence["denominator"]
        ),
    }


def _by_arms(table: pd.DataFrame, keys: list[str]) -> list[pd.DataFrame]:
    batch = pd.factorize(table["arm"])[0] // _ARMS_A_TABLE
    return [side_by_side(own, keys) for _, own in table.groupby(batch)]


def _with_classes_marked(table: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, str]]:
    """Return the table with a flag on the rows of whole body systems, and the headers to show."""
    return table.assign(whole_class=table["Term"] == ANY_TERM), {name: name for name in table}


def _trimmed(number: float) -> str:
    return format_number(int(number) if float(number).is_integer() else number)
