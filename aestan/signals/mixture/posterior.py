"""The three routes to posterior draws: the fast mixture, the joint mixture, and a fixed prior."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from aestan.arrays import Floats, Ints
from aestan.engine import (
    Diagnostics,
    Draws,
    Program,
    Sampler,
    Watched,
    diagnose,
    make_idata,
    sample,
    sample_until_converged,
)
from aestan.errors import InputError
from aestan.signals.curves.curves import LIMIT, Curves
from aestan.signals.curves.regression import RegressionLikelihood
from aestan.signals.mixture import representatives
from aestan.signals.mixture.evidence import Evidence
from aestan.signals.mixture.frequency import Frequencies
from aestan.signals.mixture.grid import FLOOR, STEP, Grid, Projection, normal_density
from aestan.signals.mixture.mixture import Mixture
from aestan.signals.mixture.priors import IndependentPrior, MixturePrior
from aestan.signals.mixture.starts import starting_values
from aestan.wording import listed

if TYPE_CHECKING:
    import xarray as xr


DIMS = (
    {"tilt": ["shape"]}
    | {name: ["event"] for name in ("log_ror", "event_rhat", "event_ess", "event_log_marginal")}
    | {name: ["component"] for name in ("weight", "component_mean", "component_sd")}
)

FAST, JOINT = Program("dpm"), Program("dpm_joint")

# A mixture with spare components has thin necks that no step size clears every time.
# Calibration (scripts/studies/calibration.py) holds with this share allowed.
_DIVERGENT_SHARE = 0.01
_THINNED_ABOVE = 12_000_000
_MOST_DRAWN_VALUES = 500_000_000
# Below this marginal likelihood the floors under curve and prior, not their product, would decide the draws.
_LEAST_MARGINAL = 1e6 * FLOOR


@dataclass(frozen=True)
class EventDraws:
    """Each event's draws with their convergence, and the other variables and statistics by name."""

    events: Watched
    variables: dict[str, NDArray[Any]] = field(default_factory=dict)
    stats: dict[str, NDArray[Any]] = field(default_factory=dict)

    def labelled(self, events: pd.Index, attrs: dict[str, Any]) -> xr.DataTree:
        rhat, ess = self.events.rhat_and_ess
        groups = {
            "posterior": {"log_ror": self.events.draws, **self.variables},
            "sample_stats": self.stats | {"event_rhat": rhat, "event_ess": ess},
        }
        return make_idata(groups, DIMS, {"event": events}, attrs)


def default_sampler(prior: MixturePrior | IndependentPrior, method: str = "fast") -> Sampler:
    if isinstance(prior, IndependentPrior):
        return Sampler(draws=500)
    if method == "joint":
        return Sampler(adapt_delta=0.95)
    return Sampler(warmup=150, draws=250, adapt_delta=0.9, max_depth=6)


def project(
    curves: Curves, prior: MixturePrior | IndependentPrior, centre: float | None = None
) -> Projection:
    """Put the curves on a grid that is finest where the prior's mass will lie: by default, their median."""
    if isinstance(prior, IndependentPrior):
        return Projection.of(curves, Grid.around(0.0, curves.spacing.limit, min(STEP, prior.sd / 5)))
    if centre is None:
        centre = np.median(curves.spacing.centre[curves.informative]) if curves.informative.any() else 0.0
    return Projection.of(curves, Grid.around(float(centre), curves.spacing.limit))


def weigh(
    curves: Curves,
    prior: MixturePrior,
    totals: Ints,
    multiplicity: Floats | None = None,
    centre: float | None = None,
) -> tuple[Projection, Evidence]:
    """Put on the grid the curves of events that have ``totals`` reports. By default each counts once."""
    projection = project(curves, prior, centre)
    multiplicity = np.ones(len(curves)) if multiplicity is None else multiplicity
    frequencies = Frequencies.of(totals, multiplicity) if prior.tilt_sd else Frequencies.alike(len(curves))
    centres = curves.spacing.centre
    return projection, Evidence(projection.grid, projection.weights, centres, frequencies, multiplicity)


def sample_prior(prior: MixturePrior, events: int, sampler: Sampler, seed: int) -> dict[str, Floats]:
    """Run the same program with no events, and draw new log RORs from each mixture."""
    grid = Grid.around(0.0, LIMIT)
    nothing = Evidence(grid, np.empty((0, len(grid.nodes))), np.empty(0), Frequencies.alike(0), np.empty(0))
    draws = sample(FAST, nothing.stan_data() | prior.stan_data(), sampler, seed, 1.0)
    return {
        "log_ror": Mixture.of(draws).draw(events, np.random.default_rng(seed)),
        **mixture_variables(draws),
    }


