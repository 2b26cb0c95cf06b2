"""The plain programs in stan/reference have the posterior of the fitted one."""

import numpy as np
import pandas as pd
import pytest

from aestan import InputError, Sampler
from aestan.counts import CountModel, simulate_counts
from aestan.counts.solve.export import PLAIN, plain_data
from aestan.engine import effective_size, sample


@pytest.mark.parametrize(("family", "zeros"), [("ZANBI", 0.2), ("ZAPIG", 0.2), ("ZANBI", 0)])
def test_the_posterior_is_the_same(family, zeros):
    # So few rows that the priors matter.
    rows = simulate_counts(40, family, zeros, seed=1)
    model = CountModel("aec ~ sex + offset(log(dose))", nu="~ sex", family=family, weights="dose")
    fit = model.with_draws(1000).fit(rows, "nuts", seed=1)

    draws = sample(
        PLAIN[family], plain_data(fit.problem), Sampler(2, 200, 1500, dense=True), seed=1, inits=0.5
    )

    plain = np.concatenate([draws[f"beta_{name}"] for name in fit.problem.family.names], axis=-1)
    fast = fit.summary().dropna()
    error = fast["se"] * np.sqrt(1 / fast["ess"] + 1 / effective_size(plain))
    assert (np.abs(plain.mean(axis=(0, 1)) - fast["estimate"]) < 4 * error).all()
    assert plain.std(axis=(0, 1)) == pytest.approx(fast["se"].tolist(), rel=0.15)


@pytest.mark.parametrize("family", PLAIN)
def test_the_plain_export_reaches_the_same_maximum(family, tmp_path, run_exported):
    rows = simulate_counts(300, family, zeros=0.2, seed=2)
    model = CountModel("aec ~ age + sex", "~ serious", family=family)
    model.export_stan(rows, tmp_path, plain=True)

    output, names = run_exported(tmp_path).iloc[0], pd.read_csv(tmp_path / "coefficients.csv")

    fit = model.fit(rows)
    assert names["name"].tolist() == fit.summary()["term"].tolist()
    assert output[names["column"]].tolist() == pytest.approx(fit.summary()["estimate"].tolist(), abs=0.005)
    assert output["lp__"] == pytest.approx(fit.log_likelihood, abs=1e-3)
    assert "log mu" in (tmp_path / "README.txt").read_text()


def test_models_with_no_plain_program_are_refused(tmp_path):
    with pytest.raises(InputError, match="plain programs for ZANBI and ZAPIG"):
        CountModel("aec ~ pb(age)").export_stan(simulate_counts(50, seed=1), tmp_path, plain=True)
