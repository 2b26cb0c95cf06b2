"""Ages in years, from ages in any unit."""

from typing import Any

import numpy as np

from aestan.wording import counted

MAX_AGE = 125  # nobody has lived so long, and codes such as 999 lie above it
YEARS_PER = {
    "decade": 10,
    "year": 1,
    "month": 1 / 12,
    "week": 7 / 365.25,
    "day": 1 / 365.25,
    "hour": 1 / 8766,
}
# The FDA's abbreviations, UCUM's symbols and the codes of ICH E2B.
_SPELLINGS = {
    "decade": ("dec", "800"),
    "year": ("y", "yr", "yrs", "a", "801"),
    "month": ("mon", "mth", "mo", "802"),
    "week": ("wk", "803"),
    "day": ("dy", "d", "804"),
    "hour": ("hr", "h", "805"),
}
AGE_UNITS = {
    term: unit for unit, own in _SPELLINGS.items() for term in (unit, f"{unit}s", f"{unit}(s)", *own)
}


def years_per(units: Any) -> list[float]:
    """Return the length in years of each unit; NaN for one that is not known."""
    return [YEARS_PER.get(AGE_UNITS.get(unit.lower().removesuffix(".0"), ""), np.nan) for unit in units]


def plausible_ages(ages: Any, notes: list[str], counting: Any = True) -> Any:
    """Return ages with the impossible ones, such as the code 999, made unknown and counted."""
    impossible = (ages < 0) | (ages > MAX_AGE)
    if number := np.count_nonzero(impossible & counting):
        notes.append(f"Took {counted(int(number), 'age')} below 0 or above {MAX_AGE} years as unknown.")
    return np.where(impossible, np.nan, ages)
