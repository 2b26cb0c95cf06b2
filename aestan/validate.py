"""Checks on what users pass. Each returns the value in one plain form, or raises `InputError`."""

import math
from collections.abc import Collection, Iterable
from numbers import Real
from typing import Any

from aestan.errors import InputError, suggest
from aestan.wording import listed


def number(
    name: str, value: Any, low: float = -math.inf, high: float = math.inf, *, closed: bool = False
) -> float:
    """Return a finite number between two limits, which it may equal only if ``closed``."""
    if isinstance(value, bool) or not isinstance(value, Real) or not -math.inf < value < math.inf:  # type: ignore[operator]
        raise InputError(f"{name} must be a number, got {value!r}.")
    result = float(value)
    if not (low <= result <= high if closed else low < result < high):
        raise InputError(f"{name} must be {_span(low, high, closed)}, got {_exact(result)}.")
    return result


def whole(name: str, value: Any, low: float = 0, high: float = math.inf) -> int:
    """Return a whole number from ``low`` to ``high``."""
    result = number(name, value, low, high, closed=True)
    if not result.is_integer():
        raise InputError(f"{name} must be a whole number, got {result}.")
    return int(result)


def positive(name: str, value: Any) -> float:
    """Return a finite number above 0."""
    return number(name, value, 0)


def probability(name: str, value: Any) -> float:
    """Return a probability strictly between 0 and 1."""
    return number(f"{name} (a fraction, not a percentage)", value, 0, 1)


def one_of[Choice](name: str, value: Choice, known: Collection[Any]) -> Choice:
    """Return a value that is among ``known``."""
    if value not in list(known):
        raise InputError(
            f"{name} must be one of {listed(known, 30)}, got {value!r}.{suggest(str(value), known)}"
        )
    return value


def several(value: Any) -> tuple[Any, ...]:
    """Return one value or many as a tuple."""
    return tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)


def names(value: str | Iterable[str] | None) -> tuple[str, ...]:
    """Return the names in ``"age,sex"``, ``["age", "sex"]`` or None, once each. Not for terms, which hold commas."""
    parts = (
        part.strip() for text in several(() if value is None else value) for part in str(text).split(",")
    )
    return tuple(dict.fromkeys(filter(None, parts)))


def _span(low: float, high: float, closed: bool) -> str:
    if closed and math.isfinite(low) and math.isfinite(high):
        return f"from {_exact(low)} to {_exact(high)}"
    words = ("at least", "at most") if closed else ("above", "below")
    limits = zip(words, (low, high), strict=True)
    return " and ".join(f"{word} {_exact(limit)}" for word, limit in limits if math.isfinite(limit))


def _exact(value: float) -> str:
    """Rounding could make a refused value look like its limit."""
    return f"{int(value):,}" if float(value).is_integer() and abs(value) < 1e16 else repr(float(value))
