import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aestan import InputError, Reports, read_reports
from aestan.data.readers.names import rename_products

COLUMNS = ["report_id", "product", "event"]


def tidy(rows, **columns):
    return pd.DataFrame([row.split() for row in rows], columns=COLUMNS).assign(**columns)


def triples(reports):
    return set(reports.to_frame()[COLUMNS].itertuples(index=False, name=None))


@given(st.lists(st.tuples(st.integers(1, 9), st.sampled_from("ABab"), st.sampled_from("xyzXY")), min_size=1))
def test_reports_hold_each_distinct_pair_once(rows):
    reports = read_reports(pd.DataFrame(rows, columns=COLUMNS))

    expected = {(str(i), p.lower(), e.lower()) for i, p, _ in rows for j, _, e in rows if i == j}
    assert {(i, p.lower(), e.lower()) for i, p, e in triples(reports)} == expected
    assert len(reports.to_frame()) == len(expected)
    assert set(reports.event_matrix.data) == {1}
    assert reports.events.is_monotonic_increasing


def test_blank_events_are_refused_or_counted_and_na_stays_text(tmp_path):
    path = tmp_path / "r.csv"
    for event, said in (("", "blank"), ("NA", "'NA' or blank")):
        path.write_text(f"report_id,product,event\n1,NA,{event}\n2,B,\n")
        with pytest.raises(InputError, match=f"'event' is {said} in every row"):
            read_reports(path)

    path.write_text("report_id,product,event\n1,NA,NA\n2,B,\n3,B,x\n")
    reports = read_reports(path)

    assert triples(reports) == {("1", "NA", "NA"), ("3", "B", "x")}
    assert "event is blank in 1 row (line 3)" in reports.notes[1]
    assert "event is a word such as NA, kept as a name, in 1 row (line 2)" in reports.notes[2]
    assert reports.attrition.iloc[-1].tolist() == ["No event recorded", 1, 2]
    assert len(read_reports(path, keep_incomplete=True)) == 3


def test_columns_can_be_named():
    frame = pd.DataFrame({"Nr": [1], "Brand": ["A"], "Coded": ["x"], "event": ["verbatim"]})

    reports = read_reports(frame, columns={"report_id": "nr", "product": "brand"}, event="Coded")

    assert triples(reports) == {("1", "A", "x")}
    with pytest.raises(InputError, match="Did you mean 'event'"):
        read_reports(frame, evnt="Coded")


def test_wide_layout():
    frame = pd.DataFrame(
        {"Vaccine": list("ABB"), "AE1": ["x", "y", None], "AE2": ["y", "Y", None], "AE25": None}
    )

    counts = read_reports(frame).events_per_report()

    assert list(counts["aec"]) == [2, 1, 0]
    assert list(counts["product"]) == list("ABB")


@pytest.mark.parametrize(
    ("rows", "counts"),
    [
        (["A,x,NA,NA", "B,x,y,NA", "B,NA,NA,NA"], [1, 2, 0]),
        (["A,x,y,-", "B,x,y,z"], [2, 3]),
        (["A,x,NA,", "B,x,,"], [2, 1]),
    ],
    ids=["saved-by-r", "dashes", "a-term-spelt-na"],
)
def test_fillers_in_a_wide_table_are_not_events(tmp_path, rows, counts):
    (tmp_path / "wide.csv").write_text("\n".join(["vaccine,AE1,AE2,AE3", *rows]))

    assert list(read_reports(tmp_path / "wide.csv").events_per_report()["aec"]) == counts


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (tidy(["1 A x", "NA A y", "NA B z"]), "row 2, column 'report_id': 'NA' stands where an id"),
        (tidy(["1E+11 A x"]), "rounded by a spreadsheet"),
        (tidy(["1 A x", "2 A y", "3 B x;y"]), "'x;y' is a list of other events"),
        (tidy(["1 A x", "2 B x"], age=[40, 18], age_cod=["YR", "Mois"]), "row 2.*'Mois' is not a unit"),
        (pd.DataFrame({"vaccine": ["A", "B"], "AE1": [1, 0], "AE2": [1, 1]}), "hold yes or no"),
        ([], "No table was given"),
        (7, "must be a path or a DataFrame"),
    ],
)
def test_tables_that_would_be_miscounted_are_refused(source, message):
    with pytest.raises(InputError, match=message):
        read_reports(source)


def test_converted_ages_and_terms_with_commas_are_read():
    frame = tidy(["1 A Rash", "2 B Rash,measles-like"], age_years=[40, 1.5], age_unit=["Year(s)", "Month(s)"])

    for reports in (read_reports(frame), read_reports(read_reports(frame).to_frame())):
        assert (list(reports.table["age"]), len(reports.events)) == ([40, 1.5], 2)


