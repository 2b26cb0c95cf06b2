import json
import pickle
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aestan import Cohort, InputError, read_reports


def build(rows):
    """Read (products, events, other columns) for each report."""
    return read_reports(
        pd.DataFrame(
            {"report_id": number, "product": product, "event": event, **columns}
            for number, (products, events, columns) in enumerate(rows)
            for product in products
            for event in events
        )
    )


@pytest.fixture(scope="module")
def reports():
    names = ("age", "sex", "date", "serious", "died", "onset_days")
    rows = [
        (["VAXA"], "xy", (20, "F", "2021-01-01", True, True, 1)),
        (["VAXA"], "x", (40, "M", "2021-06-01", False, False, 4)),
        (["VAXA", "C"], "x", (None, "U", None, True, False, None)),
        (["VAXA", "B"], "x", (70, "F", "2021-06-01", False, False, 30)),
        (["B"], "xz", (10, "F", "2020-01-01", True, False, 0)),
        (["B"], "y", (25, "M", "2021-06-01", False, False, 2)),
        (["C"], "y", (66, "F", "2021-06-01", None, False, 2)),
    ]
    return build((products, events, dict(zip(names, rest, strict=True))) for products, events, rest in rows)


def test_reports_are_counted_not_pairs():
    rows = [("A", "xyzw"), ("A", "y"), ("B", "x"), *[("B", "y")] * 3]
    cohort = build((*row, {}) for row in rows).cohort("A")

    target, comparator = cohort.event_counts.loc["y"]
    assert (target / cohort.n_target) / (comparator / cohort.n_comparator) == pytest.approx(4 / 3)
    assert list(cohort.rare_events.index) == ["w", "x", "z"]


REPORT = st.tuples(
    st.sets(st.sampled_from("ABC"), min_size=1),
    st.sets(st.sampled_from("xyz"), min_size=1),
    st.fixed_dictionaries({"age": st.none() | st.integers(0, 90), "sex": st.sampled_from("FMU")}),
)


@given(st.lists(REPORT, max_size=30), st.sampled_from([None, 18]), st.sampled_from([None, "B"]))
def test_counts_agree_with_a_plain_loop(rows, min_age, comparator):
    rows = [({p}, {"x"}, {"age": 50, "sex": "F"}) for p in "AB"] + rows
    cohort = build(rows).cohort(
        "A", comparator, min_age=min_age, adjust="age,sex", age_bands=[18, 30, 65], min_reports=1
    )

    def band(age):
        if age is None:
            return "unknown"
        return "0-17" if age < 18 else "18-29" if age < 30 else "30-64" if age < 65 else "65+"

    kept = [
        (("A" in products, band(person["age"]), person["sex"]), events)
        for products, events, person in rows
        if (comparator is None or ("A" in products) != ("B" in products))
        and (min_age is None or (person["age"] or 0) >= min_age)
    ]
    for at, cell in enumerate(cohort.cells.itertuples()):
        members = [events for key, events in kept if key == (cell.target, cell.age, cell.sex)]
        assert cell.reports == len(members) > 0
        assert list(cohort.counts.toarray()[:, at]) == [sum(e in m for m in members) for e in cohort.events]
    assert cohort.cells["reports"].sum() == len(kept) == cohort.attrition["remaining"].iloc[-1]
    assert cohort.attrition["dropped"].sum() == len(rows) - len(kept)


