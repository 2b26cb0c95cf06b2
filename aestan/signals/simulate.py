"""Simulated spontaneous reports, with known truth."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import expit

from aestan.data.reports.reports import Reports
from aestan.engine import resolve_seed
from aestan.errors import InputError

_MOST_REPORTS = 50_000_000
_AGE_RANGES = np.array([[18, 30], [30, 65], [65, 91]])
_AGE_SHARES = {"target": (0.29, 0.59, 0.12), "comparator": (0.40, 0.49, 0.11)}
_SEX_SHARES = (0.69, 0.29, 0.02)


def simulate_reports(
    n_target: int = 687_236,
    n_comparator: int = 50_065,
    n_events: int = 1_089,
    *,
    n_raised: int | None = None,
    raised_ror: float = 8.0,
    over_reporting: float = 1.5,
    spread: float = 0.25,
    log_ror: ArrayLike | None = None,
    seed: int | None = None,
) -> Reports:
    """Simulate reports of ``SIMULATED-TARGET`` and ``SIMULATED-COMPARATOR``, by default at the paper's size.

    Events are named ``Simulated event 0001`` and so on, and the truly raised ones ``Simulated raised
    event 0001``. Age and sex affect every event, and the comparator's patients are younger.

    Parameters
    ----------
    n_target, n_comparator, n_events : int
    n_raised : int, optional
        Events that are truly raised. By default one in 60.
    raised_ror : float
        Their ROR, on top of the over-reporting.
    over_reporting : float
        A factor on the target's odds of every event.
    spread : float
        The SD of the log RORs about those values.
    log_ror : array, optional
        Each event's true log ROR, in place of the four arguments above and of ``n_events``.
    seed : int, optional
    """
    rng = np.random.default_rng(resolve_seed(seed))
    if log_ror is None:
        n_raised = n_events // 60 if n_raised is None else n_raised
        if not (0 <= n_raised <= n_events and min(raised_ror, over_reporting) > 0 <= spread):
            raise InputError(
                "n_raised must be from 0 to n_events, the ratios positive and spread not negative."
            )
        log_ror = rng.normal(np.log(over_reporting), spread, n_events)
        log_ror[n_events - n_raised :] += np.log(raised_ror)
    effects, n_raised = np.asarray(log_ror, dtype=float), n_raised or 0
    if not (min(n_target, n_comparator, len(effects)) >= 1 and n_target + n_comparator <= _MOST_REPORTS):
        raise InputError(
            f"Simulate at least one event and one report a side, and at most {_MOST_REPORTS:,} reports."
        )
    names = [f"Simulated event {number:04d}" for number in range(1, len(effects) - n_raised + 1)]
    names += [f"Simulated raised event {number:04d}" for number in range(1, n_raised + 1)]

    is_target = np.repeat([1, 0], [n_target, n_comparator])
    band = np.concatenate(
        [rng.choice(3, n, p=p) for n, p in zip((n_target, n_comparator), _AGE_SHARES.values(), strict=True)]
    )
    sex = rng.choice(3, len(band), p=_SEX_SHARES)
    table = pd.DataFrame(
        {
            "age": rng.integers(*_AGE_RANGES[band].T).astype(float),
            "sex": pd.Categorical.from_codes(sex, ["F", "M", "U"]),
            "serious": pd.array(rng.random(len(band)) < 0.08, "boolean"),
            "onset_days": rng.geometric(0.3, len(band)) - 1.0,
        }
    )
    # About three events a report, spread over a long tail of rare ones.
    baseline = np.minimum(rng.normal(np.log(min(1 / len(effects), 0.02)), 1.3, len(effects)), -2)
    by_band, by_sex = rng.normal(0, 0.3, (2, 3, len(effects)))
    reports, events = [], []
    for side, one_band, one_sex in np.ndindex(2, 3, 3):
        members = np.flatnonzero((is_target == side) & (band == one_band) & (sex == one_sex))
        counts = rng.binomial(
            len(members), expit(baseline + by_band[one_band] + by_sex[one_sex] + side * effects)
        )
        reports += [members[rng.choice(len(members), count, replace=False)] for count in counts if count]
        events.append(np.repeat(np.arange(len(effects)), counts))
    return Reports.from_codes(
        table,
        ["SIMULATED-COMPARATOR", "SIMULATED-TARGET"],
        names,
        (np.arange(len(table)), is_target),
        (np.concatenate([np.empty(0, int), *reports]), np.concatenate(events)),
        notes=["These reports are simulated: no real patient or product is in them."],
    )
