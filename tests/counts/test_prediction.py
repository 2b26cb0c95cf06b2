import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

from aestan import InputError, load
from aestan.counts import (
    CountDistribution,
    CountModel,
    describe_counts,
    find_outliers,
    simulate_counts,
)
from aestan.counts.solve import queries


def geometric(mu, group="A"):
    """The frequencies of a million zero-truncated NBI counts with sigma 1."""
    y = np.arange(1, 40)
    return pd.DataFrame({"y": y, "g": group, "n": np.rint(1e6 * stats.geom.pmf(y, 1 / (1 + mu)))})


@pytest.fixture(scope="module")
def rows():
    return simulate_counts(3000, zeros=0.1, seed=1)


@pytest.fixture(scope="module")
def fit(rows):
    return CountModel("aec ~ scale(age) + sex + serious + vaccine", "~ serious", "~ sex").fit(rows, seed=1)


def test_truncation_is_alike_in_likelihood_prediction_and_residuals():
    table = geometric(2)

    fit = CountModel("y ~ 1", family="ZTNBI", weights="n").fit(table, seed=1)

    assert CountDistribution("ZTNBI", 2, 1).pmf([0, 1, 2]) == pytest.approx([0, 1 / 3, 2 / 9])
    assert fit.log_likelihood == pytest.approx(table["n"] @ stats.geom.logpmf(table["y"], 1 / 3), abs=0.01)
    assert fit.predict()["expected"].iloc[0] == pytest.approx(3, abs=1e-3)
    uniform = pd.Series(stats.norm.cdf(residuals := fit.residuals()), residuals.index)
    assert [uniform[0].min(), uniform[0].max(), uniform[1].max()] == pytest.approx(
        [0, 1 / 3, 5 / 9], abs=1e-3
    )


def test_the_expected_count_is_not_mu():
    fit = CountModel("y ~ g", weights="n").fit(pd.concat([geometric(1), geometric(2, "B")]))
    groups = pd.DataFrame({"g": ["A", "B"]})

    assert fit.predict(groups)["expected"].tolist() == pytest.approx([2, 3], abs=1e-3)
    assert fit.predict(groups, "mu")["mu"].tolist() == pytest.approx([1, 2], abs=1e-3)
    assert fit.ratio("g")["ratio"][0] == pytest.approx(1.5, abs=1e-3)
    assert fit.ratio("g", quantity="mu")["mu_ratio"][0] == pytest.approx(2, abs=1e-3)
    assert "ratio" not in fit.ratio("g", quantity="mu")


def test_ratio_limits_match_the_delta_method_done_by_hand(fit, rows):
    def log_ratio(b):
        means = []
        for serious in (1, 0):
            at = rows.assign(serious=serious, male=rows["sex"] == "M", age=stats.zscore(rows["age"], ddof=1))
            vaccine = at["vaccine"].map(dict(zip("ABCD", [0, *b[4:7]], strict=True)))
            mu = np.exp(b[0] + b[1] * at["age"] + b[2] * at["male"] + b[3] * serious + vaccine)
            sigma, odds = np.exp(b[7] + b[8] * serious), np.exp(b[9] + b[10] * at["male"])
            means.append((mu / (1 + odds) / (1 - (1 + sigma * mu) ** (-1 / sigma))).mean())
        return np.log(means[0] / means[1])

    centre = fit.estimates.centre
    se = np.linalg.norm(optimize.approx_fprime(centre, log_ratio, 1e-7) @ fit.estimates.root)

    found = fit.ratio("serious")[["lower", "ratio", "upper"]].iloc[0]
    assert np.log(found).tolist() == pytest.approx(
        log_ratio(centre) + 1.959964 * se * np.arange(-1, 2), abs=1e-6
    )


