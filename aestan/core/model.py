"""The form that every model has."""

from abc import ABC, abstractmethod
from dataclasses import fields, replace
from typing import Any, Self

from aestan.core.codec import FORWARD_NAMES
from aestan.core.fit import Fit
from aestan.engine import Sampler


class Model(ABC):
    """Every choice of an analysis, as the fields of a frozen dataclass: equal models give equal answers."""

    def __init_subclass__(cls) -> None:
        FORWARD_NAMES[cls.__name__] = cls

    @abstractmethod
    def fit(self, *data: Any, **options: Any) -> Fit:
        """Fit the data. With the same ``seed``, the draws are the same."""

    @abstractmethod
    def __str__(self) -> str:
        """The likelihood and priors, in words."""

    def default_sampler(self) -> Sampler:
        """Return the settings that apply while the field ``sampler`` is None."""
        return Sampler()

    def with_draws(self, draws: int | None) -> Self:
        """Return this model keeping ``draws`` a chain, in any models that it holds too. None changes nothing."""
        if draws is None:
            return self
        model: Any = self
        held = {field.name: getattr(self, field.name) for field in fields(model)}
        changes: dict[str, Any] = {
            name: part.with_draws(draws) for name, part in held.items() if isinstance(part, Model)
        }
        if "sampler" in held:
            changes["sampler"] = replace(held["sampler"] or self.default_sampler(), draws=draws)
        return replace(model, **changes)
