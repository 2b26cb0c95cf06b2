"""The cases and subjects that a design needs for a wanted power."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from aestan.efficacy import checks
from aestan.efficacy.design_checks import MAX_CASES
from aestan.errors import InputError

if TYPE_CHECKING:
    from aestan.efficacy.design import SequentialDesign


@dataclass(frozen=True)
class TrialSize:
    """The smallest version of a design that reaches a wanted power.

    Attributes
    ----------
    design : SequentialDesign
        The design at that size.
    ve : float
        The true efficacy assumed.
    cases : int
        Cases at the final analysis.
    power, type_one_error : float
        Their exact values at that size.
    subjects_vaccine, subjects_control : int or None
        Subjects to enrol for that many cases to be expected; None with no attack rate.
    """

    design: SequentialDesign
    ve: float
    cases: int
    power: float
    type_one_error: float
    subjects_vaccine: int | None
    subjects_control: int | None

    def __str__(self) -> str:
        text = (
            f"{self.cases} cases (looks at {', '.join(map(str, self.design.looks))}; final threshold "
            f"{self.design.look_thresholds[-1]}) give power {self.power:.4f} at VE {self.ve:g}, "
            f"with type I error {self.type_one_error:.4f}."
        )
        if self.subjects_vaccine is None:
            return text
        return (
            f"{text} Enrol {self.subjects_vaccine:,} vaccine and {self.subjects_control:,} control subjects."
        )


def find_size(
    design: SequentialDesign, power: float, ve: float, attack_rate: float | None, dropout: float
) -> TrialSize:
    """Scale the design's looks until it has the power."""
    power = checks.probability("power", power)
    ve = checks.efficacy("the true efficacy", ve, closed=True)
    if ve <= design.null_ve:
        raise InputError(f"The true efficacy ({ve:g}) must exceed the null ({design.null_ve:g}).")
    cases_per_control = _cases_per_control(design.ratio, ve, attack_rate, dropout)

    @cache
    def enough(cases: int) -> bool:
        try:
            return _scaled(design, cases).power(ve) >= power
        except InputError:  # No threshold holds alpha at this size.
            return False

    odds = design.ratio * (1 - design.null_ve)
    cases = _fewest(enough, tooth=min(1 + max(odds, 1 / odds), 100))
    if cases is None:
        raise InputError(
            f"No design of this shape with up to {MAX_CASES} cases has power {power:g} at VE {ve:g}."
        )
    sized = _scaled(design, cases)
    vaccine = control = None
    if cases_per_control is not None:
        control = math.ceil(cases / cases_per_control)
        vaccine = math.ceil(design.ratio * control)
    return TrialSize(sized, ve, cases, sized.power(ve), sized.type_one_error, vaccine, control)


def _cases_per_control(ratio: float, ve: float, attack_rate: float | None, dropout: float) -> float | None:
    """Return the cases expected in both arms, for each control subject enrolled."""
    kept = 1 if dropout == 0 else 1 - checks.probability("dropout", dropout)
    if attack_rate is None:
        if dropout:
            raise InputError("Dropout needs an attack rate.")
        return None
    return checks.probability("the attack rate", attack_rate) * (1 + ratio * (1 - ve)) * kept


def _scaled(design: SequentialDesign, cases: int) -> SequentialDesign:
    """Shrink or stretch the looks. Of those that meet, the last is kept."""
    planned = {max(round(n * cases / design.looks[-1]), 1): n for n in design.looks}
    return design.moved({old: new for new, old in planned.items()})


def _fewest(enough: Callable[[int], bool], tooth: float) -> int | None:
    """Return the smallest count that is enough, where power rises in a sawtooth."""
    low, high = 0, 1
    while not enough(high):
        if high == MAX_CASES:
            return None
        low, high = high, min(2 * high, MAX_CASES)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if enough(middle) else (middle, high)
    # Bisection finds some crossing; earlier teeth may reach the power too.
    patience, candidate = 5 * tooth + 2 * math.sqrt(high), high
    while (candidate := candidate - 1) >= max(high - patience, 1):
        if enough(candidate):
            high = candidate
    return high
