"""Events in censored time: who is at risk on each day, and the chance of an event by then."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import expit, logit, ndtri

from aestan.arrays import Floats, Ints

_MOST_DAYS = 400  # at which a curve is tabulated


@dataclass(frozen=True, eq=False)
class RiskSets:
    """The distinct ``days`` of events, and the (day, arm) numbers ``at_risk`` and of ``events``."""

    days: Floats
    at_risk: Ints
    events: Ints


def at_risk(ends: ArrayLike, days: ArrayLike) -> Ints:
    """Count the subjects still followed on each day. A subject is at risk on the day that ends follow-up."""
    ends = np.sort(np.asarray(ends))
    return np.asarray(len(ends) - np.searchsorted(ends, np.asarray(days)))


def curve_days(*days: ArrayLike) -> Floats:
    """Return day 0 and the distinct days, thinned evenly to what a table or a plot needs."""
    every = np.unique(np.concatenate([[0.0], *map(np.asarray, days)]))
    return every[np.unique(np.linspace(0, len(every) - 1, _MOST_DAYS).round().astype(int))]


def risk_sets(days: ArrayLike, event: ArrayLike, arm: ArrayLike) -> RiskSets:
    """Tally subjects, each followed for ``days`` to an ``event`` or not. ``arm`` is categories or codes."""
    days, event = np.asarray(days, float), np.asarray(event, bool)
    if isinstance(arm, pd.Series) and isinstance(arm.dtype, pd.CategoricalDtype):
        codes, arms = arm.cat.codes.to_numpy(), len(arm.cat.categories)
    else:
        codes = np.asarray(arm, int)
        arms = codes.max(initial=0) + 1
    onsets, position = np.unique(days[event], return_inverse=True)
    events = np.bincount(position * arms + codes[event], minlength=len(onsets) * arms)
    followed = np.column_stack([at_risk(days[codes == code], onsets) for code in range(arms)])
    return RiskSets(onsets, followed, events.reshape(-1, arms))


def cumulative_incidence(
    days: ArrayLike,
    event: ArrayLike,
    competing: ArrayLike | None = None,
    *,
    at: ArrayLike | None = None,
    level: float = 0.95,
) -> pd.DataFrame:
    """Return one arm's chance of the event by each day: Aalen and Johansen's estimate.

    With nothing competing it is one minus Kaplan and Meier's. The standard error and the limits are those of
    R's ``survfit(conf.type = "logit")``; an estimate of 0 or 1 has the exact binomial limit.

    Parameters
    ----------
    days : array of float
        Each subject's time to the event, to a competing one, or to censoring.
    event, competing : array of bool
        What ended that time. Where both are marked, the event counts.
    at : array of float, optional
        The days wanted. By default `curve_days`.
    level : float

    Returns
    -------
    pandas.DataFrame
        ``day``, ``at_risk``, ``incidence``, ``se``, ``lower`` and ``upper``. The last four are missing past
        the end of follow-up, unless nobody was left to have the event.
    """
    days, event = np.asarray(days, float), np.asarray(event, bool)
    ended = event if competing is None else event | np.asarray(competing, bool)
    at = curve_days(days) if at is None else np.asarray(at, float)
    onsets, position, exits = np.unique(days[ended], return_inverse=True, return_counts=True)
    events = np.bincount(position, event[ended], len(onsets)).astype(float)
    followed = at_risk(days, onsets).astype(float)
    free = np.cumprod(np.append(1, 1 - exits / followed))
    incidence = _running(free[:-1] * events / followed)
    if events.sum() == exits.sum():
        incidence = 1 - free  # reaches 1 exactly
    se = np.sqrt(_variance(incidence, free[:-1], followed, events, exits))

    step = np.searchsorted(onsets, at, side="right")
    known = (at <= days.max(initial=-np.inf)) | (free[step] == 0)
    incidence, se = (np.where(known, column[step], np.nan) for column in (incidence, se))
    uncensored = ended.sum() + at_risk(days[~ended], at)
    lower, upper = _limits(incidence, se, uncensored, (1 - level) / 2)
    columns = {"incidence": incidence, "se": se, "lower": lower, "upper": upper}
    return pd.DataFrame({"day": at, "at_risk": at_risk(days, at), **columns})


def _running(steps: ArrayLike) -> Floats:
    return np.append(0.0, np.cumsum(np.asarray(steps)))


def _variance(incidence: Floats, free: Floats, followed: Floats, events: Floats, exits: Ints) -> Floats:
    """The delta method's variance, which is Greenwood's when nothing competes.

    Its sums over earlier days j of powers of F(t) - F(j) are expanded, so that the work is linear in days.
    """
    then = incidence[1:]
    greenwood = np.divide(exits, followed * (followed - exits), np.zeros(len(exits)), where=followed > exits)
    cross = free * events / followed**2
    variance = (
        incidence**2 * _running(greenwood)
        - 2 * incidence * _running(greenwood * then + cross)
        + _running(greenwood * then**2 + 2 * cross * then + cross * free * (1 - events / followed))
    )
    return np.where(incidence < 1, np.maximum(variance, 0), 0)


def _limits(incidence: Floats, se: Floats, uncensored: Floats, tail: float) -> tuple[Floats, Floats]:
    with np.errstate(divide="ignore", invalid="ignore"):
        half = -ndtri(tail) * se / (incidence * (1 - incidence))
        lower, upper = expit(logit(incidence) - half), expit(logit(incidence) + half)
        exact = tail ** (1 / uncensored)
    edges = [incidence == 0, incidence == 1]
    return np.select(edges, [0, exact], lower), np.select(edges, [1 - exact, 1], upper)