def test_ratios_take_a_reference_or_values(fit):
    forward, back = fit.ratio("vaccine", ["C"]), fit.ratio("vaccine", ["a"], reference="c")

    assert (forward["group"][0], forward["reference"][0]) == ("C", "A")
    assert forward["lower"][0] * back["upper"][0] == pytest.approx(1)
    assert fit.ratio("age", [30, 70])["upper"][0] < 1
    with pytest.raises(InputError, match="Give those to compare"):
        fit.ratio("age")


@pytest.mark.parametrize("quantity", ["expected", "mu"])
def test_a_ratio_averages_over_every_row_however_many_runs_it_takes(fit, rows, monkeypatch, quantity):
    whole = fit.ratio("sex", quantity=quantity)
    monkeypatch.setattr(queries, "_PATTERNS_A_RUN", 100)

    in_parts = fit.ratio("sex", quantity=quantity)

    pd.testing.assert_frame_equal(in_parts, whole, rtol=1e-9)
    assert whole[quantity][0] == pytest.approx(fit.predict(rows.assign(sex="M"), quantity)[quantity].mean())


def test_a_ratio_that_cannot_be_had_is_named_and_the_others_are_kept(rows, tmp_path):
    fit = CountModel("aec ~ sex * vaccine").fit(rows.query("sex == 'F' or vaccine != 'D'"), seed=1)

    assert fit.ratios.dropna()["group"].tolist() == ["B", "C"]
    assert fit.ratios.set_index("group")["note"]["D"].startswith("The fit cannot predict these rows")
    assert "sex M against F, vaccine D against A" in fit.report(tmp_path / "report.html").read_text()


def test_bands_are_compared_like_the_factor_that_they_make(rows):
    named = pd.cut(rows["age"], [0, 30, 60, 200], right=False, labels=["<30", "30 to <60", "60+"])

    banded = CountModel("aec ~ bands(age, 30, 60) * sex").fit(rows)

    by_hand = CountModel("aec ~ age * sex").fit(rows.assign(age=named))
    pd.testing.assert_frame_equal(banded.ratios, by_hand.ratios, rtol=1e-5)
    assert banded.ratio("age", [20, 70])["ratio"][0] == pytest.approx(banded.ratio("age")["ratio"][1])


def test_one_level_of_a_numbered_factor_is_set_against_the_reference(rows):
    fit = CountModel("aec ~ C(dose, 2)").fit(rows)

    assert fit.ratio("dose", [3])[["group", "reference"]].to_numpy().tolist() == [["3", "2"]]


@pytest.mark.parametrize("label", [int, "report {}".format])
def test_results_line_up_with_a_filtered_table(rows, tmp_path, label):
    some = rows[rows["age"] > 60].rename(index=label).astype({"aec": float})
    some.loc[some.index[0]], some.loc[some.index[1], "aec"] = None, None

    fit = load(CountModel("aec ~ age").fit(some, seed=1).save(tmp_path / "fit.nc"))

    pd.testing.assert_frame_equal(fit.predict(), fit.predict(some[2:]))
    assert some["aec"].corr(fit.residuals()) > 0.9
    outliers = find_outliers(some)
    assert some["aec"].iloc[outliers["row"]].tolist() == outliers["count"].tolist() != []


def test_results_keep_an_index_of_several_levels(rows, tmp_path):
    table = rows.groupby(["sex", "age"])[["aec"]].sum()

    fit = CountModel("aec ~ sex", family="NBI").fit(table)

    assert fit.residuals().index.equals(table.index)
    assert load(fit.save(tmp_path / "fit.nc")).predict().index.tolist() == list(range(len(table)))


@pytest.mark.parametrize("kind", ["int64", "str", "category"])
def test_results_line_up_with_a_shuffled_wide_table(rows, kind):
    some = rows[rows["aec"].between(1, 9)].sample(200, random_state=1)
    events = {f"AE{k}": pd.Series(f"event {k}", some.index).where(some["aec"] >= k) for k in range(1, 10)}
    wide = some.drop(columns="aec").assign(report_id=some.index.astype(kind), **events)
    model = CountModel("aec ~ age", family="ZTP")

    pd.testing.assert_series_equal(model.fit(wide, seed=1).residuals(), model.fit(some, seed=1).residuals())


