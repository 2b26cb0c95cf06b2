import json

import pandas as pd
import pytest

import aestan
from aestan.efficacy import EfficacyPrior, TimeToCaseModel, simulate_adtte, simulate_efficacy

UNDER_FIVES = "efficacy --cases 23 27 --subjects 1552 776"


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", [0.5518, 0.5684, 0.2569, 0.7514, 0.9595, 0.7022]),
        ("--paper", [0.5626, 0.5787, 0.2757, 0.7571, 0.9669, 0.7323]),
        ("--conditional", [0.5515, 0.5685, 0.2522, 0.7531, 0.9578, 0.7004]),
    ],
)
def test_each_model_writes_its_results(cli, tmp_path, options, expected):
    result = cli(*f"{UNDER_FIVES} {options} --seed 1 --threshold 0".split(), "--out", tmp_path)

    ve = pd.read_csv(tmp_path / "summary.csv", index_col="quantity").loc["ve"]
    above = json.loads((tmp_path / "run.json").read_text())["prob_above"]
    assert result.status == 0
    assert list(above) == ["0.0", "0.3", "0.5"]
    assert [*ve[["mean", "median", "lower", "upper"]], above["0.3"], above["0.5"]] == pytest.approx(
        expected, abs=1e-4
    )
    assert (tmp_path / "report.html").read_text().count("<img") == 4
    assert aestan.load(tmp_path / "fit.nc").trial.cases == (23, 27)


@pytest.mark.parametrize("cases", ["0 0", "6 0"])
def test_no_control_cases_leave_the_mean_blank(cli, tmp_path, cases):
    result = cli(*f"efficacy --cases {cases} --person-time 100 100".split(), "--out", tmp_path)

    assert result.status == 0
    assert (tmp_path / "summary.csv").read_text().splitlines()[1].startswith("ve,,")
    assert "prior" in result.err


def test_prior_options_reach_the_model(cli, tmp_path):
    options = (
        "--conditional --guess 0.3 -2 --borrow-cases 8 162 --borrow-exposure 2214 2222 --borrow-weight 0.2"
    )

    cli(*f"{UNDER_FIVES} {options}".split(), "--out", tmp_path)

    expected = EfficacyPrior.guess(0.3, -2).borrow((8, 162), person_time=(2214, 2222), weight=0.2)
    assert aestan.load(tmp_path / "fit.nc").model.prior == expected


@pytest.mark.parametrize("pooling", ["separate", "partial"])
def test_subgroup_names_stay_text(cli, tmp_path, pooling):
    table = simulate_efficacy({"<script>alert(1)</script>": 0.8, "=1+1": 0.5, r"$\x$": 0.6}, seed=1)
    table.to_csv(tmp_path / "in.csv", index=False)

    result = cli(
        "efficacy", "--subgroups", tmp_path / "in.csv", "--pooling", pooling, "--seed", 1, "--out", tmp_path
    )

    assert result.status == 0
    assert pd.read_csv(tmp_path / "summary.csv").subgroup[1] == "'=1+1"
    assert "<script>alert" not in (tmp_path / "report.html").read_text()
    assert (tmp_path / "population.csv").exists() == (pooling == "partial")


def test_table_options_reach_the_model(cli, tmp_path):
    table = simulate_efficacy({"a": 0.8, "b": 0.5}, seed=1).assign(
        person_time_vaccine=9, person_time_control=9
    )
    table.to_csv(tmp_path / "in.csv", index=False)
    options = (
        "--pooling partial --exposure subjects --tau-scale 0.2 --prior 2 3 --level 0.9 --draws 900 --seed 7"
    )

    cli("efficacy", "--subgroups", tmp_path / "in.csv", *options.split(), "--out", tmp_path)

    fit = aestan.load(tmp_path / "fit.nc")
    assert (fit.facts()["exposure"], fit.tau_scale, fit.idata.attrs["seed"]) == ("subjects", 0.2, 7)
    assert fit.model == aestan.EfficacyModel(EfficacyPrior.beta(2, 3), level=0.9).with_draws(900)


def test_adtte_with_every_option(cli, tmp_path):
    table = (
        simulate_adtte(0.7, (3000, 3000), 0.05, seed=1).rename(columns={"TRTP": "GROUP"}).assign(PPROTFL="Y")
    )
    table = table.replace({"Placebo": "MenACWY", "Delta": "<script>alert(1)</script>", "Alpha": "=1+1"})
    pd.concat([table, table.assign(PARAMCD="OTHER")]).to_csv(tmp_path / "adtte.csv", index=False)
    named = {
        "param": "CASE",
        "arm": "GROUP",
        "control": "MenACWY",
        "vaccine": "Vaccine",
        "population": "PPROTFL",
    }
    named |= {"strata": "REGION", "adjust": "AGE,SEX", "from_day": 14, "by": "VARIANT", "level": 0.9}
    options = (
        "--param CASE --arm GROUP --control MenACWY --vaccine Vaccine --population PPROTFL --strata REGION "
        "--adjust AGE,SEX --from-day 14 --by VARIANT --level 0.9 --waning --trust-cnsr --threshold 0.6 "
        "--draws 1000 --seed 1"
    )

    result = cli("efficacy", "--adtte", tmp_path / "adtte.csv", *options.split(), "--out", tmp_path / "out")

    fit, run = aestan.load(tmp_path / "out/fit.nc"), json.loads((tmp_path / "out/run.json").read_text())
    ve = pd.read_csv(tmp_path / "out/summary.csv", index_col="quantity").loc["ve"]
    model = TimeToCaseModel(**named, waning=True, trust_cnsr=True, thresholds=(0.3, 0.5, 0.6))
    assert result.status == 0 and result.out.startswith("The vaccine's efficacy is")
    assert fit.model == model.with_draws(1000)
    assert ve.lower < 0.7 < ve.upper and 0 < run["prob_falls"] < 1 and 0 < run["prob_differ"] < 1
    assert "before day 14" in result.err
    assert pd.read_csv(tmp_path / "out/ve_by_group.csv").group[1] == "'=1+1"
    assert "<script>alert" not in (tmp_path / "out/report.html").read_text()


def test_too_few_draws_exit_with_3(cli):
    result = cli(*f"{UNDER_FIVES} --draws 10 --seed 1".split())

    assert result.status == 3
    assert "CHECKS FAILED" in result.out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--cases 30 2 --subjects 20 20", "more cases"),
        ("--cases 3 2 --person-time 0 20", "person-time in the vaccine arm"),
        ("--cases 3 2", "subjects or person-time"),
        ("--cases 3 2 --person-time 9 9 --paper", "needs subjects"),
        ("--cases 3 2 --subjects 9 9 --threshold 30", "not a percentage"),
        ("--cases 3 2 --subjects 9 9 --borrow-cases 1 2", "--borrow-exposure"),
        ("--cases 3 2 --subjects 9 9 --pooling partial", "--subgroups"),
        ("--subgroups absent.csv", "absent.csv"),
        ("--subgroups a.csv --cases 3 2", "--cases cannot go with --subgroups"),
        ("--adtte a.csv --cases 3 2 --paper", "--cases and --paper cannot go with --adtte"),
        ("--cases 3 2 --subjects 9 9 --from-day 0", "--from-day cannot go without --adtte"),
        ("--cases 3 2 --subjects 9 9 --level 95", "such as 0.95"),
        ("--adtte absent.xpt", "absent.xpt"),
        ("", "--cases"),
    ],
)
def test_bad_input_exits_with_2(cli, options, message):
    result = cli("efficacy", *options.split())

    assert result.status == 2
    assert message in result.err
