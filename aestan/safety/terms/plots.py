"""Plots of terms."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from aestan.data.trial.terms import KEYS
from aestan.errors import InputError
from aestan.report.theme import GREY, new_axes, new_panels, plain, ratio_axis
from aestan.safety.drawing import arm_colours, legend
from aestan.safety.terms.comparisons import TermComparison

if TYPE_CHECKING:
    from collections.abc import Sequence

    from matplotlib.axes import Axes


def risks(table: pd.DataFrame, control: str, top: int, ax: Sequence[Axes] | None) -> Sequence[Axes]:
    table = table.assign(
        risk=table["with_event"] / table["subjects"],
        control_risk=table["control_with_event"] / table["control_subjects"],
    )
    by_term = table.groupby(KEYS)[["risk", "control_risk", "risk_difference"]].max()
    commonest = by_term.loc[by_term[["risk", "control_risk"]].max(axis=1).nlargest(top).index]
    shown = commonest.sort_values("risk_difference", ascending=False)
    if ax is None:
        ax = new_panels(1, 2, 10, _height(table, len(shown)))
    elif np.shape(np.asarray(ax, object)) != (2,):
        raise InputError(f"ax must be two axes, for the dots and for the forest, got {ax!r}.")
    dots, forest = map(new_axes, ax)
    colours = arm_colours([control, *table["arm"].unique()], control)
    dots.scatter(
        100 * shown["control_risk"],
        np.arange(len(shown)),
        s=18,
        marker="s",
        color=colours[control],
        label=plain(control),
    )
    for arm, rows, own in _rows(dots, table, shown.index):
        dots.scatter(100 * own["risk"], rows, s=20, color=colours[arm], label=plain(arm))
        _intervals(forest, rows, 100 * own.filter(like="risk_difference"), colours[arm])
    forest.axvline(0, color=GREY, linewidth=1)
    forest.set(ylim=dots.get_ylim(), yticks=dots.get_yticks())
    forest.tick_params(labelleft=False)
    dots.set_xlabel("Subjects with the event (%)")
    forest.set_xlabel(f"Risk less that of {plain(control, 25)} (percentage points)")
    legend(dots, loc="lower left", bbox_to_anchor=(0, 1), ncols=1 + len(colours) // 6)
    return ax


def effects(
    ranked: pd.DataFrame, arms: list[str], how: TermComparison, margin: float, top: int, ax: Axes | None
) -> Axes:
    """``arms`` starts with the control."""
    control, table = arms[0], ranked.sort_values("arm", key=lambda arm: arm.map(arms.index))
    shown = pd.MultiIndex.from_frame(ranked[KEYS].drop_duplicates().head(top))
    ax = new_axes(ax, 9, _height(table, len(shown)))
    colours = arm_colours([control, *table["arm"].unique()], control)
    for arm, rows, own in _rows(ax, table, shown):
        _intervals(ax, rows, own[[how.measure, "lower", "upper"]], colours[arm], plain(arm))
    ax.axvline(1, color=GREY, linewidth=1)
    ax.axvline(margin, color=GREY, linewidth=1, linestyle="--", label="Margin")
    ax.set(xscale="log", xlabel=f"{how.ratio.capitalize()} against {plain(control)}")
    ratio_axis(ax.xaxis)
    return legend(ax, loc="upper left", bbox_to_anchor=(1, 1))


def _height(table: pd.DataFrame, terms: int) -> float:
    return 1.3 + terms * (0.16 + 0.06 * min(table["arm"].nunique(), 8))


def _rows(ax: Axes, table: pd.DataFrame, shown: pd.Index) -> list[tuple[str, Any, pd.DataFrame]]:
    """Label one row a term, and return each arm with its heights in those rows and its figures."""
    ax.set_yticks(np.arange(len(shown)), [plain(term, 42) for _, term in shown])
    ax.set_ylim(len(shown) - 0.4, -0.6)
    arms = table.groupby("arm", sort=False)
    nudges = 0.6 * ((np.arange(len(arms)) + 0.5) / len(arms) - 0.5)
    return [
        (str(arm), np.arange(len(shown)) + nudge, own.set_index(KEYS).loc[shown])
        for (arm, own), nudge in zip(arms, nudges, strict=True)
    ]


def _intervals(ax: Axes, rows: Any, figures: pd.DataFrame, colour: str, label: str | None = None) -> None:
    middle, lower, upper = figures.to_numpy().T
    ax.hlines(rows, lower, upper, color=colour, linewidth=1.3)
    ax.scatter(middle, rows, s=20, color=colour, zorder=3, label=label)
