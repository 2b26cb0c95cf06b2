import json
import re

import pandas as pd
import pytest
from signal_data import SIDES

import aestan

NO_STAN = ("--prior", "precision=0.1")
COLUMNS = "event,n_target,n_comparator,log_ror,sd,lower,upper,prob_signal,signal,ess,rhat,"


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    path = tmp_path_factory.mktemp("reports") / "reports.csv"
    frame = aestan.simulate_reports(5000, 5000, 30, n_raised=2, seed=1).to_frame()
    frame["event"] = frame["event"].cat.rename_categories({"Simulated raised event 0002": "=1+1"})
    frame.to_csv(path, index=False)
    return path


@pytest.fixture
def signals(cli, reports):
    return lambda *options: cli("signals", reports, "--target", SIDES[0], "--seed", 1, *options)


def test_writes_every_result_and_clears_the_last_runs(signals, tmp_path):
    (tmp_path / "controls.txt").write_text(
        "Event\n" + "".join(f"simulated event {j:04}\n" for j in range(1, 13))
    )
    (tmp_path / "groups.txt").write_text(
        "event;group\nSimulated raised event 0001;A\nSimulated event 0020;B\n"
    )
    extras = (
        "--negative-controls",
        tmp_path / "controls.txt",
        "--groups",
        tmp_path / "groups.txt",
        "--baselines",
    )

    result = signals("--adjust", "age,sex", *extras, "--out", tmp_path)

    assert result.status == 0, result.err
    summary, run = pd.read_csv(tmp_path / "summary.csv"), json.loads((tmp_path / "run.json").read_text())
    assert ",".join(summary).startswith(COLUMNS)
    assert set(summary.event[summary.signal]) >= {"Simulated raised event 0001", "'=1+1"}
    assert run["rule"] in result.out
    assert (run["seed"], len(run["inputs"]), run["diagnostics"]["ok"]) == (1, 3, True)
    assert run["n_target"] == aestan.load(tmp_path / "fit.nc").cohort.n_target
    assert pd.read_csv(tmp_path / "enrichment.csv").set_index("group").enriched.to_dict() == {
        "A": True,
        "B": False,
    }

    assert signals(*NO_STAN, "--out", tmp_path).status == 0
    assert not (tmp_path / "enrichment.csv").exists()
    assert (tmp_path / "groups.txt").exists()


def test_failed_checks_exit_3_and_head_the_report(signals, tmp_path):
    result = signals("--draws", 10, "--prior", "components=2", "--out", tmp_path)

    assert result.status == 3
    assert re.search("CHECKS FAILED after [345] tries", result.out)
    html = (tmp_path / "report.html").read_text()
    assert html.index("CHECKS FAILED") < html.index('class="verdict"')


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--comparator", "SIMULATED-COMPARATR"), "Did you mean 'SIMULATED-COMPARATOR'"),
        (("--min-age", 200), "minimum age"),
        (("--adjust", "agee"), "agee"),
        (("--prior", "component=3"), "Did you mean 'components'"),
        (("--age-bands", "18,old"), "'old'"),
        (("--negative-controls", "absent.csv"), "absent.csv"),
        (("--empirical-null",), "need negative controls"),
    ],
)
def test_bad_input_exits_2_and_leaves_earlier_results(signals, tmp_path, options, message):
    (tmp_path / "earlier.csv").write_text("earlier")

    result = signals(*options, "--out", tmp_path)

    assert result.status == 2
    assert message in result.err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.parametrize("failure", [OSError(28, "No space left on device"), KeyboardInterrupt()], ids=repr)
def test_a_failure_while_writing_leaves_earlier_results(signals, tmp_path, monkeypatch, failure):
    signals(*NO_STAN, "--out", tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}

    def fail(*arguments):
        raise failure

    monkeypatch.setattr("aestan.core.fit.write_record", fail)
    result = signals(*NO_STAN, "--min-age", 40, "--out", tmp_path)

    assert result.status not in (0, 2, 3)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_an_empty_cmdstan_folder_spoils_only_what_needs_stan(signals, cli, tmp_path, monkeypatch):
    monkeypatch.setenv("CMDSTAN", str(tmp_path))

    for result in (signals(), cli("doctor")):
        assert result.status == 1
        assert "holds no built CmdStan" in result.err
        assert "unset it" in result.err
    assert signals(*NO_STAN).status == 0


def test_the_papers_command_on_real_reports(cli, shared, tmp_path):
    flu = [part for name in ("FLU3", "FLU4", "FLUN3", "FLUN4") for part in ("--comparator", name)]
    options = ("--target", "COVID19", *flu, "--min-age", 18, "--adjust", "age,sex", "--seed", 1, "--paper")

    result = cli("signals", shared / "data/reports/vaers_us_2019_2021.csv.gz", *options, "--out", tmp_path)

    run = json.loads((tmp_path / "run.json").read_text())
    assert (result.status, run["n_target"], run["n_comparator"], run["n_events"]) == (0, 38_128, 5_862, 483)


def test_demo_finds_the_raised_events_and_ends_with_the_report(cli, tmp_path):
    result = cli("demo", "--out", tmp_path)

    summary = pd.read_csv(tmp_path / "summary.csv")
    assert result.status == 0
    assert result.out.splitlines()[-1] == str(tmp_path / "report.html")
    assert summary.signal[summary.event.str.contains("raised")].all()
    assert summary.signal.sum() <= 20
