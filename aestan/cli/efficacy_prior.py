"""The prior's options, which `efficacy` and `design` share."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from aestan.cli.options import option
from aestan.errors import InputError

if TYPE_CHECKING:
    from aestan.efficacy import EfficacyPrior

Counts = tuple[int, int] | None
Pair = tuple[float, float] | None


@dataclass(frozen=True)
class PriorOptions:
    """The options that describe a prior, which `with_options` adds to a command."""

    shapes: Annotated[
        Pair, option("Beta prior on (1 - VE) / (2 - VE). Default: 0.700102 1.", "A B", "--prior")
    ] = None
    guess: Annotated[Pair, option("The prior as a median efficacy and its lower 95% limit.", "VE LOWER")] = (
        None
    )
    borrow_cases: Annotated[Counts, option("An earlier trial's cases, for a robust prior.", "V C")] = None
    borrow_exposure: Annotated[Pair, option("That trial's subjects or person-time.", "V C")] = None
    borrow_weight: Annotated[
        float | None, option("Probability that the earlier result applies. Default: 0.5.", "P")
    ] = None

    def chosen(self) -> EfficacyPrior:
        """Return the prior that the options describe."""
        from aestan.efficacy import EfficacyPrior

        if self.shapes and self.guess:
            raise InputError("Give --prior or --guess, and not both.")
        prior = EfficacyPrior()
        if self.shapes:
            prior = EfficacyPrior.beta(*self.shapes)
        elif self.guess:
            prior = EfficacyPrior.guess(*self.guess)
        weight = {} if self.borrow_weight is None else {"weight": self.borrow_weight}
        if self.borrow_cases and self.borrow_exposure:
            return prior.borrow(self.borrow_cases, None, self.borrow_exposure, **weight)
        if self.borrow_cases or self.borrow_exposure or weight:
            raise InputError("Borrowing needs both --borrow-cases and --borrow-exposure.")
        return prior
