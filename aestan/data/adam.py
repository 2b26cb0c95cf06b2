"""CDISC ADaM: the subjects of ADSL and the adverse events of ADAE."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from aestan.data.table import Source, Table
from aestan.data.text import fold, listed
from aestan.data.trial import Trial
from aestan.data.trial_counts import DAYS_IN, check_unit, read_arms, read_exposure
from aestan.data.trial_files import read_dataset
from aestan.data.trial_terms import KEYS, NO_BODY_SYSTEM
from aestan.errors import InputError

UNCODED = "(not coded)"

# Where a tuple holds several columns, the first that is recorded is used.
_ARMS = ("TRT01A", "ACTARM", "TRTA", "arm")
_EXPOSURES = ("TRTDURD", "TRTDUR")
_STOP_REASONS = ("DCTREAS", "DCSREAS", "DCREASCD", "DCDECOD")
_BODY_SYSTEMS = ("AEBODSYS", "AESOC")
_GRADES = ("ATOXGR", "ATOXGRN", "AETOXGR", "AETOXGRN", "ASEV", "AESEV", "ASEVN", "AESEVN")
_ONSET_DAYS = ("ASTDY", "AESTDY")
_ADSL = ("SAFFL", "TRT01AN", "TRT01P", "TRTSDT", "DSRAEFL", *_ARMS, *_EXPOSURES, *_STOP_REASONS)
_ADAE = (
    *("TRTEMFL", "TRTA", "AEOCCUR", "AEGRPID", "AESEQ", "ASTDT", "AESER", "AESDTH", "AEOUT", "AEACN"),
    *(*_BODY_SYSTEMS, *_GRADES, *_ONSET_DAYS),
)
_GRADE_WORDS = {
    **{"mild": 1, "moderate": 2, "severe": 3, "life threatening": 4, "life-threatening": 4},
    **{"potentially life threatening": 4, "potentially life-threatening": 4, "fatal": 5, "death": 5},
    **{f"{prefix}{grade}": grade for grade in range(6) for prefix in ("", "grade ")},
    **dict.fromkeys(("unknown", "missing", "na", "n/a", "not applicable", "."), np.nan),
}


@dataclass
class _Log:
    """What the reader has to tell the user."""

    notes: list[str] = field(default_factory=list)
    set_aside: dict[str, int] = field(default_factory=dict)

    def count(self, marked: Any, what: str) -> None:
        if number := int(np.sum(marked)):
            self.notes.append(f"{what}: {number:,}.")

    def drop(self, table: Table, marked: Any, key: str, what: str) -> Table:
        self.set_aside[key] = int(np.sum(marked))
        self.count(marked, f"Set aside, {what}")
        return replace(table, frame=table.frame[~np.asarray(marked)])


def read_adam(
    adsl: Source,
    adae: Source,
    *,
    arm: str | None = None,
    exposure: str | None = "auto",
    unit: str = "days",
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
        ADSL's column of exposure, or None for none. By default ``TRTDURD`` or ``TRTDUR``, if there is one.
    unit : {"days", "weeks", "months", "years", "courses"}
        The unit of the exposure.
    all_events : bool
        Keep the events that are not treatment-emergent too.
    encoding : str, optional
        The text encoding of SAS files, if it is not UTF-8 and the file does not say.

    Returns
    -------
    Trial
    """
    named = [column for column in (arm, exposure) if column not in (None, "auto")]
    people = read_dataset(adsl, ["USUBJID"], [*_ADSL, *map(str, named)], {}, "ADSL", encoding)
    listing = read_dataset(adae, ["USUBJID", "AEDECOD"], _ADAE, {}, "ADAE", encoding)
    log = _Log([*people.notes, *listing.notes])

    people, listing = _safety_population(people, listing, log)
    subjects = pd.DataFrame({"subject": people.text("USUBJID"), "arm": _arms(people, arm, log)})
    subjects = subjects.reset_index(drop=True)
    listing, emergent_only = _kept_events(listing, people, all_events, log)
    events, counted = _episodes(_event_rows(listing, people, log), listing, log)
    events["arm"] = subjects["arm"].array.take(events["subject"].to_numpy())
    if arm is None:
        _refuse_crossover(listing, people, subjects["arm"])

    column = _recorded(people, _EXPOSURES) if exposure == "auto" else exposure
    if column is not None:
        amounts = read_exposure(people, column, np.bincount(events["subject"], minlength=len(subjects)))
        name = "courses" if check_unit(unit) == "courses" else "days"
        subjects[name] = amounts.to_numpy() * DAYS_IN.get(unit, 1)
    elif exposure == "auto":
        log.notes.append("ADSL has no exposure (TRTDUR), so rates are per patient.")
    if (stopped := _stopped_subjects(people)) is not None:
        subjects["stopped"] = stopped
    trial = Trial(subjects, events, counted, emergent_only, log.set_aside)
    if trial.timed and (late := len(events) - len(trial.during_exposure())):
        log.count(late, "Events that began after exposure ended, left out only where time at risk is used")
        if late > len(events) / 5:
            log.notes.append(
                f"{column} is not how long subjects were watched: name that column as the exposure."
            )
    return replace(trial, notes=tuple(log.notes))


