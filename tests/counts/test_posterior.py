import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from aestan import InputError, Sampler, load
from aestan.counts import TRUE_EFFECTS, CountModel, compare, simulate_counts
from aestan.counts.solve.approximation import sampling_data
from aestan.counts.solve.priors import fixed_prior
from aestan.counts.solve.queries import REGRESSION
from aestan.engine import sample


@pytest.fixture(scope="module")
def rows():
    return simulate_counts(600, seed=5)


@pytest.fixture(scope="module")
def fits(rows):
    return {name: CountModel("aec ~ sex", family=name).fit(rows, "nuts", seed=1) for name in ("ZANBI", "ZAP")}


@pytest.mark.parametrize("family", ["ZANBI", "ZAPIG"])
def test_the_truth_is_recovered(family):
    model = CountModel("aec ~ age + sex + serious + vaccine", "~ serious", family=family)
    rows = simulate_counts(1000, family, zeros=0.2, seed=1)

    fit = model.fit(rows, "nuts", seed=1)

    found, maximum = fit.summary().set_index(["parameter", "term"]), model.fit(rows)
    assert fit.diagnostics.ok
    for name, truth in (TRUE_EFFECTS | {("nu", "Intercept"): np.log(0.25)}).items():
        assert abs(found.loc[name, "estimate"] - truth) < 3.5 * found.loc[name, "se"], name
    assert found["se"].tolist() == pytest.approx(maximum.summary()["se"].tolist(), rel=0.15)
    assert fit.aic == pytest.approx(maximum.aic)


@pytest.mark.parametrize(
    "right",
    [
        "year * sex",
        "year + I(year^2)",
        "0 + year + sex",
        "sex / year",
        "0 + sex + I(2020 + (year > 2019))",
        "product + year + sex",
        "square + year",
    ],
)
def test_the_priors_are_weak_whatever_a_covariates_origin(right):
    random = np.random.default_rng(2)
    rows = pd.DataFrame({"year": random.integers(2015, 2024, 1500), "sex": random.choice(["F", "M"], 1500)})
    since = rows["year"] - 2019
    rows["y"] = random.poisson(np.exp(1 + 0.1 * since * (rows["sex"] == "M") - 0.02 * since**2))
    rows = rows.assign(product=rows["year"] * (rows["sex"] == "M"), square=rows["year"] ** 2)
    model = CountModel(f"y ~ {right}", family="PO")

    sampled, maximum = model.fit(rows, "nuts", seed=1).summary(), model.fit(rows).summary()

    assert (np.abs(sampled["estimate"] - maximum["estimate"]) < 0.2 * maximum["se"]).all()
    assert sampled["se"].tolist() == pytest.approx(maximum["se"].tolist(), rel=0.1)


def test_priors_that_overrule_the_data_are_named(monkeypatch):
    rows = pd.DataFrame({"x": np.linspace(0, 1, 500)})
    rows["y"] = np.random.default_rng(2).poisson(np.exp(1 + rows["x"]))
    model = CountModel("y ~ x", family="PO")

    free = model.fit(rows, "nuts", seed=1)
    monkeypatch.setattr("aestan.counts.solve.priors._EFFECT_SD", 0.001)
    pinned = model.fit(rows, "nuts", seed=1)

    assert pinned.cautions[-1].startswith("The priors overrule the data")
    assert free.cautions == ()


def test_the_prior_is_the_one_that_the_model_prints(rows):
    model = CountModel("aec ~ age + vaccine", "~ 0 + sex", family="NBI")
    root = fixed_prior(model.specification.problem(model.observe(rows))).root
    covariance = np.linalg.inv(root.T @ root)
    means = np.r_[1, rows["age"].mean(), pd.get_dummies(rows["vaccine"]).mean()[1:], 0, 0]

    assert np.sqrt(means @ covariance @ means) == pytest.approx(5)
    assert np.sqrt(np.diag(covariance)[1:]) == pytest.approx(
        [2.5 / rows["age"].std(ddof=0), *[2.5] * 3, 10, 10]
    )


@pytest.mark.parametrize("family", ["NBI", "ZTNBI", "ZANBI"])
def test_the_negative_binomial_kernel_is_the_likelihood_less_a_constant(family):
    rows = simulate_counts(300, zeros=0.2 * (family != "ZTNBI"), drugs=5, seed=3)
    nu = "~ age" if family == "ZANBI" else None
    model = CountModel("aec ~ age", "~ sex + random(drug) + offset(log(dose))", nu, family, weights="dose")
    data = sampling_data(model.specification.problem(model.observe(rows)), {})
    general = data | {"S": 0, "pooled_y": [], "pooled_weight": [], "pooled_pattern": []}

    fast, slow = (sample(REGRESSION, each, Sampler(1, 20, 10), seed=1, inits=0.5) for each in (data, general))

    assert data["S"] > 0
    assert fast["coefficients"] == pytest.approx(slow["coefficients"], abs=1e-4)
    assert np.ptp(fast.stats["lp"] - slow.stats["lp"]) < 1e-3 < np.ptp(fast.stats["lp"])


