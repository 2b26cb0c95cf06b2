from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st
from trial_data import adae, adsl

from aestan import InputError, read_adam, simulate_trial
from aestan.safety import class_by_term, overview


def test_cdisc_pilot_facts(shared):
    trial = read_adam(shared / "data/trial/adsl.xpt", shared / "data/trial/adae.xpt")

    assert trial.arms == ["Placebo", "Xanomeline Low Dose", "Xanomeline High Dose"]
    assert trial.subjects.groupby("arm").size().tolist() == [86, 84, 84]
    assert trial.subjects.groupby("arm")["days"].sum().tolist() == [12_820, 8_318, 8_349]
    assert trial.events.groupby("arm").size().tolist() == [281, 412, 433]
    assert trial.events.groupby("arm")["subject"].nunique().tolist() == [65, 77, 76]
    assert trial.set_aside["rows_not_emergent"] == 65
    terms = trial.term_counts().rows
    assert (terms["term"].nunique(), terms["with_event"].sum()) == (230, 781)
    assert terms.query("term == 'APPLICATION SITE PRURITUS'")["with_event"].tolist() == [6, 22, 22]


def test_cdisc_pilot_with_all_events(shared):
    events = read_adam(shared / "data/trial/adsl.xpt", shared / "data/trial/adae.xpt", all_events=True).events

    assert len(events) == 1191
    assert events[["subject", "term", "body_system"]].nunique().tolist() == [225, 242, 23]
    assert events["serious"].sum() == 3


def test_subjects_with_no_event_stay():
    trial = read_adam(adsl(), adae())

    rows = trial.term_counts().rows
    assert rows[["with_event", "subjects", "events"]].to_numpy().tolist() == [[1, 4, 2], [0, 2, 0]]
    assert (trial.set_aside["subjects_not_safety"], trial.set_aside["rows_not_safety"]) == (1, 1)


def test_rows_of_one_episode_count_once_at_the_worst_grade():
    rows = adae(["S1"] * 4, AEGRPID=[1, 1, 1, 2], AETOXGR=[1, 3, 2, 1])

    grouped, ungrouped = read_adam(adsl(), rows), read_adam(adsl(), rows.drop(columns="AEGRPID"))

    row = class_by_term(grouped).query("term == 'Rash' and arm == 'A'").iloc[0]
    assert (row["with_event"], row["events"], row["worst_grade"], row["grade_3"]) == (1, 2, 3, 1)
    assert (grouped.counted, ungrouped.counted, len(ungrouped.events)) == ("episodes", "rows", 4)
    assert any("rows are counted" in note for note in ungrouped.notes)


def test_blank_episode_ids_are_not_one_episode():
    trial = read_adam(adsl(), adae(["S1"] * 4, AEGRPID=[1, 1, None, None]))

    assert len(trial.events) == 3


@pytest.mark.parametrize(
    ("people", "events", "message"),
    [
        (adsl(), adae(["S1", "S9"]), "'S9' is not in ADSL"),
        (adsl(USUBJID=["S1"] * 7), adae(["S1"]), "is repeated"),
        (adsl(TRTDUR=[0, 1, 1, 1, 1, 1, 1]), adae(), "zero exposure"),
        (adsl(TRTDUR=[1, None, 1, 1, 1, 1, 1]), adae(), "TRTDUR.*blank"),
        (adsl(TRTDUR=[1, -5, 1, 1, 1, 1, 1]), adae(), "below 0"),
        (adsl(TRT01A=["A", None, *"AABBB"]), adae(), "an arm is needed"),
        (adsl(SAFFL="N"), adae(), "safety population is empty"),
        (adsl(ARM="A").rename(columns={"TRT01A": "TRT01P"}), adae(), "no actual arm"),
        (adsl(), adae(AEDECOD=None), "AEDECOD"),
        (adsl(), adae(TRTEMFL="N"), "no event is left"),
        (adsl(), adae(AEDECOD="NA"), "AEDECOD.*no term"),
        (adsl(), adae(TRTA=["A", "B", "B"]), "crossover"),
    ],
)
def test_bad_data_are_refused_by_name(people, events, message):
    with pytest.raises(InputError, match=message):
        read_adam(people, events)


