"""Handing a program of efficacy over to plain CmdStan: the fast one, or its reference twin."""

from pathlib import Path

from aestan.engine import REFERENCE_FOLDER, Program, Sampler, StanData, export
from aestan.files import StrPath

_PRIOR = (
    "theta is (1 - ve) / (2 - ve). Its prior is the mixture of Beta(prior_a, prior_b) with prior_weights."
)


def export_program(
    program: Program, data: StanData, folder: StrPath, sampler: Sampler, plain: bool, guide: str
) -> Path:
    """Write the program, its data, ``run.sh`` and, with the plain program, a guide to the output."""
    if not plain:
        return export(program, data, folder, sampler.arguments())
    twin = Program(program.name, REFERENCE_FOLDER)
    return export(twin, data, folder, sampler.arguments(), guide=f"{guide}\n{_PRIOR}")
