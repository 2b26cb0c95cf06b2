import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats

from aestan import InputError, RateModel, read_adam, simulate_trial
from aestan.engine import effective_size
from aestan.safety import Gamma

# The paper prints means to one decimal; these are the nearest whole numbers of events.
PAPER = pd.DataFrame({"arm": list("ABC"), "subjects": [170, 176, 176], "events": [1241, 1302, 1038]})


def patients(*counts, **columns):
    arms = np.repeat(list("ABC")[: len(counts)], [len(each) for each in counts])
    return pd.DataFrame({"arm": arms, "events": np.concatenate(counts), **columns})


def assert_mean(draws, expected):
    """Within four Monte Carlo standard errors."""
    draws = np.asarray(draws)
    error = draws.std(axis=(0, 1)) / np.sqrt(effective_size(draws, ranked=False))
    np.testing.assert_array_less(np.abs(draws.mean(axis=(0, 1)) - expected), 4 * error)


def test_paper_totals_give_the_gamma_posterior_with_no_compiler(monkeypatch, tmp_path):
    monkeypatch.setenv("CMDSTAN", str(tmp_path))

    fit = RateModel("poisson", prior=Gamma(0.001, 0.001)).fit(PAPER, seed=1)

    summary, exact = (
        fit.summary(),
        stats.gamma(PAPER["events"] + 0.001, scale=1 / (PAPER["subjects"] + 0.001)),
    )
    assert summary["rate_mean"].round(1).tolist() == [7.3, 7.4, 5.9]
    np.testing.assert_allclose(summary["rate_lower"], exact.ppf(0.025), rtol=1e-10)
    ratio = stats.betaprime(1038.001, 1241.001, scale=170.001 / 176.001)
    np.testing.assert_allclose(
        summary.loc[2, ["rate_ratio", "lower", "upper"]].tolist(), ratio.ppf([0.5, 0.025, 0.975]), rtol=1e-9
    )
    assert fit.contrasts(margin=0.8)["prob_higher"][1] == pytest.approx(ratio.sf(0.8))


@pytest.mark.parametrize("events", [(1241, 1302), (0, 9), (9, 0)])
def test_exact_differences_match_adaptive_quadrature(events):
    totals = pd.DataFrame({"arm": ["A", "B"], "subjects": [170, 30], "events": events})
    control, treated = (stats.gamma(row.events + 0.5, scale=1 / row.subjects) for row in totals.itertuples())

    row = RateModel("poisson").fit(totals, seed=1).contrasts().iloc[0]

    for name, level in (("difference", 0.5), ("difference_lower", 0.025), ("difference_upper", 0.975)):
        below, _ = integrate.quad(lambda p, d=row[name]: treated.cdf(control.ppf(p) + d), 0, 1, epsabs=1e-5)
        assert below == pytest.approx(level, abs=1e-4)


def test_stan_matches_the_closed_form_with_an_informative_prior_on_one_arm():
    model = RateModel("poisson", prior=Gamma(2, 1), arm_priors={"b": Gamma(900, 100)}, method="nuts")
    shape, rate = PAPER["events"] + [2, 900, 2], PAPER["subjects"] + [1, 100, 1]

    draws = model.fit(PAPER, seed=2).idata["posterior"]["rate"].to_numpy()

    assert_mean(draws, shape / rate)
    assert_mean((draws - (shape / rate).to_numpy()) ** 2, shape / rate**2)


def test_hierarchical_model_matches_importance_sampling():
    totals = pd.DataFrame({"arm": list("ABC"), "subjects": [4, 6, 5], "events": [3, 20, 9]})
    y, n, rng = totals["events"].to_numpy(), totals["subjects"].to_numpy(), np.random.default_rng(1)
    a, b = rng.gamma(1, 1, (10**6, 1)), rng.gamma(0.1, 1, (10**6, 1)) + 1e-300
    marginal = a * np.log(b) - special.gammaln(a) + special.gammaln(a + y) - (a + y) * np.log(b + n)

    fit = RateModel("poisson", hierarchical=True).fit(totals, seed=3)

    assert fit.diagnostics.ok
    assert_mean(fit.idata["posterior"]["rate"], special.softmax(marginal.sum(axis=1)) @ ((a + y) / (b + n)))


def test_negative_binomial_matches_a_grid_over_scipys_negative_binomial():
    rng = np.random.default_rng(4)
    years = rng.uniform(0.2, 2, 40)
    y = rng.poisson(years * np.repeat([3, 6], 20) * rng.gamma(1, 1, 40))
    rate, root = np.geomspace(0.3, 80, 300), np.linspace(0.1, 3, 150)
    size, mean = 1 / root[:, None, None] ** 2, rate[:, None] * years
    pmf = stats.nbinom.logpmf(y, size, size / (size + mean))
    per_patient = np.sqrt(rate * years.mean())
    prior = stats.halfcauchy.pdf(per_patient) * per_patient
    first, second = (np.exp(part.sum(axis=2)) * prior for part in np.split(pmf, 2, axis=2))
    joint = np.exp(-root)[:, None, None] * first[:, :, None] * second[:, None, :]
    joint /= joint.sum()

    posterior = (
        RateModel(robust=False, baseline="constant")
        .fit(patients(y[:20], y[20:], years=years), seed=4)
        .idata["posterior"]
    )

    assert_mean(
        np.log(posterior["rate"]), [joint.sum(axis=other) @ np.log(rate) for other in ((0, 2), (0, 1))]
    )
    assert_mean(posterior["dispersion"], joint.sum(axis=(1, 2)) @ root**2)


