"""Expected counts, parameters, and their ratios between groups."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from aestan.arrays import Floats
from aestan.counts.estimates import Interval, at_floor
from aestan.counts.families import Zero
from aestan.counts.formula import special_of
from aestan.counts.matrices import Cells, Design
from aestan.counts.observations import CountData, distinct_rows, new_rows
from aestan.counts.problem import Problem
from aestan.counts.program import Task, in_parts, run_task
from aestan.counts.values import find_levels, level_text
from aestan.errors import InputError, suggest

if TYPE_CHECKING:
    from aestan.counts.fit import CountFit

EXPECTED = "expected"
FEW_VALUES = 12
MOST_LEVELS = 60
_STEP = 1e-5


def design_at(fit: CountFit, data: CountData | None) -> tuple[Design, Any, pd.Index]:
    """Return the design of some rows' patterns, each row's pattern, and the rows' index."""
    problem = fit.problem
    if data is None:
        return problem.design, problem.cells.pattern[problem.row_cell], problem.observations.frame.index
    rows = new_rows(data, problem.patterns[problem.encoder.columns])
    patterns, pattern = distinct_rows(rows)
    return problem.encoder.encode(patterns)[0], pattern, rows.index


def predict(fit: CountFit, data: CountData | None, quantity: str, level: float) -> pd.DataFrame:
    design, pattern, index = design_at(fit, data)
    found = interval(fit, design, _checked(fit, quantity), level)
    return pd.DataFrame(
        {name: values[pattern] for name, values in found.columns(quantity).items()}, index=index
    )


def _checked(fit: CountFit, quantity: str) -> str:
    known = [EXPECTED, *fit.model.distribution.names]
    if quantity not in known:
        raise InputError(f"quantity must be one of {', '.join(known)}; got {quantity!r}.")
    return quantity


def interval(fit: CountFit, design: Design, quantity: str, level: float) -> Interval:
    family = fit.problem.family
    if quantity == EXPECTED:
        return fit.estimates.expected(fit.problem, design, level)
    if quantity not in family.names:
        missing = np.full(len(design), np.nan)
        return Interval(np.zeros(len(design)), missing, missing, np.ones(len(design), bool))
    p = family.names.index(quantity)
    return fit.estimates.predictor(design, p, level).transformed(family.parameters[p].link.invert)


def values_of(fit: CountFit, column: str) -> list[Any]:
    """Return a covariate's distinct values, the reference first."""
    problem = fit.problem
    values = pd.factorize(problem.patterns[column], sort=True)[1].tolist()
    levels = problem.encoder.levels(column)
    return sorted(values, key=lambda value: level_text(value) != levels[0]) if levels else values


def groupings(fit: CountFit) -> list[str]:
    """Return the covariates that split the rows into a few groups."""
    formulas = fit.problem.encoder.formulas.values()
    terms = [term for formula in formulas for term in formula.terms if special_of(term) != "offset"]
    columns = dict.fromkeys(name for term in terms for variable in term for name in variable.columns)
    return [name for name in columns if 1 < fit.problem.patterns[name].nunique() <= FEW_VALUES]


def ratio(
    fit: CountFit, column: str, values: Sequence[Any] | None, reference: Any, quantity: str, level: float
) -> pd.DataFrame:
    problem = fit.problem
    if column not in problem.encoder.columns:
        raise InputError(f"The model has no covariate {column!r}.{suggest(column, problem.encoder.columns)}")
    if _checked(fit, quantity) not in (EXPECTED, *problem.family.names):
        raise InputError(f"{quantity} is 0 in every group, since the counts have no zeros.")
    if quantity != EXPECTED and problem.family.parameters[problem.family.names.index(quantity)].link.low < 0:
        raise InputError(f"{quantity} of {problem.family.name} may be negative, so it has no ratio.")
    groups, bands = _groups(fit, column, values, reference), _bands(fit, column)
    others, share = _population(problem, column)

    def log_averages(quantity: str) -> list[Floats]:
        rows = (_set_to(others, problem.patterns[column], bands.get(group, group)) for group in groups)
        found = (_log_average(fit, each, share, quantity) for each in rows)
        return list(map(np.array, zip(*found, strict=True)))

    logs, slopes = log_averages(quantity)
    if fit.estimates.draws is None:
        found = _wald_ratios(fit, logs[:, 0], slopes, level)
        if quantity == EXPECTED and fit.estimates.flat.size:
            floor: Floats | float = problem.family.least
            if problem.family.zero == Zero.ADJUSTED:
                floor = -np.expm1(log_averages(problem.family.names[-1])[0][:, 0])
            pinned = at_floor(np.exp(logs[:, 0]), floor)
            found = found.pinned(pinned[1:] | pinned[0])
    else:
        found = Interval.of_draws(logs[1:] - logs[0], level)
    means = np.exp(np.median(logs, axis=1))
    # Levels that the model treats as one have a ratio of exactly 1, which is no estimate.
    lower, upper = np.where(found.lower == found.upper, np.nan, [found.lower, found.upper])
    found = replace(found, lower=lower, upper=upper)
    named = {quantity: means[1:], f"{quantity}_reference": means[0]}
    ratios = found.transformed(np.exp).columns("ratio" if quantity == EXPECTED else f"{quantity}_ratio")
    labels = [level_text(group) for group in groups]
    return pd.DataFrame({"covariate": column, "group": labels[1:], "reference": labels[0], **named, **ratios})


