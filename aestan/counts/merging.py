"""Merging the levels of a factor that do not differ: the ``pcat()`` term.

Each level's log-likelihood is traced as a curve of its own effect, dynamic programming finds the best
partition into each number of groups, and each of those is refitted. The criterion is BIC plus twice the log
of the number of such partitions (Chen and Chen's extended BIC): plain BIC splits many equal levels.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from aestan.counts.encoding import Encoder
from aestan.counts.expressions import Variable
from aestan.counts.families import Floats, Ints
from aestan.counts.matrices import Design
from aestan.counts.maximum import Maximum, maximise
from aestan.counts.observations import Observations
from aestan.counts.problem import Problem
from aestan.counts.program import Task, ask
from aestan.counts.values import Factor
from aestan.errors import InputError

if TYPE_CHECKING:
    from aestan.counts.model import CountModel

_MOST_GROUPS = 40
_PATIENCE = 2
_PASSES = 3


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
    return replace(model, merged=plain.merged), {
        "merging": pd.concat(tables, ignore_index=True)
    } if tables else {}


def _factor(model: CountModel, frame: pd.DataFrame, variable: Variable) -> Factor:
    encoder = Encoder({}, model.reference, {})
    return encoder.factor(variable, encoder.evaluator(frame))


def _as_one(model: CountModel, rows: Observations, variable: Variable) -> dict[str, str]:
    return dict.fromkeys(_factor(model, rows.frame, variable).levels, "all")


def _rank(candidate: _Candidate) -> tuple[bool, float]:
    return not candidate.converged, candidate.criterion


def _search(model: CountModel, rows: Observations, parameter: str, variable: Variable) -> list[_Candidate]:
    levels = list(model.merged[variable.label])
    ways = _log_partitions(len(levels), min(len(levels), _MOST_GROUPS))
    tried: dict[tuple[int, ...], _Candidate] = {}

    def fit(assignment: Ints) -> _Candidate:
        groups = tuple(pd.factorize(assignment)[0].tolist())
        if groups not in tried:
            merged = replace(model, merged={**model.merged, variable.label: _named(levels, groups)})
            problem = merged.problem(rows)
            maximum, diagnostics = maximise(problem)
            df = maximum.effective.sum() + len(problem.unfitted)
            criterion = df * np.log(rows.n) - 2 * maximum.log_likelihood + 2 * ways[max(groups)]
            tried[groups] = _Candidate(groups, merged, problem, maximum, diagnostics.ok, criterion)
        return tried[groups]

    # With few levels, the fit of them all gives curves that are free of confounding.
    origin = fit(np.zeros(len(levels), np.int64))
    origin = fit(np.arange(len(levels))) if len(levels) <= _MOST_GROUPS else origin
    for _ in range(_PASSES):
        lowest, since = np.inf, 0
        for assignment in _partitions(_curves(origin, parameter, variable), len(ways)):
            criterion = fit(assignment).criterion
            lowest, since = min(lowest, criterion), 0 if criterion < lowest else since + 1
            if since == _PATIENCE:
                break
        origin = min(tried.values(), key=_rank)
    return sorted(tried.values(), key=lambda candidate: (max(candidate.groups), candidate.criterion))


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


def _partitions(curves: Floats, most: int) -> Iterator[Ints]:
    """Yield the best assignment to 2, 3, ... groups of levels that are neighbours in their estimates."""
    order = np.argsort(curves.argmax(axis=1), kind="stable")
    totals = np.vstack([np.zeros(curves.shape[1]), np.cumsum(curves[order], axis=0)])
    # best[i] is the most that the first i levels reach in the groups so far; a last group starts at cuts[i].
    best, cuts = np.r_[-np.inf, totals[1:].max(axis=1)], []
    for _ in range(most - 1):
        opening = best[:-1, None] - totals[:-1]
        through = totals[1:] + np.maximum.accumulate(opening, axis=0)
        cuts.append((best, through.argmax(axis=1)))
        best = np.r_[-np.inf, through.max(axis=1)]
        assignment, end = np.zeros(len(order), np.int64), len(order)
        for group, (before, effect) in enumerate(reversed(cuts), start=1):
            start = int(np.argmax(before[:end] - totals[:end, effect[end - 1]]))
            assignment[order[start:end]], end = group, start
        yield assignment


def _log_partitions(levels: int, most: int) -> Floats:
    """Return the logs of the Stirling numbers of the second kind, for 1 to ``most`` groups."""
    ways = np.r_[0.0, np.full(most - 1, -np.inf)]
    for _ in range(levels - 1):
        ways = np.logaddexp(ways + np.log(np.arange(1, most + 1)), np.r_[-np.inf, ways[:-1]])
    return ways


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
