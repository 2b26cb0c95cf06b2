import numpy as np
import pandas as pd
import pytest

from aestan import InputError, load, read_vaers
from aestan.counts import CountDistribution, CountModel, compare, simulate_counts

SCOPE = CountModel("aec ~ age * sex + serious + vaccine + dose", "~ serious + dose")


@pytest.fixture(scope="module")
def rows():
    frame = simulate_counts(4000, seed=1)
    return frame.assign(dose=frame["dose"].mask(frame.index < 100))


def test_forward_selection_agrees_with_the_reference(shared):
    scope = CountModel("aec ~ age * sex + severe + serious + vaccine + seq + I(age^2)")

    fit = scope.select(shared / "reference/counts/bulgaria_like.csv.gz")

    changes = fit.comparisons["selection"].query("chosen")["change"].tolist()
    assert changes == ["start", "add vaccine", "add sex", "add age", "add severe"]
    assert fit.bic == pytest.approx(14540.26, abs=0.005)


def test_families_rank_as_in_the_reference(shared):
    ranking = CountModel("aec ~ 1").rank_families(shared / "reference/counts/bulgaria_like.csv.gz")

    # gamlss fails to fit these two, which contain ZAPIG and ZANBI.
    wider = ranking["family"].isin(["ZASICHEL", "ZABNB"])
    assert (ranking["log_likelihood"][wider] > ranking["log_likelihood"][0] - 0.5).all()
    assert ranking["family"][~wider].tolist()[:3] == ["ZAPIG", "ZANBI", "DEL"]
    assert ranking["aic"][~wider].tolist()[:5] == pytest.approx(
        [14648.34, 14650.24, 14937.98, 14964.36, 14964.36], abs=0.005
    )
    assert ranking["converged"].all()


@pytest.mark.parametrize("direction", ["forward", "backward", "both"])
def test_selection_finds_the_true_terms_on_one_set_of_rows(rows, direction):
    fit = SCOPE.select(rows, direction)

    assert (fit.model.mu, fit.model.sigma) == ("aec ~ age + sex + serious + vaccine", "~ serious")
    assert set(fit.comparisons["selection"]["n"]) == {3900}
    assert "Set aside 100 rows of 4,000 with a missing value (dose 100)." in fit.notes


def test_selection_keeps_named_terms_their_margins_and_other_parameters(rows):
    fit = SCOPE.select(rows.head(300), parameters=["mu"], keep=["sex:age"])

    assert {"age", "sex", "age:sex"} <= set(fit.terms().query("parameter == 'mu'")["term"])
    assert fit.model.sigma == "~ serious + dose"


def test_a_formula_follows_its_role_and_impossible_families_are_listed():
    rows = simulate_counts(500, zeros=0.3, seed=3)

    ranking = CountModel("aec ~ sex", nu="~ age").rank_families(rows, ["LG", "ZAP", "ZANBI"], "bic")

    assert ranking["family"].tolist() == ["ZANBI", "ZAP", "LG"]
    assert ranking["bic"][1] == pytest.approx(CountModel("aec ~ sex", "~ age", family="ZAP").fit(rows).bic)
    assert "gives zero no probability" in ranking["note"][2]


def test_fits_of_different_rows_are_not_compared(rows):
    small, large = CountModel("aec ~ sex"), CountModel("aec ~ sex + dose")

    with pytest.raises(InputError, match="different rows"):
        compare({"small": small.fit(rows), "large": large.fit(rows)})
    same = large.observe(rows)
    assert compare({"large": large.fit(same), "small": small.fit(same)}, "bic")["model"].tolist() == [
        "small",
        "large",
    ]


def test_fits_of_the_same_rows_are_compared_whatever_their_index(rows, tmp_path):
    some, model = rows[::2], CountModel("aec ~ dose", family="PO")
    some.to_csv(tmp_path / "some.csv", index=False)
    same = {"file": tmp_path / "some.csv", "renumbered": some.reset_index(drop=True), "whole": some.dropna()}

    table = compare({name: model.fit(data) for name, data in ({"some": some} | same).items()})

    assert table["difference"].tolist() == pytest.approx([0] * 4, abs=1e-6)


def test_equal_counts_from_different_rows_are_not_compared():
    table = pd.DataFrame({"y": [2, 2, 3, 5], "a": [None, 1, 2, 3], "b": [1, None, 2, 3]}, index=list("pqrs"))

    with pytest.raises(InputError, match="different rows"):
        compare({name: CountModel(f"y ~ {name}", family="PO").fit(table) for name in "ab"})


