"""Merging the levels of a factor that do not differ: the ``pcat()`` term.

Each level's log-likelihood is traced as a curve of its own effect, partitions are proposed from the curves,
and each is refitted. The criterion is BIC plus twice the log of the choices behind the partition, after Chen
and Chen's extended BIC: plain BIC splits many equal levels.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from aestan.arrays import Floats, Ints
from aestan.counts.encoding import Encoder
from aestan.counts.expressions import Variable
from aestan.counts.matrices import Design
from aestan.counts.maximum import Maximum, maximise
from aestan.counts.observations import Observations
from aestan.counts.partitions import by_cutting, by_mixture, log_choices
from aestan.counts.problem import Problem
from aestan.counts.program import Task, ask
from aestan.counts.values import Factor
from aestan.errors import InputError

if TYPE_CHECKING:
    from aestan.counts.model import CountModel

_MOST_GROUPS = 40
_PATIENCE = 2
_PASSES = 2


@dataclass(frozen=True)
class _Candidate:
    groups: tuple[int, ...]
    model: CountModel
    problem: Problem
    maximum: Maximum
    converged: bool
    criterion: float


def merge_levels(model: CountModel, rows: Observations) -> tuple[CountModel, dict[str, pd.DataFrame]]:
    """Return the model with groups for every ``pcat`` factor, and the partitions that were tried."""
    fitted = model.distribution if rows.has_zeros else model.distribution.without_zeros()
    terms = [(name, each) for name, formula in model.formulas.items() for each in formula.special("pcat")]
    if len({variable.label for _, variable in terms}) < len(terms):
        raise InputError("A factor can be in pcat() in one formula only.")
    waiting = [(name, variable) for name, variable in terms if variable.label not in model.merged]
    if not waiting:
        return model, {}
    merged = {variable.label: _as_one(model, rows, variable) for _, variable in waiting}
    plain, tables = replace(model.without("random"), merged={**model.merged, **merged}), []
    for parameter, variable in waiting:
        if parameter in fitted.names:
            tried = _search(plain, rows, parameter, variable)
            best = min(tried, key=_rank)
            plain = best.model
            tables.append(pd.DataFrame(_row(variable, candidate, best) for candidate in tried))
    comparisons = {"merging": pd.concat(tables, ignore_index=True)} if tables else {}
    return replace(model, merged=plain.merged), comparisons


def _factor(model: CountModel, frame: pd.DataFrame, variable: Variable) -> Factor:
    encoder = Encoder({}, model.reference, {})
    return encoder.factor(variable, encoder.evaluator(frame))


def _as_one(model: CountModel, rows: Observations, variable: Variable) -> dict[str, str]:
    return dict.fromkeys(_factor(model, rows.frame, variable).levels, "all")


def _rank(candidate: _Candidate) -> tuple[bool, float]:
    return not candidate.converged, candidate.criterion


def _search(model: CountModel, rows: Observations, parameter: str, variable: Variable) -> list[_Candidate]:
    levels = list(model.merged[variable.label])
    tried: dict[tuple[int, ...], _Candidate] = {}

    def fit(assignment: Ints) -> _Candidate:
        groups = tuple(pd.factorize(assignment)[0].tolist())
        if groups not in tried:
            merged = replace(model, merged={**model.merged, variable.label: _named(levels, groups)})
            problem = merged.problem(rows)
            maximum, diagnostics = maximise(problem)
            df = maximum.effective.sum() + len(problem.unfitted)
            criterion = df * np.log(rows.n) - 2 * maximum.log_likelihood + 2 * log_choices(groups)
            tried[groups] = _Candidate(groups, merged, problem, maximum, diagnostics.ok, criterion)
        return tried[groups]

    # With few levels, the fit of them all gives curves that are free of confounding.
    origin = fit(np.zeros(len(levels), np.int64))
    origin = fit(np.arange(len(levels))) if len(levels) <= _MOST_GROUPS else origin
    for _ in range(_PASSES):
        curves = _curves(origin, parameter, variable)
        for propose in (by_cutting, by_mixture):
            _fit_while_better(fit, propose(curves, min(len(levels), _MOST_GROUPS)))
        origin = min(tried.values(), key=_rank)
    return sorted(tried.values(), key=lambda candidate: (max(candidate.groups), candidate.criterion))


def _fit_while_better(fit: Callable[[Ints], _Candidate], assignments: Iterator[Ints]) -> None:
    lowest, since = np.inf, 0
    for assignment in assignments:
        criterion = fit(assignment).criterion
        lowest, since = min(lowest, criterion), 0 if criterion < lowest else since + 1
        if since == _PATIENCE:
            return


def _curves(origin: _Candidate, parameter: str, variable: Variable) -> Floats:
    """Return each level's log-likelihood on a grid of its own effect, with everything else held."""
    from scipy.interpolate import CubicSpline

    problem, cells = origin.problem, origin.problem.cells
    own = np.array([(x.parameter, x.term) == (parameter, variable.label) for x in problem.labels])
    p, coefficients = problem.family.names.index(parameter), origin.maximum.coefficients
    predictors = problem.design.predictors(np.where(own, 0, coefficients))
    effects = problem.design.change(p, np.where(own, coefficients, 0))
    low, high = np.clip([effects.min(), effects.max()], np.median(effects) - 6, np.median(effects) + 6)
    coarse = np.linspace(low - 2, high + 2, 33)
    log_p = ask(Task.LOG_PMF, problem.family, Design.fixed_at(predictors, p), coarse[:, None], cells)
    level = _factor(origin.model, problem.patterns, variable).codes[cells.pattern]
    curves = np.array([np.bincount(level, cells.weight * row) for row in log_p])
    return CubicSpline(coarse, curves)(np.linspace(coarse[0], coarse[-1], 1200)).T


def _named(levels: list[str], groups: tuple[int, ...]) -> dict[str, str]:
    members: dict[int, list[str]] = {}
    for level, group in zip(levels, groups, strict=True):
        members.setdefault(group, []).append(level)
    names = {
        group: " | ".join(own if len(own) <= 4 else [*own[:3], f"{len(own) - 3:,} more"])
        for group, own in members.items()
    }
    return {level: names[group] for level, group in zip(levels, groups, strict=True)}


def _row(variable: Variable, candidate: _Candidate, best: _Candidate) -> dict[str, object]:
    return {
        "factor": variable.label,
        "groups": max(candidate.groups) + 1,
        "partition": "; ".join(dict.fromkeys(candidate.model.merged[variable.label].values())),
        "log_likelihood": candidate.maximum.log_likelihood,
        "extended_bic": candidate.criterion,
        "converged": candidate.converged,
        "chosen": candidate is best,
    }
