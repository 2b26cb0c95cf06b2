"""The user's files survive ``--out``, and results survive the terminal."""

import json
import os
import subprocess
import sys

import pytest

import aestan

EFFICACY = ("efficacy", "--cases", 8, 162, "--person-time", 2214, 2222)
DESIGN = ("design", "--look", 32, "--look", 62, "--alpha", 0.025)
TABLE = "subgroup,cases_vaccine,cases_control,person_time_vaccine,person_time_control\n{},3,20,100,100\nB,5,30,90,90\n"
MAIN = [sys.executable, "-c", "from aestan.cli.app import main; main()"]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def forbid_fitting(monkeypatch):
    return lambda: monkeypatch.setattr(
        aestan.EfficacyModel, "fit", lambda *_, **__: pytest.fail("It was fitted.")
    )


@pytest.mark.parametrize("name", ["summary.csv", "intervals.csv", "report.html", "run.json", "fit.nc"])
@pytest.mark.parametrize("earlier_run", [False, True], ids=["own", "annotated"])
def test_a_users_file_is_refused_before_the_fit(cli, tmp_path, forbid_fitting, name, earlier_run):
    if earlier_run:
        assert cli(*EFFICACY, "--out", tmp_path).status == 0
    with (tmp_path / name).open("a") as file:
        file.write(" ")
    before = contents(tmp_path)
    forbid_fitting()

    result = cli(*EFFICACY, "--out", tmp_path)

    assert result.status == 2 and str(tmp_path / name) in result.err
    assert ("changed since" in result.err) == earlier_run
    assert contents(tmp_path) == before


def test_an_earlier_run_is_removed_only_if_unchanged(cli, tmp_path):
    (tmp_path / "cases.csv").write_text("mine")
    cli(*EFFICACY, "--out", tmp_path)
    written = (tmp_path / "intervals.csv").read_bytes()
    (tmp_path / "intervals.csv").write_bytes(written + b"seen by AB\n")

    assert "intervals.csv (changed" in cli(*DESIGN, "--out", tmp_path).err
    (tmp_path / "intervals.csv").write_bytes(written)
    assert cli(*DESIGN, "--out", tmp_path).status == 0
    assert not (tmp_path / "intervals.csv").exists()
    assert (tmp_path / "cases.csv").read_text() == "mine"


@pytest.mark.parametrize(("edited", "status"), [(None, 0), ("summary.csv", 2), ("report.html", 2)])
def test_a_run_with_no_checksums_is_judged_by_its_times(cli, tmp_path, edited, status):
    run = {"versions": {"aestan": "0.2.0"}, "files": ["report.html", "summary.csv"]}
    for second, name in enumerate(["summary.csv", "report.html", "run.json"]):
        (tmp_path / name).write_text(json.dumps(run))
        os.utime(tmp_path / name, (0, 9 if name == edited else second))

    assert cli(*EFFICACY, "--out", tmp_path).status == status


def test_a_folder_that_cannot_be_made_is_refused_before_the_fit(cli, tmp_path, forbid_fitting):
    (tmp_path / "file").touch()
    forbid_fitting()

    result = cli(*EFFICACY, "--out", tmp_path / "file" / "out")

    assert result.status == 2 and "is not a folder" in result.err


def test_a_closed_pipe_does_not_cost_the_files(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)

    result = subprocess.run(
        [*MAIN, *map(str, EFFICACY), "--out", tmp_path],
        stdout=writer,
        stderr=writer,
        env=os.environ | {"PYTHONUNBUFFERED": "1"},
    )

    os.close(writer)
    assert result.returncode == 0 and (tmp_path / "summary.csv").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="needs file names that are any bytes")
def test_inputs_are_named_without_their_folder_whatever_their_bytes(cli, tmp_path):
    table = tmp_path / "private-folder" / os.fsdecode(b"caf\xe9.csv")
    table.parent.mkdir()
    table.write_bytes(TABLE.format("Łódź").encode("cp1250"))

    result = cli("efficacy", "--subgroups", table, "--encoding", "cp1250", "--out", tmp_path / "out")

    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert result.status == 0, result.err
    assert "Łódź" in page and "caf" in page and "private-folder" not in page


def test_of_a_folder_only_the_files_that_were_read_are_listed(cli, tmp_path):
    ids = range(1, 41)
    files = {
        "DATA": ["VAERS_ID,RECVDATE,AGE_YRS,SEX", *(f"{n},01/02/2020,30,F" for n in ids)],
        "VAX": ["VAERS_ID,VAX_TYPE", *(f"{n},V{n % 2}" for n in ids)],
        "SYMPTOMS": ["VAERS_ID,SYMPTOM1", *(f"{n},E{n % 3}" for n in ids)],
    }
    for name, lines in files.items():
        (tmp_path / f"2020VAERS{name}.csv").write_text("\n".join(lines) + "\n")
    (tmp_path / "biopsy.pdf").touch()

    for _ in range(2):
        result = cli("screen", tmp_path, "--out", tmp_path / "results")
        assert result.status == 0, result.err

    inputs = json.loads((tmp_path / "results/run.json").read_text())["inputs"]
    assert {each["path"] for each in inputs} == {str(tmp_path / f"2020VAERS{name}.csv") for name in files}


@pytest.mark.parametrize("encoding", [(), ("--encoding", "utf-8")], ids=["recognised", "named"])
def test_every_file_that_is_read_is_listed(cli, tmp_path, encoding):
    files = [tmp_path / "adsl.csv", tmp_path / "adae.csv"]
    for table, file in zip(aestan.simulate_trial(subjects=20, terms=4, seed=1), files, strict=True):
        table.to_csv(file, index=False)

    cli("safety", *files, *encoding, "--seed", 1, "--out", tmp_path / "out")

    inputs = json.loads((tmp_path / "out/run.json").read_text())["inputs"]
    assert [each["path"] for each in inputs] == [str(file) for file in files]


def test_doctor_explains_a_system_without_posix(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("AESTAN_CACHE", str(tmp_path / "App Data"))
    monkeypatch.delattr(os, "getuid")

    result = cli("doctor")

    assert result.status == 0 and "WSL" in result.out
