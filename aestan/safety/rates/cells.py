"""Patients collapsed to the cells and profiles that trial_rates.stan takes."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from aestan.arrays import Floats, Ints
from aestan.safety.rates.patients import Patients


@dataclass(frozen=True, eq=False)
class PatientCells:
    """A cell holds an arm's patients of equal exposure and covariates; a profile those of it with equal counts.

    Attributes
    ----------
    arm, exposure, covariates, first : numpy.ndarray
        Each cell's arm, exposure by course type, covariates, and first profile (with the end appended).
    events, patients : numpy.ndarray
        Each profile's counts by course type, and its size.
    """

    arm: Ints
    exposure: Floats
    covariates: Floats
    first: Ints
    events: Ints
    patients: NDArray[Any]

    @classmethod
    def collapse(cls, patients: Patients) -> Self:
        shared = np.column_stack([patients.arm, patients.exposure, patients.covariates])
        profiles, sizes = np.unique(np.column_stack([shared, patients.events]), axis=0, return_counts=True)
        cells, first = np.unique(profiles[:, : shared.shape[1]], axis=0, return_index=True)
        arm, exposure, covariates = np.split(cells, [1, 1 + patients.exposure.shape[1]], axis=1)
        events = profiles[:, shared.shape[1] :].astype(int)
        return cls(
            arm[:, 0].astype(int), exposure, covariates, np.append(first, len(profiles)), events, sizes
        )

    def stan_data(self) -> dict[str, Any]:
        """Return the part of Stan's data that describes the patients."""
        return {
            "K": self.exposure.shape[1],
            "C": len(self.arm),
            "R": len(self.patients),
            "Q": self.covariates.shape[1],
            "arm": self.arm + 1,
            "exposure": self.exposure,
            "covariates": self.covariates,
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
