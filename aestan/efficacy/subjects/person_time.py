"""Subjects collapsed into cases and the person-time behind them: all that Cox's likelihood needs."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from aestan.arrays import Bools, Floats, Ints
from aestan.efficacy.exact.likelihood import log_split
from aestan.efficacy.subjects.covariates import distinct_rows

# Successive cases share a risk set until the log of either arm's number at risk has fallen by this much.
# The error in the log hazard ratio is of the order of its square over 12.
_MOST_FALL = 0.1
_NOBODY = 1e-9


@dataclass(frozen=True, eq=False)
class SplitCurve:
    """The log partial likelihood of one log hazard ratio, from each risk set's cases and log odds of the arms."""

    vaccine: Floats
    control: Floats
    log_odds: Floats

    @property
    def cases(self) -> float:
        """The cases that had both arms at risk."""
        return float(self.vaccine.sum() + self.control.sum())

    @property
    def control_cases(self) -> float:
        """Those of the control arm."""
        return float(self.control.sum())

    @property
    def resolution(self) -> float:
        """A width that is narrower than any feature of the curve."""
        return float((1 + self.cases) ** -0.5)

    def __call__(self, x: Floats) -> Floats:
        return np.asarray(log_split(x[..., None] + self.log_odds, self.vaccine, self.control).sum(axis=-1))


@dataclass(frozen=True, eq=False)
class PersonTime:
    """Risk sets, sorted by the comparison that they belong to. efficacy_times.stan describes each field."""

    comparisons: int
    comparison: Ints
    cases: Floats
    vaccine_cases: Floats
    covariates: Floats
    case_totals: Floats
    leaving: sparse.csr_array
    from_row: Ints
    past_row: Ints

    def at_risk(self, weights: Floats) -> tuple[Floats, Floats]:
        """Sum a value of each row of `covariates` over each set's vaccine subjects, and over its controls."""
        vaccine, control = (
            np.cumulative_sum(left, axis=0, include_initial=True)
            for left in np.split(self.leaving @ weights, 2)
        )
        return vaccine[self.past_row] - vaccine[self.from_row], control[self.past_row] - control[
            self.from_row
        ]

    def shares(self, effect: Floats | None = None) -> Floats:
        """Return the vaccine arm's share of each set's hazard, were the vaccine inert."""
        weights = np.ones(len(self.covariates)) if effect is None else np.exp(self.covariates @ effect)
        vaccine, control = self.at_risk(weights)
        return vaccine / (vaccine + control)

    def curves(self, effect: Floats | None = None) -> list[SplitCurve]:
        """Return each comparison's likelihood, given the covariates' effects."""
        share = self.shares(effect)
        chosen = ((self.comparison == each) & (share > 0) & (share < 1) for each in range(self.comparisons))
        control = self.cases - self.vaccine_cases
        return [
            SplitCurve(self.vaccine_cases[sets], control[sets], np.log(share[sets] / (1 - share[sets])))
            for sets in chosen
        ]

    def by_comparison(self, values: Floats) -> Floats:
        """Sum a value of each set within each comparison."""
        return np.bincount(self.comparison, values, self.comparisons).astype(float)


def collapse(
    days: Floats, case: Bools, vaccinated: Bools, stratum: Ints, covariates: Floats, comparison: Ints
) -> PersonTime:
    """Collapse subjects. A case's `comparison` must follow from its stratum and day.

    A subject's person-time in a risk set is the share of its cases for which they were at risk.
    """
    day = np.unique(days, return_inverse=True)[1]
    moment = stratum * (day.max() + 1) + day
    ill = np.flatnonzero(case)[np.argsort(moment[case], kind="stable")]
    pattern = distinct_rows(covariates)
    exits = [_exits(moment, stratum, ill, case, pattern, arm) for arm in (vaccinated, ~vaccinated)]

    stratum_end = np.searchsorted(stratum[ill], stratum[ill], side="right")
    left = np.cumulative_sum(
        np.column_stack([arm.sum(axis=1) for arm in exits]), axis=0, include_initial=True
    )
    bands = np.floor(np.log(left[stratum_end] - left[:-1] + _NOBODY) / _MOST_FALL)
    keys = np.column_stack([stratum[ill], comparison[ill], bands])
    starts = np.append(True, (keys[1:] != keys[:-1]).any(axis=1))
    first, member = np.flatnonzero(starts), starts.cumsum() - 1

    into_sets = _into_sets(member, first, stratum[ill])
    order = np.argsort(comparison[ill][first], kind="stable")
    return PersonTime(
        comparisons=int(comparison.max()) + 1,
        comparison=comparison[ill][first][order],
        cases=np.bincount(member)[order].astype(float),
        vaccine_cases=np.bincount(member, vaccinated[ill])[order].astype(float),
        covariates=covariates[np.unique(pattern, return_index=True)[1]],
        case_totals=covariates[ill].sum(axis=0),
        leaving=sparse.vstack([into_sets @ arm for arm in exits], format="csr"),
        from_row=order,
        past_row=member[stratum_end[first] - 1][order] + 1,
    )


def _exits(
    moment: Ints, stratum: Ints, ill: Ints, case: Bools, pattern: Ints, arm: Bools
) -> sparse.csr_array:
    """Count an arm's subjects by the last of the cases `ill` that they were at risk for, and by their covariates."""
    last = np.searchsorted(moment[ill], moment, side="right") - 1
    counted = arm & (last >= 0) & (stratum[ill][last] == stratum)
    well, cases = (
        sparse.csr_array((np.ones(who.sum()), (last[who], pattern[who])), (len(ill), pattern.max() + 1))
        for who in (counted & ~case, counted & case)
    )
    # Efron's rule: each of a day's cases is equally likely to have come first, second, and so on.
    tied = np.bincount(last[ill])[last[ill]]
    spread = sparse.csr_array((1 / tied, (np.arange(len(ill)), last[ill])), (len(ill), len(ill)))
    return well + spread @ cases


def _into_sets(member: Ints, first: Ints, stratum: Ints) -> sparse.csr_array:
    """Who leaves part of the way through a set's cases leaves partly after it, and partly after the one before."""
    cases = np.arange(len(member))
    through = (cases - first[member] + 1) / np.bincount(member)[member]
    earlier = (member > 0) & (stratum[first[member - 1]] == stratum)
    rows, columns = np.append(member, member[earlier] - 1), np.append(cases, cases[earlier])
    return sparse.csr_array(
        (np.append(through, 1 - through[earlier]), (rows, columns)), (len(first), len(cases))
    )
