"""The data of count_regression.stan, and the questions that its generated quantities answer."""

from collections.abc import Iterator
from enum import IntEnum
from typing import Any

import numpy as np

from aestan.arrays import Floats
from aestan.counts.families import Family
from aestan.counts.matrices import Cells, Design
from aestan.engine import Program, generate
from aestan.errors import InputError

PROGRAM = Program("count_regression")

_NOTHING = np.zeros(0)
_NO_CELLS = Cells(np.zeros(0, np.int64), np.zeros(0, np.int64), _NOTHING)
_PATTERNS_A_RUN = 100_000
_VALUES_A_RUN = 4_000_000


class Task(IntEnum):
    """What a run does, numbered as in count_regression.stan."""

    SAMPLE = 1
    OPTIMISE = 2
    DERIVATIVES = 3
    LOG_PMF = 4
    TAILS = 5
    MOMENTS = 6
    EXPECTED = 7
    EXPECTED_AND_SLOPES = 8
    QUANTILES = 9
    FREQUENCY = 10
    REPLICATED_FREQUENCY = 11
    TOTAL = 12
    TOTAL_AND_SLOPES = 13


def stan_data(task: Task, family: Family, design: Design, cells: Cells, **settings: Any) -> dict[str, Any]:
    """Return the program's data. Whatever ``settings`` leaves out is empty."""
    has_offset = bool(design.offsets.any())
    vectors = ("prior_mean", "scale_of", "start", "log_scale_start", "log_scale_unit", "precision", "pull")
    pooled = ("pooled_y", "pooled_weight", "pooled_pattern")
    return {
        "task": int(task),
        "base": family.base.code,
        "zero": int(family.zero),
        "P": len(design.widths),
        "N": len(design),
        "C": len(cells.y),
        "first_cell": cells.starts + 1 if len(cells.y) else _NOTHING,
        "y": cells.y,
        "weight": cells.weight,
        "first_column": np.cumsum([1, *design.widths]),
        "X": design.X.T,
        "column_coefficient": np.arange(design.X.shape[1]) + 1,
        "R": len(design.random),
        "random_predictor": [p + 1 for p, _ in design.random],
        "random_coefficient": [index + 1 for _, index in design.random],
        "has_offset": has_offset,
        "offsets": design.offsets if has_offset else _NOTHING,
        "scale_prior": 1.0,
        **dict.fromkeys(("top", "S", "F", "Q", "G", "M"), 0),
        **dict.fromkeys((*vectors, *pooled, "prior_root", "whitening", "lean"), _NOTHING),
        **settings,
    }


def run_task(
    task: Task, family: Family, design: Design, draws: Floats, cells: Cells, seed: int = 1, top: int = 0
) -> dict[str, Floats]:
    """Return the generated quantities at each row of coefficients in ``draws``."""
    draws = np.atleast_2d(draws)
    data = stan_data(task, family, design, cells, Q=draws.shape[1], top=top)
    found = generate(PROGRAM, data, {"z": draws}, seed)
    # A rejection leaves a draw's every output missing.
    if np.all([np.isnan(values).reshape(len(draws), -1).all(1) for values in found.values()], axis=0).any():
        raise InputError(f"{family.name} cannot be computed at such extreme values of its parameters.")
    return found


def in_parts(patterns: int, draws: int = 1) -> Iterator[slice]:
    """Split patterns into runs whose output fits in memory."""
    size = max(1, min(_PATTERNS_A_RUN, _VALUES_A_RUN // draws))
    return (slice(start, min(start + size, patterns)) for start in range(0, patterns, size))


def ask(task: Task, family: Family, design: Design, draws: Floats, cells: Cells = _NO_CELLS) -> Floats:
    """Return the quantity named like the task, of shape (draw, pattern or cell, ...)."""
    parts = [
        run_task(task, family, design.part(part), draws, cells.part(part))[task.name.lower()]
        for part in in_parts(len(design), len(np.atleast_2d(draws)))
    ]
    return np.concatenate(parts, axis=1)
