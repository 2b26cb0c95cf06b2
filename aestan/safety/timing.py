"""When events happen: time to the first, and the mean cumulative number."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from aestan.data.trial import Trial, choose_control
from aestan.engine import resolve_seed
from aestan.errors import InputError
from aestan.report.theme import new_axes, plain
from aestan.safety.classical import Z
from aestan.safety.posterior import QUANTILES, GammaRates
from aestan.safety.predictive import Array, pairs_of
from aestan.safety.priors import JEFFREYS
from aestan.safety.rate_plots import arm_colours, legend

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_DAYS = 400  # at which a curve is tabulated
_MOST_PIECES = 6
_EVENTS_A_PIECE = 10
_DRAWS = 4000
_FEWEST_DRAWN = 5  # subjects still followed


@dataclass(frozen=True, eq=False)
class Timing:
    """Events during exposure, by day. Intervals are 95%.

    Attributes
    ----------
    control : str
    first_event : pandas.DataFrame
        By ``arm`` and ``day``: the number ``at_risk``, and the chance of having had an event by
        ``kaplan_meier`` and by the ``piecewise`` exponential model.
    hazards : pandas.DataFrame
        The piecewise model's first events per subject-day, in each arm and piece.
    hazard_ratios : pandas.DataFrame
        Every pair of arms, if their piecewise hazards are proportional.
    mean_cumulative : pandas.DataFrame
        By ``arm`` and ``day``: the ``mean`` number of events so far in a subject who is still exposed.
    """

    control: str
    first_event: pd.DataFrame = field(repr=False)
    hazards: pd.DataFrame = field(repr=False)
    hazard_ratios: pd.DataFrame = field(repr=False)
    mean_cumulative: pd.DataFrame = field(repr=False)

    def plot_first_event(self, ax: Axes | None = None) -> Axes:
        """Draw Kaplan-Meier's steps over the piecewise exponential curve and its band."""
        ax = new_axes(ax)
        for arm, colour, own in self._by_arm(self.first_event):
            ax.step(own["day"], own["kaplan_meier"], where="post", color=colour, lw=1.4, label=plain(arm))
            ax.plot(own["day"], own["piecewise"], "--", color=colour, lw=1)
            ax.fill_between(own["day"], own["piecewise_lower"], own["piecewise_upper"], **_band(colour))
        ax.set(xlabel="Days from the first dose", ylabel="Chance of having had an event", ylim=(0, None))
        return legend(ax)

    def plot_mean_cumulative(self, ax: Axes | None = None) -> Axes:
        """Draw the mean cumulative function, while five or more subjects are exposed."""
        ax, table = new_axes(ax), self.mean_cumulative
        enough = np.minimum(_FEWEST_DRAWN, table.groupby("arm")["at_risk"].transform("max"))
        for arm, colour, own in self._by_arm(table[table["at_risk"] >= enough]):
            ax.step(own["day"], own["mean"], where="post", color=colour, lw=1.4, label=plain(arm))
            ax.fill_between(own["day"], own["lower"], own["upper"], step="post", **_band(colour))
        ax.set(xlabel="Days from the first dose", ylabel="Mean events so far, per subject", ylim=(0, None))
        return legend(ax)

    def _by_arm(self, table: pd.DataFrame) -> list[tuple[str, str, pd.DataFrame]]:
        colours = arm_colours(list(table["arm"].unique()), self.control)
        return [(arm, colour, table[table["arm"] == arm]) for arm, colour in colours.items()]


def _band(colour: str) -> dict[str, Any]:
    return {"color": colour, "alpha": 0.12, "linewidth": 0}


def time_to_event(
    trial: Trial,
    *,
    control: str | None = None,
    breaks: Sequence[float] | None = None,
    seed: int | None = None,
) -> Timing:
    """Analyse when events begin. A subject is censored when exposure ends. No compiler is needed.

    Parameters
    ----------
    trial : Trial
        With days of exposure and of onset.
    control : str, optional
    breaks : sequence of float, optional
        Days on which the hazard may change. By default up to five, which share the first events equally.
    seed : int, optional
        For the band of the piecewise curve.

    Returns
    -------
    Timing
    """
    if breaks is not None and not (np.diff([0, *breaks]) > 0).all():
        raise InputError(f"breaks must be positive and rising, got {list(breaks)}.")
    control, rng = choose_control(control, trial.arms)[0], np.random.default_rng(resolve_seed(seed))
    first, events = trial.first_events(), trial.during_exposure()
    curves, hazards, means = {}, {}, {}
    for arm, own in first.groupby("arm"):
        if not own["days"].any():
            raise InputError(f"Arm {arm!r} has no exposure, so it has no time at risk.")
        hazards[arm] = pieces = (
            _pieces(own, _edges(own, breaks)).query("days_at_risk > 0").reset_index(drop=True)
        )
        rates = GammaRates(JEFFREYS.shape + pieces["events"].to_numpy(), pieces["days_at_risk"].to_numpy())
        pieces[["hazard", "lower", "upper"]] = [rates.interval(piece) for piece in range(len(pieces))]
        curves[arm] = _first_event_curves(
            own, pieces, rng.gamma(rates.shape, 1 / rates.rate, (_DRAWS, len(pieces)))
        )
        means[arm] = _mean_cumulative(trial.subjects["days"][own.index], events[events["arm"] == arm])
    ratios = []
    for arm, versus in pairs_of(trial.arms, control):
        names = trial.arms[arm], trial.arms[versus]
        edges = _edges(first[first["arm"].isin(names)], breaks)
        ratios.append(
            (*names, *_hazard_ratio(*(_pieces(first[first["arm"] == name], edges) for name in names)))
        )
    columns = ["arm", "versus", "hazard_ratio", "lower", "upper", "prob_higher"]
    return Timing(
        control, _stack(curves), _stack(hazards), pd.DataFrame(ratios, columns=columns), _stack(means)
    )


