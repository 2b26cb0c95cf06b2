"""A problem handed over to plain CmdStan: as it is fitted, or as the paper writes it."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from aestan.counts.solve.maximum import optimising_data
from aestan.counts.solve.optimiser import optimiser_options
from aestan.counts.solve.posterior import prepare_sampling, whitened
from aestan.counts.solve.priors import fixed_prior
from aestan.counts.solve.problem import Problem
from aestan.counts.solve.queries import REGRESSION
from aestan.engine import REFERENCE_FOLDER, Program, Sampler, export
from aestan.errors import InputError
from aestan.files import StrPath, write_csv

PLAIN = {name: Program(f"count_{name.lower()}", REFERENCE_FOLDER) for name in ("ZANBI", "ZAPIG")}
_GUIDE = """{family} regression of {response}.
coefficients.csv names the columns of output.csv. Coefficients are on the link scales ({links}), for one unit of
each covariate as it stands in your table. Where the counts have no zeros, zero's probability is 0 and has none.
"""


def export_problem(problem: Problem, folder: StrPath, sampler: Sampler | None, plain: bool) -> Path:
    """Write a folder to sample, or with no ``sampler`` to optimise, and return the path of ``run.sh``."""
    family, labels = problem.specification.family, pd.DataFrame(problem.labels)
    columns = [f"coefficients.{number + 1}" for number in range(len(labels))]
    method = [
        "optimize",
        "algorithm=lbfgs",
        *(f"{name}={value}" for name, value in optimiser_options(rough=True).items()),
    ]
    inits = None
    if plain:
        data, program = plain_data(problem, priors=sampler is not None), PLAIN[family.name]
        # The fitted program's short warm-up relies on its whitening.
        method = Sampler(dense=True).arguments() if sampler else method
        # On raw covariates, such as age in years, Stan's random start would overflow.
        inits = {f"beta_{name}": np.zeros(data[f"K_{name}"]) for name in family.names}
        numbers = labels.groupby("parameter").cumcount() + 1
        columns = [f"beta_{name}.{number}" for name, number in zip(labels["parameter"], numbers, strict=True)]
    elif sampler:
        program, data, method = REGRESSION, prepare_sampling(problem)[0], whitened(sampler).arguments()
        labels = labels.iloc[problem.fixed_first]
    else:
        program, data = REGRESSION, optimising_data(problem)
    links = ", ".join(f"{each.link.name} {each.name}" for each in family.parameters)
    guide = _GUIDE.format(family=family.name, response=problem.observations.response, links=links)
    script = export(program, data, folder, method, inits, guide=guide)
    labels.insert(0, "column", columns)
    write_csv(labels, script.with_name("coefficients.csv"))
    return script


def plain_data(problem: Problem, priors: bool = True) -> dict[str, Any]:
    """Return the data of the plain programs: a row for each row of the table."""
    if problem.specification.family.name not in PLAIN or problem.penalised:
        raise InputError(
            "There are plain programs for ZANBI and ZAPIG, with no pb(), cs() or random() term. "
            "Leave out plain=True for this model."
        )
    design, rows = problem.design.part(problem.cells.pattern[problem.row_cell]), problem.observations
    prior = fixed_prior(problem)
    root = np.linalg.inv(prior.root)
    data = {"N": len(rows.y), "y": rows.y, "weight": rows.weight, "use_priors": priors}
    blocks, offsets = [*design.blocks, slice(0, 0)], [*design.offsets, np.zeros(len(rows.y))]
    for name, block, offset in zip(("mu", "sigma", "nu"), blocks, offsets, strict=False):
        data |= {
            f"K_{name}": block.stop - block.start,
            f"X_{name}": design.X[:, block],
            f"offset_{name}": offset,
            f"prior_mean_{name}": (root @ prior.mean)[block],
            f"prior_covariance_{name}": (root @ root.T)[block, block],
        }
    return data
