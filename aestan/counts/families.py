"""The count families, under gamlss's names and parameters."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any, Literal

import numpy as np
from scipy.special import expit, logit

from aestan.arrays import Floats
from aestan.errors import InputError, suggest

Role = Literal["location", "dispersion", "shape", "zero"]

LARGEST_COUNT = 1_000_000


@dataclass(frozen=True)
class Link:
    """A map from a parameter's range, which excludes its ends, to the real line."""

    name: str
    apply: Callable[[Any], Any]
    invert: Callable[[Any], Any]
    low: float
    high: float


LOG = Link("log", np.log, np.exp, 0, np.inf)
LOGIT = Link("logit", logit, expit, 0, 1)
IDENTITY = Link("identity", np.positive, np.positive, -np.inf, np.inf)


@dataclass(frozen=True)
class Parameter:
    """``starts`` are values on the link scale; the optimiser tries later ones where it may be trapped."""

    name: str
    link: Link
    role: Role
    starts: tuple[float, ...] = (0.0,)


class Zero(IntEnum):
    """Treatments of zero, numbered as in count_families.stan."""

    PLAIN = 1
    TRUNCATED = 2
    ADJUSTED = 3
    INFLATED = 4


@dataclass(frozen=True)
class Base:
    """A distribution of count_families.stan.

    ``terms`` gives roughly how many terms one pattern's likelihood sums, from its largest count.
    """

    name: str
    code: int
    title: str
    parameters: tuple[Parameter, ...]
    least: int = 0
    mu_is_mean: bool = True
    terms: Callable[[Floats], Floats] = np.ones_like

    @property
    def mixes_poisson(self) -> bool:
        """Whether the variance grows with the square of the mean."""
        return _SIGMA in self.parameters


_MU = Parameter("mu", LOG, "location")
_SIGMA = Parameter("sigma", LOG, "dispersion", (-1.0, 1.0, -2.5))
_SHARE = Parameter("nu", LOGIT, "shape", (-1.0, 0.5, -2.5))
_ORDER = Parameter("nu", IDENTITY, "shape", (-0.5, 1.0, -4.0))
_DECAY = Parameter("nu", LOG, "dispersion", (-0.3, 0.5))


def _window(y: Floats) -> Floats:
    return 25 + 20 * np.sqrt(y)


BASES = {
    base.name: base
    for base in (
        Base("PO", 1, "Poisson", (_MU,)),
        Base("NBI", 2, "negative binomial", (_MU, _SIGMA)),
        Base("PIG", 3, "Poisson-inverse Gaussian", (_MU, _SIGMA), terms=lambda y: y),
        Base("DEL", 4, "Delaporte", (_MU, _SIGMA, _SHARE), terms=lambda y: 2 * y),
        Base("SI", 5, "Sichel", (_MU, _SIGMA, _ORDER), mu_is_mean=False, terms=lambda y: 0 * y + 100),
        Base("SICHEL", 6, "Sichel with mean mu", (_MU, _SIGMA, _ORDER), terms=lambda y: 0 * y + 150),
        Base("DPO", 7, "double Poisson", (_MU, replace(_SIGMA, starts=(0.5, -0.5))), 0, False, _window),
        Base("CMP", 8, "Conway-Maxwell-Poisson", (_MU, _DECAY), terms=lambda y: 4 * _window(y)),
        Base("LG", 9, "logarithmic", (replace(_MU, link=LOGIT),), least=1, mu_is_mean=False),
        Base("ZIPF", 10, "Zipf", (_MU,), least=1, mu_is_mean=False, terms=lambda y: 0 * y + 15),
    )
}


@dataclass(frozen=True)
class Family:
    """A base distribution and a treatment of zero."""

    base: Base
    zero: Zero = Zero.PLAIN

    @property
    def name(self) -> str:
        if self.zero == Zero.PLAIN:
            return self.base.name
        return f"Z{self.zero.name[0]}{'P' if self.base.name == 'PO' else self.base.name}"

    @property
    def title(self) -> str:
        return (
            self.base.title if self.zero == Zero.PLAIN else f"zero-{self.zero.name.lower()} {self.base.title}"
        )

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        """Zero's probability comes last, and takes the first name that the base leaves free."""
        own = self.base.parameters
        if self.zero < Zero.ADJUSTED:
            return own
        return (*own, Parameter("sigma" if len(own) == 1 else "nu", LOGIT, "zero"))

    @property
    def names(self) -> list[str]:
        return [parameter.name for parameter in self.parameters]

    @property
    def least(self) -> int:
        """The smallest possible count."""
        return {Zero.PLAIN: self.base.least, Zero.TRUNCATED: 1}.get(self.zero, 0)

    @property
    def mu_is_mean(self) -> bool:
        return self.zero == Zero.PLAIN and self.base.mu_is_mean

    def without_zeros(self) -> "Family":
        """Return the family that this one becomes when zero's own probability is 0."""
        if self.zero < Zero.ADJUSTED:
            return self
        truncated = self.zero == Zero.ADJUSTED and self.base.least == 0
        return Family(self.base, Zero.TRUNCATED if truncated else Zero.PLAIN)


FAMILIES = {
    family.name: family
    for family in (
        *(Family(BASES[name], Zero.ADJUSTED) for name in ("NBI", "PIG", "PO", "LG")),
        *(Family(BASES[name], Zero.INFLATED) for name in ("NBI", "PIG", "PO")),
        *(Family(base) for base in BASES.values()),
        *(Family(base, Zero.TRUNCATED) for base in BASES.values() if base.least == 0),
    )
}
# gamlss.tr names a truncated family by adding "tr".
_OTHER_NAMES = {f"{f.base.name}TR": f for f in FAMILIES.values() if f.zero == Zero.TRUNCATED}
_OTHER_NAMES["ZTPO"] = FAMILIES["ZTP"]


def find_family(name: str) -> Family:
    """Return the family of a name, in any case."""
    family = (FAMILIES | _OTHER_NAMES).get(str(name).strip().upper())
    if family is None:
        raise InputError(
            f"There is no family {name!r}.{suggest(name, FAMILIES)} The families are {', '.join(FAMILIES)}."
        )
    return family
