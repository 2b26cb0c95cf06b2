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


def read(signals, folder, *options):
    result = signals(*NO_STAN, *options, "--out", folder)
    assert result.status == 0, result.err
    return pd.read_csv(folder / "summary.csv").set_index("event").sort_index(), json.loads(
        (folder / "run.json").read_text()
    )


@pytest.mark.parametrize(
    "options",
    [
        ("--ror", 1000),
        ("--times-median", 1000),
        ("--min-cases", 5000),
        ("--ror", 10, "--probability", 0.99999),
    ],
)
def test_each_part_of_the_rule_can_withhold_every_signal(signals, tmp_path, options):
    summary, run = read(signals, tmp_path, *options)

    assert not summary.signal.any()
    assert str(options[-1]) in run["rule"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (
            (),
            "strata of age (bands from 0.25, 0.5, 1, 2, 5, 12, 18, 30, 50, 65) and sex. Adjusted for the other",
        ),
        (("--adjust", "none"), "No strata."),
        (("--adjust", "sex", "--no-companions", "--continuous", "age"), "strata of sex. Adjusted for age."),
        (("--sex", "M", "--max-age", 29), "Only patients who are male and ages up to 29"),
    ],
)
def test_every_output_says_what_was_compared(signals, tmp_path, options, words):
    summary, run = read(signals, tmp_path, *options)

    for text in (summary.scope.iloc[0], run["scope"], (tmp_path / "report.html").read_text("utf-8")):
        assert words in text


def test_rare_events_are_set_aside_and_the_own_mixture_has_no_typical_ror(signals, tmp_path):
    summary, run = read(signals, tmp_path, "--min-reports", 200, "--own-mixture")

    assert (summary.n_target + summary.n_comparator).min() >= 200
    assert f"Set aside {30 - len(summary)} events" in " ".join(run["notes"])
    assert aestan.load(tmp_path / "fit.nc").typical is None


def test_fewer_controls_to_exceed_lower_the_bar_and_secondary_classes_are_read(signals, tmp_path):
    (tmp_path / "controls.txt").write_text(
        "event\n" + "".join(f"Simulated event {j:04}\n" for j in range(1, 13))
    )
    line = "1$1$1$1$Simulated event 0020$HLT$HLGT${}$X$$1${}$\n"
    (tmp_path / "mdhier.asc").write_text(line.format("First", "Y") + line.format("Second", "N"))
    options = ("--negative-controls", tmp_path / "controls.txt", "--groups", tmp_path / "mdhier.asc")

    strict, _ = read(signals, tmp_path / "strict", *options)
    lax, _ = read(signals, tmp_path / "lax", *options, "--controls-exceeded", 1, "--all-classes")

    assert lax.signal.sum() > strict.signal.sum()
    assert [len(pd.read_csv(tmp_path / name / "enrichment.csv")) for name in ("strict", "lax")] == [1, 2]


def test_the_page_names_no_report_and_no_cases_leaves_them_out_of_every_file(cli, reports, tmp_path):
    frame = pd.read_csv(reports)
    frame.assign(report_id="PRIVATE-" + frame.report_id.astype(str)).to_csv(
        tmp_path / "private.csv", index=False
    )
    command = ("signals", tmp_path / "private.csv", "--target", SIDES[0], *NO_STAN, "--out", tmp_path / "out")

    cli(*command)
    naming = {path.name for path in (tmp_path / "out").iterdir() if b"PRIVATE-" in path.read_bytes()}
    assert naming - {"fit.nc"} == {"cases.csv"}

    cli(*command, "--no-cases")
    assert not [path for path in (tmp_path / "out").iterdir() if b"PRIVATE-" in path.read_bytes()]
    assert aestan.load(tmp_path / "out/fit.nc").cohort.case_series is None


def test_target_start_drops_only_the_targets_earlier_reports(cli, reports, tmp_path):
    frame = pd.read_csv(reports)
    frame.assign(date=frame.report_id.mod(2).map({0: "2020-01-05", 1: "2020-03-05"})).to_csv(
        tmp_path / "dated.csv", index=False
    )
    sides = frame.query("report_id % 2 == 1 or product != @SIDES[0]").groupby("product").report_id.nunique()

    result = cli(
        "signals", tmp_path / "dated.csv", "--target", SIDES[0], "--target-start", "2020-02-01", *NO_STAN
    )

    assert f"{sides[SIDES[0]]:,} target against {sides[SIDES[1]]:,} comparator" in result.out


def test_failed_checks_exit_3_and_head_the_report(signals, tmp_path):
    result = signals("--draws", 10, "--own-mixture", "--prior", "components=2", "--out", tmp_path)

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
        (("--age-bands", "18,old"), "'18,old'"),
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
