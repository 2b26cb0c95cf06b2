"""Counts of all events in a trial: by patient, by course, or totalled by arm."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from aestan.arrays import Bools
from aestan.data.table import Source, Table, read_table
from aestan.data.tables.text import header_key, listed
from aestan.errors import InputError, suggest

DAYS_IN = {"days": 1.0, "weeks": 7.0, "months": 365.25 / 12, "years": 365.25}
PATIENT_YEAR = "patient-year"
MOST_EVENTS = 100_000  # of one patient
MOST_COURSE_TYPES = 50
MOST_ARMS = 100
LARGEST_COUNT = 2e9  # Stan's integers end here

ARM_NAMES = ("treatment", "group", "trt", "TRT01A", "TRTA")
SUBJECTS_NAMES = ("patients", "n", "n_subjects", "n_patients")
_ALIASES = {
    "arm": ARM_NAMES,
    "events": ("count", "counts", "n_events", "aes", "n_ae", "ae_count", "adverse_events"),
    "subject": ("patient", "subject_id", "patient_id", "USUBJID", "SUBJID", "participant", "id"),
    "subjects": SUBJECTS_NAMES,
    "course": ("cycle", "course_number", "course_id"),
    "course_type": ("cycle_type",),
    "courses": ("cycles", "n_courses", "n_cycles"),
    "exposure": ("person_time", "time", "follow_up", "duration"),
    **{
        unit: tuple(f"{word}_{unit}" for word in ("person", "patient", "exposure", "follow_up"))
        for unit in DAYS_IN
    },
}
_ALIASES["days"] += ("TRTDUR", "TRTDURD")
_ALIASES["months"] += ("TRTDURM",)
_ALIASES["years"] += ("TRTDURY",)
_UNITS = (*DAYS_IN, "courses")
_UNIT_OF_NAME = {header_key(name): unit for unit in _UNITS for name in (unit, *_ALIASES[unit])}


@dataclass(frozen=True, eq=False)
class EventCounts:
    """Events and exposure, one row for each patient, course or arm.

    Attributes
    ----------
    rows : pandas.DataFrame
        ``arm`` (categories) and ``events``; ``subject`` (a number) or, for totals, ``subjects``; and
        where they are known ``time``, ``courses`` and ``course_type``.
    time_unit : str
        The unit of ``time``.
    notes : tuple of str
        What was set aside or assumed.
    """

    rows: pd.DataFrame = field(repr=False)
    time_unit: str = PATIENT_YEAR
    notes: tuple[str, ...] = ()

    @property
    def arms(self) -> list[str]:
        """The arms, in the order of the tables."""
        return list(self.rows["arm"].cat.categories)

    @property
    def totals_only(self) -> bool:
        """Whether rows are arms, which say nothing of how patients differ."""
        return "subject" not in self.rows


def read_counts(source: Source, *, exposure: str | None = "auto", unit: str | None = None) -> EventCounts:
    """Read a table of events by patient, by course or by arm.

    Parameters
    ----------
    source : path or pandas.DataFrame
        Columns ``arm`` and ``events``. Patients have a ``subject``; their courses a ``course`` or
        ``course_type``; totals have ``subjects``.
    exposure : str or None
        The column of exposure, or None for none. By default ``days``, ``weeks``, ``months``, ``years``
        (with or without ``person_``) or ``exposure``, and ``courses``.
    unit : {"days", "weeks", "months", "years", "courses"}, optional
        The unit of a column whose name does not give it.

    Returns
    -------
    EventCounts
    """
    named = None if exposure == "auto" else exposure
    aliases = {
        name: [each for each in spellings if header_key(each) != header_key(named)]
        for name, spellings in _ALIASES.items()
    }
    required = ("arm", "events")
    optional = [name for name in _ALIASES if name not in required]
    table = read_table(source, required, optional=optional, aliases=aliases)
    events = table.numbers("events", whole=True, minimum=0, blank=False)
    table.refuse("events", events > LARGEST_COUNT, "is more events than can be counted")
    rows = pd.DataFrame({"arm": read_arms(table, "arm"), "events": events.astype("int64")})
    rows = rows.assign(**_who(table, rows))
    time_unit = PATIENT_YEAR
    for column, its_unit in _exposure_columns(table, exposure, unit).items():
        amounts = read_exposure(table, column, rows["events"].to_numpy() > 0)
        if exposure == "auto" and "subject" in rows:
            _refuse_patient_totals(table, column, amounts, rows["subject"])
        if its_unit == "courses":
            rows["courses"] = amounts
        elif its_unit is None:
            rows["time"], time_unit = amounts, f"unit of {column}"
        else:
            rows["time"] = amounts * DAYS_IN[its_unit] / DAYS_IN["years"]
    used = {*_ALIASES, named and table.find(named)}
    unused = [column for column in table.frame if column not in used]
    notes: tuple[str, ...] = (f"Columns that were not used: {listed(unused)}.",) if unused else ()
    if "subject" in rows and "subject" not in table:
        notes += ("There is no column 'subject', so each row is taken as one patient.",)
    return EventCounts(rows.reset_index(drop=True), time_unit, table.notes + notes)


def read_arms(table: Table, column: str) -> pd.Series[str]:
    """Return the arms as categories, refusing a blank."""
    arms = table.labels(column)
    table.refuse(column, arms.isna(), "stands where an arm is needed")
    if arms.nunique() > MOST_ARMS:
        raise InputError(
            f"{table.name}: column {column!r} has {arms.nunique():,} arms; the limit is {MOST_ARMS}."
        )
    return arms


def read_exposure(table: Table, column: str, with_event: Bools) -> pd.Series[float]:
    """Return a column of exposure, refusing a blank, and an event in no time."""
    amounts = table.numbers(column, minimum=0)
    table.refuse(column, amounts.isna(), "stands where exposure is needed. Fill it in, or choose no exposure")
    table.refuse(column, (amounts == 0) & with_event, "is zero exposure, but there are events")
    return amounts


def exposure_unit(column: str, unit: str | None) -> str | None:
    """Return the unit that is given, else the one in the column's name, else None."""
    if unit is not None and unit not in _UNITS:
        raise InputError(
            f"The unit of exposure must be one of {listed(_UNITS)}, got {unit!r}.{suggest(unit, _UNITS)}"
        )
    return unit or _UNIT_OF_NAME.get(header_key(column))


