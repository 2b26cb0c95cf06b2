"""The three ways in which a term is compared between arms."""

from dataclasses import dataclass

import pandas as pd
from scipy.special import bdtrc

from aestan.data.trial.terms import KEYS
from aestan.safety.classical import unequal_exposure
from aestan.wording import listed

_LATE_TAIL = 0.025  # binomial; six subjects against none, in equal arms
_RARE = 0.1  # of subjects, in every arm


@dataclass(frozen=True)
class TermComparison:
    """One way.

    Attributes
    ----------
    program : str
    measure, ratio : str
        The summary's column of ratios, and their name in a sentence.
    words : str
        What is compared.
    count, size : str
        The columns of `TermCounts` that a reader sees as a fraction.
    if_unequal : str
        What unequal exposure does to it, if anything.
    """

    program: str
    measure: str
    ratio: str
    words: str
    count: str
    size: str
    if_unequal: str = ""

    def cautions(self, shortfall: float) -> tuple[str, ...]:
        if not (shortfall and self.if_unequal):
            return ()
        return (
            f"Time at risk per subject is {shortfall:.0%} less in one arm than in another. {self.if_unequal} "
            "With days of onset, the default compares terms within risk sets, which avoids that.",
        )


COMPARISONS = {
    "risk_sets": TermComparison(
        "trial_term_hazards",
        "rate_ratio",
        "hazard ratio",
        "first events among subjects at risk on the same day",
        "first_events",
        "subjects",
    ),
    "subjects": TermComparison(
        "trial_terms",
        "odds_ratio",
        "odds ratio",
        "subjects with an event",
        "with_event",
        "subjects",
        "Comparing subjects with a term flatters the arm with less.",
    ),
    "time_at_risk": TermComparison(
        "trial_terms",
        "rate_ratio",
        "rate ratio",
        "first events per time at risk",
        "first_events",
        "time_at_risk",
        "If events come early, comparing terms per time at risk overstates the arm with less.",
    ),
}


def late_excess(counts: pd.DataFrame) -> tuple[str, ...]:
    """Return a caution on any terms that pile up after time at risk, where risk sets cannot see them."""
    own, control = (counts[f"{arm}with_event"] - counts[f"{arm}first_events"] for arm in ("", "control_"))
    share = counts["subjects"] / (counts["subjects"] + counts["control_subjects"])
    rows = counts.assign(own=own, control=control)[bdtrc(own - 1, own + control, share) < _LATE_TAIL]
    found = [f"{row.term} on {row.arm} ({row.own} against {row.control})" for row in rows.itertuples()]
    if not found:
        return ()
    return (
        f"More subjects than on the control first had these only after their time at risk ended: {listed(found)}. "
        "Hazard ratios and rates leave such events out. Name a column of days followed as the exposure, "
        "or compare subjects (--term-subjects).",
    )


def shortfall_of_terms(rows: pd.DataFrame) -> float:
    """Return `unequal_exposure` as far as a table of terms by arm shows it."""
    if "time_at_risk" not in rows:
        return 0.0
    # An event ends a subject's time at risk, so only a rare term's is near the whole exposure.
    risk = (rows["with_event"] / rows["subjects"]).groupby([rows[key] for key in KEYS]).transform("max")
    rare = rows[risk <= _RARE]
    return unequal_exposure((rare["time_at_risk"] / rare["subjects"]).groupby(rare["arm"]).median())
