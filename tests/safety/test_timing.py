import numpy as np
import pandas as pd
import pyreadstat
import pytest
from scipy import optimize, stats

from aestan import InputError, read_adam, simulate_trial
from aestan.safety import time_to_event


@pytest.fixture(scope="module")
def trial():
    return read_adam(*simulate_trial(600, ("Placebo", "Drug"), rate=4, dispersion=0, seed=1))


def test_kaplan_meier_matches_scipy(trial):
    own = trial.first_events().query("arm == 'Drug'")
    curve = stats.ecdf(stats.CensoredData.right_censored(own["days"], ~own["event"])).cdf

    table = time_to_event(trial, seed=1).first_event.query("arm == 'Drug'")

    np.testing.assert_allclose(table["kaplan_meier"], curve.evaluate(table["day"]), atol=1e-12)
    assert (table["piecewise"] - table["kaplan_meier"]).abs().max() < 0.03


def test_a_constant_hazard_is_recovered_in_every_piece(trial):
    pieces = time_to_event(trial, breaks=[30, 90], seed=1).hazards.query("arm == 'Placebo'")

    assert pieces["end"].tolist() == [30, 90, 180]
    assert (abs(np.log(pieces["hazard"] * 365.25 / 4)) < 3 / np.sqrt(pieces["events"])).all()


def test_hazard_ratios_match_coxph_on_the_pilots_adtte(shared):
    adtte = pyreadstat.read_xport(shared / "data/trial/dataset_json/adtte.xpt")[0]
    adsl = adtte[["USUBJID"]].assign(TRT01A=adtte["TRTA"], TRTDUR=adtte["AVAL"])
    adae = adtte[["USUBJID"]].assign(AEDECOD="x", ASTDY=adtte["AVAL"])[adtte["CNSR"] == 0]

    table = time_to_event(read_adam(adsl, adae), seed=1).hazard_ratios.set_index(["versus", "arm"])

    # summary(coxph(Surv(AVAL, 1 - CNSR) ~ TRTA)) in R.
    expected = [[5.025970, 3.181766, 7.939106], [4.147704, 2.645140, 6.503795]]
    found = table.sort_index().loc["Placebo", ["hazard_ratio", "lower", "upper"]]
    np.testing.assert_allclose(found, expected, rtol=1e-5)


def test_without_ties_the_hazard_ratio_maximises_the_partial_likelihood_as_written():
    rng = np.random.default_rng(2)
    days, event, treated = rng.permutation(60) + 1, rng.random(60) < 0.6, np.arange(60) % 2
    adsl = pd.DataFrame(
        {"USUBJID": range(60), "TRT01A": np.where(treated, "Drug", "Placebo"), "TRTDUR": days}
    )
    adae = adsl[["USUBJID"]].assign(AEDECOD="x", ASTDY=days)[event]
    at_risk = days >= days[event, None]
    best = optimize.minimize_scalar(
        lambda b: np.log(at_risk @ np.exp(b * treated)).sum() - b * treated[event].sum()
    )

    ratio = time_to_event(read_adam(adsl, adae), seed=2).hazard_ratios["hazard_ratio"][0]

    assert ratio == pytest.approx(np.exp(best.x), rel=1e-5)


def test_an_arm_with_no_event_leaves_the_other_ratios_as_they_were():
    adsl, adae = simulate_trial(30, seed=3)
    others = adsl[adsl["TRT01A"] != "Low dose"]
    adae = adae[adae["USUBJID"].isin(others["USUBJID"])]

    three, two = (time_to_event(read_adam(each, adae), seed=3).hazard_ratios for each in (adsl, others))

    assert three["hazard_ratio"][1] == pytest.approx(two["hazard_ratio"][0])
    assert 0 < three["lower"][0] < three["upper"][0] < 1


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


def test_mean_cumulative_function_by_hand():
    adsl = pd.DataFrame({"USUBJID": list("abcd"), "TRT01A": "A", "TRTDUR": [10, 10, 10, 4]})
    adae = pd.DataFrame({"USUBJID": list("aadab"), "AEDECOD": "x", "ASTDY": [2, 2, 4, 7, 50]})

    table = time_to_event(read_adam(adsl, adae), seed=1).mean_cumulative.set_index("day")

    assert table["mean"].to_dict() == pytest.approx(
        {0: 0, 2: 0.5, 4: 0.75, 7: 0.75 + 1 / 3, 10: 0.75 + 1 / 3}
    )
    # Until someone leaves, the robust variance is that of a sample mean.
    assert table["se"][4] == pytest.approx(np.std([2, 0, 0, 1]) / 2)
    influence = np.array([2, 0, 0, 1]) / 4 - 3 / 16 + np.array([2, -1, -1, 0]) / 9
    assert table["se"][10] == pytest.approx(np.linalg.norm(influence))


def test_timing_needs_onsets_and_rising_breaks(trial):
    adsl, adae = simulate_trial(5, seed=1)

    with pytest.raises(InputError, match="ASTDY"):
        time_to_event(read_adam(adsl, adae.drop(columns="ASTDY")))
    with pytest.raises(InputError, match="rising"):
        time_to_event(trial, breaks=[30, 10])
