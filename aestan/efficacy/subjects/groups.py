"""Efficacy by a column of ADTTE: for subgroups of subjects, or for kinds of case."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import expit, logsumexp, ndtri

from aestan.arrays import Bools, Floats, Ints
from aestan.data.trial.adtte import FollowUp
from aestan.efficacy.exact.prior import EfficacyPrior
from aestan.efficacy.intervals import describe_ratio, percent
from aestan.efficacy.subgroups.pooling import TAU_SCALE
from aestan.efficacy.subjects.covariates import MOST_LEVELS, describes_cases
from aestan.efficacy.subjects.person_time import PersonTime, SplitCurve, collapse
from aestan.errors import InputError
from aestan.report.tables import format_probability

NOT_RECORDED = "(not recorded)"
# The log hazard ratios over which the evidence is summed, and evenly spread quantiles of the half-normal.
_GRID = np.linspace(-20, 20, 4097)
_SPREADS = TAU_SCALE * ndtri(0.5 + (np.arange(100) + 0.5) / 200)


@dataclass(frozen=True, eq=False)
class Grouping:
    """The `names` in a column, and each subject's place among them. Those of `kinds` describe only cases."""

    column: str
    names: tuple[str, ...]
    member: Ints
    kinds: bool

    @classmethod
    def read(cls, follow_up: FollowUp, column: str) -> Grouping:
        """Tell subgroups from kinds of case by who has a value. A blank is a group too."""
        labels, case = follow_up.table.labels(column), follow_up.case
        kinds = describes_cases(follow_up.table, column, case)
        grouped = case if kinds else np.ones(len(case), bool)
        labels = labels.where(grouped).cat.remove_unused_categories()
        blank = labels.isna().to_numpy() & grouped
        names = (*map(str, labels.cat.categories), *[NOT_RECORDED] * bool(blank.any()))
        if not 2 <= len(names) <= MOST_LEVELS:
            raise InputError(
                f"{follow_up.table.name}: efficacy by {column} needs from 2 to {MOST_LEVELS} "
                f"{'kinds of case' if kinds else 'subgroups'}, but it has {len(names):,}."
            )
        member = np.where(blank, len(names) - 1, labels.cat.codes).astype(int)
        if not (kinds or np.isin(member[follow_up.vaccinated], member[~follow_up.vaccinated]).any()):
            raise InputError(f"No subgroup of {column} has both arms, so there is nothing to compare.")
        return cls(column, names, member, kinds)

    @property
    def note(self) -> str:
        """What was done."""
        if self.kinds:
            return (
                f"The values of {self.column} are the cases' own, so they are taken as kinds of case. Everyone is "
                "at risk of each kind until they become a case of any."
            )
        return f"{self.column} is taken as subgroups of subjects, each with its own baseline hazards."

    def person_time(self, follow_up: FollowUp, stratum: Ints, covariates: Floats) -> PersonTime:
        """Collapse the subjects, with a comparison for each group."""
        members = [np.flatnonzero(self._at_risk(group)) for group in range(len(self.names))]
        rows, group = np.concatenate(members), np.repeat(np.arange(len(members)), list(map(len, members)))
        case = follow_up.case[rows] & (self.member[rows] == group)
        crossed = stratum[rows] * len(members) + group
        return collapse(
            follow_up.days[rows], case, follow_up.vaccinated[rows], crossed, covariates[rows], group
        )

    def counts(self, follow_up: FollowUp) -> pd.DataFrame:
        """Return each group's cases, and the subjects at risk of them."""
        rows = [
            (
                name,
                *follow_up.by_arm(follow_up.case & (self.member == group)),
                *follow_up.by_arm(self._at_risk(group)),
            )
            for group, name in enumerate(self.names)
        ]
        columns = ["group", "cases_vaccine", "cases_control", "subjects_vaccine", "subjects_control"]
        return pd.DataFrame(rows, columns=columns)

    def _at_risk(self, group: int) -> Bools:
        return np.asarray((self.member == group) | self.kinds)


@dataclass(frozen=True, eq=False)
class GroupEfficacy:
    """Efficacy by a column.

    Attributes
    ----------
    column : str
    kinds : bool
        Whether its values are kinds of case, and not subgroups of subjects.
    table : pandas.DataFrame
        Each `group`'s counts, `median`, `lower`, `upper` and `prob_above_<threshold>`.
    differences : pandas.DataFrame
        For each `group` and each that it is set `against`: the `median`, `lower` and `upper` of the ratio of
        their hazard ratios, and `prob_higher`, that the first has the higher efficacy.
    prob_differ : float
        The probability that the efficacies are not all the same, from even odds.
    without_evidence : tuple of str
        The groups in which no case had both arms at risk.
    """

    column: str
    kinds: bool
    table: pd.DataFrame
    differences: pd.DataFrame
    prob_differ: float
    without_evidence: tuple[str, ...]

    def in_words(self) -> str:
        """Return the finding."""
        ranked = self.table[~self.table["group"].isin(self.without_evidence)].sort_values("median")
        shown = [
            f"{percent(ve)} ({name})" for ve, name in zip(ranked["median"], ranked["group"], strict=True)
        ]
        span = f"By {self.column}, the estimates run from {shown[0]} to {shown[-1]}. " if shown[1:] else ""
        chance = format_probability(self.prob_differ)
        return f"{span}The probability that efficacy differs by {self.column} is {chance}."


def differences(names: Sequence[str], log_ratios: Floats, level: float) -> pd.DataFrame:
    """Compare each pair of groups, from draws of their log hazard ratios."""
    rows = []
    for first, second in combinations(range(len(names)), 2):
        gap = log_ratios[..., first] - log_ratios[..., second]
        ratio = describe_ratio(gap, level)
        rows.append(
            {"group": names[first], "against": names[second], **ratio, "prob_higher": (gap < 0).mean()}
        )
    return pd.DataFrame(rows)


def prob_differ(curves: Sequence[SplitCurve], prior: EfficacyPrior) -> float:
    """Weigh one efficacy for all against partial pooling's model, in which log hazard ratios are normal."""
    heights = np.array([curve(_GRID) for curve in curves])
    heights -= heights.max(axis=1, keepdims=True)
    spectra, frequency = np.fft.rfft(np.exp(heights)), np.fft.rfftfreq(len(_GRID), _GRID[1] - _GRID[0])
    log_prior = prior.log_density(_GRID)

    def log_evidence(spread: float) -> float:
        blurred = np.fft.irfft(spectra * np.exp(-2 * (np.pi * frequency * spread) ** 2), len(_GRID))
        return float(logsumexp(log_prior + np.log(np.maximum(blurred, np.finfo(float).eps)).sum(axis=0)))

    differing = logsumexp([log_evidence(spread) for spread in _SPREADS], b=1 / len(_SPREADS))
    return float(expit(differing - logsumexp(log_prior + heights.sum(axis=0))))
