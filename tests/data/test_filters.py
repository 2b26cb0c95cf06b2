import pandas as pd
import pytest

from aestan import CaseDefinition, InputError, read_reports
from aestan.data.cohort.scope import describe_scope


@pytest.fixture(scope="module")
def reports():
    rows = [
        (1, "A", "Clot;Low platelets", 20, "M", "2020-01-01", True, False, "CA"),
        (2, "A;C", "Stroke;Low platelets;HIT", 40, "F", "2020-02-01", False, False, "OR"),
        (3, "B", "Clot", None, "F", "2020-03-01", True, True, None),
        (4, "B;C", "Stroke;Low platelets", 70, "U", None, None, False, "CA"),
    ]
    columns = ["report_id", "product", "event", "age", "sex", "date", "serious", "foreign", "state"]
    return read_reports(pd.DataFrame(rows, columns=columns), list_separator=";")


@pytest.mark.parametrize(
    ("limit", "kept", "words"),
    [
        ({"where": {"State": "ca"}}, "14", "whose State is ca"),
        ({"where": lambda table: table["age"] > 30}, "24", "a condition set in Python"),
        ({"where": [True, False, True, False]}, "13", "a condition set in Python"),
        ({"products": "a"}, "12", "reports that name a"),
        ({"without_products": ["C"]}, "13", "do not name C"),
        ({"min_age": 40}, "24", "ages 40 and over"),
        ({"max_age": 40}, "12", "ages up to 40"),
        ({"sex": "m,U"}, "14", "male or of unknown sex"),
        ({"start": "2020-02-01"}, "23", "from 2020-02-01"),
        ({"end": "2020-02-01"}, "12", "known by 2020-02-01"),
        ({"serious": False}, "2", "not serious"),
        ({"foreign": False}, "124", "domestic"),
    ],
)
def test_each_filter_is_counted_and_named(reports, limit, kept, words):
    found = reports.filter(**limit)

    assert "".join(found.table["report_id"]) == kept
    assert (found.attrition["dropped"].sum(), found.attrition["remaining"].iloc[-1]) == (
        4 - len(kept),
        len(kept),
    )
    assert words in describe_scope(found.settings | {"adjust": []})
    assert found.events.equals(reports.events)


def test_a_cohort_names_the_tighter_of_two_limits(reports):
    cohort = reports.filter(min_age=18, max_age=80).cohort("A", min_age=10, max_age=75, min_reports=1)

    assert "ages 18 to 75" in describe_scope(cohort.settings)


def test_a_dropped_product_leaves_only_the_comparator(reports):
    cohort = reports.cohort("A", without_products="C", min_reports=1)

    assert (cohort.n_target, cohort.n_comparator) == (2, 1)
    assert cohort.attrition["reason"].iloc[-1] == "Comparator report that names C"
    assert "comparator reports that do not name C" in describe_scope(cohort.settings)
    with pytest.raises(InputError, match="both compared and dropped"):
        reports.cohort("A", without_products="a")


@pytest.mark.parametrize(
    ("limit", "message"),
    [
        ({"min_age": 99}, "No report is left after dropping these: Age below"),
        ({"end": "2019-01-01"}, "No report is left"),
        ({"products": "D"}, "No report names the product 'D'"),
        ({"products": []}, "names no product"),
        ({"where": {"state": "XX"}}, "No report has state xx"),
        ({"where": [1, 0, 1, 0]}, "True or False for each of the 4 rows"),
        ({"where": pd.Series([True] * 4, [3, 2, 1, 0])}, "index is not that of the table"),
        ({"foreign": "no"}, "foreign must be True, False or None"),
    ],
)
def test_bad_filters(reports, limit, message):
    with pytest.raises(InputError, match=message):
        reports.filter(**limit)


TTS = pd.DataFrame(
    [("clot", "TTS", 1), ("Stroke", "TTS", 1), ("Low platelets", "TTS", 2), ("HIT", "TTS", "Not")],
    columns=["event", "group", "part"],
)


@pytest.mark.parametrize(
    "pools", [TTS, {"TTS": CaseDefinition([["Stroke", "clot"], "Low platelets"], "HIT")}]
)
def test_a_case_definition_stands_beside_its_terms(reports, pools):
    found = reports.pool_events(pools)

    frame = found.to_frame()
    assert set(frame["report_id"][frame["event"] == "TTS"]) == {"1", "4"}
    assert list(found.events) == [*reports.events, "TTS"]
    assert (
        found.notes[-1]
        == "TTS is Stroke or clot; and Low platelets; but not HIT. Of the reports read, 2 met that."
    )
    saved = found.cohort("A", min_reports=1).settings["definitions"]["TTS"]
    assert CaseDefinition(**saved).terms == ["Stroke", "clot", "Low platelets"]


def test_a_plain_pool_in_the_same_table_replaces_its_terms(reports):
    plain = pd.DataFrame({"event": ["Clot", "Stroke"], "group": "Thrombosis"})

    found = reports.pool_events(pd.concat([TTS, plain]))

    totals = dict(zip(found.events, found.event_matrix.sum(axis=0), strict=True))
    assert totals == {"HIT": 1, "Low platelets": 3, "TTS": 2, "Thrombosis": 4}


@pytest.mark.parametrize(
    ("pools", "message"),
    [
        (TTS.assign(part=[1, 1, 2, "except"]), "must be 1, 2 and so on"),
        (TTS.assign(part=[1, None, 2, "not"]), "part of 'Stroke'"),
        (TTS.assign(part="not"), "only rules terms out"),
        (TTS.assign(group="Clot"), "already an event"),
        ({"TTS": {"all": ["Clot"]}}, "or a CaseDefinition"),
    ],
)
def test_bad_definitions(reports, pools, message):
    with pytest.raises(InputError, match=message):
        reports.pool_events(pools)
