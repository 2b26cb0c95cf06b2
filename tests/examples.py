"""A small fit of every kind, on simulated data."""

import pandas as pd

import aestan
from aestan.efficacy import TimeToCaseModel, simulate_adtte, simulate_efficacy


def reports():
    return aestan.simulate_reports(1500, 1500, 30, seed=1)


def dated_reports():
    table = reports().to_frame()
    day = pd.factorize(table["report_id"])[0] * 37 % 270
    return aestan.read_reports(table.assign(date=pd.Timestamp("2020-01-01") + pd.to_timedelta(day, "D")))


def trial():
    return aestan.read_adam(*aestan.simulate_trial(subjects=40, terms=8, seed=1))


EXAMPLES = {
    "signals": lambda: aestan.SignalModel().fit(reports().cohort("SIMULATED-TARGET"), seed=1),
    "screen": lambda: aestan.screen(reports(), seed=1),
    "monitor": lambda: aestan.MonitorModel(every="quarter").fit(dated_reports(), seed=1),
    "review": lambda: aestan.ReviewModel("SIMULATED-TARGET", "Simulated event 0020").fit(reports()),
    "counts": lambda: aestan.CountModel("aec ~ age + sex", family="NBI").fit(
        aestan.simulate_counts(300, seed=1)
    ),
    "efficacy": lambda: aestan.EfficacyModel().fit(cases=(8, 162), person_time=(2214, 2222), seed=1),
    "subgroups": lambda: aestan.EfficacyModel().fit_subgroups(
        simulate_efficacy({"A": 0.8, "B": 0.6}, seed=1), seed=1
    ),
    "times": lambda: TimeToCaseModel().fit(simulate_adtte(subjects=(1000, 1000), seed=1), seed=1),
    "design": lambda: aestan.SequentialDesign([32, 62], alpha=0.025).fit(),
    "rates": lambda: aestan.RateModel().fit(trial(), seed=1),
    "terms": lambda: aestan.TermModel().fit(trial(), seed=1),
    "safety": lambda: aestan.SafetyModel().fit(trial(), seed=1),
}
