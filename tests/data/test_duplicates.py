import pandas as pd
import pytest
from report_files import quarter

from aestan import read_faers, read_reports

HEADER = "primaryid$caseid$caseversion$fda_dt$age$age_cod$sex$reporter_country$event_dt"
STORY = {
    "received": 20200110,
    "age": 34,
    "sex": "F",
    "country": "US",
    "day": 20190804,
    "drugs": "Abc",
    "events": "xyz",
}
LONG = {"drugs": "ABCDEFGHIJ", "events": "qrstuvwxyz"}


def write(folder, *changes):
    """Write a case for each change to one story. A drug in lower case is concomitant."""
    cases = dict(enumerate((STORY | change for change in changes), 1))
    demo = [
        "{0}1${0}$1${received}${age}$YR${sex}${country}${day}".format(n, **case) for n, case in cases.items()
    ]
    drugs = [
        f"{n}1${'SS' if d.isupper() else 'C'}${d.upper()}" for n, case in cases.items() for d in case["drugs"]
    ]
    return quarter(
        folder,
        "20Q1",
        demo,
        HEADER,
        DRUG=["primaryid$role_cod$drugname", *drugs],
        REAC=["primaryid$pt", *(f"{n}1${term}" for n, case in cases.items() for term in case["events"])],
        OUTC=["primaryid$outc_cod", *(f"{n}1$DE" for n, case in cases.items() if case.get("died"))],
    )


@pytest.mark.parametrize(
    ("both", "second", "size"),
    [
        ({}, {}, 1),
        ({}, {"drugs": "cBa", "events": "ZYXx"}, 1),
        *(
            ({}, {name: value}, 2)
            for name, value in {"age": 35, "sex": "M", "country": "GB", "day": 20190805}.items()
        ),
        ({}, {"age": ""}, 2),
        ({}, {"drugs": "Abd"}, 2),
        ({}, {"events": "wxyz"}, 2),
        ({"drugs": "A"}, {}, 2),
        ({"day": 201908}, {}, 2),
        ({"day": "", "events": "wxyz"}, {}, 1),
        ({"age": "", "events": "wxyz"}, {}, 1),
        (LONG | {"age": "", "day": ""}, {}, 2),
        (LONG, {"drugs": "ABCDEFGHIK", "events": "rstuvwxyz"}, 1),
        (LONG, {"events": "opstuvwxyz"}, 2),
        (LONG | {"day": ""}, {"events": "rstuvwxyz"}, 2),
    ],
)
def test_only_detailed_reports_that_agree_count_once(tmp_path, both, second, size):
    reports = read_faers(write(tmp_path, both, both | second))

    assert (len(reports), len(reports.duplicates), reports.attrition["dropped"].sum()) == (
        size,
        2 - size,
        2 - size,
    )


def test_a_copy_adds_its_suspect_and_outcome_from_its_own_date(tmp_path):
    reports = read_faers(write(tmp_path, {"received": 20200301, "drugs": "aBc", "died": True}, {}))

    now, then = (
        own.to_frame()[["report_id", "product", "died"]].drop_duplicates()
        for own in (reports, reports.as_of("2020-02-01"))
    )

    assert now.to_numpy().tolist() == [["21", "A", True], ["21", "B", True]]
    assert then.to_numpy().tolist() == [["21", "A", False]]


def test_convert_lists_duplicates_and_an_option_keeps_them(tmp_path, cli):
    path, out, listing = write(tmp_path, {}, {}), tmp_path / "out.parquet", tmp_path / "copies.csv"

    cli("convert", path, "--out", out, "--list-duplicates", listing)

    assert pd.read_csv(listing).to_dict("records") == [{"report_id": 21, "case_id": 2, "counted_as": 11}]
    assert list(read_reports(out).duplicates["counted_as"]) == ["11"]
    assert "would be replaced" in cli("convert", path, "--out", out, "--list-duplicates", listing).err
    assert cli("convert", path, "--out", out, "--keep-duplicates").out.startswith("2 reports")


def test_the_real_patient_with_forty_drugs_counts_once(shared):
    reports = read_faers(shared / "data/faers/faers_2020q3_first10000.zip")

    assert list(reports.duplicates.query("counted_as == '107422861'")["case_id"]) == [10755933, 10958735]
    assert len(reports) == 934 - len(reports.duplicates) == 925


def test_a_tables_copies_are_counted_and_dropped_on_request(tmp_path, cli):
    story = {"age": 34, "Event Date": "08/04/2019", "product": "A;B", "event": "x;y;z"}
    frame = pd.DataFrame(
        {"report_id": [1, 2, 3], "date": ["2020-02-01", "2020-01-01", "2020-01-01"], **story}
    )
    frame.assign(age=[34, 34, 35]).to_csv(tmp_path / "table.csv", index=False)
    command = ["convert", tmp_path / "table.csv", "--list-separator", ";", "--out", tmp_path / "out.parquet"]

    assert "1 report may repeat an earlier one" in cli(*command).err
    assert cli(*command, "--drop-duplicates").out.startswith("2 reports")
    assert read_reports(tmp_path / "out.parquet").duplicates.to_numpy().tolist() == [["1", "2"]]
