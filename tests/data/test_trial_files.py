"""Trial files as they really come: joined, cut short, in SDTM or JSON, in a sponsor's own words."""

import json
from pathlib import Path

import pandas as pd
import pyreadstat
import pytest
from trial_data import adae, adsl, by_arm

from aestan import InputError, read_adam
from aestan.data.inputs import reading

CASES = Path(__file__).parents[1] / "fixtures/cases"


def told(trial, words):
    return any(words in note for note in trial.notes)


@pytest.mark.parametrize("events", ["joined_adae.csv", "joined_adae_from_r.csv"])
def test_rows_from_a_left_join_are_not_events(events):
    trial = read_adam(CASES / "joined_adsl.csv", CASES / events)

    assert by_arm(trial) == {"Drug": (10, 8, 8), "Placebo": (10, 2, 2)}
    assert trial.set_aside["rows_no_event"] == 10


def test_a_term_written_na_is_uncoded():
    trial = read_adam(CASES / "joined_adsl.csv", CASES / "uncoded_adae.csv")

    assert (trial.events["term"] == "(not coded)").sum() == 2
    assert told(trial, "(not coded): 2")


def test_sdtm_leaves_out_screen_failures_and_earlier_illness():
    trial = read_adam(CASES / "sdtm_dm.csv", CASES / "sdtm_ae.csv")

    assert by_arm(trial) == {"Drug": (2, 1, 1), "Placebo": (2, 0, 0)}


def test_a_partial_date_is_emergent_unless_it_is_wholly_before_the_first_dose():
    rows = adae(["S1"] * 4, AESTDTC=["2021-02", "2021-03", "2021-04", "2021"])

    assert read_adam(adsl(RFXSTDTC="2021-03-10T08:00"), rows).events["onset"].tolist() == [1, 23, 1]


@pytest.mark.parametrize(
    ("files", "column", "expected"),
    [
        (("sdtm/dm.csv.gz", "sdtm/ae.csv.gz"), 2, [281, 418, 427]),
        (("pharmaverse/adsl.csv.gz", "pharmaverse/adae.csv.gz"), 1, [65, 68, 84]),
        (("dataset_json/adsl.json", "dataset_json/adae.json"), 1, [65, 77, 76]),
    ],
)
def test_the_pilot_in_other_forms(shared, files, column, expected):
    trial = read_adam(*(shared / "data/trial" / name for name in files))

    assert len(trial.subjects) == 254
    assert [counts[column] for counts in by_arm(trial).values()] == expected
    assert told(trial, "Subjects with no exposure") == ("json" not in files[0])


def test_the_pilots_oddities_are_counted(shared):
    trial = read_adam(shared / "data/trial/adsl.xpt", shared / "data/trial/adae.xpt")

    assert told(trial, "does not mark as serious: 3.")
    assert told(trial, "repeat a subject, term and onset, each counted as recorded: 290.")


def test_a_transport_file_cut_at_a_record_is_refused(tmp_path):
    path = tmp_path / "adae.xpt"
    pyreadstat.write_xport(adae(["S1"] * 20, AETERM="x" * 101), path)
    path.write_bytes(path.read_bytes()[:-400])

    with pytest.raises(InputError, match="row 17 is incomplete"):
        read_adam(adsl(), path)


def test_a_transport_file_of_two_data_sets_is_refused(tmp_path):
    path = tmp_path / "both.xpt"
    pyreadstat.write_xport(adae(), path, file_format_version=5)
    library_header = 3 * 80
    path.write_bytes(path.read_bytes() + path.read_bytes()[library_header:])

    with pytest.raises(InputError, match="holds 2 data sets"):
        read_adam(adsl(), path)


def dataset_json(frame, **changes):
    columns = [{"name": name} for name in frame]
    return {"records": len(frame), "columns": columns, "rows": frame.to_numpy().tolist()} | changes


def test_every_form_of_dataset_json_is_read_and_logged(tmp_path):
    rows = adae(ASTDY=[3, 5, 1], AESER=["Y", "", None]).astype(object).replace({float("nan"): None})
    head = dataset_json(rows)
    old = {"records": 3, "items": head["columns"], "itemData": head["rows"]}
    texts = {
        "new.json": json.dumps(head),
        "old.json": json.dumps({"clinicalData": {"itemGroupData": {"IG.ADAE": old}}}),
        "lines.ndjson": "\n".join(map(json.dumps, [{"records": 3, "columns": old["items"]}, *head["rows"]])),
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
        with reading() as inputs:
            events = read_adam(adsl(), tmp_path / name).events

        assert events[["onset", "serious"]].to_numpy().tolist() == [[3, True], [5, False]]
        assert inputs.files == [tmp_path / name]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"results": []}', "JSON, but not"),
        ("[1, 2]", "JSON, but not"),
        (json.dumps(dataset_json(adae()))[:-9], "cut off"),
        (json.dumps(dataset_json(adae(), records=4)), "4 records, but holds 3"),
        (json.dumps(dataset_json(adae(), rows=[["S1"]] * 3)), "row 1"),
    ],
)
def test_other_json_is_refused(tmp_path, text, message):
    (tmp_path / "adae.json").write_text(text)

    with pytest.raises(InputError, match=message):
        read_adam(adsl(), tmp_path / "adae.json")


