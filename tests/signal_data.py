"""Small simulated cohorts that the signal tests share."""

import numpy as np
import pandas as pd
from scipy.special import expit

from aestan import Cohort, Reports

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


def reports_of(named, log_ror, seed, baseline=(-7, -3), table=None, shift=0):
    """Reports of products P00, P01, ... (the columns of ``named``) whose events E000, ... follow a logistic model."""
    rng = np.random.default_rng(seed)
    logit = rng.uniform(*baseline, log_ror.shape[1]) + named @ log_ror + shift
    products, events = (
        [f"P{p:02}" for p in range(len(log_ror))],
        [f"E{j:03}" for j in range(log_ror.shape[1])],
    )
    table = pd.DataFrame({"sex": rng.choice(["F", "M"], len(named))}) if table is None else table
    return Reports.from_codes(
        table, products, events, named.nonzero(), (rng.random(logit.shape) < expit(logit)).nonzero()
    )


def simulated_database(log_ror, size, seed, together=0.6):
    """The first half of the products are for infants. P00's reports name P01 too, and a fifth of all name another."""
    rng, (products, events) = np.random.default_rng([seed, 1]), log_ror.shape
    shares = 1 / np.arange(4, products + 4)
    first = rng.choice(products, size, p=shares / shares.sum())
    named = np.eye(products, dtype=bool)[first]
    named[:, 1] |= (first == 0) & (rng.random(size) < together)
    named[np.arange(size), rng.integers(products, size=size)] |= rng.random(size) < 0.2
    infant = rng.random(size) < np.where(first < products / 2, 0.8, 0.1)
    date = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(731, size=size), "D")
    table = pd.DataFrame({"age": np.where(infant, 0.2, 40), "date": date, "serious": rng.random(size) < 0.2})
    return reports_of(named, log_ror, seed, table=table, shift=np.outer(infant, rng.normal(0, 0.7, events)))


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
