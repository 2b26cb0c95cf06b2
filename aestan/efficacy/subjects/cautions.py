"""What could make an efficacy from subjects' times wrong."""

from collections.abc import Iterator

from aestan.data.trial.adtte import FollowUp
from aestan.efficacy.exact.arms import FEW_CASES
from aestan.efficacy.subjects.groups import GroupEfficacy
from aestan.wording import counted, listed

# Losing more than this share of the cases can move an estimate by a fair part of its standard error.
_MANY_CASES = 0.05
# With fewer cases than this for each term, a Cox model's estimates lean away from no effect.
_CASES_PER_TERM = 5
_MOSTLY_CASES = 0.75


def cautions(follow_up: FollowUp, compared: float, terms: int, by: GroupEfficacy | None) -> Iterator[str]:
    """Yield each caution. `compared` is the number of cases that had both arms at risk."""
    by_arm = follow_up.by_arm(follow_up.case)
    cases = int(sum(by_arm))
    if min(by_arm) < FEW_CASES:
        yield f"An arm has fewer than {FEW_CASES} cases, so the prior matters: try another."
    if cases - compared > _MANY_CASES * cases:
        yield (
            f"{cases - compared:,.0f} of {counted(cases, 'case')} had nobody of the other arm at risk in their "
            "stratum, and so say nothing of efficacy. Fewer strata would use them."
        )
    lost = sum(each.cases_vaccine + each.cases_control for each in follow_up.set_aside if each.for_a_blank)
    if lost > _MANY_CASES * (cases + lost):
        yield f"Blank cells left out {lost:,} of {counted(cases + lost, 'case')}, who may differ from the rest."
    if cases < _CASES_PER_TERM * terms:
        yield f"Adjusting for {counted(terms, 'term')} with only {counted(cases, 'case')} can exaggerate efficacy."
    if cases > _MOSTLY_CASES * len(follow_up.case):
        yield f"{cases / len(follow_up.case):.0%} of the subjects are cases. Check that CNSR = 0 means a case."
    if by and by.without_evidence:
        names = listed(by.without_evidence)
        yield f"With no case that had both arms at risk, the figures for {names} restate the prior."
