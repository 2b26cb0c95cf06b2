"""The dates on which a database is looked at."""

import numpy as np
import pandas as pd

from aestan.data.reports.reports import Reports
from aestan.data.table import Table
from aestan.errors import InputError

PERIODS = {"month": "M", "quarter": "Q"}
DEFAULT_LOOKS = 12
MOST_LOOKS = 1_200


def look_dates(
    reports: Reports, every: str, start: str | None, end: str | None
) -> tuple[list[str], list[str]]:
    """Return the last day of each period to look at, after that of the period before them; and notes."""
    first, latest = _span(reports)
    last, notes = pd.Period(latest, PERIODS[every]), []
    if end and pd.Timestamp(end) < last.end_time.normalize():
        last = pd.Period(pd.Timestamp(end) + pd.Timedelta(days=1), PERIODS[every]) - 1
        if _day(last) != end:
            notes.append(f"The end, {end}, is inside a {every}, so the last look is that of {_day(last)}.")
    elif latest < last.end_time.normalize():
        notes.append(f"The latest report is of {latest.date()}, so the last {every} may be incomplete.")
    opening = pd.Period(first, last.freq)
    if last < opening:
        raise InputError(
            f"The first report is of {first.date()}, and no {every} from then on is over by {end}."
        )
    opening = max(opening, pd.Period(start, last.freq) if start else last - (DEFAULT_LOOKS - 1))
    if opening > last:
        raise InputError(f"The start, {start}, is after the last look, {_day(last)}.")
    periods = pd.period_range(opening - 1, last)
    if len(periods) > MOST_LOOKS + 1:
        raise InputError(f"That is {len(periods) - 1:,} looks, and the limit is {MOST_LOOKS:,}. Start later.")
    return [_day(period) for period in periods], notes


def _span(reports: Reports) -> tuple[pd.Timestamp, pd.Timestamp]:
    """Return the days of the first report, and of the latest report or follow-up."""
    table = Table(reports.table, "The table of reports")
    days = table.dates("date").dropna() if "date" in table else ()
    if not len(days):
        raise InputError(
            "Monitoring needs the date of each report, and these reports have none. A year is not enough. "
            "If the table has dates under another name, give --column date=NAME."
        )
    versions = days if reports.history is None else reports.history.spans["since"].dropna()
    every = np.concatenate([days, versions])
    return pd.Timestamp(every.min()).normalize(), pd.Timestamp(every.max()).normalize()


def _day(period: pd.Period) -> str:
    return str(period.end_time.date())
