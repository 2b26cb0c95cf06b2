import json

import pandas as pd
import pytest

import aestan
from aestan.counts import CountModel, simulate_counts


@pytest.fixture(scope="module")
def rows():
    return simulate_counts(400, seed=1)


@pytest.fixture
def table(rows, tmp_path):
    rows.to_csv(tmp_path / "counts.csv", index=False)
    return tmp_path / "counts.csv"


def test_the_results_are_those_of_the_model(cli, rows, table, tmp_path):
    options = ["--mu", "aec ~ age + vaccine", "--sigma", "~ serious", "--family", "zapig"]

    result = cli("counts", table, *options, "--reference", "vaccine=C", "--out", tmp_path / "out")

    fit = CountModel("aec ~ age + vaccine", "~ serious", family="ZAPIG", reference={"vaccine": "C"}).fit(rows)
    summary, run = (
        pd.read_csv(tmp_path / "out/summary.csv"),
        json.loads((tmp_path / "out/run.json").read_text()),
    )
    columns = ["parameter", "term", "estimate", "se", "lower", "upper"]
    assert result.status == 0
    pd.testing.assert_frame_equal(summary[columns], fit.summary()[columns])
    assert [run[key] for key in ("n", "log_likelihood", "df", "aic", "bic")] == pytest.approx(
        [400, fit.log_likelihood, 8, fit.aic, fit.bic]
    )
    assert "no zeros" in result.err


def test_selection_ranking_and_nuts_combine(cli, table, tmp_path):
    options = [
        "--select",
        "forward",
        "--keep",
        "sex,poly(age, 2)",
        "--rank-families",
        "--method",
        "nuts",
        "--draws",
        300,
    ]

    result = cli(
        "counts",
        table,
        "--mu",
        "aec ~ sex + poly(age, 2) + dose",
        *options,
        "--seed",
        1,
        "--out",
        tmp_path / "out",
    )

    fit = aestan.load(tmp_path / "out/fit.nc")
    assert result.status == 0
    assert (fit.model.mu, fit.method, list(fit.comparisons)) == (
        "aec ~ sex + poly(age, 2)",
        "nuts",
        ["selection", "families"],
    )
    assert len(pd.read_csv(tmp_path / "out/families.csv")) == 28


@pytest.mark.parametrize("layout", ["tidy", "wide", "saved by R"])
def test_every_layout_gives_the_same_fit(cli, rows, table, tmp_path, layout):
    reports = rows.drop(columns="aec").rename_axis("report_id").reset_index()
    events = {f"AE{k}": pd.Series(f"event {k}", rows.index).where(rows["aec"] >= k) for k in range(1, 40)}
    other = tmp_path / "other.csv"
    if layout == "wide":
        reports.assign(**events).to_csv(other, index=False)
    elif layout == "tidy":
        pd.concat(reports.assign(event=event) for event in events.values()).dropna().to_csv(
            other, index=False
        )
    else:
        pd.concat([rows, rows.head(2).assign(sex=None)]).to_csv(other, sep=";", na_rep="NA")

    expected, found = (cli("counts", file, "--mu", "aec ~ age + sex + vaccine") for file in (table, other))

    assert found.status == 0
    assert set(expected.out.splitlines()) <= set(found.out.splitlines())
    assert ("Set aside 2 rows of 402" in found.err) == (layout == "saved by R")


