"""The agencies' exports, lists in cells, and coded values. The files in fixtures/cases are invented."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from aestan import InputError, read_reports
from aestan.data.export import write_tidy

CASES = Path(__file__).parents[1] / "fixtures" / "cases"
OWN_NAMES = ["report_id", "product", "event"]


def cases_and_ror(reports, product, event):
    exposed = reports.product_matrix @ (reports.products.str.lower() == product.lower()) > 0
    case = reports.event_matrix @ (reports.events.str.lower() == event.lower()) > 0
    a, b, c, d = (np.sum(x & y) for x in (exposed, ~exposed) for y in (case, ~case))
    return a, a * d / (b * c) if b * c else None


@pytest.mark.parametrize(
    ("name", "size", "product", "event", "expected"),
    [
        ("product_lists.csv", 9, "Alphazol", "Rash", (4, 12)),
        ("event_lists.csv", 8, "Alphazol", "Hepatitis", (4, None)),
        ("eudravigilance.csv", 4, "ALPHAZOL", "Rash", (3, None)),
        *(
            (name, 120, "VAXA", "Syncope", (21, 3.5))
            for name in ("openfda_coded.csv", "wonder.txt", "windows_1252.csv", "utf16.txt")
        ),
        ("shift_jis.csv", 120, "ワクチンＡ", "失神", (21, 3.5)),
    ],
)
def test_exports_are_read_as_downloaded(name, size, product, event, expected):
    reports = read_reports(CASES / name)

    assert len(reports) == size
    assert cases_and_ror(reports, product, event) == pytest.approx(expected, abs=0.01)


def test_the_real_dashboard(shared):
    reports = read_reports(shared / "data/exports/faers_dashboard.csv")

    assert (len(reports), reports.event_matrix.nnz) == (824, 3541)
    assert reports.product_matrix[:, [reports.products.get_loc("Phenytoin")]].sum() == 56
    assert (reports.table["age"][0], reports.table["age"].isna().sum()) == (58, 152)
    assert reports.table["died"].all()


def test_the_real_line_listing_and_its_tidy_copy(shared, tmp_path):
    path = shared / "data/exports/eudravigilance_line_listing.csv"
    write_tidy(read_reports(path), tmp_path / "tidy.csv")
    reactions = pd.read_csv(path).iloc[:, 10]

    for reports in map(read_reports, (path, tmp_path / "tidy.csv")):
        assert (len(reports), reports.event_matrix.nnz) == (175, 383)
        assert cases_and_ror(reports, "EPCORITAMAB", "Cytokine release syndrome")[0] == 39
        assert reports.table["died"].sum() == reactions.str.contains("Results in Death|Fatal").sum()
        assert reports.table["serious"].sum() == reactions.str.contains(r"\w\)").sum()


def test_line_listing_items():
    frame = pd.read_csv(CASES / "eudravigilance.csv")
    frame.iloc[0, 1] = "Infection (viral) (2d - Fatal - Results in Death, Disabling)"
    frame.iloc[0, 2] = (
        "HERBAL TEA (I - n/a - Unknown - [n/a - n/a - n/a]),\nX [FDG [18F]] (S - a - b - [n/a])"
    )
    first = read_reports(frame).to_frame().query("report_id == 'EU-1'")

    assert list(first["product"]) == ["FDG [18F]", "HERBAL TEA"]
    assert set(first["event"]) == {"Infection (viral)"}
    assert first["died"].all()
    frame.iloc[1, 1] = "Rash"
    with pytest.raises(InputError, match=r"row 2, column 'Reaction List.*not in this export's form"):
        read_reports(frame)


def test_dashboard_codes_match_exactly_or_are_listed_and_can_be_mapped():
    frame = pd.read_csv(CASES / "event_lists.csv")[:4].assign(
        **{
            "Suspect Product Active Ingredients": ["A", "-", "A", "B"],
            "Suspect Product Names": "Brand",
            "Patient Age": ["18 MTH", "Not Specified", "40", "3 Lustra"],
            "Outcomes": ["Hospitalized;Died", "Non-Serious", "Disabled;Not died", "Deceased"],
            "Country where Event occurred": ["US", "JP", "Not Specified", "NA"],
        }
    )
    plain = read_reports(frame)
    mapped = read_reports(frame, value_map={"outcomes": {"deceased": "Died", "Not died": "Other Outcomes"}})

    assert list(plain.products) == ["A", "B", "Brand"]
    np.testing.assert_array_equal(plain.table["age"], [1.5, np.nan, np.nan, np.nan])
    assert plain.table["foreign"].tolist() == [False, True, pd.NA, True]
    assert plain.table["died"].tolist() == [True, False, pd.NA, pd.NA]
    assert mapped.table["died"].tolist() == [True, False, False, True]
    for said in (
        "'Not died' (1)",
        "'Deceased' (1)",
        "'Lustra' (1)",
        "2 ages with no known unit",
        "Foreign reports: 2 of 4",
    ):
        assert said in " ".join(plain.notes)


def test_openfda_codes_and_units():
    frame = pd.read_csv(CASES / "openfda_ages.csv")
    frame = frame.assign(patientsex=[1, 2, None], serious=[1, 2, 7], seriousnessdeath=[1, None, None])
    reports = read_reports(frame.rename(columns={"patientsex": "patient.patientsex"}))

    assert list(reports.table["age"]) == pytest.approx([45, 1.5, 0.16], abs=0.005)
    assert reports.table[["sex", "serious", "died"]].to_numpy().tolist() == [
        ["M", True, True],
        ["F", False, False],
        ["U", pd.NA, False],
    ]
    assert list(read_reports(frame.assign(age=[45, 1.5, 0.2])).table["age"]) == [45, 1.5, 0.2]
    assert list(read_reports(frame, product="medicinalproduct", sex="patientsex").table["sex"]) == list("MFU")
    assert list(read_reports(frame.assign(drugcharacterization=[1, 1, 4])).products) == ["A"]


def test_wonder_totals_follow_ups_and_foreign_reports():
    rows = [(None, "1-1", "RASH", "A", "Ohio"), (None, "1-2", "COUGH", "A", "Ohio")]
    rows += [("Total", "1-2", None, None, None), (None, "2-1", "RASH", "B", "Foreign")]
    header = ["Notes", "VAERS ID", "Symptoms", "Vaccine Type Code", "State / Territory"]

    reports = read_reports(pd.DataFrame(rows, columns=header).assign(Age="18-29 years"))

    assert reports.table[["report_id", "foreign"]].to_numpy().tolist() == [["1", False], ["2", True]]
    assert reports.event_matrix.nnz == 3
    assert "skipped 1 row of totals" in " ".join(reports.notes)


@pytest.mark.parametrize("mark", [";", "|", ", ", "\n"])
@pytest.mark.parametrize(("name", "event"), [("product_lists.csv", "Rash"), ("event_lists.csv", "Hepatitis")])
def test_undeclared_lists_are_refused_until_their_separator_is_given(name, event, mark):
    frame = pd.read_csv(CASES / name).set_axis(OWN_NAMES, axis=1).replace(";", mark, regex=True)

    with pytest.raises(InputError, match=r"is a list of other.*--list-separator"):
        read_reports(frame)
    assert cases_and_ror(read_reports(frame, list_separator=mark), "Alphazol", event)[0] == 4
    whole = read_reports(frame, list_separator="none")
    assert whole.product_matrix.nnz == whole.event_matrix.nnz == len(frame)


def test_own_codes_are_all_listed_and_a_map_gives_their_terms(tmp_path):
    frame = pd.DataFrame([(n, "A", "x") for n in "123"], columns=OWN_NAMES)
    frame = frame.assign(Gender=[1, 2, 2], age=[3, 18, 1], age_unit=["Ans", "months", None])
    path = tmp_path / "map.csv"
    path.write_text("column,value,term\ngender,1,M\ngender,2,F\nage_unit,ans,years\n")

    with pytest.raises(InputError, match=r"column 'Gender'.*--value-map.*'2' \(2\), '1' \(1\)"):
        read_reports(frame)
    table = read_reports(frame, value_map=path).table
    assert (list(table["sex"]), list(table["age"])) == (list("MFF"), [3, 1.5, 1])
    path.write_text("column,value,term\ngender,1,M\nGender,1.0,F\n")
    with pytest.raises(InputError, match=r"line 3.*already mapped"):
        read_reports(frame, value_map=path)


def test_the_dashboards_dates_are_american_and_a_row_is_its_latest_version():
    dates = {"Initial FDA Received Date": "01/02/2020", "Latest FDA Received Date": ["03-MAR-2020", "-"]}

    reports = read_reports(pd.read_csv(CASES / "event_lists.csv")[:2].assign(**dates))

    assert set(reports.table["date"]) == {pd.Timestamp("2020-01-02")}
    assert [len(reports.as_of(day)) for day in ("2020-01-01", "2020-03-02", "2020-03-03")] == [0, 1, 2]


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("wonder.txt", '"Notes"', '" NOTES"'),
        ("openfda_coded.csv", ",20230315,", ",20230315.0,"),
        ("openfda_coded.csv", "900001", "\uff1900001"),
        ("eudravigilance.csv", "n/a - ", "n/a\xa0\u2013 "),
    ],
)
def test_an_export_that_was_saved_again_gives_the_same_reports(tmp_path, name, old, new):
    text = (CASES / name).read_text("utf-8")
    (tmp_path / name).write_text(text.replace(old, new, 1), "utf-8")

    assert old in text
    assert repr(read_reports(tmp_path / name)) == repr(read_reports(CASES / name))


def test_tables_that_each_number_from_one_are_not_merged():
    one, other = (pd.DataFrame({"report_id": range(1, 13), "product": "A", "event": name}) for name in "xy")

    assert len(read_reports([one, one[:11]])) == 12
    with pytest.raises(InputError, match="each number their reports from 1"):
        read_reports([one, other])
