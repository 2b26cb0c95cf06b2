"""Each parameter traced over each of its covariates, for the term plots."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from aestan.counts.formula.parser import columns_of, special_of
from aestan.counts.formula.values import level_text
from aestan.counts.results.covariates import FEW_VALUES, MOST_LEVELS, groupings, is_factor, values_of
from aestan.counts.results.prediction import interval
from aestan.counts.solve.estimates import Estimates
from aestan.counts.solve.problem import Problem
from aestan.errors import InputError


def term_effects(problem: Problem, estimates: Estimates, level: float) -> pd.DataFrame:
    parts = []
    for parameter, column, by in _effects_to_show(problem):
        values: Any = values_of(problem, column)
        if len(values) > FEW_VALUES and not is_factor(problem, column):
            values = np.linspace(min(values), max(values), MOST_LEVELS)
        for group in values_of(problem, by) if by else [""]:
            frame = _typical_rows(problem, {column: values[:MOST_LEVELS], **({by: [group]} if by else {})})
            try:
                design = replace(problem.encoder.encode(frame)[0], random=())
            except InputError:  # Collinear terms cannot be varied one at a time.
                continue
            named = {"parameter": parameter, "covariate": column, "by": by, "group": level_text(group)}
            shown = (
                [level_text(value) for value in frame[column]]
                if is_factor(problem, column)
                else frame[column]
            )
            found = interval(problem, estimates, design, parameter, level).columns("estimate")
            parts.append(pd.DataFrame(named | {"value": pd.Series(shown, dtype=object), **found}))
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()


def _effects_to_show(problem: Problem) -> Iterator[tuple[str, str, str]]:
    """Yield each parameter and covariate, with a grouping that it interacts with, if any."""
    few = groupings(problem)
    for parameter, formula in problem.encoder.formulas.items():
        terms = [term for term in formula.terms if special_of(term) not in ("offset", "random")]
        together = list(map(columns_of, terms))
        for column in dict.fromkeys(name for names in together for name in names):
            partners = [name for names in together if column in names for name in names if name != column]
            yield parameter, column, next((name for name in partners if name in few), "")


def _typical_rows(problem: Problem, chosen: dict[str, Any]) -> pd.DataFrame:
    """Return rows with the chosen values, factors at their commonest level and numbers at their median."""
    patterns, weight = problem.patterns, problem.weight
    columns, rows = {}, max(map(len, chosen.values()))
    for name in problem.encoder.columns:
        totals = pd.Series(weight).groupby(patterns[name], observed=True).sum()
        typical = (
            totals.idxmax() if is_factor(problem, name) else (totals.cumsum() >= totals.sum() / 2).idxmax()
        )
        columns[name] = pd.Series(np.resize(chosen.get(name, [typical]), rows), dtype=patterns[name].dtype)
    return pd.DataFrame(columns)
