import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from safety.cases import early_events, mean_and_error
from scipy import special

from aestan import InputError, TermModel, read_adam, simulate_trial
from aestan.safety import SafetyModel
from aestan.safety.classical import compare_risks

SMALL = pd.DataFrame(
    {
        "body_system": ["p", "p", "q"] * 2,
        "term": ["x", "y", "z"] * 2,
        "arm": np.repeat(["Control", "Drug"], 3),
        "with_event": [1, 0, 4, 5, 1, 2],
        "subjects": np.repeat([10, 14], 3),
        "time_at_risk": [9.0, 10.0, 7.0, 9.0, 14.0, 12.0],
    }
)


def draw_prior(rng, n, body):
    """The model as the paper states it, indicators and all."""

    def spread(*shape):
        return rng.gamma(3, 1, shape) ** -0.5

    def three_levels():
        means = rng.normal(rng.normal(0, np.sqrt(10), (n, 1)), spread(n, 1), (n, 2))
        return rng.normal(means[:, body], spread(n, 2)[:, body])

    prob_null = rng.beta(*(1 + rng.exponential(size=(2, n, 1))), (n, 2))
    return three_levels(), three_levels() * (rng.random((n, len(body))) > prob_null[:, body])


@pytest.mark.parametrize("exposure", [False, True])
def test_posterior_matches_importance_sampling_from_the_prior(exposure):
    gamma, theta = draw_prior(np.random.default_rng(1), 10**6, [0, 0, 1])
    eta, y = np.hstack([gamma, gamma + theta]), SMALL["with_event"].to_numpy()
    normaliser = np.exp(eta) @ SMALL["time_at_risk"] if exposure else np.logaddexp(0, eta) @ SMALL["subjects"]
    weights = special.softmax(eta @ y - normaliser)

    effect = TermModel(exposure).fit(SMALL, seed=1).idata["posterior"]["effect"].to_numpy()[:, :, 0]

    for quantity in (lambda x: x, lambda x: x > 0, lambda x: x == 0):
        mean, error = mean_and_error(quantity(effect))
        expected = weights @ quantity(theta)
        own_error = np.sqrt(weights**2 @ (quantity(theta) - expected) ** 2)
        np.testing.assert_array_less(abs(mean - expected), 4 * np.hypot(error, own_error))


@pytest.fixture(scope="module")
def berry(shared):
    return TermModel().fit(shared / "data/trial/berry_2004.csv", seed=1)


def test_berry_table_facts(berry):
    table = berry.summary()

    assert table[["with_event", "control_with_event"]].sum().tolist() == [412, 264]
    assert table.query("fisher_p < 0.05")["fisher_p"].round(4).tolist() == [0.0289, 0.0025, 0.0209, 0.0388]
    assert table["fisher_fdr"].min() == pytest.approx(40 * table["fisher_p"].min())
    assert set(berry.ranked()["term"][:2]) == {"Irritability", "Rash"}
    assert berry.diagnostics.ok


def test_berry_table_agrees_with_jags(berry):
    jags = np.load(Path(__file__).parents[1] / "fixtures" / "from_r" / "berry_jags.npz")
    ours = berry.idata["posterior"]["effect"].to_numpy()[:, :, 0]

    for name, draws in {"effect": ours, "excess": ours > 0, "null": ours == 0}.items():
        (mean, error), (theirs, their_error) = mean_and_error(draws), jags[name]
        np.testing.assert_array_less(abs(mean - theirs), 4 * np.hypot(error, their_error))


def test_raised_terms_are_recovered_in_a_large_trial():
    trial = read_adam(*simulate_trial(5000, terms=18, rate=2, dispersion=0, ratio=4, seed=2))

    fit = TermModel(exposure=True, margin=3).fit(trial, seed=2)

    table = fit.summary()
    raised = table["term"].str.contains("raised")
    truth = table["arm"].map({"Low dose": 2, "High dose": 4})[raised]
    error = np.log(table["upper"] / table["lower"])[raised] / 3.92
    assert fit.diagnostics.ok
    assert (abs(np.log(table["rate_ratio"][raised] / truth)) < 3.5 * error).all()
    assert table["prob_excess"][raised].min() > 0.95 > table["prob_excess"][~raised].max()
    assert (table["prob_above_margin"] > 0.5).equals(raised & (table["arm"] == "High dose"))


