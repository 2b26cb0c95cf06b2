from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from efficacy.reference import PFIZER_PRIOR, assert_share, prior_density
from scipy import special, stats

import aestan
from aestan import EfficacyModel, InputError, Sampler
from aestan.efficacy import EfficacyPrior, simulate_efficacy

COLUMNS = ["subgroup", "cases_vaccine", "cases_control", "subjects_vaccine", "subjects_control"]
SMALL = pd.DataFrame([["a", 0, 6, 400, 200], ["b", 30, 40, 120, 60], ["c", 14, 3, 900, 450]], columns=COLUMNS)
QUICK = Sampler(draws=1500)


def conditional_curve(row, ratio):
    odds = ratio * row.subjects_vaccine / row.subjects_control
    return stats.binom.pmf(row.cases_vaccine, row.cases_vaccine + row.cases_control, odds / (1 + odds))


def binomial_curve(row, ratio):
    share = row.subjects_vaccine / (row.subjects_vaccine + row.subjects_control)
    control = np.linspace(0, 1, 3001)[1:, None] / (share * ratio + 1 - share)
    chance = stats.binom.pmf(row.cases_control, row.subjects_control, control)
    return np.nansum(
        chance * stats.binom.pmf(row.cases_vaccine, row.subjects_vaccine, control * ratio), axis=0
    )


@pytest.mark.parametrize(
    ("method", "curve", "parts"),
    [
        ("conditional", conditional_curve, PFIZER_PRIOR),
        ("binomial", binomial_curve, PFIZER_PRIOR),
        ("binomial", binomial_curve, [(1500, 5000, 0.7), (0.700102, 1, 0.3)]),
    ],
    ids=["conditional", "binomial", "narrow-borrowed-component"],
)
def test_partial_pooling_matches_a_grid(method, curve, parts):
    x, taus = np.arange(-8, 6, 0.02) + 0.01, np.arange(0, 2.6, 0.04) + 0.02
    curves = np.array([curve(row, np.exp(x)) for row in SMALL.itertuples()])
    theta = special.expit(x)
    mass, benefit = [], []
    for tau in taus:
        kernel = stats.norm.pdf(x[:, None], x, tau)
        rows = curves @ kernel
        prior = prior_density(theta, parts) * theta * (1 - theta) * stats.norm.pdf(tau, 0, 0.5)
        mass.append(prior * rows.prod(axis=0))
        benefit.append((curves * (x < -1)) @ kernel / np.maximum(rows, 1e-300))
    mass = np.array(mass) / np.sum(mass)

    model = EfficacyModel(EfficacyPrior(*zip(*parts, strict=True)), method=method)
    fit = model.fit_subgroups(SMALL, pooling="partial", seed=1)

    draws, cut = fit.idata.posterior, 1 - np.exp(-1)
    assert fit.diagnostics.ok and fit.diagnostics.attempts == 1
    assert_share(draws["tau"] < 0.4, mass[taus < 0.4].sum(), slack=0.002)
    assert_share(draws["typical_ve"] > cut, mass[:, x < -1].sum(), slack=0.002)
    for name, share in zip("abc", np.einsum("tm,tjm->j", mass, benefit), strict=True):
        assert_share(draws["ve"].sel(subgroup=name) > cut, share, slack=0.002)


@pytest.mark.parametrize("attack_rate", [1e-5, 0.05])
def test_pooling_converges_on_few_cases_and_on_thousands(attack_rate):
    truth = dict(zip("abcdef", [0.9, 0.8, 0.7, 0.6, 0.3, -0.2], strict=True))
    table = simulate_efficacy(truth, (200_000, 100_000), attack_rate, seed=2)

    fit = EfficacyModel(sampler=QUICK).fit_subgroups(table, pooling="partial", seed=2)

    draws = fit.idata.posterior["ve"]
    assert fit.diagnostics.ok
    assert (
        abs(draws.mean(("chain", "draw")) - list(truth.values())) < 4 * draws.std(("chain", "draw"))
    ).all()


def test_separate_rows_equal_single_fits():
    summary = EfficacyModel().fit_subgroups(SMALL).summary()

    single = EfficacyModel(sampler=QUICK).fit((30, 40), (120, 60), seed=1)

    columns = ["median", "lower", "upper", "exact_lower", "exact_upper", "wald_lower", "wald_upper"]
    posterior, exact, wald = single.intervals().iloc[:, 1:].to_numpy()
    assert summary.loc[1, columns].tolist() == [*posterior, *exact[1:], *wald[1:]]


def test_a_spreadsheets_file_reads_as_a_clean_one(tmp_path):
    path = tmp_path / "strains.csv"
    lines = ["Strain;Vaccine cases;Placebo cases;N vaccine;N placebo", "a;0;6;400;200", "b;30;40;120;60"]
    path.write_text("\r\n".join([*lines, "c ;14;3;900;450", "Total;44;49;1420;710"]), "utf-8-sig")

    fit = EfficacyModel().fit_subgroups(path)

    pd.testing.assert_frame_equal(fit.summary(), EfficacyModel().fit_subgroups(SMALL).summary())
    assert "total row" in fit.notes[0]


