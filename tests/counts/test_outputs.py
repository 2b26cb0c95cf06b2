import json
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import aestan
from aestan.counts import CountModel, simulate_counts
from aestan.counts.results import frequencies
from aestan.engine.store import read_record, write_record

FIXTURE = Path(__file__).parents[1] / "fixtures" / "format1" / "counts.nc"
MODELS = {
    "ml": CountModel("aec ~ pb(age) + sex + pcat(vaccine)", "~ scale(age)", reference={"sex": "M"}),
    "nuts": CountModel("aec ~ sex + random(drug)", family="ZAPIG"),
    "constant": CountModel("aec ~ 1", weights="dose"),
}


@pytest.fixture(scope="module")
def rows():
    return simulate_counts(300, drugs=15, seed=1)


@pytest.mark.parametrize("name", MODELS)
def test_a_saved_fit_comes_back_and_reports(name, rows, tmp_path):
    fit = MODELS[name].fit(rows, seed=1)

    loaded = aestan.load(fit.save(tmp_path / "fit.nc"))

    pd.testing.assert_frame_equal(loaded.summary(), fit.summary())
    pd.testing.assert_frame_equal(loaded.predict(rows.head()), fit.predict(rows.head()))
    assert (loaded.model, loaded.notes, loaded.bic) == (fit.model, fit.notes, fit.bic)
    html = loaded.report(tmp_path / "report.html").read_text()
    assert f"AIC {fit.aic:.2f}" in html
    assert ("Posterior predictive checks" in html) == (name == "nuts")
    assert json.dumps(loaded.facts())


def test_the_first_format_still_opens():
    fit = aestan.load(FIXTURE)

    assert fit.model.mu == "aec ~ pb(age) + sex"
    assert fit.log_likelihood == pytest.approx(-439.32729, abs=1e-4)
    assert fit.predict(pd.DataFrame({"age": [40], "sex": "M", "serious": 1})).iloc[
        0, :3
    ].tolist() == pytest.approx([3.61876, 3.08799, 4.28446], abs=1e-4)


def test_a_saved_formula_is_checked_like_a_typed_one(tmp_path):
    kind, record = read_record(FIXTURE)
    model = record.settings["model"] | {"mu": "aec ~ print(age)"}
    write_record(tmp_path / "edited.nc", kind, replace(record, settings=record.settings | {"model": model}))

    with pytest.raises(aestan.InputError, match="not a function that formulas may call"):
        aestan.load(tmp_path / "edited.nc")


def test_a_saved_formula_that_new_fits_refuse_still_opens(tmp_path):
    kind, record = read_record(FIXTURE)
    model = record.settings["model"] | {"mu": "aec ~ (0 + pb(age) + sex)"}
    write_record(tmp_path / "edited.nc", kind, replace(record, settings=record.settings | {"model": model}))

    pd.testing.assert_frame_equal(
        aestan.load(tmp_path / "edited.nc").predict(), aestan.load(FIXTURE).predict()
    )


def test_labels_stay_text_in_the_report(rows, tmp_path):
    labels = {"A": "<script>alert(1)</script>", "B": r"$\nope$", "C": "=1+1", "D": "_x"}
    rows = rows.assign(**{"$v^$": rows["vaccine"].map(labels)})

    html = CountModel("aec ~ age * `$v^$`").fit(rows, seed=1).report(tmp_path / "report.html").read_text()

    assert "<script>alert" not in html
    assert "&lt;script&gt;alert" in html


def test_a_large_table_is_checked_on_a_sample(rows, tmp_path, monkeypatch):
    monkeypatch.setattr(frequencies, "_MOST_OBSERVATIONS", 150)
    fit = CountModel("aec ~ age").fit(rows, seed=1)

    sample = fit.page().context["sample"]

    assert f"a random {sample.n} of the observations" in fit.report(tmp_path / "report.html").read_text()
    assert 110 < sample.n < 190
    pd.testing.assert_frame_equal(sample.predict(), fit.predict().loc[sample.observations.frame.index])


@pytest.mark.parametrize("name", ["ml", "nuts"])
def test_the_export_runs_under_plain_cmdstan(name, rows, tmp_path, run_exported):
    MODELS[name].export_stan(rows, tmp_path)

    output, names = (
        run_exported(tmp_path),
        pd.read_csv(tmp_path / "coefficients.csv").query("kind == 'fixed'"),
    )

    summary = MODELS[name].fit(rows, seed=1).summary().set_index(["parameter", "term"])
    for row in names.itertuples():
        estimate, se = summary.loc[(row.parameter, row.name), ["estimate", "se"]]
        assert output[row.column].mean() == pytest.approx(estimate, abs=se * (0.01 if name == "ml" else 0.4))


def test_a_first_format_fit_keeps_its_ratios_and_says_which_to_distrust():
    fit = aestan.load(FIXTURE)

    assert fit.ratios["note"].tolist() == ["", ""]
    assert fit.cautions[0].startswith("mu lacks serious")
