"""Expected counts, parameters, and their ratios between groups."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from aestan.counts.estimates import Interval, at_floor
from aestan.counts.families import Floats
from aestan.counts.formula import special_of
from aestan.counts.matrices import Cells, Design
from aestan.counts.observations import CountData, distinct_rows, new_rows
from aestan.counts.program import Task, run_task
from aestan.counts.values import find_levels, level_text
from aestan.errors import InputError, suggest

if TYPE_CHECKING:
    from aestan.counts.fit import CountFit

EXPECTED = "expected"
_FEW_VALUES = 12
_MOST_LEVELS = 60
_CURVE_POINTS = 60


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
    found = _interval(fit, design, _checked(fit, quantity), level)
    return pd.DataFrame(
        {name: values[pattern] for name, values in found.columns(quantity).items()}, index=index
    )


def _checked(fit: CountFit, quantity: str) -> str:
    known = [EXPECTED, *fit.model.distribution.names]
    if quantity not in known:
        raise InputError(f"quantity must be one of {', '.join(known)}; got {quantity!r}.")
    return quantity


def _interval(fit: CountFit, design: Design, quantity: str, level: float) -> Interval:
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
    for formula in problem.encoder.formulas.values():
        for variable in (variable for term in formula.terms for variable in term if variable.label == column):
            if levels := problem.encoder.memory.get(f"levels of {variable.text}"):
                return sorted(values, key=lambda value: level_text(value) != levels[0])
    return values


def groupings(fit: CountFit) -> list[str]:
    """Return the covariates that split the rows into a few groups."""
    formulas = fit.problem.encoder.formulas.values()
    terms = [term for formula in formulas for term in formula.terms if special_of(term) != "offset"]
    columns = dict.fromkeys(name for term in terms for variable in term for name in variable.columns)
    return [name for name in columns if 1 < fit.problem.patterns[name].nunique() <= _FEW_VALUES]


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
    groups = _groups(fit, column, values, reference)
    others, pattern = distinct_rows(problem.patterns[problem.encoder.columns].drop(columns=column))
    share = np.bincount(pattern, problem.weight) / problem.weight.sum()
    averages = [
        _log_average(
            fit, problem.encoder.encode(_set_to(others, problem.patterns[column], group))[0], share, quantity
        )
        for group in groups
    ]
    logs = np.array([log for log, _ in averages])
    if fit.estimates.draws is None:
        found, means = (
            _wald_ratios(fit, logs[:, 0], np.array([slope for _, slope in averages]), level),
            logs[:, 0],
        )
    else:
        found, means = Interval.of_draws(logs[1:] - logs[0], level), np.median(logs, axis=1)
    named = {quantity: np.exp(means[1:]), f"{quantity}_reference": np.exp(means[0])}
    ratios = found.transformed(np.exp).columns("ratio" if quantity == EXPECTED else f"{quantity}_ratio")
    labels = [level_text(group) for group in groups]
    return pd.DataFrame({"covariate": column, "group": labels[1:], "reference": labels[0], **named, **ratios})


def _groups(fit: CountFit, column: str, values: Sequence[Any] | None, reference: Any) -> list[Any]:
    """Return the reference, then the groups to set against it."""
    seen = values_of(fit, column)
    is_factor = fit.problem.patterns[column].dtype == "category"
    if values is None and len(seen) > (_MOST_LEVELS if is_factor else _FEW_VALUES):
        raise InputError(f"{column} has {len(seen):,} values. Give those to compare, as values=[..., ...].")
    wanted = seen if values is None else [values] if np.ndim(values) == 0 else list(values)
    if reference is not None or (len(wanted) == 1 and is_factor):
        wanted = [seen[0] if reference is None else reference, *wanted]
    try:
        wanted = (
            [seen[i] for i in find_levels(wanted, seen, column)] if is_factor else list(map(float, wanted))
        )
    except (TypeError, ValueError) as error:
        raise error if is_factor else InputError(f"{column} holds numbers; got {wanted!r}.") from None
    if len(groups := list(dict.fromkeys(wanted))) < 2:
        raise InputError(f"A ratio needs two different values of {column}.")
    return groups


def _set_to(frame: pd.DataFrame, like: pd.Series[Any], value: Any) -> pd.DataFrame:
    return frame.assign(**{str(like.name): pd.Series([value], dtype=like.dtype).array.take([0] * len(frame))})


def _log_average(fit: CountFit, design: Design, share: Floats, quantity: str) -> tuple[Floats, Floats]:
    """Return the log of a quantity's average at each draw, or at the maximum with its gradient."""
    family, estimates = fit.problem.family, fit.estimates
    draws = estimates.centre[None] if estimates.draws is None else estimates.some_draws()
    slope = np.zeros(draws.shape[1])
    if quantity == EXPECTED:
        task = Task.TOTAL_AND_SLOPES if estimates.draws is None else Task.TOTAL
        found = run_task(task, family, design, draws, Cells.one_each(share))
        average, slope = found["total"], found.get("score", slope[None])[0]
    else:
        p = family.names.index(quantity)
        invert = family.parameters[p].link.invert
        average = np.array([share @ invert(design.offsets[p] + design.change(p, draw)) for draw in draws])
        eta, block = design.predictors(estimates.centre)[p], design.blocks[p]
        slope[block] = share * (invert(eta + 1e-5) - invert(eta - 1e-5)) / 2e-5 @ design.X[:, block]
    if not np.isfinite(average).all():
        raise InputError(f"The fitted {family.name} has no finite mean in some rows, so there is no ratio.")
    average = np.maximum(average, 1e-300)
    return np.log(average), slope / average[0]


