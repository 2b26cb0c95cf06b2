"""The tables that describe the two arms."""

import numpy as np
import pandas as pd

from aestan.arrays import Floats
from aestan.data.trial.adtte import FollowUp
from aestan.data.trial.counts import DAYS_IN
from aestan.data.trial.risk_sets import at_risk, cumulative_incidence, curve_days

# Days between the columns of the numbers at risk: the first that makes no more than this many.
_ROUND_DAYS, _MOST_COLUMNS = (1, 2, 7, 14, 30, 60, 90, 180, 365), 9


def arms(follow_up: FollowUp, start: float) -> pd.DataFrame:
    """Return each arm's subjects, cases, person-years from the day `start`, and crude rate."""
    table = pd.DataFrame(
        {
            "arm": follow_up.arms,
            "subjects": follow_up.by_arm(np.ones(len(follow_up.days), bool)),
            "cases": follow_up.by_arm(follow_up.case),
            "person_years": follow_up.by_arm((follow_up.days - start) / DAYS_IN["years"]),
        }
    )
    return table.assign(cases_per_1000_years=1000 * table["cases"] / table["person_years"])


def round_days(start: float, end: float) -> Floats:
    """Return `start` and the round days after it, on which the numbers at risk are shown."""
    least = (end - start) / (_MOST_COLUMNS - 1)
    step = next((days for days in _ROUND_DAYS if days >= least), np.ceil(least / 365) * 365)
    days = step * np.arange(np.ceil(start / step + 0.5), end // step + 1)
    return np.append(start, days).astype(float)


def incidence(follow_up: FollowUp, start: float, level: float) -> pd.DataFrame:
    """Return one minus Kaplan and Meier's estimate for each arm, with the cases so far."""
    days, case = follow_up.days, follow_up.case
    ends = [days[members].max() for members in (follow_up.vaccinated, ~follow_up.vaccinated)]
    shown = np.unique(np.concatenate([curve_days(days[case]), round_days(start, days.max()), ends]))
    shown, parts = shown[shown >= start], []
    for name, members in zip(follow_up.arms, (follow_up.vaccinated, ~follow_up.vaccinated), strict=True):
        curve = cumulative_incidence(days[members], case[members], at=shown, level=level)
        onsets = days[members & case]
        curve.insert(2, "cases", len(onsets) - at_risk(onsets, np.nextafter(shown, np.inf)))
        curve.insert(0, "arm", name)
        parts.append(curve)
    return pd.concat(parts, ignore_index=True)


def numbers_at_risk(curves: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of `incidence` that fall on round days."""
    return curves[curves["day"].isin(round_days(curves["day"].min(), curves["day"].max()))]
