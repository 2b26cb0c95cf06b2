"""Priors for vaccine efficacy: betas on theta = (1 - VE) / (2 - VE), and mixtures of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import betainc, betaln, expit

from aestan import validate
from aestan.arrays import Floats
from aestan.efficacy import checks
from aestan.efficacy.exact.arms import ArmCounts
from aestan.efficacy.exact.likelihood import RatioLikelihood, log_split
from aestan.efficacy.exact.quadrature import edges_around, find_peak, weighted_nodes
from aestan.errors import InputError

MIN_SHAPE, MAX_SHAPE = 0.01, 1e7


@dataclass(frozen=True)
class EfficacyPrior:
    """A mixture of beta distributions on theta = (1 - VE) / (2 - VE).

    Theta depends on efficacy alone, so the prior does not move with the allocation
    ratio. ``EfficacyPrior()`` is Pfizer's Beta(0.700102, 1). Build others with
    `beta`, `guess` and `borrow`.

    Attributes
    ----------
    a, b : tuple of float
        Each component's shapes, worth `a` vaccine and `b` control cases of a 1:1 trial.
    weights : tuple of float
        Each component's probability.
    """

    a: tuple[float, ...] = (0.700102,)
    b: tuple[float, ...] = (1.0,)
    weights: tuple[float, ...] = (1.0,)

    def __post_init__(self) -> None:
        limits = {"a": (MIN_SHAPE, MAX_SHAPE), "b": (MIN_SHAPE, MAX_SHAPE), "weights": (1e-12, 1)}
        for name, (low, high) in limits.items():
            values = tuple(
                validate.number(f"the prior's {name}", value, low, high, closed=True)
                for value in validate.several(getattr(self, name))
            )
            object.__setattr__(self, name, values)
        if not len(self.a) == len(self.b) == len(self.weights):
            raise InputError("The prior needs one a, one b and one weight for each component.")
        if abs(sum(self.weights) - 1) > 1e-9:
            raise InputError(f"The prior's weights must sum to 1, got {sum(self.weights):g}.")

    def __str__(self) -> str:
        terms = [f"Beta({a:.6g}, {b:.6g})" for a, b in zip(self.a, self.b, strict=True)]
        if len(terms) == 1:
            return terms[0]
        return " + ".join(f"{w:.3g} {term}" for w, term in zip(self.weights, terms, strict=True))

    @classmethod
    def beta(cls, a: float, b: float) -> EfficacyPrior:
        """Return the prior theta ~ Beta(a, b)."""
        return cls((a,), (b,))

    @classmethod
    def guess(cls, ve: float, lower: float) -> EfficacyPrior:
        """Return the beta prior that matches a guess and its uncertainty.

        Parameters
        ----------
        ve : float
            The prior median of efficacy, as a fraction.
        lower : float
            The lower limit of its central 95% interval.
        """
        from scipy.optimize import brentq

        ve, lower = checks.efficacy("the guess", ve), checks.efficacy("its lower limit", lower)
        if lower >= ve:
            raise InputError(f"The guess's lower limit ({lower:g}) must be below the guess ({ve:g}).")

        def a_for_median(b: float) -> float:
            return float(brentq(lambda a: betainc(a, b, theta(ve)) - 0.5, 1e-9, 1e12))

        try:
            b = brentq(lambda b: betainc(a_for_median(b), b, theta(lower)) - 0.975, MIN_SHAPE, MAX_SHAPE)
        except ValueError:
            raise InputError(
                f"No beta prior has median {ve:g} and lower limit {lower:g}. They are too close or too far apart."
            ) from None
        return cls.beta(a_for_median(b), b)

    def borrow(
        self,
        cases: Sequence[float],
        subjects: Sequence[float] | None = None,
        person_time: Sequence[float] | None = None,
        *,
        weight: float = 0.5,
    ) -> EfficacyPrior:
        """Return a robust mixture of an earlier trial's result and this prior.

        Parameters
        ----------
        cases, subjects, person_time : pair of numbers
            The earlier trial, as (vaccine, control). Give subjects or person-time.
        weight : float, default 0.5
            The probability that the earlier result applies to the new trial.

        Returns
        -------
        EfficacyPrior
            Its first component is the beta with the mean and variance of the earlier
            trial's posterior, which started from the default prior.
        """
        weight = validate.probability("the weight of the earlier trial", weight)
        try:
            trial = ArmCounts.checked(cases, subjects, person_time)
        except InputError as error:
            raise InputError(f"The earlier trial: {error}") from None
        likelihood = RatioLikelihood(trial, "conditional")

        def earlier(x: Floats) -> Floats:
            return EfficacyPrior().log_density(x) + likelihood(x)

        width = likelihood.resolution / 2
        x, mass = weighted_nodes(earlier, edges_around(find_peak(earlier, 1, width), width))
        mean = float((mass * expit(x)).sum())
        size = mean * (1 - mean) / float((mass * (expit(x) - mean) ** 2).sum()) - 1
        return EfficacyPrior(
            (mean * size, *self.a),
            ((1 - mean) * size, *self.b),
            (weight, *((1 - weight) * w for w in self.weights)),
        )

    def components(self) -> list[EfficacyPrior]:
        """Return each beta as a prior of its own."""
        return [self.beta(a, b) for a, b in zip(self.a, self.b, strict=True)]

    def stan_data(self) -> dict[str, Any]:
        """Return the prior as the Stan programs take it."""
        return {"K": len(self.a), "prior_a": self.a, "prior_b": self.b, "prior_weights": self.weights}

    def log_terms(self, x: Floats) -> Floats:
        """Return each component's weighted log density at x = log(1 - VE), along a first axis."""
        return np.stack(
            [
                np.log(weight) - betaln(a, b) + log_split(x, a, b)
                for a, b, weight in zip(self.a, self.b, self.weights, strict=True)
            ]
        )

    def log_density(self, x: Floats) -> Floats:
        """Return the log density of x = log(1 - VE)."""
        return np.asarray(np.logaddexp.reduce(self.log_terms(x), axis=0))


def theta(ve: float) -> float:
    """Return the share of cases that a 1:1 trial expects in its vaccine arm."""
    return (1 - ve) / (2 - ve)
