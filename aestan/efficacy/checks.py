"""Checks on the numbers that users type."""

import re
from typing import Any

from aestan.errors import InputError
from aestan.validate import number, several

_LOWEST_EFFICACY = -1000
_CONTROL = re.compile(
    r"control|ctrl|placebo|pbo|comparator|saline|sham|unvacc|nonvacc|^(no|non|not)([\W_]|$)|^(n|false)$",
    re.IGNORECASE,
)
_VACCINE = re.compile(r"vaccin|active|^treat", re.IGNORECASE)


def efficacy(name: str, value: Any, *, closed: bool = False) -> float:
    """Return a vaccine efficacy, which may be 1 only if `closed`."""
    return number(f"{name} (a fraction, not a percentage)", value, _LOWEST_EFFICACY, 1, closed=closed)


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
