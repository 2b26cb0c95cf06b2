"""Signs that a CNSR of 0 marks the censored, as R's status does, and not the cases, as ADaM's should."""

import numpy as np
import pandas as pd

from aestan.arrays import Bools, Floats
from aestan.data.table import Table
from aestan.data.trial.adam_columns import recorded
from aestan.errors import InputError

# Nine in ten subjects seldom fall ill, except in a challenge study, which is smaller than this.
_NEARLY_ALL, _FIELD_TRIAL = 0.9, 200
# The chance that a case comes after a censoring. It is under a half when a study's end censors.
_SELDOM_LATER, _LATER, _ALMOST_ALWAYS_LATER = 0.25, 0.6, 0.9
_STANDARD_ERRORS = 3


def refuse_reversed(table: Table, days: Floats, case: Bools) -> None:
    """Raise `InputError` if the rows with CNSR = 0 look like the censored ones."""
    if sign := _sign_of_reversal(table, days, case):
        raise InputError(
            f"{table.name}: CNSR seems to be coded the other way round: {sign}. In ADaM, CNSR is 0 for a case "
            "and 1 or more for censoring. Recode it, or give --trust-cnsr if it is right."
        )


def _sign_of_reversal(table: Table, days: Floats, case: Bools) -> str | None:
    if recorded(table, "CNSDTDSC"):
        described = table.column("CNSDTDSC").notna().to_numpy()
        if not described[~case].any():
            return "only rows with CNSR = 0 describe a date of censoring (CNSDTDSC)"
    cases, subjects = int(case.sum()), len(case)
    share = f"{cases:,} of {subjects:,} subjects would be cases"
    later, clear = 0.5, False
    if pairs := cases * (subjects - cases):
        # Mann and Whitney's statistic, and its standard error.
        later = (pd.Series(days).rank()[case].sum() - cases * (cases + 1) / 2) / pairs
        clear = later - 0.5 > _STANDARD_ERRORS * np.sqrt((subjects + 1) / (12 * pairs))
    if clear and later > (_LATER if 2 * cases > subjects else _ALMOST_ALWAYS_LATER):
        return f"{share}, and they were followed for longer than the rest"
    if subjects >= _FIELD_TRIAL and cases > _NEARLY_ALL * subjects and later > _SELDOM_LATER:
        return share
    return None
