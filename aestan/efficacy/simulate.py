"""Simulated trials, for examples and tests."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from aestan import validate
from aestan.arrays import Floats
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
    risk = validate.probability("the attack rate", attack_rate)
    truth = [
        validate.number(f"the efficacy of {name!r}", v, 1 - 1 / risk, 1, closed=True)
        for name, v in ve.items()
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


def simulate_adtte(
    ve: float | Callable[[Floats], Floats] = 0.7,
    subjects: tuple[int, int] = (5000, 5000),
    attack_rate: float = 0.03,
    seed: int | None = None,
) -> pd.DataFrame:
    """Simulate a year's trial in an epidemic wave, with staggered entry, as ADTTE.

    Parameters
    ----------
    ve : float or callable
        The true efficacy, or a function that gives it for an array of days.
    subjects : pair of int
        As (vaccine, control).
    attack_rate : float
        A typical control subject's risk over the year. `REGION` and `AGE` change it.
    seed : int, optional

    Returns
    -------
    pandas.DataFrame
        For `TimeToCaseModel`. `SEX`, and `VARIANT`, which only cases have, change nothing.
    """
    sizes = arm_counts("subjects", subjects, minimum=1)
    risk = validate.probability("the attack rate", attack_rate)
    rng, size, days = np.random.default_rng(resolve_seed(seed)), sum(sizes), np.arange(1.0, 366)
    truth = np.broadcast_to(ve(days) if callable(ve) else ve, days.shape)
    ratio = 1 - np.array([checks.efficacy("the efficacy", value, closed=True) for value in truth])
    wave = 1 + 2 * np.exp(-0.5 * ((days - 150) / 50) ** 2)
    hazard = -np.log1p(-risk) * wave / wave.sum()
    vaccinated, region, age = (
        np.arange(size) < sizes[0],
        rng.integers(3, size=size),
        rng.integers(18, 86, size),
    )
    resistance = rng.exponential(size=size) / (np.array([0.5, 1, 1.5])[region] * np.exp((age - 50) / 50))
    onset = 1 + np.where(
        vaccinated, *(np.searchsorted(arm.cumsum(), resistance) for arm in (ratio * hazard, hazard))
    )
    watched = np.minimum(rng.integers(240, 366, size), np.ceil(rng.exponential(3000, size)).astype(int))
    case = onset <= watched
    return pd.DataFrame(
        {
            "USUBJID": [f"SIM-{number}" for number in range(1, size + 1)],
            "PARAMCD": "CASE",
            "PARAM": "Time to a simulated case",
            "TRTP": np.where(vaccinated, "Vaccine", "Placebo"),
            "AVAL": np.minimum(onset, watched),
            "AVALU": "DAYS",
            "CNSR": (~case).astype(int),
            "REGION": np.array(["East", "North", "South"])[region],
            "AGE": age,
            "SEX": rng.choice(["F", "M"], size),
            "VARIANT": pd.Series(rng.choice(["Alpha", "Delta"], size)).where(case),
        }
    )
