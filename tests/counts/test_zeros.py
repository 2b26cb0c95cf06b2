from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import aestan
from aestan.counts import CountModel, simulate_counts


@pytest.fixture(scope="module")
def table():
    table = pd.DataFrame({"g": np.repeat(["a", "b"], 1000), "days": np.tile([1, 2], 1000)})
    mean = 0.3 * table["days"] * np.where(table["g"] == "b", 3, 1)
    return table.assign(y=np.random.default_rng(1).negative_binomial(2, 2 / (2 + mean)))


def raw_ratio(table):
    means = table.groupby("g")["y"].mean()
    return means["b"] / means["a"]


def test_naming_the_default_family_changes_nothing(table):
    default, named = CountModel("y ~ g"), CountModel("y ~ g", family="ZANBI")

    assert default == named == replace(CountModel("y ~ g", family="NBI"), family="zanbi")
    assert default != CountModel("y ~ g", nu="~ 1")
    assert (default.nu, "(auto)" in str(default), "auto" in str(replace(default, nu="~ 1"))) == (
        "auto",
        True,
        False,
    )
    pd.testing.assert_frame_equal(default.fit(table).ratios, named.fit(table).ratios)


@pytest.mark.parametrize(
    ("family", "hurdle"), [("ZAPIG", "nu"), ("ZAP", "sigma"), ("ZALG", "sigma"), ("ZABNB", "tau")]
)
def test_every_hurdle_follows_the_zeros(table, family, hurdle):
    fit = CountModel("y ~ g", family=family).fit(table)

    assert getattr(fit.model, hurdle) == "~ g"
    assert fit.ratio("g")["ratio"].item() == pytest.approx(raw_ratio(table), rel=0.01)


@pytest.mark.parametrize(
    ("mu", "nu"),
    [
        ("y ~ g", "~ g"),
        ("y ~ 0 + g", "~ g"),
        ("y ~ g + offset(log(days))", "~ g + I(log(days))"),
        ("y ~ pcat(g)", "~ C(g)"),
    ],
)
def test_the_formula_chosen_is_shown_and_saved(table, tmp_path, mu, nu):
    fit = aestan.load(CountModel(mu).fit(table).save(tmp_path / "fit.nc"))

    assert fit.model.nu == nu
    assert fit.ratio("g")["ratio"].item() == pytest.approx(raw_ratio(table), rel=0.01)
    assert fit.notes[0].endswith("so nu was given them too.")
    assert "share of zeros" not in " ".join(fit.cautions)


def test_a_constant_that_is_asked_for_is_gamlss_model_with_a_caution(table):
    pearson = stats.chi2_contingency(pd.crosstab(table["g"], table["y"] == 0), correction=False).statistic

    fit = CountModel("y ~ g", nu="~ 1").fit(table)

    positive = table.query("y > 0")
    assert fit.ratio("g")["ratio"].item() == pytest.approx(raw_ratio(positive), rel=1e-4)
    assert f"chi-square {pearson:.1f} on 1 df" in fit.cautions[-1]
    assert "ratios may be far off" in fit.cautions[-1]


def test_zeros_that_the_test_misses_still_reach_the_ratio():
    table = pd.DataFrame({"g": np.repeat(["a", "b"], 8), "y": [*range(8)] * 2})
    table["n"] = [70, 22, 5, 2, 1, 0, 0, 0, 55, 33, 8, 3, 1, 0, 0, 0]
    model = CountModel("y ~ g", weights="n")

    fit = model.fit(table)

    assert (fit.model, fit.df) == (model, 4)
    assert fit.ratios[["ratio", "note"]].iloc[0].tolist() == [pytest.approx(62 / 42), "refitted with g in nu"]
    assert replace(model, nu="~ 1").fit(table).ratios["ratio"].item() < 1


def test_a_merged_factor_too_wide_for_the_hurdle_stays_out_of_it():
    rows = simulate_counts(1200, zeros=0.3, drugs=600, seed=1)
    merged = {"drug": {drug: drug[-1] for drug in rows["drug"]}}

    assert CountModel("aec ~ pcat(drug)", merged=merged).fit(rows).df == 12


def test_each_family_is_ranked_as_it_would_be_fitted(table, capsys):
    families = ["NBI", "ZAP", "ZIP"]
    own = {name: CountModel("y ~ g", family=name).fit(table).aic for name in families}

    for start in ("ZANBI", "PO"):
        ranking = CountModel("y ~ g", family=start).rank_families(table, ",".join(families))

        assert ranking.set_index("family")["aic"].to_dict() == pytest.approx(own)
    assert capsys.readouterr().err.count("so nu was given them too") == 1


def test_the_note_on_zeros_outlives_selection_and_nuts(table):
    fit = CountModel("y ~ g").analyse(table, select="forward", method="nuts", seed=1)

    assert (fit.method, fit.model.nu) == ("nuts", "~ g")
    assert fit.notes[0].endswith("so nu was given them too.")
