"""The stored results of scripts/studies/calibration.py, judged without refitting."""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from aestan import MixturePrior
from aestan.signals.mixture.posterior import FAST, default_sampler

STORED = json.loads(Path(__file__).with_name("calibration.json").read_text())
RANKS = {
    f"{scenario}, {quantity}": np.array(ranks)
    for scenario, results in STORED["scenarios"].items()
    for quantity, ranks in results.items()
    if quantity not in ("passed", "attempts")
}


def test_calibration_is_of_this_program_and_sampler():
    stale = "Run scripts/studies/calibration.py again."

    assert STORED["stan_sha256"] == FAST.digest, stale
    assert STORED["sampler"] == asdict(default_sampler(MixturePrior())), stale


@pytest.mark.parametrize("name", RANKS)
def test_ranks_are_uniform_in_the_bulk_and_the_tails(name):
    # One false alarm in twenty over all the checks together.
    ranks, level = RANKS[name], 0.05 / (2 * len(RANKS))

    assert stats.chisquare(np.bincount(ranks // 10, minlength=10)).pvalue > level
    assert stats.binomtest(int(np.sum((ranks < 3) | (ranks > 96))), len(ranks), 0.06).pvalue > level
