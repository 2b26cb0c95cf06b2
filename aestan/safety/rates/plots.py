"""Plots of a rate model."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from aestan.arrays import Floats
from aestan.report.theme import GREY, INK, new_axes, plain, ratio_axis
from aestan.safety.drawing import arm_colours, legend
from aestan.safety.rates.predictive import log_log_line

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_BINS = 150
_BANDWIDTH = 0.25  # in standard deviations


def _density(ax: Axes, draws: Floats, label: str, colour: str) -> None:
    from scipy.ndimage import gaussian_filter1d

    # The far tails of a rate with no events would flatten everything else.
    low, first, third, high = np.quantile(draws, [0.0005, 0.25, 0.75, 0.9995])
    reach = 5 * (third - first)
    low, high = max(low, first - reach), min(high, third + reach)
    inside = draws[(draws >= low) & (draws <= high)]
    counts, edges = np.histogram(inside, _BINS, (low, high))
    grid, step = (edges[1:] + edges[:-1]) / 2, edges[1] - edges[0]
    height = gaussian_filter1d(counts / (step * len(draws)), _BANDWIDTH * inside.std() / step)
    ax.plot(grid, height, color=colour, label=plain(label))
    ax.fill_between(grid, height, color=colour, alpha=0.12, linewidth=0)
    ax.set(ylabel="Posterior density", yticks=[])


def rates(draws: pd.DataFrame, control: str, unit: str, ax: Axes | None) -> Axes:
    """``draws`` has a column for each arm."""
    ax = new_axes(ax, height=3)
    for arm, colour in arm_colours(list(draws), control).items():
        _density(ax, draws[arm].to_numpy(), arm, colour)
    # The spike of an arm with no event would flatten the others.
    peaks = [float(np.asarray(line.get_ydata()).max()) for line in ax.lines[-draws.shape[1] :]]
    ax.set(xlabel=f"All events per {plain(unit)}", ylim=(0, 1.05 * min(max(peaks), 8 * min(peaks))))
    return legend(ax)


def differences(draws: pd.DataFrame, control: str, unit: str, ax: Axes | None) -> Axes:
    ax = new_axes(ax, height=3)
    for arm, colour in arm_colours(list(draws), control).items():
        if arm != control:
            _density(ax, (draws[arm] - draws[control]).to_numpy(), arm, colour)
    ax.axvline(0, color=GREY, linewidth=1)
    ax.set(xlabel=f"Events per {plain(unit)}, less those of {plain(control)}", ylim=(0, None))
    return legend(ax)


def skellam(table: pd.DataFrame, arms: list[str], control: str, ax: Axes | None) -> Axes:
    ax, colours = new_axes(ax, height=3), arm_colours(arms, control)
    for arm, pair in table[table["versus"] == control].groupby("arm", sort=False):
        below = pair["probability"].cumsum()
        shown = pair[(below > 0.005) & (below - pair["probability"] < 0.995)]
        ax.plot(
            shown["difference"], shown["probability"], ".-", lw=0.8, color=colours[str(arm)], label=plain(arm)
        )
    ax.axvline(0, color=GREY, linewidth=1)
    ax.locator_params(axis="x", integer=True)
    ax.set(xlabel=f"Events of a new patient, less those of one on {plain(control)}", ylabel="Probability")
    ax.set_ylim(0, None)
    return legend(ax)


def mean_variance(groups: pd.DataFrame, arms: list[str], control: str, ax: Axes | None) -> Axes:
    ax = new_axes(ax)
    shown = groups[groups["variance"] > 0]
    ax.set(xlabel="Mean count", ylabel="Variance")
    if shown.empty:
        return ax
    for arm, colour in arm_colours(arms, control).items():
        own = shown[shown["arm"] == arm]
        ax.scatter(
            own["mean"], own["variance"], s=18, color=colour, alpha=0.6, linewidths=0, label=plain(arm)
        )
    ends = np.array([0.8 * shown["mean"].min(), 1.25 * shown["mean"].max()])
    ax.plot(ends, ends, "--", color=GREY, label="Poisson: variance = mean")
    slope, intercept = log_log_line(groups)
    if np.isfinite(slope):
        ax.plot(
            ends, np.exp(intercept) * ends**slope, color=INK, lw=1, label=f"Least squares: slope {slope:.2f}"
        )
    ax.set(xscale="log", yscale="log")
    ratio_axis(ax.xaxis)
    ratio_axis(ax.yaxis)
    return legend(ax, loc="upper left", bbox_to_anchor=(1, 1))
