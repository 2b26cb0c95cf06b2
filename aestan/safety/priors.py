"""Priors on rates."""

import math
from dataclasses import dataclass

from aestan.errors import InputError


@dataclass(frozen=True)
class Gamma:
    """A gamma distribution. As a prior on a rate, it acts like ``shape`` events seen in ``rate`` exposure.

    Attributes
    ----------
    shape : float
        Positive.
    rate : float
        In the fit's unit of exposure: patients, courses or patient-years. Only the Poisson family takes 0.
    """

    shape: float
    rate: float

    def __post_init__(self) -> None:
        if not (0 < self.shape < math.inf and 0 <= self.rate < math.inf):
            raise InputError(f"A gamma needs a positive shape and a rate of 0 or more, got {self}.")

    def __str__(self) -> str:
        return f"Gamma({self.shape:g}, {self.rate:g})"


JEFFREYS = Gamma(0.5, 0.0)