@pytest.mark.parametrize(("column", "factor"), [("person_years", 1), ("person_days", 365.25)])
def test_exposure_is_used_in_any_unit(column, factor):
    totals = pd.DataFrame({"arm": ["A", "B"], "events": 100, column: np.array([100, 200]) * factor})

    summary = RateModel("poisson").fit(totals, seed=1).summary()

    assert summary["rate_ratio"][1] == pytest.approx(0.5, rel=1e-9)
    assert summary["crude_rate"].tolist() == pytest.approx([1, 0.5])
    assert summary["unit"][0] == "patient-year"


def test_the_default_gives_the_same_ratio_in_any_unit():
    counts = patients([0, 1, 9, 4, 2], [3, 0, 0, 12, 1])
    exposure = np.linspace(1, 2, 10)

    small, large = (
        RateModel().fit(counts.assign(exposure=exposure * k), seed=1).summary() for k in (1, 365.25)
    )

    np.testing.assert_allclose(small["upper"], large["upper"])
    np.testing.assert_allclose(small["rate"], large["rate"] * 365.25)


def test_an_arm_with_no_event_has_a_finite_interval():
    fit = RateModel().fit(patients([2, 0, 0, 0], [0, 0]), seed=1)

    row = fit.summary().iloc[1]
    assert fit.diagnostics.ok
    assert "no event in B" in fit.cautions[0]
    assert 0 < row["lower"] < row["rate_ratio"] < 1 < row["upper"] < np.inf


def test_default_recovers_the_truth_where_the_poisson_is_found_out():
    trial = read_adam(*simulate_trial(400, raised_terms=0, rate=8, dispersion=0.8, seed=5))

    default, poisson = RateModel().fit(trial, seed=5), RateModel("poisson").fit(trial, seed=5)

    for name, truth in (("rate", 8), ("dispersion", 0.8)):
        draws = default.idata["posterior"][name]
        assert (abs(draws.mean(("chain", "draw")) - truth) < 3 * draws.std(("chain", "draw"))).all()
    assert not default.cautions
    assert poisson.p_values().query("statistic == 'variance'")["p_value"].max() < 0.005
    assert "fits poorly" in poisson.cautions[-1]
    assert len(default.contrasts()) == 3


@pytest.mark.parametrize("relative_rates", [[1] * 19 + [10], [0, 2, 2]], ids=["a-few-extreme", "many-immune"])
def test_default_has_the_true_variance_when_rates_are_not_gamma(relative_rates):
    y = np.random.default_rng(13).poisson(4 * np.tile(relative_rates, 60), (2, 60 * len(relative_rates)))
    of_a_mean = y.std(axis=1) / y.mean(axis=1) / np.sqrt(y.shape[1])

    default, plain = (
        np.log(RateModel(robust=robust).fit(patients(*y), seed=13).idata["posterior"]["rate"]).std(
            ("chain", "draw")
        )
        for robust in (True, False)
    )

    np.testing.assert_allclose(default, of_a_mean, rtol=0.08)
    assert (abs(np.log(plain / of_a_mean)) > 0.2).all()


def test_each_arm_can_have_its_own_dispersion():
    rng = np.random.default_rng(6)
    counts = patients(*(rng.negative_binomial(size, size / (size + 4), 500) for size in (5, 0.5)))

    table = RateModel(dispersion_by_arm=True).fit(counts, seed=6).parameters()

    assert table["median"][:2].tolist() == pytest.approx([0.2, 2], rel=0.3)


def test_new_patients_differ_by_a_skellam_when_rates_are_known():
    known = PAPER.assign(subjects=10**6, events=[7_300_000, 7_400_000, 5_900_000])

    fit = RateModel("poisson").fit(known, seed=1)

    pair = fit.skellam().query("arm == 'C' and versus == 'A'")
    np.testing.assert_allclose(
        pair["probability"], stats.skellam.pmf(pair["difference"], 5.9, 7.3), atol=1e-6
    )
    assert fit.new_patients()["prob_more"][1] == pytest.approx(stats.skellam.sf(0, 5.9, 7.3), abs=1e-5)
    assert fit.contrasts()["prob_higher"][1] < 1e-9


