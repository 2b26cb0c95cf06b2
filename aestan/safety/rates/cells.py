"""Patients collapsed to the cells and profiles that trial_rates.stan takes."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from aestan.arrays import Floats, Ints
from aestan.data.trial.counts import EventCounts
from aestan.errors import InputError

PER = ("patient", "course", "time")
_COLUMNS = {"time": "time", "course": "courses"}


@dataclass(frozen=True, eq=False)
class PatientCells:
    """A cell holds the patients of one arm with equal exposure, and a profile those of it with equal counts.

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
    arm, exposure, first : numpy.ndarray
        Each cell's arm, exposure by course type, and first profile (with the end appended).
    events, patients : numpy.ndarray
        Each profile's counts by course type, and its size.
    """

    observed: pd.DataFrame
    unit: str
    scale: float
    types: list[str]
    arm: Ints
    exposure: Floats
    first: Ints
    events: Ints
    patients: NDArray[Any]

    @classmethod
    def collapse(cls, counts: EventCounts, per: str | None, by_type: bool) -> Self:
        """Group patients, with exposure in the unit ``per`` and, if ``by_type``, split by course type."""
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
        arm = pd.Categorical(wide.index.get_level_values("arm"), counts.arms).codes
        # Rounding keeps the last digit of a change of unit from reaching the sampler.
        exposure = (wide["exposure"].to_numpy() / scale).astype(np.float32)
        profiles, patients = np.unique(
            np.column_stack([arm, exposure, wide["events"]]), axis=0, return_counts=True
        )
        split = 1 + exposure.shape[1]
        cells, first = np.unique(profiles[:, :split], axis=0, return_index=True)
        return cls(
            observed,
            counts.time_unit if per == "time" else per,
            scale,
            types,
            cells[:, 0].astype(int),
            cells[:, 1:].astype(float),
            np.append(first, len(profiles)),
            profiles[:, split:].astype(int),
            patients,
        )

    def stan_data(self) -> dict[str, Any]:
        """Return the part of Stan's data that describes the patients."""
        return {
            "A": len(self.observed),
            "K": self.exposure.shape[1],
            "C": len(self.arm),
            "R": len(self.patients),
            "arm": self.arm + 1,
            "exposure": self.exposure,
            "first": self.first + 1,
            "events": self.events,
            "patients": self.patients,
        }

    @property
    def cell_of_profile(self) -> Ints:
        return np.repeat(np.arange(len(self.arm)), np.diff(self.first))

    @property
    def cell_of_patient(self) -> Ints:
        return np.repeat(self.cell_of_profile, self.patients)

    @property
    def total_of_patient(self) -> Ints:
        return np.repeat(self.events.sum(axis=1), self.patients)

    def weighted_exposure(self, type_ratio: Floats) -> Floats:
        """Return (draw, cell) exposures, weighted as in Stan by (draw, type) rate ratios."""
        mix = self.exposure[self.cell_of_patient].sum(axis=0)
        return type_ratio @ self.exposure.T / (type_ratio @ mix / mix.sum())[:, None]


def _exposure(counts: EventCounts, per: str) -> "pd.Series[float]":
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