def test_categories_that_differ_in_case_are_predicted_as_they_were_fitted():
    table = pd.DataFrame({"y": [1, 3, 7, 9, 4, 4], "g": pd.Categorical(list("aaAAbb"))})

    fit = CountModel("y ~ g", family="PO").fit(table)

    assert fit.predict(table)["expected"].tolist() == pytest.approx([2, 2, 8, 8, 4, 4], rel=1e-5)
    assert fit.predict(pd.DataFrame({"g": ["B"]}))["expected"].item() == pytest.approx(4, rel=1e-5)


def test_long_codes_that_would_be_merged_are_refused():
    table = pd.DataFrame({"site": 2021 * 10**12 + np.array([1, 2, 100]), "y": [2, 4, 8]})

    with pytest.raises(InputError, match="over 15 digits"):
        CountModel("y ~ C(site)", family="PO").fit(table)


def test_bands_with_long_edges_stay_apart():
    table = pd.DataFrame({"day": [20210101, 20210108, 20210115, 20210122], "y": [2, 4, 8, 16]})

    ratios = CountModel("y ~ bands(day, 20210105, 20210112, 20210119)", family="PO").fit(table).ratios

    assert ratios["ratio"].tolist() == pytest.approx([2, 4, 8], rel=1e-5)


def test_bands_that_were_saved_under_rounded_names_keep_them():
    model = CountModel("y ~ bands(x, 1234567)", family="PO")
    rows = model.observe(pd.DataFrame({"x": [1, 2e6], "y": [2, 4]}))

    problem = model.specification.problem(
        rows, {"levels of bands(x, 1234567)": ["<1.23457e+06", "1.23457e+06+"]}
    )

    assert problem.design.X.tolist() == [[1, 0], [1, 1]]


def test_a_boundary_elsewhere_leaves_the_ratio_of_a_small_parameter_its_interval():
    table = pd.concat([geometric(0.2), geometric(0.4, "B"), geometric(1e-9, "C")])

    ratio = CountModel("y ~ g", weights="n").fit(table).ratio("g", ["A", "B"], quantity="mu").iloc[0]

    assert ratio["lower"] < 2 < ratio["upper"]


def test_a_group_of_ones_above_a_hurdle_has_no_interval(rows):
    table = pd.concat([rows, rows[:4].assign(vaccine="E", aec=[0, 1, 1, 1])], ignore_index=True)

    fit = CountModel("aec ~ vaccine").fit(table)

    ratios, predicted = fit.ratio("vaccine"), fit.predict()
    assert ratios["at_boundary"].tolist() == ratios["lower"].isna().tolist() == [False, False, False, True]
    assert predicted["at_boundary"].equals(table["vaccine"].eq("E").astype(bool))
    assert predicted["lower"].isna().equals(predicted["at_boundary"])


def test_new_rows_may_spell_a_sex_as_the_fitted_ones_did(rows):
    mixed = rows.assign(sex=rows["sex"].mask((rows["sex"] == "F") & (rows.index < 50), "Female"))
    fit = CountModel("aec ~ sex").fit(mixed)

    pd.testing.assert_frame_equal(fit.predict(mixed), fit.predict())


def test_draws_that_would_share_their_randomness_are_refused():
    with pytest.raises(InputError, match=r"size must cover the parameters' shape \(3,\)"):
        CountDistribution("PO", [1, 2, 3]).sample((4, 1))


