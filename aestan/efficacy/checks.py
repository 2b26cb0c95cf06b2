"""Checks on the numbers that users type."""

import re
from collections.abc import Iterable
from numbers import Real
from typing import Any

from aestan.errors import InputError

_LOWEST_EFFICACY = -1000
_CONTROL = re.compile(
    r"control|ctrl|placebo|pbo|comparator|saline|sham|unvacc|nonvacc|^(no|non|not)([\W_]|$)|^(n|false)$",
    re.IGNORECASE,
)
_VACCINE = re.compile(r"vaccin|active|^treat", re.IGNORECASE)


def number(name: str, value: Any, low: float, high: float, *, closed: bool = False) -> float:
    """Return a number that lies between two limits, which it may equal only if `closed`."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise InputError(f"{name} must be a number, got {value!r}.")
    result = float(value)
    if not (low <= result <= high if closed else low < result < high):
        span = f"from {low:,.15g} to {high:,.15g}" if closed else f"above {low:,.15g} and below {high:,.15g}"
        raise InputError(f"{name} must be {span}, got {result:,.15g}.")
    return result


def whole(name: str, value: Any, low: int, high: int) -> int:
    """Return a whole number from `low` to `high`."""
    result = number(name, value, low, high, closed=True)
    if not result.is_integer():
        raise InputError(f"{name} must be a whole number, got {result}.")
    return int(result)


def probability(name: str, value: Any) -> float:
    """Return a probability strictly between 0 and 1."""
    return number(f"{name} (a fraction, not a percentage)", value, 0, 1)


def efficacy(name: str, value: Any, *, closed: bool = False) -> float:
    """Return a vaccine efficacy, which may be 1 only if `closed`."""
    return number(f"{name} (a fraction, not a percentage)", value, _LOWEST_EFFICACY, 1, closed=closed)


def several(value: Any) -> tuple[Any, ...]:
    """Return one value or many as a tuple."""
    return tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)


def pair(name: str, value: Any) -> tuple[Any, Any]:
    """Return the (vaccine, control) members of an ordered pair."""
    members = several(value)
    if len(members) != 2 or isinstance(value, set | frozenset | dict):
        raise InputError(f"{name} must be a pair (vaccine, control), got {value!r}.")
    # pandas sorts groups by name, which puts "control" and "placebo" before "vaccine".
    if (found := labels(value)) and _control_first(*found):
        raise InputError(
            f"{name} must be in the order (vaccine, control), but its labels are {found}. "
            "Reorder it, or give a list if the order is right."
        )
    return members[0], members[1]


def labels(value: Any) -> list[str]:
    """Return the labels of a pandas Series, unless they are only its row numbers."""
    if not hasattr(value, "keys"):
        return []
    keys = value.keys()
    found = [str(key).removesuffix(".0") for key in keys]
    return [] if all(map(str.isdigit, found)) and getattr(keys, "name", None) is None else found


def _control_first(first: str, second: str) -> bool:
    if (first, second) == ("0", "1"):
        return True
    if _CONTROL.search(second):
        return False
    return bool(_CONTROL.search(first) or (_VACCINE.search(second) and not _VACCINE.search(first)))
