"""The data of trial_rates.stan, and of its plain reference. ``choices`` describe the model and its priors."""

from typing import Any

import numpy as np

from aestan.engine import REFERENCE_FOLDER, Program
from aestan.safety.rates.cells import PatientCells
from aestan.safety.rates.families import FAMILIES
from aestan.safety.rates.patients import Patients

PLAIN_PROGRAM = Program("trial_rates", REFERENCE_FOLDER)


def by_cell(patients: Patients, cells: PatientCells, choices: dict[str, Any]) -> dict[str, Any]:
    pieces, arms = patients.pieces, len(patients.observed)
    baseline = {"P": 0, "width": [], "piece_events": np.zeros((arms, 0)), "piece": [], "time_in_piece": []}
    if pieces:
        baseline = pieces.stan_data(cells.exposure[:, 0], patients.sum_by_arm(pieces.events))
    return {"A": arms, **cells.stan_data(), **baseline, **choices, "pointwise": 0, "new_patients": 0}


def by_patient(patients: Patients, choices: dict[str, Any]) -> dict[str, Any]:
    pieces, arms, priors = patients.pieces, len(patients.observed), dict(choices)
    poisson, by_arm = priors.pop("family") == FAMILIES["poisson"].number, priors.pop("dispersion_by_arm")
    exposure = pieces.time_in(patients.exposure[:, 0]) if pieces else patients.exposure
    return {
        "N": len(patients.arm),
        "A": arms,
        "P": exposure.shape[1],
        "Q": patients.covariates.shape[1],
        "arm": patients.arm + 1,
        "exposure": exposure,
        "events": pieces.events if pieces else patients.events,
        "covariates": patients.covariates.to_numpy(float),
        "D": 0 if poisson else arms if by_arm else 1,
        **priors,
    }


def guide(patients: Patients) -> str:
    """Return the labels and units that the output needs."""
    lines = [
        f"rate is events per average patient. Divide it by {patients.scale:.6g} for events per {patients.unit}.",
        *(f"rate.{number}: {arm}" for number, arm in enumerate(patients.arms, 1)),
        *(
            f"coefficient.{number}: log rate ratio of {name}"
            for number, name in enumerate(patients.covariates, 1)
        ),
    ]
    if patients.pieces:
        lines.append(
            "Time is rescaled by the arms' pooled mean cumulative function, and then cut into pieces."
        )
    return "\n".join(lines) + "\n"
