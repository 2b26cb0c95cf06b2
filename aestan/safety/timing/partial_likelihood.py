"""Arms compared within risk sets: Cox's partial likelihood, with Efron's allowance for ties."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logsumexp, ndtr, softmax

from aestan.arrays import Floats, Ints
from aestan.data.trial.risk_sets import at_risk
from aestan.safety.classical import Z
from aestan.safety.posterior import QUANTILES

# A hazard ratio, its 95% limits, and the probability that it is above 1. With no event they are missing.
Ratio = tuple[float, ...]

# Events whose log odds of being treated are this close share a row, at their mean. That moves a log hazard
# ratio by about a thousandth of itself.
_LOG_ODDS_STEP = 0.25
_LOG_RATIO_LIMIT = 25.0  # of the grid, beyond which a posterior holds nothing
_GRID_POINTS = 2001


def case_risk_sets(cases: pd.DataFrame, subjects: pd.DataFrame, arm: str, control: str) -> pd.DataFrame:
    """Return, for each first event at which both arms are at risk, how many of each are.

    Parameters
    ----------
    cases : pandas.DataFrame
        One row for each subject's first event of each kind: the kind's number ``comparison``, the ``onset``,
        and the subject's ``arm`` and ``days``.
    subjects : pandas.DataFrame
        Everyone's ``arm`` and ``days``.
    arm, control : str

    Returns
    -------
    pandas.DataFrame
        ``comparison``, ``in_treated``, ``treated_at_risk``, ``control_at_risk``, and the row's
        weight in ``events``, which is 1.
    """
    cases = cases[cases["arm"].isin([arm, control])]
    control_at_risk, treated_at_risk = _at_risk_by_arm(cases, subjects, [control, arm]).T
    sets = pd.DataFrame(
        {
            "comparison": cases["comparison"].to_numpy(int),
            "in_treated": (cases["arm"] == arm).to_numpy(),
            "treated_at_risk": treated_at_risk,
            "control_at_risk": control_at_risk,
            "events": 1.0,
        }
    )
    return sets[(treated_at_risk > 0) & (control_at_risk > 0)]


def stan_rows(sets: pd.DataFrame, comparisons: int) -> dict[str, Any]:
    """Return `case_risk_sets` as the data of stan/functions/risk_sets.stan."""
    log_odds = _log_odds(sets)
    keys = [sets["comparison"].to_numpy(), np.round(log_odds / _LOG_ODDS_STEP)]
    events = sets["events"].to_numpy()
    rows = pd.DataFrame({"events": events, "expected": events * expit(log_odds)}).groupby(keys).sum()
    # Stan's sparse product needs a row, so there is always one, of no events.
    comparison = np.append(rows.index.get_level_values(0), comparisons - 1).astype(int)
    return {
        "J": comparisons,
        "treated": np.bincount(sets["comparison"], events * sets["in_treated"], comparisons),
        "R": len(comparison),
        "first": np.searchsorted(comparison, np.arange(comparisons + 1)) + 1,
        "comparison": comparison + 1,
        "share": np.append(rows["expected"] / rows["events"], 0.5).round(9),
        "events": np.append(rows["events"], 0),
    }


def hazard_ratios(
    cases: pd.DataFrame, subjects: pd.DataFrame, pairs: Sequence[tuple[str, str]]
) -> list[Ratio]:
    """Return the `Ratio` of each (arm, versus), for one comparison's cases.

    They come from one Cox model of the arms that have events. A pair that it cannot estimate is taken alone.
    """
    arm, names = pd.factorize(cases["arm"].astype("str"))
    followed = _at_risk_by_arm(cases, subjects, list(names))
    # The maximum is finite if every arm has an event while all are at risk.
    joint = len(names) > 1 and len(set(arm[followed.all(axis=1)])) == len(names)
    log_hazard, covariance = _cox(arm, followed, np.ones(len(arm))) if joint else (None, None)
    ratios = []
    for pair in pairs:
        contrast = (names == pair[0]).astype(float) - (names == pair[1])
        if joint and np.count_nonzero(contrast) == 2:
            ratios.append(_wald(contrast @ log_hazard, contrast @ covariance @ contrast))
        else:
            ratios.append(two_arm_ratio(case_risk_sets(cases, subjects, *pair)))
    return ratios


def two_arm_ratio(sets: pd.DataFrame) -> Ratio:
    """Return Cox's estimate. With events in one arm only there is none, and Jeffreys' posterior is summarised."""
    if sets.empty:
        return np.nan, np.nan, np.nan, np.nan
    treated, events = sets["in_treated"].to_numpy(int), sets["events"].to_numpy()
    if treated.min() == treated.max():
        return _under_jeffreys_prior(_log_odds(sets), events, events @ treated)
    log_hazard, covariance = _cox(treated, sets[["control_at_risk", "treated_at_risk"]].to_numpy(), events)
    return _wald(log_hazard[1], covariance[1, 1])


def _at_risk_by_arm(cases: pd.DataFrame, subjects: pd.DataFrame, arms: list[str]) -> Floats:
    """Return the (case, arm) numbers at risk. Tied cases leave the risk set in equal fractions."""
    # The comparisons are laid end to end on one line of time, so that one search serves them all.
    start = cases["comparison"].to_numpy() * (subjects["days"].max() + 1.0)
    onset, end = start + cases["onset"].to_numpy(), start + cases["days"].to_numpy()
    _, tie, tied = np.unique(onset, return_inverse=True, return_counts=True)
    gone = pd.Series(tie).groupby(tie).cumcount().to_numpy() / tied[tie]
    numbers = np.zeros((len(cases), len(arms)))
    for column, name in enumerate(arms):
        own = (cases["arm"] == name).to_numpy()
        followed = at_risk(subjects["days"][subjects["arm"] == name], cases["onset"])
        had_it = at_risk(end[own], onset) - at_risk(onset[own], onset)
        numbers[:, column] = followed - had_it - gone * np.bincount(tie, own)[tie]
    return numbers


def _cox(arm: Ints, followed: Floats, events: Floats) -> tuple[Floats, Floats]:
    """Return each arm's log hazard over the first arm's, and their covariance."""
    from scipy.optimize import minimize

    seen = np.bincount(arm, events)[1:]
    with np.errstate(divide="ignore"):
        offset = np.log(followed)

    def loss(log_ratio: Floats) -> tuple[float, Floats]:
        eta = offset + np.append(0, log_ratio)
        return events @ logsumexp(eta, axis=1) - seen @ log_ratio, events @ softmax(eta, axis=1)[:, 1:] - seen

    def information(log_ratio: Floats) -> Floats:
        chance = softmax(offset + np.append(0, log_ratio), axis=1)[:, 1:]
        return np.diag(events @ chance) - (events * chance.T) @ chance

    best = minimize(loss, np.zeros(len(seen)), jac=True, hess=information, method="trust-exact", tol=1e-7).x
    return np.append(0, best), np.pad(np.linalg.inv(information(best)), (1, 0))


def _wald(log_ratio: float, variance: float) -> Ratio:
    error = np.sqrt(variance)
    return (*np.exp(log_ratio + np.array([0, -Z, Z]) * error), ndtr(log_ratio / error))


def _log_odds(sets: pd.DataFrame) -> Floats:
    return np.log(sets["treated_at_risk"].to_numpy() / sets["control_at_risk"].to_numpy())


def _under_jeffreys_prior(log_odds: Floats, weights: Floats, treated: float) -> Ratio:
    grid = np.linspace(-_LOG_RATIO_LIMIT, _LOG_RATIO_LIMIT, _GRID_POINTS)
    distinct, position = np.unique(log_odds.round(3), return_inverse=True)
    eta, events = grid[:, None] + distinct, np.bincount(position, weights)
    information = (expit(eta) * expit(-eta)) @ events
    log_density = treated * grid - np.logaddexp(0, eta) @ events + 0.5 * np.log(information)
    density = np.exp(log_density - log_density.max())
    below = (density.cumsum() - density / 2) / density.sum()
    return (*np.exp(np.interp(QUANTILES, below, grid)), 1 - np.interp(0, grid, below))


def first_cases(events: pd.DataFrame) -> pd.DataFrame:
    """Return each subject's first event in each ``comparison``, from rows of `Trial.during_exposure`."""
    return events.sort_values("onset", kind="stable").drop_duplicates(["comparison", "subject"])
