"""A trial of seven subjects, whose last is outside the safety population."""

import pandas as pd


def adsl(**columns):
    base = {"USUBJID": [f"S{i}" for i in range(1, 8)], "TRT01A": list("AAAABBB"), "SAFFL": list("YYYYYYN")}
    return pd.DataFrame(base | columns)


def adae(subjects=("S1", "S1", "S7"), **columns):
    return pd.DataFrame({"USUBJID": subjects, "AEDECOD": "Rash", "AEBODSYS": "Skin"} | columns)


def by_arm(trial):
    """Return each arm's subjects, subjects with an event, and events."""
    subjects, events = trial.subjects["arm"], trial.events
    return {
        arm: ((subjects == arm).sum(), own.nunique(), len(own))
        for arm, own in events.groupby("arm", observed=False)["subject"]
    }
