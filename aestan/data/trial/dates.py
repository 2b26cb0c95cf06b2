"""Dates of ADaM and SDTM, as SAS holds them: days since 1960."""

from dataclasses import replace

import numpy as np
import pandas as pd

from aestan.arrays import Floats
from aestan.data.table import Table
from aestan.data.trial.adam_columns import first_known, numbers, recorded, subject_rows

FIRST_DOSE = ("TRTSDT", "TR01SDT", "RFXSTDTC", "RFSTDTC")
_ONSET_DATES = ("ASTDT", "AESTDTC")
_END_DATES = ("AENDT", "AEENDTC")
ONSET_DAYS = ("ASTDY", "AESTDY")
EVENT_DATES = (*_ONSET_DATES, *_END_DATES, *ONSET_DAYS)

_EPOCH = pd.Timestamp("1960-01-01")
_SAS_NUMBER = r"\d{1,5}(\.0)?"
# A spreadsheet counts days from 1899. This number is 1990 there, and to SAS it would be 2050.
_FIRST_EXCEL_DAY, _EXCEL_DAYS_AT_EPOCH = 32_874, 21_916
# ISO 8601 as SDTM cuts it short: 2014, 2014-03, and 2014---15 for an unknown month.
_PARTIAL = r"^(?P<year>\d{4})(?:-(?P<month>0[1-9]|1[0-2])-{0,2}|---\d\d|-{1,4})?$"


def whole_dates(table: Table, *columns: str) -> Floats:
    """Return each row's date from the first column that gives a whole one."""
    return first_known(table, columns, _whole_dates)


def read_onsets(listing: Table, people: Table) -> pd.DataFrame:
    """Return when each row of ADAE began, in days that count the first dose as 1.

    ``day`` is the earliest that the record allows, or NaN, and ``latest`` the last. ``partial`` marks a date
    without its day, and ``moved`` a recorded day that its date overruled.
    """
    dosed = whole_dates(people, *FIRST_DOSE)[subject_rows(listing, people)]
    origin = np.where(np.isnan(dosed), whole_dates(listing, "TRTSDT"), dosed) - 1
    stated = first_known(listing, ONSET_DAYS, numbers)
    dated = earliest = latest = ended = np.full(len(listing), np.nan)
    if not np.isnan(origin).all():
        dated = whole_dates(listing, *_ONSET_DATES) - origin
        if recorded(listing, "AESTDTC"):
            earliest, latest = (bound - origin for bound in _partial_dates(listing.text("AESTDTC")))
        if "TRTEMFL" not in listing:
            ended = whole_dates(listing, *_END_DATES) - origin
    exact = np.where(np.isnan(dated), stated, dated)
    vague = np.isnan(exact)
    columns = {
        "day": np.where(vague, earliest, exact),
        "latest": np.where(vague, np.fmin(latest, ended), exact),
        "partial": vague & ~np.isnan(earliest),
        # Days before the first dose skip 0, and are all alike here.
        "moved": np.abs(np.maximum(dated, 0) - np.maximum(stated, 0)) >= 1,
    }
    return pd.DataFrame(columns, listing.frame.index)


def _whole_dates(table: Table, column: str) -> Floats:
    if not pd.api.types.is_datetime64_any_dtype(table.column(column).dtype):
        text = table.text(column)
        if column.endswith("DTC"):
            text = _without_time(text)
            table = replace(table, frame=text.mask(text.str.match(_PARTIAL)).to_frame(column))
        elif text.dropna().str.fullmatch(_SAS_NUMBER).all():
            days = numbers(table, column)
            return days - _EXCEL_DAYS_AT_EPOCH * (days >= _FIRST_EXCEL_DAY)
    return _days(table.dates(column))


def _partial_dates(text: pd.Series[str]) -> tuple[Floats, Floats]:
    """Return the first and last day of a date that gives only its year, or its year and month."""
    parts = _without_time(text).str.extract(_PARTIAL)
    first, last = (
        pd.to_datetime(parts["year"] + "-" + parts["month"].fillna(month), format="%Y-%m", errors="coerce")
        for month in ("01", "12")
    )
    return _days(first), _days(last) + last.dt.days_in_month.to_numpy(float) - 1


def _without_time(text: pd.Series[str]) -> pd.Series[str]:
    return text.str.replace(r"^(\d{4}[-\d]*)T.*", r"\1", regex=True)


def _days(dates: pd.Series[pd.Timestamp]) -> Floats:
    return ((dates - _EPOCH) / pd.Timedelta(days=1)).to_numpy(float)
