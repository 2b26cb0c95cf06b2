"""Simulated trials whose Cox fits R has stored, in tests/fixtures/from_r/efficacy.json."""

import json
from pathlib import Path

import numpy as np

from aestan.efficacy import simulate_adtte

STORE = Path(__file__).parents[1] / "fixtures" / "from_r" / "efficacy.json"


def from_r(part):
    return json.loads(STORE.read_text())[part]


def field_trial():
    return simulate_adtte(0.6, (4000, 4000), 0.05, seed=1)


def confounded():
    """The vaccine went mostly to the old and to the south, and its arm leaves sooner."""
    table, rng = simulate_adtte(0.5, (6000, 6000), 0.08, seed=2), np.random.default_rng(2)
    exposed = (table.AGE > 50).astype(int) + (table.REGION == "South")
    vaccinated = table.TRTP == "Vaccine"
    table = table[rng.random(len(table)) < np.where(vaccinated, 0.1 + 0.4 * exposed, 0.9 - 0.4 * exposed)]
    leaves = np.where(table.TRTP == "Vaccine", np.ceil(rng.exponential(200, len(table))), np.inf)
    return table.assign(
        CNSR=np.where(leaves < table.AVAL, 1, table.CNSR),
        AVAL=np.minimum(table.AVAL, leaves),
        AGE=table.AGE + rng.random(len(table)),
        BMI=rng.lognormal(3.2, 0.2, len(table)),
    )


def tied():
    """A common outcome, found only at four visits."""
    table = simulate_adtte(0.4, (1000, 500), 0.5, seed=3)
    return table.assign(AVAL=np.ceil(table.AVAL / 92) * 92)


def small_strata():
    table = simulate_adtte(0.7, (1500, 1500), 0.2, seed=4)
    return table.assign(SITE=np.random.default_rng(4).integers(300, size=len(table)))


# Each trial, and the model's options.
COX_CASES = {
    "plain": (field_trial, {}),
    "stratified-from-day": (field_trial, {"strata": ["REGION", "SEX"], "from_day": 60}),
    "confounded-strata": (confounded, {"strata": ["REGION"]}),
    "confounded-numbers": (confounded, {"strata": ["REGION"], "adjust": ["AGE", "BMI"]}),
    "confounded-categories": (confounded, {"adjust": ["REGION", "SEX"]}),
    "tied": (tied, {"strata": ["REGION"]}),
    "small-strata": (small_strata, {"strata": ["SITE"]}),
}
# Looks, allocation ratio and null efficacy.
DESIGNS = [
    ([32, 62, 92, 120, 164], 1, 0.3),
    ([53, 106, 151], 1, 0.3),
    ([30, 47, 68], 3, 0.3),
    ([40, 80, 120, 160], 2, 0.2),
    ([250, 500, 750, 1000], 1, 0.0),
    ([35, 94, 164], 1, 0.3),
]
