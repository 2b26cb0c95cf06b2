"""Signs that the rows of a table share cases, which pooling would count twice."""

import re
from collections.abc import Mapping
from itertools import combinations_with_replacement

import numpy as np

from aestan.arrays import Floats
from aestan.data.tables.text import listed
from aestan.efficacy.trial import Trial
from aestan.errors import InputError

_TOTAL = re.compile(r"\W*(overall|total|all|any|combined|pooled)\b(?!\W+other)", re.IGNORECASE)
_NONE = re.compile(r"\W*(no|none|without)\b", re.IGNORECASE)
# Totals also match by chance: in long tables, with few cases, among rows of one size, and
# among the round sizes of a planned or invented trial.
_ROWS_SEARCHED = 16
_LEAST_CASES = 20
_SAME_ROW_SIZE = 0.05
_ROUND_SIZE = 50
# Published exposures are rounded, and a few subjects are often unclassified.
_SAME_TOTAL = 0.002


def refuse_overlap(rows: Mapping[str, Trial]) -> None:
    """Raise `InputError` if a row is a total, or the table splits the same subjects in two ways."""
    names = list(rows)
    cases = np.array([trial.cases for trial in rows.values()], dtype=float)
    exposure = np.array([trial.exposure for trial in rows.values()], dtype=float)
    has_none = any(map(_NONE.match, names))
    for name, own in zip(names, cases, strict=True):
        # "Any comorbidity" is no total beside "No comorbidity".
        if has_none and name.lower().startswith("any"):
            continue
        if _TOTAL.fullmatch(name) or (_TOTAL.match(name) and (own >= cases).all()):
            raise InputError(
                f"The row {name!r} would count the other rows' cases twice. Remove it to pool them, "
                "or rename it if it is not a total."
            )
    if runs := _equal_runs(cases[:_ROWS_SEARCHED], exposure[:_ROWS_SEARCHED]):
        first, second = (listed(map(repr, names[run])) for run in runs)
        raise InputError(
            f"{first} and, further down, {second} add up to the same cases and exposure, so pooling would "
            "count those cases twice. Keep one way of splitting the trial, or fit the rows separately. "
            "If the match is chance, put the rows in another order."
        )


def _equal_runs(cases: Floats, exposure: Floats) -> tuple[slice, slice] | None:
    """Find a run of rows at the top whose totals are those of a later run."""
    for end, start, last in combinations_with_replacement(range(1, len(cases)), 3):
        top, later = slice(end), slice(start, last + 1)
        total = cases[top].sum(axis=0)
        if (
            total.sum() >= _LEAST_CASES
            and (exposure[top, 0] % _ROUND_SIZE).any()
            and (total == cases[later].sum(axis=0)).all()
            and np.allclose(exposure[top].sum(axis=0), exposure[later].sum(axis=0), _SAME_TOTAL, atol=0)
            and not np.isclose(exposure[top].max(), exposure[later].max(), _SAME_ROW_SIZE, atol=0)
        ):
            return top, later
    return None
