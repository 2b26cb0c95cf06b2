"""A simulated trial in ADaM's layout."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from aestan.data.trial.counts import DAYS_IN
from aestan.engine import resolve_seed
from aestan.errors import InputError

_PLANNED_DAYS = 180


def simulate_trial(
    subjects: int = 150,
    arms: Sequence[str] = ("Placebo", "Low dose", "High dose"),
    *,
    terms: int = 40,
    body_systems: int = 6,
    rate: float = 8.0,
    dispersion: float = 0.8,
    raised_terms: int = 3,
    ratio: float = 5.0,
    seed: int | None = None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Simulate a 180-day trial in which some patients leave early, and patients differ in their rates.

    Parameters
    ----------
    subjects : int
        In each arm.
    arms : sequence of str
        The control first, then rising doses.
    terms, body_systems : int
        Term k is about 1/k as common as the first, and terms are dealt to body systems in turn.
    rate : float
        The control's events per patient-year.
    dispersion : float
        The variance of patients' relative rates; 0 gives Poisson counts.
    raised_terms : int
        How many terms of the second body system have an excess. Their names end in "(raised)".
    ratio : float
        Their rate ratio at the highest dose; lower doses lie between, on the log scale.
    seed : int, optional

    Returns
    -------
    adsl, adae : pandas.DataFrame
        For `aestan.read_adam`.
    """
    if min(subjects, len(arms), terms, body_systems, rate, ratio) <= 0 or min(dispersion, raised_terms) < 0:
        raise InputError("Sizes, rate and ratio must be positive; dispersion and raised_terms may also be 0.")
    rng = np.random.default_rng(resolve_seed(seed))
    arm = np.repeat(np.arange(len(arms)), subjects)
    days = np.minimum(np.ceil(rng.exponential(3 * _PLANNED_DAYS, len(arm))), _PLANNED_DAYS).astype(int)
    ids = pd.Series([f"SIM-{number:06d}" for number in range(1, len(arm) + 1)])
    adsl = pd.DataFrame(
        {"USUBJID": ids, "TRT01A": np.asarray(arms)[arm], "TRT01AN": arm, "SAFFL": "Y", "TRTDUR": days}
    )

    system = np.arange(terms) % body_systems
    raised = np.isin(np.arange(terms), np.flatnonzero(system == 1 % body_systems)[:raised_terms])
    share = 1 / np.arange(1, terms + 1)
    rates = rate * share / share.sum() * ratio ** np.outer(np.linspace(0, 1, len(arms)), raised)
    frailty = rng.gamma(1 / dispersion, dispersion, len(arm)) if dispersion else 1
    who = np.repeat(
        np.arange(len(arm)), rng.poisson(rates.sum(axis=1)[arm] * frailty * days / DAYS_IN["years"])
    )
    term = np.concatenate(
        [rng.choice(terms, np.sum(arm[who] == each), p=own / own.sum()) for each, own in enumerate(rates)]
    )
    names = np.array([f"Simulated term {k + 1}{' (raised)' * int(raised[k])}" for k in range(terms)])
    systems = np.array([f"Simulated system {each + 1}" for each in system])
    grade = rng.choice(5, len(who), p=[0.62, 0.3, 0.066, 0.012, 0.002]) + 1
    onset = rng.integers(1, days[who] + 1)
    adae = pd.DataFrame(
        {
            "USUBJID": ids.array.take(who),
            "AEBODSYS": systems[term],
            "AEDECOD": names[term],
            "TRTEMFL": "Y",
            "AEGRPID": np.arange(len(who)) + 1,
            "ASTDY": onset,
            "AETOXGR": grade,
            "AESER": np.where(grade >= 4, "Y", "N"),
            "AESDTH": np.where(grade == 5, "Y", "N"),
            "AEACN": np.where(
                (days[who] < _PLANNED_DAYS) & (days[who] - onset < 3), "DRUG WITHDRAWN", "NONE"
            ),
        }
    )
    return adsl, adae
