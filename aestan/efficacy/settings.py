"""The choices that every model of efficacy has."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field, replace

import numpy as np

from aestan import validate
from aestan.core import Model
from aestan.efficacy import checks
from aestan.efficacy.exact.prior import EfficacyPrior
from aestan.engine import Sampler
from aestan.errors import InputError, require_type

_HIGHEST_LEVEL = 0.9999
# 10,000 draws leave 100 in each tail of an interval of this level. A higher level takes more, up to a point.
_LEVEL_OF_DEFAULT_DRAWS, _MOST_TIMES_THE_DRAWS = 0.98, 12


@dataclass(frozen=True)
class EfficacySettings(Model):
    """A prior, what to report and how to sample. Each model documents these fields."""

    prior: EfficacyPrior = field(default_factory=EfficacyPrior)
    _: KW_ONLY
    thresholds: Sequence[float] = (0.3, 0.5)
    level: float = 0.95
    sampler: Sampler = field(default_factory=lambda: Sampler(draws=4000))

    def __post_init__(self) -> None:
        require_type("prior", self.prior, EfficacyPrior)
        require_type("sampler", self.sampler, Sampler)
        thresholds = {checks.efficacy("a threshold", ve) for ve in validate.several(self.thresholds)}
        if not thresholds:
            raise InputError("Give at least one threshold.")
        object.__setattr__(self, "thresholds", tuple(sorted(thresholds)))
        name = "level (a fraction, such as 0.95)"
        object.__setattr__(self, "level", validate.number(name, self.level, 0.5, _HIGHEST_LEVEL, closed=True))

    @property
    def sampler_for_level(self) -> Sampler:
        """The sampler, with more draws if the limits lie far out in the tails."""
        times = np.clip((1 - _LEVEL_OF_DEFAULT_DRAWS) / (1 - self.level), 1, _MOST_TIMES_THE_DRAWS)
        return replace(self.sampler, draws=round(times * self.sampler.draws))
