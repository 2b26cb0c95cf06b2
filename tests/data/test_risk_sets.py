import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

from aestan.data.trial.risk_sets import cumulative_incidence, risk_sets

SURVFIT = json.loads((Path(__file__).parents[1] / "fixtures/from_r/survfit.json").read_text())


@pytest.mark.parametrize("method", ["aalen_johansen", "kaplan_meier"])
def test_curves_match_survfit(method):
    cause = np.array(SURVFIT["cause"])
    competing = cause == 2 if method == "aalen_johansen" else None

    curve = cumulative_incidence(SURVFIT["days"], cause == 1, competing, at=SURVFIT["at"])

    for column, expected in SURVFIT[method].items():
        assert curve[column].tolist() == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("events", [0, 20])
def test_none_or_all_with_the_event_have_exact_limits(events):
    row = cumulative_incidence([5] * 20, [bool(events)] * 20, at=[5]).iloc[0]

    assert (row["lower"], row["upper"]) == pytest.approx(tuple(binomtest(events, 20).proportion_ci()))


def test_a_curve_ends_with_follow_up_unless_nobody_is_left():
    censored = cumulative_incidence([1, 2], [True, False], at=[2, 3])
    complete = cumulative_incidence([1, 2], [True, False], [False, True], at=[2, 3])

    assert censored["incidence"].tolist() == pytest.approx([0.5, np.nan], nan_ok=True)
    assert complete["incidence"].tolist() == [0.5, 0.5]


def test_risk_sets_hold_those_censored_on_the_day_and_every_arm():
    arm = pd.Series(pd.Categorical(list("AABB"), list("ABC")))

    sets = risk_sets([2, 5, 2, 7], [True, False, False, True], arm)

    assert sets.days.tolist() == [2, 7]
    assert sets.at_risk.tolist() == [[2, 2, 0], [0, 1, 0]]
    assert sets.events.tolist() == [[1, 0, 0], [0, 1, 0]]
