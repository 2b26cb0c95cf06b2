"""What counts as a signal. Every rule sets a bar in each draw, which an event's log ROR must pass."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aestan.arrays import Floats
from aestan.engine import effective_size
from aestan.errors import InputError
from aestan.validate import number, positive

FEWEST_FOR_MEDIAN = 20
NULL_PERCENTILE = 0.975


@dataclass(frozen=True)
class SignalRule:
    """The numbers in the definition of a signal.

    Attributes
    ----------
    probability : float
        An event is a signal when it passes the bar with more than this probability.
    ror, times_median : float
        Without negative controls, the bar is the larger of ``ror`` and ``times_median`` times the draw's
        median ROR. Below 20 events, or with ``times_median=0``, it is ``ror`` alone.
    controls_exceeded : int, optional
        With negative controls, how many of them an event must exceed. By default, all.
    empirical_null : bool
        With negative controls, make the bar the 97.5th percentile of a normal fitted to them instead.
    """

    probability: float = 0.9
    ror: float = 2.0
    times_median: float = 2.0
    controls_exceeded: int | None = None
    empirical_null: bool = False

    def __post_init__(self) -> None:
        if not 0 < self.probability < 1:
            raise InputError(f"probability must be between 0 and 1, got {self.probability!r}.")
        positive("ror", self.ror)
        number("times_median", self.times_median, 0, closed=True)
        if self.controls_exceeded is not None:
            if not isinstance(self.controls_exceeded, Integral) or int(self.controls_exceeded) < 1:
                raise InputError(f"controls_exceeded must be 1 or more, got {self.controls_exceeded!r}.")
            if self.empirical_null:
                raise InputError("controls_exceeded and empirical_null are two rules. Choose one.")

    @property
    def needs_controls(self) -> bool:
        return self.empirical_null or self.controls_exceeded is not None

    def describe(self, events: int, controls: int) -> str:
        """Return the rule in words, for this many informative events and usable controls."""
        if self.empirical_null:
            bar = (
                f"the {100 * NULL_PERCENTILE:g}th percentile of a null fitted to {controls} negative controls"
            )
        elif controls:
            needed = "all" if self.controls_exceeded in (None, controls) else f"{self.controls_exceeded} of"
            bar = f"that of {needed} {controls} negative controls"
        elif self._uses_median(events):
            bar = f"both {self.ror:g} and {self.times_median:g} times the median ROR"
        else:
            bar = f"{self.ror:g}"
        return f"ROR above {bar}, with probability over {self.probability:g}"

    def bar_without_controls(self, log_ror: NDArray[Any]) -> Floats:
        """Return each draw's bar, from the draws (chain, draw, event) of the informative events."""
        bar = np.full(log_ror.shape[:2], np.log(self.ror))
        if self._uses_median(log_ror.shape[2]):
            bar = np.maximum(bar, np.median(log_ror, axis=2) + np.log(self.times_median))
        return bar

    def _uses_median(self, events: int) -> bool:
        return events >= FEWEST_FOR_MEDIAN and self.times_median > 0


def probability_error(passed: NDArray[np.bool_]) -> Floats:
    """Return the Monte Carlo standard error of each event's share of draws (chain, draw, event)."""
    share, draws = passed.mean(axis=(0, 1)), passed.shape[0] * passed.shape[1]
    size = np.full(len(share), float(draws))
    if len(varying := np.flatnonzero((share > 0) & (share < 1))):
        size[varying] = np.fmin(effective_size(passed[:, :, varying], ranked=False), draws)
    # A share of exactly 0 or 1 is still uncertain: by about one draw.
    return np.sqrt(np.maximum(share * (1 - share), 1 / draws) / size)


def false_discovery_rates(probability: Floats) -> Floats:
    """Return, for each event, the expected share of false calls among all events at least as probable."""
    doubts = np.sort(1 - probability)
    included = np.searchsorted(doubts, 1 - probability, side="right")
    return np.cumsum(doubts)[included - 1] / included
