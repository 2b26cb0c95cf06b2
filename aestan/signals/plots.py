"""The signal model's figures."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from aestan.report import theme
from aestan.report.theme import BLUE, GREEN, GREY, INK, RED
from aestan.signals.calls.calls import Calls
from aestan.signals.calls.rules import NULL_PERCENTILE
from aestan.signals.mixture.mixture import Mixture

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ROR = "Reporting odds ratio (ROR)"
_HEAT_MAP_EVENTS = 300
_MOST_ROWS = 30
_MOST_COMBINATIONS = 12


def forest(rows: pd.DataFrame, bar: float | None, ax: Axes | None, labels: Any = None) -> Axes:
    ror, lower, upper = (rows[f"adjusted_ror{end}"] for end in ("", "_lower", "_upper"))
    colours = list(np.where(rows["signal"], RED, BLUE))
    ax = theme.forest(rows["event"] if labels is None else labels, ror, lower, upper, ax, colours)
    ax.axvline(1, color=INK, linewidth=0.8)
    if bar:
        ax.axvline(bar, color=RED, linestyle="--", linewidth=1)
    theme.ratio_axis(ax.xaxis)
    ax.set_xlabel(_ROR)
    return ax


def caterpillar(
    table: pd.DataFrame, bar: float, baselines: Mapping[str, pd.DataFrame], ax: Axes | None
) -> Axes:
    ax, rows = theme.new_axes(ax), _ranked(table)
    layers = [("Other events", GREY, ~rows["signal"]), ("Signals", RED, rows["signal"])]
    if "negative_control" in rows:
        layers.append(("Negative controls", GREEN, rows["negative_control"]))
    for label, colour, chosen in layers:
        limits = np.exp(rows.loc[chosen, ["lower", "upper"]].to_numpy().T)
        ax.vlines(rows.index[chosen], *limits, color=colour, linewidth=0.7, label=label)
    ax.plot(rows.index, np.exp(rows["log_ror"]), ".", color=INK, markersize=2.5, zorder=3)
    if baselines:
        name, baseline = next(iter(baselines.items()))
        unshared = baseline.set_index("event")["log_ror"][rows["event"]]
        ax.plot(rows.index, np.exp(unshared), ".", color=BLUE, markersize=2, label=name)
    ax.axhline(1, color=INK, linewidth=0.8)
    ax.axhline(bar, color=RED, linestyle="--", linewidth=1, label="Typical bar")
    theme.ratio_axis(ax.yaxis)
    ax.set(xlabel="Events, in order of their estimate", ylabel=_ROR)
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=5, frameon=False, fontsize=8)
    return ax


def mixture(draws: Mixture, estimates: Any, ax: Axes | None) -> Axes:
    ax = theme.new_axes(ax, height=3.4)
    points = np.linspace(estimates.min() - 1, estimates.max() + 1, 400)
    density = draws.density(points)
    ax.fill_between(
        np.exp(points), *np.quantile(density, [0.025, 0.975], axis=0), color=BLUE, alpha=0.2, linewidth=0
    )
    ax.plot(np.exp(points), density.mean(axis=0), color=BLUE)
    ax.plot(np.exp(estimates), np.zeros(len(estimates)), "|", color=INK, alpha=0.25, markersize=9)
    ax.axvline(1, color=INK, linewidth=0.8)
    theme.ratio_axis(ax.xaxis)
    ax.set(xlabel=_ROR, ylabel="Density of the log ROR")
    return ax


def co_clustering(table: pd.DataFrame, together: Callable[[Any], pd.DataFrame], ax: Axes | None) -> Axes:
    ax, events = theme.new_axes(ax, 6, 4.8), _ranked(table)["event"]
    shown = events.iloc[np.unique(np.linspace(0, len(events) - 1, _HEAT_MAP_EVENTS).astype(int))]
    extent = (0.5, len(events) + 0.5) * 2
    image = ax.imshow(together(shown), vmin=0, vmax=1, cmap="Blues", origin="lower", extent=extent)
    ax.figure.colorbar(image, ax=ax, label="Probability of sharing a component")
    ax.set(xlabel="Events, in order of their estimate", ylabel="Events, in the same order")
    ax.grid(False)
    return ax


def overlap(flags: pd.DataFrame, ax: Axes | None) -> Axes:
    counts = flags[flags.any(axis=1)].value_counts()
    # The model's own signals come first, however few.
    counts = counts.sort_index(level=0, ascending=False, sort_remaining=False, kind="stable").head(
        _MOST_COMBINATIONS
    )
    ax = theme.new_axes(ax, height=1.2 + 0.3 * flags.shape[1])
    for column, chosen in enumerate(counts.index):
        rows, colour = np.flatnonzero(chosen), RED if chosen[0] else BLUE
        ax.plot([column] * flags.shape[1], range(flags.shape[1]), "o", color="#E1E5E9")
        ax.plot([column] * len(rows), rows, "o-", color=colour)
    ax.set_xticks(range(len(counts)), [f"{count:,}" for count in counts])
    ax.set_yticks(range(flags.shape[1]), [f"{name} ({count:,})" for name, count in flags.sum().items()])
    ax.set(xlabel="Events flagged by exactly these methods", ylim=(flags.shape[1] - 0.5, -0.5))
    ax.grid(False)
    return ax


def calibration(controls: pd.DataFrame, calls: Calls, ax: Axes | None) -> Axes:
    controls, ax, spacing = controls.set_index("event"), theme.new_axes(ax), calls.curves.spacing
    mean, sd = calls.null.posterior @ calls.null.mean, calls.null.posterior @ calls.null.sd
    errors = np.linspace(0, 1.1 * spacing.scale[calls.is_control | calls.signal].max())
    reach = ndtri(NULL_PERCENTILE) * np.hypot(sd, errors)
    band = np.exp(mean - reach), np.exp(mean + reach)
    ax.fill_betweenx(errors, *band, color=GREEN, alpha=0.13, linewidth=0, label="95% of the fitted null")
    for label, colour, chosen in (
        ("Signals", RED, calls.signal),
        ("Negative controls", GREEN, calls.is_control),
    ):
        ax.plot(
            np.exp(spacing.centre[chosen]),
            spacing.scale[chosen],
            "o",
            color=colour,
            markersize=4,
            label=label,
        )
    for name in controls.index[controls["dominates"]]:
        at = calls.cohort.events.get_loc(name)
        point = np.exp(spacing.centre[at]), spacing.scale[at]
        ax.annotate(
            theme.plain(name), point, xytext=(0, 6), textcoords="offset points", ha="center", fontsize=9
        )
    ax.axvline(1, color=INK, linewidth=0.8)
    theme.ratio_axis(ax.xaxis)
    ax.set(xlabel="ROR before shrinkage", ylabel="Standard error of its log", ylim=(0, errors[-1]))
    ax.legend(frameon=False, fontsize=9)
    return ax


def enrichment(table: pd.DataFrame, ax: Axes | None) -> Axes:
    rows = table.dropna().head(_MOST_ROWS)
    colours = list(np.where(rows["enriched"], RED, BLUE))
    ax = theme.forest(rows["group"], rows["eor"], rows["lower"], rows["upper"], ax=ax, colours=colours)
    ax.axvline(1, color=INK, linewidth=0.8)
    # Linear up to 1, since a group with no signal has a ratio of exactly 0.
    ax.set_xscale("symlog", linthresh=1, linscale=0.5)
    ax.xaxis.set_major_formatter("{x:,g}")
    ax.set(
        xlabel="Enrichment odds ratio",
        xlim=(-0.1, 1.5 * np.max(rows[["eor", "upper"]].to_numpy(), initial=2)),
    )
    return ax


def _ranked(table: pd.DataFrame) -> pd.DataFrame:
    rows = table.sort_values("log_ror")
    return rows.set_axis(range(1, len(rows) + 1))