def test_the_actual_arm_is_used_and_blanks_outside_the_population_are_harmless():
    people = adsl(TRT01P=list("BBBBAAA"), TRT01A=[*"AAAABB", None], TRTDUR=[*[10] * 6, None])

    assert read_adam(people, adae()).events["arm"].tolist() == ["A", "A"]
    assert read_adam(people, adae(), arm="TRT01P").events["arm"].tolist() == ["B", "B"]


def test_emergence_comes_from_the_flag_or_else_the_onset():
    dated = adae(["S1", "S2", "S3"], ASTDT=["2020-01-09", "2020-01-10", "2020-01-15"])
    people = adsl(TRTSDT="2020-01-10")

    assert read_adam(people, dated).events["onset"].tolist() == [1, 6]
    assert read_adam(people, dated.assign(TRTEMFL=["Y", None, "N"])).events["subject"].tolist() == [0]


def test_uncoded_events_are_kept_and_counted():
    trial = read_adam(adsl(), adae(["S1", "S2", "S3"], AEDECOD=["NA", None, "Rash"]))

    assert sorted(trial.events["term"]) == ["(not coded)", "(not coded)", "Rash"]
    assert any("blank AEDECOD" in note for note in trial.notes)


def test_what_is_not_recorded_is_missing_rather_than_zero():
    rows = adae(["S1", "S5"], AESER=["Y", "N"], AEACN=None, AEOUT=["FATAL", "RECOVERED/RESOLVED"])

    table = overview(read_adam(adsl(), rows)).query("arm == 'A'")

    assert table["with_event"].tolist() == [1, 1, pd.NA, 1, pd.NA]


def test_only_a_lasting_withdrawal_is_stopping():
    actions = ["DRUG WITHDRAWN", "DRUG INTERRUPTED", "Drug not withdrawn", None]

    trial = read_adam(adsl(), adae(["S1", "S2", "S3", "S4"], AEACN=actions))

    assert trial.events["stopped"].tolist() == [True, False, False, False]


def test_time_at_risk_ends_at_the_first_event_or_with_exposure():
    trial = read_adam(adsl(TRTDUR=100), adae(["S1", "S1", "S2"], ASTDY=[30, 10, 150]))

    rash = trial.term_counts().of("A").iloc[0]
    assert (rash["with_event"], rash["first_events"]) == (2, 1)
    assert rash["time_at_risk"] * 365.25 == pytest.approx(310)
    assert trial.first_events()["days"].tolist() == [10, 100, 100, 100, 100, 100]


@pytest.mark.parametrize("suffix", [".xpt", ".csv", ".parquet", ".xlsx"])
def test_every_format_gives_the_same_trial(tmp_path, suffix):
    frames = simulate_trial(20, seed=1)
    write = {
        ".xpt": pyreadstat.write_xport,
        ".csv": lambda frame, path: frame.rename(columns=str.lower).to_csv(path, sep=";", index=False),
        ".parquet": pd.DataFrame.to_parquet,
        ".xlsx": lambda frame, path: frame.to_excel(path, index=False),
    }[suffix]
    paths = [tmp_path / f"{name}{suffix}" for name in ("adsl", "adae")]
    for frame, path in zip(frames, paths, strict=True):
        write(frame, path)

    read, expected = read_adam(*paths), read_adam(*frames)

    pd.testing.assert_frame_equal(read.subjects, expected.subjects)
    pd.testing.assert_frame_equal(read.events, expected.events)


def test_sas7bdat_files_written_by_readstat():
    fixtures = Path(__file__).parents[1] / "fixtures"

    trial = read_adam(fixtures / "simulated_adsl.sas7bdat", fixtures / "simulated_adae.sas7bdat")

    assert trial.subjects.groupby("arm")["days"].sum().tolist() == [707, 603, 502]
    assert trial.events.groupby("arm").size().tolist() == [17, 18, 16]


