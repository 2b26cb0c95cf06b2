"""The chance of an event by each day, when death or stopping can come first: Aalen and Johansen's estimate."""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import zip_longest
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from aestan import validate
from aestan.arrays import Bools
from aestan.data.trial import risk_sets
from aestan.data.trial.trial import Trial, choose_control
from aestan.data.trial.window import FOLLOW_UP
from aestan.errors import InputError
from aestan.report.theme import new_panels, plain
from aestan.safety.classical import difference_limits
from aestan.safety.groups.measures import ANY_EVENT
from aestan.safety.timing import plots
from aestan.wording import joined

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_PANELS = 8  # as many as fit on a sheet
_ESTIMATE = ["incidence", "lower", "upper"]


@dataclass(frozen=True, eq=False)
class CumulativeIncidence:
    """The chance of a first event of each group, and of any event. Intervals are 95%.

    Attributes
    ----------
    control : str
    competing : str
        What ends a subject's chance of the event, in words. Empty if the data record nothing that does.
    day : float
        The day on which arms are compared.
    curves : pandas.DataFrame
        By ``group``, ``arm`` and ``day``: the number ``at_risk``, and ``incidence`` with its ``se`` and limits.
    differences : pandas.DataFrame
        By ``group`` and treated ``arm``: its incidence on that day, the control's, and their ``difference``.
    """

    control: str
    competing: str
    day: float
    curves: pd.DataFrame = field(repr=False)
    differences: pd.DataFrame = field(repr=False)

    def plot(self, group: str = ANY_EVENT, ax: Axes | None = None) -> Axes:
        """Draw one group's curves with their bands."""
        validate.one_of("group", group, self.curves["group"].unique())
        return plots.cumulative_incidence(
            self.curves[self.curves["group"] == group], self.control, self.day, ax
        )

    def plot_groups(self) -> Axes:
        """Draw any event and the first groups that have one, a panel each. Return the first panel."""
        highest = self.curves.groupby("group", sort=False)["incidence"].max()
        groups = list(dict.fromkeys([ANY_EVENT, *highest.index[highest > 0]]))[:_MOST_PANELS]
        columns = min(len(groups), 2)
        rows = -(-len(groups) // columns)
        panels = new_panels(rows, columns, height=2.7 * rows)
        for group, panel in zip_longest(groups, panels):
            if group is None:
                panel.set_visible(False)
            else:
                self.plot(group, panel).set_title(plain(group, 40), fontsize=10, loc="left")
                panel.get_legend().set_visible(group == ANY_EVENT)
        return panels[0]


def cumulative_incidence(
    trial: Trial, *, control: str | None = None, day: float | None = None
) -> CumulativeIncidence:
    """Estimate the chance of an event by each day, with death and stopping as competing risks.

    Parameters
    ----------
    trial : Trial
        With days of exposure and of onset.
    control : str, optional
    day : float, optional
        When to compare the arms. By default the median time at risk of the subjects who stayed, in the arm
        where that is shortest.

    Returns
    -------
    CumulativeIncidence
    """
    control, (left, competing) = choose_control(control, trial.arms)[0], _competing(trial)
    firsts = {name: trial.only(name).first_events() for name in trial.groups}
    firsts.setdefault(ANY_EVENT, trial.first_events())
    day = _comparison_day(trial.subjects, left, day)
    curves = {}
    for group, first in firsts.items():
        for arm, own in first.assign(left=left).groupby("arm"):
            days = np.union1d(risk_sets.curve_days(own["days"]), [day])
            curves[group, arm] = risk_sets.cumulative_incidence(
                own["days"], own["event"], own["left"], at=days
            )
    table = (
        pd.concat(curves, names=["group", "arm", None]).reset_index(["group", "arm"]).reset_index(drop=True)
    )
    return CumulativeIncidence(
        control, competing, day, table, _differences(table[table["day"] == day], control)
    )


def _competing(trial: Trial) -> tuple[Bools, str]:
    """Mark the subjects whose time at risk ended in a competing event, and say what those are.

    An event cannot begin on treatment once treatment has stopped. Over follow-up it still can, unseen, so
    there only death competes.
    """
    subjects, events, on_treatment = trial.subjects, trial.events, trial.window != FOLLOW_UP
    if on_treatment and "left" in subjects:
        return subjects["left"].to_numpy(bool), "death and stopping early"
    causes = {"death": ("died", "fatal")}
    if on_treatment:
        causes["stopping for an adverse event"] = ("stopped", "stopped")
    left, recorded = np.zeros(len(subjects), bool), []
    for cause, (of_subject, of_event) in causes.items():
        if of_subject in subjects:
            left |= subjects[of_subject].to_numpy(bool)
        if of_event in events:
            left[events["subject"][events[of_event]]] = True
        if of_subject in subjects or of_event in events:
            recorded.append(cause)
    return left, joined(recorded)


def _comparison_day(subjects: pd.DataFrame, left: Bools, chosen: float | None) -> float:
    longest = subjects["days"].max()
    if chosen is None:
        stayed = subjects[~left].groupby("arm")["days"].quantile(0.5, interpolation="lower")
        return float(stayed.min() if len(stayed) else longest)
    validate.positive("day", chosen)
    if chosen > np.ceil(longest):
        raise InputError(f"Nobody was at risk on day {chosen:g}: the last day is {longest:g}.")
    return float(chosen)


def _differences(on_the_day: pd.DataFrame, control: str) -> pd.DataFrame:
    is_control = on_the_day["arm"] == control
    own = on_the_day[~is_control].reset_index(drop=True)
    other = on_the_day[is_control].set_index("group").loc[own["group"]].reset_index(drop=True)
    lower, upper = difference_limits(own[_ESTIMATE].to_numpy().T, other[_ESTIMATE].to_numpy().T)
    return own[["group", "arm", "day", "incidence"]].assign(
        control_incidence=other["incidence"],
        difference=own["incidence"] - other["incidence"],
        se=np.hypot(own["se"], other["se"]),
        lower=lower,
        upper=upper,
    )
