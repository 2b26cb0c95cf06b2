"""Which period is read, and over what time at risk."""

from pathlib import Path

import pandas as pd
import pytest
from trial_data import adae, adsl, by_arm

from aestan import InputError, read_adam

CASES = Path(__file__).parents[1] / "fixtures/cases"
EXTENSION = CASES / "extension_adsl.csv", CASES / "extension_adae.csv"


def crossover(**columns):
    """S4 never enters the second period, which begins on day 32."""
    return adsl(
        TRT02A=["B", "B", "B", None, "A", "A", None],
        TRTSDT="2020-01-01",
        TR01EDT="2020-01-20",
        TR02SDT=["2020-02-01"] * 3 + [None] + ["2020-02-01"] * 3,
        TR02EDT="2020-02-10",
        **columns,
    )


def test_an_extension_is_not_charged_to_the_first_arm():
    trial = read_adam(*EXTENSION)

    assert by_arm(trial) == {"Drug 10 mg": (100, 50, 50), "Placebo": (100, 10, 10)}
    assert set(trial.subjects["days"]) == {84}
    assert trial.set_aside["rows_other_period"] == 40


def test_all_periods_can_be_asked_for():
    trial = read_adam(*EXTENSION, period="all")

    assert (len(trial.events), set(trial.subjects["days"])) == (100, {168})


def test_a_period_whose_exposure_is_unknown_is_refused():
    with pytest.raises(InputError, match="period 1's own exposure"):
        read_adam(pd.read_csv(EXTENSION[0]).drop(columns="TR01DURD"), EXTENSION[1])


@pytest.mark.parametrize("stated", [{"APERIOD": [1, 2, 2]}, {}])
def test_a_later_period_has_its_own_arms_days_and_exposure(stated):
    rows = adae(["S1", "S1", "S5"], ASTDT=["2020-01-05", "2020-02-01", "2020-02-03"], **stated)

    first, second = read_adam(crossover(), rows), read_adam(crossover(), rows, period=2)

    assert (by_arm(first), set(first.subjects["days"])) == ({"A": (4, 1, 1), "B": (2, 0, 0)}, {20})
    assert (by_arm(second), set(second.subjects["days"])) == ({"A": (2, 1, 1), "B": (3, 1, 1)}, {10})
    assert second.events["onset"].tolist() == [1, 3]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"period": 3}, "one of 1, 2"),
        ({"period": 1, "arm": "TRT02A"}, "arm of period 2"),
        ({}, "period cannot be told"),
    ],
)
def test_an_unclear_period_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        read_adam(crossover(), adae(), **options)


def test_a_vaccine_trial_is_at_risk_until_follow_up_ends():
    people = adsl(TRTDUR=22, TRTSDT="2020-01-01", EOSDT="2020-06-28", DTHDT=[None, "2020-04-09", *[None] * 5])
    rows = adae(["S1", "S2", "S3", "S5"], ASTDY=[2, 60, 90, 120])

    trial = read_adam(people, rows)

    assert (trial.window, trial.subjects["days"].tolist()) == ("follow-up", [180, 100, 180, 180, 180, 180])
    assert len(trial.during_exposure()) == 4
    assert any("end of follow-up" in note for note in trial.notes)


def test_a_vaccine_trial_with_no_end_of_follow_up_has_rates_per_patient():
    rows = adae(["S1", "S2", "S3", "S5"], ASTDY=[2, 60, 90, 120])

    trial = read_adam(adsl(TRTDUR=22), rows)

    assert "days" not in trial.subjects
    assert any("rates are per patient" in note for note in trial.notes)
    assert read_adam(adsl(TRTDUR=22), rows, exposure="TRTDUR").window == "exposure"


def test_time_at_risk_ends_where_events_stop_being_treatment_emergent():
    people = adsl(TRTDUR=20, EOSDY=[700, 35, *[700] * 5])
    rows = adae(
        ["S1", "S2", "S3", "S5"] * 2, ASTDY=[2, 25, 40, 50, -3, 90, 200, 300], TRTEMFL=list("YYYYNNNN")
    )

    trial = read_adam(people, rows)

    assert (trial.window, trial.subjects["days"].tolist()) == ("exposure", [50, 35, 50, 50, 50, 50])
    assert any("more than 30 days after" in note for note in trial.notes)


def test_python_takes_the_command_lines_words():
    assert "days" not in read_adam(*EXTENSION, period="2", exposure="none").subjects


def test_a_rare_blank_exposure_takes_its_arms_median():
    days = [None, *range(1, 40)]
    people = pd.DataFrame({"USUBJID": [f"S{i}" for i in range(40)], "TRT01A": "A", "TRTDUR": days})

    trial = read_adam(people, adae(["S0"], ASTDY=3))

    assert trial.subjects["days"][0] == 20
    assert any("median" in note and note.endswith(": 1.") for note in trial.notes)