def test_new_rows_are_treated_as_the_fitted_ones(fit, rows):
    some = rows[rows["vaccine"] == "D"].iloc[::-40]

    pd.testing.assert_frame_equal(fit.predict(some), fit.predict().loc[some.index])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows.assign(vaccine="E"), "vaccine has no level 'E'"),
        (lambda rows: rows.assign(age=np.nan), "'age': a blank cell"),
        (lambda rows: rows.assign(age="old"), "is not a number"),
        (lambda rows: rows.drop(columns="sex"), "no column 'sex'"),
    ],
)
def test_rows_that_cannot_be_predicted_are_refused(fit, rows, change, message):
    with pytest.raises(InputError, match=message):
        fit.predict(change(rows.head()))


def test_residuals_are_normal_under_the_right_model_only(fit, rows):
    right, wrong = (
        fit.residual_summary(),
        CountModel("aec ~ 1", family="PO").fit(rows, seed=1).residual_summary(),
    )

    assert stats.kstest(fit.residuals(), "norm").pvalue > 0.01
    assert right[:4].tolist() == pytest.approx([0, 1, 0, 3], abs=0.2)
    assert wrong["variance"] > 1.5
    assert right["filliben"] > 0.999 > wrong["filliben"]


def test_residual_statistics_match_scipy(fit):
    residuals = fit.residuals(seed=2).to_numpy()
    centred = residuals - residuals.mean()

    assert fit.residual_summary(1, seed=2)[2:].tolist() == pytest.approx(
        [stats.skew(residuals), stats.kurtosis(residuals, fisher=False), stats.probplot(residuals)[1][2]]
    )
    assert fit.residual_acf(seed=2)[3] == pytest.approx(centred[3:] @ centred[:-3] / (centred @ centred))


def test_a_far_outlier_has_a_finite_exact_residual():
    fit = CountModel("y ~ 1", family="PO").fit(pd.DataFrame({"y": [2] * 999 + [60]}), seed=1)

    low, high = stats.norm.isf(stats.poisson.sf([59, 60], 2.058))
    assert low < fit.residuals().iloc[-1] < high


def test_dispersion_tests_match_their_definitions(rows):
    y, mean = rows["aec"], rows.groupby("sex")["aec"].transform("mean")
    excess = ((y - mean) ** 2 - y) / mean
    (slope,), (squares,), *_ = np.linalg.lstsq(mean.to_frame(), excess)

    tests = CountModel("aec ~ sex", family="NBI").fit(rows).dispersion_tests()

    assert tests["dispersion"][0] == pytest.approx(((y - mean) ** 2 / mean).sum() / 2998)
    assert tests["statistic"][1] == pytest.approx(slope / np.sqrt(squares / 2999 / (mean @ mean)))
    assert tests["dispersion"][2] == pytest.approx(1, abs=0.1)


def test_overdispersion_hidden_by_truncation_is_found():
    y = CountDistribution("ZTNBI", 0.5, 0.8).sample(3000, seed=1)

    tests = CountModel("y ~ 1").fit(pd.DataFrame({"y": y})).dispersion_tests().set_index("test")

    assert tests.loc["Cameron-Trivedi", "p_value"] > 0.5
    assert "understates" in tests.loc["Cameron-Trivedi", "note"]
    assert tests.loc["likelihood ratio", "p_value"] < 0.001


def test_outliers_lie_strictly_beyond_the_fences():
    table = pd.DataFrame({"aec": [1, 2, 3, 6, 7, 9, 10], "n": [30, 30, 30, 1, 2, 1, 1]})

    summary, outliers = describe_counts(table, weights="n").iloc[0], find_outliers(table, weights="n")

    assert summary[["n", "q1", "median", "q3", "outliers", "extremes"]].tolist() == [95, 1, 2, 3, 4, 1]
    assert outliers.to_numpy().tolist() == [[4, 7, False], [5, 9, False], [6, 10, True]]


def test_group_summaries_match_pandas(rows):
    found = describe_counts(rows.head(50), by="vaccine")[1:][
        ["n", "mean", "sd", "min", "q1", "median", "q3", "max"]
    ]

    assert found.to_numpy() == pytest.approx(rows.head(50).groupby("vaccine")["aec"].describe().to_numpy())
