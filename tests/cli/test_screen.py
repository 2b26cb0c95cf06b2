import json
import os
import subprocess
import sys

import pandas as pd
import pytest

ROWS = "1,A,x\n1,A,y\n1,A,z\n1,A,=1+1\n2,A,y\n3,B,x\n4,B,y\n5,B,y\n6,B,y\n"


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "reports.csv"
    path.write_text(f"report_id,product,event\n{ROWS}")
    return path


@pytest.fixture
def no_cmdstan(tmp_path, monkeypatch):
    (tmp_path / "empty").mkdir()
    monkeypatch.setenv("CMDSTAN", str(tmp_path / "empty"))


def test_writes_every_measure_without_a_compiler(cli, table, tmp_path, no_cmdstan):
    result = cli("screen", table, "--no-model", "--out", tmp_path / "out")

    assert result.status == 0
    summary = pd.read_csv(tmp_path / "out/summary.csv").set_index(["product", "event"])
    limits = {f"{name}{end}" for name in ("prr", "ror", "ic", "ebgm") for end in ("", "_lower", "_upper")}
    assert {"n", "expected", *limits} <= set(summary)
    assert summary.loc[("A", "y"), "prr"] == pytest.approx(4 / 3)
    assert ("A", "'=1+1") in summary.index
    run = json.loads((tmp_path / "out/run.json").read_text())
    assert (run["n_reports"], run["n_pairs"]) == (6, 6)
    assert run["files"] == ["attrition.csv", "products.csv", "report.html", "summary.csv"]
    for place in (result.err, (tmp_path / "out/report.html").read_text("utf-8"), " ".join(run["notes"])):
        assert "Too few pairs" in place


def test_options_reach_the_screen(cli, table):
    result = cli("screen", table, "--no-model", "--product", "a", "--exclude", "z")

    assert "6 reports, 3 product-event pairs" in result.out
    assert result.err.count("Excluded z") == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--adjust", "age"], "age"),
        (["--product", "C"], "'C'"),
        (["--workers", 2, "--no-model"], "--no-model"),
    ],
)
def test_bad_options_exit_with_2(cli, table, options, message):
    result = cli("screen", table, *options)

    assert result.status == 2
    assert message in result.err


def test_age_bands_set_the_strata(cli, table, tmp_path):
    frame = pd.read_csv(table)
    frame.assign(age=frame.report_id.isin([1, 3]) * 10 + 35).to_csv(table, index=False)

    cli("screen", table, "--adjust", "age", "--age-bands", "40", "--no-model", "--out", tmp_path / "out")

    # x is in both older reports, of which A has one. The usual bands, one stratum here, would give 2 x 2 / 6.
    summary = pd.read_csv(tmp_path / "out/summary.csv").set_index(["product", "event"])
    assert summary.loc[("A", "x"), "expected"] == pytest.approx(1 * 2 / 2)


def test_a_name_that_the_terminal_cannot_show_is_escaped(table):
    table.write_text(table.read_text().replace(",y", ",Guillain-Barré"), "utf-8")
    command = [sys.executable, "-c", "from aestan.cli.app import main; main()", "screen", table, "--no-model"]

    result = subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": "ascii"}, capture_output=True)

    assert result.returncode == 0
    assert rb"Guillain-Barr\xe9" in result.stdout


def test_one_product_is_refused(cli, table, tmp_path):
    table.write_text(table.read_text().replace("B", "A"))

    result = cli("screen", table, "--out", tmp_path / "out")

    assert result.status == 2
    assert "more than one product" in result.err
    assert not (tmp_path / "out").exists()


def test_the_model_without_a_toolchain_is_one_error(cli, table, no_cmdstan):
    result = cli("screen", table, "--model")

    assert result.status == 1
    assert result.err.count("Error:") == 1
    assert "CMDSTAN" in result.err


def test_failed_checks_exit_with_3_and_keep_the_classical_measures(cli, table, tmp_path, monkeypatch):
    monkeypatch.setattr("aestan.signals.mixture.posterior._DIVERGENT_SHARE", -1)

    result = cli("screen", table, "--draws", 10, "--seed", 1, "--out", tmp_path / "out")

    assert result.status == 3
    summary = pd.read_csv(tmp_path / "out/summary.csv")
    assert (summary.model_status == "checks failed").all()
    assert summary["ebgm"].notna().all()


def test_filters_choose_the_reports_and_are_named_in_every_output(cli, table, tmp_path):
    frame = pd.read_csv(table)
    frame.assign(date="2020-0" + frame.report_id.astype(str) + "-01", serious=frame.report_id != 4).to_csv(
        table, index=False
    )
    options = ("--start", "2020-02-01", "--end", "2020-05-31", "--serious", "--prior", "precision=1")

    result = cli("screen", table, *options, "--workers", 2, "--out", tmp_path / "out")

    assert "3 reports, 3 product-event pairs" in result.out
    for text in (
        result.out,
        *(
            (tmp_path / "out" / name).read_text("utf-8")
            for name in ("report.html", "run.json", "products.csv")
        ),
    ):
        assert "Only serious reports, reports from 2020-02-01 and what was known by 2020-05-31" in text
