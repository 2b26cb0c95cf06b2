"""An arm's events over the control's, by the model and by measures that assume less.

The rate models take a patient's rate to be constant. Where events come early and one arm leaves sooner, that
arm's short exposures look like high rates, and the ratio can be far from 1 with no true difference.
"""

import numpy as np
import pandas as pd

from aestan.data.tables.text import listed
from aestan.report import format_number

MODEL, CRUDE = "Model's rate", "Crude rate"


def compare_ratios(
    summary: pd.DataFrame, control: str, same_days: pd.DataFrame | None, adjusted: bool
) -> pd.DataFrame:
    """Return one row for each treated arm and measure, and whether that arm's measures ``disagree``.

    Parameters
    ----------
    summary : pandas.DataFrame
        From `RateFit.summary`.
    control : str
    same_days : pandas.DataFrame or None
        From `Timing.mean_ratios`.
    adjusted : bool
        Whether a prior or a covariate is meant to move the model away from the counts.
    """
    rates = summary.set_index("arm")
    treated = rates.drop(control)
    table = pd.concat(
        [
            *([] if same_days is None else [_labelled(same_days)]),
            treated[["crude_ratio"]].rename(columns={"crude_ratio": "ratio"}).assign(measure=CRUDE),
            treated.rename(columns={"rate_ratio": "ratio"}).assign(measure=MODEL),
        ]
    )
    table = table.loc[treated.index, ["measure", "ratio", "lower", "upper"]]
    # With no event the crude figures are 0 or infinite, which no interval holds.
    comparable = (treated["events"] > 0) & (rates["events"][control] > 0) & (not adjusted)
    stray_rate = ~rates["crude_rate"].between(rates["rate_lower"], rates["rate_upper"])
    limits = treated.loc[table.index]
    stray_ratio = (~table["ratio"].between(limits["lower"], limits["upper"])).groupby("arm").any()
    disagree = comparable & (stray_ratio | stray_rate.drop(control) | stray_rate[control])
    return table.assign(disagree=np.asarray(disagree[table.index], bool)).reset_index()


def disagreement(ratios: pd.DataFrame) -> list[str]:
    """Return the caution that a table of `compare_ratios` calls for, if any."""
    arms = ratios["arm"][ratios["disagree"]].unique()
    if not len(arms):
        return []
    return [
        f"Do not quote the model's rate or ratio alone for {listed(arms)}: a simpler measure lies outside "
        "its 95% interval. The model takes a patient's rate to be constant, so where events come early it "
        "overstates the rate of an arm that leaves sooner. The simpler measures understate it where the "
        "patients most prone to events leave first."
    ]


def same_days_note(ratios: pd.DataFrame) -> tuple[str, ...]:
    """Return the ratios over the same days as a sentence, for the arms whose measures disagree."""
    rows = ratios[ratios["disagree"] & ~ratios["measure"].isin([MODEL, CRUDE])]
    figures = [
        "{} {} ({} to {})".format(row.arm, *map(format_number, (row.ratio, row.lower, row.upper)))
        for row in rows.itertuples()
    ]
    sentence = (
        "The model's rate ratios depend on its taking rates to be constant. Over the same days of exposure"
    )
    return (f"{sentence} the ratios of events are: {listed(figures)}.",) if figures else ()


def _labelled(same_days: pd.DataFrame) -> pd.DataFrame:
    return same_days.assign(measure=[f"Events by day {day:g}" for day in same_days["day"]]).set_index("arm")