def test_the_unit_of_time_changes_nothing():
    years, days = (
        TermModel(exposure=True).fit(SMALL.assign(time_at_risk=SMALL["time_at_risk"] * k), seed=3).summary()
        for k in (1, 365.25)
    )

    assert years["prob_excess"].equals(days["prob_excess"])


def test_risk_difference_matches_newcombes_examples():
    columns = ["with_event", "subjects", "control_with_event", "control_subjects"]
    table = pd.DataFrame([[56, 70, 48, 80], [5, 56, 0, 29], [0, 10, 0, 20]], columns=columns).assign(arm="A")

    limits = compare_risks(table)[["risk_difference_lower", "risk_difference_upper"]]

    np.testing.assert_allclose(limits, [[0.0524, 0.3339], [-0.0381, 0.1926], [-0.1611, 0.2775]], atol=1e-4)


def test_bad_requests_are_refused():
    with pytest.raises(InputError, match="only arm"):
        TermModel().fit(SMALL[:3])
    with pytest.raises(InputError, match="time at risk"):
        TermModel(exposure=True).fit(SMALL.drop(columns="time_at_risk"))
    with pytest.raises(InputError, match="margin"):
        TermModel(margin=0.05)


def test_export_runs_under_plain_cmdstan(tmp_path, run_exported):
    TermModel().export_stan(SMALL, tmp_path)

    draws = run_exported(tmp_path)

    assert json.loads((tmp_path / "data.json").read_text())["y_treated"] == [5, 1, 2]
    assert draws["effect.1"].mean() > 0 > draws["effect.3"].mean()


def test_risk_sets_neither_invent_nor_hide_an_excess_when_the_treated_leave_sooner():
    same, doubled = (read_adam(*early_events(4, 500, ratio, terms=6)) for ratio in (1, 2))
    constant_rates = TermModel(exposure=True).fit(same.term_counts(), seed=4)

    null, raised = (TermModel().fit(trial, seed=4) for trial in (same, doubled))

    assert null.summary()["prob_excess"].max() < 0.5 < 0.95 < constant_rates.summary()["prob_excess"].min()
    assert raised.summary()["rate_ratio"].between(1.6, 2.5).all()
    assert TermModel(exposure=True).fit(same, seed=4).summary().equals(null.summary())
    assert not null.cautions


def test_a_term_that_comes_after_treatment_is_not_lost():
    adsl, adae = early_events(6, 60, terms=3)
    late = pd.DataFrame(
        {"USUBJID": range(60, 68), "AEDECOD": "Withdrawal", "AEBODSYS": "system 0", "ASTDY": 190}
    )

    (caution,) = TermModel().fit(read_adam(adsl, pd.concat([adae, late])), seed=6).cautions

    assert "ended: Withdrawal on Drug (8 against 0)." in caution


def test_unequal_time_at_risk_is_a_caution_outside_risk_sets():
    shorter = SMALL.assign(time_at_risk=[9, 10, 7, 5, 7, 6])
    adsl, adae = early_events(5, 30)

    by_subject, by_time = (TermModel(exposure).fit(shorter, seed=4) for exposure in (None, True))

    assert "50% less" in by_subject.cautions[0]
    assert "overstates" in by_time.cautions[0]
    assert "flatters" in TermModel().fit(read_adam(adsl, adae.drop(columns="ASTDY")), seed=4).cautions[0]
    assert not TermModel().fit(shorter.query("term != 'y'"), seed=4).cautions


def test_risks_are_drawn_on_the_callers_axes(berry):
    import matplotlib.pyplot as plt

    axes = plt.subplots(1, 2)[1]

    berry.plot_risks(5, axes)

    assert len(axes[0].get_yticklabels()) == 5
    assert axes[0].get_ylim() == axes[1].get_ylim()


def test_the_whole_analysis_refuses_before_it_samples_and_exports_every_program(monkeypatch, tmp_path):
    monkeypatch.setenv("CMDSTAN", str(tmp_path))
    trial = read_adam(*simulate_trial(10, seed=5), exposure=None)

    with pytest.raises(InputError, match="time at risk"):
        SafetyModel(terms=TermModel(exposure=True)).fit(trial)
    scripts = SafetyModel().export_stan(trial, tmp_path)

    assert [script.parent.name for script in scripts] == ["rates", "terms_1", "terms_2"]
