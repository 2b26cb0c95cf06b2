"""Estimators for events in censored time. ``first`` is some rows of `Trial.first_events`."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from aestan.arrays import Floats
from aestan.data.trial.risk_sets import at_risk, cumulative_incidence, curve_days
from aestan.safety.classical import Z
from aestan.safety.posterior import QUANTILES

_MOST_PIECES = 6
_EVENTS_A_PIECE = 10


def piece_edges(first: pd.DataFrame, breaks: Sequence[float] | None) -> Floats:
    """Return the days that bound the pieces. Without ``breaks``, they share the first events equally."""
    onsets, last = first["days"][first["event"]], first["days"].max()
    pieces = min(len(onsets) // _EVENTS_A_PIECE, _MOST_PIECES)
    if breaks is None:
        breaks = list(onsets.quantile(np.arange(1, pieces) / pieces, interpolation="lower")) if pieces else []
    return np.unique(np.minimum([0.0, *breaks, last], last))


def tally_pieces(first: pd.DataFrame, edges: Floats) -> pd.DataFrame:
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


def first_event_curves(first: pd.DataFrame, pieces: pd.DataFrame, hazards: Floats) -> pd.DataFrame:
    """Return Kaplan-Meier's curve, and that of the (draw, piece) ``hazards``."""
    days = curve_days(first["days"], pieces["end"])
    starts, ends = pieces["start"].to_numpy(), pieces["end"].to_numpy()
    cumulative = hazards @ np.clip(days[:, None] - starts, 0, ends - starts).T
    middle, lower, upper = -np.expm1(-np.quantile(cumulative, QUANTILES, axis=0))
    return pd.DataFrame(
        {
            "day": days,
            "at_risk": at_risk(first["days"], days),
            "kaplan_meier": cumulative_incidence(first["days"], first["event"], at=days)["incidence"],
            "piecewise": middle,
            "piecewise_lower": lower,
            "piecewise_upper": upper,
        }
    )


def mean_cumulative(exposure: pd.Series[float], events: pd.DataFrame) -> pd.DataFrame:
    """Nelson's estimate, with Lawless and Nadeau's variance, which lets a subject's events cluster."""
    ends, onset = exposure.to_numpy(), events["onset"].to_numpy()
    onsets, which, number = np.unique(onset, return_inverse=True, return_counts=True)
    exposed = at_risk(ends, onsets)
    expected = np.append(0, np.cumsum(number / exposed**2.0))
    subject, days = exposure.index.get_indexer(events["subject"]), curve_days(onsets, ends)
    reached, last = (np.searchsorted(onsets, times, side="right") for times in (days, ends))
    errors = np.zeros(len(days))
    for row, step in enumerate(reached):
        seen = np.bincount(subject, (which < step) / exposed[which], len(ends))
        errors[row] = np.linalg.norm(seen - expected[np.minimum(last, step)])
    mean = np.append(0, np.cumsum(number / exposed))[reached]
    # Before any event the variance is estimated as 0, which is no interval at all.
    factor = np.exp(Z * errors / np.where(mean > 0, mean, np.nan))
    columns = {"mean": mean, "se": errors, "lower": mean / factor, "upper": mean * factor}
    return pd.DataFrame({"day": days, "at_risk": at_risk(ends, days), **columns})