def all_ratios(fit: CountFit) -> pd.DataFrame:
    """Return the ratios of every grouping. ``attrs["notes"]`` says why any is left out."""
    parts, notes = [], []

    def add(column: str, values: list[Any]) -> None:
        try:
            parts.append(ratio(fit, column, values, None, EXPECTED, 0.95))
        except InputError as refusal:
            if len(values) == 2:
                group, reference = level_text(values[1]), level_text(values[0])
                notes.append(f"No ratio for {column} {group} against {reference}. {refusal}")
                return
            for value in values[1:]:
                add(column, [values[0], value])

    few = groupings(fit)
    for column in fit.problem.encoder.columns:
        if values := values_of(fit, column) if column in few else list(_bands(fit, column)):
            add(column, values)
    table = pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()
    table.attrs["notes"] = tuple(notes)
    return table


def _population(problem: Problem, column: str) -> tuple[pd.DataFrame, Floats]:
    """Return the distinct rows of the other covariates, and their shares of the observations."""
    others, pattern = distinct_rows(problem.patterns[problem.encoder.columns].drop(columns=column))
    return others, np.bincount(pattern, problem.weight) / problem.weight.sum()


def is_factor(fit: CountFit, column: str) -> bool:
    """Whether a covariate's values are groups rather than points on a scale."""
    values = fit.problem.patterns[column]
    return values.dtype == "category" or values.nunique() <= 2 or bool(fit.problem.encoder.levels(column))


def _bands(fit: CountFit, column: str) -> dict[str, float]:
    """Return a value in each band, by the band's name, if a covariate enters through one ``bands()`` alone."""
    encoder, patterns = fit.problem.encoder, fit.problem.patterns
    variable, *others = {each for each in encoder.variables if column in each.columns}
    if others or variable.function != "bands" or variable.columns != [column]:
        return {}
    factor = encoder.factor(variable, encoder.evaluator(patterns))
    codes, examples = np.unique(factor.codes, return_index=True)
    return {
        factor.levels[code]: patterns[column].iloc[row] for code, row in zip(codes, examples, strict=True)
    }


def _groups(fit: CountFit, column: str, values: Sequence[Any] | None, reference: Any) -> list[Any]:
    """Return the reference, then the groups to set against it."""
    seen, is_text = values_of(fit, column), fit.problem.patterns[column].dtype == "category"
    given: list[Any] | None = None if values is None else [values] if np.ndim(values) == 0 else list(values)
    named = len(seen) > FEW_VALUES if given is None else any(isinstance(value, str) for value in given)
    if named and (bands := _bands(fit, column)):
        seen, is_text = list(bands), True
    grouped = is_text or is_factor(fit, column)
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
        except (TypeError, ValueError):
            raise InputError(f"{column} holds numbers; got {wanted!r}.") from None
    if len(groups := list(dict.fromkeys(wanted))) < 2:
        raise InputError(f"A ratio needs two different values of {column}.")
    return groups


def _set_to(frame: pd.DataFrame, like: pd.Series[Any], value: Any) -> pd.DataFrame:
    return frame.assign(**{str(like.name): pd.Series([value], dtype=like.dtype).array.take([0] * len(frame))})


def _log_average(fit: CountFit, rows: pd.DataFrame, share: Floats, quantity: str) -> tuple[Floats, Floats]:
    """Return the log of a quantity's average at each draw, or at the maximum with its gradient."""
    draws = fit.estimates.centre[None] if fit.estimates.draws is None else fit.estimates.some_draws()
    totals = [
        _total(fit, fit.problem.encoder.encode(rows.iloc[part])[0], share[part], quantity, draws)
        for part in in_parts(len(rows))
    ]
    average, slope = (np.sum(parts, axis=0) for parts in zip(*totals, strict=True))
    if not np.isfinite(average).all():
        family = fit.problem.family.name
        raise InputError(f"The fitted {family} has no finite mean in some rows, so there is no ratio.")
    average = np.maximum(average, 1e-300)
    return np.log(average), slope / average[0]


def _total(
    fit: CountFit, design: Design, share: Floats, quantity: str, draws: Floats
) -> tuple[Floats, Floats]:
    """Return a quantity's weighted sum at each draw and, for a maximum, its gradient."""
    family, slope = fit.problem.family, np.zeros(draws.shape[1])
    if quantity == EXPECTED:
        task = Task.TOTAL_AND_SLOPES if fit.estimates.draws is None else Task.TOTAL
        found = run_task(task, family, design, draws, Cells.one_each(share))
        return found["total"], found.get("score", slope[None])[0]
    p = family.names.index(quantity)
    invert, block = family.parameters[p].link.invert, design.blocks[p]
    eta = design.predictors(draws[0])[p]
    slope[block] = share * (invert(eta + _STEP) - invert(eta - _STEP)) / (2 * _STEP) @ design.X[:, block]
    return np.array([share @ invert(design.offsets[p] + design.change(p, draw)) for draw in draws]), slope


def _wald_ratios(fit: CountFit, logs: Floats, slopes: Floats, level: float) -> Interval:
    estimates, change = fit.estimates, slopes[1:] - slopes[0]
    found = estimates.wald(logs[1:] - logs[0], change @ estimates.root, change @ estimates.flat, level)
    return replace(found, estimate=np.where(found.unbounded, np.nan, found.estimate))
