"""Priors on the log reporting odds ratios."""

import math
from dataclasses import asdict, dataclass
from typing import Any

from aestan.signals.curves.curves import LIMIT
from aestan.validate import number, whole

MOST_COMPONENTS = 20


@dataclass(frozen=True)
class MixturePrior:
    """A truncated Dirichlet-process mixture of normals. The paper's symbols are in brackets.

    Attributes
    ----------
    components : int
        Number of normals [K].
    stick_a, stick_b : float
        Each weight takes a Beta(stick_a, stick_b) share of what is left [a₀, b₀].
    base_sd : float
        The components' means centre on a base ~ N(0, base_sd²) [1/√τ₀, which is 10 there].
    spread_max : float
        Their SD about the base is uniform from 0 to this [f₀].
    precision_shape : float
        Each component's precision is Gamma(precision_shape, rate) [r_τ].
    rate_shape, rate_rate : float
        That rate is Gamma(rate_shape, rate_rate) [r_λ, λ₀].
    tilt_sd : float
        How far the mixture may change with how often an event is reported. With 0, as there, it does not.
    """

    components: int = 5
    stick_a: float = 1.0
    stick_b: float = 1.0
    base_sd: float = 1.0
    spread_max: float = 3.0
    precision_shape: float = 3.0
    rate_shape: float = 0.03
    rate_rate: float = 0.03
    tilt_sd: float = 0.15

    def __post_init__(self) -> None:
        object.__setattr__(self, "components", whole("components", self.components, 1, MOST_COMPONENTS))
        for name, value in asdict(self).items():
            number(name, value, 0, closed=name == "tilt_sd")

    def __str__(self) -> str:
        tilt = f"; tilted by the event's log number of reports, with slopes ~ N(0, {self.tilt_sd:g}²)"
        return (
            f"a mixture of {self.components} normals, with stick-breaking weights from "
            f"Beta({self.stick_a:g}, {self.stick_b:g}); means ~ N(base, spread²), "
            f"base ~ N(0, {self.base_sd:g}²), spread ~ U(0, {self.spread_max:g}); "
            f"precisions ~ Gamma({self.precision_shape:g}, rate), "
            f"rate ~ Gamma({self.rate_shape:g}, {self.rate_rate:g}){tilt if self.tilt_sd else ''}"
        )

    @property
    def limit(self) -> float:
        """The largest log ROR that the curves must reach."""
        return LIMIT

    def stan_data(self) -> dict[str, Any]:
        data = asdict(self)
        return {"K": data.pop("components"), **data}


@dataclass(frozen=True)
class IndependentPrior:
    """The same fixed normal, centred on 0, for every event: no information is shared.

    Attributes
    ----------
    precision : float
        The paper's baselines are 0.1 (informative) and 0.01 (vague).
    """

    precision: float = 0.1

    def __post_init__(self) -> None:
        number("precision", self.precision, 0.0025, 100, closed=True)

    def __str__(self) -> str:
        return f"independent normals with mean 0 and precision {self.precision:g}"

    @property
    def sd(self) -> float:
        return 1 / math.sqrt(self.precision)

    @property
    def limit(self) -> float:
        """The largest log ROR that the curves must reach: an event seen on one side only follows the prior."""
        return max(LIMIT, 5 * self.sd)
