"""The curves against SciPy, quadrature and importance sampling. No Stan is needed."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.optimize import minimize
from scipy.special import expit, logsumexp, polygamma, psi, softmax
from signal_data import by_event, stratified, two_groups

from aestan import Cohort, IndependentPrior, InputError, Sampler, SignalModel
from aestan.signals.curves.likelihood import outlier_warnings, trace_curves
from aestan.signals.mixture.grid import Grid, Projection, normal_density


def curve(cohort, points, kind="conditional"):
    values = -trace_curves(cohort, kind, 0.01, 20).drop_at(np.asarray(points)[None])[0]
    return values - values.max()


def hypergeometric(tables, points):
    distinct, repeats = np.unique(tables, axis=0, return_counts=True)
    values = sum(
        times * stats.nchypergeom_fisher.logpmf(a, n1 + n0, n1, a + c, np.exp(points))
        for (a, n1, c, n0), times in zip(distinct, repeats, strict=True)
    )
    return values - values.max()


@pytest.mark.parametrize(
    "tables",
    [
        [(5, 1000, 19, 900)],
        [(2, 2, 0, 2)],
        [(1, 2, 1, 2)],
        [(3, 38_000, 0, 6_000)],
        [(40, 100, 0, 40)],
        [(0, 10**6, 10, 10)],
        [(300, 5000, 20, 800), (2, 4, 1, 9), (0, 50, 0, 50), (7, 30, 0, 0)],
    ],
    ids=["saddlepoint", "two-against-two", "balanced", "one-sided", "near-margin", "saturated", "mixed"],
)
def test_conditional_curve_matches_scipy(tables):
    points = np.linspace(-4, 4, 81) - (12 if tables[0][1] == 10**6 else 0)
    expected = hypergeometric([table for table in tables if table[3]], points)
    near = expected > -8

    assert curve(stratified(tables), points)[near] == pytest.approx(expected[near], abs=0.03, rel=0.01)


@pytest.mark.parametrize("size", [1, 2, 25])
def test_500_small_strata_give_the_conditional_estimate(size):
    rng = np.random.default_rng(size)
    logit = rng.normal(-0.5, 1, 500)
    a, c = rng.binomial(size, expit(logit + 1)), rng.binomial(size, expit(logit))
    tables = np.column_stack([a, np.full(500, size), c, np.full(500, size)])
    points = np.linspace(0.3, 1.7, 281)
    expected, actual = softmax(hypergeometric(tables, points)), softmax(curve(stratified(tables), points))
    sd = np.sqrt(expected @ points**2 - (expected @ points) ** 2)

    assert actual @ points == pytest.approx(expected @ points, abs=0.05 * sd)
    assert abs(actual @ points - 1) < 3 * sd


def test_swapping_sides_mirrors_the_curve():
    points = np.linspace(-6, 6, 61)
    forward = curve(stratified([(163, 38_000, 0, 6_000), (4, 30, 2, 12)]), points)
    backward = curve(stratified([(0, 6_000, 163, 38_000), (2, 12, 4, 30)]), -points)

    assert forward == pytest.approx(backward, rel=1e-5, abs=1e-5)


def test_one_against_a_million_does_not_overshoot():
    model = SignalModel(prior=IndependentPrior(0.0025), sampler=Sampler(draws=2500))
    row = by_event(model.fit(two_groups([(10**6, 1)], 10**9, 10**9), seed=1)).iloc[0]

    # The likelihood is that of a log ratio of gammas; the N(0, 20²) prior tilts it by variance x slope.
    expected = psi(10**6) - psi(1)
    assert row.log_ror == pytest.approx(expected - polygamma(1, 1) * expected / 400, abs=0.06)
    assert row.sd == pytest.approx(np.sqrt(polygamma(1, 1)), rel=0.08)


@pytest.mark.parametrize("counts", [(1, 0), (5, 19), (400, 3)])
def test_regression_curve_matches_quadrature(counts):
    points, intercepts = np.linspace(-5, 7, 49), np.linspace(-40, 5, 4001)[:, None]
    joint = stats.binom.logpmf(counts[0], 5000, expit(intercepts + points))
    joint += stats.binom.logpmf(counts[1], 900, expit(intercepts)) + stats.norm.logpdf(intercepts, 0, 10)
    expected = logsumexp(joint, axis=0) - logsumexp(joint, axis=0).max()
    near = expected > -8

    actual = curve(two_groups([counts], 5000, 900), points, "regression")

    assert actual[near] == pytest.approx(expected[near], abs=0.06)


def confounded_by_age(reports=20_000):
    rng = np.random.default_rng(3)
    age, sex = rng.uniform(20, 80, reports), rng.integers(0, 2, reports)
    target = rng.random(reports) < expit((age - 50) / 15)
    happened = rng.random(reports) < expit(-2 + (age - 50) / 20 + 0.5 * sex + 0.4 * target)
    return pd.DataFrame({"target": target, "reports": 1, "sex": sex, "age": age}), happened


@pytest.mark.parametrize("kind", ["conditional", "regression"])
def test_continuous_covariate_matches_logistic_regression(kind):
    cells, happened = confounded_by_age()
    design = np.column_stack([cells.target, np.ones(len(cells)), cells.sex, (cells.age - 50) / 20]).astype(
        float
    )
    best = minimize(lambda b: np.logaddexp(0, design @ b).sum() - happened @ design @ b, np.zeros(4)).x
    weights = expit(design @ best) * expit(-design @ best)
    error = np.sqrt(np.linalg.inv(design.T * weights @ design)[0, 0])
    points = best[0] + error * np.linspace(-6, 6, 241)

    posterior = softmax(curve(Cohort.from_arrays(["e0"], cells, happened[None]), points, kind))

    assert posterior @ points == pytest.approx(best[0], abs=0.05 * error)
    assert np.sqrt(posterior @ (points - best[0]) ** 2) == pytest.approx(error, rel=0.02)


@pytest.mark.parametrize("column", [["old", "young"], [70.0, 10.0]], ids=["factor", "number"])
@pytest.mark.parametrize("model", [SignalModel(), SignalModel.paper()], ids=["default", "paper"])
def test_complete_confounding_is_refused(model, column):
    cells = pd.DataFrame({"target": [True, False], "reports": [100, 100], "age": column})

    with pytest.raises(InputError, match="completely confounded"):
        model.fit(Cohort.from_arrays(["e0"], cells, [[30, 3]]), seed=1)


@pytest.mark.parametrize(("code", "reports"), [(999, 1), (9999, 1000), (-999, 1000)])
def test_a_code_for_missing_does_not_undo_the_adjustment(code, reports):
    cells, happened = confounded_by_age()
    model = SignalModel(prior=IndependentPrior())
    clean = model.fit(Cohort.from_arrays(["e0"], cells, happened[None]), seed=1).summary()
    cells.loc[: reports - 1, "age"] = code

    fit = model.fit(Cohort.from_arrays(["e0"], cells, happened[None]), seed=1)

    assert fit.summary().log_ror.item() == pytest.approx(clean.log_ror.item(), abs=1.5 * clean.sd.item())
    assert "age" in " ".join(fit.notes)


def test_the_papers_cohort_keeps_an_outlier_and_names_it():
    cells, happened = confounded_by_age()
    cells.loc[:999, "age"] = 9999

    (caution,) = outlier_warnings(Cohort.from_arrays(["e0"], cells, happened[None], paper=True))

    assert "age reaches 9999, though most reports lie from 2" in caution


def test_ordinary_numbers_and_rare_indicators_are_no_outliers():
    cells, happened = confounded_by_age()
    cells["rare"] = (cells.index < 100).astype(float)

    assert outlier_warnings(Cohort.from_arrays(["e0"], cells, happened[None])) == []


def test_a_number_is_adjusted_for_in_tiny_strata_too():
    cells, happened = confounded_by_age()
    points = np.linspace(-1, 2, 301)

    few, many = (
        softmax(
            curve(
                Cohort.from_arrays(["e0"], cells.assign(site=np.arange(len(cells)) % sites), happened[None]),
                points,
            )
        )
        for sites in (1, 500)
    )

    assert many @ points == pytest.approx(few @ points, abs=0.04)


@pytest.mark.parametrize("counts", [(3, 0), (40, 25), (9000, 2000)])
def test_draws_follow_curve_times_prior(counts):
    curves = trace_curves(two_groups([counts], 10**5, 10**5), "conditional", 0.01, 20)
    projection = Projection.of(curves, Grid.around(0.3, 20))

    def prior(x):
        return 0.9 * normal_density(x, 0.2, 0.3) + 0.1 * normal_density(x, 2, 1)

    points = np.linspace(-6, 9, 30_001)
    exact = np.cumsum(np.exp(-curves.drop_at(points[None])[0]) * prior(points))

    draws = projection.draw(np.tile(prior(projection.grid.nodes), (20_000, 1)), np.random.default_rng(1))

    assert stats.kstest(draws[:, 0], lambda x: np.interp(x, points, exact / exact[-1])).pvalue > 0.001
    assert projection.weights[0] @ prior(projection.grid.nodes) == pytest.approx(exact[-1] * 5e-4, rel=0.01)