def _wald_ratios(fit: CountFit, logs: Floats, slopes: Floats, level: float) -> Interval:
    estimates, change = fit.estimates, slopes[1:] - slopes[0]
    found = estimates.wald(logs[1:] - logs[0], change @ estimates.root, change @ estimates.flat, level)
    pinned = at_floor(np.exp(logs), fit.problem) & bool(estimates.flat.size)
    unbounded = found.unbounded | pinned[1:] | pinned[0]
    lower, upper = np.where(unbounded, np.nan, [found.lower, found.upper])
    return Interval(np.where(found.unbounded, np.nan, found.estimate), lower, upper, unbounded)


def term_effects(fit: CountFit, level: float) -> pd.DataFrame:
    parts = []
    for parameter, column, by in _effects_to_show(fit):
        values: Any = values_of(fit, column)
        if not isinstance(values[0], str) and len(values) > _FEW_VALUES and not _is_factor(fit, column):
            values = np.linspace(min(values), max(values), _CURVE_POINTS)
        for group in values_of(fit, by) if by else [""]:
            frame = _typical_rows(fit, {column: values[:_MOST_LEVELS], **({by: [group]} if by else {})})
            try:
                design = replace(fit.problem.encoder.encode(frame)[0], random=())
            except InputError:  # Collinear terms cannot be varied one at a time.
                continue
            named = {"parameter": parameter, "covariate": column, "by": by, "group": level_text(group)}
            shown = (
                [level_text(value) for value in frame[column]] if _is_factor(fit, column) else frame[column]
            )
            found = _interval(fit, design, parameter, level).columns("estimate")
            parts.append(pd.DataFrame(named | {"value": pd.Series(shown, dtype=object), **found}))
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()


def _is_factor(fit: CountFit, column: str) -> bool:
    formulas, patterns = fit.problem.encoder.formulas.values(), fit.problem.patterns
    coded = (
        each
        for formula in formulas
        for term in formula.terms
        for each in term
        if each.function in ("C", "pcat")
    )
    return (
        patterns[column].dtype == "category"
        or patterns[column].nunique() <= 2
        or any(each.label == column for each in coded)
    )


def _effects_to_show(fit: CountFit) -> Iterator[tuple[str, str, str]]:
    """Yield each parameter and covariate, with a grouping that it interacts with, if any."""
    few = groupings(fit)
    for parameter, formula in fit.problem.encoder.formulas.items():
        terms = [term for term in formula.terms if special_of(term) not in ("offset", "random")]
        together = [[name for variable in term for name in variable.columns] for term in terms]
        for column in dict.fromkeys(name for names in together for name in names):
            partners = [name for names in together if column in names for name in names if name != column]
            yield parameter, column, next((name for name in partners if name in few), "")


def _typical_rows(fit: CountFit, chosen: dict[str, Any]) -> pd.DataFrame:
    """Return rows with the chosen values, factors at their commonest level and numbers at their median."""
    patterns, weight = fit.problem.patterns, fit.problem.weight
    columns, rows = {}, max(map(len, chosen.values()))
    for name in fit.problem.encoder.columns:
        totals = pd.Series(weight).groupby(patterns[name], observed=True).sum()
        typical = totals.idxmax() if _is_factor(fit, name) else (totals.cumsum() >= totals.sum() / 2).idxmax()
        columns[name] = pd.Series(np.resize(chosen.get(name, [typical]), rows), dtype=patterns[name].dtype)
    return pd.DataFrame(columns)
