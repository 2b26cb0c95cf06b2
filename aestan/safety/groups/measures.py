"""How often each group of events happens in each arm, and how that compares with the control."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from aestan.data.trial.counts import DAYS_IN
from aestan.data.trial.trial import Trial
from aestan.safety.classical import risk_difference
from aestan.safety.posterior import GammaRates
from aestan.safety.priors import JEFFREYS
from aestan.safety.timing.partial_likelihood import case_risk_sets, first_cases, hazard_ratios, two_arm_ratio

ANY_EVENT = "Any event"
_KEYS = ["comparison", "arm"]


@dataclass(frozen=True, eq=False)
class GroupMeasures:
    """A ``table`` with a row for each group and arm, and the risk ``sets`` of each row that has a ratio."""

    table: pd.DataFrame
    sets: dict[Hashable, pd.DataFrame]

    @classmethod
    def of(cls, trial: Trial, control: str) -> Self:
        """Measure the trial's groups, and then any event."""
        groups = trial.groups | {ANY_EVENT: trial.groups.get(ANY_EVENT, np.ones(len(trial.events), bool))}
        group, event = np.nonzero(list(groups.values()))
        members = pd.Series(group, trial.events.index[event], name="comparison")
        table = count_groups(trial, members, list(groups), control)
        treated = table[table["arm"] != control]
        sets: dict[Hashable, pd.DataFrame] = {}
        if trial.timed:
            cases = first_cases(trial.during_exposure().join(members, how="inner"))
            ratios = []
            for arm, rows in treated.groupby("arm"):
                of_arm = case_risk_sets(cases, trial.subjects, str(arm), control)
                sets |= {row: of_arm[of_arm["comparison"] == own] for row, own in rows["comparison"].items()}
            for number, rows in treated.groupby("comparison"):
                pairs = [(arm, control) for arm in rows["arm"]]
                ratios += hazard_ratios(cases[cases["comparison"] == number], trial.subjects, pairs)
        else:
            controls = table[table["arm"] == control].set_index("comparison")
            sets = {
                row: _one_risk_set(own, controls.loc[own["comparison"]]) for row, own in treated.iterrows()
            }
            ratios = [two_arm_ratio(own) for own in sets.values()]
        columns = ["hazard_ratio" if trial.timed else "risk_ratio", "lower", "upper", "prob_higher"]
        return cls(
            table.drop(columns="comparison").join(pd.DataFrame(ratios, treated.index, columns, float)), sets
        )


def count_groups(trial: Trial, members: pd.Series[int], names: list[str], control: str) -> pd.DataFrame:
    """Count each group in each arm. ``members`` gives positions in ``names``, and is indexed by event."""
    table = _subjects(trial, members, names, control)
    if not trial.timed:
        return table
    return table.join(
        _incidence(trial, first_cases(trial.during_exposure().join(members, how="inner")), table)
    )


def _subjects(trial: Trial, members: pd.Series[int], names: list[str], control: str) -> pd.DataFrame:
    sizes = trial.subjects.groupby("arm", observed=False).size().rename("subjects").reset_index()
    table = pd.DataFrame({"comparison": range(len(names)), "group": names}).merge(sizes, how="cross")
    events = trial.events.join(members, how="inner")
    found = events.groupby(_KEYS)["subject"].agg(with_event="nunique", events="size")
    table = table.join(found, on=_KEYS).fillna(dict.fromkeys(found, 0)).astype(dict.fromkeys(found, "int64"))
    table.insert(5, "percent", 100 * table["with_event"] / table["subjects"])
    is_control = table["arm"] == control
    controls = table[is_control].iloc[table["comparison"]].set_index(table.index)
    counts = (rows[name] for rows in (table, controls) for name in ("with_event", "subjects"))
    return table.join(risk_difference(*counts).mask(is_control)).astype({"arm": "str"})


def _incidence(trial: Trial, cases: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """First events per patient-year at risk."""
    spared = (cases["days"] - cases["onset"]).groupby([cases["comparison"], cases["arm"].astype("str")])
    sums = spared.agg(["size", "sum"]).reindex(pd.MultiIndex.from_frame(table[_KEYS]), fill_value=0)
    exposed = trial.subjects.groupby("arm", observed=False)["days"].sum()[table["arm"]].to_numpy()
    first, years = sums["size"].to_numpy(int), (exposed - sums["sum"].to_numpy()) / DAYS_IN["years"]
    at_risk = np.where(years > 0, years, np.nan)
    posterior = GammaRates(JEFFREYS.shape + first, at_risk)
    _, lower, upper = np.transpose([posterior.interval(row) for row in range(len(table))])
    columns = {"incidence": first / at_risk, "incidence_lower": lower * (first > 0), "incidence_upper": upper}
    return pd.DataFrame({"first_events": first, "years_at_risk": years, **columns})


def _one_risk_set(treated: pd.Series[float], control: pd.Series[float]) -> pd.DataFrame:
    """With no onsets, everyone is at risk of every event, and the partial likelihood gives the risk ratio.

    It takes the counts to be Poisson. Weighting them gives the binomial's smaller variance, which is Katz's.
    """
    some, every = (np.array([treated[name], control[name]], float) for name in ("with_event", "subjects"))
    poisson = np.sum(1 / (some + 0.5))
    events = some * poisson / (poisson - np.sum(1 / (every + 1)))
    columns = {"treated_at_risk": every[0], "control_at_risk": every[1], "events": events}
    return pd.DataFrame({"in_treated": [True, False], **columns})[(some > 0) & every.all()]