def test_a_sponsors_words_are_listed_until_they_are_mapped():
    died, withdrawn = "Not recovered, patient died", "Not tolerated, drug withdrawn"
    rows = adae(["S1", "S2"], AEOUT=[died, "recovered/resolved"], AEACN=[withdrawn, "DOSE REDUCED"])
    terms = {"aeout": {died: "FATAL"}, "AEACN": {withdrawn.upper(): "DRUG WITHDRAWN"}}

    plain, mapped = read_adam(adsl(), rows), read_adam(adsl(), rows, value_map=terms)

    assert not plain.events[["fatal", "stopped"]].any(axis=None)
    assert told(plain, f"{died!r} (1)") and told(plain, f"{withdrawn!r} (1)")
    assert mapped.events[["fatal", "stopped"]].to_numpy().tolist() == [[True, True], [False, False]]
    assert (len(plain.unmapped), mapped.unmapped) == (2, ())


def test_one_of_several_actions_may_be_the_withdrawal():
    rows = adae(["S1", "S2"], AEACN="MULTIPLE", AEACN1="DOSE REDUCED", AEACN2=["DRUG WITHDRAWN", None])

    assert read_adam(adsl(), rows).events["stopped"].tolist() == [True, False]
    assert told(read_adam(adsl(), rows.drop(columns=["AEACN1", "AEACN2"])), "no AEACN1")


@pytest.mark.parametrize("code", [4, 5, 99])
@pytest.mark.parametrize("words", [{"ASEV": ["Missing", "Mild"]}, {}])
def test_a_sponsors_code_is_not_a_grade(code, words):
    events = read_adam(adsl(), adae(["S1", "S2"], ASEVN=[code, 1], **words)).events

    assert events["grade"].fillna(-1).tolist() == [-1, 1]
    assert "fatal" not in events


def test_the_date_overrules_a_day_from_another_anchor():
    trial = read_adam(adsl(TRTSDT="2020-02-01"), adae(["S1"], ASTDY=33, ASTDT="2020-02-05"))

    assert trial.events["onset"].tolist() == [5]
    assert told(trial, "disagrees with their date")


@pytest.mark.parametrize(
    "first_dose", ["2021-03-14", "14MAR2021", 22353, 44269], ids=["iso", "text", "sas", "excel"]
)
def test_dates_in_two_forms_can_be_compared(first_dose):
    trial = read_adam(adsl(TRTSDT=first_dose), adae(["S1"], ASTDT="2021-03-20"))

    assert trial.events["onset"].tolist() == [7]


def test_a_named_encoding_applies_to_text_files(tmp_path):
    adae(AEDECOD="Świąd").to_csv(tmp_path / "adae.csv", index=False, encoding="cp1250")

    assert read_adam(adsl(), tmp_path / "adae.csv", encoding="cp1250").events["term"][0] == "Świąd"


def test_groups_come_from_a_column_a_flag_a_file_or_a_mapping(tmp_path):
    rows = adae(
        ["S1", "S2", "S5"],
        AEDECOD=["Rash", "Itch", "Cough"],
        CQ01NAM=["Skin", "Skin", None],
        AESIFL=[None, "Y", "N"],
        AEREL=["POSSIBLE", "REMOTE", "Related"],
    )
    (tmp_path / "airway.csv").write_text("term\nCOUGH\nWheeze\n")

    trial = read_adam(
        adsl(), rows, group=["cq01nam", "AESIFL", str(tmp_path / "airway.csv"), {"Own": ["rash"]}]
    )

    assert {name: trial.only(name).events["term"].tolist() for name in trial.groups} == {
        "Skin": ["Rash", "Itch"],
        "AESIFL": ["Itch"],
        "airway": ["Cough"],
        "Own": ["Rash"],
        "Related": ["Rash", "Cough"],
    }
    assert told(trial, "no event has: 1 (Wheeze)")


def test_the_pilots_dermatologic_events(shared):
    trial = read_adam(shared / "data/trial/adsl.xpt", shared / "data/trial/adae.xpt", group="CQ01NAM")

    assert [counts[1] for counts in by_arm(trial.only("DERMATOLOGIC EVENTS")).values()] == [29, 62, 61]


@pytest.mark.parametrize(
    ("group", "message"),
    [
        ("CQ09NAM", "no column 'CQ09NAM'"),
        ("absent.csv", "not found"),
        (pd.DataFrame({"term": ["Rash", "Itch"], "group": ["Skin", None]}), "a group is needed"),
        ([{"A": ["Rash"]}, {"A": ["Itch"]}], "defined twice"),
    ],
)
def test_bad_groups_are_refused(group, message):
    with pytest.raises(InputError, match=message):
        read_adam(adsl(), adae(), group=group)


def test_baseline_columns_follow_their_subjects():
    people = adsl(REGION=["NA", "EU", None, "EU", "EU", "NA", "EU"], AGE=range(7), SAFFL=list("YYYYYYN"))
    trial = read_adam(people, adae(["S1", "S4", "S5"]), columns=["region", "AGE"])

    part = trial.among(trial.levels("REGION") == "EU")

    assert trial.levels("region").tolist() == ["NA", "EU", "(not recorded)", "EU", "EU", "NA"]
    assert part.subjects["subject"][part.events["subject"]].tolist() == ["S4", "S5"]
    assert part.column("age").tolist() == [1, 3, 4]