def sample_mixture[Result](
    evidence: Evidence,
    prior: MixturePrior,
    sampler: Sampler,
    seed: int,
    rng: np.random.Generator,
    finish: Callable[[Draws], tuple[Result, Diagnostics]],
    tolerance: float = representatives.TOLERANCE,
) -> tuple[Result, Diagnostics]:
    """Sample the mixture in Stan, on representatives where they match, and ``finish`` with its draws."""
    inits = starting_values(prior, evidence, sampler.chains, rng)

    def sample_with(chosen: Evidence) -> tuple[Result, Diagnostics]:
        def judge(draws: Draws) -> tuple[tuple[Draws, Result | None], Diagnostics]:
            if chosen is not evidence:
                representatives.verify(evidence, chosen, Mixture.of(draws), tolerance)
            # The paper's model, which has no tilt, keeps the check that its numbers came from.
            draws = with_marginal(draws, evidence) if prior.tilt_sd else draws
            # Finishing is the dear step, so it waits for a mixture that passes, or the last try.
            diagnostics = diagnose_mixture(draws)
            result, diagnostics = finish(draws) if diagnostics.ok else (None, diagnostics)
            return (draws, result), diagnostics

        data = chosen.stan_data() | prior.stan_data()
        (draws, result), tried = sample_until_converged(FAST, data, sampler, seed, judge, inits)
        if result is not None:
            return result, tried
        result, diagnostics = finish(draws)
        return result, replace(diagnostics, attempts=tried.attempts)

    for size in representatives.sizes(len(evidence.weights)):
        with suppress(representatives.PoorMatchError):
            return sample_with(representatives.choose(evidence, size, rng))
    return sample_with(evidence)


def sample_fast(
    curves: Curves, totals: Ints, prior: MixturePrior, sampler: Sampler, seed: int
) -> tuple[EventDraws, Diagnostics]:
    """Sample the mixture of the events' own curves, then each event given each draw of the mixture."""
    check_size(curves, sampler)
    (projection, evidence), rng = weigh(curves, prior, totals), np.random.default_rng(seed)

    def with_events(draws: Draws) -> tuple[EventDraws, Diagnostics]:
        kept = thinned(draws, len(curves), sampler)
        return judged(draws, kept, draw_events(projection, evidence.frequencies, Mixture.of(kept), rng))

    return sample_mixture(evidence, prior, sampler, seed, rng, with_events)


def thinned(draws: Draws, events: int, sampler: Sampler) -> Draws:
    """A longer run fights autocorrelation, so thinning it back costs little and bounds the memory."""
    large = events * draws["base"].size > _THINNED_ABOVE
    return draws.thinned(draws["base"].shape[1] // sampler.draws if large else 1)


def draw_events(
    projection: Projection, frequencies: Frequencies, mixture: Mixture, rng: np.random.Generator
) -> NDArray[np.float32]:
    """Draw each event from its curve times each draw of the mixture, giving (chain, draw, event)."""
    density = mixture.density(projection.grid.nodes)
    log_ror = np.empty((len(frequencies.band), len(density)), dtype=np.float32)
    for events, prior in frequencies.priors(density, mixture.tilt, projection.grid):
        log_ror[events] = projection[events].draw(prior, rng).T
    return log_ror.T.reshape(*mixture.weight.shape[:2], -1)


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
) -> tuple[EventDraws, Diagnostics]:
    """Sample every parameter of the paper's model at once."""
    data = joint_data(prior, regression)
    return sample_until_converged(
        JOINT, data, sampler, seed, lambda draws: judged(draws, draws, draws["log_ror"]), 1.0
    )


def sample_independent(
    curves: Curves, events: pd.Index, prior: IndependentPrior, sampler: Sampler, seed: int
) -> tuple[EventDraws, Diagnostics]:
    """Draw each event from its own one-dimensional posterior. No compiler is needed."""
    check_size(curves, sampler)
    projection = project(curves, prior)
    density = normal_density(projection.grid.nodes, 0, prior.sd)
    if (ruled_out := projection.weights @ density < _LEAST_MARGINAL).any():
        raise InputError(
            f"A prior of precision {prior.precision:g} all but rules out the data of "
            f"{listed(events[ruled_out])}. Choose a lower precision."
        )
    density = np.tile(density, (sampler.chains * sampler.draws, 1))
    log_ror = projection.draw(density, np.random.default_rng(seed)).reshape(sampler.chains, sampler.draws, -1)
    diagnostics = Diagnostics("independent draws from each event's posterior")
    return EventDraws(Watched("the log RORs", log_ror)), diagnostics


def judged(draws: Draws, kept: Draws, log_ror: NDArray[Any]) -> tuple[EventDraws, Diagnostics]:
    events = Watched("the log RORs", log_ror)
    return EventDraws(events, mixture_variables(kept), kept.stats), diagnose_mixture(draws, events)


def with_marginal(draws: Draws, evidence: Evidence) -> Draws:
    """Add each draw's log-likelihood. Unlike ``lp``, it is the same however spare components share one density."""
    marginal = evidence.log_likelihood(Mixture.of(draws)).reshape(draws.stats["lp"].shape)
    return replace(draws, stats=draws.stats | {"log_marginal": marginal})


def diagnose_mixture(draws: Draws, *events: Watched) -> Diagnostics:
    """Components can swap labels, so only label-free quantities are watched."""
    goodness = draws.stats.get("log_marginal", draws.stats["lp"])
    whole = np.concatenate([Mixture.of(draws).mean_and_sd(), goodness[..., None]], axis=-1)
    return diagnose(draws, *events, Watched("the mixture", whole, 100), divergent_share=_DIVERGENT_SHARE)


def mixture_variables(draws: Draws) -> dict[str, Floats]:
    return Mixture.of(draws).variables() | {name: draws[name] for name in ("base", "spread")}


def check_size(curves: Curves, sampler: Sampler) -> None:
    if len(curves) * sampler.chains * sampler.draws > _MOST_DRAWN_VALUES:
        raise InputError(
            f"{sampler.chains * sampler.draws:,} draws of {len(curves):,} events pass the limit of "
            f"{_MOST_DRAWN_VALUES:,} values. Ask for fewer draws."
        )
