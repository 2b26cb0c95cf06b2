"""The rows of ADAE as events."""

import numpy as np
import pandas as pd

from aestan.arrays import Bools, Ints
from aestan.data.table import Table
from aestan.data.trial.adam_columns import Log, are_many, recorded, says_yes, subject_rows
from aestan.data.trial.adam_outcomes import DESCRIPTIONS, OUTCOME_COLUMNS, read_outcomes
from aestan.data.trial.dates import EVENT_DATES
from aestan.data.trial.terms import KEYS, NO_BODY_SYSTEM
from aestan.errors import InputError

UNCODED = "(not coded)"

_BODY_SYSTEMS = ("AEBODSYS", "AESOC")
_OF_AN_EVENT = ("AEDECOD", "AETERM", "AELLT", "AEGRPID", "AESEQ", "AESPID", *_BODY_SYSTEMS, *EVENT_DATES)
EVENT_COLUMNS = ("TRTEMFL", "AEOCCUR", "APERIOD", "TRTA", "TRTSDT", *_OF_AN_EVENT, *OUTCOME_COLUMNS)


def without_empty_rows(listing: Table, log: Log) -> Table:
    """Set aside the rows that a left join of ADSL with ADAE gives the subjects who had no event."""
    filled = np.zeros(len(listing), bool)
    for column in filter(listing.find, (*_OF_AN_EVENT, *DESCRIPTIONS)):
        filled |= listing.column(column).notna().to_numpy()
    for flag in filter(listing.find, ("AESER", "AESDTH")):
        filled |= says_yes(listing, flag)
    ids = listing.text("USUBJID")
    empty = ~ids.isin(ids[filled]).to_numpy()
    if not recorded(listing, "AEDECOD"):
        raise InputError(f"{listing.name}: column 'AEDECOD' has no term in any row.")
    return log.drop(listing, empty, "rows_no_event", "ADAE rows that hold a subject but no event")


def kept_events(listing: Table, onsets: pd.DataFrame, all_events: bool, log: Log) -> tuple[Table, bool]:
    """Return the rows to count, and whether they are known to be treatment-emergent."""
    if "AEOCCUR" in listing:
        denied = ~listing.flags("AEOCCUR").fillna(True).to_numpy(bool)
        listing = log.drop(listing, denied, "rows_not_occurred", "ADAE rows of events that did not occur")
    before, latest = None, onsets["latest"][listing.frame.index].to_numpy()
    if all_events:
        log.notes.append("All events are counted, treatment-emergent or not.")
    elif "TRTEMFL" in listing:
        before = ~says_yes(listing, "TRTEMFL")
    elif not np.isnan(latest).all():
        log.notes.append(
            "ADAE has no TRTEMFL, so an event is treatment-emergent unless it began before day 1."
        )
        before = latest < 1
    else:
        log.notes.append("ADAE has neither TRTEMFL nor onsets, so all events are counted.")
    if before is not None:
        listing = log.drop(listing, before, "rows_not_emergent", "ADAE rows that are not treatment-emergent")
    if not len(listing):
        raise InputError(f"{listing.name}: no event is left to count. {' '.join(log.notes)}")
    return listing, before is not None


def read_events(
    listing: Table, people: Table, onsets: pd.DataFrame, log: Log
) -> tuple[pd.DataFrame, Ints, str]:
    """Return one row an event; the event of each row of ADAE; and whether events are "episodes" or "rows"."""
    rows = _terms(listing, log).assign(**_onsets(onsets.loc[listing.frame.index], log))
    rows.insert(0, "subject", subject_rows(listing, people))
    events, event_of_row = _episodes(rows.assign(**read_outcomes(listing, log)), listing, log)
    if recorded(listing, "AEGRPID"):
        counted = "episodes"
    else:
        counted = "rows"
        log.notes.append("ADAE has no episode column (AEGRPID), so rows are counted as events.")
    if "onset" in events:
        dated = np.bincount(event_of_row, onsets["day"][listing.frame.index] >= 1) > 0
        repeats: Bools = (
            events[dated & (events["term"] != UNCODED)].duplicated(["subject", *KEYS, "onset"]).to_numpy()
        )
        log.count(repeats, "Events that repeat a subject, term and onset, each counted as recorded")
    return events, event_of_row, counted


def _terms(listing: Table, log: Log) -> pd.DataFrame:
    terms = listing.labels("AEDECOD").astype("str")
    log.count(terms.isna(), f"ADAE rows with a blank AEDECOD, kept under the term {UNCODED}")
    rows = pd.DataFrame({"body_system": NO_BODY_SYSTEM, "term": terms.fillna(UNCODED)})
    if column := recorded(listing, *_BODY_SYSTEMS):
        systems = listing.labels(column).astype("str")
        # A blank takes the body system that the term has elsewhere, so that its count is not split.
        rows["body_system"] = systems.fillna(systems.groupby(terms).transform("first")).fillna(NO_BODY_SYSTEM)
        log.count(systems.isna(), f"ADAE rows with a blank {column}")
        log.count(
            rows.groupby(terms)["body_system"].nunique() > 1, "Terms counted under several body systems"
        )
    else:
        log.notes.append("ADAE has no AEBODSYS or AESOC, so all terms share one body system.")
    return rows


def _onsets(onsets: pd.DataFrame, log: Log) -> dict[str, pd.Series[float]]:
    day = onsets["day"]
    if day.isna().all():
        return {}
    if are_many(blank := day.isna().to_numpy()):
        log.notes.append(f"{blank.sum():,} of {len(day):,} ADAE rows have no onset, so onsets are not used.")
        return {}
    log.count(onsets["moved"], "ADAE rows whose day of onset disagrees with their date, which is used")
    log.count(onsets["partial"], "ADAE rows with a partial date of onset, placed on its first treated day")
    log.count(
        ~(day >= 1) & ~onsets["partial"],
        "ADAE rows with no onset, or one before the first dose, placed on day 1",
    )
    return {"onset": day.fillna(1).clip(lower=1)}


def _episodes(rows: pd.DataFrame, listing: Table, log: Log) -> tuple[pd.DataFrame, Ints]:
    """Merge the rows of one episode."""
    episode = pd.Series(np.arange(len(rows)), rows.index)
    for kind, column in enumerate(("AESEQ", "AEGRPID"), start=1):
        if column in listing:
            codes = pd.factorize(listing.text(column))[0]
            episode = episode.where(codes < 0, codes + kind * len(rows))
    how = {name: "min" if name == "onset" else "max" for name in rows.columns.difference(["subject", *KEYS])}
    grouped = rows.assign(episode=episode).groupby(["subject", *KEYS, "episode"])
    events = (grouped.agg(how) if how else grouped.first()).reset_index().drop(columns="episode")
    log.set_aside["rows_merged"] = len(rows) - len(events)
    log.count(len(rows) - len(events), "ADAE rows merged into another with the same AEGRPID or AESEQ")
    return events, grouped.ngroup().to_numpy()
