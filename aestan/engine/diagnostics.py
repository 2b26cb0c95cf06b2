"""The verdict on a fit's computation, which travels with the fit."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri

from aestan.arrays import Floats
from aestan.engine.convergence import rhat_and_bulk_size
from aestan.engine.draws import Draws


@dataclass(frozen=True)
class Diagnostics:
    """How a fit was computed, and whether that can be trusted.

    Attributes
    ----------
    method : str
        "NUTS", or a phrase such as "exact quadrature".
    problems : tuple of str
        One sentence for each failed check; empty when `ok`.
    chains, draws, divergences, attempts : int
        Chains, draws in each, divergent transitions, and sampler runs made.
    max_rhat, min_ess : float or None
        The worst of the watched quantities.
    mixed, too_many_divergences : bool
        Whether R-hat and the effective sample sizes passed, and whether the divergences failed.
    """

    method: str
    problems: tuple[str, ...] = ()
    chains: int = 0
    draws: int = 0
    divergences: int = 0
    attempts: int = 1
    max_rhat: float | None = None
    min_ess: float | None = None
    mixed: bool = True
    too_many_divergences: bool = False

    @property
    def ok(self) -> bool:
        return not self.problems

    def __str__(self) -> str:
        how = f"Computed by {self.method}."
        if self.max_rhat is not None and self.min_ess is not None:
            how = (
                f"{self.method}, {self.chains} chains of {self.draws:,} draws: largest R-hat {self.max_rhat:.3f}, "
                f"smallest effective sample size {self.min_ess:,.0f}, divergent transitions {self.divergences}."
            )
        if self.ok:
            return f"Checks passed. {how}" if self.chains else how
        tries = f" after {self.attempts} tries" if self.attempts > 1 else ""
        return f"CHECKS FAILED{tries}: do not rely on these numbers. {' '.join(self.problems)} {how}"

    @classmethod
    def combine(cls, parts: Mapping[str, Self]) -> Self:
        """Return the worst of each check, with every problem under the name of its part."""
        every = list(parts.values())
        sampled = [part for part in every if part.chains] or every
        return cls(
            sampled[0].method,
            tuple(f"{name}: {problem}" for name, part in parts.items() for problem in part.problems),
            chains=min(part.chains for part in sampled),
            draws=min(part.draws for part in sampled),
            divergences=sum(part.divergences for part in every),
            attempts=max(part.attempts for part in every),
            max_rhat=max((part.max_rhat for part in every if part.max_rhat is not None), default=None),
            min_ess=min((part.min_ess for part in every if part.min_ess is not None), default=None),
            mixed=all(part.mixed for part in every),
            too_many_divergences=any(part.too_many_divergences for part in every),
        )

    def to_dict(self) -> dict[str, Any]:
        return {"ok": self.ok, **asdict(self)}

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Self:
        fields = {name: value for name, value in saved.items() if name != "ok"}
        fields["problems"] = tuple(saved["problems"])
        return cls(**fields)


@dataclass(frozen=True)
class Watched:
    """Draws of shape (chain, draw, ...) that must have mixed, and their name in a sentence."""

    name: str
    draws: NDArray[Any]
    least_ess: float = 400

    @cached_property
    def rhat_and_ess(self) -> tuple[Floats, Floats]:
        return rhat_and_bulk_size(self.draws)

    @property
    def rhat_limit(self) -> float:
        """The R-hat that the largest of these exceeds once in 100 fits when all have just enough draws."""
        halves, quantities = 2 * self.draws.shape[0], self.draws[0, 0].size
        spread = chdtri(halves - 1, 0.01 / quantities) / (halves - 1)
        return float(np.clip(np.sqrt(1 + (spread - 1) * halves / self.least_ess), 1.01, 1.05))


def diagnose(draws: Draws, *watched: Watched, divergent_share: float = 0.0) -> Diagnostics:
    """Judge a NUTS run on the watched quantities, allowing ``divergent_share`` of transitions to diverge."""
    problems, rhats, sizes = [], [], []
    for each in watched:
        rhat, size = (np.atleast_1d(values) for values in each.rhat_and_ess)
        if not np.isfinite(each.draws).all() or np.isnan(size).all():
            problems.append(f"Draws of {each.name} are not finite, or never move.")
            continue
        rhats.append(float(np.nanmax(rhat)))
        sizes.append(float(np.nanmin(size)))
        if rhats[-1] > each.rhat_limit:
            problems.append(f"R-hat of {each.name} reaches {rhats[-1]:.3f} (limit {each.rhat_limit:.3f}).")
        if sizes[-1] < each.least_ess:
            problems.append(
                f"The effective sample size of {each.name} is {sizes[-1]:.0f} ({each.least_ess:.0f} needed)."
            )
    mixed = not problems
    diverging = draws.stats["diverging"]
    too_many = bool(diverging.mean() > divergent_share)
    if too_many:
        problems.append(f"{diverging.sum()} of {diverging.size:,} transitions diverged.")
    return Diagnostics(
        "NUTS",
        tuple(problems),
        chains=diverging.shape[0],
        draws=diverging.shape[1],
        divergences=int(diverging.sum()),
        max_rhat=min(max(rhats), 1e9) if rhats else None,
        min_ess=min(sizes, default=None),
        mixed=mixed,
        too_many_divergences=too_many,
    )
