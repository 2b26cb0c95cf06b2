"""CmdStan's methods other than NUTS."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from aestan.engine.job import Job, StanData, Variables, variables_of
from aestan.engine.processes import last_lines
from aestan.engine.program import Program

# Every digit, and no line of progress.
_EXACT_OUTPUT: dict[str, Any] = {"sig_figs": 18, "refresh": 10**9}


@dataclass(frozen=True)
class Optimum:
    """Where Stan's optimiser stopped, and whether it met one of its convergence tests."""

    values: Variables
    log_density: float
    converged: bool
    message: str


def optimize(
    program: Program, data: StanData, inits: StanData | float = 0.0, seed: int = 1, **settings: Any
) -> Optimum:
    """Maximise the log density. ``settings`` are cmdstanpy's, such as ``jacobian=True`` or ``iter=300``."""
    with Job.open(program, data) as job:
        start = inits if isinstance(inits, int | float) else job.write("start.json", inits)
        settings = {"algorithm": "lbfgs", **settings, **_EXACT_OUTPUT}
        # A failed line search still writes its last point.
        fit = job.run("optimize", inits=start, seed=seed, require_converged=False, **settings)
        _require_whole(job, fit.csv_file)
        row, (printed,) = fit.optimized_params_np, job.printed()
        message = last_lines(printed, 1).strip()
        return Optimum(variables_of(fit, row), float(row[0]), "Convergence detected" in printed, message)


def evaluate(
    program: Program, data: StanData, draws: int = 1, seed: int = 1, inits: StanData | None = None
) -> Variables:
    """Run the generated quantities with the parameters, if any, held at ``inits``. Shapes are (draws, ...)."""
    with Job.open(program, data) as job:
        fit = job.run(
            "sample",
            fixed_param=True,
            chains=1,
            iter_warmup=0,
            iter_sampling=draws,
            adapt_engaged=False,
            inits=job.write("start.json", inits) if inits else 0,
            seed=seed,
            show_progress=False,
            **_EXACT_OUTPUT,
        )
        return variables_of(fit, fit.draws()[:, 0])


def generate(
    program: Program, data: StanData, parameters: Mapping[str, ArrayLike], seed: int = 1
) -> Variables:
    """Run the generated quantities at given parameters, in the program's order, each of shape (draws, ...)."""
    arrays = {name: np.asarray(value, dtype=float) for name, value in parameters.items()}
    with Job.open(program, data) as job:
        fit = job.run("generate_quantities", previous_fit=_as_fit(job, arrays), seed=seed, **_EXACT_OUTPUT)
        _require_whole(job, fit.csv_files[0])
        rows = fit.draws()[:, 0]
        if len(rows) != len(next(iter(arrays.values()))):
            raise job.unwritten()
        return variables_of(fit, rows)


def _as_fit(job: Job, arrays: Variables) -> Any:
    """cmdstanpy takes draws only as a fit. Pathfinder's is the plainest: one CSV file, a row a draw."""
    from cmdstanpy import CmdStanPathfinder

    header = [
        ".".join([name, *(str(index + 1) for index in reversed(position))])
        for name, array in arrays.items()
        for position in np.ndindex(array.shape[:0:-1])
    ]
    rows = np.hstack([array.reshape(len(array), -1, order="F") for array in arrays.values()])
    draws, config = job.folder / "fitted.csv", job.folder / "fitted_config.json"
    np.savetxt(draws, rows, "%.17g", ",", header=",".join(header), comments="")
    versions = {f"stan_{part}_version": "" for part in ("major", "minor", "patch")}
    config.write_text(json.dumps({"model_name": job.name, "method": {"value": "pathfinder"}, **versions}))
    return CmdStanPathfinder.from_files(draws, config)


def _require_whole(job: Job, csv_file: str) -> None:
    """Some failures to write still end in success, and cmdstanpy checks only the sampler's files."""
    with Path(csv_file).open("rb") as file:
        file.seek(-1, 2)
        if file.read() != b"\n":
            raise job.unwritten()
