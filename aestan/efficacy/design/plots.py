"""Plots of a sequential design."""

from typing import TYPE_CHECKING

import pandas as pd

from aestan.efficacy.design.interim import Interim
from aestan.efficacy.plots import legend_above, percent_axis
from aestan.report.theme import BLUE, GREEN, GREY, INK, RED, new_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def boundaries(table: pd.DataFrame, null_ve: float, interim: Interim | None, ax: Axes | None) -> Axes:
    """Plot the boundaries as observed efficacies."""
    ax = new_axes(ax, height=3.6)
    for column, marker, colour, label in (
        ("success_ve", "^", GREEN, "Success at or above"),
        ("futility_ve", "v", RED, "Futility at or below"),
    ):
        if table[column].notna().any():
            ax.plot(table["cases"], table[column], marker=marker, color=colour, linewidth=1, label=label)
    ax.axhline(null_ve, color=GREY, linestyle="--", linewidth=1, label="Null")
    if interim and interim.cases_control:
        observed = 1 - interim.cases_vaccine / interim.cases_control / interim.ratio
        ax.scatter(
            interim.cases_vaccine + interim.cases_control, observed, color=INK, zorder=3, label="This trial"
        )
    ax.set(xlim=(0, None), xlabel="Total cases")
    percent_axis(ax.yaxis, "Observed efficacy")
    legend_above(ax)
    return ax


def power(curve: pd.DataFrame, null_ve: float, ax: Axes | None) -> Axes:
    """Plot the power curve, with the probabilities of stopping early."""
    ax = new_axes(ax, height=3.6)
    ax.plot(curve["ve"], curve["power"], color=BLUE, linewidth=2, label="Success (power)")
    for column, colour, label in (
        ("prob_early_success", GREEN, "Early success"),
        ("prob_futility", RED, "Futility stop"),
    ):
        if curve[column].any():
            ax.plot(curve["ve"], curve[column], color=colour, linewidth=1.2, label=label)
    ax.axvline(null_ve, color=GREY, linestyle="--", linewidth=1, label="Null")
    ax.set(ylim=(-0.02, 1.02), ylabel="Probability")
    percent_axis(ax.xaxis, "True efficacy")
    legend_above(ax)
    return ax
