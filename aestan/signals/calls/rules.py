"""What counts as a signal. Every rule sets a bar in each draw, which an event's log ROR must pass."""

from dataclasses import dataclass
from numbers import Integral

import numpy as np
from numpy.typing import NDArray

from aestan.arrays import Floats
from aestan.engine import effective_size
from aestan.errors import InputError
from aestan.validate import number, positive, whole

FEWEST_FOR_MEDIAN = 20
NULL_PERCENTILE = 0.975
# The first, and the default bar, were chosen by scripts/studies/known_reactions.py. The second is the paper's.
_WITHOUT_CONTROLS, _WITH_CONTROLS = 0.8, 0.9


@dataclass(frozen=True)
class SignalRule:
    """The numbers in the definition of a signal.

    Attributes
    ----------
    probability : float, optional
        An event is a signal when it passes the bar with more than this probability: by default 0.8, or 0.9 with
        negative controls.
    ror, times_median : float
        Without negative controls, the bar is the larger of ``ror`` and ``times_median`` times the product's
        typical ROR. Below 20 events, or with ``times_median=0``, it is ``ror`` alone.
    controls_exceeded : int, optional
        With negative controls, how many of them an event must exceed. By default, all.
    empirical_null : bool
        With negative controls, make the bar the 97.5th percentile of a normal fitted to them instead.
    min_cases : int
        The fewest reports of the event that the product must have.
    """

    probability: float | None = None
    ror: float = 1.33
    times_median: float = 1.33
    controls_exceeded: int | None = None
    empirical_null: bool = False
    min_cases: int = 2

    def __post_init__(self) -> None:
        if self.probability is not None and not 0 < self.probability < 1:
            raise InputError(f"probability must be between 0 and 1, got {self.probability!r}.")
        positive("ror", self.ror)
        number("times_median", self.times_median, 0, closed=True)
        object.__setattr__(self, "min_cases", whole("min_cases", self.min_cases, 0))
        if self.controls_exceeded is not None:
            if not isinstance(self.controls_exceeded, Integral) or int(self.controls_exceeded) < 1:
                raise InputError(f"controls_exceeded must be 1 or more, got {self.controls_exceeded!r}.")
            if self.empirical_null:
                raise InputError("controls_exceeded and empirical_null are two rules. Choose one.")

    @property
    def needs_controls(self) -> bool:
        return self.empirical_null or self.controls_exceeded is not None

    def cutoff(self, with_controls: bool = False) -> float:
        """Return the probability that a signal must pass."""
        return self.probability or (_WITH_CONTROLS if with_controls else _WITHOUT_CONTROLS)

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
            bar = f"both {self.ror:g} and {self.times_median:g} times the typical ROR"
        else:
            bar = f"{self.ror:g}"
        cases = f", and at least {self.min_cases} reports" if self.min_cases > 1 else ""
        return f"ROR above {bar}, with probability over {self.cutoff(bool(controls)):g}{cases}"

    def bar(self, typical: Floats, events: int) -> Floats:
        """Return the bar without controls, for typical log RORs that rest on this many ``events``."""
        if not self._uses_median(events):
            return np.full(np.shape(typical), np.log(self.ror))
        return np.maximum(np.log(self.ror), typical + np.log(self.times_median))

    def _uses_median(self, events: int) -> bool:
        return events >= FEWEST_FOR_MEDIAN and self.times_median > 0


# The second tier of signals, and the rule of `SignalModel.paper`.
STRONG = SignalRule(probability=0.9, ror=2.0, times_median=2.0, min_cases=0)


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
