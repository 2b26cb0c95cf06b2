from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from efficacy.reference import assert_share, two_binomial_grid
from scipy import stats

import aestan
from aestan import EfficacyModel, InputError, Sampler
from aestan.efficacy import EfficacyPrior, joint, simulate_efficacy
from aestan.efficacy.exact.agreement import held_to
from aestan.efficacy.exact.arms import ArmCounts
from aestan.engine import Job

UNDER_FIVES = {"cases": (23, 27), "subjects": (1552, 776)}
QUICK = Sampler(draws=1500)


@pytest.fixture(scope="module")
def fit():
    return EfficacyModel().fit(**UNDER_FIVES, seed=1)


@pytest.mark.parametrize(
    ("method", "limits", "above"),
    [
        ("binomial", (0.2569, 0.5684, 0.7514), (0.9595, 0.7022)),
        ("paper", (0.2757, 0.5787, 0.7571), (0.9669, 0.7323)),
    ],
)
def test_stan_draws_match_the_reference_values(method, limits, above):
    fit = EfficacyModel(method=method, sampler=Sampler(draws=15_000)).fit(**UNDER_FIVES, seed=2)
    ve = fit.idata.posterior["ve"]

    assert fit.diagnostics.ok
    for value, share in zip((*limits, 0.3, 0.5), (0.975, 0.5, 0.025, *above), strict=True):
        assert_share(ve > value, share)


@pytest.mark.parametrize(
    ("cases", "subjects"),
    [((23, 27), (1552, 776)), ((5, 18), (20, 20)), ((30, 12), (400, 400)), ((0, 9), (90, 90))],
)
def test_every_contrast_matches_a_grid_over_both_risks(cases, subjects):
    vaccine, control, mass = two_binomial_grid(cases, subjects)
    contrasts = {
        "risk_ratio": vaccine / control,
        "risk_vaccine": vaccine + 0 * control,
        "risk_control": control + 0 * vaccine,
        "risk_difference": vaccine - control,
        "log_odds_ratio": np.log(vaccine / (1 - vaccine) / control * (1 - control)),
    }

    summary = EfficacyModel().fit(cases, subjects, seed=3).summary().set_index("quantity")

    for name, values in contrasts.items():
        below = [mass[values < summary.loc[name, column]].sum() for column in ("lower", "median", "upper")]
        # Four standard errors at 5,000 effective draws.
        assert (np.abs(np.subtract(below, [0.025, 0.5, 0.975])) < [0.009, 0.028, 0.009]).all(), name


@pytest.mark.parametrize(
    ("cases", "subjects"),
    [
        ((0, 0), (1000, 500)),
        ((0, 12), (1000, 1000)),
        ((7, 0), (1000, 1000)),
        ((20, 20), (20, 20)),
        ((1, 0), (1, 1)),
        ((40_000, 90_000), (10**8, 10**8)),
    ],
)
@pytest.mark.parametrize("method", ["binomial", "paper", "conditional"])
def test_edge_cases_fit_and_only_undefined_means_are_blank(cases, subjects, method):
    fit = EfficacyModel(method=method, sampler=QUICK).fit(cases, subjects, seed=4)
    summary = fit.summary().set_index("quantity")

    assert fit.diagnostics.ok
    assert summary[["median", "lower", "upper"]].notna().all(axis=None)
    assert (summary.lower <= summary["median"]).all() and (summary["median"] <= summary.upper).all()
    assert set(summary.index[summary["mean"].isna()]) == (
        {"nnv"} if cases[1] else {"nnv", "ve", "risk_ratio"}
    )
    assert summary.upper[["risk_vaccine", "risk_control"]].max() <= 1


def test_the_papers_posterior_rejects_no_proposal():
    data = joint.stan_data(ArmCounts.checked(**UNDER_FIVES), EfficacyPrior(), paper=True)

    with Job.open(joint.PROGRAM, data) as job:
        job.run("sample", seed=[0, 1, 2, 3], show_progress=False)
        printed = job.printed()

    assert all("Elapsed Time" in text and "rejected" not in text for text in printed)


def test_intervals_cover_the_truth_in_simulated_trials():
    rng, ranks = np.random.default_rng(5), []
    model = EfficacyModel(EfficacyPrior.beta(4, 8), sampler=Sampler(chains=2, warmup=200, draws=600))
    for seed in range(30):
        ve = 1 - stats.betaprime.rvs(4, 8, random_state=rng)
        row = simulate_efficacy({"all": ve}, (4000, 2000), 0.02, seed).iloc[0]
        fit = model.fit((row.cases_vaccine, row.cases_control), (4000, 2000), seed=seed)
        ranks.append(float((fit.idata.posterior["ve"] < ve).mean()))

    assert stats.kstest(ranks, "uniform").pvalue > 0.01


