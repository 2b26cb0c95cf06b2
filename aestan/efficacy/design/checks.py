"""Checks on a sequential design's settings."""

from collections.abc import Sequence

import numpy as np

from aestan import validate
from aestan.arrays import Floats
from aestan.efficacy import checks
from aestan.errors import InputError

DEFAULT_ALPHA = 0.025
MAX_CASES, MAX_LOOKS = 50_000, 500


def true_efficacies(ve: float | Sequence[float]) -> Floats:
    """Return the true efficacies at which to evaluate a design."""
    values = [checks.efficacy("the true efficacy", v, closed=True) for v in validate.several(ve)]
    if not values:
        raise InputError("Give at least one true efficacy.")
    return np.array(values)


def checked_looks(looks: Sequence[int]) -> tuple[int, ...]:
    """Return the total cases at each look."""
    totals = tuple(validate.whole("a look's cases", n, 1, MAX_CASES) for n in validate.several(looks))
    if not 1 <= len(totals) <= MAX_LOOKS:
        raise InputError(f"A design needs from 1 to {MAX_LOOKS} looks, got {len(totals)}.")
    if list(totals) != sorted(set(totals)):
        raise InputError(f"Looks are total cases so far and must rise, got {list(totals)}.")
    return totals


def checked_thresholds(
    thresholds: float | Sequence[float] | None, looks: int, final_is_found: bool
) -> tuple[float, ...] | None:
    """Return one threshold for each look whose threshold is not to be found."""
    if thresholds is None:
        return None
    values = tuple(validate.probability("a threshold", p) for p in validate.several(thresholds))
    wanted = looks - final_is_found
    if wanted == 0:
        raise InputError("With one look, give a threshold or alpha, and not both.")
    if len(values) not in (1, wanted):
        which = "interim look, as alpha sets the final one" if final_is_found else "look"
        raise InputError(f"Give one threshold, or {wanted}: one for each {which}; got {len(values)}.")
    return values * (wanted // len(values))


def checked_futility_looks(
    futility: float | None, chosen: Sequence[int] | None, looks: tuple[int, ...]
) -> tuple[int, ...] | None:
    """Return the looks where futility applies, or None if it is off."""
    if futility is None:
        if chosen is not None:
            raise InputError("Futility looks need a futility probability, such as 0.05.")
        return None
    wanted = looks[:-1] if chosen is None else validate.several(chosen)
    if not wanted:
        raise InputError("Futility needs an interim look to apply at.")
    for look in wanted:
        if look not in looks[:-1]:
            raise InputError(
                f"Futility look {look!r} is not one of the interim looks, {list(looks[:-1])} cases."
            )
    return tuple(look for look in looks if look in wanted)