def _recorded(table: Table, columns: tuple[str, ...]) -> str | None:
    """Return the first of the columns that holds anything."""
    return next((name for name in columns if name in table and table.column(name).notna().any()), None)


def _yes(table: Table, column: str) -> Any:
    """ADaM leaves a flag blank for no."""
    return table.flags(column).fillna(False).to_numpy(bool)


def _matches(table: Table, column: str, pattern: str) -> Any:
    return table.text(column).str.fullmatch(pattern, case=False).to_numpy(bool)


def _positions(listing: Table, people: Table) -> Any:
    """Return the row of ADSL for each row of ADAE, or -1."""
    return pd.Index(people.text("USUBJID")).get_indexer(pd.Index(listing.text("USUBJID")))


def _safety_population(people: Table, listing: Table, log: _Log) -> tuple[Table, Table]:
    ids = people.text("USUBJID")
    people.refuse("USUBJID", ids.isna(), "stands where a subject is needed")
    people.refuse("USUBJID", ids.duplicated(), "is repeated, but ADSL has one row a subject")
    listing.refuse("USUBJID", _positions(listing, people) < 0, f"is not in {people.name}")
    if "SAFFL" not in people:
        log.notes.append("ADSL has no SAFFL, so every subject is taken as in the safety population.")
        return people, listing
    people = log.drop(
        people, ~_yes(people, "SAFFL"), "subjects_not_safety", "subjects outside the safety population"
    )
    if not len(people):
        raise InputError(f"{people.name}: no subject has SAFFL = Y, so the safety population is empty.")
    outside = _positions(listing, people) < 0
    return people, log.drop(listing, outside, "rows_not_safety", "ADAE rows of those subjects")


def _arms(people: Table, named: str | None, log: _Log) -> "pd.Series[str]":
    column = named or _recorded(people, _ARMS)
    # ADaM's ARM is the planned one; only a table with no other is taken at its word.
    if column is None or (named is None and column == "arm" and "TRT01P" in people):
        raise InputError(
            f"{people.name} has no actual arm ({listed(_ARMS[:3])}). Name the column of arms to use."
        )
    if named is None and column == "arm":
        log.notes.append("ADSL has no TRT01A, so its column ARM is taken as the arm actually received.")
    arms = read_arms(people, column)
    if column == "TRT01A" and _recorded(people, ("TRT01AN",)):
        order = people.numbers("TRT01AN").groupby(arms).min().sort_values(kind="stable")
        return arms.cat.reorder_categories(list(order.index))
    return arms


def _refuse_crossover(listing: Table, people: Table, arms: "pd.Series[str]") -> None:
    if _recorded(listing, ("TRTA",)):
        given = listing.labels("TRTA").cat
        arm_of_label = np.append(fold(arms.cat.categories).get_indexer(fold(given.categories)), -1)
        at_event = arm_of_label[given.codes]
        listing.refuse(
            "TRTA",
            (at_event >= 0) & (at_event != arms.cat.codes.to_numpy()[_positions(listing, people)]),
            "is not the subject's arm in ADSL. Analyse one period of a crossover at a time, "
            "or name ADSL's column of arms to count every event under it",
        )


def _kept_events(listing: Table, people: Table, all_events: bool, log: _Log) -> tuple[Table, bool]:
    """Return the rows to count, and whether they are known to be treatment-emergent."""
    if "AEOCCUR" in listing:
        denied = ~listing.flags("AEOCCUR").fillna(True).to_numpy(bool)
        listing = log.drop(listing, denied, "rows_not_occurred", "ADAE rows of events that did not occur")
    before = None
    if all_events:
        log.notes.append("All events are counted, treatment-emergent or not.")
    elif "TRTEMFL" in listing:
        before = ~_yes(listing, "TRTEMFL")
    elif (onset := _onset(listing, people)) is not None:
        log.notes.append(
            "ADAE has no TRTEMFL, so an event is treatment-emergent unless it began before day 1."
        )
        before = onset < 1
    else:
        log.notes.append("ADAE has neither TRTEMFL nor onsets, so all events are counted.")
    if before is not None:
        listing = log.drop(listing, before, "rows_not_emergent", "ADAE rows that are not treatment-emergent")
    if not len(listing):
        raise InputError(f"{listing.name}: no event is left after TRTEMFL and SAFFL. {' '.join(log.notes)}")
    return listing, before is not None


def _onset(listing: Table, people: Table) -> Any:
    """Return days of onset, counted from 1 at the first dose, or None if none is recorded."""
    if column := _recorded(listing, _ONSET_DAYS):
        return listing.numbers(column).to_numpy()
    if _recorded(listing, ("ASTDT",)) and _recorded(people, ("TRTSDT",)):
        return _day(listing, "ASTDT") - _day(people, "TRTSDT")[_positions(listing, people)] + 1
    return None


