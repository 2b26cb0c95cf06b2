"""NUTS, run on or run again until its checks pass."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from aestan.engine.diagnostics import Diagnostics
from aestan.engine.draws import Draws
from aestan.engine.job import Job, StanData, variables_of
from aestan.engine.processes import available_cores
from aestan.engine.program import Program
from aestan.engine.sampler import LONGER, Sampler
from aestan.errors import StanError
from aestan.progress import announce, progress

# One set of starting values, one for each chain, or the half-width of Stan's random start.
Inits = StanData | Sequence[StanData] | float

_REFRESH = 25
# Chains further apart than this are stuck rather than slow, and need a new warm-up.
_STUCK_RHAT = 1.2


def sample(
    program: Program,
    data: StanData,
    sampler: Sampler,
    seed: int,
    inits: Inits = 2.0,
) -> Draws:
    """Run NUTS, one process a chain. The draws do not depend on how many run at once."""
    with Job.open(program, data) as job:
        warmup = {"iter_warmup": sampler.warmup, "adapt_delta": sampler.adapt_delta}
        fit = _run_chains(job, sampler, seed, inits, iter_sampling=sampler.draws, **warmup)
        return replace(_draws(fit), step_size=fit.step_size, inverse_metric=fit.inv_metric)


def run_on(program: Program, data: StanData, sampler: Sampler, seed: int, draws: Draws, more: int) -> Draws:
    """Add ``more`` draws to each chain of `sample`, from its last state and with its own step size and metric."""
    assert draws.step_size is not None
    last = [
        {
            name: values[chain, -1]
            for name, values in draws.variables.items()
            if np.isfinite(values[chain, -1]).all()
        }
        for chain in range(sampler.chains)
    ]
    with Job.open(program, data) as job:
        fit = _run_chains(
            job,
            sampler,
            seed,
            last,
            iter_warmup=0,
            iter_sampling=more,
            adapt_engaged=False,
            # New ids are new streams of random numbers.
            chain_ids=sampler.chains + 1,
            step_size=draws.step_size.tolist(),
            inv_metric=None if draws.inverse_metric is None else list(draws.inverse_metric),
        )
        return draws.followed_by(_draws(fit))


def sample_until_converged[Result](
    program: Program,
    data: StanData,
    sampler: Sampler,
    seed: int,
    judge: Callable[[Draws], tuple[Result, Diagnostics]],
    inits: Inits = 2.0,
) -> tuple[Result, Diagnostics]:
    """Sample, and sample on or again within ``sampler.retries`` while ``judge`` finds problems.

    ``judge`` turns draws into the caller's result and its diagnostics. The last try is returned, passed or not.
    """
    attempts, most_draws = 0, sampler.draws * LONGER**sampler.retries
    while True:
        draws = sample(program, data, sampler, seed, inits)
        (result, diagnostics), attempts = judge(draws), attempts + 1
        if _only_slow(diagnostics) and LONGER * sampler.draws <= most_draws:
            announce(f"Sampling for longer. {' '.join(diagnostics.problems)}")
            # Stan refuses a last state that the CSV rounded onto a constraint's edge. A new start then follows.
            with suppress(StanError):
                draws = run_on(program, data, sampler, seed, draws, (LONGER - 1) * sampler.draws)
                (result, diagnostics), attempts = judge(draws), attempts + 1
        if diagnostics.ok or not sampler.retries:
            return result, replace(diagnostics, attempts=attempts)
        announce(f"Sampling again with more care. {' '.join(diagnostics.problems)}")
        sampler = sampler.after(diagnostics)


def _only_slow(verdict: Diagnostics) -> bool:
    near = verdict.max_rhat is not None and verdict.max_rhat < _STUCK_RHAT
    return near and not verdict.mixed and not verdict.too_many_divergences


def _run_chains(job: Job, sampler: Sampler, seed: int, inits: Inits, **options: Any) -> Any:
    total, shown = sampler.chains * (options["iter_warmup"] + options["iter_sampling"]), 0
    with progress("Sampling", total) as advance:

        def watch(printed: str) -> None:
            nonlocal shown
            done = _REFRESH * printed.count("Iteration:")
            advance(done - shown)
            shown = done

        return job.run(
            "sample",
            watch,
            chains=sampler.chains,
            parallel_chains=min(sampler.chains, available_cores()),
            force_one_process_per_chain=True,
            seed=seed,
            inits=_starts(job, inits, sampler.chains),
            max_treedepth=sampler.max_depth,
            metric=sampler.metric,
            refresh=_REFRESH,
            sig_figs=9,
            show_progress=False,
            **options,
        )


def _starts(job: Job, inits: Inits, chains: int) -> float | str | list[str]:
    if isinstance(inits, int | float):
        return inits
    if not isinstance(inits, Sequence):
        return job.write("start.json", inits)
    return [job.write(f"start{chain}.json", inits[chain % len(inits)]) for chain in range(chains)]


def _draws(fit: Any) -> Draws:
    rows = fit.draws().swapaxes(0, 1)
    return Draws.from_stan(variables_of(fit, rows), variables_of(fit, rows, of_method=True))
