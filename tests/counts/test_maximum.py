import json

import numpy as np
import pandas as pd
import pytest
from counts import oracle
from scipy import optimize, stats

from aestan import InputError
from aestan.counts import FAMILIES, TRUE_EFFECTS, CountModel, simulate_counts
from aestan.counts.solve import optimiser

TRUTH = "aec ~ age + sex + serious + vaccine", "~ serious"


def by_name(fit):
    return fit.summary().set_index(["parameter", "term"])


def two_groups(first, second):
    return pd.DataFrame({"y": np.r_[first, second], "g": ["A"] * len(first) + ["B"] * len(second)})


def test_every_reference_optimum_is_reached(shared):
    folder = shared / "reference/counts"
    cases = json.loads((folder / "fits.json").read_text())["fits"]
    assert len(cases) == 8
    for name, case in cases.items():
        model = CountModel(**case["formula"], family=case["family"], reference=case["reference_levels"])
        fit, best = model.fit(folder / case["data"]), case["optimum"]
        assert fit.diagnostics.ok
        assert [fit.log_likelihood, fit.df, fit.aic, fit.bic] == pytest.approx(
            [best[key] for key in ("loglik", "df", "aic", "bic")], abs=1e-7, rel=0
        ), name
        for row in fit.summary().dropna().itertuples():
            term = row.term.replace("[", "").replace("]", "").replace("Intercept", "(Intercept)")
            assert row.se == pytest.approx(best["se"][row.parameter][term], rel=1e-3)
            assert row.estimate == pytest.approx(best["coef"][row.parameter][term], abs=1e-3 * row.se)


@pytest.mark.parametrize("family", ["ZANBI", "ZAPIG"])
def test_the_truth_is_recovered(family):
    fit = CountModel(*TRUTH, family=family).fit(simulate_counts(8000, family, zeros=0.2, seed=1), "ml")

    found = by_name(fit)
    for name, truth in (TRUE_EFFECTS | {("nu", "Intercept"): np.log(0.25)}).items():
        assert abs(found.loc[name, "estimate"] - truth) < 3.5 * found.loc[name, "se"], name


@pytest.mark.parametrize("name", FAMILIES)
def test_each_family_returns_the_parameters_behind_its_own_frequencies(name):
    family = FAMILIES[name]
    parameters = oracle.example(family)
    p = oracle.pmf(family, **parameters)
    table = pd.DataFrame({"y": oracle.SUPPORT, "n": np.rint(1e8 * p)}).query("n > 0")

    fit = CountModel("y ~ 1", family=name, weights="n").fit(table)

    linked = [each.link.apply(parameters[each.name]) for each in family.parameters]
    found = fit.summary()["estimate"].tolist()
    if family.base.name == "BNB":  # nu and sigma / (mu nu) give the same distribution
        found[2] = max(found[2], found[1] - found[0] - found[2])
    assert fit.diagnostics.ok
    assert found == pytest.approx(linked, abs=2e-3)
    assert fit.log_likelihood == pytest.approx(table["n"] @ np.log(p[table["y"]]), abs=0.1)
    assert fit.predict()["expected"].iloc[0] == pytest.approx(p @ oracle.SUPPORT, rel=1e-5)
    frequencies = fit.frequencies()
    assert frequencies["expected"].tolist() == pytest.approx(
        frequencies["observed"].tolist(), rel=1e-4, abs=30
    )


def test_zero_inflation_with_covariates_matches_scipy():
    random = np.random.default_rng(2)
    x = random.normal(size=600)
    y = random.negative_binomial(2, 2 / (2 + np.exp(1 + x / 2))) * (random.random(600) > 0.3)

    def deviance(b):
        zero = 1 / (1 + np.exp(-b[3] - b[4] * x))
        return -np.log(
            zero * (y == 0) + (1 - zero) * oracle.nbi(y, np.exp(b[0] + b[1] * x), np.exp(b[2]))
        ).sum()

    fit = CountModel("y ~ x", nu="~ x", family="ZINBI").fit(pd.DataFrame({"y": y, "x": x}))

    assert fit.log_likelihood == pytest.approx(-optimize.minimize(deviance, np.zeros(5)).fun, abs=1e-6)


