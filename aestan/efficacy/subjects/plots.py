"""Plots of efficacy over time."""

from typing import TYPE_CHECKING

import pandas as pd

from aestan.efficacy.plots import LOWEST_SHOWN, legend_above, percent_axis
from aestan.efficacy.subjects.tables import numbers_at_risk
from aestan.report.theme import BLUE, GREY, INK, RED, new_axes, plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Points below the axis: to the heading of the numbers at risk, and from each row to the next.
_HEADING_DROP, _ROW_DROP = 40, 13


def incidence(curves: pd.DataFrame, ax: Axes | None) -> Axes:
    """Plot each arm's cumulative incidence and its band, over the numbers at risk."""
    ax = new_axes(ax, height=4.2)
    at_risk = numbers_at_risk(curves)

    def write_below(text: str, day: float, row: int, colour: str, align: str) -> None:
        ax.annotate(
            text,
            (day, 0),
            (0, -_HEADING_DROP - row * _ROW_DROP),
            xycoords=ax.get_xaxis_transform(),
            textcoords="offset points",
            ha=align,
            color=colour,
            fontsize=9,
            annotation_clip=False,
        )

    write_below("Number at risk", curves["day"].min(), 0, INK, "left")
    for row, ((arm, curve), colour) in enumerate(
        zip(curves.groupby("arm", sort=False), (BLUE, RED), strict=True), 1
    ):
        ax.step(curve["day"], curve["incidence"], where="post", color=colour, label=plain(arm, 40))
        ax.fill_between(
            curve["day"], curve["lower"], curve["upper"], step="post", color=colour, alpha=0.15, linewidth=0
        )
        for day, number in at_risk.loc[at_risk["arm"] == arm, ["day", "at_risk"]].itertuples(index=False):
            write_below(f"{number:,}", day, row, colour, "center")
    ax.set(xlabel="Day", xticks=at_risk["day"].unique(), ylim=(0, None))
    percent_axis(ax.yaxis, "Cumulative incidence")
    legend_above(ax)
    return ax


def waning(curve: pd.DataFrame, overall: float, ax: Axes | None) -> Axes:
    """Plot efficacy against time with its band, and the one efficacy of the primary analysis."""
    ax = new_axes(ax, height=3.6)
    ax.plot(curve["day"], curve["median"], color=BLUE, label="Efficacy on the day")
    ax.fill_between(curve["day"], curve["lower"], curve["upper"], color=BLUE, alpha=0.2, linewidth=0)
    ax.axhline(overall, color=GREY, linestyle="--", linewidth=1, label="Over all days")
    bottom = max(min(curve["lower"].min(), 0), min(LOWEST_SHOWN, 1.5 * curve["median"].min()))
    ax.set(xlabel="Day", ylim=(bottom, 1))
    percent_axis(ax.yaxis, "Vaccine efficacy")
    legend_above(ax)
    return ax
