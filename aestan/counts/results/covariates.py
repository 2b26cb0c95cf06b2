"""What kind of thing each covariate is, and which of its values are worth comparing."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from aestan.counts.formula.parser import columns_of, special_of
from aestan.counts.formula.splines import quantiles
from aestan.counts.formula.values import find_levels, level_text
from aestan.counts.solve.problem import Problem
from aestan.errors import InputError

# The most values that are compared unasked, and the most levels that are drawn or compared at once.
FEW_VALUES, MOST_LEVELS = 12, 60


def values_of(problem: Problem, column: str) -> list[Any]:
    """Return a covariate's distinct values, the reference first."""
    values = pd.factorize(problem.patterns[column], sort=True)[1].tolist()
    levels = problem.encoder.levels(column)
    return sorted(values, key=lambda value: level_text(value) != levels[0]) if levels else values


def is_factor(problem: Problem, column: str) -> bool:
    """Whether a covariate's values are groups rather than points on a scale."""
    values = problem.patterns[column]
    return values.dtype == "category" or values.nunique() <= 2 or bool(problem.encoder.levels(column))


def estimated(problem: Problem) -> list[str]:
    """Return the covariates whose effects are estimated, which those of offsets are not."""
    terms = (term for formula in problem.encoder.formulas.values() for term in formula.terms)
    return list(
        dict.fromkeys(name for term in terms if special_of(term) != "offset" for name in columns_of(term))
    )


def groupings(problem: Problem) -> list[str]:
    """Return the covariates that split the rows into a few groups."""
    return [name for name in estimated(problem) if 1 < problem.patterns[name].nunique() <= FEW_VALUES]


def bands(problem: Problem, column: str) -> dict[str, float]:
    """Return a value in each band, by the band's name, if a covariate enters through one ``bands()`` alone."""
    encoder, patterns = problem.encoder, problem.patterns
    variable, *others = {each for each in encoder.variables if column in each.columns}
    if others or variable.function != "bands" or variable.columns != [column]:
        return {}
    factor = encoder.factor(variable, encoder.evaluator(patterns))
    codes, examples = np.unique(factor.codes, return_index=True)
    return {
        factor.levels[code]: patterns[column].iloc[row] for code, row in zip(codes, examples, strict=True)
    }


def groups_to_compare(problem: Problem) -> dict[str, list[Any]]:
    """Return the values of each grouping, and the bands of each banded covariate, the reference first."""
    few = groupings(problem)
    found = {
        column: values_of(problem, column) if column in few else list(bands(problem, column))
        for column in problem.encoder.columns
    }
    return {column: values for column, values in found.items() if values}


def quartiles_to_compare(problem: Problem) -> dict[str, list[Any]]:
    """Return the lower and upper quartile of each other number; its ends, where those are equal."""
    grouped, found = groups_to_compare(problem), {}
    for column in estimated(problem):
        if column not in grouped and not is_factor(problem, column):
            values = problem.patterns[column].to_numpy()
            low, high = (float(f"{x:.6g}") for x in quantiles(values, problem.weight, [0.25, 0.75]))
            found[column] = [low, high] if low < high else [values.min(), values.max()]
    return found


def chosen_groups(problem: Problem, column: str, values: Sequence[Any] | None, reference: Any) -> list[Any]:
    """Return the reference, then the groups that a user sets against it."""
    seen, is_text = values_of(problem, column), problem.patterns[column].dtype == "category"
    given: list[Any] | None = None if values is None else [values] if np.ndim(values) == 0 else list(values)
    named = len(seen) > FEW_VALUES if given is None else any(isinstance(value, str) for value in given)
    if named and (banded := bands(problem, column)):
        seen, is_text = list(banded), True
    grouped = is_text or is_factor(problem, column)
    if given is None and len(seen) > (MOST_LEVELS if grouped else FEW_VALUES):
        raise InputError(f"{column} has {len(seen):,} values. Give those to compare, as values=[..., ...].")
    wanted = seen if given is None else given
    if reference is not None or (len(wanted) == 1 and grouped):
        wanted = [seen[0] if reference is None else reference, *wanted]
    if is_text:
        wanted = [seen[i] for i in find_levels(wanted, seen, column)]
    else:
        try:
            wanted = list(map(float, wanted))
        except TypeError, ValueError:
            raise InputError(f"{column} holds numbers; got {wanted!r}.") from None
    if len(groups := list(dict.fromkeys(wanted))) < 2:
        raise InputError(f"A ratio needs two different values of {column}.")
    return groups
