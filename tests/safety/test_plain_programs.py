"""Each tuned program has the posterior of its plain twin in stan/reference."""

import json

import numpy as np
import pytest
from safety.cases import assert_same_mean, early_events

from aestan import InputError, RateModel, Sampler, TermModel, read_adam
from aestan.engine import REFERENCE_FOLDER, Program, sample
from aestan.safety import Gamma


def sample_exported(folder):
    (source,) = folder.glob("*.stan")
    program = Program(source.stem, REFERENCE_FOLDER)
    assert source.read_text() == program.source
    data = json.loads((folder / "data.json").read_text())
    return sample(program, data, Sampler(chains=2, warmup=300, adapt_delta=0.85), seed=1, inits=0.5)


@pytest.mark.parametrize(
    "model",
    [
        RateModel(adjust="AGE", dispersion_by_arm=True),
        RateModel("poisson", hierarchical=True, arm_priors={"Drug": Gamma(20, 2)}),
    ],
    ids=["baseline-and-covariate", "hierarchical-poisson"],
)
def test_rates(model, tmp_path):
    adsl, adae = early_events(1, 12)
    trial = read_adam(adsl.assign(AGE=np.arange(24) % 7), adae, columns=["AGE"])
    model.export_stan(trial, tmp_path, plain=True)

    plain, fast = sample_exported(tmp_path), model.fit(trial, seed=1).idata["posterior"]

    years = adsl["TRTDUR"].mean() / 365.25
    assert f"Divide it by {years:.6g} for events per patient-year" in (tmp_path / "README.txt").read_text()
    pairs = [(plain["rate"] / years, fast["rate"])]
    if model.adjust:
        pairs += [
            (plain["frailty_sd"] ** 2, fast["dispersion"]),
            (np.exp(plain["coefficient"]), fast["covariate_ratio"]),
        ]
    for one, other in pairs:
        centre = np.log(one).mean(axis=(0, 1))
        for power in (1, 2):
            assert_same_mean((np.log(one) - centre) ** power, (np.log(other.to_numpy()) - centre) ** power)


@pytest.mark.parametrize("exposure", [None, False], ids=["risk-sets", "subjects"])
def test_terms(exposure, tmp_path):
    trial, model = read_adam(*early_events(2, 15, ratio=2, terms=6)), TermModel(exposure)
    model.export_stan(trial, tmp_path, plain=True)

    plain = sample_exported(tmp_path)["effect"]
    fast = model.fit(trial, seed=2).idata["posterior"]["effect"][:, :, 0]

    assert f"effect.2: {fast['term'][1].item()}" in (tmp_path / "README.txt").read_text()
    for quantity in (lambda x: x, np.square, lambda x: x == 0):
        assert_same_mean(quantity(plain), quantity(fast.to_numpy()))


def test_a_family_with_no_plain_program_is_refused(tmp_path):
    with pytest.raises(InputError, match="plain program"):
        RateModel("com_poisson").export_stan(read_adam(*early_events(1, 12)), tmp_path, plain=True)
