"""Curves by day."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from aestan.report.theme import GREY, new_axes, plain
from aestan.safety.drawing import arm_colours, legend

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FEWEST_DRAWN = 5  # subjects still followed


def first_event(curves: pd.DataFrame, control: str, ax: Axes | None) -> Axes:
    ax = new_axes(ax)
    for arm, colour, own in _by_arm(curves, control):
        ax.step(own["day"], own["kaplan_meier"], where="post", color=colour, lw=1.4, label=plain(arm))
        ax.plot(own["day"], own["piecewise"], "--", color=colour, lw=1)
        ax.fill_between(own["day"], own["piecewise_lower"], own["piecewise_upper"], **_band(colour))
    ax.set(xlabel="Days from the first dose", ylabel="Chance of an event, if nobody left", ylim=(0, None))
    return legend(ax)


def cumulative_incidence(curves: pd.DataFrame, control: str, day: float, ax: Axes | None) -> Axes:
    ax = new_axes(ax, height=3.4)
    for arm, colour, own in _by_arm(curves, control):
        percent = 100 * own[["incidence", "lower", "upper"]]
        ax.step(own["day"], percent["incidence"], where="post", color=colour, lw=1.4, label=plain(arm))
        ax.fill_between(own["day"], percent["lower"], percent["upper"], step="post", **_band(colour))
    ax.axvline(day, color=GREY, lw=1, ls=":")
    ax.set(xlabel="Days from the first dose", ylabel="Percent with an event", ylim=(0, None))
    return legend(ax)


def mean_cumulative(curves: pd.DataFrame, control: str, ax: Axes | None) -> Axes:
    ax = new_axes(ax, height=3.4)
    enough = np.minimum(_FEWEST_DRAWN, curves.groupby("arm")["at_risk"].transform("max"))
    for arm, colour, own in _by_arm(curves[curves["at_risk"] >= enough], control):
        ax.step(own["day"], own["mean"], where="post", color=colour, lw=1.4, label=plain(arm))
        ax.fill_between(own["day"], own["lower"], own["upper"], step="post", **_band(colour))
    ax.set(xlabel="Days from the first dose", ylabel="Mean events so far, per subject", ylim=(0, None))
    return legend(ax, loc="upper left")


def _by_arm(table: pd.DataFrame, control: str) -> Iterator[tuple[str, str, pd.DataFrame]]:
    for arm, colour in arm_colours(list(table["arm"].unique()), control).items():
        yield arm, colour, table[table["arm"] == arm]


def _band(colour: str) -> dict[str, Any]:
    return {"color": colour, "alpha": 0.12, "linewidth": 0}
