"""A design's decision on the cases seen so far."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from aestan.efficacy.design.boundaries import StoppingCounts
from aestan.efficacy.design.checks import MAX_CASES
from aestan.errors import InputError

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
        What that had to exceed, at the count reached.
    predictive_probability : float
        The probability of success at the final analysis, were the trial to run until then.
    type_one_error : float
        The design's, with this look at its actual count and exposure ratio.
    posterior_weights : tuple of float
        The weight of each component of the prior, given these cases. A borrowed trial's is the first.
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
    posterior_weights: tuple[float, ...] = ()

    def __str__(self) -> str:
        rule = "no look is due yet"
        if self.look is not None:
            rule = f"the look planned at {self.look} cases, threshold {self.threshold}"
        borrowed = ""
        if len(self.posterior_weights) > 1:
            borrowed = f" The borrowed trial's posterior weight is {_short_of_certainty(self.posterior_weights[0], 3)}."
        return (
            f"{self.cases_vaccine} vaccine and {self.cases_control} control cases: {self.decision} ({rule}). "
            f"Posterior probability {_short_of_certainty(self.posterior_probability, 6)}; predictive "
            f"probability of final success {_short_of_certainty(self.predictive_probability, 4)}; "
            f"type I error as run {self.type_one_error:#.3g}.{borrowed}"
        )


def planned_look(looks: Sequence[int], total: int, look: int | None) -> int | None:
    """Return the planned look whose rule applies at `total` cases: the one named, else the last reached."""
    if total > MAX_CASES:
        raise InputError(f"A look may have up to {MAX_CASES} cases, got {total}.")
    if look is None:
        return max((n for n in looks if n <= total), default=None)
    if look not in looks:
        raise InputError(f"Look {look!r} is not one of the planned looks, {list(looks)} cases.")
    if total == 0:
        raise InputError("A look needs at least one case.")
    if passed := [n for n in looks if look < n <= total]:
        raise InputError(f"{total} cases have reached the look at {passed[-1]}, not that at {look}.")
    return int(look)


def decision_at(limits: StoppingCounts, index: int, vaccine: int) -> Decision:
    """Return what a look decides on this many vaccine cases."""
    if vaccine <= limits.success_max[index]:
        return "success"
    if index == len(limits.looks) - 1:
        return "failure"
    return "futility" if vaccine >= limits.futility_min[index] else "continue"


def _short_of_certainty(probability: float, digits: int) -> str:
    """Format a probability that is compared with a threshold, so needs more digits than a table's."""
    least = 10.0**-digits
    if probability < least:
        return f"<{least:.{digits}f}"
    return f">{1 - least:.{digits}f}" if probability > 1 - least else f"{probability:.{digits}f}"