@pytest.mark.parametrize(
    ("download", "n"),
    [("vaers/early_2021/2021VAERSData.zip", "2,946"), ("faers/faers_ascii_2017q2.zip", "100")],
)
def test_raw_downloads_are_counted(cli, shared, download, n):
    result = cli("counts", shared / "data" / download, "--mu", "aec ~ sex")

    assert result.status == 0
    assert f" {n} observations" in result.out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--mu", "aec ~ agee"], "Did you mean 'age'"),
        (["--mu", "aecc ~ age"], "Did you mean 'aec'"),
        (["--mu", "~ age"], "must name the counts"),
        (["--mu", "aec ~ print(age)"], "not a function"),
        (["--mu", "aec ~ 1", "--family", "ZINB"], "Did you mean 'ZINBI'"),
        (["--mu", "aec ~ 1", "--method", "mle"], "'ml' or 'nuts'"),
        (["--mu", "aec ~ 1", "--draws", "500"], "--draws needs --method nuts"),
        (["--mu", "aec ~ sex", "--keep", "sex"], "--keep needs --select"),
        (["--mu", "aec ~ sex", "--criterion", "aic"], "criterion needs select"),
        (["--mu", "aec ~ sex", "--reference", "sex"], "COLUMN=LEVEL"),
        (["--mu", "aec ~ sex", "--select", "sideways"], "direction must be one of"),
    ],
)
def test_bad_input_exits_with_2_and_writes_nothing(cli, table, tmp_path, options, message):
    result = cli("counts", table, *options, "--out", tmp_path / "out")

    assert (result.status, message in result.err) == (2, True)
    assert not (tmp_path / "out/summary.csv").exists()


@pytest.mark.parametrize(
    ("options", "key", "value"),
    [
        ([], "formulas", {"mu": "aec ~ sex", "sigma": "~ 1", "nu": "~ 1"}),
        (["--nu", "~ age"], "df", 5),
        (["--family", "ZISICHEL", "--tau", "~ age"], "df", 6),
        (["--weights", "dose"], "weights", "dose"),
        (["--seed", 7], "seed", 7),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_option_reaches_the_model(cli, table, tmp_path, monkeypatch, options, key, value):
    monkeypatch.setattr("aestan.counts.CountFit.report", lambda self, path, *_: path.write_text(""))

    cli("counts", table, "--mu", "aec ~ sex", *options, "--out", tmp_path / "out")

    assert json.loads((tmp_path / "out/run.json").read_text())[key] == value


def test_the_criterion_changes_what_is_chosen(cli, tmp_path):
    # A difference of about two standard errors.
    pd.DataFrame({"y": [4] * 100 + [5] * 60 + [4] * 40, "g": ["a"] * 100 + ["b"] * 100}).to_csv(
        tmp_path / "t.csv"
    )
    options = ["counts", tmp_path / "t.csv", "--mu", "y ~ g", "--family", "poisson", "--select", "both"]

    assert "log(mu) ~ 1" in cli(*options).out
    assert "log(mu) ~ g" in cli(*options, "--criterion", "AIC").out


def test_reader_options_and_filters_change_what_is_counted(cli, tmp_path):
    tidy = pd.DataFrame({"report_id": [1, 1, 1, 2, 2, 3, 4], "product": "P", "what": list("abcabbb")})
    tidy = tidy.assign(age=[20] * 6 + [5], date=["2021-01-01"] * 5 + ["2022-01-01", "2021-01-01"])
    tidy.to_csv(tmp_path / "tidy.csv", index=False)
    options = ["--column", "event=what", "--exclude", "a", "--min-age", 12, "--end", "2021-12-31"]

    result = cli("counts", tmp_path / "tidy.csv", "--mu", "aec ~ 1", "--family", "PO", *options)

    assert "2 observations" in result.out
    assert "Age below the minimum age of 12: 1." in result.err
    assert "0.405" in result.out  # the log of the mean of 2 and 1


def test_products_can_be_renamed_and_reports_chosen_by_kind(cli, tmp_path):
    tidy = pd.DataFrame({"report_id": range(5), "product": list("PQRPP"), "event": "a"})
    tidy.assign(serious=[1, 1, 1, 0, 1], foreign=[0, 0, 0, 0, 1]).to_csv(tmp_path / "tidy.csv", index=False)
    (tmp_path / "names.csv").write_text("name,product\nR,Q\n")
    options = ["--name-map", tmp_path / "names.csv", "--serious", "--origin", "domestic"]

    result = cli("counts", tmp_path / "tidy.csv", "--mu", "aec ~ product", "--family", "PO", *options)

    assert "3 observations" in result.out
    assert ("product[Q]" in result.out, "product[R]" in result.out) == (True, False)