def test_weights_equal_repeated_rows():
    rows = simulate_counts(500, seed=3)
    table = rows.groupby(["aec", "dose", "age"]).size().reset_index(name="n")
    formula = "aec ~ scale(dose) + poly(age, 2)"

    weighted, repeated = CountModel(formula, weights="n").fit(table), CountModel(formula).fit(rows)

    pd.testing.assert_frame_equal(weighted.summary(), repeated.summary(), rtol=1e-6)
    assert (weighted.n, weighted.bic) == (500, pytest.approx(repeated.bic))


@pytest.mark.parametrize("unit", [1, 365.25], ids=["years", "days"])
def test_an_offset_gives_the_rate_ratio_in_any_unit(unit):
    table = two_groups([100], [100]).assign(time=np.array([100, 200]) * unit)

    fit = CountModel("y ~ g + offset(log(time))", family="PO").fit(table)

    assert fit.ratio("g")["ratio"][0] == pytest.approx(0.5)
    assert fit.summary()["se"][1] == pytest.approx(np.sqrt(0.02), rel=1e-4)


def test_a_covariate_far_from_zero_loses_no_accuracy():
    rows = simulate_counts(1000, seed=4).assign(year=lambda rows: rows["age"] / 20 + 2000)

    raw, centred = (CountModel(f"aec ~ {x} + I({x}^2)").fit(rows) for x in ("year", "center(year)"))

    assert raw.log_likelihood == pytest.approx(centred.log_likelihood, abs=1e-6)
    assert raw.summary()["se"][2] == pytest.approx(centred.summary()["se"][2], rel=1e-4)


def test_no_zeros_gives_the_truncated_model_and_both_df():
    rows = simulate_counts(400, seed=5)

    fit, truncated = (
        CountModel("aec ~ sex", nu="~ age").fit(rows),
        CountModel("aec ~ sex", family="ZTNBI").fit(rows),
    )

    assert fit.log_likelihood == pytest.approx(truncated.log_likelihood)
    assert (fit.df, fit.df_free, truncated.df) == (5, 3, 3)
    assert fit.facts()["bic_free"] == pytest.approx(truncated.bic)
    assert by_name(fit).loc[("nu", "Intercept"), "estimate"] == -np.inf
    assert "no zeros" in fit.notes[0]
    assert (fit.predict(quantity="nu")["nu"] == 0).all()


@pytest.mark.parametrize("family", ["NBI", "PIG", "ZINBI"])
def test_sigma_at_zero_is_named_and_the_rest_is_poisson(family):
    rows = two_groups(*np.random.default_rng(6).binomial(8, 0.3, (2, 300)))

    fit, poisson = (CountModel("y ~ g", family=name).fit(rows) for name in (family, "PO"))

    sigma = by_name(fit).loc[("sigma", "Intercept")]
    assert (sigma["estimate"], np.isnan(sigma["se"]), sigma["note"][:8]) == (-np.inf, True, "boundary")
    assert fit.diagnostics.ok
    assert fit.log_likelihood == pytest.approx(poisson.log_likelihood, abs=1e-6)
    assert fit.summary()["se"][:2].tolist() == pytest.approx(poisson.summary()["se"].tolist(), rel=1e-4)


def test_the_ridge_to_the_logarithmic_limit_is_named():
    rows = two_groups(*np.random.default_rng(7).zipf(2.2, (2, 800)).clip(max=200))

    fit, limit = (CountModel("y ~ g", family=name).fit(rows) for name in ("ZANBI", "LG"))

    assert fit.summary()["note"].str[:8].tolist() == ["boundary", "", "boundary", "boundary"]
    assert fit.log_likelihood == pytest.approx(limit.log_likelihood, abs=1e-6)
    pd.testing.assert_frame_equal(fit.ratio("g"), limit.ratio("g"), rtol=1e-4)


@pytest.mark.parametrize(
    ("model", "least"),
    [(CountModel("y ~ g", family="NBI"), 0), (CountModel("y ~ g", nu="~ g"), 0), (CountModel("y ~ g"), 1)],
    ids=["zeros", "hurdle", "ones"],
)
def test_separation_is_named_and_has_no_interval(model, least):
    fit = model.fit(two_groups(least + np.random.default_rng(8).negative_binomial(2, 0.4, 500), [least] * 4))

    row = by_name(fit).loc[("mu", "g[B]")]
    assert row["note"].startswith("separation")
    assert row[["estimate", "se", "p_value"]].isna().all()
    assert by_name(fit).loc[("mu", "Intercept"), "note"] == ""
    assert fit.predict()["at_boundary"].tolist() == [False] * 500 + [True] * 4
    assert fit.ratio("g")[["lower", "upper"]].isna().all(axis=None)


