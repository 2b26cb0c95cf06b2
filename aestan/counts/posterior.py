"""Sampling a count regression by NUTS."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from aestan.counts.maximum import maximise, unbounded_coefficients
from aestan.counts.problem import Problem
from aestan.counts.program import PROGRAM
from aestan.engine import (
    Diagnostics,
    Draws,
    Sampler,
    Watched,
    diagnose,
    make_idata,
    provenance,
    sample_until_converged,
)
from aestan.errors import InputError

if TYPE_CHECKING:
    import xarray as xr

    from aestan.counts.model import CountModel

_ENOUGH_TO_LEARN_A_METRIC = 300
_DIMS = {"beta": ["coefficient"], "effects": ["effect"], "scale": ["term"], "unbounded": ["coefficient"]}


@dataclass(frozen=True)
class Whitened(Sampler):
    """Keeps the unit metric unless warm-up is long enough to learn a better one, as it is on a second try."""

    def arguments(self) -> list[str]:
        if self.dense or self.warmup >= _ENOUGH_TO_LEARN_A_METRIC:
            return super().arguments()
        return [argument.replace("diag_e", "unit_e") for argument in super().arguments()]

    def after(self, failed: Diagnostics) -> Self:
        careful = super().after(failed)
        return replace(careful, warmup=max(careful.warmup, _ENOUGH_TO_LEARN_A_METRIC))


def default_sampler(random_intercepts: bool) -> Sampler:
    """The coordinates are whitened beforehand, so warm-up is short and the draws are nearly independent."""
    return Sampler(warmup=50, draws=350 if random_intercepts else 500, adapt_delta=0.8, retries=3)


def sample_posterior(model: CountModel, problem: Problem, seed: int) -> tuple[xr.DataTree, Diagnostics]:
    from aestan.counts.pilot import sampling_data, stan_order

    fixed = len(problem.fixed)

    def judge(draws: Draws) -> tuple[Draws, Diagnostics]:
        watched = [Watched("the coefficients", draws["coefficients"][..., :fixed])]
        if problem.penalised:
            watched.append(Watched("the SDs of the random and smooth terms", draws["scale"]))
            watched.append(Watched("the random and smooth effects", draws["coefficients"][..., fixed:]))
        return draws, diagnose(draws, *watched)

    draws, diagnostics = sample_until_converged(PROGRAM, sampling_data(problem), model.nuts, seed, judge)
    posterior = {"beta": draws["coefficients"][..., :fixed]}
    if problem.penalised:
        posterior |= {"effects": draws["coefficients"][..., fixed:], "scale": draws["scale"]}
    names = [problem.labels[position].title for position in stan_order(problem)]
    coords = {
        "coefficient": names[:fixed],
        "effect": names[fixed:],
        "term": [f"{label.parameter}: {label.term}" for label in problem.penalised],
    }
    groups = {
        "posterior": posterior,
        "sample_stats": draws.stats,
        "likelihood": _likelihood_alone(model, problem),
    }
    return make_idata(groups, _DIMS, coords, provenance(seed, PROGRAM)), diagnostics


def _likelihood_alone(model: CountModel, problem: Problem) -> dict[str, Any]:
    """Return which coefficients only the prior bounds and, with no random terms, the maximum."""
    found: dict[str, Any] = {"unbounded": np.zeros(len(problem.fixed), np.int8)}
    # The posterior is proper whether or not the likelihood has a maximum that can be found.
    with suppress(InputError):
        plain = model.without("random").problem(problem.observations)
        maximum, diagnostics = maximise(plain)
        found["unbounded"] = unbounded_coefficients(plain, maximum.flat)[plain.fixed].astype(np.int8)
        if diagnostics.ok and not model.has_random_intercepts:
            found |= {"log_likelihood": maximum.log_likelihood, "df": maximum.effective.sum()}
    return found
