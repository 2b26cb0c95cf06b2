"""Sampling a count regression by NUTS."""

from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from aestan.counts.solve.maximum import Maximum, maximise, unbounded_coefficients
from aestan.counts.solve.problem import Problem
from aestan.counts.solve.queries import REGRESSION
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
from aestan.progress import progress

if TYPE_CHECKING:
    import xarray as xr

_ENOUGH_TO_LEARN_A_METRIC = 300
_DIMS = {"beta": ["coefficient"], "effects": ["effect"], "scale": ["term"], "unbounded": ["coefficient"]}


@dataclass(frozen=True)
class Whitened(Sampler):
    """Keeps the unit metric unless warm-up is long enough to learn a better one, as it is on a second try."""

    @property
    def metric(self) -> str:
        return super().metric if self.dense or self.warmup >= _ENOUGH_TO_LEARN_A_METRIC else "unit_e"

    def after(self, failed: Diagnostics) -> Self:
        careful = super().after(failed)
        return replace(careful, warmup=max(careful.warmup, _ENOUGH_TO_LEARN_A_METRIC))


def whitened(sampler: Sampler) -> Sampler:
    return Whitened(**asdict(sampler))


def sample_posterior(problem: Problem, sampler: Sampler, seed: int) -> tuple[xr.DataTree, Diagnostics]:
    fixed = len(problem.fixed)
    estimated = [label not in problem.given_df for label in problem.penalised]

    def judge(draws: Draws) -> tuple[Draws, Diagnostics]:
        watched = [Watched("the coefficients", draws["coefficients"][..., :fixed])]
        if any(estimated):
            watched.append(Watched("the SDs of the random and smooth terms", draws["scale"][..., estimated]))
        if problem.penalised:
            watched.append(Watched("the random and smooth effects", draws["coefficients"][..., fixed:]))
        return draws, diagnose(draws, *watched)

    data, likelihood = prepare_sampling(problem)
    draws, diagnostics = sample_until_converged(REGRESSION, data, whitened(sampler), seed, judge)
    posterior = {"beta": draws["coefficients"][..., :fixed]}
    if problem.penalised:
        posterior |= {"effects": draws["coefficients"][..., fixed:], "scale": draws["scale"]}
    names = [problem.labels[position].title for position in problem.fixed_first]
    coords = {
        "coefficient": names[:fixed],
        "effect": names[fixed:],
        "term": [f"{label.parameter}: {label.term}" for label in problem.penalised],
    }
    groups = {"posterior": posterior, "sample_stats": draws.stats, "likelihood": likelihood}
    return make_idata(groups, _DIMS, coords, provenance(seed, REGRESSION)), diagnostics


def prepare_sampling(problem: Problem) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return Stan's data, and what the likelihood alone says.

    That is which coefficients only the prior bounds and, with no random terms, the maximum.
    """
    from aestan.counts.solve.approximation import sampling_data

    found: dict[str, Any] = {"unbounded": np.zeros(len(problem.fixed), np.int8)}
    with progress("Approximating the posterior"):
        plain = problem
        maximum: Maximum | None = None
        try:
            if problem.design.random:
                plain = problem.specification.without("random").problem(problem.observations)
            maximum, diagnostics = maximise(plain)
        except InputError:
            # The posterior is proper with no maximum, but a smooth of given df takes its penalty from one.
            if problem.given_df:
                raise
        held = {}
        if maximum is not None:
            found["unbounded"] = unbounded_coefficients(plain, maximum.flat)[plain.fixed].astype(np.int8)
            if diagnostics.ok and plain is problem:
                found |= {"log_likelihood": maximum.log_likelihood, "df": maximum.effective.sum()}
            penalties = dict(zip(plain.penalised, maximum.smoothing, strict=True))
            held = {label: -np.log(penalties[label]) / 2 for label in problem.given_df}
        return sampling_data(problem, held), found