def test_rows_of_one_report_are_reconciled():
    frame = tidy(
        ["1 A x", "1 A y", "2 A x", "2 A y", "3 B x"],
        age=[None, 40, 30, 31, 999],
        sex=["U", "f", "M", "F", None],
        serious=["N", "Y", "N", "N", None],
        onset_days=[5, 2, None, None, 1],
    )

    reports = read_reports(frame)

    np.testing.assert_array_equal(reports.table["age"], [40, np.nan, np.nan])
    np.testing.assert_array_equal(reports.table["onset_days"], [2, np.nan, 1])
    assert list(reports.table["sex"]) == ["F", "U", "U"]
    assert list(reports.table["serious"]) == [True, False, pd.NA]
    assert len(reports.notes) == 3


def test_ids_keep_leading_zeros_unless_that_is_ambiguous():
    assert list(read_reports(tidy(["007 A x", "08 A x"])).table["report_id"]) == ["007", "08"]
    with pytest.raises(InputError, match="leading zeros"):
        read_reports(tidy(["007 A x", "7 A y"]))


def test_ids_that_passed_through_a_spreadsheet():
    assert list(read_reports(tidy(["7.0 A x", "7 A y"])).table["report_id"]) == ["7"]
    with pytest.raises(InputError, match="rounded by a spreadsheet"):
        read_reports(tidy(["1.23457E+11 A x"]))


def test_several_tables_share_their_reports():
    first = tidy(["1 A x", "2 B x"], age=[20, 30], Site=["north", "south"], sex=["F", "M"])
    second = tidy(["2 B y", "3 b X"], site=["South", "south"]).astype({"report_id": int})

    reports = read_reports([first, second])

    assert triples(reports) == {("1", "A", "x"), ("2", "B", "x"), ("2", "B", "y"), ("3", "B", "x")}
    assert list(reports.table["Site"].str.lower()) == ["north", "south", "south"]
    assert list(reports.table["sex"]) == ["F", "M", "U"]
    assert "1 id found in several tables" in reports.notes[0]


def test_excluding_terms_keeps_the_denominators():
    reports = read_reports(tidy(["1 A x", "2 A none", "3 B x"])).exclude_events(["NONE", "xx"])

    assert list(reports.events) == ["x"]
    assert reports.cohort("A", min_reports=1).n_target == 2
    assert "Did you mean 'x'" in reports.notes[1]


def test_a_pool_counts_once_a_report():
    reports = read_reports(tidy(["1 A x", "1 A y", "2 A y", "2 A z", "3 B pool"]))

    pooled = reports.pool_events({"pool": ["X", "y"], "second": ["y"]})

    assert dict(zip(pooled.events, pooled.event_matrix.sum(axis=0), strict=True)) == {
        "pool": 3,
        "second": 2,
        "z": 1,
    }


def test_name_map_joins_products():
    reports = rename_products(read_reports(tidy(["1 A x", "1 B x", "2 C x"])), {"a": "AB", "b": "AB"})

    assert triples(reports) == {("1", "AB", "x"), ("2", "C", "x")}
    with pytest.raises(InputError, match="already mapped"):
        rename_products(reports, {"a": "one", "A": "two"})


def test_strata_band_ages():
    reports = read_reports(tidy([f"{n} A x" for n in range(6)], age=[17.9, 18, 29.9, 30, 65, None]))

    assert list(reports.strata("age")) == [1, 0, 0, 2, 3, 4]
    assert list(reports.strata("age", [30])) == [0, 0, 0, 1, 1, 2]
    assert set(reports.strata(())) == {0}


def test_from_codes():
    table = pd.DataFrame({"sex": ["F", "M"]})

    reports = Reports.from_codes(
        table, ["B", "A"], ["y", "x", "unused"], ([0, 1], [0, 1]), ([0, 0, 1], [0, 0, 1])
    )

    assert triples(reports) == {("1", "B", "y"), ("2", "A", "x")}
    assert list(reports.events) == ["x", "y"]


@pytest.mark.parametrize(
    ("name", "facts"),
    [
        ("vaers_us_2019_2021", (104_974, 68, 6_104, 486_301)),
        ("vaers_nondomestic_2021_10", (284_839, 90, 12_067, 1_837_720)),
        ("vaers_2005_2018_age2to49", (169_538, 84, 5_617, 1_017_599)),
        ("aeenrich_covid1", (12_241, 2, 1_227, None)),
        ("caers_2012", (3_356, 2_874, 1_328, 19_917)),
    ],
)
def test_known_facts_of_real_tables(shared, name, facts):
    reports = read_reports(shared / "data" / "reports" / f"{name}.csv.gz")

    assert (len(reports), len(reports.products), len(reports.events)) == facts[:3]
    assert facts[3] in (None, (reports.product_matrix.T @ reports.event_matrix).sum())
