"""One period of a crossover, or of a trial with an extension."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from aestan.arrays import Bools, Floats
from aestan.data.table import Table
from aestan.data.tables.text import fold, header_key, listed
from aestan.data.trial.adam_columns import Log, first_known, numbers, recorded, says_yes, subject_rows
from aestan.data.trial.dates import FIRST_DOSE, whole_dates
from aestan.errors import InputError

type Choice = int | str | None
MOST_PERIODS = 20
_FORMS = "TRT{0}A TRT{0}AN TRT{0}P TR{0}SDT TR{0}EDT AP{0}SDT AP{0}EDT TR{0}DURD TR{0}DURM TR{0}DURY"
PERIOD_COLUMNS = tuple(
    name for number in range(1, MOST_PERIODS + 1) for name in _FORMS.format(f"{number:02}").split()
)


@dataclass(frozen=True, eq=False)
class Period:
    """The period that is analysed. Arrays have a row for each of its subjects.

    Attributes
    ----------
    number : int or None
        None for the whole trial.
    start, next_start : array
        The dates of its first dose, and of the next period's.
    last : array of bool
        Whether the subject entered no later period, so that the end of the study belongs to this one.
    """

    number: int | None
    start: Floats
    next_start: Floats
    last: Bools

    def named(self, *forms: str) -> list[str]:
        """Return ADaM's names for the period, from forms such as ``TR{}SDT``."""
        return [form.format(f"{self.number:02}") for form in forms] if self.number else []


def select_period(
    people: Table, listing: Table, onsets: pd.DataFrame, choice: Choice, arm: str | None, log: Log
) -> tuple[Table, Table, pd.DataFrame, Period]:
    """Return the subjects and the rows of one period, with onsets counted from its start."""
    first_dose = whole_dates(people, *FIRST_DOSE)
    stated = first_known(listing, ["APERIOD"], numbers)
    arms = _arm_columns(people)
    periods = sorted({1, *arms, *map(int, stated[(stated >= 1) & (stated <= MOST_PERIODS)])})
    number = _chosen(choice, arm, periods)
    if number is None or periods == [1]:
        if periods != [1]:
            log.notes.append(f"The events of all {len(periods)} periods are counted under one arm a subject.")
        return (
            people,
            listing,
            onsets,
            Period(None, first_dose, first_dose * np.nan, np.ones(len(people), bool)),
        )

    subject = subject_rows(listing, people)
    starts = {each: whole_dates(people, f"TR{each:02}SDT", f"AP{each:02}SDT") for each in periods}
    starts[1] = np.where(np.isnan(starts[1]), first_dose, starts[1])
    entered = {
        each: people.column(arms[each]).notna().to_numpy() if each in arms else np.ones(len(people), bool)
        for each in periods
    }
    entered[1] = np.ones(len(people), bool)
    if recorded(listing, "APERIOD"):
        # ADaM leaves it blank before the first dose, and between periods.
        of_row = np.where(np.isnan(stated) & _before_treatment(listing, onsets), 1, stated)
    else:
        offsets = {each: (start - first_dose)[subject] for each, start in starts.items()}
        of_row = _infer_periods(listing, people, onsets, offsets, entered, arms)

    later = [each for each in periods if each > number]
    nothing = np.full(len(people), np.nan)
    inside = entered[number]
    period = Period(
        number,
        starts[number][inside],
        np.fmin.reduce([nothing, *(starts[each] for each in later)])[inside],
        ~np.any([np.zeros(len(people), bool), *(entered[each] for each in later)], axis=0)[inside],
    )
    log.notes.append(f"The trial has periods {listed(periods)}. This is period {number}; --period chooses.")
    if number > 1:
        shift = (starts[number] - first_dose)[subject]
        onsets = onsets.assign(day=onsets["day"] - shift, latest=onsets["latest"] - shift)
    listing.refuse("USUBJID", (of_row == number) & ~inside[subject], f"has no arm in period {number}")
    people = log.drop(
        people, ~inside, "subjects_not_in_period", f"subjects who did not enter period {number}"
    )
    listing = log.drop(listing, of_row != number, "rows_other_period", f"ADAE rows outside period {number}")
    return people, listing, onsets, period


def _arm_columns(people: Table) -> dict[int, str]:
    """Return the column that shows who entered each period: its actual arm, or else its planned one."""
    present = set(map(header_key, people.frame.columns))
    found = {}
    for number in range(1, MOST_PERIODS + 1):
        names = [name for name in (f"TRT{number:02}A", f"TRT{number:02}P") if header_key(name) in present]
        if names and recorded(people, names[0]):
            found[number] = names[0]
    return found


def _chosen(choice: Choice, arm: str | None, periods: list[int]) -> int | None:
    if str(choice).lower() == "all":
        return None
    if isinstance(choice, str) and choice.isdecimal():
        choice = int(choice)
    named = re.fullmatch(r"trt(\d\d)[ap]n?", header_key(arm))
    if choice is None:
        return int(named[1]) if named and int(named[1]) in periods else 1
    if isinstance(choice, bool) or choice not in periods:
        raise InputError(
            f"period must be one of {listed([*periods, 'all'], MOST_PERIODS + 1)}, got {choice!r}."
        )
    if named and int(named[1]) != choice:
        raise InputError(f"{arm} is the arm of period {int(named[1])}, but period {choice} was asked for.")
    return int(choice)


def _before_treatment(listing: Table, onsets: pd.DataFrame) -> Bools:
    return (onsets["latest"] < 1).to_numpy() | (
        onsets["latest"].isna().to_numpy() & ~says_yes(listing, "TRTEMFL") if "TRTEMFL" in listing else False
    )


def _infer_periods(
    listing: Table,
    people: Table,
    onsets: pd.DataFrame,
    offsets: dict[int, Floats],
    entered: dict[int, Bools],
    arms: dict[int, str],
) -> Floats:
    """Return the one period that fits each row's subject, onset and TRTA."""
    subject, day = subject_rows(listing, people), np.fmax(onsets["day"].to_numpy(), 1)
    day[onsets["day"].isna().to_numpy()] = np.nan
    fits = {each: inside[subject] & ~(day <= offsets[each]) for each, inside in entered.items()}
    for each in fits:
        for later in fits.keys() - range(each + 1):
            fits[each] &= ~(day > offsets[later])
    fit = np.array(list(fits.values()))
    if recorded(listing, "TRTA"):
        given = fold(listing.text("TRTA"))
        same = [
            given == fold(people.text(arms[each])).take(subject) if each in arms else given.notna()
            for each in fits
        ]
        fit &= np.array(same) | (fit.sum(axis=0) == 1)
    before = _before_treatment(listing, onsets)
    listing.refuse(
        "USUBJID",
        (fit.sum(axis=0) != 1) & ~before,
        "has an event whose period cannot be told. Give ADAE's APERIOD, or onsets and the periods' first "
        "dates (TR02SDT); or count every period under the first arm with --period all",
    )
    return np.where(before, 1.0, np.array(list(fits))[fit.argmax(axis=0)])