def test_random_intercepts_match_quadrature():
    sizes, random = np.array([1, 1, 2, 3, 5, 8, 20, 60]), np.random.default_rng(1)
    group = np.repeat(np.arange(8), sizes)
    y = random.poisson(np.exp(1 + random.normal(0, 0.6, 8))[group])
    # The posterior of the intercept and the SD on a grid, each group's log mean summed out.
    level, sd, own = np.linspace(-2, 4, 121), np.linspace(0.04, 3.5, 130), np.linspace(-5, 5, 501)
    likelihood = special.softmax(np.outer(np.bincount(group, y), own) - np.outer(sizes, np.exp(own)), axis=1)
    marginal = stats.norm.pdf(own, level[:, None, None], sd[:, None]) @ likelihood.T
    density = marginal.prod(axis=-1) * np.outer(stats.norm.pdf(level, 0, 5), stats.norm.pdf(sd))
    density /= density.sum()

    model = CountModel("y ~ (1 | g)", family="PO", sampler=Sampler(draws=2000))
    fit = model.fit(pd.DataFrame({"y": y, "g": group}), seed=1)

    for row, grid, p in zip(
        fit.summary().itertuples(), (level, sd), (density.sum(1), density.sum(0)), strict=True
    ):
        assert row.estimate == pytest.approx(p @ grid, abs=4 * row.se / np.sqrt(row.ess))
        assert row.se == pytest.approx(np.sqrt(p @ grid**2 - (p @ grid) ** 2), rel=0.08)
    assert fit.random_effects()["n"].tolist() == sizes.tolist()


def test_a_drug_effect_and_a_smooth_are_recovered_together():
    rows = simulate_counts(800, "ZAPIG", drugs=60, seed=2)

    fit = CountModel("aec ~ pb(age) + sex + serious + vaccine + random(drug)", family="ZAPIG").fit(
        rows, seed=1
    )

    spread = fit.summary().set_index("term").loc["sd(drug)"]
    assert fit.diagnostics.ok
    assert abs(spread["estimate"] - 0.4) < 3 * spread["se"]
    assert fit.predict(rows.head())["expected"].tolist() == pytest.approx(
        fit.moments()["mean"][:5].tolist(), rel=0.05
    )
    with pytest.raises(InputError, match="drug has no level 'new'"):
        fit.predict(rows.assign(drug="new"))


def test_loo_is_near_aic_and_prefers_the_true_family(fits):
    assert fits["ZANBI"].loo().elpd == pytest.approx(-fits["ZANBI"].facts()["aic_free"] / 2, abs=0.7)
    ranking = compare(fits, "loo")
    assert ranking["model"].tolist() == ["ZANBI", "ZAP"]
    assert ranking["difference"][1] < -3 * ranking["difference_se"][1]


def test_predictive_checks_catch_the_wrong_family_only(fits):
    right, wrong = (fit.predictive_checks().set_index("statistic")["prob_above"] for fit in fits.values())

    assert right.between(0.01, 0.99).all()
    assert wrong.filter(like="sd").item() == 0


def test_intervals_agree_with_maximum_likelihood(fits, rows):
    fit, maximum = fits["ZANBI"], CountModel("aec ~ sex").fit(rows)

    for result in (
        lambda fit: fit.ratio("sex"),
        lambda fit: fit.predict(rows.head()),
        lambda fit: fit.predict(None, "mu"),
    ):
        pd.testing.assert_frame_equal(result(fit), result(maximum), rtol=0.02)


def test_the_seed_fixes_the_draws(fits, rows):
    again = CountModel("aec ~ sex").fit(rows.iloc[::-1], "nuts", seed=1)

    pd.testing.assert_frame_equal(again.summary(), fits["ZANBI"].summary())


def test_an_estimate_that_only_the_prior_bounds_is_named():
    rows = pd.DataFrame({"y": [3, 1, 4, 2, 5] * 4 + [0] * 3, "g": ["A"] * 20 + ["B"] * 3})

    fit = CountModel("y ~ g", family="PO").fit(rows, "nuts", seed=1)

    assert fit.summary()["note"].tolist() == ["", "separation: only the prior bounds it"]


def test_what_needs_the_other_method_is_refused(rows):
    with pytest.raises(InputError, match="NUTS only"):
        CountModel("aec ~ (1 | vaccine)").fit(rows, "ml")
    with pytest.raises(InputError, match="needs posterior draws"):
        CountModel("aec ~ 1").fit(rows).loo()


def test_arviz_cross_validates_a_fit_even_when_loaded(fits, rows, tmp_path):
    from arviz import loo

    fit = load(fits["ZAP"].save(tmp_path / "fit.nc"))

    rate = np.exp(fit.idata["posterior"]["beta"].to_numpy()[1, 7] @ [1, rows["sex"][0] == "M"])
    assert fit.idata["log_likelihood"]["y"].to_numpy()[1, 7, 0] == pytest.approx(
        stats.poisson.logpmf(rows["aec"][0], rate) - stats.poisson.logsf(0, rate)
    )
    assert loo(fit.idata).elpd == pytest.approx(fit.loo().elpd, abs=0.5)
    assert (tmp_path / "fit.nc").stat().st_size < 1e6
