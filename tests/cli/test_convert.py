import pandas as pd
import pyarrow.parquet as pq
import pytest

from aestan import read_reports, read_vaers
from aestan.data import export

TABLES = {
    "DATA": "VAERS_ID,RECVDATE,AGE_YRS,SEX,DIED,ORDER\n01,01/02/2021,30,F,,1\n01,03/02/2021,,F,Y,2\n"
    "02,01/02/2021,,M,,1\n03,01/02/2021,5,M,,1\n",
    "VAX": "VAERS_ID,VAX_TYPE,VAX_MANU,ORDER\n01,A,ONE,1\n01,B,TWO,1\n02,B,TWO,1\n03,B,TWO,1\n",
    "SYMPTOMS": "VAERS_ID,SYMPTOM1,SYMPTOM2,ORDER\n01,Rash,=1+1,1\n01,Itch,,2\n02,NA,,1\n",
}


@pytest.fixture
def downloads(tmp_path):
    (tmp_path / "raw").mkdir()
    for name, text in TABLES.items():
        (tmp_path / "raw" / f"2021VAERS{name}.csv").write_text(text)
    return tmp_path / "raw"


@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz", "t.tsv", "t.parquet"])
def test_a_converted_table_reads_as_the_downloads_do(cli, downloads, tmp_path, monkeypatch, name):
    monkeypatch.setattr(export, "_CHUNK_REPORTS", 1)

    result = cli("convert", downloads, "--out", tmp_path / name)

    assert result.status == 0
    assert "2 reports, 2 products, 4 events, 7 rows" in result.out
    assert "Dropped 1 report: no event recorded" in result.err
    again, raw = read_reports(tmp_path / name).to_frame(), read_vaers(downloads).to_frame()
    pd.testing.assert_frame_equal(again.astype("str"), raw.astype("str"))


def test_csv_is_plain_and_safe_in_a_spreadsheet(cli, downloads, tmp_path):
    cli("convert", downloads, "--out", tmp_path / "t.csv")

    table = pd.read_csv(tmp_path / "t.csv", dtype=str)

    assert list(table.columns[:5]) == ["report_id", "product", "event", "age", "sex"]
    assert table.loc[0, ["event", "date", "died"]].tolist() == ["'=1+1", "2021-01-02", "True"]


def test_parquet_keeps_the_attrition_until_it_is_edited(cli, downloads, tmp_path):
    path = tmp_path / "t.parquet"
    cli("convert", downloads, "--out", path)
    assert list(read_reports(path).attrition["remaining"]) == [3, 2]

    table, footer = pq.read_table(path), pq.read_metadata(path).metadata
    edited = table.set_column(2, "event", [["Edited"] * len(table)])
    pq.write_table(edited.replace_schema_metadata({k: v for k, v in footer.items() if b"aestan" in k}), path)

    assert list(read_reports(path).events) == ["Edited"]


def test_reader_options(cli, downloads, tmp_path):
    (tmp_path / "pool.csv").write_text("event,group\nrash,Skin\nitch,Skin\n")
    options = ["--primary-only", "--by-manufacturer", "--exclude", "na", "--pool", tmp_path / "pool.csv"]

    result = cli("convert", downloads, "--out", tmp_path / "t.parquet", *options)

    table = pd.read_parquet(tmp_path / "t.parquet")
    assert (set(table["product"]), set(table["event"])) == ({"A/ONE", "B/TWO"}, {"=1+1", "Skin"})
    assert not table["died"].any()
    assert "no row for 1 report" in result.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["raw", "--out", "t.xlsx"], "must end in"),
        (["absent.zip", "--out", "t.csv"], "absent.zip not found"),
        (["own.csv", "--out", "own.csv"], "is an input"),
        (["raw", "--out", "raw/2021VAERSDATA.csv"], "named like a VAERS download"),
        (["raw", "own.csv", "--out", "t.csv"], "cannot be read together"),
        (["raw", "--role", "PS", "--out", "t.csv"], "FAERS only"),
        (["own.csv", "--column", "event", "--out", "t.csv"], "ROLE=NAME"),
        (["own.csv", "--out", "t.csv"], "no column 'event'"),
    ],
)
def test_bad_input(cli, downloads, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own.csv").write_text("report_id,product,what\n1,A,x\n")

    result = cli("convert", *arguments)

    assert (result.status, message in result.err) == (2, True)
    assert not (tmp_path / "t.csv").exists()