@pytest.mark.parametrize(
    ("options", "sizes"),
    [
        ({}, (4, 3)),
        ({"comparator": "b"}, (3, 2)),
        ({"min_age": 20, "max_age": 66}, (2, 2)),
        ({"sex": "female"}, (2, 2)),
        ({"start": "2021-01-01", "end": "2021-06-01"}, (3, 2)),
        ({"target_start": "2021-02-01"}, (2, 3)),
        ({"serious": True}, (2, 1)),
        ({"serious": False}, (2, 1)),
        ({"continuous": "age"}, (3, 3)),
    ],
)
def test_filters(reports, options, sizes):
    cohort = reports.cohort("VAXA", min_reports=1, **options)

    assert (cohort.n_target, cohort.n_comparator) == sizes
    assert cohort.attrition["dropped"].sum() == len(reports) - sum(sizes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "VAXAA"}, "Did you mean 'VAXA'"),
        ({"min_age": 200}, "No target report is left.*minimum age of 200"),
        ({"comparator": "vaxa"}, "both target and comparator"),
        ({"adjust": "agee"}, "Did you mean 'age'"),
        ({"continuous": "sex"}, "is not a number"),
        ({"start": "01/02/2021"}, "YYYY-MM-DD"),
        ({"sex": "girl"}, "sex must be"),
        ({"adjust": "age", "age_bands": [30, 18]}, "rising ages"),
        ({"serious": "no"}, "serious must be True, False or None, got 'no'"),
        ({"min_age": "18"}, "min_age must be a number"),
        ({"age_bands": ["young"]}, "rising ages"),
        ({"min_reports": "3"}, "min_reports must be a whole number"),
        ({"min_reports": 50}, "No event passes"),
    ],
)
def test_unusable_choices_are_named(reports, options, message):
    with pytest.raises(InputError, match=message):
        reports.cohort(**{"target": "VAXA", **options})


def test_an_absent_vaccine_type_is_noted_but_a_misspelling_is_refused(reports):
    assert "No report names the comparator FLUN3." in reports.cohort("VAXA", ["B", "FLUN3"]).notes
    for comparator in (["B", "FLUN33"], ["FLUN3"]):
        with pytest.raises(InputError, match="No report names the comparator"):
            reports.cohort("VAXA", comparator)


def test_factors_keep_unknowns_and_start_with_the_reference(reports):
    cohort = reports.cohort("VAXA", adjust=["Age", "sex"])

    assert list(cohort.cells["age"].cat.categories) == ["18-29", "5-11", "30-49", "65+", "unknown"]
    assert list(cohort.cells["sex"].cat.categories) == ["F", "M", "U"]


def test_cases(reports):
    cohort = reports.cohort("VAXA", min_reports=1)

    summary = cohort.case_summary()

    assert list(cohort.cases("X")["report_id"]) == ["0", "1", "2", "3"]
    assert summary.loc["x"].tolist() == pytest.approx([2, 1, 40, 2 / 3, 4])
    np.testing.assert_array_equal(summary.loc["z"], [0, 0, np.nan, np.nan, np.nan])


@given(st.lists(REPORT, max_size=30))
def test_median_ages_agree_with_pandas(rows):
    rows = [({p}, {"x"}, {"age": None, "sex": "F"}) for p in "AB"] + rows
    cohort = build(rows).cohort("A", min_reports=1)

    expected = [cohort.cases(event)["age"].dropna().median() for event in cohort.events]
    np.testing.assert_array_equal(cohort.case_summary()["median_age"], expected)


def test_an_outcome_that_no_report_records_is_not_counted_as_none():
    reports = build([(product, "x", {"serious": True, "died": None}) for product in "AAB"])

    assert reports.cohort("A").case_summary().to_dict("list") == {"n_serious": [2]}


@given(st.lists(REPORT, max_size=30))
def test_aggregated_counts_give_the_cohort_of_their_reports(rows):
    rows = [({p}, {"x", "y"}, {"sex": sex}) for p in "AB" for sex in "FM"] + rows
    sizes, counts = Counter(), Counter()
    for products, events, person in rows:
        cell = "A" if "A" in products else "other", person["sex"]
        sizes[cell] += 1
        counts.update((event, *cell) for event in events)
    table = pd.DataFrame(
        [(*key, count, sizes[key[1:]]) for key, count in counts.items()],
        columns=["event", "product", "sex", "count", "reports"],
    )

    summed, listed = Cohort.from_counts(table, "A"), build(rows).cohort("A", adjust="sex")

    pd.testing.assert_frame_equal(summed.cells, listed.cells)
    pd.testing.assert_frame_equal(summed.event_counts, listed.event_counts)
    assert (summed.counts != listed.counts).nnz == 0