def _who(table: Table, rows: pd.DataFrame) -> dict[str, object]:
    """Return the columns that say whose events a row counts."""
    by_course = "course" in table or "course_type" in table
    if "subject" in table and "subjects" in table:
        raise InputError(f"{table.name} has both a subject's id and a number of subjects. Remove one.")
    if "subject" not in table:
        if by_course:
            raise InputError(f"{table.name} lists courses but has no column 'subject' to say whose they are.")
        if "subjects" in table or not rows["arm"].duplicated().any():
            return _totals(table, rows)
    table.refuse(
        "events", rows["events"] > MOST_EVENTS, f"is over the limit of {MOST_EVENTS:,} for one patient"
    )
    if "subject" not in table:
        return {"subject": np.arange(len(rows))}
    ids = table.text("subject")
    table.refuse("subject", ids.isna(), "stands where a subject is needed")
    table.refuse("subject", rows["arm"] != rows["arm"].groupby(ids).transform("first"), "is in two arms")
    who: dict[str, object] = {"subject": pd.factorize(ids)[0]}
    if not by_course:
        table.refuse("subject", ids.duplicated(), "is repeated. If rows are courses, add a column 'course'")
        return who
    keys = pd.DataFrame(
        {name: table.text(name) for name in ("subject", "course", "course_type") if name in table}
    )
    if "course" in table:
        table.refuse("course", keys.duplicated(), "is repeated for one subject")
    if "course_type" in table:
        who["course_type"] = types = table.labels("course_type")
        table.refuse("course_type", types.isna(), "stands where a course type is needed")
        if types.nunique() > MOST_COURSE_TYPES:
            raise InputError(
                f"{table.name} has {types.nunique():,} course types; the limit is {MOST_COURSE_TYPES}."
            )
    return who | {"courses": 1.0}


def _refuse_patient_totals(
    table: Table, column: str, amounts: pd.Series[float], subject: pd.Series[int]
) -> None:
    """Refuse a patient's whole exposure copied onto each course, as a merge leaves it."""
    header = header_key(table.headers.get(column, column))
    of_patient = header.startswith("trtdur") or (
        column == "courses" and "course" in table and amounts.max() > 1
    )
    if of_patient and amounts.groupby(subject).nunique().max() == 1:
        table.refuse(
            column,
            subject.duplicated(),
            "looks like the patient's total, which adding up the courses would count again. "
            "Remove the column, or name it as the exposure if it is each course's own",
        )


def _totals(table: Table, rows: pd.DataFrame) -> dict[str, object]:
    table.refuse("arm", rows["arm"].duplicated(), "is repeated, but a table of totals has one row an arm")
    if "subjects" not in table:
        return {"subjects": np.nan}
    return {"subjects": table.numbers("subjects", whole=True, minimum=1, blank=False)}


def _exposure_columns(table: Table, exposure: str | None, unit: str | None) -> dict[str, str | None]:
    """Return each column of exposure with its unit, or None where the unit is not known."""
    if exposure is None:
        return {}
    if exposure != "auto":
        return {exposure: exposure_unit(exposure, unit)}
    times = [name for name in (*DAYS_IN, "exposure") if name in table]
    if len(times) > 1:
        raise InputError(f"{table.name} has several columns of time: {listed(times)}. Name the exposure.")
    if unit is not None and times not in (["exposure"], [unit]) and not (unit == "courses" and unit in table):
        raise InputError(f"{table.name}: the unit {unit!r} fits none of its columns. Name the exposure too.")
    own = {name: exposure_unit(name, unit if name == "exposure" else None) for name in (*times, "courses")}
    return {name: its_unit for name, its_unit in own.items() if name in table}
