import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy import stats
from scipy.signal import lfilter

from aestan.engine import Draws, Watched, diagnose, effective_size, rhat
from aestan.engine.loo import compare, loo

AXES = {"chain_axis": 0, "draw_axis": 1}


def chains(memory, shape=(4, 501, 6)):
    return lfilter([1], [1, -memory], np.random.default_rng(1).normal(size=shape), axis=1)


@pytest.mark.parametrize(
    "draws",
    [chains(0), chains(0.9), chains(-0.5), chains(0.5).round()],
    ids=["independent", "sticky", "antithetic", "ties"],
)
def test_rhat_and_ess_match_arviz(draws):
    assert rhat(draws) == pytest.approx(array_stats.rhat(draws, **AXES), abs=2e-4)
    assert effective_size(draws) == pytest.approx(array_stats.ess(draws, **AXES), rel=0.01)
    assert effective_size(draws, ranked=False) == pytest.approx(
        array_stats.ess(draws, method="mean", **AXES), rel=0.01
    )


def verdict(values, divergences=0):
    diverging = (np.arange(values[..., 0].size) < divergences).reshape(values.shape[:2])
    return diagnose(Draws({}, {"diverging": diverging}), Watched("x", values))


def test_thousands_of_well_mixed_quantities_pass():
    assert verdict(chains(0, (4, 250, 3000))).ok


def test_each_kind_of_failure_is_named():
    apart = chains(0)
    apart[0, :, 2] += 1

    assert "R-hat of x" in str(verdict(apart))
    assert "effective sample size of x" in str(verdict(chains(0.9)))
    assert "3 of 2,004 transitions diverged" in str(verdict(chains(0), divergences=3))
    assert "never move" in str(verdict(np.ones((4, 100, 1))))


def test_loo_matches_the_closed_form_for_a_normal_mean():
    rng = np.random.default_rng(1)
    y = rng.normal(size=30)
    mean = rng.normal(y.mean(), 30**-0.5, (4, 2000, 1))
    exact = stats.norm.logpdf(y, (y.sum() - y) / 29, np.sqrt(1 + 1 / 29))

    result = loo(stats.norm.logpdf(y, mean))

    assert result.pointwise == pytest.approx(exact, abs=0.02)
    assert list(compare({"shifted": loo(stats.norm.logpdf(y, mean + 2)), "right": result}).model) == [
        "right",
        "shifted",
    ]
