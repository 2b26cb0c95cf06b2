"""Draws of a mixture of normals."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from aestan.arrays import Floats
from aestan.engine import Draws
from aestan.signals.mixture.grid import normal_density


@dataclass(frozen=True)
class Mixture:
    """Draws of a normal mixture; the last axis is the component.

    With a ``tilt``, whose last axis is the shape, this is the mixture for an event of average frequency.
    """

    weight: Floats
    mean: Floats
    sd: Floats
    tilt: Floats | None = None

    @classmethod
    def of(cls, draws: Draws) -> Self:
        sd, tilt = np.sqrt(draws["component_variance"]), draws.variables.get("tilt", np.empty(0))
        return cls(draws["weight"], draws["component_mean"], sd, tilt if tilt.size else None)

    def __getitem__(self, draws: slice) -> Self:
        return type(self)(*(each[draws] for each in self.variables().values()))

    def flattened(self) -> Self:
        """Return the chains laid end to end."""
        return type(self)(*(each.reshape(-1, each.shape[-1]) for each in self.variables().values()))

    def density(self, points: Floats) -> Floats:
        """Return draws x points, the chains laid end to end."""
        flat = self.flattened()
        weight, mean, sd = (each.T[..., None] for each in (flat.weight, flat.mean, flat.sd))
        return np.sum(
            [w * normal_density(points, m, s) for w, m, s in zip(weight, mean, sd, strict=True)], axis=0
        )

    def mean_and_sd(self) -> Floats:
        mean = (self.weight * self.mean).sum(axis=-1)
        variance = (self.weight * (self.sd**2 + (self.mean - mean[..., None]) ** 2)).sum(axis=-1)
        return np.stack([mean, np.sqrt(variance)], axis=-1)

    def draw(self, events: int, rng: np.random.Generator) -> Floats:
        """Return new log RORs, ``events`` for each draw."""
        uniform = rng.random((*self.weight.shape[:-1], events, 1))
        component = (uniform > self.weight.cumsum(axis=-1)[..., None, :-1]).sum(axis=-1)
        mean, sd = (np.take_along_axis(each, component, -1) for each in (self.mean, self.sd))
        return rng.normal(mean, sd)

    def variables(self) -> dict[str, Floats]:
        """Return the draws by their names in a fit's posterior, in the order of the fields."""
        named = {"weight": self.weight, "component_mean": self.mean, "component_sd": self.sd}
        return named if self.tilt is None else named | {"tilt": self.tilt}
