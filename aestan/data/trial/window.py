"""How long each subject was at risk: exposure, or follow-up where events outlast it."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from aestan.arrays import Bools, Floats
from aestan.data.table import Table
from aestan.data.trial.adam_columns import Log, are_many, first_known, numbers, recorded
from aestan.data.trial.counts import DAYS_IN, exposure_unit, read_exposure
from aestan.data.trial.dates import whole_dates
from aestan.data.trial.periods import Period
from aestan.errors import InputError

EXPOSURE, FOLLOW_UP = "exposure", "follow-up"

_DURATIONS = ("TRTDURD", "TRTDUR", "TRTDURM", "TRTDURY")
_LAST_DOSE = ("TRTEDT", "RFXENDTC")
DEATH_DATES = ("DTHDT", "DTHDTC")
_LAST_SEEN = ("EOSDT", "RFPENDTC", "RFENDT", "RFENDTC", *DEATH_DATES, "DCUTDT", "LSTALVDT")
WINDOW_COLUMNS = (*_DURATIONS, *_LAST_DOSE, *_LAST_SEEN, "EOSDY")
_FEWEST_PAST_A_CUT_OFF = 3  # fewer may be slips in TRTEMFL
_MOST_IMPUTED = 0.05  # the share of subjects who may take their arm's median


@dataclass(frozen=True, eq=False)
class Window:
    """Each subject's ``days`` or ``courses`` at risk, if either is known, and what they measure."""

    columns: dict[str, Floats]
    kind: str | None = None


def read_window(
    people: Table,
    arms: pd.Series[str],
    events: pd.DataFrame,
    not_counted: pd.DataFrame,
    period: Period,
    exposure: str | None,
    unit: str | None,
    log: Log,
) -> Window:
    """Return the time at risk. ``exposure`` and ``unit`` are as for `read_adam`.

    ``not_counted`` has the ``subject`` and ``onset`` of the rows that are not treatment-emergent.
    """
    if exposure is None or exposure.lower() == "none":
        return Window({})
    with_event = np.isin(np.arange(len(people)), events["subject"])
    if exposure == "auto":
        column, days = _default_exposure(people, period, unit)
    else:
        column, days = exposure, _duration(people, exposure, unit)
    if not column:
        log.notes.append("ADSL has no exposure (TRTDUR, or dates of dosing), so rates are per patient.")
        return Window({})
    if exposure_unit(column, unit) == "courses":
        return Window({"courses": read_exposure(people, column, with_event).to_numpy()}, EXPOSURE)
    if exposure == "auto" and are_many(late := _late(events, days)):
        reach = _days_after(events, days).max()
        if (_days_after(not_counted, days) > reach).sum() < _FEWEST_PAST_A_CUT_OFF:
            return _follow_up_window(people, arms, events, period, days, late, log)
        # TRTEMFL disregards later events, so nobody was at risk of a counted one for the rest of follow-up.
        days = np.fmax(days, np.fmin(days + reach, _follow_up(people, period)))
        log.notes.append(
            f"{late.sum():,} of {len(late):,} events began after the last dose, and none counts as "
            f"treatment-emergent more than {reach:g} days after it, so time at risk includes those days."
        )

    if (blank := np.isnan(days)).any():
        days = np.where(blank, _follow_up(people, period), days)
        log.count(
            blank & ~np.isnan(days), "Subjects with no exposure, taken as exposed until follow-up ended"
        )
    days = _completed(days, arms, events, EXPOSURE, log)
    people.refuse(
        column, np.isnan(days), "stands where exposure is needed. Fill it in, or choose no exposure"
    )
    people.refuse(column, (days == 0) & with_event, "is zero exposure, but there are events")
    _count_late(events, days, EXPOSURE, log)
    return Window({"days": days}, EXPOSURE)


def _duration(people: Table, column: str, unit: str | None) -> Floats:
    """Return a column of time in days."""
    unit = exposure_unit(re.sub(r"(?i)^TR\d\d", "TRT", column), unit) or "days"
    # Rounded, or a whole day given in years could come back a shade off, and move the last day at risk.
    return (people.numbers(column, minimum=0).to_numpy() * DAYS_IN.get(unit, 1)).round(8)


