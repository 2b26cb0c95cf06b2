"""Solving a problem by either method."""

from typing import TYPE_CHECKING

from aestan.counts.solve.maximum import maximise
from aestan.counts.solve.posterior import sample_posterior
from aestan.counts.solve.problem import Problem
from aestan.engine import Diagnostics, Sampler

if TYPE_CHECKING:
    import xarray as xr


def solve(problem: Problem, sampler: Sampler | None, seed: int) -> tuple[xr.DataTree, Diagnostics]:
    """Return the posterior draws or, with no ``sampler``, the maximum of the likelihood."""
    if sampler:
        return sample_posterior(problem, sampler, seed)
    maximum, diagnostics = maximise(problem)
    return maximum.to_idata(problem.labels, seed), diagnostics
