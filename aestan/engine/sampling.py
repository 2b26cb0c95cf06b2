"""NUTS, run again with more care until its checks pass."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Self, TypeVar

from numpy.typing import ArrayLike

from aestan.engine.diagnostics import Diagnostics
from aestan.engine.draws import Draws
from aestan.engine.job import Job, StanData
from aestan.engine.program import Program
from aestan.errors import InputError
from aestan.progress import announce, progress

Result = TypeVar("Result")

# One set of starting values, one for each chain, or the half-width of Stan's random start.
Inits = StanData | Sequence[StanData] | float

_RANGES = {
    "chains": (1, 64),
    "warmup": (20, 10**6),
    "draws": (10, 10**6),
    "max_depth": (1, 15),
    "retries": (0, 6),
}
_REFRESH = 25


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
        How often to sample again, longer or more carefully, when the checks fail.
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

    def arguments(self) -> list[str]:
        """Return CmdStan's arguments for one chain."""
        return [
            *("sample", f"num_warmup={self.warmup}", f"num_samples={self.draws}"),
            *("adapt", f"delta={self.adapt_delta}"),
            *("algorithm=hmc", "engine=nuts", f"max_depth={self.max_depth}"),
            f"metric={'dense_e' if self.dense else 'diag_e'}",
        ]

    def after(self, failed: Diagnostics) -> Self:
        """Return the settings for the next try: smaller steps for divergences, more draws for the rest."""
        careful = replace(
            self, warmup=2 * self.warmup, max_depth=min(self.max_depth + 1, 15), retries=self.retries - 1
        )
        if failed.too_many_divergences:
            careful = replace(careful, adapt_delta=1 - (1 - self.adapt_delta) / 5)
        return careful if failed.mixed else replace(careful, draws=3 * self.draws)


def sample(
    program: Program,
    data: StanData,
    sampler: Sampler,
    seed: int,
    inits: Inits = 2.0,
    inverse_metric: ArrayLike | None = None,
) -> Draws:
    """Run NUTS, one process a chain. The draws do not depend on how many run at once."""
    chains = range(1, sampler.chains + 1)
    with Job.open(program, data) as job:
        method = sampler.arguments()
        if inverse_metric is not None:
            method.append(f"metric_file={job.write('metric.json', {'inv_metric': inverse_metric})}")
        runs = [
            [
                *method,
                *(f"id={chain}", f"init={_start(job, inits, chain)}", "random", f"seed={seed}"),
                *("output", f"file=chain{chain}.csv", f"refresh={_REFRESH}", "sig_figs=9"),
            ]
            for chain in chains
        ]
        with progress("Sampling", sampler.chains * (sampler.warmup + sampler.draws)) as advance:
            job.run(*runs, on_output=lambda text: advance(_REFRESH * text.count(b"Iteration:")))
        return Draws.from_chains([job.read(f"chain{chain}.csv", sampler.draws) for chain in chains])


def _start(job: Job, inits: Inits, chain: int) -> str:
    if isinstance(inits, int | float):
        return str(inits)
    values = inits[(chain - 1) % len(inits)] if isinstance(inits, Sequence) else inits
    return job.write(f"start{chain}.json", values)


def sample_until_converged(
    program: Program,
    data: StanData,
    sampler: Sampler,
    seed: int,
    judge: Callable[[Draws], tuple[Result, Diagnostics]],
    inits: Inits = 2.0,
    inverse_metric: ArrayLike | None = None,
) -> tuple[Result, Diagnostics]:
    """Sample, and sample again within ``sampler.retries`` while ``judge`` finds problems.

    ``judge`` turns draws into the caller's result and its diagnostics. The last try is returned, passed or not.
    """
    attempts = 1
    while True:
        result, diagnostics = judge(sample(program, data, sampler, seed, inits, inverse_metric))
        if diagnostics.ok or not sampler.retries:
            return result, replace(diagnostics, attempts=attempts)
        announce(f"Sampling again with more care. {' '.join(diagnostics.problems)}")
        sampler, attempts = sampler.after(diagnostics), attempts + 1
