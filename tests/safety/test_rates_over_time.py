"""Rates when events come early and one arm leaves sooner, with onsets and without."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from safety.cases import early_events, pilot

import aestan
from aestan import InputError, RateModel, Sampler, read_adam, simulate_trial
from aestan.safety import time_to_event
from aestan.safety.rates import run as rate_run

QUICK = RateModel(sampler=Sampler(warmup=150, draws=400))


def errors_from(fit, truth):
    row = fit.summary().set_index("arm").loc["Drug"]
    return np.log(row["rate_ratio"] / truth) / (np.log(row["upper"] / row["lower"]) / 3.92)


@pytest.mark.parametrize(("ratio", "after_events"), [(1, False), (1, True), (2, True)])
def test_the_default_finds_the_true_ratio_where_a_constant_rate_does_not(ratio, after_events):
    trial = read_adam(*early_events(1, ratio=ratio, after_events=after_events))

    default, constant = (model.fit(trial, seed=1) for model in (QUICK, replace(QUICK, baseline="constant")))

    assert abs(errors_from(default, ratio)) < 3 < 5 < errors_from(constant, ratio)
    assert default.diagnostics.ok
    assert not default.cautions
    assert "takes rates to be constant" in constant.cautions[0]
    assert default.contrasts()["ratio"][0] == default.summary().set_index("arm")["rate_ratio"]["Drug"]


def test_with_equal_exposure_onsets_change_nothing():
    adsl, adae = early_events(2, 100, ratio=1.5)
    trial = read_adam(adsl.assign(TRTDUR=180), adae)

    varying, constant = (
        RateModel(baseline=each).fit(trial, seed=2).summary() for each in ("auto", "constant")
    )

    columns = ["rate", "rate_ratio", "lower", "upper"]
    np.testing.assert_allclose(varying[columns], constant[columns], rtol=0.02)


def test_replicates_follow_the_baseline():
    checks = QUICK.fit(read_adam(*early_events(3)), seed=3).p_values()

    assert not checks["misfit"].any()


def test_events_after_exposure_are_described_but_not_modelled():
    adsl, adae = early_events(4, 40)
    late = pd.concat([adae, adae[:3].assign(ASTDY=200)])

    with_late, without = (QUICK.fit(read_adam(adsl, each), seed=4).summary() for each in (late, adae))

    assert with_late["events"].sum() - with_late["events_modelled"].sum() == 3
    assert with_late["rate_ratio"].equals(without["rate_ratio"])


def test_with_no_onsets_the_interval_covers_the_ratios_per_patient_and_per_time(tmp_path):
    adsl, adae = early_events(5)
    trial = read_adam(adsl, adae.drop(columns="ASTDY"))

    fit = QUICK.fit(trial, seed=5)

    per_time, per_patient, both = (
        each.summary().set_index("arm").loc["Drug"]
        for each in (
            replace(QUICK, baseline="constant").fit(trial, seed=5),
            replace(QUICK, per="patient").fit(trial, seed=5),
            fit,
        )
    )
    assert per_patient["upper"] < 1 < per_time["lower"]
    assert [both["lower"], both["upper"]] == pytest.approx(
        [per_patient["lower"], per_time["upper"]], rel=0.03
    )
    assert both["prob_higher"] == 0.5
    assert "onset would narrow" in fit.notes[-1]
    assert "rate_if_early" not in set(fit.parameters()["parameter"])
    pd.testing.assert_frame_equal(aestan.load(fit.save(tmp_path / "fit.nc")).contrasts(), fit.contrasts())


def test_the_two_ends_of_a_bracket_may_run_for_different_lengths(monkeypatch):
    sample, lengths = rate_run.sample, iter([100, 300])
    monkeypatch.setattr(
        rate_run, "sample", lambda *given: sample(*given[:2], Sampler(draws=next(lengths), retries=0), 1)
    )

    fit = RateModel().fit(read_adam(*early_events(5, 20)).counts(), seed=5)

    assert fit.idata["posterior"]["rate_if_early"].shape == (4, 100, 2)


def test_covariates_remove_an_imbalance_and_are_recovered():
    rng = np.random.default_rng(6)
    treated = np.repeat([0, 1], 300)
    old = rng.random(600) < 0.25 + 0.5 * treated
    who = np.repeat(range(600), rng.poisson(2 * 3.0**old * rng.gamma(4, 0.25, 600)))
    adsl = pd.DataFrame({"USUBJID": range(600), "TRT01A": np.where(treated, "Drug", "Placebo"), "TRTDUR": 90})
    adsl = adsl.assign(
        AGEGR1=np.where(old, "old", "young"), WEIGHT=rng.integers(6, 9, 600) * 10, SITE=treated
    )
    adae = pd.DataFrame({"USUBJID": who, "AEDECOD": "x", "ASTDY": rng.integers(1, 91, len(who))})
    trial = read_adam(adsl, adae, columns=["AGEGR1", "WEIGHT", "SITE"])

    adjusted = replace(QUICK, adjust="agegr1,WEIGHT").fit(trial, seed=6)

    assert abs(errors_from(adjusted, 1)) < 3 < errors_from(QUICK.fit(trial, seed=6), 1)
    age, weight = adjusted.parameters().query("parameter == 'covariate_ratio'").itertuples()
    assert age.lower < (3 if age.level.startswith("AGEGR1: old") else 1 / 3) < age.upper
    assert weight.lower < 1 < weight.upper
    assert not adjusted.p_values()["misfit"].any()
    with pytest.raises(InputError, match="can tell the arms apart"):
        RateModel(adjust="SITE").fit(trial)
    with pytest.raises(InputError, match="read_adam"):
        RateModel(adjust="SITE").fit(trial.counts())


def test_another_family_brings_its_own_sampler():
    changed = replace(RateModel(family="com_poisson"), family="negative_binomial")

    assert changed == RateModel()
    assert changed.default_sampler() != RateModel("com_poisson").default_sampler()


def test_simpler_ratios_stand_beside_the_models():
    trial = read_adam(*early_events(7))
    fit = QUICK.fit(trial, seed=7)

    by_day, crude, model = fit.ratios(time_to_event(trial, seed=7)).itertuples()

    assert model.lower < by_day.ratio < model.upper < crude.ratio
    assert (by_day.disagree, crude.disagree, model.disagree) == (False, True, False)


def test_too_few_subjects_give_no_ratio_of_means():
    trial = read_adam(*simulate_trial(9, seed=4))

    table = RateModel("poisson").fit(trial, seed=4).ratios(time_to_event(trial, seed=4))

    assert set(table["measure"]) == {"Crude rate", "Model's rate"}


def test_timing_against_another_control_is_refused():
    trial = read_adam(*simulate_trial(20, seed=6))

    with pytest.raises(InputError, match="control 'Placebo'"):
        RateModel("poisson").fit(trial, seed=6).ratios(time_to_event(trial, control="Low dose"))


def test_cdisc_pilot(shared):
    default, constant = (RateModel(baseline=each).fit(pilot(shared), seed=7) for each in ("auto", "constant"))

    # MASS::glm.nb(events ~ arm + offset(log(TRTDUR))) in R.
    assert constant.summary()["rate_ratio"].tolist() == pytest.approx([1, 3.455, 3.221], rel=0.015)
    # survival::coxph(Surv(start, stop, event) ~ arm + frailty(subject), ties = "breslow") in R, ties jittered.
    assert default.summary()["rate_ratio"].tolist() == pytest.approx([1, 2.271, 2.356], rel=0.015)
    assert not default.cautions
