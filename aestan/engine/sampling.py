"""NUTS, run on or run again until its checks pass."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

import numpy as np

from aestan.engine.diagnostics import Diagnostics
from aestan.engine.draws import Draws
from aestan.engine.job import Job, StanData
from aestan.engine.program import Program
from aestan.engine.sampler import LONGER, Sampler
from aestan.errors import StanError
from aestan.progress import announce, progress

Result = TypeVar("Result")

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
        method = sampler.arguments()
        chains = {chain: [*method, _start(job, inits, chain)] for chain in range(1, sampler.chains + 1)}
        draws = _run_chains(job, chains, seed, sampler.warmup, sampler.draws)
        return replace(draws, tuning=tuple(job.read_json(f"chain{chain}_metric.json") for chain in chains))


def run_on(program: Program, data: StanData, sampler: Sampler, seed: int, draws: Draws, more: int) -> Draws:
    """Add ``more`` draws to each chain of `sample`, from its last state and with its own step size and metric."""
    with Job.open(program, data) as job:
        chains = {}
        for index, tuning in enumerate(draws.tuning):
            # A new id is a new stream of random numbers.
            chain = sampler.chains + index + 1
            last = {name: values[index, -1] for name, values in draws.variables.items()}
            start = {name: value for name, value in last.items() if np.isfinite(value).all()}
            metric = job.write(f"metric{chain}.json", {"inv_metric": tuning["inv_metric"]})
            chains[chain] = [
                *sampler.arguments_without_warmup(more),
                *(f"stepsize={tuning['stepsize']}", f"metric_file={metric}", _start(job, start, chain)),
            ]
        return draws.followed_by(_run_chains(job, chains, seed, 0, more))


def sample_until_converged(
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


def _run_chains(job: Job, chains: dict[int, list[str]], seed: int, warmup: int, draws: int) -> Draws:
    runs = [
        [
            *(*arguments, f"id={chain}", "random", f"seed={seed}"),
            *("output", f"file=chain{chain}.csv", f"refresh={_REFRESH}", "sig_figs=9"),
        ]
        for chain, arguments in chains.items()
    ]
    with progress("Sampling", len(chains) * (warmup + draws)) as advance:
        job.run(*runs, on_output=lambda text: advance(_REFRESH * text.count(b"Iteration:")))
    return Draws.from_chains([job.read(f"chain{chain}.csv", draws) for chain in chains])


def _start(job: Job, inits: Inits, chain: int) -> str:
    if isinstance(inits, int | float):
        return f"init={inits}"
    values = inits[(chain - 1) % len(inits)] if isinstance(inits, Sequence) else inits
    return f"init={job.write(f'start{chain}.json', values)}"
