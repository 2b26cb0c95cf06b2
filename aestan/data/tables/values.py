"""Turning the distinct texts of a column into numbers, dates, flags and sex."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from aestan.arrays import Bools, Floats
from aestan.data.tables.text import arrow_text, fold

PLACEHOLDERS = ("na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", ".", "-", "--", "?")
"""What programs and people write in a cell that has no value."""
MISSING = (*PLACEHOLDERS, "u", "unk", "unknown", "missing", "not available", "not reported", "not specified")
TOTALS = ("total", "totals", "total:", "subtotal", "grand total", "sum")
NO_DATE = np.datetime64("NaT", "s")
SEXES = ("F", "M", "U")
_SEX = {
    **dict.fromkeys(("f", "female", "woman", "women"), 0),
    **dict.fromkeys(("m", "male", "man", "men"), 1),
    **dict.fromkeys((*MISSING, "ns", "o", "other", "x", "i", "t", "p", "intersex", "asku"), 2),
    **dict.fromkeys(("undifferentiated", "non-binary", "nonbinary", "diverse", "not stated"), 2),
    **dict.fromkeys(("not known", "unspecified", "prefer not to say", "transgender"), 2),
}
_FLAG = {
    **dict.fromkeys(("y", "yes", "t", "true", "1", "1.0", "serious"), 1.0),
    **dict.fromkeys(("n", "no", "f", "false", "0", "0.0", "non-serious", "not serious"), 0.0),
    **dict.fromkeys(MISSING, np.nan),
}
_EXPONENT = r"(?:e[+-]?\d+)?"
_POINT = rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:,\d{{3}})+)(?:\.\d*)?|\.\d+){_EXPONENT}"
_COMMA = rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:\.\d{{3}})+)(?:,\d*)?|,\d+){_EXPONENT}"
_SPACED = r"[+-]?\d{1,3}(?:[ ']\d{3})+(?:[.,]\d*)?"
_TIME = r"(?:[t ]\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)? ?(?:[ap]m)? ?(?:z|utc|[+-]\d\d(?::?\d\d)?)?)$"
_DATE_FORMATS = ("%Y-%m-%d", "%d-%b-%Y", "%d-%B-%Y", "%b-%d-%Y", "%B-%d-%Y", "%d%b%Y", "%d-%b-%y")


class UnreadableError(Exception):
    """Values, marked in ``bad``, that cannot be read; the caller knows where they stand."""

    def __init__(self, bad: Any, problem: str) -> None:
        super().__init__(problem)
        self.bad = np.asarray(bad, dtype=bool)


class UnknownCodeError(UnreadableError):
    """Values that are none of a column's known words."""


def _matches(text: pd.Index, pattern: str) -> Bools:
    return np.asarray(text.str.fullmatch(pattern), dtype=bool)


def _number_text(values: pd.Index) -> pd.Index:
    text = fold(values).str.replace("\u2212", "-")
    return text.where(~_matches(text, _SPACED), text.str.replace("[ ']", "", regex=True))


def is_missing(values: pd.Index) -> Bools:
    """Mark the words that stand for a missing value in a column of numbers, dates or flags."""
    return np.asarray(fold(values).isin(MISSING))


def looks_like_flag(values: pd.Index) -> Bools:
    """Mark the words for yes, no and unknown."""
    return np.asarray(fold(values).isin(list(_FLAG)))


def looks_numeric(values: pd.Index) -> Bools:
    """Mark the values that are numbers with either decimal mark."""
    return _matches(_number_text(values), f"(?:{_POINT}|{_COMMA})")


def plain_numbers(cells: pd.Series[Any]) -> Any:
    """Read at once a column of text that holds only plain, unambiguous numbers. Otherwise return None."""
    if not isinstance(cells.dtype, pd.StringDtype):
        return None
    text = arrow_text(pa.array(cells))
    try:
        pc.cast(text[:100], pa.float64())  # Arrow is slow to give up on a whole column of words
        numbers = pc.cast(text, pa.float64())
    except pa.ArrowInvalid:
        return None
    if not pc.all(pc.is_finite(numbers)).as_py():
        return None
    point = pc.find_substring(text, ".")
    decimals = pc.subtract(pc.binary_length(text), point).filter(pc.greater_equal(point, 0))
    if pc.all(pc.equal(decimals, len(".000"))).as_py():  # the points may separate thousands
        return None
    return numbers.to_numpy(zero_copy_only=False, writable=True)


