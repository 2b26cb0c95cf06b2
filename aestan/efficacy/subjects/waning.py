"""Efficacy as a smooth function of time."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from aestan.arrays import Bools, Floats, Ints
from aestan.efficacy.intervals import describe_draws, interval_in_words, tails
from aestan.engine import Draws
from aestan.errors import InputError
from aestan.report.tables import format_probability

# Equal pieces of time, within each of which efficacy is constant, and the sine waves that bend its curve.
_PIECES, _WAVES = 40, 12
# The waves' heights fall as this power of their frequency. At 2, a cubic spline's, the band missed quick changes.
_SMOOTHNESS = 1.5
# The finding quotes the days by which these shares of the cases had come: the curve's very ends are vague.
_QUOTED_SHARES = (0.1, 0.9)


@dataclass(frozen=True, eq=False)
class TimeBasis:
    """A smooth curve for the log hazard ratio, from the day on which cases start to count to the last case.

    It is a line plus sine waves in the square root of time, since protection changes fastest soon after a dose.
    The waves have no mean or trend over the cases, which leaves those to their own parameters.
    """

    days: Floats
    early_and_late: tuple[int, int]
    piece: Ints
    at_pieces: Floats
    at_days: Floats

    @classmethod
    def through(cls, start: float, days: Floats, case: Bools) -> TimeBasis:
        """Return the basis for subjects followed for `days`. Only a case's `piece` has a meaning."""
        end = days[case].max()
        fraction = (days[case] - start) / max(end - start, np.finfo(float).tiny)
        piece = np.zeros(len(days), int)
        piece[case] = np.unique(np.minimum(fraction * _PIECES, _PIECES - 1).astype(int), return_inverse=True)[
            1
        ]
        if not piece.any():
            raise InputError("Waning cannot be estimated, as all the cases fall at one time.")
        cases = np.bincount(piece[case])
        centres = np.bincount(piece[case], fraction) / cases
        points = np.append(centres, np.linspace(0, 1, _PIECES + 1))
        line = np.column_stack([np.ones(len(points)), points - fraction.mean()])
        frequencies = np.arange(1, _WAVES + 1)
        waves = np.sin(np.pi * np.sqrt(points[:, None]) * frequencies) / frequencies**_SMOOTHNESS
        weight, fitted = np.sqrt(cases)[:, None], slice(len(centres))
        waves -= line @ np.linalg.lstsq(weight * line[fitted], weight * waves[fitted])[0]
        # A rotation keeps the waves' prior, and makes their estimates nearly independent.
        basis = np.column_stack([line[:, 1], waves @ np.linalg.svd(weight * waves[fitted])[2].T])
        early, late = np.quantile(fraction, _QUOTED_SHARES) * _PIECES
        quoted = int(np.floor(early)), int(np.ceil(late))
        return cls(np.linspace(start, end, _PIECES + 1), quoted, piece, basis[fitted], basis[len(centres) :])

    def efficacy(self, draws: Draws) -> Floats:
        """Return draws of efficacy on each of `days`, as (chain, draw, day)."""
        return np.asarray(-np.expm1(draws["level"] + draws["shape"] @ self.at_days.T))


@dataclass(frozen=True, eq=False)
class Waning:
    """Efficacy over time.

    Attributes
    ----------
    curve : pandas.DataFrame
        The `median`, `lower` and `upper` of efficacy on each `day`.
    prob_falls : float
        The probability that the log hazard ratio's trend over the cases is upward.
    early_and_late : pair of int
        The rows of `curve` that the finding quotes.
    """

    curve: pd.DataFrame
    prob_falls: float
    early_and_late: tuple[int, int]

    @classmethod
    def of(cls, basis: TimeBasis, ve: Floats, trend: Floats, level: float) -> Waning:
        """Summarise draws of the curve and of its trend."""
        rows = [{"day": day, **describe_draws(ve[..., k], level)} for k, day in enumerate(basis.days)]
        return cls(pd.DataFrame(rows), float((trend > 0).mean()), basis.early_and_late)

    def in_words(self, level: float) -> str:
        """Return the finding. A change counts as shown when its interval leaves out none."""
        low, high = tails(level)
        verdict = "falls" if self.prob_falls > high else "rises" if self.prob_falls < low else None
        chance = f"the probability that it falls is {format_probability(self.prob_falls)}"
        if verdict is None:
            return f"The data do not show a trend in efficacy over time: {chance}."
        first, last = (
            f"{interval_in_words(row, level)} on day {row['day']:,.0f}"
            for row in self.curve.iloc[list(self.early_and_late)].to_dict("records")
        )
        return f"Efficacy {verdict} with time, from {first} to {last}; {chance}."
