"""Curves of three numbers each, for databases with too many pairs to trace one by one."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from aestan.arrays import Bools, Floats, Ints
from aestan.signals.curves.curves import LIMIT, Curves

_LEAST_INFORMATION = 1e-6


@dataclass(frozen=True)
class BinomialCurves:
    """Likelihoods of ``cases`` in ``trials``, whose log odds are ``offset`` plus the log ROR."""

    cases: Floats
    trials: Floats
    offset: Floats

    def __len__(self) -> int:
        return len(self.cases)

    def __getitem__(self, pairs: Any) -> Self:
        return type(self)(self.cases[pairs], self.trials[pairs], self.offset[pairs])

    def __call__(self, pairs: Ints | slice, log_ror: Floats) -> Floats:
        log_odds = log_ror + self.offset[pairs, None]
        return self.cases[pairs, None] * log_odds - self.trials[pairs, None] * np.log1p(np.exp(log_odds))

    @property
    def informative(self) -> Bools:
        return self.trials > _LEAST_INFORMATION

    @property
    def centre(self) -> Floats:
        """The mode with half a case added on each side, so that every curve has one."""
        log_odds = np.log((self.cases + 0.5) / (self.trials - self.cases + 0.5))
        return np.clip(log_odds - self.offset, -LIMIT, LIMIT)

    @property
    def scale(self) -> Floats:
        """The standard error at the centre."""
        return np.sqrt(1 / (self.cases + 0.5) + 1 / (self.trials - self.cases + 0.5))

    def relative_to(self, log_ror: Floats) -> Self:
        """Return the curves of the excess over ``log_ror``."""
        return type(self)(self.cases, self.trials, self.offset + log_ror)

    def traced(self, limit: float = LIMIT) -> Curves:
        return Curves.trace(self, self.centre, limit)
