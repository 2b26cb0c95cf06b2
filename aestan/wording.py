"""Phrases that messages share."""

from collections.abc import Collection, Iterable
from itertools import islice


def counted(number: int, noun: str) -> str:
    """Return ``1 row`` or ``1,200 rows``."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(values: Iterable[object], limit: int = 8) -> str:
    """Return the first few values, and how many more there are."""
    items = values if isinstance(values, Collection) else list(values)
    more = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return ", ".join(map(str, islice(items, limit))) + more


def joined(values: Iterable[object], conjunction: str = "and") -> str:
    """Return ``a``, ``a and b`` or ``a, b and c``."""
    items = [str(value) for value in values]
    return f" {conjunction} ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
