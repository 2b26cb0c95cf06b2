"""How bad an event was, and what came of it. What is not recorded is left out, never taken as no."""

from functools import partial

import numpy as np

from aestan.arrays import Bools, Floats
from aestan.data.table import Table
from aestan.data.tables.text import fold
from aestan.data.trial import vocabulary
from aestan.data.trial.adam_columns import Log, answered, first_known, recorded, says_yes
from aestan.data.trial.vocabulary import decode
from aestan.data.trial.window import DEATH_DATES

_GRADES = ("ATOXGR", "AETOXGR", "ASEV", "AESEV")
_ACTIONS = ("AEACN", *(f"AEACN{number}" for number in range(1, 10)))
_CAUSALITY = ("AREL", "AEREL")
DESCRIPTIONS = ("AEOUT", *_ACTIONS, *_CAUSALITY, *_GRADES, *(f"{name}N" for name in _GRADES))
OUTCOME_COLUMNS = ("AESER", "AESDTH", *DESCRIPTIONS)
_STUDY_REASONS = ("DCSREAS", "DCDECOD", "DCREASCD")
DISPOSITION_COLUMNS = ("DSRAEFL", "DCTREAS", "EOTSTT", "EOSSTT", "DISCONFL", "DTHFL", *_STUDY_REASONS)

_FATAL_GRADE = 5


def read_outcomes(listing: Table, log: Log) -> dict[str, Floats | Bools]:
    """Return each row's ``grade``, ``serious``, ``fatal``, ``stopped`` and ``related``, where recorded."""
    found: dict[str, Floats | Bools] = {}
    deaths = _answers(listing, ["AEOUT"], vocabulary.FATAL, log)
    if not np.isnan(grade := _grades(listing, log)).all():
        log.count(np.isnan(grade), "ADAE rows with no grade, not counted as severe")
        found["grade"] = grade
        # A scale may end at severe, so the lack of this grade does not show that nobody died.
        if _FATAL_GRADE in grade:
            deaths.append(grade == _FATAL_GRADE)
    if answered(listing, "AESER"):
        found["serious"] = says_yes(listing, "AESER")
        log.count(listing.flags("AESER").isna(), "ADAE rows with no AESER, not counted as serious")
    if answered(listing, "AESDTH"):
        deaths.append(says_yes(listing, "AESDTH"))
    if deaths:
        found["fatal"] = fatal = np.logical_or.reduce(deaths)
        if "serious" in found:
            log.count(fatal & ~says_yes(listing, "AESER"), "Fatal events that AESER does not mark as serious")
    if withdrawals := _answers(listing, list(_ACTIONS), vocabulary.WITHDRAWN, log):
        found["stopped"] = np.logical_or.reduce(withdrawals)
    if recorded(listing, "AEACN") and not recorded(listing, *_ACTIONS[1:]):
        several = fold(listing.text("AEACN")) == "multiple"
        log.count(
            several, "ADAE rows with AEACN = MULTIPLE but no AEACN1, not counted as leading to stopping"
        )
    related = first_known(listing, _CAUSALITY, partial(decode, codelist=vocabulary.RELATED, log=log))
    if not np.isnan(related).all():
        log.count(np.isnan(related), "ADAE rows with no causality, not counted as related")
        found["related"] = related == 1
    return found


def read_disposition(people: Table, log: Log) -> dict[str, Bools]:
    """Mark who ``stopped`` for an adverse event, ``left`` treatment early, or ``died``, where ADSL says."""
    found = {}
    if answered(people, "DSRAEFL"):
        found["stopped"] = says_yes(people, "DSRAEFL")
    elif column := recorded(people, "DCTREAS", *_STUDY_REASONS):
        for stopped in _answers(people, [column], vocabulary.FOR_AN_EVENT, log):
            found["stopped"] = stopped

    column = recorded(people, "EOTSTT", "DCTREAS", "EOSSTT", "DISCONFL", *_STUDY_REASONS)
    if column == "DISCONFL":
        found["left"] = says_yes(people, column)
    elif column in ("DCTREAS", "DCSREAS"):
        # ADaM gives a reason only for those who left, so its wording does not matter.
        reasons = fold(people.text(column))
        found["left"] = np.asarray(reasons.notna() & ~reasons.isin(["completed", "ongoing"]))
    elif column and (left := _answers(people, [column], vocabulary.LEFT_EARLY, log)):
        found["left"] = left[0]

    deaths = [people.column(name).notna().to_numpy() for name in DEATH_DATES if name in people]
    if "DTHFL" in people:
        deaths.append(says_yes(people, "DTHFL"))
    if column := recorded(people, *_STUDY_REASONS):
        deaths.append(np.asarray(fold(people.text(column)) == "death"))
    if deaths:
        found["died"] = np.logical_or.reduce(deaths)
    return found


def _answers(table: Table, columns: list[str], codelist: vocabulary.Codelist, log: Log) -> list[Bools]:
    """Return where each column says yes, for those that say yes or no anywhere."""
    meanings = [decode(table, column, codelist, log) for column in columns if recorded(table, column)]
    return [meaning == 1 for meaning in meanings if not np.isnan(meaning).all()]


def _grades(listing: Table, log: Log) -> Floats:
    """Return each row's grade from the first column that gives it one."""

    def read(rows: Table, column: str) -> Floats:
        codelist = vocabulary.SEVERITY_NUMBERS if column.endswith("SEVN") else vocabulary.GRADES
        return decode(rows, column, codelist, log)

    # A numeric twin only orders its column's words, so it is read only in their absence.
    return first_known(listing, [recorded(listing, name) or f"{name}N" for name in _GRADES], read)
