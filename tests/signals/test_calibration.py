"""The stored results of scripts/studies/calibration.py, judged without refitting."""

import json
from pathlib import Path

import numpy as np
import pytest
from calibrated_code import python_digest, stamp
from scipy import stats

SCENARIOS = ("rich", "sparse", "regression", "database")
STORED = {
    name: json.loads((Path(__file__).parent / f"calibration/{name}.json").read_text()) for name in SCENARIOS
}
RANKS = {
    f"{scenario}, {quantity}": np.array(ranks)
    for scenario, stored in STORED.items()
    for quantity, ranks in stored["results"].items()
    if quantity not in ("passed", "attempts")
}


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_calibration_is_of_this_code_and_sampler(scenario):
    assert STORED[scenario]["stamp"] == stamp(scenario), (
        f"Run scripts/studies/calibration.py {scenario} again."
    )


def test_the_digest_follows_the_computation_and_not_its_description():
    digest = python_digest(["def f(x):\n    return x + 0\n"])

    assert digest == python_digest(['import a\ndef f(x: int) -> int:\n    "Words."\n    return x+0  # why\n'])
    assert digest != python_digest(["def f(x):\n    return x + 1\n"])


@pytest.mark.parametrize("name", RANKS)
def test_ranks_are_uniform_in_the_bulk_and_the_tails(name):
    # One false alarm in twenty over all the checks together.
    ranks, level = RANKS[name], 0.05 / (2 * len(RANKS))

    assert stats.chisquare(np.bincount(ranks // 10, minlength=10)).pvalue > level
    assert stats.binomtest(int(np.sum((ranks < 3) | (ranks > 96))), len(ranks), 0.06).pvalue > level
