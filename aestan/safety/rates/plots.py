"""Plots of a rate model."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from aestan.report.theme import GREY, INK, PALETTE, new_axes, plain, ratio_axis
from aestan.safety.rates.predictive import log_log_line

if TYPE_CHECKING:
    from collections.abc import Sequence

    from matplotlib.axes import Axes

    from aestan.safety.rates.fit import RateFit


def arm_colours(arms: Sequence[str], control: str) -> dict[str, str]:
    """Return the colour of each arm, the same in every plot."""
    treated = [arm for arm in arms if arm != control]
    colours = {arm: PALETTE[place % (len(PALETTE) - 1)] for place, arm in enumerate(treated)}
    return {arm: colours.get(arm, INK) for arm in arms}


def legend(ax: Axes, **options: Any) -> Axes:
    if ax.get_legend_handles_labels()[0]:
        ax.legend(frameon=False, fontsize=9, **options)
    return ax


def _density(ax: Axes, draws: Any, label: str, colour: str, least: float = -np.inf) -> None:
    from scipy.stats import gaussian_kde

    # The far tails of a rate with no events would flatten everything else.
    low, first, third, high = np.quantile(draws, [0.0005, 0.25, 0.75, 0.9995])
    reach = 5 * (third - first)
    low, high = max(low, first - reach), min(high, third + reach)
    inside = draws[(draws >= low) & (draws <= high)]
    grid, kernel = np.linspace(low, high, 150), gaussian_kde(inside, 0.25)
    height = kernel(grid) + (kernel(2 * least - grid) if np.isfinite(least) else 0)
    height *= len(inside) / len(draws)
    ax.plot(grid, height, color=colour, label=plain(label))
    ax.fill_between(grid, height, color=colour, alpha=0.12, linewidth=0)
    ax.set(ylabel="Posterior density", yticks=[])


def rates(fit: RateFit, ax: Axes | None) -> Axes:
    ax = new_axes(ax, height=3)
    for arm, colour in arm_colours(fit.arms, fit.control).items():
        _density(ax, fit.idata["posterior"]["rate"].sel(arm=arm).to_numpy().ravel(), arm, colour, least=0)
    # The spike of an arm with no event would flatten the others.
    peaks = [float(np.asarray(line.get_ydata()).max()) for line in ax.lines[-len(fit.arms) :]]
    ax.set(xlabel=f"All events per {plain(fit.unit)}", ylim=(0, 1.05 * min(max(peaks), 8 * min(peaks))))
    return legend(ax)


def differences(fit: RateFit, ax: Axes | None) -> Axes:
    ax, rate = new_axes(ax, height=3), fit.idata["posterior"]["rate"]
    for arm, colour in arm_colours(fit.arms, fit.control).items():
        if arm != fit.control:
            _density(ax, (rate.sel(arm=arm) - rate.sel(arm=fit.control)).to_numpy().ravel(), arm, colour)
    ax.axvline(0, color=GREY, linewidth=1)
    ax.set(xlabel=f"Events per {plain(fit.unit)}, less those of {plain(fit.control)}", ylim=(0, None))
    return legend(ax)


def skellam(fit: RateFit, ax: Axes | None) -> Axes:
    ax, table, colours = new_axes(ax, height=3), fit.skellam(), arm_colours(fit.arms, fit.control)
    for arm, pair in table[table["versus"] == fit.control].groupby("arm", sort=False):
        below = pair["probability"].cumsum()
        shown = pair[(below > 0.005) & (below - pair["probability"] < 0.995)]
        ax.plot(
            shown["difference"], shown["probability"], ".-", lw=0.8, color=colours[str(arm)], label=plain(arm)
        )
    ax.axvline(0, color=GREY, linewidth=1)
    ax.locator_params(axis="x", integer=True)
    ax.set(xlabel=f"Events of a new patient, less those of one on {plain(fit.control)}", ylabel="Probability")
    ax.set_ylim(0, None)
    return legend(ax)


def mean_variance(fit: RateFit, ax: Axes | None) -> Axes:
    ax, groups = new_axes(ax), fit.mean_variance()
    shown = groups[groups["variance"] > 0]
    ax.set(xlabel="Mean count", ylabel="Variance")
    if shown.empty:
        return ax
    for arm, colour in arm_colours(fit.arms, fit.control).items():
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
