"""A trial's safety population and its adverse events."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
import pandas as pd

from aestan.data.tables.text import listed
from aestan.data.trial.counts import DAYS_IN, EventCounts
from aestan.data.trial.terms import KEYS, TermCounts
from aestan.errors import InputError, suggest

_CONTROL_WORDS = re.compile(r"\b(placebo|pbo|control|comparator|vehicle|sham|saline)\b", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Trial:
    """What `aestan.read_adam` returns.

    Attributes
    ----------
    subjects : pandas.DataFrame
        The safety population: ``subject`` (its id) and ``arm``; and where they are recorded, exposure in
        ``days`` or ``courses``, and whether an adverse event ``stopped`` the subject.
    events : pandas.DataFrame
        One row an event: ``subject`` (a row number in ``subjects``), ``arm``, ``body_system`` and ``term``;
        and where they are recorded, ``onset`` (1 is the day of the first dose), the worst ``grade``, and
        the flags ``serious``, ``fatal`` and ``stopped``.
    counted : {"episodes", "rows"}
        What one event is.
    emergent_only : bool
        Whether only treatment-emergent events were kept.
    set_aside : dict
        Numbers of rows that are not counted, by reason.
    notes : tuple of str
        What was set aside or assumed, as sentences.
    """

    subjects: pd.DataFrame = field(repr=False)
    events: pd.DataFrame = field(repr=False)
    counted: str = "rows"
    emergent_only: bool = True
    set_aside: dict[str, int] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    @property
    def arms(self) -> list[str]:
        """The arms, in the order of the tables."""
        return list(self.subjects["arm"].cat.categories)

    @property
    def timed(self) -> bool:
        """Whether onsets and days of exposure are both known."""
        return "days" in self.subjects and "onset" in self.events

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
