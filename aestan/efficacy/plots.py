"""Plots of efficacy."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from aestan.arrays import Floats
from aestan.efficacy.exact.arms import ARMS, ArmCounts
from aestan.efficacy.exact.posterior import EfficacyPosterior
from aestan.efficacy.intervals import tails
from aestan.report.theme import BLUE, GREY, INK, RED, forest, new_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis

# Efficacy has no lower bound; an interval that reaches below this is cut and marked.
LOWEST_SHOWN = -1.0
# The probability that a density's plot leaves off to the left, where its tail is long.
_TAIL_LEFT_OFF = 0.005


def percent_axis(axis: Axis, label: str) -> None:
    """Show an axis of fractions as percentages."""
    from matplotlib.ticker import PercentFormatter

    axis.set_major_formatter(PercentFormatter(1))
    axis.set_label_text(label)


def legend_above(ax: Axes) -> None:
    """Put the legend in a row over the plot, where it hides nothing."""
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=4, frameon=False, fontsize=9)


def risks(trial: ArmCounts, summary: pd.DataFrame, ax: Axes | None) -> Axes:
    """Plot each arm's posterior and observed risk."""
    rows = summary.loc[[f"{trial.measure}_{arm}" for arm in ARMS]]
    ax = forest(["Vaccine", "Control"], rows["median"], rows["lower"], rows["upper"], ax)
    _observed(ax, np.divide(trial.cases, trial.exposure))
    ax.set_xlim(left=0)
    if trial.unit == "subjects":
        percent_axis(ax.xaxis, "Risk of becoming a case")
    else:
        ax.set_xlabel("Cases per unit of person-time")
    return ax


def prior_and_posterior(posterior: EfficacyPosterior, thresholds: Sequence[float], ax: Axes | None) -> Axes:
    """Plot both densities on the efficacy scale."""
    ax = new_axes(ax, height=3.2)
    shown = _shown_efficacies(posterior)
    ve = np.union1d(shown, np.linspace(min(shown[0], -0.5), 0.999, 400))
    density = posterior.density(np.log1p(-ve)) / (1 - ve)
    prior = np.exp(posterior.prior.log_density(np.log1p(-ve))) / (1 - ve)
    ax.fill_between(ve, density, color=BLUE, alpha=0.25, linewidth=0)
    ax.plot(ve, density, color=BLUE, label="Posterior")
    ax.plot(ve, prior, color=RED, label="Prior")
    # A vague prior has a spike at 100%, which must not flatten the posterior.
    top = 1.05 * np.clip(prior.max(), density.max(), 2 * density.max())
    ax.set(xlim=(ve[0], 1), ylim=(0, top), ylabel="Density")
    _efficacy_axis(ax, thresholds)
    legend_above(ax)
    return ax


def halfeye(posterior: EfficacyPosterior, level: float, thresholds: Sequence[float], ax: Axes | None) -> Axes:
    """Plot the density over the median and two intervals."""
    ax = new_axes(ax, height=2.8)
    ve = _shown_efficacies(posterior, min(_TAIL_LEFT_OFF, (1 - level) / 4))
    density = posterior.density(np.log1p(-ve)) / (1 - ve)
    ax.fill_between(ve, density / density.max(), color=BLUE, alpha=0.35, linewidth=0)
    for inside, width in ((level, 1.5), (0.66, 4.5)):
        ax.hlines(-0.06, *-np.expm1(posterior.quantile(tails(inside))), color=INK, linewidth=width)
    ax.scatter(posterior.describe(level)["median"], -0.06, s=60, color=INK, zorder=3)
    ax.set(xlim=(ve[0], ve[-1]), ylim=(-0.15, 1.05), yticks=[])
    ax.spines["left"].set_visible(False)
    _efficacy_axis(ax, thresholds)
    return ax


def efficacy_forest(
    labels: Iterable[str],
    table: pd.DataFrame,
    thresholds: Sequence[float],
    ax: Axes | None,
    marked: int | None = None,
) -> Axes:
    """Plot one interval a row, with the observed efficacy if the table has it."""
    lowest = table.filter(["lower", "observed"]).replace(-np.inf, np.nan).min(axis=None)
    left = max(lowest, min(LOWEST_SHOWN, 1.5 * table["median"].min()))
    colours = [RED if row == marked else BLUE for row in range(len(table))]
    ax = forest(labels, table["median"], table["lower"].clip(lower=left), table["upper"], ax, colours)
    cut = np.flatnonzero(table["lower"] < left)
    ax.scatter(np.full(len(cut), left), cut, marker="<", c=[colours[row] for row in cut], s=25)
    if "observed" in table:
        _observed(ax, table["observed"].where(table["observed"] >= left).to_numpy())
    _efficacy_axis(ax, thresholds)
    return ax


def _shown_efficacies(posterior: EfficacyPosterior, tail: float = _TAIL_LEFT_OFF) -> Floats:
    """Return a grid over the bulk of the posterior, short of a very long lower tail."""
    high, middle, low = -np.expm1(posterior.quantile([tail / 5, 0.5, 1 - tail]).clip(-12, 50))
    low = max(low, min(LOWEST_SHOWN, 1 - 4 * (1 - middle)))
    return np.linspace(low, min(high, 1 - (1 - low) / 500) if high > 0.99 else high, 400)


def _observed(ax: Axes, values: Floats) -> None:
    ax.plot([], [], marker="o", markersize=4, color=BLUE, label="Posterior median and interval")
    ax.scatter(
        values,
        np.arange(len(values)),
        marker="x",
        color=INK,
        s=24,
        linewidth=1,
        zorder=4,
        clip_on=False,
        label="Observed",
    )
    legend_above(ax)


def _efficacy_axis(ax: Axes, thresholds: Sequence[float]) -> None:
    left, right = ax.get_xlim()
    for ve in thresholds:
        if left < ve < right:
            ax.axvline(ve, color=GREY, linestyle="--", linewidth=1)
    percent_axis(ax.xaxis, "Vaccine efficacy")
