"""CDISC ADaM and SDTM: the subjects of ADSL or DM, with the adverse events of ADAE or AE."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from aestan.data.codes import ValueMap, ValueMapSource
from aestan.data.table import Source, Table
from aestan.data.trial.adam_columns import Log, subject_rows, without_placeholders
from aestan.data.trial.adam_events import EVENT_COLUMNS, kept_events, read_events, without_empty_rows
from aestan.data.trial.adam_outcomes import DISPOSITION_COLUMNS, read_disposition
from aestan.data.trial.dates import FIRST_DOSE, read_onsets
from aestan.data.trial.files import read_dataset
from aestan.data.trial.groups import GroupSource, group_sources, read_event_groups
from aestan.data.trial.periods import PERIOD_COLUMNS, Choice, select_period
from aestan.data.trial.population import (
    POPULATION_COLUMNS,
    refuse_other_treatment,
    safety_population,
    subject_arms,
)
from aestan.data.trial.trial import Trial
from aestan.data.trial.window import WINDOW_COLUMNS, read_window

_SUBJECT_COLUMNS = (*POPULATION_COLUMNS, *FIRST_DOSE, *WINDOW_COLUMNS, *DISPOSITION_COLUMNS)


def read_adam(
    adsl: Source,
    adae: Source,
    *,
    arm: str | None = None,
    exposure: str | None = "auto",
    unit: str | None = None,
    all_events: bool = False,
    encoding: str | None = None,
    period: Choice = None,
    value_map: ValueMapSource | None = None,
    group: GroupSource | Sequence[GroupSource] | None = None,
    columns: str | Sequence[str] = (),
) -> Trial:
    """Read a trial's safety population and adverse events.

    Every subject of the safety population stays, with or without an event. Rows of one subject and term that
    share an ``AEGRPID`` are one episode, at its worst grade.

    Parameters
    ----------
    adsl, adae : path or pandas.DataFrame
        ADSL and ADAE, or SDTM's DM and AE: XPT, SAS7BDAT, Dataset-JSON, delimited text, Parquet or a workbook.
    arm : str, optional
        ADSL's column of arms. By default the period's actual one: ``TRT01A``, ``ACTARM`` or ``TRTA``.
    exposure : str or None
        ADSL's column of time at risk, or None for none. By default the days of dosing; or of follow-up, where
        many events begin after the last dose.
    unit : {"days", "weeks", "months", "years", "courses"}, optional
        The unit of the exposure. By default the one that its name gives, as ``TRTDURY`` does, else days.
    all_events : bool
        Keep the events that are not treatment-emergent too.
    encoding : str, optional
        The files' text encoding, to overrule the one that is found.
    period : int or "all", optional
        The period of a crossover or an extension. By default the first.
    value_map : path, pandas.DataFrame or mapping, optional
        Standard terms for the sponsor's own values: a table of ``column``, ``value`` and ``term``, or a
        mapping such as ``{"AEOUT": {"Died": "FATAL"}}``.
    group : str, path, pandas.DataFrame, mapping, or a list of them, optional
        Events of special interest: a column of ADAE, such as ``CQ01NAM``; a table of ``event`` and ``group``,
        or of one group's terms; or a mapping from each group to a list of its terms.
    columns : sequence of str
        Columns of ADSL to keep in `Trial.baseline`, for subgroups and covariates.

    Returns
    -------
    Trial
    """
    terms, sources = ValueMap.read(value_map), group_sources(group)
    columns = [columns] if isinstance(columns, str) else list(dict.fromkeys(columns))
    named = [column for column in (arm, exposure) if column is not None and column != "auto"]
    of_subjects = [*_SUBJECT_COLUMNS, *PERIOD_COLUMNS, *named]
    of_events = [*EVENT_COLUMNS, *(source for source in sources if isinstance(source, str))]
    as_written = terms.apply(read_dataset(adsl, ["USUBJID"], of_subjects, "ADSL", encoding, others=columns))
    listing = terms.apply(read_dataset(adae, ["USUBJID", "AEDECOD"], of_events, "ADAE", encoding))
    log = Log([*as_written.notes, *listing.notes])
    people = without_placeholders(as_written, of_subjects)
    listing = without_empty_rows(without_placeholders(listing, of_events), log)

    people, listing = safety_population(people, listing, log)
    onsets = read_onsets(listing, people)
    people, listing, onsets, chosen = select_period(people, listing, onsets, period, arm, log)
    arms = subject_arms(people, arm or (chosen.named("TRT{}A")[0] if (chosen.number or 1) > 1 else None), log)
    recorded = pd.DataFrame(
        {"subject": subject_rows(listing, people), "onset": onsets["day"][listing.frame.index]}
    )
    listing, emergent_only = kept_events(listing, onsets, all_events, log)
    if arm is None and period != "all":
        refuse_other_treatment(listing, people, arms, ~(onsets["latest"][listing.frame.index] < 1).to_numpy())
    events, event_of_row, counted = read_events(listing, people, onsets, log)
    events["arm"] = arms.array.take(events["subject"].to_numpy())

    window = read_window(
        people, arms, events, recorded.drop(listing.frame.index), chosen, exposure, unit, log
    )
    ends = {name: marked & chosen.last for name, marked in read_disposition(people, log).items()}
    subjects = pd.DataFrame({"subject": people.text("USUBJID"), "arm": arms, **window.columns, **ends})
    groups = read_event_groups(sources, listing, events, event_of_row, log)
    unmapped = tuple(dict.fromkeys(log.unmapped))
    return Trial(
        subjects.reset_index(drop=True),
        events,
        counted,
        emergent_only,
        log.set_aside,
        (*log.notes, *unmapped),
        window.kind,
        _baseline(as_written, people, columns),
        groups,
        unmapped,
        (f"Period {chosen.number} only.",) if chosen.number else (),
    )


def _baseline(as_written: Table, people: Table, columns: list[str]) -> pd.DataFrame:
    """Take the columns as written, since a region called NA is not a blank."""
    return replace(as_written, frame=as_written.frame.loc[people.frame.index]).typed(columns)