def test_a_mixture_with_two_modes_is_sampled_in_proportion():
    model = EfficacyModel(EfficacyPrior().borrow((8, 162), person_time=(1, 1), weight=0.8))
    parts = list(zip(model.prior.a, model.prior.b, model.prior.weights, strict=True))
    vaccine, control, mass = two_binomial_grid((4, 10), (900, 900), prior=parts)

    fit = model.fit((4, 10), (900, 900), seed=6)

    assert fit.diagnostics.ok
    assert_share(fit.idata.posterior["ve"] > 0.85, mass[vaccine / control < 0.15].sum(), slack=0.002)


@pytest.mark.parametrize("cases", [(8, 28), (17, 28), (40, 28)])
def test_borrowing_from_a_huge_trial_passes_at_the_first_try(cases):
    model = EfficacyModel(EfficacyPrior().borrow((7700, 85_000), person_time=(1, 1)))

    fit = model.fit(cases, (6500, 6000), seed=7)

    assert fit.diagnostics.ok and fit.diagnostics.attempts == 1
    assert_share(fit.idata.posterior["ve"] > 0.9, fit.prob_above(0.9).item())


def test_draws_from_another_posterior_are_caught(fit):
    x = np.log(fit.idata.posterior["risk_ratio"].to_numpy())

    assert held_to(fit.posterior, x, fit.diagnostics).ok
    assert not held_to(fit.posterior, x + 0.1, fit.diagnostics).ok


def test_person_time_needs_no_compiler_and_ignores_its_unit(monkeypatch, tmp_path):
    monkeypatch.setenv("CMDSTAN", str(tmp_path))
    years, days = (
        EfficacyModel().fit((8, 162), person_time=(2214 * k, 2222 * k)).summary().set_index("quantity")
        for k in (1, 365)
    )

    assert years.loc["ve", ["lower", "upper"]].round(3).tolist() == [0.903, 0.976]
    assert days.loc["ve"].tolist() == pytest.approx(years.loc["ve"].tolist())
    assert days.loc["nnv", "median"] == pytest.approx(365 * years.loc["nnv", "median"])


def test_rates_match_independent_gammas():
    # With equal arms, a beta whose shapes sum to 1 and a flat pooled rate are two gamma priors.
    fit = EfficacyModel(EfficacyPrior.beta(0.4, 0.6)).fit((5, 30), person_time=(200, 200))
    summary = fit.summary().set_index("quantity")

    for name, shape in (("rate_vaccine", 5.4), ("rate_control", 30.6)):
        expected = [shape / 200, *stats.gamma.ppf([0.5, 0.025, 0.975], shape) / 200]
        assert summary.loc[name].tolist() == pytest.approx(expected, rel=2e-3)


def test_number_needed_to_vaccinate_is_unbounded_when_harm_is_possible():
    summary = EfficacyModel(method="conditional").fit((9, 14), (1000, 1000)).summary().set_index("quantity")
    difference = summary.loc["risk_difference"]

    assert summary.loc["nnv"].tolist()[1:] == [-1 / difference["median"], -1 / difference.lower, np.inf]


def test_sensitivity_refits_the_same_model(fit):
    table = fit.sensitivity({"flat": EfficacyPrior.beta(1, 1)})
    vaccine, control, mass = two_binomial_grid(**UNDER_FIVES, prior=[(1, 1, 1)])

    assert table["prob_above_0.3"].tolist() == pytest.approx(
        [0.9595, mass[vaccine / control < 0.7].sum()], abs=2e-4
    )


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"cases": (30, 2), "subjects": (20, 20)}, r"vaccine arm has more cases \(30\) than subjects \(20\)"),
        ({"cases": (3, 2), "person_time": (5, 0)}, "person-time in the control arm"),
        ({"cases": (3, 2), "person_time": (np.nan, 1)}, "person-time in the vaccine arm"),
        ({"cases": (0, 0), "subjects": (0, 5)}, "subjects in the vaccine arm"),
        ({"cases": (-1, 2), "subjects": (9, 9)}, "cases in the vaccine arm"),
        ({"cases": (1, 2), "subjects": (10**9 + 1, 9)}, "to 1,000,000,000, got 1,000,000,001"),
        ({"cases": (1, 2.5), "subjects": (9, 9)}, "whole number"),
        ({"cases": (1, 2, 3), "subjects": (9, 9)}, "must be a pair"),
        ({"cases": (1, 2)}, "subjects or person-time"),
        ({"cases": (1, 2), "subjects": (9, 9), "person_time": (1, 1)}, "not both"),
    ],
)
def test_impossible_trials_are_refused(data, message):
    with pytest.raises(InputError, match=message):
        EfficacyModel().fit(**data)


