"""The mixture against JAGS, the joint program, its own prior and known truth."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit
from signal_data import SIDES, by_event, simulated_cohort, simulated_counts, two_groups, z_scores

import aestan
from aestan import IndependentPrior, InputError, MixturePrior, Sampler, SignalModel, SignalRule
from aestan.engine import effective_size
from aestan.signals.mixture import representatives

FLU = ["FLU3", "FLU4", "FLUN3", "FLUN4"]


@pytest.fixture(scope="module")
def us_reports(shared):
    return aestan.read_reports(shared / "data/reports/vaers_us_2019_2021.csv.gz")


def fitted(cohort, model=None, seed=1, **options):
    fit = (model or SignalModel()).fit(cohort, seed=seed, **options)
    assert fit.diagnostics.ok, str(fit.diagnostics)
    return fit


def test_paper_model_agrees_with_jags(shared, us_reports):
    cohort = us_reports.cohort("COVID19", FLU, min_age=18, adjust=["age", "sex"], paper=True)
    jags = pd.read_csv(
        shared / "reference/signals/covid_flu_jags.csv", index_col="event", keep_default_na=False
    )

    ours = by_event(fitted(cohort, SignalModel.paper())).loc[jags.index]

    assert (cohort.n_target, cohort.n_comparator, len(cohort.events)) == (38_128, 5_862, 483)
    z = (ours.log_ror - jags.log_ror) / np.sqrt(jags.mcse**2 + ours.sd**2 / ours.ess)
    assert np.sqrt(np.mean(z**2)) < 1.15
    assert z.abs().max() < 4.3
    assert np.median(ours.sd / jags.sd) == pytest.approx(1, abs=0.015)


def test_swapping_real_cohorts_changes_only_the_sign(us_reports):
    options = {"min_age": 18, "adjust": ["age", "sex"]}
    forward = fitted(us_reports.cohort("COVID19", FLU, **options))
    backward = fitted(us_reports.cohort(FLU, "COVID19", **options), seed=2)

    z = z_scores(forward, backward, sign=-1)

    assert np.sqrt(np.mean(z**2)) < 1.15
    assert z.abs().max() < 5
    assert "Pulmonary embolism" in set(forward.signals().event)


def test_rare_events_do_not_raise_the_bar_for_common_ones():
    rare, common, raised = [(12, 2)] * 200, [(400, 400)] * 30, [(800, 400)]
    fit = SignalModel().fit(two_groups(rare + common + raised, 50_000, 50_000), seed=1)

    assert fit.calls.typical_bar > 4
    assert fit.signals().event.tolist() == ["e230"]


def test_fast_path_agrees_with_the_joint_program():
    cohort = simulated_cohort(np.linspace(-1.5, 2, 16), 4000, 3000, seed=2, baseline=(-5.5, -3))
    # The vague prior on the rate allows point masses, a funnel that the joint program cannot enter.
    prior = MixturePrior(rate_shape=6, rate_rate=6)
    model = SignalModel(prior=prior, curve="regression", sampler=Sampler(warmup=300, draws=750))
    fast, joint = fitted(cohort, model), fitted(cohort, model, method="joint")

    assert z_scores(fast, joint).abs().max() < 3.5
    assert (by_event(fast).sd / by_event(joint).sd).to_numpy() == pytest.approx(1, abs=0.08)


@pytest.mark.parametrize(
    "prior",
    [
        MixturePrior(),
        MixturePrior(components=3, stick_a=2, stick_b=0.7, base_sd=2, spread_max=1),
        MixturePrior(components=9, stick_b=4, precision_shape=5, rate_shape=4, rate_rate=2),
        MixturePrior(components=1),
    ],
    ids=["default", "uneven-sticks", "ordered-sticks", "one-normal"],
)
def test_prior_draws_match_stick_breaking_in_numpy(prior):
    rng, shape = np.random.default_rng(1), (100_000, prior.components)
    sticks = rng.beta(prior.stick_a, prior.stick_b, shape)
    sticks[:, -1] = 1
    weight = sticks * np.hstack([np.ones((shape[0], 1)), np.cumprod(1 - sticks[:, :-1], axis=1)])
    mean = rng.normal(rng.normal(0, prior.base_sd, shape[0]), rng.uniform(0, prior.spread_max, shape[0]))
    variance = rng.gamma(prior.rate_shape, 1 / prior.rate_rate, shape[0]) / rng.gamma(
        prior.precision_shape, 1, shape[0]
    )

    drawn = SignalModel(prior=prior).sample_prior(seed=1)["prior"]

    for actual, expected in [
        (drawn.weight.max("component"), weight.max(axis=1)),
        (np.log(drawn.weight.min("component")), np.log(weight.min(axis=1))),
        (drawn.component_mean[..., 0] ** 2, mean**2),
        (np.log(drawn.component_sd[..., 0]), np.log(variance + 0.06**2 * (1 + mean**2)) / 2),
        (
            np.abs(drawn.log_ror[..., 0]),
            np.abs(rng.normal(mean, np.sqrt(variance + 0.06**2 * (1 + mean**2)))),
        ),
    ]:
        size = np.nan_to_num(effective_size(actual.to_numpy()), nan=1)
        assert float(actual.mean()) == pytest.approx(
            expected.mean(), abs=4 * expected.std() / np.sqrt(size) + 1e-8
        )


def test_recovers_three_clusters():
    truth = np.random.default_rng(4).normal(np.repeat([-1.5, 0, 2], [40, 120, 60]), 0.35)
    fit = fitted(simulated_cohort(truth, 30_000, 30_000, seed=4, baseline=(-7.5, -5)))
    table, together = by_event(fit), fit.co_clustering().to_numpy()

    covered = ((table.lower < truth) & (truth < table.upper)).sum()
    assert stats.binomtest(covered, len(truth), 0.95).pvalue > 0.001
    assert 3 <= fit.components_used() < 5
    assert together[160:, 160:].mean() > 0.6
    assert together[:40, 160:].mean() < 0.05
    assert fit.comparison().model[0] == "Mixture"
    assert fit.comparison().curve_dic.is_monotonic_increasing


@pytest.mark.parametrize("over_reporting", [1, 2, 3])
def test_over_reporting_is_not_a_signal(over_reporting):
    reports = aestan.simulate_reports(
        30_000, 30_000, 200, n_raised=5, over_reporting=over_reporting, spread=0, seed=over_reporting
    )
    table = fitted(reports.cohort(*SIDES, adjust=["age", "sex"])).summary()
    raised = table.event.str.contains("raised")

    assert (table.signal == raised).all()
    assert (table.prob_ror_above[~raised] > 0.9).mean() == pytest.approx(int(over_reporting > 1), abs=0.05)


@pytest.mark.parametrize("sizes", [(10**6, 10), (10, 10**6), (40_000, 6_000)], ids=str)
def test_no_effect_gives_no_signals(sizes):
    fit = fitted(simulated_cohort(np.zeros(600), *sizes, seed=5, min_reports=3))

    assert fit.signals().empty
    assert not fit.enrichment({"a": ["e1", "e2"], "b": [f"e{j}" for j in range(50, 300)]}).enriched.any()


def test_300_against_0_is_found_among_null_events():
    counts = np.vstack([(300, 0), simulated_counts(np.zeros(400), 20_000, 20_000, seed=6)])
    fit = fitted(two_groups(counts, 20_000, 20_000))

    assert list(fit.signals().event) == ["e0"]
    assert fit.signals().lower.item() > np.log(20)


@pytest.mark.parametrize("events", [1, 2, 20])
def test_few_events(events):
    counts = np.vstack(
        [(200, 20), simulated_counts(np.zeros(events - 1), 5000, 5000, seed=7, baseline=(-5, -3))]
    )
    fit = fitted(two_groups(counts, 5000, 5000))

    assert list(fit.signals().event) == ["e0"]
    assert by_event(fit).log_ror.iloc[0] == pytest.approx(np.log(200 / 4800 / (20 / 4980)), abs=0.15)
    assert ("typical" in str(fit.calls)) == (events == 20)


def test_10000_weak_events_are_recovered():
    rng = np.random.default_rng(8)
    truth, totals = rng.normal(0.4, 0.5, 10_000), rng.geometric(0.05, 10_000)
    in_target = rng.binomial(totals, expit(truth + np.log(5 / 2)))
    fit = fitted(two_groups(np.column_stack([in_target, totals - in_target]), 50_000, 20_000))
    table = by_event(fit)

    assert ((table.lower < truth) & (truth < table.upper)).mean() == pytest.approx(0.95, abs=0.015)
    assert fit.mixture.mean_and_sd().mean(axis=(0, 1)) == pytest.approx([0.4, 0.5], abs=0.04)


def test_representatives_agree_with_all_events_and_are_dropped_when_they_do_not(monkeypatch):
    cohort = simulated_cohort(np.random.default_rng(9).standard_t(4, 400) / 2, 40_000, 6_000, seed=9)
    quick = fitted(cohort)
    monkeypatch.setattr(representatives, "sizes", lambda events: [])
    exact = fitted(cohort)
    monkeypatch.setattr(representatives, "sizes", lambda events: [3])
    fallen_back = fitted(cohort)

    for fit in (quick, fallen_back):
        assert np.sqrt(np.mean(z_scores(fit, exact) ** 2)) < 1.15


def test_a_large_second_try_is_thinned_back(monkeypatch):
    monkeypatch.setattr("aestan.signals.mixture.posterior._THINNED_ABOVE", 0)
    model = SignalModel(sampler=Sampler(warmup=50, draws=20, max_depth=4, retries=1))

    fit = model.fit(two_groups([(30, 9), (5, 7)], 500, 500), seed=1)

    assert (fit.diagnostics.draws, fit.log_ror.shape, fit.mixture.sd.shape) == (60, (4, 20, 2), (4, 20, 5))


def test_an_estimate_at_the_grids_edge_is_marked():
    model = SignalModel(prior=MixturePrior(base_sd=10), sampler=Sampler(warmup=150, draws=100, retries=0))
    fit = model.fit(two_groups([(10**6, 0)], 10**6 + 5, 10**9), seed=1)

    assert fit.summary().bound.item()
    assert "only a bound" in " ".join(fit.notes)


def test_reports_and_events_that_no_stratum_compares_are_named():
    cells = pd.DataFrame({"target": [True, False, True], "reports": [900, 800, 70], "site": list("aab")})
    cohort = aestan.Cohort.from_arrays(["seen", "lonely"], cells, [[30, 20, 5], [0, 0, 60]])

    fit = SignalModel(prior=IndependentPrior()).fit(cohort, seed=1)

    assert list(by_event(fit).informative) == [True, False]
    assert by_event(fit).prob_signal["lonely"] == 0
    assert "70 reports" in fit.notes[0]
    assert "lonely" in fit.notes[1]


def test_the_seed_alone_decides_the_draws(monkeypatch):
    cohort = simulated_cohort(np.linspace(-1, 1, 30), 5000, 5000, seed=1)
    model = SignalModel(sampler=Sampler(warmup=50, draws=30, max_depth=4, retries=0))
    first = model.fit(cohort, seed=3)
    monkeypatch.setattr("aestan.engine.sampling.available_cores", lambda: 1)

    assert np.array_equal(first.log_ror, model.fit(cohort, seed=3).log_ror)
    assert not np.array_equal(first.log_ror, model.fit(cohort, seed=4).log_ror)


@pytest.mark.parametrize("method", ["fast", "joint"])
def test_exported_program_runs_under_plain_cmdstan(tmp_path, run_exported, method):
    cohort = simulated_cohort(np.full(12, 1.0), 9000, 9000, seed=1, baseline=(-4, -3))
    SignalModel.paper(sampler=Sampler(warmup=150, draws=100, max_depth=7)).export_stan(
        cohort, tmp_path, method
    )

    draws = run_exported(tmp_path)

    means = draws.filter(like="weight.").to_numpy() * draws.filter(like="component_mean.").to_numpy()
    assert np.median(means.sum(axis=1)) == pytest.approx(1, abs=0.15)
    assert json.loads((tmp_path / "data.json").read_text())["J"] == 12


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: MixturePrior(components=0), "components"),
        (lambda: MixturePrior(base_sd=-1), "base_sd"),
        (lambda: IndependentPrior(0), "precision"),
        (lambda: SignalRule(probability=90), "probability"),
        (lambda: SignalModel(curve="profile"), "curve"),
        (lambda: SignalModel(rule=SignalRule(empirical_null=True)), "need negative controls"),
        (lambda: SignalModel().fit(two_groups([(3, 4)], 9, 9), method="joint"), "regression"),
        (lambda: SignalModel().fit(two_groups([(3, 4)], 9, 9), seed=-1), "seed"),
        (lambda: SignalModel().fit(pd.DataFrame()), "Cohort"),
    ],
)
def test_bad_settings_are_named(build, message):
    with pytest.raises(InputError, match=message):
        build()


def test_a_model_prints_its_priors():
    assert "base ~ N(0, 10²)" in str(SignalModel.paper())
    assert "precision 0.01" in str(replace(SignalModel(), prior=IndependentPrior(0.01)))


@pytest.mark.parametrize(("name", "value"), [("rule", 0.9), ("prior", 0.1), ("sampler", 2000)])
def test_a_number_in_place_of_a_group_of_settings_is_named(name, value):
    with pytest.raises(InputError, match=f"{name} must be .*, got {value}"):
        SignalModel(**{name: value})
