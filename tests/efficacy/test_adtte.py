"""Reading ADTTE."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from aestan import InputError
from aestan.data.trial.adtte import read_adtte
from aestan.efficacy import simulate_adtte

TRIAL = simulate_adtte(0.6, (300, 200), 0.1, seed=1)
TWO_PARAMETERS = pd.concat([TRIAL.assign(PARAMCD="SEVERE", CNSR=1), TRIAL], ignore_index=True)
THREE_ARMS = TRIAL.assign(TRTP=TRIAL.TRTP.mask(TRIAL.index < 100, "Low, 10 µg"))


def assert_is_the_trial(read):
    assert read.days.tolist() == TRIAL.AVAL.tolist()
    assert read.case.tolist() == (TRIAL.CNSR == 0).tolist()
    assert read.by_arm(np.ones(500)) == (300, 200)


def test_a_transport_file(tmp_path):
    pyreadstat.write_xport(TRIAL, tmp_path / "adtte.xpt", file_format_version=5)

    read = read_adtte(tmp_path / "adtte.xpt", columns=["region"])

    assert_is_the_trial(read)
    assert read.table.text("region").tolist() == TRIAL.REGION.tolist()
    assert (read.arms, read.endpoint) == (("Vaccine", "Placebo"), "Time to a simulated case (CASE)")


def test_a_file_as_a_spreadsheet_saves_it(tmp_path):
    typed = TRIAL.assign(
        TRTP=TRIAL.TRTP.where(TRIAL.index % 9 > 0, TRIAL.TRTP.str.upper() + " "),
        AVAL=TRIAL.AVAL / 7,
        AVALU="Week",
    )
    text = typed.rename(columns=str.lower).to_csv(sep=";", decimal=",", index=False, na_rep="NA")
    (tmp_path / "adtte.csv").write_text(f"Study 001, final\n\n{text}\n\n", "utf-8-sig")

    assert_is_the_trial(read_adtte(tmp_path / "adtte.csv", control="placebo"))


def test_the_pilot_study(shared):
    path = shared / "data/trial/dataset_json/adtte.xpt"

    read = read_adtte(path, vaccine=["Xanomeline High Dose"])

    assert read.by_arm(read.case) == (61, 29)
    assert "Set aside, subjects with another arm: 84." in read.notes
    assert read.period()[0].startswith("2012-")


def test_one_parameter_is_chosen():
    assert_is_the_trial(read_adtte(TWO_PARAMETERS, param="case"))


def test_any_positive_cnsr_is_censoring():
    assert_is_the_trial(read_adtte(TRIAL.assign(CNSR=TRIAL.CNSR * (1 + TRIAL.index % 3))))


def test_the_planned_arm_is_used_unless_another_is_named():
    table = TRIAL.assign(TRTA=np.where(TRIAL.index < 290, "Vaccine", "Placebo"))

    assert [read_adtte(table, arm=arm).vaccinated.sum() for arm in (None, "TRTA")] == [300, 290]


def test_arms_are_chosen_or_pooled():
    assert read_adtte(THREE_ARMS, vaccine=["Low, 10 µg"]).by_arm(np.ones(300)) == (100, 200)
    assert_is_the_trial(read_adtte(THREE_ARMS, vaccine=["Vaccine", "Low, 10 µg"]))
    assert read_adtte(TRIAL.assign(TRTP=(TRIAL.TRTP == "Vaccine") * 1.0), control=0).arms == ("1", "0")


def test_a_population_and_blanks_are_counted():
    table = TRIAL.assign(
        PPROTFL=np.where(TRIAL.index < 20, None, "Y"), AVAL=TRIAL.AVAL.mask(TRIAL.index >= 497)
    )

    outside, blank = read_adtte(table, population="PPROTFL").set_aside

    assert (outside.subjects_vaccine, outside.subjects_control, blank.subjects_control) == (20, 0, 3)
    assert any("without PPROTFL = Y are analysed" in note for note in read_adtte(table).notes)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (TWO_PARAMETERS, {}, "2 parameters in PARAMCD: CASE, SEVERE. Choose"),
        (TWO_PARAMETERS, {"param": "SEVER"}, "Did you mean 'SEVERE'"),
        (TRIAL.drop(columns=["PARAMCD", "PARAM"]), {"param": "CASE"}, "no PARAMCD"),
        (pd.concat([TRIAL, TRIAL[4:5]]), {}, "'SIM-5' appears twice"),
        (TRIAL.assign(AVAL=TRIAL.AVAL.mask(TRIAL.index == 3, -2)), {}, "'-2' is a negative time"),
        (TRIAL.assign(CNSR=TRIAL.CNSR - 1), {}, "CNSR.*below 0"),
        (TRIAL.assign(AVALU="hours"), {}, "none of days"),
        (TRIAL.drop(columns="CNSR"), {}, "no column 'CNSR'"),
        (TRIAL.drop(columns="TRTP"), {}, "--arm"),
        (TRIAL.assign(TRTP="Placebo"), {}, "two arms"),
        (TRIAL.replace("Placebo", "MenACWY"), {}, "MenACWY, Vaccine. Name the control"),
        (THREE_ARMS, {}, "--vaccine"),
        (TRIAL, {"vaccine": ["placebo"]}, "both the vaccine and the control"),
    ],
)
def test_bad_input_is_refused(table, options, message):
    with pytest.raises(InputError, match=message):
        read_adtte(table, **options)


@pytest.mark.parametrize(
    ("subjects", "attack_rate"), [(5000, 0.002), (300, 0.1), (300, 0.4), (40, 0.5), (100, 0.9)]
)
def test_reversed_censoring_is_refused_and_the_right_one_is_not(subjects, attack_rate):
    for seed in range(5):
        table = simulate_adtte(0.3, (subjects, subjects), attack_rate, seed)
        reversed_ = table.assign(CNSR=1 - table.CNSR)

        assert (
            read_adtte(table).case.sum()
            == read_adtte(reversed_, trust_cnsr=True).case.size - table.CNSR.sum()
        )
        if attack_rate < 0.9:  # With nearly everyone a case, the reverse is an ordinary trial too.
            with pytest.raises(InputError, match="other way round"):
                read_adtte(reversed_)


def test_nearly_everyone_may_be_a_case_if_the_rest_outlast_them():
    days = np.random.default_rng(1).exponential(100, 500)

    assert read_adtte(TRIAL.assign(AVAL=days.clip(max=365), CNSR=(days > 365) * 1)).case.mean() > 0.95
    with pytest.raises(InputError, match="490 of 500 subjects would be cases"):
        read_adtte(TRIAL.assign(AVAL=days, CNSR=(TRIAL.index % 50 == 0) * 1))


def test_a_description_of_censoring_shows_the_reversal():
    table = TRIAL.assign(CNSDTDSC=np.where(TRIAL.CNSR == 0, "Last contact", None))

    with pytest.raises(InputError, match="CNSDTDSC"):
        read_adtte(table)