def test_one_row_beside_a_billion_is_still_estimated():
    table = two_groups([0, 1, 2], [2]).assign(n=[3e8, 3e8, 3e8, 1])

    fit = CountModel("y ~ g", family="PO", weights="n").fit(table)

    assert fit.summary()[["estimate", "se"]].iloc[1].tolist() == pytest.approx(
        [np.log(2), 0.5**0.5], rel=2e-3
    )


def test_collinear_columns_are_named_and_guard_prediction():
    rows = simulate_counts(300, seed=9).assign(months=lambda rows: 12 * rows["age"])

    fit = CountModel("aec ~ age + months").fit(rows)

    assert by_name(fit).loc[("mu", "months"), "note"] == "collinear with age"
    assert "collinear months" in by_name(fit).loc[("mu", "age"), "note"]
    assert fit.df == 4
    assert len(fit.predict(rows)) == 300
    with pytest.raises(InputError, match="months is collinear with age"):
        fit.predict(rows.assign(months=1))


def test_a_fit_that_stops_short_says_so(monkeypatch):
    monkeypatch.setattr(optimiser, "_ROUNDS", 1)
    monkeypatch.setattr(optimiser, "optimiser_options", lambda rough: {"iter": 1})

    fit = CountModel(*TRUTH).fit(simulate_counts(300, seed=1))

    assert "did not converge" in str(fit.diagnostics)


def test_a_smooth_follows_a_curve_and_stays_straight_on_a_line():
    random = np.random.default_rng(10)
    rows = pd.DataFrame({"x": random.uniform(-3, 3, 2000), "z": random.uniform(size=2000)})
    rows["y"] = random.poisson(np.exp(1 + np.sin(2 * rows["x"]) + rows["z"]))
    grid = pd.DataFrame({"x": np.linspace(-2.9, 2.9, 40), "z": 0.5})

    fit = CountModel("y ~ pb(x) + pb(z)", family="PO").fit(rows)

    truth, found = np.exp(1.5 + np.sin(2 * grid["x"])), fit.predict(grid)
    assert fit.diagnostics.ok
    assert truth.between(found["lower"], found["upper"]).mean() >= 0.85
    assert np.abs(np.log(found["expected"] / truth)).max() < 0.15
    assert fit.terms()["df"][0] > 8
    assert fit.terms()["df"][1] < 3


def test_a_term_is_tested_as_a_whole():
    rows = simulate_counts(3000, seed=11)
    full, reduced = (CountModel(f"aec ~ sex{more}").fit(rows) for more in (" + vaccine", ""))

    test = full.terms().set_index("term").loc["vaccine"]

    assert test["wald"] == pytest.approx(2 * (full.log_likelihood - reduced.log_likelihood), rel=0.03)
    assert test["p_value"] == pytest.approx(stats.chi2.sf(test["wald"], 3))


@pytest.mark.parametrize(
    ("file", "model", "log_likelihood"),
    [
        ("counts/crabs.csv", CountModel("satell ~ width", family="NBI"), -375.6455),
        (
            "counts/bioChemists.csv",
            CountModel("art ~ fem + mar + kid5 + phd + ment", family="NBI"),
            -1560.958,
        ),
        ("counts/medpar.csv", CountModel("los ~ hmo + white + C(type)"), -4751.396),
        ("counts/azpro.csv", CountModel("los ~ procedure + sex + C(hospital)", family="ZAPIG"), None),
        ("counts/rose2006_systemic_events.csv", CountModel("systemic_events ~ 1", weights="frequency"), None),
        ("reports/vaers_us_2019_2021.csv.gz", CountModel("aec ~ age + sex", "~ sex", family="ZAPIG"), None),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_real_data_fit(shared, file, model, log_likelihood):
    fit = model.fit(shared / "data" / file)

    assert fit.diagnostics.ok
    rows = fit.observations
    assert rows.weight @ fit.moments()["mean"] == pytest.approx(rows.weight @ rows.y, rel=0.02)
    assert log_likelihood is None or fit.log_likelihood == pytest.approx(log_likelihood, abs=1e-3)
