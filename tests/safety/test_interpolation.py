import numpy as np
import pandas as pd
import pytest
from scipy import stats

from aestan import RateModel
from aestan.engine import effective_size
from aestan.safety import read_counts
from aestan.safety.rates import run as rate_run
from aestan.safety.rates.cells import PatientCells
from aestan.safety.rates.interpolation import at_nodes
from aestan.safety.rates.patients import Patients


def patients(seed, size=60):
    rng = np.random.default_rng(seed)
    years = np.append(rng.uniform(0.05, 2, size), [1, 1, 2])
    events = rng.negative_binomial(3, 3 / (3 + 3 * years))
    return pd.DataFrame({"arm": ["A"] * size + ["B"] * 3, "years": years, "events": events})


def test_weighted_patients_at_the_nodes_have_the_same_likelihood():
    table = patients(1, 500)
    people = Patients.from_counts(read_counts(table), None, by_type=False)
    expected = stats.nbinom.logpmf(table["events"], 2, 2 / (2 + 3 * table["years"])).sum()

    few = at_nodes(PatientCells.collapse(people), 12)

    mean = 3 * people.scale * few.exposure[few.cell_of_profile, 0]
    assert np.bincount(few.arm).tolist() == [12, 2]
    assert few.patients @ stats.nbinom.logpmf(few.events[:, 0], 2, 2 / (2 + mean)) == pytest.approx(
        expected, abs=1e-3
    )


@pytest.mark.parametrize("family", ["com_poisson", "double_poisson"])
def test_the_posterior_is_that_of_every_exposure(family, monkeypatch):
    def log_rates():
        return np.log(RateModel(family).fit(patients(2, 25), seed=2).idata["posterior"]["rate"].to_numpy())

    interpolated = log_rates()
    monkeypatch.setattr(rate_run, "_FIRST_NODES", 1000)
    exact = log_rates()

    variance = sum(each.var(axis=(0, 1)) / effective_size(each) for each in (interpolated, exact))
    np.testing.assert_array_less(
        abs(interpolated.mean(axis=(0, 1)) - exact.mean(axis=(0, 1))), 4 * np.sqrt(variance)
    )


def test_too_few_nodes_are_found_out(monkeypatch):
    tried = []
    monkeypatch.setattr(rate_run, "_FIRST_NODES", 2)
    monkeypatch.setattr(rate_run, "at_nodes", lambda cells, n: tried.append(n) or at_nodes(cells, n))

    RateModel("com_poisson").fit(patients(3, 12), seed=3)

    assert tried[:2] == [2, 6]