def test_person_time_is_used_where_a_table_has_both():
    table = SMALL.assign(person_years_vaccine=10.5, person_years_control=10.5)

    used = [EfficacyModel().fit_subgroups(table, exposure=e).facts()["exposure"] for e in (None, "subjects")]

    assert used == ["person_time", "subjects"]


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (SMALL.assign(subgroup=["a", "A", "c"]), {}, "repeats"),
        (SMALL.assign(subgroup=["a", None, "c"]), {}, "name is needed"),
        (SMALL.assign(cases_control=[6, None, 3]), {}, "number is needed"),
        (SMALL.assign(cases_control=[6, 61, 3]), {}, "'b'.*more cases"),
        (SMALL[COLUMNS[:3]], {}, "needs the columns"),
        (SMALL[COLUMNS[:4]], {}, "subjects_control"),
        (SMALL, {"pooling": "full"}, "pooling must be"),
        (SMALL[:1], {"pooling": "partial"}, "at least two"),
        (SMALL.assign(split=["x", "y", "z"]), {"pooling": "partial"}, "two subgroups in one split"),
        (SMALL.assign(split=["age", None, "sex"]), {}, "'split': a blank cell"),
        (SMALL, {"pooling": "partial", "tau_scale": 0}, "tau_scale"),
    ],
)
def test_bad_tables_are_refused(table, options, message):
    with pytest.raises(InputError, match=message):
        EfficacyModel().fit_subgroups(table, **options)


AGES = [["young", 5, 114, 9897, 9955], ["old", 3, 48, 7500, 7543]]
SEXES = [["male", 3, 81, 8875, 8762], ["female", 5, 81, 8536, 8749]]


@pytest.mark.parametrize("order", [[0, 1, 2, 3, 4], [1, 3, 0, 2, 4]], ids=["in-blocks", "interleaved"])
def test_each_split_is_pooled_alone_in_any_order_of_rows(order, tmp_path):
    model, overall = EfficacyModel(sampler=QUICK), [["Primary", 8, 162, 17411, 17511]]
    table = pd.DataFrame(overall + AGES + SEXES, columns=COLUMNS).assign(
        split=["all", "age", "age", "sex", "sex"]
    )

    fit = model.fit_subgroups(table.iloc[order], pooling="partial", seed=1)

    medians = fit.summary().set_index("subgroup")["median"]
    for split, rows in table.groupby("split"):
        alone = model.fit_subgroups(
            rows[COLUMNS], pooling="separate" if split == "all" else "partial", seed=1
        )
        assert medians[rows.subgroup].tolist() == alone.summary()["median"].tolist()
    assert fit.population().split.tolist() == ["age", "age", "sex", "sex"]
    assert fit.cautions == ()
    assert "sex: The typical" in fit.report(tmp_path / "page.html").read_text("utf-8")
    assert aestan.load(fit.save(tmp_path / "fit.nc")).summary().equals(fit.summary())


def test_without_splits_the_assumption_is_stated():
    fit = EfficacyModel(sampler=QUICK).fit_subgroups(SMALL, pooling="partial", seed=1)

    assert "assumed to be one split" in fit.cautions[0]


def test_a_name_may_repeat_in_another_split():
    table = SMALL.assign(subgroup=["Yes", "No", "Yes"], split=["Obese", "Obese", "Smoker"])

    axes = EfficacyModel().fit_subgroups(table).plot_forest()

    assert [label.get_text() for label in axes.get_yticklabels()] == [
        "Obese: Yes",
        "Obese: No",
        "Smoker: Yes",
    ]


def test_the_forest_shows_an_observed_efficacy_below_every_interval():
    model = EfficacyModel(EfficacyPrior.beta(100, 900))

    axes = model.fit_subgroups(pd.DataFrame([["a", 5, 10, 900, 900]], columns=COLUMNS)).plot_forest()

    assert axes.collections[-1].get_offsets().tolist() == [[0.5, 0]]


def test_a_row_with_no_cases_is_noted():
    (note,) = EfficacyModel().fit_subgroups(SMALL.assign(cases_control=[0, 40, 3])).cautions

    assert "for a restate the prior" in note


@pytest.mark.parametrize("pooling", ["separate", "partial"])
def test_a_saved_fit_comes_back(pooling, tmp_path):
    fit = EfficacyModel(sampler=QUICK).fit_subgroups(SMALL, pooling=pooling, seed=3)

    pd.testing.assert_frame_equal(aestan.load(fit.save(tmp_path / "fit.nc")).summary(), fit.summary())


def test_the_exported_program_runs_under_plain_cmdstan(run_exported, tmp_path):
    model = EfficacyModel(sampler=QUICK)
    model.export_stan(SMALL, tmp_path, tau_scale=0.3)
    tau = model.fit_subgroups(SMALL, pooling="partial", tau_scale=0.3, seed=4).population().iloc[1]

    assert_share((run_exported(tmp_path)["tau"] < tau["median"]).to_numpy()[None], 0.5, slack=0.02)


@pytest.mark.parametrize("method", ["binomial", "conditional"])
def test_the_plain_program_has_the_same_posterior(method, run_exported, tmp_path):
    model = EfficacyModel(method=method)
    model.export_stan(SMALL, tmp_path, plain=True)

    fit, plain = model.fit_subgroups(SMALL, pooling="partial", seed=4), run_exported(tmp_path)

    medians = [*fit.summary()["median"], *fit.population()["median"]]
    for name, median in zip(["ve.1", "ve.2", "ve.3", "typical_ve", "tau"], medians, strict=True):
        assert_share((plain[name] < median).to_numpy()[None], 0.5, slack=0.01)
    assert "ve.2 is the efficacy, as a fraction, of 'b'" in (tmp_path / "README.txt").read_text()


def test_a_format_1_file_opens():
    fit = aestan.load(Path(__file__).parents[1] / "fixtures/format1/efficacy_subgroups.nc")

    assert fit.summary().subgroup.tolist() == ["younger", "older"]
    assert fit.summary()["median"].tolist() == pytest.approx([0.721, 0.4369], abs=1e-4)