def test_a_cohort_survives_tables_and_pickle(reports):
    cohort = reports.cohort("VAXA", adjust="sex", continuous="age", start="2019-01-01")
    tables, settings = cohort.to_tables()

    for copy in (
        Cohort.from_tables(tables, json.loads(json.dumps(settings))),
        pickle.loads(pickle.dumps(cohort)),
    ):
        for name in ("cells", "event_counts", "rare_events", "attrition"):
            pd.testing.assert_frame_equal(getattr(copy, name), getattr(cohort, name))
        pd.testing.assert_frame_equal(copy.cases("x"), cohort.cases("x"))
        assert (copy.settings, copy.notes, copy.factors) == (cohort.settings, cohort.notes, ("sex",))


def aggregated(**changes):
    columns = {
        "event": list("xxxy"),
        "product": list("AABB"),
        "sex": list("FMFF"),
        "count": [3, 1, 2, 5],
        "reports": [10, 20, 30, 30],
    }
    return pd.DataFrame(columns | changes)


def test_from_counts():
    cohort = Cohort.from_counts(aggregated(), "a")
    collapsed = Cohort.from_counts(aggregated(), "A", adjust=())

    assert cohort.counts.toarray().tolist() == [[2, 3, 1], [5, 0, 0]]
    assert list(cohort.cells["reports"]) == [30, 10, 20]
    assert collapsed.counts.toarray().tolist() == [[2, 4], [5, 0]]
    assert (collapsed.n_target, collapsed.n_comparator) == (30, 30)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"count": [3, -5, 2, 5]}, "row 2, column 'count': '-5' is below 0"),
        ({"count": [3, None, 2, 5]}, "row 2, column 'count': a blank cell"),
        ({"count": [11, 1, 2, 5]}, "more than the row's reports"),
        ({"product": "A", "sex": list("FMUU")}, "one product only"),
        ({"reports": [10, 20, 30, 31]}, "differs from earlier rows"),
        ({"event": "x"}, "second row"),
        ({"soc": list("sssn")}, "describe an event or a row: 'soc'"),
        ({"row": [1, 2, 3, 4], "percent": [30, 5, 6.7, 16.7]}, "a row: 'row', 'percent'. Remove"),
        ({"event": ["x", "x", "Total", "y"]}, "row 3, column 'event': 'Total' marks a total"),
        ({"age": ["0-17", "All", "0-17", "0-17"]}, "row 2, column 'age': 'All' marks a total"),
    ],
)
def test_impossible_tables_are_refused(changes, message):
    with pytest.raises(InputError, match=message):
        Cohort.from_counts(aggregated(**changes), "A")


@pytest.mark.parametrize(
    ("target", "counts", "message"),
    [
        ([True, False], [[-5, 1]], "-5, is negative"),
        ([True, False], [[np.nan, 1]], "is missing"),
        ([True, False], [[11, 1]], "more than the reports"),
        ([True, False], [[1, 1, 1]], "1 events by 2 cells"),
        ([True, True], [[1, 1]], "no comparator reports"),
    ],
)
def test_impossible_arrays_are_refused(target, counts, message):
    with pytest.raises(InputError, match=message):
        Cohort.from_arrays(["x"], pd.DataFrame({"target": target, "reports": 10}), counts)


def test_the_papers_cohort_is_the_reference_one(shared):
    reference = json.loads((shared / "reference/signals/covid_flu_cells.json").read_text())
    reports = read_reports(shared / "data/reports/vaers_us_2019_2021.csv.gz")

    flu = ["FLU3", "FLU4", "FLUN3", "FLUN4"]
    cohort = reports.cohort("COVID19", flu, min_age=18, adjust=["age", "sex"], paper=True)

    design = pd.get_dummies(cohort.cells[["age", "sex"]], drop_first=True, dtype=float)
    assert list(cohort.events) == reference["events"]
    assert cohort.counts.toarray().tolist() == reference["y"]
    assert cohort.cells[["target", "reports"]].T.to_numpy().tolist() == [reference["v"], reference["n"]]
    assert design.to_numpy().tolist() == [row[1:] for row in reference["X"]]
