"""A design's decision on the cases seen so far."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

import numpy as np

from aestan.efficacy.design_checks import MAX_CASES
from aestan.efficacy.trial import Trial
from aestan.errors import InputError

if TYPE_CHECKING:
    from aestan.efficacy.design import SequentialDesign

Decision = Literal["success", "futility", "continue", "failure"]


@dataclass(frozen=True)
class Interim:
    """The outcome of one look.

    Attributes
    ----------
    cases_vaccine, cases_control : int
    ratio : float
        The ratio of vaccine to control exposure that was used.
    look : int or None
        The planned look whose rule was applied, by its total cases; None before the first.
    decision : {"success", "futility", "continue", "failure"}
        "failure" is a final analysis that did not succeed.
    posterior_probability : float
        The probability that efficacy exceeds the null.
    threshold : float or None
        What that had to exceed.
    predictive_probability : float
        The probability of success at the final analysis, were the trial to run until then.
    type_one_error : float
        The design's, with this look at its actual count and exposure ratio.
    """

    cases_vaccine: int
    cases_control: int
    ratio: float
    look: int | None
    decision: Decision
    posterior_probability: float
    threshold: float | None
    predictive_probability: float
    type_one_error: float

    def __str__(self) -> str:
        rule = "no look is due yet"
        if self.look is not None:
            rule = f"the look planned at {self.look} cases, threshold {self.threshold}"
        return (
            f"{self.cases_vaccine} vaccine and {self.cases_control} control cases: {self.decision} ({rule}). "
            f"Posterior probability {_short_of_certainty(self.posterior_probability, 6)}; predictive "
            f"probability of final success {_short_of_certainty(self.predictive_probability, 4)}; "
            f"type I error as run {self.type_one_error:#.3g}."
        )


def decide(
    design: SequentialDesign,
    cases: Sequence[int],
    person_time: Sequence[float] | None,
    look: int | None,
) -> Interim:
    """Move the look to the count reached, and read the decision off that design's boundaries."""
    trial = Trial.checked(cases, None, (design.ratio, 1) if person_time is None else person_time)
    vaccine, total = trial.cases[0], sum(trial.cases)
    look = _planned_look(design, total, look)
    actual = replace(design, thresholds=list(design.look_thresholds), alpha=None, ratio=trial.ratio)
    decision: Decision = "continue"
    threshold = None
    if look is not None:
        earlier = {n: n for n in design.looks if n < min(look, total)}
        later = {n: n for n in design.looks if n > look}
        actual = actual.moved(earlier | {look: total} | later)
        decision = _decision(actual, len(earlier), vaccine)
        threshold = float(actual.look_thresholds[len(earlier)])
    split = np.array([vaccine]), np.array([total])
    final = actual.looks[-1], int(actual.limits.success_max[-1])
    return Interim(
        *trial.cases,
        ratio=trial.ratio,
        look=look,
        decision=decision,
        posterior_probability=float(actual.evidence.posterior(*split)[0]),
        threshold=threshold,
        predictive_probability=float(actual.evidence.predictive(*split, *final)[0]),
        type_one_error=actual.type_one_error,
    )


def _planned_look(design: SequentialDesign, total: int, look: int | None) -> int | None:
    if total > MAX_CASES:
        raise InputError(f"A look may have up to {MAX_CASES} cases, got {total}.")
    if look is None:
        return max((n for n in design.looks if n <= total), default=None)
    if look not in design.looks:
        raise InputError(f"Look {look!r} is not one of the planned looks, {list(design.looks)} cases.")
    if total == 0:
        raise InputError("A look needs at least one case.")
    if passed := [n for n in design.looks if look < n <= total]:
        raise InputError(f"{total} cases have reached the look at {passed[-1]}, not that at {look}.")
    return int(look)


def _decision(design: SequentialDesign, index: int, vaccine: int) -> Decision:
    if vaccine <= design.limits.success_max[index]:
        return "success"
    if index == len(design.looks) - 1:
        return "failure"
    return "futility" if vaccine >= design.limits.futility_min[index] else "continue"


def _short_of_certainty(probability: float, digits: int) -> str:
    """Format a probability that is compared with a threshold, so needs more digits than a table's."""
    least = 10.0**-digits
    if probability < least:
        return f"<{least:.{digits}f}"
    return f">{1 - least:.{digits}f}" if probability > 1 - least else f"{probability:.{digits}f}"
