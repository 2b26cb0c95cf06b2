"""Trials and comparisons that the safety tests share."""

import numpy as np
import pandas as pd

from aestan import read_adam
from aestan.engine import effective_size


def early_events(seed, size=300, ratio=1, after_events=False, terms=1):
    """ADSL and ADAE in which events come in the first weeks, and the treated leave sooner."""
    rng = np.random.default_rng(seed)
    treated = np.repeat([False, True], size)
    who = np.repeat(np.arange(2 * size), rng.poisson(4 * rng.gamma(2, 0.5, 2 * size) * ratio**treated))
    onset, days = np.ceil(rng.exponential(25, len(who))), np.full(2 * size, 180.0)
    if after_events:
        last = rng.random(len(who)) < np.where(treated[who], 0.3, 0.03)
        np.minimum.at(days, who[last], onset[last])
    else:
        days = np.minimum(np.ceil(rng.exponential(np.where(treated, 100, 900))), days)
    adsl = pd.DataFrame({"USUBJID": range(2 * size), "TRT01A": np.where(treated, "Drug", "Placebo")})
    term = rng.integers(terms, size=len(who))
    adae = pd.DataFrame({"USUBJID": who, "AEDECOD": [f"term {each}" for each in term], "ASTDY": onset})
    return adsl.assign(TRTDUR=days), adae.assign(AEBODSYS=[f"system {each % 3}" for each in term])[
        onset <= days[who]
    ]


def pilot(shared, **options):
    return read_adam(shared / "data/trial/adsl.xpt", shared / "data/trial/adae.xpt", **options)


def mean_and_error(draws):
    """Of (chain, draw, ...) draws."""
    draws = np.asarray(draws, float)
    return draws.mean(axis=(0, 1)), draws.std(axis=(0, 1)) / np.sqrt(effective_size(draws, ranked=False))


def assert_same_mean(one, other):
    """Within four Monte Carlo standard errors."""
    (mean, error), (other_mean, other_error) = mean_and_error(one), mean_and_error(other)
    np.testing.assert_array_less(abs(mean - other_mean), 4 * np.hypot(error, other_error))