def _stack(tables: dict[Any, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, names=["arm", None]).reset_index("arm").reset_index(drop=True)


def _edges(first: pd.DataFrame, breaks: Sequence[float] | None) -> Array:
    onsets, last = first["days"][first["event"]], first["days"].max()
    pieces = min(len(onsets) // _EVENTS_A_PIECE, _MOST_PIECES)
    if breaks is None:
        breaks = list(onsets.quantile(np.arange(1, pieces) / pieces, interpolation="lower")) if pieces else []
    return np.unique(np.minimum([0.0, *breaks, last], last))


def _pieces(first: pd.DataFrame, edges: Array) -> pd.DataFrame:
    """Return the events and time at risk in each piece, which includes its end."""
    days = first["days"].to_numpy()
    piece = np.searchsorted(edges, days[first["event"]]) - 1
    return pd.DataFrame(
        {
            "start": edges[:-1],
            "end": edges[1:],
            "events": np.bincount(piece, minlength=len(edges) - 1),
            "days_at_risk": np.clip(days[:, None] - edges[:-1], 0, np.diff(edges)).sum(axis=0),
        }
    )


def _grid(*days: Any) -> Array:
    every = np.unique(np.concatenate([[0], *days]))
    return every[np.unique(np.linspace(0, len(every) - 1, _MOST_DAYS).round().astype(int))]


def _at_risk(ends: Any, days: Array) -> Array:
    return len(ends) - np.searchsorted(np.sort(ends), days)


def _first_event_curves(first: pd.DataFrame, pieces: pd.DataFrame, hazards: Array) -> pd.DataFrame:
    days = _grid(first["days"], pieces["end"])
    onsets, events = np.unique(first["days"][first["event"]], return_counts=True)
    free = np.cumprod(np.append(1, 1 - events / _at_risk(first["days"], onsets)))
    starts, ends = pieces["start"].to_numpy(), pieces["end"].to_numpy()
    cumulative = hazards @ np.clip(days[:, None] - starts, 0, ends - starts).T
    middle, lower, upper = -np.expm1(-np.quantile(cumulative, QUANTILES, axis=0))
    return pd.DataFrame(
        {
            "day": days,
            "at_risk": _at_risk(first["days"], days),
            "kaplan_meier": 1 - free[np.searchsorted(onsets, days, side="right")],
            "piecewise": middle,
            "piecewise_lower": lower,
            "piecewise_upper": upper,
        }
    )


def _hazard_ratio(arm: pd.DataFrame, versus: pd.DataFrame) -> tuple[float, ...]:
    """Integrate the baseline hazards out, and the log ratio on a grid, under two Jeffreys priors."""
    from scipy.integrate import cumulative_trapezoid

    grid = np.linspace(-25, 25, 50_001)
    exposed = versus["days_at_risk"].to_numpy() + np.exp(grid)[:, None] * arm["days_at_risk"].to_numpy()
    log_density = (arm["events"].sum() + 0.5) * grid - np.log(exposed) @ (arm["events"] + versus["events"])
    log_density -= np.log(exposed.sum(axis=1))
    below = cumulative_trapezoid(np.exp(log_density - log_density.max()), initial=0)
    below /= below[-1]
    return (*np.exp(np.interp(QUANTILES, below, grid)), 1 - np.interp(0, grid, below))


def _mean_cumulative(exposure: pd.Series[float], events: pd.DataFrame) -> pd.DataFrame:
    """Nelson's estimate, with Lawless and Nadeau's variance, which lets a subject's events cluster."""
    ends, onset = exposure.to_numpy(), events["onset"].to_numpy()
    onsets, which, number = np.unique(onset, return_inverse=True, return_counts=True)
    exposed = _at_risk(ends, onsets)
    expected = np.append(0, np.cumsum(number / exposed**2.0))
    subject, days = exposure.index.get_indexer(events["subject"]), _grid(onsets, ends)
    reached, last = (np.searchsorted(onsets, times, side="right") for times in (days, ends))
    errors = np.zeros(len(days))
    for row, step in enumerate(reached):
        seen = np.bincount(subject, (which < step) / exposed[which], len(ends))
        errors[row] = np.linalg.norm(seen - expected[np.minimum(last, step)])
    mean = np.append(0, np.cumsum(number / exposed))[reached]
    # Before any event the variance is estimated as 0, which is no interval at all.
    factor = np.exp(Z * errors / np.where(mean > 0, mean, np.nan))
    columns = {"mean": mean, "se": errors, "lower": mean / factor, "upper": mean * factor}
    return pd.DataFrame({"day": days, "at_risk": _at_risk(ends, days), **columns})
