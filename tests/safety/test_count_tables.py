import pandas as pd
import pytest

from aestan import InputError
from aestan.data.trial.trial import choose_control
from aestan.safety import read_counts, read_term_counts

PATIENTS = {"arm": list("AABB"), "subject": [1, 2, 3, 4], "events": [0, 3, 1, 2]}
TERMS = {"term": list("xyx"), "arm": list("AAB"), "with_event": [1, 2, 3], "subjects": [10, 10, 20]}


def test_the_kind_of_row_is_told_from_the_columns():
    patients = read_counts(pd.DataFrame(PATIENTS).drop(columns="subject"))
    courses = read_counts(pd.DataFrame(PATIENTS | {"subject": [1, 1, 2, 2], "Cycle": [1, 2, 1, 2]}))
    totals = read_counts(pd.DataFrame({"Arm": ["A", "B"], "Patients": [5, 6], "Events": [7, 8]}))

    assert patients.rows["subject"].nunique() == 4
    assert "one patient" in patients.notes[0]
    assert courses.rows.groupby("subject")["courses"].sum().tolist() == [2, 2]
    assert totals.totals_only


def test_time_is_converted_to_years_only_where_its_unit_is_known():
    days = read_counts(pd.DataFrame(PATIENTS | {"Person days": 730.5}))
    bare = read_counts(pd.DataFrame(PATIENTS | {"exposure": 3}))
    named = read_counts(pd.DataFrame(PATIENTS | {"watched": 6}), exposure="watched", unit="months")

    assert (days.rows["time"][0], days.time_unit) == (2, "patient-year")
    assert (bare.rows["time"][0], bare.time_unit) == (3, "unit of exposure")
    assert (named.rows["time"][0], named.notes) == (0.5, ())


def test_a_column_that_is_not_used_is_named():
    assert "watched" in read_counts(pd.DataFrame(PATIENTS | {"watched": 6})).notes[0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"events": [0, -5, 1, 2]}, "below 0"),
        ({"events": [0, None, 1, 2]}, "blank"),
        ({"events": [0, 1.5, 1, 2]}, "whole"),
        ({"events": [0, 10**6, 1, 2]}, "limit"),
        ({"subject": [1, 1, 2, 3]}, "add a column 'course'"),
        ({"subject": [1, 2, 1, 3]}, "two arms"),
        ({"subject": [1, 1, 2, 3], "course": 1}, "repeated for one subject"),
        ({"days": [5, 0, 5, 5]}, "zero exposure"),
        ({"days": 5, "years": 1}, "several columns of time"),
    ],
)
def test_impossible_counts_are_refused(change, message):
    with pytest.raises(InputError, match=message):
        read_counts(pd.DataFrame(PATIENTS | change))


def test_a_term_left_out_of_one_arm_is_a_counted_zero():
    counts = read_term_counts(pd.DataFrame(TERMS))

    assert counts.of("B")[["term", "with_event", "subjects"]].to_numpy().tolist() == [
        ["x", 3, 20],
        ["y", 0, 20],
    ]
    assert counts.notes[0].endswith(": 1.")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"with_event": [11, 2, 3]}, "more than 'subjects'"),
        ({"body_system": ["Skin", None, None]}, "Fill in every row"),
        ({"term": list("xxx")}, "repeated"),
        ({"time_at_risk": 1.0}, "no row for 'y' in arm 'B'"),
    ],
)
def test_impossible_terms_are_refused(change, message):
    with pytest.raises(InputError, match=message):
        read_term_counts(pd.DataFrame(TERMS | change))


def test_the_control_is_found_by_name_and_never_guessed_between_two():
    assert choose_control(None, ["Drug", "Placebo"]) == ("Placebo", ())
    assert choose_control(" drug", ["Drug", "Placebo"])[0] == "Drug"
    assert "first arm" in choose_control(None, ["A", "B"])[1][0]
    with pytest.raises(InputError, match="Name the control"):
        choose_control(None, ["Active control", "Placebo"])
    with pytest.raises(InputError, match="Did you mean 'Placebo'"):
        choose_control("Plcebo", ["Drug", "Placebo"])


def test_a_unit_that_would_be_ignored_is_refused():
    with pytest.raises(InputError, match="'weeks' fits none"):
        read_counts(pd.DataFrame(PATIENTS | {"watched": 6}), unit="weeks")


@pytest.mark.parametrize("column", ["TRTDUR", "n_courses"])
def test_a_patients_total_exposure_is_not_added_up_over_courses(column):
    table = pd.DataFrame({"subject": [1, 1, 2], "arm": list("AAB"), "course": [1, 2, 1], "events": 3})
    table[column] = [2, 2, 1]

    with pytest.raises(InputError, match="the patient's total"):
        read_counts(table)
    assert len(read_counts(table, exposure=column).rows) == 3
    assert read_counts(table.drop(columns=column).assign(days=28)).rows["time"].sum() == pytest.approx(
        84 / 365.25
    )