def _span(people: Table, start: Floats, ends: list[str]) -> Floats:
    """Return the days from a start to the first recorded end, counting both."""
    if np.isnan(start).all():
        return start
    days = whole_dates(people, *ends) - start + 1
    return np.where(days >= 1, days, np.nan)


def _default_exposure(people: Table, period: Period, unit: str | None) -> tuple[str, Floats]:
    """Return the column that exposure chiefly comes from, or "", and its days."""

    def read(durations: list[str], ends: list[str]) -> tuple[str, Floats]:
        column = recorded(people, *durations)
        days = _duration(people, column, unit) if column else np.full(len(people), np.nan)
        if np.isnan(days).any():
            days = np.where(np.isnan(days), _span(people, period.start, ends), days)
        return ("" if np.isnan(days).all() else column or recorded(people, *ends) or ""), days

    whole_column, whole = read(list(_DURATIONS), list(_LAST_DOSE))
    if period.number is None:
        return whole_column, whole
    names = period.named("TR{}DURD", "TR{}DURM", "TR{}DURY"), period.named("TR{}EDT", "AP{}EDT")
    column, days = read(*names)
    if period.number == 1:
        days = np.where(np.isnan(days) & period.last, whole, days)
    days = np.where(np.isnan(days), period.next_start - period.start, days)
    if not column and whole_column and np.isnan(days).any():
        raise InputError(
            f"{people.name}: {whole_column} spans all periods, and period {period.number}'s own exposure is "
            f"not recorded ({names[0][0]}, or {period.named('TR{}SDT')[0]} and {names[1][0]}). "
            "Add it, name its column as the exposure, or choose no exposure."
        )
    return column or whole_column, days


def _follow_up(people: Table, period: Period) -> Floats:
    """Return the days to the end of the study, to death, or to the subject's next period."""
    days = _span(people, period.start, list(_LAST_SEEN))
    if period.number in (None, 1):
        days = np.where(np.isnan(days), first_known(people, ["EOSDY"], numbers), days)
    days = np.where(period.last, days, period.next_start - period.start)
    own = _span(people, period.start, period.named("AP{}EDT"))
    days = np.where(np.isnan(own), days, own)
    lived = _span(people, period.start, list(DEATH_DATES))
    return np.where(lived < days, lived, days)


def _follow_up_window(
    people: Table,
    arms: pd.Series[str],
    events: pd.DataFrame,
    period: Period,
    exposed: Floats,
    late: Bools,
    log: Log,
) -> Window:
    found = f"{late.sum():,} of {len(late):,} events began after the last dose, as in a vaccine trial"
    days, own = _follow_up(people, period), Log()
    completed = _completed(np.where(days < exposed, exposed, days), arms, events, FOLLOW_UP, own)
    if np.isnan(completed).any() or are_many(_late(events, completed)):
        log.notes.append(
            f"{found}, and ADSL has no end of follow-up (EOSDT) that covers them, so rates are per patient."
        )
        return Window({})
    log.notes += [f"{found}, so time at risk runs to the end of follow-up.", *own.notes]
    _count_late(events, completed, FOLLOW_UP, log)
    return Window({"days": completed}, FOLLOW_UP)


def _completed(days: Floats, arms: pd.Series[str], events: pd.DataFrame, kind: str, log: Log) -> Floats:
    """Give the subjects with no time their arm's median, if they are few."""
    blank = np.isnan(days)
    usual = pd.Series(days).groupby(arms.cat.codes.to_numpy()).transform("median").to_numpy()
    if blank.mean() > _MOST_IMPUTED or np.isnan(usual).any():
        return days
    if blank.any() and "onset" in events:
        usual = np.fmax(usual, events.groupby("subject")["onset"].max().reindex(range(len(days))).to_numpy())
    log.count(
        blank, f"Subjects with no {kind} or dates, given their arm's median, or time to their last event"
    )
    return np.where(blank, usual, days)


def _days_after(events: pd.DataFrame, days: Floats) -> pd.Series[float]:
    return events["onset"] - np.ceil(days)[events["subject"]]


def _late(events: pd.DataFrame, days: Floats) -> Bools:
    if "onset" not in events:
        return np.zeros(len(events), bool)
    return (_days_after(events, days) > 0).to_numpy()


def _count_late(events: pd.DataFrame, days: Floats, kind: str, log: Log) -> None:
    log.count(
        _late(events, days), f"Events that began after {kind} ended, left out only where time at risk is used"
    )
