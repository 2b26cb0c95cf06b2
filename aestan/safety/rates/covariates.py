"""Baseline covariates as the columns of a regression."""

import numpy as np
import pandas as pd

from aestan.arrays import Ints
from aestan.data.trial.trial import NOT_RECORDED
from aestan.errors import InputError
from aestan.wording import counted

MOST_COLUMNS = 100


def design(baseline: pd.DataFrame, arm: Ints) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """Return centred columns, each named for the ratio that it gives, and notes.

    A number is in standard deviations. A category is set against the commonest one.
    """
    columns: dict[str, pd.Series] = {}
    notes = []
    for name, values in baseline.items():
        if values.nunique() < 2:
            raise InputError(f"{name} is the same for every subject, so there is nothing to adjust for.")
        if isinstance(values.dtype, pd.CategoricalDtype):
            if values.hasnans:
                values = values.astype(object).fillna(NOT_RECORDED)
            commonest, *others = values.value_counts().loc[lambda size: size > 0].index
            if len(columns) + len(others) > MOST_COLUMNS:
                raise InputError(
                    f"{name} has {len(others) + 1:,} values; the limit is {MOST_COLUMNS} in all."
                )
            columns |= {f"{name}: {level} against {commonest}": values == level for level in others}
            continue
        if blank := int(values.isna().sum()):
            notes.append(f"{name} is blank for {counted(blank, 'subject')}, who are adjusted as at its mean.")
        columns[f"{name}: per {values.std():.3g} (one SD)"] = values.fillna(values.mean()) / values.std()
    table = pd.DataFrame(columns).astype(float)
    table -= table.mean()
    both = np.column_stack([table, np.eye(arm.max() + 1)[arm]]).astype(float)
    if np.linalg.matrix_rank(both) < np.linalg.matrix_rank(table) + len(set(arm)):
        raise InputError(
            f"{', '.join(baseline)} can tell the arms apart, so adjusting would hide the arms' effect."
        )
    return table, tuple(notes)