def _day(table: Table, column: str) -> Any:
    """Return dates as SAS holds them, and as an unformatted column has them: days since 1960."""
    texts = table.text(column).dropna()
    if texts.str.fullmatch(r"\d{1,5}").all():
        return table.numbers(column).to_numpy()
    return ((table.dates(column) - pd.Timestamp("1960-01-01")) / pd.Timedelta(days=1)).to_numpy()


def _event_rows(listing: Table, people: Table, log: _Log) -> pd.DataFrame:
    terms = listing.labels("AEDECOD").astype("str")
    log.count(terms.isna(), f"ADAE rows with a blank AEDECOD, kept under the term {UNCODED}")
    rows = pd.DataFrame(
        {"subject": _positions(listing, people), "body_system": NO_BODY_SYSTEM, "term": terms}
    )
    rows["term"] = terms.fillna(UNCODED)
    if column := _recorded(listing, _BODY_SYSTEMS):
        systems = listing.labels(column).astype("str")
        # A blank takes the body system that the term has elsewhere, so that its count is not split.
        rows["body_system"] = systems.fillna(systems.groupby(terms).transform("first")).fillna(NO_BODY_SYSTEM)
        log.count(systems.isna(), f"ADAE rows with a blank {column}")
        log.count(
            rows.groupby(terms)["body_system"].nunique() > 1, "Terms counted under several body systems"
        )
    else:
        log.notes.append("ADAE has no AEBODSYS or AESOC, so all terms share one body system.")
    if (onset := _onset(listing, people)) is not None:
        log.count(~(onset >= 1), "ADAE rows with no onset, or one before the first dose, placed on day 1")
        rows["onset"] = np.fmax(onset, 1)
    return rows.assign(**_outcomes(listing, log))


def _outcomes(listing: Table, log: _Log) -> dict[str, Any]:
    """Return the grade and flags that are recorded. One that is not is left out, never taken as no."""
    found: dict[str, Any] = {}
    deaths = []
    if (grade := _grades(listing)) is not None:
        log.count(np.isnan(grade), "ADAE rows with no grade, not counted as severe")
        found["grade"] = grade
        deaths += [grade == 5] if (grade == 5).any() else []
    if _recorded(listing, ("AESER",)):
        found["serious"] = _yes(listing, "AESER")
    if _recorded(listing, ("AESDTH",)):
        deaths.append(_yes(listing, "AESDTH"))
    if _recorded(listing, ("AEOUT",)):
        deaths.append(_matches(listing, "AEOUT", "fatal|death.*|died"))
    if deaths:
        found["fatal"] = np.any(deaths, axis=0)
    if _recorded(listing, ("AEACN",)):
        stopped = _matches(listing, "AEACN", r"(.* )?(withdrawn|discontinued)( permanently)?")
        found["stopped"] = stopped & ~_matches(listing, "AEACN", r".*\b(not|temporarily)\b.*")
    return found


def _grades(listing: Table) -> Any:
    """Return each row's grade from the first column that gives it one, or None."""
    grades = np.full(len(listing), np.nan)
    for column in _GRADES:
        if np.isnan(grades).any() and _recorded(listing, (column,)):
            labels = listing.labels(column).cat
            known = np.array([*(_GRADE_WORDS.get(word, -1) for word in fold(labels.categories)), np.nan])
            own = known[labels.codes]
            listing.refuse(
                column, (own < 0) & np.isnan(grades), "is not a grade: 1 to 5, or mild, moderate or severe"
            )
            grades = np.where(np.isnan(grades), own, grades)
    return None if np.isnan(grades).all() else grades


def _episodes(rows: pd.DataFrame, listing: Table, log: _Log) -> tuple[pd.DataFrame, str]:
    """Merge the rows of one episode, and say whether episodes could be told."""
    episode = pd.Series(np.arange(len(rows)), rows.index)
    for kind, column in enumerate(("AESEQ", "AEGRPID"), start=1):
        if column in listing:
            codes = pd.factorize(listing.text(column))[0]
            episode = episode.where(codes < 0, codes + kind * len(rows))
    how = {name: "min" if name == "onset" else "max" for name in rows.columns.difference(["subject", *KEYS])}
    grouped = rows.assign(episode=episode, size=1).groupby(["subject", *KEYS, "episode"])
    events = grouped.agg(how | {"size": "sum"}).reset_index().drop(columns=["episode", "size"])
    log.set_aside["rows_merged"] = len(rows) - len(events)
    log.count(len(rows) - len(events), "ADAE rows merged into another with the same AEGRPID or AESEQ")
    if _recorded(listing, ("AEGRPID",)):
        return events, "episodes"
    log.notes.append("ADAE has no episode column (AEGRPID), so rows are counted as events.")
    return events, "rows"


def _stopped_subjects(people: Table) -> Any:
    if _recorded(people, ("DSRAEFL",)):
        return _yes(people, "DSRAEFL")
    column = _recorded(people, _STOP_REASONS)
    return None if column is None else _matches(people, column, r"adverse events?\b.*")
