import json

import numpy as np
import pandas as pd
import pytest

import aestan


def save(folder, **frames):
    for name, frame in frames.items():
        pd.DataFrame(frame).to_csv(folder / f"{name}.csv", index=False)
    return [folder / f"{name}.csv" for name in frames]


def test_adam_to_report_keeps_users_text_as_text(cli, tmp_path):
    adsl, adae = aestan.simulate_trial(60, ("Placebo", "$x^$ <b>", "_high"), terms=8, seed=1)
    adae["AEDECOD"] = adae["AEDECOD"].replace({"Simulated term 1": "<script>x", "Simulated term 3": "=1+1"})
    out = tmp_path / "out"

    result = cli("safety", *save(tmp_path, adsl=adsl, adae=adae), "--seed", 1, "--out", out)

    assert result.status == 0, result.err
    summary, terms = pd.read_csv(out / "summary.csv"), pd.read_csv(out / "terms.csv")
    assert summary["subjects"].tolist() == [60] * 3
    assert summary["events"].sum() == len(adae)
    assert summary["lower"][2] < summary["rate_ratio"][2] < summary["upper"][2]
    assert len(terms) == 16
    assert "'=1+1" in set(terms["term"])
    assert "raised" in terms["term"][terms["prob_excess"].idxmax()]
    page = (out / "report.html").read_text()
    assert "<script>x" not in page
    assert "$ <b>" not in page
    assert page.index("times the rate") < page.index("The safety population") < page.index("R-hat")
    loaded = aestan.load(out / "fit.nc")
    for name, table in loaded.tables().items():
        numbers = table.select_dtypes("number")
        written = pd.read_csv(out / f"{name}.csv")[numbers.columns]
        np.testing.assert_allclose(written, numbers.astype(float), rtol=1e-6)


def test_a_tiny_trial_shows_the_arm_with_no_event(cli, tmp_path):
    adsl = {"USUBJID": [f"S{i}" for i in range(1, 8)], "TRT01A": list("AAAABBB"), "SAFFL": list("YYYYYYN")}
    adae = {"USUBJID": ["S1", "S1", "S7"], "AEDECOD": "Rash"}

    result = cli("safety", *save(tmp_path, adsl=adsl, adae=adae), "--seed", 1, "--out", tmp_path / "out")

    assert result.status == 0, result.out
    summary = pd.read_csv(tmp_path / "out/summary.csv")
    assert summary[["with_event", "subjects", "events"]].to_numpy().tolist() == [[1, 4, 2], [0, 2, 0]]
    assert np.isfinite(summary[["rate_ratio", "lower", "upper"]]).all(axis=None)
    run = json.loads((tmp_path / "out/run.json").read_text())
    assert (run["counted"], run["set_aside"]["rows_not_safety"]) == ("rows", 1)
    for text in (result.err, (tmp_path / "out/report.html").read_text()):
        assert "rows are counted as events" in text
        assert "outside the safety population: 1" in text


def test_totals_need_the_poisson_named_and_take_a_prior(cli, tmp_path):
    (totals,) = save(tmp_path, totals={"arm": ["A", "B"], "subjects": [10, 10], "events": [20, 30]})

    refused = cli("safety", totals)
    done = cli("safety", totals, "--family", "poisson", "--prior", "B=10,10", "--out", tmp_path / "out")

    assert (refused.status, done.status) == (2, 0)
    assert "poisson" in refused.err
    assert pd.read_csv(tmp_path / "out/summary.csv")["rate_mean"].tolist() == pytest.approx([2.05, 2])


def test_families_are_compared_on_request(cli, tmp_path):
    events = np.random.default_rng(1).negative_binomial(1, 0.3, 120)
    (counts,) = save(tmp_path, counts={"arm": ["A", "B"] * 60, "events": events})

    result = cli("safety", counts, "--compare", "--draws", 500, "--seed", 1, "--out", tmp_path / "out")

    assert result.status == 0
    assert pd.read_csv(tmp_path / "out/families.csv")["family"].iloc[-1] == "poisson"
    assert "Families compared" in (tmp_path / "out/report.html").read_text()


def test_a_table_of_terms(cli, tmp_path):
    counts = {"treated_events": [30, 4], "treated_n": 100, "control_events": [5, 4], "control_n": 100}
    (terms,) = save(tmp_path, table={"term": ["Rash", "Cough"], **counts})

    result = cli("safety", terms, "--seed", 1, "--out", tmp_path / "out")

    assert result.status == 0
    assert pd.read_csv(tmp_path / "out/terms.csv")["prob_excess"][0] > 0.99
    assert "does not apply" in cli("safety", terms, "--family", "poisson").err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--control", "Plcebo"], "Did you mean 'Placebo'"),
        (["--exposure", "TRTDURR"], "no column 'TRTDURR'"),
        (["--prior", "Placebo"], "ARM=EVENTS,EXPOSURE"),
        (["--unit", "day"], "Did you mean 'days'"),
        (["--by", "SEXX"], "SEXX"),
        (["--baseline", "flat"], "auto, constant"),
        (["--period", "last"], "period"),
        (["--exposure", "none", "--term-exposure"], "time at risk"),
    ],
)
def test_bad_options_exit_with_2(cli, tmp_path, options, message):
    adsl, adae = aestan.simulate_trial(10, seed=1)

    result = cli("safety", *save(tmp_path, adsl=adsl, adae=adae), *options)

    assert result.status == 2
    assert message in result.err


