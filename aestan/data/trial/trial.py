"""A trial's safety population and its adverse events."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from aestan.arrays import Bools
from aestan.data.tables.text import distinct, header_key, listed
from aestan.data.trial.counts import DAYS_IN, EventCounts
from aestan.data.trial.terms import KEYS, TermCounts
from aestan.errors import InputError, suggest

NOT_RECORDED = "(not recorded)"
MOST_SUBGROUPS = 30
_CONTROL_WORDS = re.compile(r"\b(placebo|pbo|control|comparator|vehicle|sham|saline)\b", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Trial:
    """What `aestan.read_adam` returns.

    Attributes
    ----------
    subjects : pandas.DataFrame
        The safety population: ``subject`` (its id) and ``arm``; and where they are recorded, time at risk in
        ``days`` or ``courses``, whether an adverse event ``stopped`` the subject, and whether the subject
        ``left`` treatment early, or ``died``.
    events : pandas.DataFrame
        One row an event: ``subject`` (a row number in ``subjects``), ``arm``, ``body_system`` and ``term``;
        and where they are recorded, ``onset`` (1 is the day of the first dose), the worst ``grade``, and
        the flags ``serious``, ``fatal``, ``stopped`` and ``related``.
    counted : {"episodes", "rows"}
        What one event is.
    emergent_only : bool
        Whether only treatment-emergent events were kept.
    set_aside : dict
        Numbers of rows that are not counted, by reason.
    notes : tuple of str
        What was set aside or assumed, as sentences.
    window : {"exposure", "follow-up"} or None
        What the time at risk measures.
    baseline : pandas.DataFrame
        The columns of ADSL that were asked for, as numbers or categories, with a row for each of ``subjects``.
    groups : dict
        For each group of special interest, a mark for each of ``events``.
    unmapped : tuple of str
        Those of the notes that list coded values which are not standard terms, and so were not understood.
    scope : tuple of str
        Sentences on what part of the trial this is: its period, and any group that `only` has chosen.
    """

    subjects: pd.DataFrame = field(repr=False)
    events: pd.DataFrame = field(repr=False)
    counted: str = "rows"
    emergent_only: bool = True
    set_aside: dict[str, int] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    window: str | None = None
    baseline: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False)
    groups: dict[str, Bools] = field(default_factory=dict, repr=False)
    unmapped: tuple[str, ...] = field(default=(), repr=False)
    scope: tuple[str, ...] = ()

    @property
    def arms(self) -> list[str]:
        """The arms, in the order of the tables."""
        return list(self.subjects["arm"].cat.categories)

    @property
    def timed(self) -> bool:
        """Whether onsets and days of exposure are both known."""
        return "days" in self.subjects and "onset" in self.events

    def only(self, group: str) -> Trial:
        """Return the trial with one group's events, which may be none, and every subject."""
        if group not in self.groups:
            raise InputError(
                f"There is no group {group!r}.{suggest(group, self.groups)} "
                f"The groups are: {listed(self.groups, 20) or 'none'}."
            )
        scope = (*self.scope, f"Only events in the group {group} are counted.")
        return replace(self._with_events(self.groups[group]), scope=scope)

    def among(self, marked: ArrayLike) -> Trial:
        """Return the trial of the marked subjects. Every arm stays, even if it is left empty."""
        marked = np.asarray(marked, bool)
        kept = self._with_events(marked[self.events["subject"]])
        return replace(
            kept,
            subjects=self.subjects[marked].reset_index(drop=True),
            events=kept.events.assign(subject=(np.cumsum(marked) - 1)[kept.events["subject"]]),
            baseline=self.baseline.reindex(self.subjects.index)[marked].reset_index(drop=True),
        )

    def column(self, name: str) -> pd.Series[Any]:
        """Return one of the `baseline` columns, by its name in any case."""
        for known in self.baseline.columns:
            if header_key(known) == header_key(name):
                return self.baseline[known]
        raise InputError(f"ADSL's column {name!r} was not kept. Give read_adam columns=[{name!r}].")

    def levels(self, name: str) -> pd.Series[str]:
        """Return a `baseline` column as subgroups. Blanks make a subgroup of their own."""
        codes, names = distinct(self.column(name).astype("category").cat.remove_unused_categories())
        if len(names) > MOST_SUBGROUPS:
            raise InputError(
                f"{name} has {len(names):,} values, and the limit is {MOST_SUBGROUPS} subgroups. "
                "Name a column of bands, such as AGEGR1."
            )
        levels = pd.Series(pd.Categorical.from_codes(codes, names), name=name)
        if not levels.hasnans:
            return levels
        return levels.cat.set_categories(names.union([NOT_RECORDED], sort=False)).fillna(NOT_RECORDED)

    def _with_events(self, marked: Bools) -> Trial:
        groups = {name: members[marked] for name, members in self.groups.items()}
        return replace(self, events=self.events[marked].reset_index(drop=True), groups=groups)

    def counts(self) -> EventCounts:
        """Return every subject's number of events and exposure."""
        rows = self.subjects.filter(["arm", "courses"]).assign(
            subject=self.subjects.index,
            events=np.bincount(self.events["subject"], minlength=len(self.subjects)),
        )
        if "days" in self.subjects:
            rows["time"] = self.subjects["days"] / DAYS_IN["years"]
        return EventCounts(rows, notes=self.notes)

    def during_exposure(self) -> pd.DataFrame:
        """Return the events that began on or before the subject's last day of exposure, with those ``days``.

        Only these can be set against time at risk: past that day nobody is known to have been free of events.
        """
        if not self.timed:
            raise InputError(
                "Time at risk needs days of exposure (TRTDUR) and days of onset (ASTDY or ASTDT)."
            )
        events = self.events.assign(days=self.subjects["days"].to_numpy()[self.events["subject"]])
        return events[events["onset"] <= np.ceil(events["days"])].assign(
            onset=lambda kept: np.minimum(kept["onset"], kept["days"])
        )

    def first_events(self) -> pd.DataFrame:
        """Return each subject's ``arm``, and the ``days`` to a first ``event`` or to censoring."""
        first = self.during_exposure().groupby("subject")["onset"].min().reindex(self.subjects.index)
        return pd.DataFrame(
            {"arm": self.subjects["arm"], "days": first.fillna(self.subjects["days"]), "event": first.notna()}
        )

    def term_counts(self) -> TermCounts:
        """Return the subjects with each term in each arm and, where known, their years at risk of it."""
        terms = self.events[KEYS].drop_duplicates().sort_values(KEYS)
        arms = self.subjects.groupby("arm").size().rename("subjects").reset_index()
        keys = ["arm", *KEYS]
        found = self.events.groupby(keys)["subject"].agg(with_event="nunique", events="size")
        rows = arms.merge(terms, how="cross").join(found, on=keys)
        if self.timed:
            first = self.during_exposure().groupby([*keys, "subject"])[["onset", "days"]].min()
            spared = (first["days"] - first["onset"]).groupby(keys).agg(first_events="size", spared="sum")
            rows = rows.join(spared, on=keys)
            exposed = self.subjects.groupby("arm")["days"].sum().to_numpy()[rows["arm"].cat.codes]
            rows["time_at_risk"] = (exposed - rows.pop("spared").fillna(0)) / DAYS_IN["years"]
        whole = rows.filter(["with_event", "events", "first_events"]).fillna(0).astype("int64")
        return TermCounts(rows.assign(**whole).astype(dict.fromkeys(KEYS, "str")), self.notes)


def find_arm(name: str, arms: Sequence[str]) -> str:
    """Return the trial's own spelling of an arm."""
    for arm in arms:
        if arm.casefold().split() == str(name).casefold().split():
            return arm
    raise InputError(f"There is no arm {name!r}.{suggest(name, arms)} The arms are: {listed(arms, 20)}.")


def pairs_of(arms: Sequence[str], control: str) -> Iterator[tuple[int, int]]:
    """Yield every pair of positions (arm, versus) once, those against the control first."""
    order = sorted(range(len(arms)), key=lambda position: arms[position] != control)
    for versus, arm in combinations(order, 2):
        yield arm, versus


def choose_control(name: str | None, arms: Sequence[str]) -> tuple[str, tuple[str, ...]]:
    """Return the named control, or else the one arm that is called one, or else the first; and any note."""
    if name is not None:
        return find_arm(name, arms), ()
    called = [arm for arm in arms if _CONTROL_WORDS.search(arm.replace("_", " "))]
    if len(called) > 1:
        raise InputError(f"Any of {listed(called)} may be the control arm. Name the control.")
    if called or len(arms) == 1:
        return (called or arms)[0], ()
    return arms[0], (f"No control arm was named, so the first arm, {arms[0]}, is the control.",)
