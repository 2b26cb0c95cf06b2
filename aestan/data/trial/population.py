"""Who is in the safety population, and in which arm."""

import numpy as np
import pandas as pd

from aestan.arrays import Bools
from aestan.data.table import Table
from aestan.data.tables.text import fold, listed
from aestan.data.trial.adam_columns import Log, recorded, says_yes, subject_rows
from aestan.data.trial.counts import read_arms
from aestan.errors import InputError

_ACTUAL_ARMS = ("TRT01A", "ACTARM", "TRTA")
_ARMS = (*_ACTUAL_ARMS, "arm")
POPULATION_COLUMNS = ("SAFFL", "TRT01P", "ACTARMCD", "ARMCD", "ARMNRS", *_ARMS)
# What SDTM puts in place of an arm for a subject who was never treated.
_NO_ARM = (
    "screen failure",
    "scrnfail",
    "not assigned",
    "notassgn",
    "not treated",
    "nottrt",
    "assigned, not treated",
)


def safety_population(people: Table, listing: Table, log: Log) -> tuple[Table, Table]:
    """Return the rows of the subjects who were treated."""
    ids = people.text("USUBJID")
    people.refuse("USUBJID", ids.isna(), "stands where a subject is needed")
    people.refuse("USUBJID", ids.duplicated(), "is repeated, but ADSL has one row a subject")
    listing.refuse("USUBJID", subject_rows(listing, people) < 0, f"is not in {people.name}")
    if "SAFFL" in people:
        outside, rule = ~says_yes(people, "SAFFL"), "has SAFFL = Y"
    else:
        outside, rule = _untreated(people), "was treated"
        kept = "all but screen failures and others never dosed" if outside.any() else "every subject"
        log.notes.append(f"There is no SAFFL, so the safety population is {kept}.")
    if outside.all():
        raise InputError(f"{people.name}: no subject {rule}, so the safety population is empty.")
    people = log.drop(people, outside, "subjects_not_safety", "subjects outside the safety population")
    theirs = subject_rows(listing, people) < 0
    return people, log.drop(listing, theirs, "rows_not_safety", "ADAE rows of those subjects")


def subject_arms(people: Table, named: str | None, log: Log) -> pd.Series[str]:
    """Return each subject's arm, by default the one actually received."""
    column = named or recorded(people, *_ARMS)
    # ADaM's ARM is the planned one; only a table with no other is taken at its word.
    if column is None or (named is None and column == "arm" and "TRT01P" in people):
        raise InputError(
            f"{people.name} has no actual arm ({listed(_ACTUAL_ARMS)}). Name the column of arms to use."
        )
    if named is None and column == "arm":
        log.notes.append("ADSL has no TRT01A, so its column ARM is taken as the arm actually received.")
    arms = read_arms(people, column)
    if column.startswith("TRT") and column.endswith("A") and recorded(people, f"{column}N"):
        order = people.numbers(f"{column}N").groupby(arms).min().sort_values(kind="stable")
        return arms.cat.reorder_categories(list(order.index))
    return arms


def refuse_other_treatment(listing: Table, people: Table, arms: pd.Series[str], dosed: Bools) -> None:
    """Refuse an event under another treatment than its subject's arm, where TRTA uses the arms' names."""
    given = fold(listing.text("TRTA")) if recorded(listing, "TRTA") else None
    if given is not None and given.isin(names := fold(arms.cat.categories)).any():
        own = names.take(arms.cat.codes.to_numpy()[subject_rows(listing, people)])
        listing.refuse(
            "TRTA",
            given.notna() & (given != own) & dosed,
            "is not the subject's arm in ADSL. For a crossover or an extension, give ADSL's TRT02A and "
            "ADAE's APERIOD; or name ADSL's column of arms to count every event under it",
        )


def _untreated(people: Table) -> Bools:
    untreated = np.zeros(len(people), bool)
    for column in (
        "ACTARM",
        "ACTARMCD",
        "ARMNRS",
        "TRT01A",
        *(() if "ACTARM" in people else ("arm", "ARMCD")),
    ):
        if recorded(people, column):
            untreated |= fold(people.text(column)).isin(_NO_ARM)
    if recorded(people, "RFXSTDTC"):
        untreated |= people.column("RFXSTDTC").isna().to_numpy()
    return untreated