def test_a_period_with_mapped_values_gets_its_curves_and_study_tables(cli, tmp_path):
    adsl, adae = aestan.simulate_trial(30, terms=8, seed=1)
    adsl = adsl.assign(TRT02A="Open label", TR01DURD=adsl["TRTDUR"])
    adae = adae.assign(APERIOD=2 - (adae.index % 5 > 0), AEOUT="Passed away", AEREL="Perhaps", AESDTH=None)
    *files, terms = save(
        tmp_path, adsl=adsl, adae=adae, map={"column": ["AEOUT"], "value": ["passed away"], "term": ["FATAL"]}
    )
    options = ["--period", 1, "--value-map", terms, "--day", 45.5, "--pool-active", "--min-percent", 20]

    result = cli("safety", *files, *options, "--seed", 1, "--out", (out := tmp_path / "out"))

    assert result.status == 0, result.err
    subjects = adae.query("APERIOD == 1")["USUBJID"].nunique()
    assert pd.read_csv(out / "overview.csv").query("category == 'Fatal'")["with_event"].sum() == subjects
    assert set(pd.read_csv(out / "incidence_differences.csv")["day"]) == {45.5}
    assert pd.read_csv(out / "cumulative_incidence.csv")["incidence"].between(0, 1).any()
    rtf, page = (out / "tables.rtf").read_text(), (out / "report.html").read_text()
    assert all(words in rtf for words in ("All active", "under 20%", "Period 1 only", "'Perhaps'"))
    assert all(words in page for words in ("Period 1 only", "Percent by day 45.5", "may be undercounted"))
    assert aestan.load(out / "fit.nc").documents() == {"tables.rtf": rtf}


@pytest.fixture
def files(tmp_path):
    adsl, adae = aestan.simulate_trial(40, ("Placebo", "Drug"), terms=6, body_systems=2, seed=2)
    adsl = adsl.assign(SEX=["F", "M"] * 40, PLANNED=["X", "Y"] * 40, WEEKS=26)
    adae = adae.assign(CQ01NAM=np.where(adae["AEDECOD"].str.contains("raised"), "Skin é", ""))
    adae.loc[:4, "TRTEMFL"] = "N"
    return save(tmp_path, adsl=adsl, adae=adae)


@pytest.mark.parametrize(
    ("options", "holds"),
    [
        ("--arm PLANNED", lambda model, trial: trial.arms == ["X", "Y"]),
        ("--all-events", lambda model, trial: not trial.emergent_only),
        ("--encoding cp1252 --group CQ01NAM", lambda model, trial: "Skin Ã©" in trial.groups),
        ("--exposure WEEKS --unit weeks", lambda model, trial: set(trial.subjects["days"]) == {182}),
        ("--exposure none", lambda model, trial: not trial.timed),
        ("--per patient", lambda model, trial: model.rates == aestan.RateModel(per="patient")),
        ("--hierarchical", lambda model, trial: model.rates == aestan.RateModel(hierarchical=True)),
        ("--course-type", lambda model, trial: model.rates == aestan.RateModel(course_type=True)),
        ("--dispersion-by-arm", lambda model, trial: model.rates == aestan.RateModel(dispersion_by_arm=True)),
        ("--plain", lambda model, trial: model.rates == aestan.RateModel(robust=False)),
        ("--baseline constant", lambda model, trial: model.rates == aestan.RateModel(baseline="constant")),
        (
            "--adjust SEX,WEEKS",
            lambda model, trial: model.rates.adjust == tuple(trial.baseline) == ("SEX", "WEEKS"),
        ),
        ("--term-exposure", lambda model, trial: model.terms == aestan.TermModel(exposure=True)),
        ("--term-subjects", lambda model, trial: model.terms == aestan.TermModel(exposure=False)),
        ("--margin 3", lambda model, trial: model.terms == aestan.TermModel(margin=3)),
        (
            "--draws 77",
            lambda model, trial: {m.sampler.draws for m in (model, model.rates, model.terms)} == {77},
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_option_reaches_the_model_or_the_reader(cli, files, monkeypatch, options, holds):
    def stop(model, trial, **_):
        raise aestan.InputError(f"holds: {holds(model, trial)}")

    monkeypatch.setattr(aestan.safety.SafetyModel, "fit", stop)

    assert "holds: True" in cli("safety", *files, *options.split()).err


def test_groups_subgroups_and_a_filter(cli, files, tmp_path):
    adae, out = pd.read_csv(files[1]).query("TRTEMFL == 'Y' and CQ01NAM == 'Skin é'"), tmp_path / "out"

    result = cli(
        "safety", *files, "--group", "CQ01NAM", "--only", "skin é", "--by", "SEX", "--seed", 1, "--out", out
    )

    assert result.status == 0, result.err
    groups, subgroups = (
        pd.read_csv(out / f"{name}.csv").query("group == 'Skin é'") for name in ("groups", "subgroups")
    )
    assert groups["with_event"].sum() == subgroups["with_event"].sum() == adae["USUBJID"].nunique()
    assert pd.read_csv(out / "summary.csv")["events"].sum() == len(adae)
    assert pd.read_csv(out / "terms.csv")["term"].str.contains("raised").all()
    assert subgroups.query("arm == 'Drug'")["pooled_lower"].gt(1).all()
    assert "Skin é" in (out / "report.html").read_text().split('class="scope"')[1].split("</div>")[0]
    assert aestan.load(out / "fit.nc").model == aestan.safety.SafetyModel(by="SEX", only="skin é")
