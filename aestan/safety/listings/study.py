"""The tables that go into a study report: subjects, risk differences and incidence on every row."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from aestan import validate
from aestan.data.trial.counts import DAYS_IN
from aestan.data.trial.terms import KEYS
from aestan.data.trial.trial import Trial, choose_control
from aestan.errors import InputError
from aestan.safety.classical import risk_difference
from aestan.safety.groups.measures import ANY_EVENT, count_groups
from aestan.safety.listings.rtf import rtf_tables
from aestan.safety.listings.tables import ANY_TERM, overview

POOLED = "All active"


@dataclass(frozen=True, eq=False)
class StudyTables:
    """What `study_tables` returns. Risk differences are against the control, with Newcombe's 95% limits.

    Attributes
    ----------
    control : str
    overview : pandas.DataFrame
        By ``category`` and ``arm``.
    terms : pandas.DataFrame
        By ``body_system``, ``term`` and ``arm``; ``incidence`` is per patient-year.
    footnotes, term_footnotes : tuple of str
        What holds for both tables, and for that of terms alone.
    """

    control: str
    overview: pd.DataFrame = field(repr=False)
    terms: pd.DataFrame = field(repr=False)
    footnotes: tuple[str, ...] = ()
    term_footnotes: tuple[str, ...] = ()

    def rtf(self) -> str:
        """Return both tables as one RTF document, for a word processor."""
        return rtf_tables(self.overview, self.terms, self.control, self.footnotes, self.term_footnotes)


def study_tables(
    trial: Trial, *, control: str | None = None, pool_active: bool = False, min_percent: float = 0
) -> StudyTables:
    """Tabulate a trial for its study report. No model is fitted.

    Parameters
    ----------
    trial : Trial
    control : str, optional
    pool_active : bool
        Add an arm of every subject outside the control.
    min_percent : float
        List only the terms that this percentage of some arm had. Totals still count every term.

    Returns
    -------
    StudyTables
    """
    validate.number("min_percent", min_percent, 0, 100, closed=True)
    control = choose_control(control, trial.arms)[0]
    members, rows = _rows(trial)
    summary, terms = _overview(trial, control), _terms(trial, members, rows, control)
    shown = (terms.groupby("comparison")["percent"].max() >= min_percent) | (rows["body_system"] == ANY_EVENT)
    footnotes = [
        f"Safety population; {'treatment-emergent' if trial.emergent_only else 'all recorded'} events. "
        "A subject counts once in a row.",
        *trial.scope,
    ]
    if len(trial.arms) > 1:
        footnotes.append(
            f"Risk differences are percentage points against {control}, with Newcombe's 95% interval. "
            "They allow neither for time at risk nor for the number of rows."
        )
    if pool_active:
        pooled = _pooled(trial, control)
        summary = pd.concat([summary, _overview(pooled, control).query("arm == @POOLED")])
        terms = pd.concat([terms, _terms(pooled, members, rows, control).query("arm == @POOLED")])
        footnotes.append(f"{POOLED} is every arm but {control}.")
    terms = rows[shown].join(terms.set_index("comparison")).drop(columns="group")
    of_terms = _incidence_footnote(trial)
    if hidden := int((~shown & (rows["term"] != ANY_TERM)).sum()):
        of_terms.append(
            f"Terms under {min_percent:g}% in every arm are not listed ({hidden:,}), but count in totals."
        )
    return StudyTables(
        control,
        summary.sort_values(
            "category", key=lambda names: pd.factorize(names)[0], kind="stable", ignore_index=True
        ),
        terms.reset_index(drop=True),
        (*footnotes, *trial.unmapped),
        tuple(of_terms),
    )


def _rows(trial: Trial) -> tuple[pd.Series[int], pd.DataFrame]:
    """Return the rows that each event counts in; and the rows: any event, then each body system and its terms."""
    own = trial.events[[*KEYS, "subject"]]
    events = pd.concat([own.assign(body_system=ANY_EVENT, term=ANY_TERM), own.assign(term=ANY_TERM), own])
    rows = events.groupby(KEYS)["subject"].nunique().reset_index()
    rows = rows.assign(first=rows["body_system"] == ANY_EVENT, whole=rows["term"] == ANY_TERM)
    rows = rows.sort_values(
        ["first", "body_system", "whole", "subject", "term"], ascending=[False, True, False, False, True]
    )[KEYS].reset_index(drop=True)
    position = pd.MultiIndex.from_frame(rows).get_indexer(pd.MultiIndex.from_frame(events[KEYS]))
    return pd.Series(position, events.index, name="comparison"), rows


def _terms(trial: Trial, members: pd.Series[int], rows: pd.DataFrame, control: str) -> pd.DataFrame:
    table = count_groups(trial, members, list(rows["term"]), control)
    if not trial.timed and "days" in trial.subjects:
        years = trial.subjects.groupby("arm")["days"].sum()[table["arm"]].to_numpy() / DAYS_IN["years"]
        table = table.assign(years=years, incidence=table["with_event"] / np.where(years > 0, years, np.nan))
    return table


def _overview(trial: Trial, control: str) -> pd.DataFrame:
    table = overview(trial)
    controls = (
        table[table["arm"] == control].set_index("category").loc[table["category"]].set_index(table.index)
    )
    counts = (rows[name].astype(float) for rows in (table, controls) for name in ("with_event", "subjects"))
    return table.join(risk_difference(*counts).mask(table["arm"] == control))


def _pooled(trial: Trial, control: str) -> Trial:
    if len(trial.arms) < 3:
        raise InputError("Pooling the active arms needs two or more of them.")
    if POOLED in trial.arms:
        raise InputError(f"An arm is already called {POOLED!r}.")

    def relabelled(table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(
            arm=pd.Categorical(np.where(table["arm"] == control, control, POOLED), [control, POOLED])
        )

    return replace(trial, subjects=relabelled(trial.subjects), events=relabelled(trial.events))


def _incidence_footnote(trial: Trial) -> list[str]:
    window = trial.window or "exposure"
    if trial.timed:
        return [
            f"EAIR is first events per 100 patient-years at risk. Time ends at the first event or with {window}; "
            "an event that began later counts in n only."
        ]
    if "days" in trial.subjects:
        return [
            f"EAIR is subjects with the event per 100 patient-years of all {window}, as onsets are not known."
        ]
    return []
