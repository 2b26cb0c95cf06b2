"""The figures of a case review."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from aestan.report.theme import BLUE, GREY, INK, forest, new_axes, ratio_axis

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_TICKS = 10
_LEGEND_ABOVE = {"frameon": False, "fontsize": 9, "ncols": 2, "loc": "lower left", "bbox_to_anchor": (0, 1)}
_BEYOND_THE_REST = 2  # how far past every finite value an open interval is drawn, as a factor


def onsets(table: pd.DataFrame, ax: Axes | None) -> Axes:
    ax, known = new_axes(ax, height=2.8), table.dropna(subset="cases_percent")
    places = np.arange(len(known))
    for shift, name, label, colour in (
        (-0.2, "cases", "Cases", BLUE),
        (0.2, "others", "The product's other reports", GREY),
    ):
        ax.bar(
            places + shift,
            known[f"{name}_percent"],
            0.4,
            color=colour,
            label=f"{label} ({known[name].sum():,})",
        )
    ax.set_xticks(places, known["days"])
    ax.set(xlabel="Days to onset", ylabel="Percent of known onsets")
    ax.legend(**_LEGEND_ABOVE)
    return ax


def trend(table: pd.DataFrame, ax: Axes | None) -> Axes:
    from matplotlib.ticker import MaxNLocator

    ax, places = new_axes(ax, height=2.8), np.arange(len(table))
    ax.bar(places, table["cases"], color=BLUE, label="Cases")
    steady = table["reports"] * table["cases"].sum() / table["reports"].sum()
    ax.step(
        places,
        steady,
        where="mid",
        color=INK,
        linewidth=1,
        label="At a steady share of the product's reports",
    )
    step = -(-len(table) // _MOST_TICKS)
    ax.set_xticks(places[::step], table["period"][::step])
    ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="Reported in", ylabel="Cases")
    ax.legend(**_LEGEND_ABOVE)
    return ax


def ratios(labels: pd.Series[str], table: pd.DataFrame, ax: Axes | None) -> Axes:
    """Draw RORs. One of 0 or infinity has no point, and its interval runs to the edge."""
    values = table[["ror", "lower", "upper"]].to_numpy(float)
    finite = np.append(values[np.isfinite(values) & (values > 0)], 1)
    edges = finite.min() / _BEYOND_THE_REST, finite.max() * _BEYOND_THE_REST
    middle = np.where((values[:, 0] > 0) & np.isfinite(values[:, 0]), values[:, 0], np.nan)
    lower, upper = np.clip(values[:, 1:], *edges).T
    ax = forest(labels, middle, lower, upper, ax)
    ax.axvline(1, color=GREY, linewidth=1)
    ax.set(xscale="log", xlim=edges, xlabel="Reporting odds ratio")
    ratio_axis(ax.xaxis)
    return ax
