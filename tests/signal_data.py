"""Small simulated cohorts that the signal tests share."""

import numpy as np
import pandas as pd
from scipy.special import expit

from aestan import Cohort

SIDES = ("SIMULATED-TARGET", "SIMULATED-COMPARATOR")


def two_groups(counts, n_target, n_comparator, min_reports=0):
    """A cohort from (target, comparator) counts, with events e0, e1, ..."""
    cells = pd.DataFrame({"target": [True, False], "reports": [n_target, n_comparator]})
    names = [f"e{number}" for number in range(len(counts))]
    return Cohort.from_arrays(names, cells, np.asarray(counts), min_reports=min_reports)


def simulated_counts(log_ror, n_target, n_comparator, seed, baseline=(-8, -4)):
    rng = np.random.default_rng(seed)
    logit = rng.uniform(*baseline, (len(log_ror), 1)) + np.outer(log_ror, [1, 0])
    return rng.binomial([n_target, n_comparator], expit(logit))


def simulated_cohort(log_ror, n_target, n_comparator, seed, baseline=(-8, -4), min_reports=0):
    counts = simulated_counts(log_ror, n_target, n_comparator, seed, baseline)
    return two_groups(counts, n_target, n_comparator, min_reports)


def stratified(tables):
    """A one-event cohort from rows of (target count, target reports, comparator count, comparator reports)."""
    tables = np.asarray(tables)
    cells = pd.DataFrame(
        {
            "target": np.tile([True, False], len(tables)),
            "reports": tables[:, [1, 3]].ravel(),
            "site": np.repeat(np.arange(len(tables)), 2),
        }
    )
    return Cohort.from_arrays(["e0"], cells, tables[:, [0, 2]].reshape(1, -1))


def by_event(fit):
    return fit.summary().set_index("event").loc[fit.cohort.events]


def z_scores(first, second, sign=1):
    """Differences in posterior means, in Monte Carlo standard errors."""
    one, other = by_event(first), by_event(second)
    return (one.log_ror - sign * other.log_ror) / np.sqrt(one.sd**2 / one.ess + other.sd**2 / other.ess)
