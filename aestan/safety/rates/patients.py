"""One row a patient, as the rate model sees them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from aestan.arrays import Floats, Ints
from aestan.data.trial.counts import EventCounts
from aestan.errors import InputError
from aestan.safety.rates.baseline import Pieces, operational_time

PER = ("patient", "course", "time")
_COLUMNS = {"time": "time", "course": "courses"}


@dataclass(frozen=True, eq=False)
class Patients:
    """The patients who have any exposure. In a table of totals, an arm stands as one patient.

    Attributes
    ----------
    observed : pandas.DataFrame
        ``subjects``, ``with_event``, ``events`` and ``exposure`` by ``arm``.
    unit : str
        What rates are per.
    scale : float
        The average patient's exposure. ``exposure`` is relative to it, so no unit of time moves a prior.
    types : list of str
        Course types, or none.
    subject, arm : numpy.ndarray
        Each patient's number in the data, and arm.
    exposure, events : numpy.ndarray
        By patient and course type.
    covariates : pandas.DataFrame
        A row for each patient, and perhaps no column.
    pieces : Pieces or None
        Of the baseline, if it changes with time.
    """

    observed: pd.DataFrame
    unit: str
    scale: float
    types: list[str]
    subject: Ints
    arm: Ints
    exposure: Floats
    events: Ints
    covariates: pd.DataFrame
    pieces: Pieces | None = None

    @classmethod
    def from_counts(cls, counts: EventCounts, per: str | None, by_type: bool) -> Self:
        """Add up patients' rows, with exposure in the unit ``per`` and, if ``by_type``, by course type."""
        per = per or next((name for name, column in _COLUMNS.items() if column in counts.rows), "patient")
        rows = counts.rows.assign(exposure=_exposure(counts, per))
        if counts.totals_only:
            rows["subject"] = rows.index
        observed = _observed(rows, counts.totals_only)
        types = _course_types(rows, per) if by_type else []
        rows["type"] = rows["course_type"].cat.codes if types else 0
        # Without numbers of subjects, the exposure that yields one event stands in for a patient's.
        size = observed["subjects"].sum() or observed["events"].sum() or 1
        scale = float(observed["exposure"].sum() / size)

        wide = rows.groupby(["arm", "subject", "type"])[["exposure", "events"]].sum().unstack(fill_value=0)
        wide = wide[wide["exposure"].sum(axis=1) > 0]
        return cls(
            observed,
            counts.time_unit if per == "time" else per,
            scale,
            types,
            wide.index.get_level_values("subject").to_numpy(),
            pd.Categorical(wide.index.get_level_values("arm"), counts.arms).codes.astype(int),
            # Rounding keeps the last digit of a change of unit from reaching the sampler.
            (wide["exposure"].to_numpy() / scale).astype(np.float32).astype(float),
            wide["events"].to_numpy(int),
            pd.DataFrame(index=range(len(wide))),
        )

    @property
    def arms(self) -> list[str]:
        return list(self.observed["arm"])

    def with_onsets(self, days: Floats, events: pd.DataFrame) -> Self:
        """Count only ``events``, by ``subject`` and ``onset``, against a baseline. ``days`` is by subject."""
        events = events[events["subject"].isin(self.subject)]
        if events.empty:
            return replace(self, events=np.zeros_like(self.events))
        unit = days[self.subject].sum() / self.exposure.sum()
        exposure, onset = (
            (times / unit).astype(np.float32).astype(float)
            for times in operational_time(days[self.subject], events["onset"].to_numpy(float))
        )
        pieces = Pieces.cut(exposure, pd.Index(self.subject).get_indexer(pd.Index(events["subject"])), onset)
        totals = pieces.events.sum(axis=1, keepdims=True)
        return replace(self, exposure=exposure[:, None], events=totals, pieces=pieces)

    def equally_exposed(self) -> Self:
        """Give everyone the average exposure: the truth if all events come at the very start."""
        return replace(self, exposure=np.full_like(self.exposure, self.exposure.mean()))

    def sum_by_arm(self, counts: Ints) -> Ints:
        """Add up (patient, ...) counts within each arm."""
        totals = np.zeros((len(self.observed), *counts.shape[1:]), int)
        np.add.at(totals, self.arm, counts)
        return totals


def _exposure(counts: EventCounts, per: str) -> pd.Series[float]:
    rows = counts.rows
    if per != "patient":
        if _COLUMNS[per] not in rows:
            raise InputError(f"Rates per {per} were asked for, but the data record no {_COLUMNS[per]}.")
        return rows[_COLUMNS[per]]
    if not counts.totals_only:
        return (~rows["subject"].duplicated()).astype(float)
    if rows["subjects"].isna().any():
        raise InputError("One row an arm is read as totals, which need a column 'subjects' or an exposure.")
    return rows["subjects"]


def _observed(rows: pd.DataFrame, totals_only: bool) -> pd.DataFrame:
    by_arm = rows.groupby("arm")
    observed = pd.DataFrame(
        {
            "subjects": by_arm["subjects"].first() if totals_only else by_arm["subject"].nunique(),
            "with_event": pd.NA,
            "events": by_arm["events"].sum(),
            "exposure": by_arm["exposure"].sum(),
        }
    )
    if not totals_only:
        observed["with_event"] = rows[rows["events"] > 0].groupby("arm", observed=False)["subject"].nunique()
    if (observed["exposure"] == 0).any():
        raise InputError(f"Arm {observed['exposure'].idxmin()!r} has no exposure, so it has no rate.")
    return observed.reset_index().astype({"arm": "str", "subjects": "Int64", "with_event": "Int64"})


def _course_types(rows: pd.DataFrame, per: str) -> list[str]:
    if "course_type" not in rows or per == "patient":
        raise InputError(
            "Course type as a covariate needs a column 'course_type', and rates per course or time."
        )
    arms = rows.groupby("course_type")["arm"].nunique()
    if arms.min() == 1 < rows["arm"].nunique():
        raise InputError(
            f"Course type {arms.idxmin()!r} is given in one arm only, so adjusting for it would hide that "
            "arm's effect. Give matching courses one name in every arm."
        )
    return list(arms.index) if len(arms) > 1 else []
