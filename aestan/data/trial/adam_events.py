"""The rows of ADAE as events."""

import numpy as np
import pandas as pd

from aestan.arrays import Floats
from aestan.data.table import Table
from aestan.data.trial.adam_columns import Log, recorded, says_yes, subject_rows
from aestan.data.trial.adam_outcomes import OUTCOME_COLUMNS, read_outcomes
from aestan.data.trial.terms import KEYS, NO_BODY_SYSTEM
from aestan.errors import InputError

UNCODED = "(not coded)"

_BODY_SYSTEMS = ("AEBODSYS", "AESOC")
_ONSET_DAYS = ("ASTDY", "AESTDY")
EVENT_COLUMNS = (
    "TRTEMFL",
    "AEOCCUR",
    "AEGRPID",
    "AESEQ",
    "ASTDT",
    *_BODY_SYSTEMS,
    *_ONSET_DAYS,
    *OUTCOME_COLUMNS,
)


def kept_events(listing: Table, people: Table, all_events: bool, log: Log) -> tuple[Table, bool]:
    """Return the rows to count, and whether they are known to be treatment-emergent."""
    if "AEOCCUR" in listing:
        denied = ~listing.flags("AEOCCUR").fillna(True).to_numpy(bool)
        listing = log.drop(listing, denied, "rows_not_occurred", "ADAE rows of events that did not occur")
    before = None
    if all_events:
        log.notes.append("All events are counted, treatment-emergent or not.")
    elif "TRTEMFL" in listing:
        before = ~says_yes(listing, "TRTEMFL")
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


def read_events(listing: Table, people: Table, log: Log) -> tuple[pd.DataFrame, str]:
    """Return one row an event, and whether those are "episodes" or just "rows"."""
    return _episodes(_event_rows(listing, people, log), listing, log)


def _onset(listing: Table, people: Table) -> Floats | None:
    """Return days of onset, counted from 1 at the first dose, or None if none is recorded."""
    if column := recorded(listing, *_ONSET_DAYS):
        return listing.numbers(column).to_numpy()
    if recorded(listing, "ASTDT") and recorded(people, "TRTSDT"):
        return _day(listing, "ASTDT") - _day(people, "TRTSDT")[subject_rows(listing, people)] + 1
    return None


def _day(table: Table, column: str) -> Floats:
    """Return dates as SAS holds them, and as an unformatted column has them: days since 1960."""
    texts = table.text(column).dropna()
    if texts.str.fullmatch(r"\d{1,5}(\.0)?").all():
        return table.numbers(column).to_numpy()
    return ((table.dates(column) - pd.Timestamp("1960-01-01")) / pd.Timedelta(days=1)).to_numpy()


def _event_rows(listing: Table, people: Table, log: Log) -> pd.DataFrame:
    terms = listing.labels("AEDECOD").astype("str")
    log.count(terms.isna(), f"ADAE rows with a blank AEDECOD, kept under the term {UNCODED}")
    rows = pd.DataFrame(
        {
            "subject": subject_rows(listing, people),
            "body_system": NO_BODY_SYSTEM,
            "term": terms.fillna(UNCODED),
        }
    )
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
    if (onset := _onset(listing, people)) is not None:
        log.count(~(onset >= 1), "ADAE rows with no onset, or one before the first dose, placed on day 1")
        rows["onset"] = np.fmax(onset, 1)
    return rows.assign(**read_outcomes(listing, log))


def _episodes(rows: pd.DataFrame, listing: Table, log: Log) -> tuple[pd.DataFrame, str]:
    """Merge the rows of one episode, and say whether episodes could be told."""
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
    if recorded(listing, "AEGRPID"):
        return events, "episodes"
    log.notes.append("ADAE has no episode column (AEGRPID), so rows are counted as events.")
    return events, "rows"
