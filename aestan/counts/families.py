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
# Stands in for 0 where a log or a division follows.
TINY = 1e-300
PARAMETERS = ("mu", "sigma", "nu", "tau")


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
_SPREAD = Parameter("nu", LOG, "shape", (-1.0, 0.5, -2.5))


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
        Base("GEOM", 11, "geometric", (_MU,)),
        Base("NBII", 12, "negative binomial with variance linear in mu", (_MU, _SIGMA)),
        Base("GPO", 13, "generalised Poisson", (_MU, _SIGMA)),
        Base("BNB", 14, "beta negative binomial", (_MU, _SIGMA, _SPREAD), terms=lambda y: 0 * y + 40),
        Base("WARING", 15, "Waring", (_MU, _SIGMA), terms=lambda y: 0 * y + 40),
        Base("YULE", 16, "Yule", (_MU,), terms=lambda y: 0 * y + 40),
    )
}


@dataclass(frozen=True)
class CountFamily:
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
        return (*own, Parameter(PARAMETERS[len(own)], LOGIT, "zero"))

    @property
    def names(self) -> list[str]:
        return [parameter.name for parameter in self.parameters]

    @property
    def hurdle(self) -> str | None:
        """The parameter that alone decides the share of zeros, in a zero-adjusted family."""
        return self.names[-1] if self.zero == Zero.ADJUSTED else None

    @property
    def least(self) -> int:
        """The smallest possible count."""
        return {Zero.PLAIN: self.base.least, Zero.TRUNCATED: 1}.get(self.zero, 0)

    @property
    def mu_is_mean(self) -> bool:
        return self.zero == Zero.PLAIN and self.base.mu_is_mean

    def without_zeros(self) -> CountFamily:
        """Return the family that this one becomes when zero's own probability is 0."""
        if self.zero < Zero.ADJUSTED:
            return self
        truncated = self.zero == Zero.ADJUSTED and self.base.least == 0
        return CountFamily(self.base, Zero.TRUNCATED if truncated else Zero.PLAIN)


FAMILIES = {
    family.name: family
    for family in (
        *(
            CountFamily(BASES[name], Zero.ADJUSTED)
            for name in ("NBI", "PIG", "PO", "LG", "ZIPF", "BNB", "SICHEL")
        ),
        *(CountFamily(BASES[name], Zero.INFLATED) for name in ("NBI", "PIG", "PO", "BNB", "SICHEL")),
        *(CountFamily(base) for base in BASES.values()),
        *(CountFamily(base, Zero.TRUNCATED) for base in BASES.values() if base.least == 0),
    )
}
# gamlss.tr names a truncated family by adding "tr".
_OTHER_NAMES = {f"{f.base.name}TR": f for f in FAMILIES.values() if f.zero == Zero.TRUNCATED}
# And those of glm and glmmTMB, whose nbinom2 is gamlss's type I.
_SYNONYMS = {"ZTPO": "ZTP", "POISSON": "PO", "NBINOM2": "NBI", "NBINOM1": "NBII"}
_OTHER_NAMES |= {synonym: FAMILIES[name] for synonym, name in _SYNONYMS.items()}
# gamlss has these too. NBF's variance, mu + sigma mu^nu, is NBI's where sigma has the terms of mu.
_REPARAMETERISED = {"GEOMO": "GEOM", "ZIP2": "ZIP", "NBF": "NBI", "ZINBF": "ZINBI"}


def find_family(name: str) -> CountFamily:
    """Return the family of a name, in any case."""
    key = str(name).strip().upper()
    if key in _REPARAMETERISED:
        raise InputError(f"{name} is {_REPARAMETERISED[key]} with other parameters: use that.")
    family = (FAMILIES | _OTHER_NAMES).get(key)
    if family is None:
        raise InputError(
            f"There is no family {name!r}.{suggest(name, FAMILIES)} The families are {', '.join(FAMILIES)}."
        )
    return family
