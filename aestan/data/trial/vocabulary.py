"""Coded values. A value means something only if it is one of its standard's terms, or is mapped to one."""

from collections.abc import Mapping

import numpy as np

from aestan.arrays import Floats
from aestan.data.codes import translate
from aestan.data.table import Table
from aestan.data.tables.text import look_up
from aestan.data.trial.adam_columns import Log

type Codelist = Mapping[str, float]
"""Each term's meaning as a number, such as 1 for yes and 0 for no. NaN says nothing."""


def _yes_no(yes: str, no: str, unknown: str = "UNKNOWN") -> Codelist:
    meanings = ((yes, 1.0), (no, 0.0), (unknown, np.nan))
    return {term: meaning for terms, meaning in meanings for term in terms.split("; ")}


# CDISC's codelists OUT, ACN, NCOMPLT, SBJTSTAT, AESEV and TOXGR.
FATAL = _yes_no(
    "FATAL",
    "NOT RECOVERED/NOT RESOLVED; RECOVERED/RESOLVED; RECOVERED/RESOLVED WITH SEQUELAE; RECOVERING/RESOLVING",
)
WITHDRAWN = _yes_no(
    "DRUG WITHDRAWN",
    "DOSE INCREASED; DOSE NOT CHANGED; DOSE RATE REDUCED; DOSE REDUCED; DRUG INTERRUPTED; NOT APPLICABLE",
    "UNKNOWN; MULTIPLE",
)
_OTHER_REASONS = (
    "DEATH; DISEASE RELAPSE; FAILURE TO MEET CONTINUATION CRITERIA; FAILURE TO MEET RANDOMIZATION CRITERIA; "
    "LACK OF EFFICACY; LOST TO FOLLOW-UP; NON-COMPLIANCE WITH STUDY DRUG; OTHER; PHYSICIAN DECISION; "
    "PREGNANCY; PROGRESSIVE DISEASE; PROTOCOL DEVIATION; PROTOCOL VIOLATION; RECOVERY; SCREEN FAILURE; "
    "SITE TERMINATED BY SPONSOR; STUDY TERMINATED BY SPONSOR; TECHNICAL PROBLEMS; "
    "WITHDRAWAL BY PARENT/GUARDIAN; WITHDRAWAL BY SUBJECT"
)
FOR_AN_EVENT = _yes_no("ADVERSE EVENT", f"COMPLETED; ONGOING; {_OTHER_REASONS}")
LEFT_EARLY = _yes_no(f"DISCONTINUED; ADVERSE EVENT; {_OTHER_REASONS}", "COMPLETED; ONGOING")
# Past 3, a number for a severity is the sponsor's own, and often stands for "missing".
SEVERITY_NUMBERS: Codelist = {"1": 1, "2": 2, "3": 3}
GRADES: Codelist = {
    **{"MILD": 1, "MODERATE": 2, "SEVERE": 3, "LIFE THREATENING": 4, "LIFE-THREATENING": 4},
    **{"POTENTIALLY LIFE THREATENING": 4, "POTENTIALLY LIFE-THREATENING": 4, "FATAL": 5, "DEATH": 5},
    **{form.format(grade): grade for grade in range(6) for form in ("{}", "GRADE {}")},
    **dict.fromkeys(("UNKNOWN", "MISSING", "NOT APPLICABLE"), np.nan),
}
# CDISC leaves causality to the sponsor. These are the usual scales, cut at "possible".
RELATED = _yes_no(
    "RELATED; DEFINITELY RELATED; PROBABLY RELATED; POSSIBLY RELATED; CERTAIN; DEFINITE; PROBABLE; POSSIBLE; "
    "Y; YES",
    "NOT RELATED; UNRELATED; UNLIKELY RELATED; UNLIKELY; REMOTE; NONE; N; NO",
)


def decode(table: Table, column: str, codelist: Codelist, log: Log) -> Floats:
    """Return each row's meaning, ignoring case and spacing only. Other values are NaN, and are logged."""
    terms = translate(table, column, {term: term for term in codelist}, log.unmapped)
    return np.asarray(look_up(np.array(list(codelist.values()), float), terms.codes, np.nan))
