"""The counts of a two-arm trial."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from aestan import validate
from aestan.efficacy import checks
from aestan.errors import InputError

ARMS = ("vaccine", "control")
MAX_COUNT = 10**9
MAX_RATIO = 1e6
MAX_PERSON_TIME = 1e18
# Below this many cases in an arm, vague priors disagree with each other.
FEW_CASES = 5

Unit = Literal["subjects", "person_time"]


@dataclass(frozen=True)
class ArmCounts:
    """Cases and exposure, each as (vaccine, control).

    Attributes
    ----------
    cases : pair of int
    exposure : pair of float
        Subjects or person-time.
    unit : {"subjects", "person_time"}
    """

    cases: tuple[int, int]
    exposure: tuple[float, float]
    unit: Unit

    @classmethod
    def checked(
        cls,
        cases: Sequence[float],
        subjects: Sequence[float] | None = None,
        person_time: Sequence[float] | None = None,
    ) -> ArmCounts:
        """Build a trial from a user's numbers, or raise `InputError`."""
        if (subjects is None) == (person_time is None):
            raise InputError("Give either subjects or person-time for the two arms, and not both.")
        counts = arm_counts("cases", cases, minimum=0)
        order = checks.labels(cases)
        if len(set(order)) == 2 and order[::-1] in map(checks.labels, (subjects, person_time)):
            raise InputError(f"cases has the labels {order}, but the exposure has them in the other order.")
        if subjects is None:
            trial = cls(counts, _person_time(person_time), "person_time")
        else:
            trial = cls(counts, arm_counts("subjects", subjects, minimum=1), "subjects")
            for arm, ill, size in zip(ARMS, counts, trial.exposure, strict=True):
                if ill > size:
                    raise InputError(f"The {arm} arm has more cases ({ill}) than subjects ({size}).")
        allocation(f"the ratio of vaccine to control {trial.unit_label}", trial.ratio)
        return trial

    def to_dict(self) -> dict[str, tuple[float, float]]:
        """Return the arguments of `checked` that give this trial."""
        return {"cases": self.cases, self.unit: self.exposure}

    @property
    def ratio(self) -> float:
        """Vaccine exposure over control exposure."""
        return self.exposure[0] / self.exposure[1]

    @property
    def share(self) -> float:
        """The vaccine arm's share of all exposure."""
        return self.exposure[0] / sum(self.exposure)

    @property
    def unit_label(self) -> str:
        """The unit as a reader would write it."""
        return self.unit.replace("_", "-")

    @property
    def measure(self) -> str:
        """What cases over exposure is called: a risk or a rate."""
        return "risk" if self.unit == "subjects" else "rate"


def arm_counts(name: str, value: Sequence[float], minimum: int) -> tuple[int, int]:
    """Return a (vaccine, control) pair of whole numbers."""
    vaccine, control = (
        validate.whole(f"{name} in the {arm} arm", count, minimum, MAX_COUNT)
        for arm, count in zip(ARMS, checks.pair(name, value), strict=True)
    )
    return vaccine, control


def allocation(name: str, value: float) -> float:
    """Return a ratio of vaccine to control exposure."""
    return validate.number(name, value, 1 / MAX_RATIO, MAX_RATIO, closed=True)


def _person_time(value: Sequence[float] | None) -> tuple[float, float]:
    vaccine, control = (
        validate.number(f"person-time in the {arm} arm", time, 0, MAX_PERSON_TIME)
        for arm, time in zip(ARMS, checks.pair("person-time", value), strict=True)
    )
    return vaccine, control
