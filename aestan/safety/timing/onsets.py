"""When events happen: time to the first, and the mean cumulative number."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from aestan.data.trial.trial import Trial, choose_control, pairs_of
from aestan.engine import resolve_seed
from aestan.errors import InputError
from aestan.safety.classical import Z
from aestan.safety.posterior import GammaRates
from aestan.safety.priors import JEFFREYS
from aestan.safety.timing import plots, survival
from aestan.safety.timing.partial_likelihood import first_cases, hazard_ratios

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_DRAWS = 4000
_FEWEST_COMPARED, _SHARE_COMPARED = 10, 0.2  # still followed, of each arm whose mean is put in a ratio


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
        Cox's ratio of the hazards of a first event, for every pair of arms.
    mean_cumulative : pandas.DataFrame
        By ``arm`` and ``day``: the ``mean`` number of events so far in a subject who is still exposed.
    """

    control: str
    first_event: pd.DataFrame = field(repr=False)
    hazards: pd.DataFrame = field(repr=False)
    hazard_ratios: pd.DataFrame = field(repr=False)
    mean_cumulative: pd.DataFrame = field(repr=False)

    def mean_ratios(self) -> pd.DataFrame:
        """Return each arm's mean number of events over the control's, on the same days of exposure.

        This does not take rates to be constant. The ``day`` is the last on which a fifth of both arms, and
        ten subjects of each, are still exposed. An arm has no row if either has no event by then.
        """
        table, rows = self.mean_cumulative, []
        size = table.groupby("arm")["at_risk"].transform("max")
        followed = table[table["at_risk"] >= np.maximum(_FEWEST_COMPARED, _SHARE_COMPARED * size)]
        last = followed.groupby("arm", sort=False)["day"].max()
        for arm in last.index.drop(self.control) if self.control in last else ():
            day = min(last[arm], last[self.control])
            pair = table[table["day"] <= day].groupby("arm").last().loc[[arm, self.control]]
            if pair["mean"].all():
                ratio = pair["mean"][arm] / pair["mean"][self.control]
                factor = np.exp(Z * np.linalg.norm(pair["se"] / pair["mean"]))
                rows.append((arm, day, *pair["mean"], ratio, ratio / factor, ratio * factor))
        columns = ["arm", "day", "mean", "control_mean", "ratio", "lower", "upper"]
        return pd.DataFrame(rows, columns=columns).astype({"arm": "str"} | dict.fromkeys(columns[1:], float))

    def plot_first_event(self, ax: Axes | None = None) -> Axes:
        """Draw Kaplan-Meier's steps over the piecewise exponential curve and its band."""
        return plots.first_event(self.first_event, self.control, ax)

    def plot_mean_cumulative(self, ax: Axes | None = None) -> Axes:
        """Draw the mean cumulative function, while five or more subjects are exposed."""
        return plots.mean_cumulative(self.mean_cumulative, self.control, ax)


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
        Days on which the piecewise hazard may change. By default up to five, which share the first events equally.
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
        hazards[arm], curves[arm] = _piecewise(own, breaks, rng)
        means[arm] = survival.mean_cumulative(trial.subjects["days"][own.index], events[events["arm"] == arm])
    ratios = _hazard_ratios(events, trial.subjects, trial.arms, control)
    return Timing(control, _stack(curves), _stack(hazards), ratios, _stack(means))


def _piecewise(
    first: pd.DataFrame, breaks: Sequence[float] | None, rng: np.random.Generator
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return one arm's hazard in each piece, and its curves."""
    pieces = survival.tally_pieces(first, survival.piece_edges(first, breaks))
    rates = GammaRates(JEFFREYS.shape + pieces["events"].to_numpy(), pieces["days_at_risk"].to_numpy())
    pieces[["hazard", "lower", "upper"]] = [rates.interval(piece) for piece in range(len(pieces))]
    draws = rng.gamma(rates.shape, 1 / rates.rate, (_DRAWS, len(pieces)))
    return pieces, survival.first_event_curves(first, pieces, draws)


def _hazard_ratios(
    events: pd.DataFrame, subjects: pd.DataFrame, arms: list[str], control: str
) -> pd.DataFrame:
    cases, pairs = first_cases(events.assign(comparison=0)), pairs_of(arms, control)
    names = [(arms[arm], arms[versus]) for arm, versus in pairs]
    rows = [(*pair, *ratio) for pair, ratio in zip(names, hazard_ratios(cases, subjects, names), strict=True)]
    return pd.DataFrame(rows, columns=["arm", "versus", "hazard_ratio", "lower", "upper", "prob_higher"])


def _stack(tables: dict[Any, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, names=["arm", None]).reset_index("arm").reset_index(drop=True)