def test_damaged_sas_files_are_refused(tmp_path):
    path = tmp_path / "adae.xpt"
    pyreadstat.write_xport(adae(AEDECOD="Rxsh"), path)
    whole = path.read_bytes()
    (tmp_path / "adae.sas7bdat").write_text("not SAS")

    with pytest.raises(InputError, match="cannot be read as a SAS"):
        read_adam(adsl(), tmp_path / "adae.sas7bdat")
    path.write_bytes(whole[:-7])
    with pytest.raises(InputError, match="cut off"):
        read_adam(adsl(), path)
    path.write_bytes(whole.replace(b"Rxsh", "Räsh".encode("cp1252")))
    with pytest.raises(InputError, match="encoding"):
        read_adam(adsl(), path)
    assert read_adam(adsl(), path, encoding="cp1252").events["term"][0] == "Räsh"


@given(st.lists(st.tuples(st.integers(1, 6), st.sampled_from("xyz"), st.integers(1, 2)), min_size=1))
def test_counts_match_sets_of_subjects_and_episodes(rows):
    subjects, terms, episodes = zip(*rows, strict=True)

    trial = read_adam(adsl(), adae([f"S{i}" for i in subjects], AEDECOD=terms, AEGRPID=episodes))

    for row in trial.term_counts().rows.itertuples():
        own = {each for each in rows if each[1] == row.term and (each[0] <= 4) == (row.arm == "A")}
        assert (row.with_event, row.events) == (len({each[0] for each in own}), len(own))
    assert np.sum(trial.counts().rows["events"]) == len(set(rows))


@pytest.mark.parametrize(("column", "amount"), [("TRTDURY", 2), ("TRTDURM", 24), ("person_weeks", 730.5 / 7)])
def test_exposure_takes_the_unit_in_its_name(column, amount):
    trial = read_adam(adsl(**{column: amount}), adae(), exposure=column)

    assert trial.subjects["days"].tolist() == pytest.approx([730.5] * 6)


def test_outcomes_in_codes_are_not_recorded_rather_than_zero():
    trial = read_adam(
        adsl(DCSREAS=[1, 2, 1, 1, 1, 1, 1]), adae(AEOUT=[5, 1, 1], AEACN=["retiré", "aucune", None])
    )

    assert overview(trial)["with_event"][-4:].isna().all()
    assert sum("not its standard terms" in note for note in trial.notes) == 3


def test_whole_numbers_may_be_written_with_a_point():
    rows = adae(["S1", "S2"], AETOXGR=["3.0", "1.0"], ASTDT=["21920.0", "21924.0"])

    events = read_adam(adsl(TRTSDT="21920"), rows).events

    assert events[["grade", "onset"]].to_numpy().tolist() == [[3, 1], [1, 5]]


@pytest.mark.parametrize("blank", ["NA", "."])
def test_what_r_and_sas_write_for_a_blank_is_one(blank, tmp_path):
    people = adsl(TRTDUR=30, TRTSDT="2020-01-01", DSRAEFL=None)
    rows = adae(ASTDT=["2020-01-05", "2020-01-20", None], AEGRPID=None, ASTDY=None, AESER=None, AESDTH=None)
    for name, table in (("adsl", people), ("adae", rows)):
        table.to_csv(tmp_path / f"{name}.csv", index=False, na_rep=blank)

    trial = read_adam(tmp_path / "adsl.csv", tmp_path / "adae.csv")

    assert (trial.events["onset"].tolist(), trial.counted) == ([5, 20], "rows")
    assert overview(trial)["with_event"][2:].isna().all()


def test_unknown_seriousness_is_counted_or_not_recorded():
    assert "serious" not in read_adam(adsl(), adae(AESER="U")).events
    trial = read_adam(adsl(), adae(AESER=["U", "N", "N"]))
    assert "ADAE rows with no AESER, not counted as serious: 1." in trial.notes


def test_whole_days_given_in_years_stay_whole():
    days = np.arange(1, 400)
    people = pd.DataFrame({"USUBJID": [f"S{day}" for day in days], "TRT01A": "A", "TRTDURY": days / 365.25})

    assert read_adam(people, adae()).subjects["days"].tolist() == days.tolist()
