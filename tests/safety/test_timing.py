import numpy as np
import pandas as pd
import pytest
from scipy import stats

from aestan import InputError, read_adam, simulate_trial
from aestan.safety import time_to_event


@pytest.fixture(scope="module")
def trial():
    return read_adam(*simulate_trial(600, ("Placebo", "Drug"), rate=4, dispersion=0, seed=1))


def test_kaplan_meier_matches_scipy(trial):
    own = trial.first_events().query("arm == 'Drug'")
    curve = stats.ecdf(stats.CensoredData.right_censored(own["days"], ~own["event"])).cdf

    table = time_to_event(trial, seed=1).first_event.query("arm == 'Drug'")

    np.testing.assert_allclose(table["kaplan_meier"], curve.evaluate(table["day"]), atol=1e-12)
    assert (table["piecewise"] - table["kaplan_meier"]).abs().max() < 0.03


def test_a_constant_hazard_is_recovered_in_every_piece(trial):
    pieces = time_to_event(trial, breaks=[30, 90], seed=1).hazards.query("arm == 'Placebo'")

    assert pieces["end"].tolist() == [30, 90, 180]
    assert (abs(np.log(pieces["hazard"] * 365.25 / 4)) < 3 / np.sqrt(pieces["events"])).all()


def test_hazard_ratio_of_one_piece_is_the_closed_form(trial):
    (control, control_days), (events, days) = (
        trial.first_events().groupby("arm")[["event", "days"]].sum().values
    )
    exact = stats.betaprime(events + 0.5, control + 0.5, scale=control_days / days)

    row = time_to_event(trial, breaks=[], seed=1).hazard_ratios.iloc[0]

    np.testing.assert_allclose(
        row[["hazard_ratio", "lower", "upper"]].tolist(), exact.ppf([0.5, 0.025, 0.975]), 1e-4
    )
    assert row["prob_higher"] == pytest.approx(exact.sf(1), abs=1e-4)


def test_mean_cumulative_function_by_hand():
    adsl = pd.DataFrame({"USUBJID": list("abcd"), "TRT01A": "A", "TRTDUR": [10, 10, 10, 4]})
    adae = pd.DataFrame({"USUBJID": list("aadab"), "AEDECOD": "x", "ASTDY": [2, 2, 4, 7, 50]})

    table = time_to_event(read_adam(adsl, adae), seed=1).mean_cumulative.set_index("day")

    assert table["mean"].to_dict() == pytest.approx(
        {0: 0, 2: 0.5, 4: 0.75, 7: 0.75 + 1 / 3, 10: 0.75 + 1 / 3}
    )
    # Until someone leaves, the robust variance is that of a sample mean.
    assert table["se"][4] == pytest.approx(np.std([2, 0, 0, 1]) / 2)
    influence = np.array([2, 0, 0, 1]) / 4 - 3 / 16 + np.array([2, -1, -1, 0]) / 9
    assert table["se"][10] == pytest.approx(np.linalg.norm(influence))


def test_timing_needs_onsets_and_rising_breaks(trial):
    adsl, adae = simulate_trial(5, seed=1)

    with pytest.raises(InputError, match="ASTDY"):
        time_to_event(read_adam(adsl, adae.drop(columns="ASTDY")))
    with pytest.raises(InputError, match="rising"):
        time_to_event(trial, breaks=[30, 10])
