"""The forest plot of subgroups."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from aestan.report.theme import GREY, new_axes, plain, ratio_axis
from aestan.safety.drawing import arm_colours, legend

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def subgroup_forest(overall: pd.DataFrame, subgroups: pd.DataFrame, control: str, ax: Axes | None) -> Axes:
    """Draw one group's rows of `SafetyFit.groups` and `SafetyFit.subgroups`."""
    measure = "hazard_ratio" if "hazard_ratio" in overall else "risk_ratio"
    names = subgroups[["by", "subgroup"]].drop_duplicates()
    labels = ["All subjects", *(plain(f"{by}: {level}", 42) for by, level in names.to_numpy())]
    colours = arm_colours(list(overall["arm"]), control)
    del colours[control]
    ax = new_axes(ax, height=1.3 + len(labels) * (0.14 + 0.12 * min(len(colours), 8)))
    for place, (arm, colour) in enumerate(colours.items()):
        rows = np.arange(len(labels)) + 0.7 * ((place + 0.5) / len(colours) - 0.5)
        own, whole = (table[table["arm"] == arm] for table in (subgroups, overall))
        pooled = own[["pooled_ratio", "pooled_lower", "pooled_upper"]]
        middle, lower, upper = np.vstack([whole[[measure, "lower", "upper"]], pooled]).T
        ax.hlines(rows, lower, upper, color=colour, linewidth=1.4)
        ax.scatter(middle, rows, s=22, color=colour, zorder=3, label=plain(arm))
        ax.scatter(own[measure], rows[1:], s=26, facecolors="none", edgecolors=colour, linewidths=0.8)
    ax.scatter([], [], s=26, facecolors="none", edgecolors=GREY, label="The subgroup alone")
    ax.axvline(1, color=GREY, linewidth=1)
    ax.set_yticks(np.arange(len(labels)), labels)
    ax.set(ylim=(len(labels) - 0.4, -0.6), xscale="log")
    ax.set_xlabel(f"{measure.replace('_', ' ').capitalize()} against {plain(control)}")
    ratio_axis(ax.xaxis)
    return legend(ax, loc="upper left", bbox_to_anchor=(1, 1))
