"""CDISC ADaM: the subjects of ADSL, with the adverse events of ADAE."""

from dataclasses import replace

import numpy as np
import pandas as pd

from aestan.data.table import Source, Table
from aestan.data.tables.text import fold, listed
from aestan.data.trial.adam_columns import Log, recorded, says_yes, subject_rows, without_placeholders
from aestan.data.trial.adam_events import EVENT_COLUMNS, kept_events, read_events
from aestan.data.trial.adam_outcomes import STOP_COLUMNS, stopped_subjects
from aestan.data.trial.counts import DAYS_IN, exposure_unit, read_arms, read_exposure
from aestan.data.trial.files import read_dataset
from aestan.data.trial.trial import Trial
from aestan.errors import InputError

# Of each, the first that is recorded is used.
_ACTUAL_ARMS = ("TRT01A", "ACTARM", "TRTA")
_ARMS = (*_ACTUAL_ARMS, "arm")
_EXPOSURES = ("TRTDURD", "TRTDUR", "TRTDURM", "TRTDURY")
_SUBJECT_COLUMNS = ("SAFFL", "TRT01AN", "TRT01P", "TRTSDT", *_EXPOSURES, *STOP_COLUMNS)
_MOSTLY_WATCHED = 0.2  # the share of events that may begin after exposure without a second note


def read_adam(
    adsl: Source,
    adae: Source,
    *,
    arm: str | None = None,
    exposure: str | None = "auto",
    unit: str | None = None,
    all_events: bool = False,
    encoding: str | None = None,
) -> Trial:
    """Read a trial's safety population and adverse events.

    Every subject of the safety population stays, with or without an event. Rows of one subject and term that
    share an ``AEGRPID`` are one episode, at its worst grade.

    Parameters
    ----------
    adsl, adae : path or pandas.DataFrame
        XPT, SAS7BDAT, delimited text, Parquet or a workbook.
    arm : str, optional
        ADSL's column of arms. By default the actual one: ``TRT01A``, ``ACTARM`` or ``TRTA``.
    exposure : str or None
        ADSL's column of exposure, or None for none. By default ``TRTDUR`` or a relative, if there is one.
    unit : {"days", "weeks", "months", "years", "courses"}, optional
        The unit of the exposure. By default the one that its name gives, as ``TRTDURY`` does, else days.
    all_events : bool
        Keep the events that are not treatment-emergent too.
    encoding : str, optional
        The text encoding of SAS files, if it is not UTF-8 and the file does not say.

    Returns
    -------
    Trial
    """
    named = [column for column in (arm, exposure) if column is not None and column != "auto"]
    people = read_dataset(adsl, ["USUBJID"], [*_ARMS, *_SUBJECT_COLUMNS, *named], "ADSL", encoding)
    listing = read_dataset(adae, ["USUBJID", "AEDECOD"], ["TRTA", *EVENT_COLUMNS], "ADAE", encoding)
    people = without_placeholders(people, _SUBJECT_COLUMNS)
    listing = without_placeholders(listing, EVENT_COLUMNS)
    log = Log([*people.notes, *listing.notes])

    people, listing = _safety_population(people, listing, log)
    subjects = pd.DataFrame({"subject": people.text("USUBJID"), "arm": _arms(people, arm, log)})
    subjects = subjects.reset_index(drop=True)
    listing, emergent_only = kept_events(listing, people, all_events, log)
    if arm is None:
        _refuse_crossover(listing, people, subjects["arm"])
    events, counted = read_events(listing, people, log)
    events["arm"] = subjects["arm"].array.take(events["subject"].to_numpy())

    column = recorded(people, *_EXPOSURES) if exposure == "auto" else exposure
    if column is not None:
        amounts = read_exposure(people, column, subjects.index.isin(events["subject"])).to_numpy()
        unit = exposure_unit(column, unit) or "days"
        # Rounded, or a whole day given in years could come back a shade off, and move the last day at risk.
        subjects["courses" if unit == "courses" else "days"] = (amounts * DAYS_IN.get(unit, 1)).round(8)
    elif exposure == "auto":
        log.notes.append("ADSL has no exposure (TRTDUR), so rates are per patient.")
    if (stopped := stopped_subjects(people, log)) is not None:
        subjects["stopped"] = stopped
    trial = Trial(subjects, events, counted, emergent_only, log.set_aside)
    if trial.timed:
        late = len(events) - len(trial.during_exposure())
        log.count(late, "Events that began after exposure ended, left out only where time at risk is used")
        if late > _MOSTLY_WATCHED * len(events):
            log.notes.append(
                f"{column} is not how long subjects were watched: name the column that is as the exposure."
            )
    return replace(trial, notes=tuple(log.notes))


def _safety_population(people: Table, listing: Table, log: Log) -> tuple[Table, Table]:
    ids = people.text("USUBJID")
    people.refuse("USUBJID", ids.isna(), "stands where a subject is needed")
    people.refuse("USUBJID", ids.duplicated(), "is repeated, but ADSL has one row a subject")
    listing.refuse("USUBJID", subject_rows(listing, people) < 0, f"is not in {people.name}")
    if "SAFFL" not in people:
        log.notes.append("ADSL has no SAFFL, so every subject is taken as in the safety population.")
        return people, listing
    people = log.drop(
        people, ~says_yes(people, "SAFFL"), "subjects_not_safety", "subjects outside the safety population"
    )
    if not len(people):
        raise InputError(f"{people.name}: no subject has SAFFL = Y, so the safety population is empty.")
    outside = subject_rows(listing, people) < 0
    return people, log.drop(listing, outside, "rows_not_safety", "ADAE rows of those subjects")


def _arms(people: Table, named: str | None, log: Log) -> "pd.Series[str]":
    column = named or recorded(people, *_ARMS)
    # ADaM's ARM is the planned one; only a table with no other is taken at its word.
    if column is None or (named is None and column == "arm" and "TRT01P" in people):
        raise InputError(
            f"{people.name} has no actual arm ({listed(_ACTUAL_ARMS)}). Name the column of arms to use."
        )
    if named is None and column == "arm":
        log.notes.append("ADSL has no TRT01A, so its column ARM is taken as the arm actually received.")
    arms = read_arms(people, column)
    if column == "TRT01A" and recorded(people, "TRT01AN"):
        order = people.numbers("TRT01AN").groupby(arms).min().sort_values(kind="stable")
        return arms.cat.reorder_categories(list(order.index))
    return arms


def _refuse_crossover(listing: Table, people: Table, arms: "pd.Series[str]") -> None:
    if recorded(listing, "TRTA"):
        given = listing.labels("TRTA").cat
        arm_of_label = np.append(fold(arms.cat.categories).get_indexer(fold(given.categories)), -1)
        at_event = arm_of_label[given.codes]
        listing.refuse(
            "TRTA",
            (at_event >= 0) & (at_event != arms.cat.codes.to_numpy()[subject_rows(listing, people)]),
            "is not the subject's arm in ADSL. Analyse one period of a crossover at a time, "
            "or name ADSL's column of arms to count every event under it",
        )
