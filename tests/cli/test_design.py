import json

import pandas as pd
import pytest

from aestan import EfficacyPrior, SequentialDesign

PFIZER = "design --look 32 --look 62 --look 92 --look 120 --look 164 --threshold 0.995 --alpha 0.025"


def test_boundaries_and_error_are_written(cli, tmp_path):
    command = "design --look 20 --look 40 --threshold 0.995 --threshold 0.975"

    result = cli(*command.split(), "--out", tmp_path)

    summary = pd.read_csv(tmp_path / "summary.csv")
    assert result.status == 0
    assert summary[["cases", "success_max"]].to_numpy().tolist() == [[20, 2], [40, 10]]
    assert summary.futility_min.isna().all()
    assert json.loads((tmp_path / "run.json").read_text())["type_one_error"] == pytest.approx(
        0.0263, abs=5e-5
    )
    assert "0.0263" in result.out and "0.0263" in (tmp_path / "report.html").read_text()


def test_futility_an_interim_and_a_size_together(cli, tmp_path):
    options = "--futility 0.05 --futility-look 32 --futility-look 92 --cases 4 90 --power 0.9 --true-ve 0.6"

    result = cli(*f"{PFIZER} {options} --attack-rate 0.0065".split(), "--out", tmp_path)

    run = json.loads((tmp_path / "run.json").read_text())
    assert result.status == 0
    assert pd.read_csv(tmp_path / "summary.csv").futility_min.fillna(0).tolist() == [15, 0, 35, 0, 0]
    assert run["thresholds"][-1] == 0.986
    assert run["binding_type_one_error"] < run["type_one_error"]
    assert (run["interim"]["look"], run["interim"]["decision"]) == (92, "success")
    assert run["size"]["power"] >= 0.9
    assert pd.read_csv(tmp_path / "resized.csv").cases.iloc[-1] == run["size"]["cases"]
    assert result.out.startswith(
        "The trial has met its rule for success. 4 vaccine and 90 control cases: success"
    )


def test_the_design_written_is_the_resized_one(cli, tmp_path):
    command = "design --look 50 --look 100 --look 150 --power 0.9 --true-ve 0.6"

    result = cli(*command.split(), "--out", tmp_path)

    assert pd.read_csv(tmp_path / "summary.csv").cases.tolist() == [56, 113, 169]
    assert pd.read_csv(tmp_path / "operating.csv", index_col="ve").power[0.6] >= 0.9
    assert json.loads((tmp_path / "run.json").read_text())["looks"] == [56, 113, 169]
    assert "looks at 56, 113, 169 cases" in result.out and "150" not in result.out


def test_spending_at_the_count_and_exposure_reached(cli, tmp_path):
    command = "design --look 60 --look 120 --look 164 --spending obrien-fleming --alpha 0.02 --null-ve 0.2 --ratio 2"
    options = "--cases 40 75 --at-look 120 --person-time 210 100 --borrow-cases 8 162 --borrow-exposure 1 1"

    result = cli(*f"{command} {options}".split(), "--out", tmp_path)

    prior = EfficacyPrior().borrow((8, 162), person_time=(1, 1))
    as_run = SequentialDesign(
        [60, 115, 164], ratio=2.1, null_ve=0.2, prior=prior, alpha=0.02, spending="obrien-fleming"
    )
    first = result.out.splitlines()[0]
    assert "40 vaccine and 75 control cases: success" in first and "posterior weight is" in first
    assert pd.read_csv(tmp_path / "summary.csv").threshold.tolist() == as_run.look_thresholds.tolist()
    assert json.loads((tmp_path / "run.json").read_text())["spending"] == "obrien-fleming"


def test_dropout_adds_subjects(cli, tmp_path):
    command = "design --look 100 --power 0.9 --true-ve 0.75 --attack-rate 0.01 --dropout 0.2"

    cli(*command.split(), "--out", tmp_path)

    size = json.loads((tmp_path / "run.json").read_text())["size"]
    assert size["subjects_control"] == pytest.approx(size["cases"] / (0.01 * 1.25 * 0.8), abs=1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--look 40 --look 20", "must rise"),
        ("--look 40 --null-ve 30", "not a percentage"),
        ("--look 40 --power 0.9", "--true-ve"),
        ("--look 40 --attack-rate 0.01", "--power"),
        ("--look 40 --person-time 1 2", "--cases"),
    ],
)
def test_bad_input_exits_with_2(cli, options, message):
    result = cli("design", *options.split())

    assert result.status == 2
    assert message in result.err
