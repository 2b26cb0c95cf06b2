"""A rate of events that changes with time, and that the arms share.

Time is first rescaled by the arms' pooled mean cumulative function, so that a day counts for as much as happens
on it. That function is itself distorted when one arm, or the frail, leave sooner. So Stan multiplies it by a
factor that is constant within pieces, and estimated along with the arms' rates.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from aestan.arrays import Floats, Ints
from aestan.data.trial.risk_sets import at_risk

_MOST_PIECES = 12
_EVENTS_A_PIECE = 10


def operational_time(exposure: Floats, onset: Floats) -> tuple[Floats, Floats]:
    """Return the patients' exposures and the events' onsets on the rescaled time, keeping total exposure."""
    days, events = np.unique(onset, return_counts=True)
    steps = np.append(0, np.cumsum(events / at_risk(exposure, days)))

    def expected(times: Floats) -> Floats:
        # One more event is spread evenly, so that no stretch of time counts for nothing.
        return steps[np.searchsorted(days, times, side="right")] + times / exposure.sum()

    unit = expected(exposure).sum() / exposure.sum()
    return expected(exposure) / unit, expected(onset) / unit


@dataclass(frozen=True, eq=False)
class Pieces:
    """The ``edges`` of pieces of time, each of which includes its end, and the (patient, piece) ``events``."""

    edges: Floats
    events: Ints

    @classmethod
    def cut(cls, exposure: Floats, subject: Ints, onset: Floats) -> Self:
        """Share one or more events about equally among the pieces."""
        wanted = int(np.clip(len(onset) // _EVENTS_A_PIECE, 1, _MOST_PIECES))
        inner = np.unique(np.quantile(onset, np.arange(1, wanted) / wanted, method="lower"))
        inner = inner[inner < onset.max()]
        events = np.zeros((len(exposure), len(inner) + 1), int)
        np.add.at(events, (subject, np.searchsorted(inner, onset)), 1)
        return cls(np.concatenate([[0], inner, [exposure.max()]]), events)

    def time_in(self, exposure: Floats) -> Floats:
        """Return the time that each exposure spends in each piece."""
        return np.clip(exposure[:, None] - self.edges[:-1], 0, np.diff(self.edges))

    def stan_data(self, exposure: Floats, events_by_arm: Ints) -> dict[str, Any]:
        piece = np.searchsorted(self.edges[1:-1], exposure)
        return {
            "P": len(self.edges) - 1,
            "width": np.diff(self.edges),
            "piece_events": events_by_arm,
            "piece": piece + 1,
            "time_in_piece": exposure - self.edges[piece],
        }
