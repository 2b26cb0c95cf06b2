"""The settings of NUTS."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Self

from aestan.engine.diagnostics import Diagnostics
from aestan.errors import InputError

# Chains that mixed too slowly get this many times the draws.
LONGER = 3

_RANGES = {
    "chains": (1, 64),
    "warmup": (20, 10**6),
    "draws": (10, 10**6),
    "max_depth": (1, 15),
    "retries": (0, 6),
}


@dataclass(frozen=True)
class Sampler:
    """Settings of Stan's NUTS sampler.

    Attributes
    ----------
    chains, warmup, draws : int
        Chains, and each one's warm-up and kept iterations.
    adapt_delta : float
        Target acceptance rate; higher takes smaller steps.
    max_depth : int
        Largest tree depth.
    dense : bool
        Whether to adapt a dense metric rather than a diagonal one.
    retries : int
        How often to start again with more care when the checks fail. Chains that only mixed too slowly are
        first run on. Each retry allows three times the draws; with 0, the first run stands.
    """

    chains: int = 4
    warmup: int = 500
    draws: int = 1000
    adapt_delta: float = 0.9
    max_depth: int = 10
    dense: bool = False
    retries: int = 2

    def __post_init__(self) -> None:
        for name, (least, most) in _RANGES.items():
            value = getattr(self, name)
            if not isinstance(value, Integral) or not least <= int(value) <= most:
                raise InputError(f"{name} must be a whole number from {least} to {most}, got {value!r}.")
        if not 0 < self.adapt_delta < 1:
            raise InputError(f"adapt_delta must be between 0 and 1, got {self.adapt_delta!r}.")

    @property
    def metric(self) -> str:
        """CmdStan's name for the kind of metric."""
        return "dense_e" if self.dense else "diag_e"

    def arguments(self) -> list[str]:
        """Return CmdStan's arguments for one chain, for `export`."""
        return [
            *("sample", f"num_warmup={self.warmup}", f"num_samples={self.draws}"),
            *("adapt", f"delta={self.adapt_delta}", "save_metric=1"),
            *("algorithm=hmc", "engine=nuts", f"max_depth={self.max_depth}"),
            f"metric={self.metric}",
        ]

    def after(self, failed: Diagnostics) -> Self:
        """Return the settings for the next try: smaller steps for divergences, more draws for the rest."""
        careful = replace(
            self, warmup=2 * self.warmup, max_depth=min(self.max_depth + 1, 15), retries=self.retries - 1
        )
        if failed.too_many_divergences:
            return replace(careful, adapt_delta=1 - (1 - self.adapt_delta) / 5)
        return replace(careful, draws=LONGER * self.draws)
