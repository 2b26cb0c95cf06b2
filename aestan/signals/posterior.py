"""The three routes to posterior draws: the fast mixture, the joint mixture, and a fixed prior."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from aestan.engine import Diagnostics, Draws, Program, Sampler, Watched, diagnose, sample_until_converged
from aestan.errors import InputError
from aestan.signals.curves import LIMIT, Curves, Floats
from aestan.signals.grid import STEP, Grid, Projection, normal_density
from aestan.signals.priors import IndependentPrior, MixturePrior
from aestan.signals.regression import RegressionLikelihood

FAST, JOINT = Program("dpm"), Program("dpm_joint")

# A mixture with spare components has thin necks that no step size clears every time.
# Calibration (scripts/studies/calibration.py) holds with this share allowed.
_DIVERGENT_SHARE = 0.01
_MOST_DRAWN_VALUES = 500_000_000


@dataclass(frozen=True)
class Mixture:
    """Draws of a normal mixture; the last axis is the component."""

    weight: Floats
    mean: Floats
    sd: Floats

    @classmethod
    def of(cls, draws: Draws) -> Self:
        return cls(draws["weight"], draws["component_mean"], np.sqrt(draws["component_variance"]))

    def density(self, points: Floats) -> Floats:
        """Return draws x points, the chains laid end to end."""
        weight, mean, sd = (each.reshape(-1, each.shape[-1]).T[..., None] for each in vars(self).values())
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
        return rng.normal(*(np.take_along_axis(each, component, -1) for each in (self.mean, self.sd)))

    def variables(self) -> dict[str, Floats]:
        return {"weight": self.weight, "component_mean": self.mean, "component_sd": self.sd}


@dataclass(frozen=True)
class Posterior:
    """Each event's draws with their convergence, and the other variables and statistics by name."""

    events: Watched
    variables: dict[str, NDArray[Any]] = field(default_factory=dict)
    stats: dict[str, NDArray[Any]] = field(default_factory=dict)


def default_sampler(prior: MixturePrior | IndependentPrior, method: str = "fast") -> Sampler:
    if isinstance(prior, IndependentPrior):
        return Sampler(draws=500)
    if method == "joint":
        return Sampler(adapt_delta=0.95)
    return Sampler(warmup=150, draws=250, adapt_delta=0.9, max_depth=6)


def project(curves: Curves, prior: MixturePrior | IndependentPrior) -> Projection:
    """Put the curves on a grid that is finest where the prior's mass will lie."""
    if isinstance(prior, IndependentPrior):
        return Projection.of(curves, Grid.around(0.0, curves.spacing.limit, min(STEP, prior.sd / 5)))
    centre = np.median(curves.spacing.centre[curves.informative]) if curves.informative.any() else 0.0
    return Projection.of(curves, Grid.around(float(centre), curves.spacing.limit))


def fast_data(prior: MixturePrior, projection: Projection | None) -> dict[str, Any]:
    """Return the data of dpm.stan; with no projection, for draws from the prior."""
    grid = projection.grid if projection else Grid.around(0.0, LIMIT)
    weights = projection.weights if projection else np.empty((0, len(grid.nodes)))
    sizes = {"J": len(weights), "G": len(grid.nodes)}
    nodes = {"node": grid.nodes, "grid_centre": grid.centre, "grid_step": grid.step}
    return sizes | nodes | {"W": weights} | prior.stan_data()


def fast_inits(prior: MixturePrior, centre: float, rng: np.random.Generator) -> dict[str, Any]:
    """Start with wide components, so that no event lies where the density has underflowed."""
    return {
        "weight": rng.dirichlet(np.full(prior.components, 5.0)),
        "bulk": centre,
        "deviation": rng.normal(size=prior.components),
        "spread": prior.spread_max / 2,
        "packed_log_rate": np.log(prior.precision_shape),
        "log_unit_precision": np.log(prior.precision_shape) + rng.uniform(-1, 1, prior.components),
    }


def sample_fast(
    curves: Curves, prior: MixturePrior, sampler: Sampler, seed: int
) -> tuple[Posterior, Diagnostics]:
    """Sample the mixture in Stan, then each event given each draw of the mixture."""
    _check_size(curves, sampler)
    projection, rng = project(curves, prior), np.random.default_rng(seed)

    def judge(draws: Draws) -> tuple[Posterior, Diagnostics]:
        log_ror = projection.draw(Mixture.of(draws).density(projection.grid.nodes), rng)
        return _judge(draws, log_ror.reshape(*draws["base"].shape, -1))

    inits = [fast_inits(prior, projection.grid.centre, rng) for _ in range(sampler.chains)]
    return sample_until_converged(FAST, fast_data(prior, projection), sampler, seed, judge, inits)


def joint_data(prior: MixturePrior, regression: RegressionLikelihood) -> dict[str, Any]:
    """Return the data of dpm_joint.stan."""
    return {
        **dict(zip("JSP", (*regression.counts.shape, regression.design.shape[1]), strict=True)),
        "X": regression.design,
        "is_target": regression.target,
        "reports": regression.reports.astype(int),
        "y": regression.counts.toarray().astype(int),
        "nuisance_sd": regression.precision[0] ** -0.5,
        **prior.stan_data(),
    }


def sample_joint(
    regression: RegressionLikelihood, prior: MixturePrior, sampler: Sampler, seed: int
) -> tuple[Posterior, Diagnostics]:
    """Sample every parameter of the paper's model at once."""
    data = joint_data(prior, regression)
    return sample_until_converged(
        JOINT, data, sampler, seed, lambda draws: _judge(draws, draws["log_ror"]), 1.0
    )


def sample_independent(
    curves: Curves, prior: IndependentPrior, sampler: Sampler, seed: int
) -> tuple[Posterior, Diagnostics]:
    """Draw each event from its own one-dimensional posterior. No compiler is needed."""
    _check_size(curves, sampler)
    projection = project(curves, prior)
    density = np.tile(normal_density(projection.grid.nodes, 0, prior.sd), (sampler.chains * sampler.draws, 1))
    log_ror = projection.draw(density, np.random.default_rng(seed)).reshape(sampler.chains, sampler.draws, -1)
    return Posterior(Watched("the log RORs", log_ror)), Diagnostics(
        "independent draws from each event's posterior"
    )


def _judge(draws: Draws, log_ror: NDArray[Any]) -> tuple[Posterior, Diagnostics]:
    """Components can swap labels, so only label-free quantities are watched."""
    mixture, events = Mixture.of(draws), Watched("the log RORs", log_ror)
    whole = np.concatenate([mixture.mean_and_sd(), draws.stats["lp"][..., None]], axis=-1)
    diagnostics = diagnose(
        draws, events, Watched("the mixture", whole, 100), divergent_share=_DIVERGENT_SHARE
    )
    variables = mixture.variables() | {name: draws[name] for name in ("base", "spread")}
    return Posterior(events, variables, draws.stats), diagnostics


def _check_size(curves: Curves, sampler: Sampler) -> None:
    if len(curves) * sampler.chains * sampler.draws > _MOST_DRAWN_VALUES:
        raise InputError(
            f"{sampler.chains * sampler.draws:,} draws of {len(curves):,} events pass the limit of "
            f"{_MOST_DRAWN_VALUES:,} values. Ask for fewer draws."
        )
