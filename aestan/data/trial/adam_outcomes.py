"""How bad an event was, and what came of it. What is not recorded is left out, never taken as no."""

import numpy as np

from aestan.arrays import Bools, Floats
from aestan.data.table import Table
from aestan.data.tables.text import fold
from aestan.data.trial.adam_columns import Log, recorded, says_yes

_GRADES = ("ATOXGR", "ATOXGRN", "AETOXGR", "AETOXGRN", "ASEV", "AESEV", "ASEVN", "AESEVN")
_STOP_REASONS = ("DCTREAS", "DCSREAS", "DCREASCD", "DCDECOD")
OUTCOME_COLUMNS = ("AESER", "AESDTH", "AEOUT", "AEACN", *_GRADES)
STOP_COLUMNS = ("DSRAEFL", *_STOP_REASONS)

_FATAL_GRADE = 5
_GRADE_WORDS = {
    **{"mild": 1, "moderate": 2, "severe": 3, "life threatening": 4, "life-threatening": 4},
    **{"potentially life threatening": 4, "potentially life-threatening": 4, "fatal": 5, "death": 5},
    **{form.format(grade): grade for grade in range(6) for form in ("{}", "{}.0", "grade {}")},
    **dict.fromkeys(("unknown", "missing", "not applicable"), np.nan),
}
# Words of CDISC's terms. A column with none of them is in codes or in another language, and is not read.
_OUTCOME_WORDS = "recover|resolv|ongoing|fatal|death|died"
_ACTION_WORDS = "dose|drug|none|applicable|interrupt|withdraw|discontinu|stopped"
_REASON_WORDS = r"adverse|\b(?:te)?ae\b|complet|withdr|lost|death|efficacy|protocol|decision|other"
# Before a word, these deny it: "non-fatal", "ongoing at death".
_DENIALS = "not|non|no|other than"
_NOT_FATAL = f"{_DENIALS}|at|before|until|prior to"


def read_outcomes(listing: Table, log: Log) -> dict[str, Floats | Bools]:
    """Return each row's ``grade`` and its flags ``serious``, ``fatal`` and ``stopped``, where recorded."""
    found: dict[str, Floats | Bools] = {}
    deaths = []
    if (grade := _grades(listing)) is not None:
        log.count(np.isnan(grade), "ADAE rows with no grade, not counted as severe")
        found["grade"] = grade
        # A scale may end at severe, so the lack of this grade does not show that nobody died.
        if _FATAL_GRADE in grade:
            deaths.append(grade == _FATAL_GRADE)
    if _answered(listing, "AESER"):
        found["serious"] = says_yes(listing, "AESER")
        log.count(listing.flags("AESER").isna(), "ADAE rows with no AESER, not counted as serious")
    if _answered(listing, "AESDTH"):
        deaths.append(says_yes(listing, "AESDTH"))
    if _in_words(listing, "AEOUT", _OUTCOME_WORDS, log):
        deaths.append(_affirms(listing, "AEOUT", r"\b(?:fatal|death|died|deceased)\b", _NOT_FATAL))
    if deaths:
        found["fatal"] = np.logical_or.reduce(deaths)
    if _in_words(listing, "AEACN", _ACTION_WORDS, log):
        found["stopped"] = _affirms(listing, "AEACN", "withdraw|discontinu|stopped")
    return found


def stopped_subjects(people: Table, log: Log) -> Bools | None:
    """Mark the subjects of ADSL who stopped for an adverse event, or return None if it does not say."""
    if _answered(people, "DSRAEFL"):
        return says_yes(people, "DSRAEFL")
    column = recorded(people, *_STOP_REASONS)
    if column and _in_words(people, column, _REASON_WORDS, log):
        return _affirms(people, column, r"adverse (?:event|reaction|experience)s?\b|\b(?:te|s)?ae\b")
    return None


def _has(table: Table, column: str, pattern: str) -> Bools:
    return table.text(column).str.contains(pattern, case=False).to_numpy(bool)


def _affirms(table: Table, column: str, words: str, denials: str = _DENIALS) -> Bools:
    denied = _has(table, column, rf"temporar|\b(?:{denials})\b.*(?:{words})")
    return _has(table, column, words) & ~denied


def _answered(table: Table, flag: str) -> bool:
    return flag in table and bool(table.flags(flag).notna().any())


def _in_words(table: Table, column: str, words: str, log: Log) -> bool:
    if not recorded(table, column):
        return False
    understood = bool(_has(table, column, words).any())
    if not understood:
        example = table.text(column).dropna().iloc[0]
        log.notes.append(f"{column} is not read: its values, such as {example!r}, are not CDISC's terms.")
    return understood


def _grades(listing: Table) -> Floats | None:
    """Return each row's grade from the first column that gives it one, or None."""
    grades = np.full(len(listing), np.nan)
    for column in _GRADES:
        if np.isnan(grades).any() and recorded(listing, column):
            labels = listing.labels(column).cat
            known = np.array([*(_GRADE_WORDS.get(word, -1) for word in fold(labels.categories)), np.nan])
            own = known[labels.codes]
            listing.refuse(
                column, (own < 0) & np.isnan(grades), "is not a grade: 1 to 5, or mild, moderate or severe"
            )
            grades = np.where(np.isnan(grades), own, grades)
    return None if np.isnan(grades).all() else grades