@pytest.mark.parametrize(
    "arms",
    [
        ["vaccine", "control"],
        ["mRNA-1273", "Placebo"],
        ["vaccinated", "unvaccinated"],
        ["Vaccinated", "Not vaccinated"],
        ["mRNA-1273", "Saline"],
        ["Yes", "No"],
        [True, False],
        pd.Index([1, 0], name="vaccinated"),
    ],
)
def test_labelled_counts_cannot_swap_the_arms(arms):
    cases = pd.Series([12, 40], arms)

    assert EfficacyModel().fit(cases, person_time=(1, 1)).trial.cases == (12, 40)
    with pytest.raises(InputError, match=r"order \(vaccine, control\), but its labels"):
        EfficacyModel().fit(cases[::-1], person_time=(1, 1))


def test_cases_and_exposure_cannot_be_in_different_orders():
    with pytest.raises(InputError, match="other order"):
        EfficacyModel().fit(pd.Series({"A": 10, "B": 40}), person_time=pd.Series({"B": 2000, "A": 1000}))
    assert EfficacyModel().fit(pd.Series([10, 40]), person_time=pd.Series([1, 2])).trial.cases == (10, 40)


def test_few_draws_do_not_coarsen_the_conditional_model():
    usual, few = (
        EfficacyModel(sampler=Sampler(draws=n)).fit((10, 90), person_time=(100, 100)) for n in (4000, 10)
    )

    pd.testing.assert_frame_equal(few.summary(), usual.summary())


@pytest.mark.parametrize(
    ("cases", "phrase"),
    [((0, 0), "restate the prior"), ((4, 9), "fewer than 5"), ((30, 60), "rare outcomes")],
)
def test_weak_data_and_a_misplaced_model_are_noted(cases, phrase):
    model = EfficacyModel(method="conditional")

    (note,) = model.fit(cases, (100, 100)).cautions

    assert phrase in note
    assert model.fit((30, 60), (1000, 1000)).cautions == ()


def test_export_names_a_wrong_key(tmp_path):
    with pytest.raises(InputError, match="'cases', 'subject'"):
        EfficacyModel().export_stan({"cases": (1, 2), "subject": (9, 9)}, tmp_path)


def test_a_seed_repeats_and_a_saved_fit_comes_back(fit, tmp_path):
    loaded = aestan.load(EfficacyModel().fit(**UNDER_FIVES, seed=1).save(tmp_path / "fit.nc"))

    assert (loaded.model, loaded.trial, loaded.diagnostics) == (fit.model, fit.trial, fit.diagnostics)
    pd.testing.assert_frame_equal(loaded.summary(), fit.summary())


def test_the_exported_program_runs_under_plain_cmdstan(run_exported, tmp_path):
    EfficacyModel.paper().export_stan(UNDER_FIVES, tmp_path)

    assert_share((run_exported(tmp_path)["ve"] > 0.5).to_numpy()[None], 0.7323)


@pytest.mark.parametrize("method", ["binomial", "paper"])
def test_the_plain_program_has_the_same_posterior(method, run_exported, tmp_path):
    # So few subjects that the baseline's prior matters.
    trial, prior = {"cases": (2, 5), "subjects": (12, 6)}, EfficacyPrior().borrow((5, 10), person_time=(1, 1))
    model = EfficacyModel(prior, method=method, sampler=Sampler(draws=10_000))
    model.export_stan(trial, tmp_path, plain=True)

    summary, plain = model.fit(**trial, seed=1).summary().set_index("quantity"), run_exported(tmp_path)

    for ours, theirs in (("ve", "ve"), ("risk_control", "risk.2")):
        for column, share in (("lower", 0.025), ("median", 0.5), ("upper", 0.975)):
            assert_share((plain[theirs] < summary.loc[ours, column]).to_numpy()[None], share, slack=0.002)
    assert "risk.1 and risk.2" in (tmp_path / "README.txt").read_text()


def test_a_format_1_file_opens():
    fit = aestan.load(Path(__file__).parents[1] / "fixtures/format1/efficacy.nc")
    vaccine, control, mass = two_binomial_grid((12, 40), (3000, 3000))
    summary = fit.summary().set_index("quantity")

    assert summary.loc["ve", "mean"] == pytest.approx(1 - (mass * vaccine / control).sum(), abs=1e-4)
    assert summary.loc["risk_control", "mean"] == pytest.approx((mass * control).sum(), abs=4e-4)
