"""The options that every command on reports shares."""

import pandas as pd
import pytest

ROWS = [
    (1, "A", "Clot;Low platelets", 20, "M", "2020-01-01", "Y", "N"),
    (2, "A", "Clot", 40, "F", "2020-02-01", "N", "N"),
    (3, "B", "Clot", 30, "F", "2020-03-01", "Y", "Y"),
    (4, "B;C", "Low platelets", 70, "M", "2020-04-01", "N", "N"),
    (5, "D", "Rash", 50, "F", "2020-01-01", "N", "N"),
]


@pytest.fixture
def screened(cli, tmp_path, monkeypatch):
    """Return the reports of each pair, and the text of the page."""
    monkeypatch.chdir(tmp_path)
    columns = ["report_id", "product", "event", "age", "sex", "date", "serious", "foreign"]
    pd.DataFrame(ROWS, columns=columns).to_csv("reports.csv", index=False)

    def call(*options):
        result = cli(
            "screen",
            "reports.csv",
            "--list-separator",
            ";",
            "--no-model",
            "--adjust",
            "none",
            "--out",
            "out",
            *options,
        )
        assert result.status == 0, result.err
        pairs = pd.read_csv("out/summary.csv")
        return set(pairs["product"] + " " + pairs["event"]), (tmp_path / "out/report.html").read_text("utf-8")

    return call


def test_filters_choose_the_reports_and_are_named(screened):
    pairs, page = screened("--max-age", 50, "--not-serious", "--origin", "domestic")

    assert pairs == {"A Clot", "D Rash"}
    assert "ages up to 50, reports that are not serious and domestic reports" in page


def test_renaming_dropping_and_defining(screened, tmp_path):
    (tmp_path / "names.csv").write_text("name,product\nD,A\n")
    (tmp_path / "pool.csv").write_text("event,group,part\nClot,TTS,1\nLow platelets,TTS,2\n")
    (tmp_path / "codes.csv").write_text("column,value,term\nsex,M,F\n")
    files = ["--name-map", "names.csv", "--pool", "pool.csv", "--value-map", "codes.csv"]

    pairs, page = screened(*files, "--drop-product", "C", "--sex", "F")

    assert pairs == {"A Clot", "A Low platelets", "A Rash", "A TTS", "B Clot"}
    assert "reports that do not name C" in page
