"""When a pair's cases began, and when they were reported."""

import numpy as np
import pandas as pd

from aestan.arrays import Bools
from aestan.data.cohort.strata import UNKNOWN
from aestan.data.table import Table

# The first day of each span. Most reports begin within two days, and most windows of risk end at six weeks.
_ONSET_SPANS = {
    "before": -np.inf, "0": 0, "1": 1, "2": 2, "3-7": 3, "8-14": 8, "15-21": 15, "22-42": 22, "43-90": 43, "91+": 91,
}  # fmt: skip


def onset_table(table: Table, cases: Bools, others: Bools) -> pd.DataFrame | None:
    """Count the cases and the target's other reports by days to onset. Percentages are of known onsets."""
    days = table.numbers("onset_days").to_numpy() if "onset_days" in table else None
    if days is None or np.isnan(days[cases]).all():
        return None
    span = np.where(
        np.isnan(days), len(_ONSET_SPANS), np.searchsorted([*_ONSET_SPANS.values()], days, "right") - 1
    )
    result = pd.DataFrame({"days": [*_ONSET_SPANS, UNKNOWN]})
    for name, marked in (("cases", cases), ("others", others)):
        result[name] = np.bincount(span[marked], minlength=len(result))
        known = result[name].where(result["days"] != UNKNOWN)
        result[f"{name}_percent"] = 100 * known / known.sum()
    unused = (result["days"] == "before") & (result["cases"] + result["others"] == 0)
    return result[~unused].reset_index(drop=True)


def trend_table(table: Table, target: Bools, event: Bools) -> pd.DataFrame | None:
    """Count reports by month, or by year if that is all they give, from the target's first to the last of all."""
    if "date" in table:
        when = table.dates("date").to_numpy().astype("datetime64[M]")
    elif "year" in table:
        when = (
            pd.to_datetime(table.text("year"), format="%Y", errors="coerce")
            .to_numpy()
            .astype("datetime64[Y]")
        )
    else:
        return None
    dated = ~np.isnat(when)
    if not (dated & target).any():
        return None
    numbered = when.astype(int)
    periods = np.arange(numbered[dated & target].min(), numbered[dated].max() + 1).astype(when.dtype)
    sides = {
        "cases": target & event,
        "reports": target,
        "comparator_cases": ~target & event,
        "comparator_reports": ~target,
    }
    counts = {
        name: np.bincount(
            (when[marked & (when >= periods[0])] - periods[0]).astype(int), minlength=len(periods)
        )
        for name, marked in sides.items()
    }
    return pd.DataFrame({"period": periods.astype(str), **counts})
