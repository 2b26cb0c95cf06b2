"""The cases and subjects that a design needs for a wanted power."""

import math
from collections.abc import Callable, Sequence

from aestan import validate
from aestan.efficacy.design.checks import MAX_CASES
from aestan.errors import InputError

# Very unequal arms make long teeth; the search back through them stops somewhere.
_LONGEST_TOOTH = 100


def subjects_needed(
    cases: int, ratio: float, ve: float, attack_rate: float | None, dropout: float
) -> tuple[int, int] | tuple[None, None]:
    """Return the vaccine and control subjects in whom that many cases are expected."""
    kept = 1 if dropout == 0 else 1 - validate.probability("dropout", dropout)
    if attack_rate is None:
        if dropout:
            raise InputError("Dropout needs an attack rate.")
        return None, None
    per_control = validate.probability("the attack rate", attack_rate) * (1 + ratio * (1 - ve)) * kept
    control = math.ceil(cases / per_control)
    return math.ceil(ratio * control), control


def scaled_looks(looks: Sequence[int], cases: int) -> dict[int, int]:
    """Return each look's new total, for a final analysis at `cases`. Of looks that meet, the last is kept."""
    planned = {max(round(n * cases / looks[-1]), 1): n for n in looks}
    return {old: new for new, old in planned.items()}


def fewest_cases(enough: Callable[[int], bool], null_odds: float) -> int | None:
    """Return the smallest count that is enough. Power rises in a sawtooth, whose teeth follow the odds."""
    tooth = min(1 + max(null_odds, 1 / null_odds), _LONGEST_TOOTH)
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
