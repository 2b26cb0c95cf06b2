import numpy as np
import pandas as pd
import pytest
from trial_data import adae, adsl

from aestan import InputError, read_adam
from aestan.safety import Trial, cumulative_incidence

EVENTS = adae(["S1", "S2", "S5"], ASTDY=[5, 30, 20])
DAYS = [40, 40, 10, 40, 40, 40, 40]  # S3 ends on day 10, with no event


def on_day(curves, day, group="Any event"):
    return curves.curves.query("day == @day and group == @group")


def test_the_pilot_matches_survfit_and_cmprsk(shared):
    trial = read_adam(shared / "data/trial/adsl.xpt", shared / "data/trial/adae.xpt", group="CQ01NAM")
    survfit = [
        [0.27906977, 0.048367517, 0.19461921, 0.38275031],
        [0.66666667, 0.051434450, 0.55959133, 0.75892424],
        [0.67857143, 0.050956593, 0.57182885, 0.76943294],
    ]

    chosen, usual = cumulative_incidence(trial, day=84), cumulative_incidence(trial)

    found = on_day(chosen, 84, "DERMATOLOGIC EVENTS")[["incidence", "se", "lower", "upper"]]
    assert found.to_numpy() == pytest.approx(np.array(survfit), abs=1e-7)
    assert usual.day == 183
    assert usual.differences["difference"][:2].tolist() == pytest.approx(
        [0.7380952 - 0.3262274, 0.7142857 - 0.3262274], abs=1e-6
    )


@pytest.mark.parametrize(
    ("columns", "competing", "expected"),
    [
        (
            {"EOSSTT": ["COMPLETED"] * 2 + ["DISCONTINUED"] + ["ONGOING"] * 4},
            "death and stopping early",
            2 / 4,
        ),
        ({"DCSREAS": ["Completed", None, "Moved away", *[None] * 4]}, "death and stopping early", 2 / 4),
        ({"DTHFL": [None, None, "Y", *[None] * 4]}, "death", 2 / 4),
        ({"EOSSTT": "ONGOING"}, "death and stopping early", 1 - 3 / 4 * 1 / 2),
        ({}, "", 1 - 3 / 4 * 1 / 2),
    ],
)
def test_leaving_competes_only_where_it_is_recorded(columns, competing, expected):
    curves = cumulative_incidence(read_adam(adsl(TRTDUR=DAYS, **columns), EVENTS))

    assert (curves.competing, curves.day) == (competing, 40)
    assert on_day(curves, 40)["incidence"].tolist() == pytest.approx([expected, 0.5])


def test_over_follow_up_only_death_competes():
    people = adsl(TRTDUR=1, EOSDY=DAYS, EOSSTT="DISCONTINUED", DTHFL="N")

    curves = cumulative_incidence(read_adam(people, EVENTS), day=40)

    assert (curves.competing, on_day(curves, 40)["incidence"].iloc[0]) == ("death", pytest.approx(0.625))


def test_the_difference_covers_the_truth():
    """Exponential times to the event and to leaving, with staggered entry."""
    rng, size, trials, day = np.random.default_rng(1), 80, 200, 60
    hazard, leaving = np.repeat([0.004, 0.01], size), np.repeat([0.002, 0.012], size)
    chance = hazard / (hazard + leaving) * -np.expm1(-(hazard + leaving) * day)
    arm, covered = pd.Categorical(np.repeat(["Placebo", "Drug"], size)), 0
    for _ in range(trials):
        onset, leaves = rng.exponential(1 / hazard), rng.exponential(1 / leaving)
        ends = np.minimum(leaves, rng.uniform(20, 150, 2 * size))
        subjects = pd.DataFrame({"arm": arm, "days": ends, "left": ends == leaves})
        events = pd.DataFrame({"subject": range(2 * size), "arm": arm, "onset": onset})[onset <= ends]
        row = cumulative_incidence(Trial(subjects, events), day=day).differences.iloc[0]
        covered += row["lower"] < chance[-1] - chance[0] < row["upper"]

    assert covered / trials == pytest.approx(0.95, abs=3 * np.sqrt(0.95 * 0.05 / trials))


@pytest.mark.parametrize(("day", "message"), [(41, "last day is 40"), (0, "day must be")])
def test_a_day_outside_the_trial_is_refused(day, message):
    with pytest.raises(InputError, match=message):
        cumulative_incidence(read_adam(adsl(TRTDUR=DAYS), EVENTS), day=day)


def test_a_panel_is_drawn_for_each_group_with_an_event():
    trial = read_adam(adsl(TRTDUR=DAYS), EVENTS.assign(AESER="N"), group={"Skin": ["Rash"]})
    curves = cumulative_incidence(trial)

    assert [ax.get_title("left") for ax in curves.plot_groups().figure.axes] == ["Any event", "Skin"]
    assert curves.plot("Skin").lines[0].get_ydata()[-1] == pytest.approx(62.5)
