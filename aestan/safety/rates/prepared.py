"""Any data of the rate model as patients, with what they can say of how rates change with time."""

from dataclasses import dataclass, replace
from typing import Self

import pandas as pd

from aestan.data.table import Source
from aestan.data.trial.counts import PATIENT_YEAR, EventCounts, read_counts
from aestan.data.trial.trial import Trial
from aestan.errors import InputError
from aestan.safety.classical import unequal_exposure
from aestan.safety.rates.covariates import design
from aestan.safety.rates.patients import Patients

RateData = Trial | EventCounts | Source

# Below this shortfall in an arm's exposure, when events come can move a ratio by about as little.
_SAME_EXPOSURE = 0.01


@dataclass(frozen=True, eq=False)
class PreparedRates:
    """The ``patients`` of some ``counts``, which may come from a ``trial``.

    ``over_time`` is as in `RateFit`, and ``notes`` say what was assumed.
    """

    trial: Trial | None
    counts: EventCounts
    patients: Patients
    over_time: str
    notes: tuple[str, ...]

    @classmethod
    def of(
        cls, data: RateData, per: str | None, by_type: bool, adjust: tuple[str, ...], varying: bool
    ) -> Self:
        trial = data if isinstance(data, Trial) else None
        if isinstance(data, Trial):
            data = data.counts()
        counts = data if isinstance(data, EventCounts) else read_counts(data)
        patients, notes = _adjusted(Patients.from_counts(counts, per, by_type), trial, adjust)
        if not varying or counts.totals_only:
            return cls(trial, counts, patients, "constant", notes)
        if trial and trial.timed and patients.unit == PATIENT_YEAR:
            patients = patients.with_onsets(trial.subjects["days"].to_numpy(), trial.during_exposure())
            return cls(trial, counts, patients, "estimated", notes)
        per_patient = pd.Series(patients.exposure[:, 0]).groupby(patients.arm).mean()
        if not (shortfall := unequal_exposure(per_patient, _SAME_EXPOSURE)):
            return cls(trial, counts, patients, "constant", notes)
        bracket = (
            f"One arm has {shortfall:.0%} less exposure per patient than another, and when events began is not "
            f"known. So intervals cover both the ratio per {patients.unit}, which is right if rates are constant, "
            "and the ratio per patient, which is right if events come at the start. Estimates are midway. "
            "Days of onset would narrow the intervals."
        )
        return cls(trial, counts, patients, "unknown", (*notes, bracket))


def _adjusted(
    patients: Patients, trial: Trial | None, adjust: tuple[str, ...]
) -> tuple[Patients, tuple[str, ...]]:
    if not adjust:
        return patients, ()
    if trial is None:
        raise InputError("Baseline covariates are columns of ADSL, so they need a trial from read_adam.")
    baseline = pd.concat([trial.column(name) for name in adjust], axis=1).iloc[patients.subject]
    covariates, notes = design(baseline.reset_index(drop=True), patients.arm)
    return replace(patients, covariates=covariates), notes
