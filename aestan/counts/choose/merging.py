"""Merging the levels of a factor that do not differ: the ``pcat()`` term.

Each level's log-likelihood is traced as a curve of its own effect, partitions are proposed from the curves,
and each is refitted. The criterion is BIC plus twice the log of the choices behind the partition, after Chen
and Chen's extended BIC: plain BIC splits many equal levels.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from aestan.arrays import Floats, Ints
from aestan.counts.choose.candidate import CandidateFit
from aestan.counts.choose.partitions import by_cutting, by_mixture, log_choices
from aestan.counts.formula.encoding import Encoder
from aestan.counts.formula.expressions import Variable
from aestan.counts.formula.matrices import Design
from aestan.counts.formula.values import Factor
from aestan.counts.observations import Observations
from aestan.counts.solve.problem import Specification
from aestan.counts.solve.queries import Query, ask
from aestan.errors import InputError
from aestan.progress import progress

_MOST_GROUPS = 40
# Proposals in a row that may fail to improve, and how often the curves are traced again from the best so far.
_PATIENCE, _PASSES = 2, 2
# The curves span the effects found, up to this far from their median, and a margin more (on the link scale).
_FURTHEST_EFFECT, _MARGIN = 6, 2
# Points at which a curve is computed, and to which it is interpolated.
_NODES, _GRID = 33, 1200
_MOST_NAMED = 4


@dataclass(frozen=True)
class _Partition:
    groups: tuple[int, ...]
    fitted: CandidateFit

    @property
    def criterion(self) -> float:
        return self.fitted.criteria.bic + 2 * log_choices(self.groups)

    @property
    def specification(self) -> Specification:
        return self.fitted.problem.specification


def merge_levels(model: Specification, rows: Observations) -> tuple[Specification, dict[str, pd.DataFrame]]:
    """Return the model with groups for every ``pcat`` factor, and the partitions that were tried."""
    fitted = model.family if rows.has_zeros else model.family.without_zeros()
    terms = [(name, each) for name, formula in model.formulas.items() for each in formula.special("pcat")]
    if len({variable.label for _, variable in terms}) < len(terms):
        raise InputError("A factor can be in pcat() in one formula only.")
    waiting = [(name, variable) for name, variable in terms if variable.label not in model.merged]
    if not waiting:
        return model, {}
    as_one = {
        each.label: dict.fromkeys(_factor(model, rows.frame, each).levels, "all") for _, each in waiting
    }
    plain, tables = replace(model.without("random"), merged={**model.merged, **as_one}), []
    for parameter, variable in waiting:
        if parameter in fitted.names:
            with progress("Merging levels"):
                tried = _search(plain, rows, parameter, variable)
            best = min(tried, key=_rank)
            plain = best.specification
            tables.append(pd.DataFrame(_row(variable, partition, best) for partition in tried))
    comparisons = {"merging": pd.concat(tables, ignore_index=True)} if tables else {}
    return replace(model, merged=plain.merged), comparisons


def _factor(model: Specification, frame: pd.DataFrame, variable: Variable) -> Factor:
    encoder = Encoder({}, model.reference, {})
    return encoder.factor(variable, encoder.evaluator(frame))


def _rank(partition: _Partition) -> tuple[bool, float]:
    return not partition.fitted.converged, partition.criterion


def _search(model: Specification, rows: Observations, parameter: str, variable: Variable) -> list[_Partition]:
    levels = list(model.merged[variable.label])
    tried: dict[tuple[int, ...], _Partition] = {}

    def fit(assignment: Ints) -> _Partition:
        groups = tuple(pd.factorize(assignment)[0].tolist())
        if groups not in tried:
            merged = replace(model, merged={**model.merged, variable.label: _named(levels, groups)})
            tried[groups] = _Partition(groups, CandidateFit.fit(merged, rows))
        return tried[groups]

    # With few levels, the fit of them all gives curves that are free of confounding.
    origin = fit(np.zeros(len(levels), np.int64))
    origin = fit(np.arange(len(levels))) if len(levels) <= _MOST_GROUPS else origin
    for _ in range(_PASSES):
        curves = _curves(origin.fitted, parameter, variable)
        for propose in (by_cutting, by_mixture):
            _fit_while_better(fit, propose(curves, min(len(levels), _MOST_GROUPS)))
        origin = min(tried.values(), key=_rank)
    return sorted(tried.values(), key=lambda partition: (max(partition.groups), partition.criterion))


def _fit_while_better(fit: Callable[[Ints], _Partition], assignments: Iterator[Ints]) -> None:
    lowest, since = np.inf, 0
    for assignment in assignments:
        criterion = fit(assignment).criterion
        lowest, since = min(lowest, criterion), 0 if criterion < lowest else since + 1
        if since == _PATIENCE:
            return


def _curves(origin: CandidateFit, parameter: str, variable: Variable) -> Floats:
    """Return each level's log-likelihood on a grid of its own effect, with everything else held."""
    from scipy.interpolate import CubicSpline

    problem, cells = origin.problem, origin.problem.cells
    own = np.array([(x.parameter, x.term) == (parameter, variable.label) for x in problem.labels])
    p, coefficients = problem.family.names.index(parameter), origin.maximum.coefficients
    predictors = problem.design.predictors(np.where(own, 0, coefficients))
    effects = problem.design.change(p, np.where(own, coefficients, 0))
    low, high = np.clip(
        [effects.min(), effects.max()], *(np.median(effects) + np.array([-1, 1]) * _FURTHEST_EFFECT)
    )
    coarse = np.linspace(low - _MARGIN, high + _MARGIN, _NODES)
    log_p = ask(Query.LOG_PMF, problem.family, Design.fixed_at(predictors, p), coarse[:, None], cells)
    level = _factor(problem.specification, problem.patterns, variable).codes[cells.pattern]
    curves = np.array([np.bincount(level, cells.weight * row) for row in log_p])
    return CubicSpline(coarse, curves)(np.linspace(coarse[0], coarse[-1], _GRID)).T


def _named(levels: list[str], groups: tuple[int, ...]) -> dict[str, str]:
    members: dict[int, list[str]] = {}
    for level, group in zip(levels, groups, strict=True):
        members.setdefault(group, []).append(level)
    names = {
        group: " | ".join(
            own
            if len(own) <= _MOST_NAMED
            else [*own[: _MOST_NAMED - 1], f"{len(own) - _MOST_NAMED + 1:,} more"]
        )
        for group, own in members.items()
    }
    return {level: names[group] for level, group in zip(levels, groups, strict=True)}


def _row(variable: Variable, partition: _Partition, best: _Partition) -> dict[str, object]:
    return {
        "factor": variable.label,
        "groups": max(partition.groups) + 1,
        "partition": "; ".join(dict.fromkeys(partition.specification.merged[variable.label].values())),
        "log_likelihood": partition.fitted.maximum.log_likelihood,
        "extended_bic": partition.criterion,
        "converged": partition.fitted.converged,
        "chosen": partition is best,
    }
