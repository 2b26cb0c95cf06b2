"""Expected counts, parameters and moments, row by row."""

from typing import Any

import numpy as np
import pandas as pd

from aestan.counts.distribution import moment_table
from aestan.counts.formula.matrices import Design
from aestan.counts.observations import CountData, distinct_rows, new_rows
from aestan.counts.solve.estimates import Estimates, Interval
from aestan.counts.solve.problem import Problem
from aestan.counts.solve.queries import Query, ask
from aestan.validate import one_of

EXPECTED = "expected"


def predict(
    problem: Problem, estimates: Estimates, data: CountData | None, quantity: str, level: float
) -> pd.DataFrame:
    require_quantity(problem, quantity)
    design, pattern, index = _design_at(problem, data)
    found = interval(problem, estimates, design, quantity, level)
    return pd.DataFrame(
        {name: values[pattern] for name, values in found.columns(quantity).items()}, index=index
    )


def moments(problem: Problem, estimates: Estimates, data: CountData | None) -> pd.DataFrame:
    design, pattern, index = _design_at(problem, data)
    return moment_table(ask(Query.MOMENTS, problem.family, design, estimates.centre)[0][pattern]).set_axis(
        index
    )


def require_quantity(problem: Problem, quantity: str) -> None:
    one_of("quantity", quantity, [EXPECTED, *problem.specification.family.names])


def interval(problem: Problem, estimates: Estimates, design: Design, quantity: str, level: float) -> Interval:
    family = problem.family
    if quantity == EXPECTED:
        return estimates.expected(problem, design, level)
    if quantity not in family.names:
        missing = np.full(len(design), np.nan)
        return Interval(np.zeros(len(design)), missing, missing, np.ones(len(design), bool))
    p = family.names.index(quantity)
    return estimates.predictor(design, p, level).transformed(family.parameters[p].link.invert)


def _design_at(problem: Problem, data: CountData | None) -> tuple[Design, Any, pd.Index]:
    """Return the design of some rows' patterns, each row's pattern, and the rows' index."""
    if data is None:
        return problem.design, problem.cells.pattern[problem.row_cell], problem.observations.frame.index
    rows = new_rows(data, problem.patterns[problem.encoder.columns])
    patterns, pattern = distinct_rows(rows)
    return problem.encoder.encode(patterns)[0], pattern, rows.index
