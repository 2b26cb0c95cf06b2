import numpy as np
import pandas as pd
import pytest
from safety.cases import early_events, mean_and_error, pilot
from scipy import stats

from aestan import InputError, RateModel, read_adam
from aestan.safety import SafetyModel
from aestan.safety.groups import subgroups
from aestan.safety.groups.measures import GroupMeasures


def test_the_pilots_dermatologic_events_match_coxph(shared):
    table = GroupMeasures.of(pilot(shared, group="CQ01NAM"), "Placebo").table

    rows = table[table["group"] == "DERMATOLOGIC EVENTS"]
    assert rows["with_event"].tolist() == [29, 62, 61]
    # summary(coxph(Surv(days, event) ~ arm)) in R, censored at TRTDUR.
    expected = [[4.450509, 2.825053, 7.011207], [5.224665, 3.287859, 8.302400]]
    np.testing.assert_allclose(rows[["hazard_ratio", "lower", "upper"]][1:], expected, rtol=1e-5)


def test_a_small_trial_by_hand():
    adsl = pd.DataFrame({"USUBJID": list("abcdef"), "TRT01A": ["Placebo"] * 3 + ["Drug"] * 3, "TRTDUR": 100})
    adae = pd.DataFrame({"USUBJID": list("addef"), "AEDECOD": list("xxxxy"), "ASTDY": [50, 10, 20, 30, 5]})
    trial = read_adam(adsl, adae, group={"X": ["x"], "Y": ["y"], "None": ["z"]})

    table = GroupMeasures.of(trial, "Placebo").table.set_index(["group", "arm"])

    row = table.loc["X", "Drug"]
    assert row[["with_event", "events", "risk_difference"]].tolist() == pytest.approx([2, 3, 1 / 3])
    assert row["incidence"] == pytest.approx(2 / (140 / 365.25))
    assert row["incidence_upper"] == pytest.approx(stats.gamma.ppf(0.975, 2.5) / (140 / 365.25))
    # One event, among equal numbers at risk: Jeffreys' posterior is the beta prime.
    assert table.loc[("Y", "Drug"), "lower"] == pytest.approx(stats.betaprime.ppf(0.025, 1.5, 0.5), rel=1e-3)
    assert table.loc["None", "hazard_ratio"].isna().all()
    assert table.loc["Any event", "with_event"].sum() == 4


def test_with_no_onsets_the_ratio_is_of_risks_with_katzs_interval():
    adsl = pd.DataFrame({"USUBJID": range(300), "TRT01A": ["Placebo"] * 100 + ["Drug"] * 200})
    adae = pd.DataFrame({"USUBJID": [*range(40), *range(100, 250)], "AEDECOD": "x"})

    row = GroupMeasures.of(read_adam(adsl, adae), "Placebo").table.set_index("arm").loc["Drug"]

    half = 1.96 * np.sqrt(1 / 150 - 1 / 200 + 1 / 40 - 1 / 100)
    expected = 0.75 / 0.4 * np.exp([0, -half, half])
    np.testing.assert_allclose(row[["risk_ratio", "lower", "upper"]].tolist(), expected, rtol=0.002)


def test_pooling_matches_importance_sampling_from_the_prior():
    treated, control, at_risk = np.array([9, 2, 0]), np.array([2, 3, 1]), np.array([20, 10, 40])
    sets = [
        pd.DataFrame(
            {"in_treated": [True, False], "events": [a, b], "treated_at_risk": n, "control_at_risk": 20}
        )
        for a, b, n in zip(treated, control, at_risk, strict=True)
    ]
    rng = np.random.default_rng(1)
    prior = rng.normal(rng.normal(0, 2.5, (10**6, 1)), abs(rng.normal(0, 0.5, (10**6, 1))), (10**6, 3))
    odds = np.exp(prior) * at_risk / 20
    weights = np.exp(np.log(odds) @ treated - np.log1p(odds) @ (treated + control))

    draws, verdict = subgroups.pool(sets, np.zeros(3, int), subgroups.SAMPLER, seed=1)

    assert verdict.ok
    for power in (1, 2):
        mean, error = mean_and_error(draws.reshape(4, -1, 3) ** power)
        np.testing.assert_array_less(abs(mean - np.average(prior**power, 0, weights)), 4 * error)


def test_subgroups_are_pooled_partly_and_an_empty_arm_is_no_error():
    adsl, adae = early_events(3, 150, terms=2)
    region = np.where(adsl.index < 4, "tiny", np.where(adsl.index % 2, "east", "west"))
    spared = adsl["USUBJID"][(region == "east") & (adsl.index % 8 > 1) & (adsl["TRT01A"] == "Drug")]
    trial = read_adam(adsl.assign(REGION=region), adae[~adae["USUBJID"].isin(spared)], columns="REGION")

    table, verdict = subgroups.by_subgroup(trial, ["region"], "Placebo", subgroups.SAMPLER, seed=3)

    east, tiny, west = (
        table.query("arm == 'Drug'").set_index("subgroup").loc[name] for name in ("east", "tiny", "west")
    )
    assert verdict.ok
    assert east["hazard_ratio"] < east["pooled_ratio"] < east["pooled_upper"] < west["pooled_lower"]
    assert west["pooled_ratio"] < west["hazard_ratio"]
    assert (tiny["subjects"], np.isnan(tiny["hazard_ratio"])) == (0, True)
    assert table["subjects"].sum() == 300


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (SafetyModel(by="SEX"), "columns=\\['SEX'\\]"),
        (SafetyModel(only="serious"), "no group 'serious'"),
        (SafetyModel(only="none"), "nothing to compare"),
    ],
)
def test_bad_requests_are_refused_before_sampling(model, message, monkeypatch):
    monkeypatch.setattr(RateModel, "fit", None)

    with pytest.raises(InputError, match=message):
        model.fit(read_adam(*early_events(1, 10), group={"None": ["z"]}))