def parse_numbers(values: pd.Index, *, comma_locale: bool = False, whole: bool = False) -> Floats:
    """Read numbers, taking the decimal mark from the column as a whole.

    ``comma_locale`` says that the file comes from a place where 1.234 may mean 1234, and
    ``whole`` that no number has a fraction.
    """
    text = _number_text(values)
    known = ~text.isin(MISSING)
    point, comma = _matches(text, _POINT), _matches(text, _COMMA)
    if (bad := known & ~point & ~comma).any():
        raise UnreadableError(bad, "is not a number")
    only_point, only_comma = point & ~comma, comma & ~point
    if only_point.any() and only_comma.any():
        raise UnreadableError(only_comma, "has a decimal comma where other rows have a point")
    if whole and not only_point.any() and not only_comma.any():
        text = _without_thousands(text, comma_locale)
    if not only_point.any() and not only_comma.any():
        _refuse_ambiguous(text, known, comma_locale)
    if only_comma.any():
        text = text.str.replace(".", "").str.replace(",", ".")
    digits = arrow_text(text.str.replace(",", "").str.removeprefix("+").where(known))
    numbers = np.asarray(pc.cast(digits, pa.float64()).to_numpy(zero_copy_only=False))
    if np.isinf(numbers).any():
        raise UnreadableError(np.isinf(numbers), "is too large")
    return numbers


def _without_thousands(text: pd.Index, comma_locale: bool) -> pd.Index:
    """Drop the marks in whole numbers such as 9,897, unless they could all be decimals such as 2,000."""
    for mark, usual in ((",", not comma_locale), (".", comma_locale)):
        marked = text[text.str.contains(mark, regex=False)]
        if usual or (mark == "," and not marked.str.endswith("000").all()):
            text = text.str.replace(mark, "", regex=False)
    return text


def _refuse_ambiguous(text: pd.Index, known: Bools, comma_locale: bool) -> None:
    """Refuse a column whose every mark could as well separate thousands."""
    commas, points = _matches(text, ".*,.*"), known & _matches(text, r".*\..*")
    # No program writes decimals as 950 in one row and 2.300 in the next.
    padded = _matches(text, r".*\..*0").any() and _matches(text, r"[+-]?\d+").any()
    bad = commas | (points & (comma_locale or padded))
    if bad.any():
        raise UnreadableError(
            bad,
            "is ambiguous: the mark may be a decimal or separate thousands. "
            "Save numbers with a decimal point and no thousands separator",
        )


def parse_dates(values: pd.Index, american: bool = False) -> NDArray[np.datetime64]:
    """Read calendar dates, taking the order of day and month from the column as a whole.

    Where the column does not show it, ``american`` says that the month comes first.
    """
    known = ~is_missing(values)
    text = fold(values).str.replace(_TIME, "", regex=True).str.replace("[ ,./]+", "-", regex=True)
    text = text.str.replace(r"^(\d{4})(\d\d)(\d\d)(?:-0)?$", r"\1-\2-\3", regex=True)
    dates = _day_month_dates(text, american)
    for form in _DATE_FORMATS:
        dates = np.where(np.isnat(dates), dates_as(text, form), dates)
    if (bad := known & np.isnat(dates)).any():
        raise UnreadableError(bad, "is not a date. Write dates as YYYY-MM-DD")
    return dates


def dates_as(text: pd.Index, form: str) -> NDArray[np.datetime64]:
    """Read dates of one known form; anything else is missing."""
    return pd.to_datetime(text, format=form, errors="coerce").to_numpy().astype("datetime64[s]")


def _day_month_dates(text: pd.Index, american: bool) -> NDArray[np.datetime64]:
    day_first, month_first = dates_as(text, "%d-%m-%Y"), dates_as(text, "%m-%d-%Y")
    only_day = ~np.isnat(day_first) & np.isnat(month_first)
    only_month = np.isnat(day_first) & ~np.isnat(month_first)
    if only_day.any() and only_month.any():
        raise UnreadableError(only_day, "has the day first where other rows have the month first")
    if only_day.any():
        return day_first
    if (
        not (american or only_month.any())
        and (bad := ~np.isnat(day_first) & (day_first != month_first)).any()
    ):
        raise UnreadableError(bad, "is ambiguous: day or month may come first. Write dates as YYYY-MM-DD")
    return month_first


def parse_flags(values: pd.Index) -> Floats:
    """Read yes and no as 1 and 0, and unknown as NaN."""
    return _translate(values, _FLAG, "is not yes or no. Write Y/N, True/False or 1/0").astype(float)


def parse_sex(values: pd.Index) -> NDArray[np.int8]:
    """Read sex as positions in ``SEXES``."""
    problem = "is not a sex that can be read. Write F, M or U (unknown or other)"
    return _translate(values, _SEX, problem).astype(np.int8)


def known_sex(word: str) -> str | None:
    """Return F or M if a word means one of them."""
    code = _SEX.get(word.lower(), 2)
    return SEXES[code] if code < 2 else None


def _translate(values: pd.Index, words: dict[str, Any], problem: str) -> NDArray[Any]:
    keys = fold(values)
    if (bad := ~keys.isin(list(words))).any():
        raise UnknownCodeError(bad, problem)
    return np.array([words[key] for key in keys])