def test_new_patients_vary_as_the_fitted_family_does():
    rng = np.random.default_rng(7)
    first, second = rng.negative_binomial(2, 0.4, 3000), rng.negative_binomial(2, 0.25, 3000)

    table = RateModel().fit(patients(first, second), seed=7).skellam()

    mean = table["difference"] @ table["probability"]
    assert mean == pytest.approx(second.mean() - first.mean(), abs=0.06)
    assert (table["difference"] - mean) ** 2 @ table["probability"] == pytest.approx(7.5 + 24, rel=0.1)


@pytest.mark.parametrize("family", ["com_poisson", "double_poisson"])
def test_flexible_families_fit_underdispersed_counts(family):
    rng = np.random.default_rng(8)
    counts = patients(rng.binomial(10, 0.5, 300), rng.binomial(14, 0.5, 300))

    fit = RateModel(family).fit(counts, seed=8)

    summary, checks = fit.summary(), fit.p_values().query("statistic == 'variance'")
    np.testing.assert_allclose(summary["rate"], summary["crude_rate"], rtol=0.005)
    assert checks["replicated"].sum() == pytest.approx(checks["observed"].sum(), rel=0.06)


def test_double_poisson_reports_its_mean_and_not_its_location():
    counts = patients(np.random.default_rng(9).negative_binomial(0.4, 0.3, 600))

    summary = RateModel("double_poisson").fit(counts, seed=9).summary()

    assert summary["rate"][0] == pytest.approx(summary["crude_rate"][0], rel=0.02)


def test_cross_validation_matches_the_exact_poisson_and_finds_the_family():
    rng = np.random.default_rng(10)
    y = rng.binomial(8, 0.5, 200)
    left_out = stats.nbinom.logpmf(y, y.sum() - y + 0.5, 199 / 200).sum()

    table = RateModel().compare(patients(y), seed=10).set_index("family")

    assert table.loc["poisson", "elpd_loo"] == pytest.approx(left_out, abs=0.2)
    assert set(table.index[:2]) == {"com_poisson", "double_poisson"}


def courses(seed, people=150):
    rng = np.random.default_rng(seed)
    subject, course = np.divmod(np.arange(4 * people), 4)
    mean = np.where(course == 0, 3, 1) * rng.gamma(1, 1, people)[subject] * (1 + subject % 2)
    kind = np.where(course == 0, "induction", "maintenance")
    columns = {"subject": subject, "course": course, "course_type": kind, "events": rng.poisson(mean)}
    return pd.DataFrame({"arm": np.array(["A", "B"])[subject % 2], **columns})


def test_courses_of_one_patient_add_no_false_precision():
    by_course = courses(11)
    by_patient = by_course.groupby(["arm", "subject"], as_index=False)["events"].sum()

    split, whole = (RateModel().fit(data, seed=11).summary() for data in (by_course, by_patient))

    assert (split["unit"][0], whole["unit"][0]) == ("course", "patient")
    np.testing.assert_allclose(split[["lower", "upper"]], whole[["lower", "upper"]])
    np.testing.assert_allclose(4 * split["rate"], whole["rate"])


def test_course_type_is_recovered():
    data = courses(12)
    by_type = data.groupby("course_type")["events"].mean()

    for family in ("poisson", "negative_binomial"):
        fit = RateModel(family, course_type=True).fit(data, seed=12)

        ratio = fit.parameters().set_index("level").loc["maintenance"]
        assert ratio["lower"] < 1 / 3 < ratio["upper"]
        assert ratio["median"] == pytest.approx(by_type["maintenance"] / by_type["induction"], rel=0.02)
        np.testing.assert_allclose(fit.summary()["rate"], fit.summary()["crude_rate"], rtol=0.02)


def test_mean_variance_slope_is_fitted_over_patients_courses():
    data = pd.DataFrame({"arm": "A", "subject": [1, 1, 2, 2, 3], "course": [1, 2, 1, 2, 1]})

    fit = RateModel("poisson").fit(data.assign(events=[1, 3, 2, 6, 5]), seed=1)

    assert fit.mean_variance()[["mean", "variance"]].to_numpy().tolist() == [[2, 2], [4, 8]]
    assert fit.mean_variance_slope == pytest.approx(2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: RateModel().fit(PAPER), "name the family 'poisson'"),
        (lambda: RateModel("poison"), "Did you mean 'poisson'"),
        (lambda: RateModel(prior=Gamma(1, 0)), "improper"),
        (lambda: Gamma(-1, 1), "positive shape"),
        (lambda: RateModel("poisson", per="time").fit(PAPER), "record no time"),
        (lambda: RateModel("poisson", arm_priors={"D": Gamma(1, 1)}).fit(PAPER), "no arm 'D'"),
        (lambda: RateModel("poisson").fit(PAPER).p_values(), "totals by arm"),
        (
            lambda: RateModel(course_type=True).fit(courses(1).assign(course_type=lambda t: t["arm"])),
            "one arm only",
        ),
    ],
)
def test_bad_requests_are_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_export_runs_under_plain_cmdstan(tmp_path, run_exported):
    RateModel("poisson").export_stan(PAPER, tmp_path)

    assert run_exported(tmp_path)["rate.3"].mean() == pytest.approx(1038.5 / 176, rel=0.005)
