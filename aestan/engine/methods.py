"""CmdStan's methods other than NUTS."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from aestan.engine.job import Job, StanData, Variables
from aestan.engine.processes import last_lines
from aestan.engine.program import Program
from aestan.errors import StanError

_EXACT_OUTPUT = ("output", "file=output.csv", "sig_figs=18", "refresh=0")


@dataclass(frozen=True)
class Optimum:
    """Where Stan's optimiser stopped, and whether it met one of its convergence tests."""

    values: Variables
    log_density: float
    converged: bool
    message: str


def optimize(job: Job, inits: StanData | float = 0.0, options: Sequence[str] = (), seed: int = 1) -> Optimum:
    """Maximise the log density. ``options`` follow CmdStan's ``optimize``, as in ``["jacobian=1"]``."""
    start = inits if isinstance(inits, int | float) else job.write("start.json", inits)
    (job.folder / "output.csv").unlink(missing_ok=True)
    # A failed line search exits with an error but still writes its last point.
    (printed,) = job.run(
        ["optimize", *options, f"init={start}", "random", f"seed={seed}", *_EXACT_OUTPUT], check=False
    )
    if "Optimization terminated" not in printed and "Iteration" not in printed:
        raise StanError(f"{job.name}.stan could not be optimised:\n{last_lines(printed, 6)}")
    values = {name: value[0] for name, value in job.read("output.csv").items()}
    values.pop("converged__", None)
    return Optimum(
        values, float(values.pop("lp__")), "Convergence detected" in printed, last_lines(printed, 1).strip()
    )


def evaluate(
    program: Program, data: StanData, draws: int = 1, seed: int = 1, inits: StanData | None = None
) -> Variables:
    """Run the generated quantities with the parameters, if any, held at ``inits``. Shapes are (draws, ...)."""
    with Job.open(program, data) as job:
        method = [
            "sample",
            "num_warmup=0",
            f"num_samples={draws}",
            "adapt",
            "engaged=0",
            "algorithm=fixed_param",
        ]
        start = job.write("start.json", inits) if inits else 0
        job.run([*method, f"init={start}", "random", f"seed={seed}", *_EXACT_OUTPUT])
        return {
            name: value for name, value in job.read("output.csv", draws).items() if not name.endswith("__")
        }


def generate(
    program: Program, data: StanData, parameters: Mapping[str, ArrayLike], seed: int = 1
) -> Variables:
    """Run the generated quantities at given parameters, in the program's order, each of shape (draws, ...)."""
    arrays = {name: np.asarray(value, dtype=float) for name, value in parameters.items()}
    header = [
        ".".join([name, *(str(index + 1) for index in reversed(position))])
        for name, array in arrays.items()
        for position in np.ndindex(array.shape[:0:-1])
    ]
    rows = np.hstack([array.reshape(len(array), -1, order="F") for array in arrays.values()])
    with Job.open(program, data) as job:
        np.savetxt(job.folder / "fitted.csv", rows, "%.17g", ",", header=",".join(header), comments="")
        job.run(["generate_quantities", "fitted_params=fitted.csv", "random", f"seed={seed}", *_EXACT_OUTPUT])
        return job.read("output.csv", len(rows))
