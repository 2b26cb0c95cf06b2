"""The data that both Stan programs take, and the questions that count_queries.stan answers."""

from collections.abc import Iterator
from enum import IntEnum
from typing import Any

import numpy as np

from aestan.arrays import Floats
from aestan.counts.families import CountFamily
from aestan.counts.formula.matrices import CountCells, Design
from aestan.engine import Program, evaluate
from aestan.errors import InputError

REGRESSION = Program("count_regression")
QUERIES = Program("count_queries")

_NOTHING = np.zeros(0)
_NO_CELLS = CountCells(np.zeros(0, np.int64), np.zeros(0, np.int64), _NOTHING)
# CmdStan holds a name for every value that it writes, so a run is kept to about 100 MB.
_PATTERNS_A_RUN = 100_000
_VALUES_A_RUN = 500_000


class Query(IntEnum):
    """Numbered as in count_queries.stan."""

    LOG_PMF = 1
    TAILS = 2
    QUANTILES = 3
    DERIVATIVES = 4
    MOMENTS = 5
    EXPECTED = 6
    EXPECTED_AND_SLOPES = 7
    FREQUENCY = 8
    REPLICATED_FREQUENCY = 9
    TOTAL = 10
    TOTAL_AND_SLOPES = 11


def regression_data(
    family: CountFamily, design: Design, cells: CountCells, **settings: Any
) -> dict[str, Any]:
    """Return the data of count_regression.stan. Whatever ``settings`` leaves out is empty."""
    of_effects = ("scale_of", "log_scale_start", "log_scale_unit", "precision", "score_at_zero")
    pooled = ("pooled_y", "pooled_weight", "pooled_pattern")
    return {
        **_design_data(family, design, cells),
        **dict.fromkeys(("optimising", "scale_prior", "S", "Q", "G"), 0),
        **dict.fromkeys((*of_effects, "cross_information", *pooled), _NOTHING),
        **settings,
    }


def ask(
    query: Query, family: CountFamily, design: Design, draws: Floats, cells: CountCells = _NO_CELLS
) -> Floats:
    """Return an answer for each cell or pattern, of shape (draw, cell or pattern), or with columns after."""
    parts = []
    for part in in_parts(len(design), len(np.atleast_2d(draws))):
        own, its_cells = design.part(part), cells.part(part)
        found = total(query, family, own, draws, its_cells)
        parts.append(found.reshape(len(found), len(its_cells.y if query <= Query.QUANTILES else own), -1))
    answer = np.concatenate(parts, axis=1)
    return answer[..., 0] if answer.shape[-1] == 1 else answer


def total(
    query: Query,
    family: CountFamily,
    design: Design,
    draws: Floats,
    cells: CountCells,
    seed: int = 1,
    top: int = 0,
) -> Floats:
    """Return one run's whole answer, a row for each row of coefficients in ``draws``."""
    draws = np.atleast_2d(draws)
    asked = {"query": int(query), "top": top, "D": len(draws), "B": draws.shape[1], "coefficients": draws}
    answer = evaluate(QUERIES, _design_data(family, design, cells) | asked, seed=seed)["answer"]
    # A rejection leaves every output missing.
    if np.isnan(answer).all():
        raise InputError(f"{family.name} cannot be computed at such extreme values of its parameters.")
    return answer.reshape(len(draws), -1)


def in_parts(patterns: int, draws: int = 1) -> Iterator[slice]:
    """Split patterns into runs whose output fits in memory."""
    size = max(1, min(_PATTERNS_A_RUN, _VALUES_A_RUN // draws))
    return (slice(start, min(start + size, patterns)) for start in range(0, patterns, size))


def _design_data(family: CountFamily, design: Design, cells: CountCells) -> dict[str, Any]:
    """Return the fields of fragments/count_design.stan."""
    has_offset = bool(design.offsets.any())
    return {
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
    }
