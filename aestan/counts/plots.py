"""Plots of a count regression, each drawn from a table."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from aestan.counts.description import OUTLIER
from aestan.counts.results.residuals import Residuals
from aestan.errors import InputError
from aestan.report.theme import (
    BLUE,
    GREY,
    INK,
    PALETTE,
    RED,
    SKY,
    forest,
    new_axes,
    new_panels,
    plain,
    ratio_axis,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_PANELS = 18
# One wide interval would flatten the rest of a panel, so limits this many times apart get a log scale.
_LOG_SPAN = 30


def rootogram(frequencies: pd.DataFrame, response: str, ax: Axes | None = None) -> Axes:
    ax = new_axes(ax, height=3.6)
    starts = frequencies["count_from"].to_numpy()
    width = starts[1] - starts[0]
    middle = starts + (width - 1) / 2
    observed, expected = np.sqrt(frequencies["observed"]), np.sqrt(frequencies["expected"])
    ax.bar(middle, observed, 0.85 * width, expected - observed, color=SKY, label="Observed")
    ax.plot(middle, expected, "o-", color=RED, markersize=3.5, label="Expected")
    # A square-root frequency has a standard error near 1/2.
    ax.axhspan(-1, 1, color=GREY, alpha=0.25, linewidth=0, label="Range of chance")
    ax.axhline(0, color=INK, linewidth=0.8)
    ticks = np.arange(len(starts) - 1, -1, -max(1, len(starts) // 12))[::-1]
    ax.set_xticks(middle[ticks], [f"{starts[i]:,}{'+' * int(i == len(starts) - 1)}" for i in ticks])
    binned = f", in bins of {width:,} from the value shown" if width > 1 else ""
    ax.set(xlabel=plain(response) + binned, ylabel="Square root of frequency")
    ax.legend(frameon=False)
    return ax


def worm(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    ax, x = new_axes(ax), table["normal_score"]
    ax.fill_between(x, table["least"], table["most"], color=GREY, alpha=0.35, linewidth=0)
    ax.plot(x, np.outer(table["limit"], [-1, 1]), "--", color=RED, linewidth=1)
    ax.plot(x, table["deviation"], ".", color=BLUE, markersize=4)
    ax.axhline(0, color=INK, linewidth=0.8)
    height = max(1.1 * table["deviation"].abs().max(), 4 * table["limit"].min())
    ax.set(title="Worm plot", xlabel="Normal score", ylabel="Deviation", ylim=(-height, height))
    return ax


def residual_panels(residuals: Residuals, seed: int, repeats: int, ordered: bool) -> Any:
    panels = lags, density, quantiles, detrended = new_panels(2, 2, 9.5, 6.5)
    if ordered:
        correlations = residuals.autocorrelation(seed, 1)
        lags.vlines(correlations.index, 0, correlations, color=BLUE)
        for height, style in ((0, "-"), (-1.96, "--"), (1.96, "--")):
            lags.axhline(height / np.sqrt(len(residuals.cell)), color=RED if height else INK, ls=style, lw=1)
    else:
        lags.text(0.5, 0.5, "Weighted rows have no order", ha="center", transform=lags.transAxes)
    lags.set(title="Autocorrelation", xlabel="Lag, in rows")
    (values,) = residuals.draws(seed, 1)
    ends = np.clip([min(values.min(), -3.5), max(values.max(), 3.5)], -8, 8)
    heights, edges = np.histogram(
        values.clip(*ends), int(np.clip(np.sqrt(len(values)), 8, 60)), tuple(ends), density=True
    )
    density.stairs(heights, edges, fill=True, color=SKY, alpha=0.4)
    x = np.linspace(ends[0], ends[1], 200)
    density.plot(x, np.exp(-(x**2) / 2) / np.sqrt(2 * np.pi), color=RED, linewidth=1.2)
    density.set(title="Density", xlabel="Residual")
    table = residuals.worm(seed, repeats)
    quantiles.plot(
        table["normal_score"], table["normal_score"] + table["deviation"], ".", color=BLUE, markersize=4
    )
    quantiles.axline((0, 0), slope=1, color=RED, linewidth=1)
    quantiles.set(title="Q-Q plot", xlabel="Normal score", ylabel="Residual")
    worm(table, detrended)
    return panels


def term_panels(effects: pd.DataFrame) -> Any:
    if effects.empty:
        raise InputError("The model has no covariate whose effect can be drawn.")
    tables = list(effects.groupby(["parameter", "covariate"], sort=False))[:_MOST_PANELS]
    columns = 2 if len(tables) == 4 else min(len(tables), 3)
    rows = -(-len(tables) // columns)
    panels = new_panels(rows, columns, max(3.4 * columns, 5), 2.9 * rows)
    for ax, ((parameter, covariate), table) in zip(panels, tables, strict=False):
        groups = list(table.groupby("group", sort=False))
        for number, (group, own) in enumerate(groups):
            label = plain(f"{own['by'].iloc[0]} = {group}", 28)
            _effect(
                ax,
                own,
                (number - (len(groups) - 1) / 2) * 0.5 / len(groups),
                PALETTE[number % len(PALETTE)],
                label,
            )
        if len(groups) > 1:
            ax.legend(frameon=False, fontsize=8)
        if table["at_boundary"].any():
            ax.set_title("Not drawn where at a boundary", fontsize=9)
        if 0 < _LOG_SPAN * table["lower"].min() < table["upper"].max():
            ratio_axis(ax.yaxis)
        ax.set(xlabel=plain(covariate, 40), ylabel=parameter)
    for unused in panels[len(tables) :]:
        unused.remove()
    return panels[: len(tables)]


def _effect(ax: Axes, table: pd.DataFrame, shift: float, colour: str, label: str) -> None:
    values, estimate = table["value"].tolist(), table["estimate"].mask(table["at_boundary"])
    if not isinstance(values[0], str):
        order = np.argsort(values)
        ax.plot(np.sort(values), estimate.iloc[order], color=colour, label=label)
        ax.fill_between(
            np.sort(values),
            *table[["lower", "upper"]].to_numpy()[order].T,
            color=colour,
            alpha=0.2,
            linewidth=0,
        )
        return
    x = np.arange(len(values))
    ax.vlines(x + shift, table["lower"], table["upper"], color=colour)
    ax.plot(x + shift, estimate, "o", color=colour, markersize=5, label=label)
    crowded = sum(map(len, values)) > 28
    shown = slice(None, None, -(-len(values) // 15))
    ax.set_xticks(
        x[shown],
        [plain(value, 18) for value in values[shown]],
        rotation=40 * crowded,
        ha="right" if crowded else "center",
    )
    ax.set_xlim(-0.5, len(values) - 0.5)


def ratio_forest(ratios: pd.DataFrame, ax: Axes | None = None) -> Axes:
    ratios = ratios[ratios["ratio"].notna()]
    if ratios.empty:
        raise InputError("The model has no covariate whose groups can be compared.")
    labels = ratios["covariate"] + ": " + ratios["group"] + " against " + ratios["reference"]
    ax = forest(labels, ratios["ratio"], ratios["lower"], ratios["upper"], ax)
    ax.axvline(1, color=INK, linewidth=0.8)
    if ratios["upper"].max() > 3 * ratios["lower"].min():
        ratio_axis(ax.xaxis)
    ax.set_xlabel("Ratio of expected counts")
    return ax


def count_boxes(described: pd.DataFrame, response: str, ax: Axes | None = None) -> Axes:
    """Draw boxes with whiskers to the 1.5 IQR fences, or to the range where that is shorter."""
    ax = new_axes(ax, height=1.0 + 0.28 * max(len(described), 3))
    boxes = [
        {
            "label": plain(f"{row['covariate']}: {row['group']}" if row["covariate"] else row["group"]),
            **{"q1": row["q1"], "med": row["median"], "q3": row["q3"], "mean": row["mean"]},
            "whislo": max(row["min"], np.ceil(row["q1"] - OUTLIER * (row["q3"] - row["q1"]))),
            "whishi": min(row["max"], np.floor(row["q3"] + OUTLIER * (row["q3"] - row["q1"]))),
        }
        for row in described.to_dict("records")
    ]
    mean = {"marker": "D", "markersize": 4, "markerfacecolor": RED, "markeredgecolor": RED}
    ax.bxp(
        boxes,
        orientation="horizontal",
        widths=0.55,
        showfliers=False,
        showmeans=True,
        meanprops=mean,
        medianprops={"color": BLUE, "linewidth": 2},
    )
    ax.invert_yaxis()
    ax.set_xlabel(plain(response))
    return ax
