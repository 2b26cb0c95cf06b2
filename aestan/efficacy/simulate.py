"""Simulated trials, for examples and tests."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from aestan.efficacy import checks
from aestan.efficacy.exact.arms import arm_counts
from aestan.engine import resolve_seed
from aestan.errors import InputError


def simulate_efficacy(
    ve: Mapping[str, float],
    subjects: tuple[int, int] = (5000, 5000),
    attack_rate: float = 0.01,
    seed: int | None = None,
) -> pd.DataFrame:
    """Simulate the cases in each subgroup of a trial.

    Parameters
    ----------
    ve : mapping
        The true efficacy of each subgroup, by name.
    subjects : pair of int
        Each subgroup's (vaccine, control) subjects.
    attack_rate : float
        A control subject's risk.
    seed : int, optional

    Returns
    -------
    pandas.DataFrame
        A table for `EfficacyModel.fit_subgroups`.
    """
    if not hasattr(ve, "items"):
        raise InputError(f"ve must give each subgroup's name and efficacy, as {{'65+': 0.6}}; got {ve!r}.")
    ve = dict(ve.items())
    vaccine, control = arm_counts("subjects", subjects, minimum=1)
    risk = checks.probability("the attack rate", attack_rate)
    truth = [
        checks.number(f"the efficacy of {name!r}", v, 1 - 1 / risk, 1, closed=True) for name, v in ve.items()
    ]
    rng = np.random.default_rng(resolve_seed(seed))
    return pd.DataFrame(
        {
            "subgroup": list(ve),
            "cases_vaccine": rng.binomial(vaccine, np.minimum(risk * (1 - np.array(truth)), 1)),
            "cases_control": rng.binomial(control, risk, len(truth)),
            "subjects_vaccine": vaccine,
            "subjects_control": control,
        }
    )