def test_equal_levels_are_merged(rows):
    fit = CountModel("aec ~ sex + pcat(vaccine)").fit(rows)

    by_hand = CountModel("aec ~ sex + I(vaccine == 'C' | vaccine == 'D')").fit(rows)
    assert fit.model.merged == {"vaccine": {"A": "A | B", "B": "A | B", "C": "C | D", "D": "C | D"}}
    assert fit.bic == pytest.approx(by_hand.bic)
    pd.testing.assert_frame_equal(fit.predict(rows.head()), by_hand.predict(rows.head()), rtol=1e-5)
    assert fit.ratio("vaccine")["lower"].isna().tolist() == [True, False, False]


@pytest.mark.parametrize(("effect", "groups"), [(0.0, 1), (1.0, 2)])
def test_hundreds_of_levels_split_only_where_they_differ(effect, groups):
    level = np.arange(6000) % 600
    y = np.random.default_rng(4).poisson(np.exp(1 + effect * (level % 2)))

    fit = CountModel("y ~ pcat(drug)", family="PO").fit(pd.DataFrame({"y": y, "drug": level}))

    found = pd.factorize(pd.Series(fit.model.merged["drug"]))[0]
    assert found.max() + 1 == groups
    assert np.mean(found == np.arange(600) % groups) > 0.99


def test_one_common_level_that_differs_stands_out_from_many_rare_ones():
    level = np.r_[np.arange(2000) % 1000, np.zeros(200, int)]
    y = np.random.default_rng(5).poisson(np.where(level == 0, 5, 3))

    fit = CountModel("y ~ pcat(drug)", family="PO").fit(pd.DataFrame({"y": y, "drug": level}))

    groups = pd.Series(fit.model.merged["drug"])
    assert groups.nunique() == 2
    assert (groups == groups["0"]).sum() < 5


def test_every_direction_gives_men_fewer_events_in_vaers(shared):
    model = CountModel("aec ~ age + sex + serious", "~ serious + sex")
    rows = model.observe(read_vaers(shared / "data/vaers/early_2021/2021VAERSData.zip"))

    fits = [model.select(rows, direction) for direction in ("forward", "both", "backward")]

    for fit in fits:
        assert fit.bic == pytest.approx(fits[-1].bic)
        assert fit.ratio("sex", ["F", "M"])["ratio"].item() == pytest.approx(0.92, abs=0.01)


@pytest.fixture(scope="module")
def masked():
    """Group b has the lower mu and the higher sigma, so that at one sigma its mu seems the same."""
    y, group = np.tile(np.arange(1, 80), 2), np.repeat(["a", "b"], 79)
    chances = CountDistribution(
        "ZTNBI", np.where(group == "a", 4, 3.1), np.where(group == "a", 0.2, 0.9)
    ).pmf(y)
    return pd.DataFrame({"y": y, "g": group, "n": np.rint(2000 * chances)})


@pytest.mark.parametrize("direction", ["forward", "both"])
def test_mu_is_revisited_once_sigma_has_changed(masked, direction):
    fit = CountModel("y ~ g", "~ g", weights="n").select(masked, direction)

    assert fit.comparisons["selection"].query("chosen")["parameter"].tolist() == ["", "sigma", "mu"]


@pytest.mark.parametrize(("family", "method"), [("ZANBI", "ml"), ("ZANBI", "nuts"), ("NBI", "ml")])
def test_a_covariate_that_mu_lacks_is_put_in_for_its_ratio(masked, tmp_path, family, method):
    whole = CountModel("y ~ g", "~ g", family=family, weights="n").fit(masked, method, seed=1)

    fit = CountModel("y ~ 1", "~ g", family=family, weights="n").fit(masked, method, seed=1)

    again = load(fit.save(tmp_path / "fit.nc"))
    pd.testing.assert_frame_equal(again.ratios, whole.ratios.assign(note="refitted with g in mu"))
    assert fit.notes[-1].startswith("The ratios for g come from a refit")
    assert fit.ratio("g", quantity="sigma")["note"].item() == ""


def test_python_takes_lists_as_the_command_line_does(rows):
    model = CountModel("aec ~ poly(age, 2) + dose + sex", "~ dose", reference="sex=M")

    fit = model.select(rows.head(200), "Forward", "BIC", parameters="mu, nu", keep="poly(age, 2), dose,sex")

    assert fit.model == model
    assert "sex[F]" in fit.summary()["term"].tolist()


def test_levels_merged_in_sigma_are_told_apart_in_their_ratios(rows):
    fit = CountModel("aec ~ 1", "~ pcat(vaccine)", merged={"vaccine": dict.fromkeys("ABCD", "all")}).fit(rows)

    means = rows.groupby("vaccine")["aec"].mean()
    assert fit.ratios["ratio"].tolist() == pytest.approx((means[1:] / means["A"]).tolist(), rel=1e-4)
