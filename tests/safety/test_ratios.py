import numpy as np
import pandas as pd
import pytest

from aestan import InputError, RateModel, read_adam, simulate_trial
from aestan.safety import Gamma, time_to_event


def early_events(seed, size=300):
    """No true difference. Events come in the first weeks, and the treated leave sooner."""
    rng = np.random.default_rng(seed)
    days = np.minimum(np.ceil(rng.exponential(np.repeat([900, 150], size))), 180)
    who = np.repeat(np.arange(2 * size), rng.poisson(4 * rng.gamma(2, 0.5, 2 * size)))
    adsl = pd.DataFrame({"USUBJID": range(2 * size), "TRT01A": np.repeat(["Placebo", "Drug"], size)})
    adae = pd.DataFrame({"USUBJID": who, "AEDECOD": "x", "ASTDY": np.ceil(rng.exponential(25, len(who)))})
    return read_adam(adsl.assign(TRTDUR=days), adae[adae["ASTDY"] <= days[who]])


def test_an_excess_made_by_early_leaving_is_not_the_verdict():
    trial = early_events(1)
    fit = RateModel().fit(trial, seed=1)

    same_days, _, model = fit.ratios(time_to_event(trial, seed=1)).itertuples()

    error = np.log(same_days.upper / same_days.ratio) / 1.96
    assert abs(np.log(same_days.ratio)) < 3 * error < np.log(model.lower)
    assert f"Drug {same_days.ratio:.2f}" in fit.notes[-1]
    assert model.disagree
    assert "Do not quote" in fit.cautions[0]


def test_measures_agree_where_rates_are_constant():
    trial = read_adam(*simulate_trial(300, seed=2))

    table = RateModel().fit(trial, seed=2).ratios(time_to_event(trial, seed=2))

    assert table["arm"].tolist() == ["Low dose"] * 3 + ["High dose"] * 3
    assert not table["disagree"].any()


def test_with_equal_exposure_the_ratio_of_means_is_that_of_two_samples():
    counts = np.random.default_rng(3).negative_binomial(1, [[0.3], [0.2]], (2, 40))
    adsl = pd.DataFrame({"USUBJID": range(80), "TRT01A": np.repeat(["Control", "Drug"], 40), "TRTDUR": 30})
    adae = pd.DataFrame({"USUBJID": np.repeat(range(80), counts.ravel()), "AEDECOD": "x", "ASTDY": 5})
    means = counts.mean(axis=1)
    error = np.sqrt(np.sum(counts.var(axis=1) / 40 / means**2))

    row = time_to_event(read_adam(adsl, adae), seed=3).mean_ratios().iloc[0]

    assert row["day"] == 30
    expected = means[1] / means[0] * np.exp(np.array([0, -1.959964, 1.959964]) * error)
    np.testing.assert_allclose(row[["ratio", "lower", "upper"]].tolist(), expected, rtol=1e-6)


def test_too_few_subjects_give_no_ratio_of_means():
    trial = read_adam(*simulate_trial(9, seed=4))

    table = RateModel("poisson").fit(trial, seed=4).ratios(time_to_event(trial, seed=4))

    assert set(table["measure"]) == {"Crude rate", "Model's rate"}


@pytest.mark.parametrize(("events", "priors"), [([9, 0], {}), ([0, 9], {}), ([9, 9], {"B": Gamma(900, 10)})])
def test_no_events_or_a_firm_prior_is_no_disagreement(events, priors):
    totals = pd.DataFrame({"arm": ["A", "B"], "subjects": 10, "events": events})

    assert not RateModel("poisson", arm_priors=priors).fit(totals, seed=5).ratios()["disagree"].any()


def test_timing_against_another_control_is_refused():
    trial = read_adam(*simulate_trial(20, seed=6))

    with pytest.raises(InputError, match="control 'Placebo'"):
        RateModel("poisson").fit(trial, seed=6).ratios(time_to_event(trial, control="Low dose"))


def test_cdisc_pilot_matches_glm_nb_and_is_flagged(shared):
    trial = read_adam(shared / "data/trial/adsl.xpt", shared / "data/trial/adae.xpt")

    fit = RateModel().fit(trial, seed=7)

    # MASS::glm.nb(events ~ arm + offset(log(TRTDUR))) in R.
    assert fit.summary()["rate_ratio"].tolist() == pytest.approx([1, 3.455, 3.221], rel=0.015)
    assert fit.ratios()["disagree"].all()


def test_firm_hyperpriors_are_no_disagreement():
    totals = pd.DataFrame({"arm": ["Placebo", "Drug"], "subjects": 50, "events": [60, 140]})
    model = RateModel("poisson", hierarchical=True, hyperpriors=(Gamma(1e4, 1), Gamma(1e4, 2)))

    ratios = model.fit(totals, seed=1).ratios()

    assert ratios["ratio"].tolist() == pytest.approx([140 / 60, 1], abs=0.05)
    assert not ratios["disagree"].any()
