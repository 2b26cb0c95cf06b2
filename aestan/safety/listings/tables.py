"""The descriptive tables that open a safety report."""

import numpy as np
import pandas as pd

from aestan.data.trial.counts import DAYS_IN, PATIENT_YEAR
from aestan.data.trial.groups import SEVERE
from aestan.data.trial.terms import KEYS
from aestan.data.trial.trial import Trial
from aestan.safety.classical import wilson
from aestan.safety.posterior import GammaRates
from aestan.safety.priors import JEFFREYS

ANY_TERM = "(any term)"
_CATEGORIES = {
    "any": "Any event",
    "serious": "Serious",
    "severe": "Severe (grade 3 or more)",
    "fatal": "Fatal",
    "stopped": "Leading to stopping",
}


def overview(trial: Trial) -> pd.DataFrame:
    """Return the subjects with any, a serious, a severe, a fatal, and a treatment-ending event, by arm.

    What the data do not record is missing, never zero.
    """
    events, sizes = trial.events.assign(any=True), trial.subjects.groupby("arm").size()
    if "grade" in events:
        events["severe"] = events["grade"] >= SEVERE
    tables = []
    for flag, category in _CATEGORIES.items():
        table = pd.DataFrame({"category": category, "subjects": sizes, "with_event": pd.NA, "events": pd.NA})
        if flag in events:
            by_arm = events[events[flag]].groupby("arm", observed=False)["subject"]
            table = table.assign(with_event=by_arm.nunique(), events=by_arm.size())
        elif flag in trial.subjects:
            flagged = trial.subjects.groupby("arm")[flag].sum()
            table = table.assign(category=f"{category} (from ADSL)", with_event=flagged)
        tables.append(table.reset_index().astype({"arm": "str", "with_event": "Int64", "events": "Int64"}))
    joined = pd.concat(tables, ignore_index=True)[["category", "arm", "subjects", "with_event", "events"]]
    return joined.assign(percent=100 * joined["with_event"].astype(float) / joined["subjects"])


def class_by_term(trial: Trial) -> pd.DataFrame:
    """Return subjects and events by body system, term and arm, each subject once at their worst grade.

    Each body system starts with rows for any of its terms, and its commonest terms follow.
    """
    events = pd.concat([trial.events.assign(term=ANY_TERM), trial.events], ignore_index=True)
    graded = "grade" in events
    keys = [*KEYS, "arm"]
    worst = events.groupby([*keys, "subject"]).agg(
        events=("subject", "size"), grade=("grade" if graded else "subject", "max")
    )
    found = worst.groupby(keys)["events"].agg(with_event="size", events="sum")
    if graded:
        grades = pd.get_dummies(worst["grade"].astype("Int64"), prefix="grade", dtype=int)
        if worst["grade"].isna().any():
            grades["grade_unknown"] = worst["grade"].isna().astype(int)
        found = found.join(grades.groupby(keys).sum())
    terms = found.groupby(KEYS)["with_event"].sum().reset_index().assign(own=lambda t: t["term"] != ANY_TERM)
    terms = terms.sort_values(
        ["body_system", "own", "with_event", "term"], ascending=[True, True, False, True]
    )
    sizes = trial.subjects.groupby("arm").size().rename("subjects").reset_index()
    table = terms[KEYS].merge(sizes, how="cross").join(found, on=keys)
    table[found.columns] = table[found.columns].fillna(0).astype("int64")
    table.insert(5, "percent", 100 * table["with_event"] / table["subjects"])
    if graded:
        highest = worst.groupby(keys)["grade"].max().rename("worst_grade")
        table = table.join(highest, on=keys).astype({"worst_grade": "Int64"})
    return table.astype({"arm": "str"})


def incidence(trial: Trial, rates: pd.DataFrame) -> pd.DataFrame:
    """Return the three measures of how often events happen. ``rates`` is a `RateFit` summary."""

    def measure(name: str, unit: object, *columns: object) -> pd.DataFrame:
        figures = dict(zip(("count", "denominator", "estimate", "lower", "upper"), columns, strict=True))
        return pd.DataFrame({"measure": name, "arm": trial.arms, "per": unit, **figures})

    some, every = rates["with_event"].to_numpy(int), rates["subjects"].to_numpy(int)
    tables = [measure("Subjects with an event", "subject", some, every, some / every, *wilson(some, every))]
    if trial.timed:
        sums = trial.first_events().groupby("arm").sum()
        first, years = sums["event"].to_numpy(), sums["days"].to_numpy() / DAYS_IN["years"]
        posterior = GammaRates(JEFFREYS.shape + first, years)
        limits = np.transpose([posterior.interval(arm) for arm in range(len(first))])
        tables.append(measure("First events per time at risk", PATIENT_YEAR, first, years, *limits))
    columns = (rates[name] for name in ("events", "exposure", "rate", "rate_lower", "rate_upper"))
    return pd.concat(
        [*tables, measure("All events per exposure", rates["unit"], *columns)], ignore_index=True
    )


def side_by_side(table: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Return `overview` or `class_by_term` as text for a reader, with the arms as columns."""
    grades = [name for name in table if name.startswith("grade_")]
    columns = {}
    for (arm, size), own in table.groupby(["arm", "subjects"], sort=False):
        cells = [
            "not recorded"
            if pd.isna(some)
            else f"{some:,} ({percent:.{2 if 0 < percent < 0.1 else 1}f}%)"
            + ("" if pd.isna(events) or not events else f" [{events:,}]")
            for some, percent, events in zip(own["with_event"], own["percent"], own["events"], strict=True)
        ]
        columns[f"{arm} (N = {size:,})"] = [cell.replace(" ", "\xa0") for cell in cells]
        if grades:
            header = f"{arm}: worst grade {'/'.join(name[6:].replace('unknown', '?') for name in grades)}"
            columns[header] = ["/".join(map(str, row)) if any(row) else "" for row in own[grades].to_numpy()]
    labels = (
        table[keys]
        .drop_duplicates(ignore_index=True)
        .rename(columns=lambda key: key.replace("_", " ").capitalize())
    )
    return labels.assign(**columns)
