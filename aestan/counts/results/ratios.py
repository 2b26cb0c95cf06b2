"""Ratios between groups, standardised to the rows fitted."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from aestan.arrays import Floats
from aestan.counts.families import TINY
from aestan.counts.formula.matrices import CountCells, Design
from aestan.counts.formula.values import level_text
from aestan.counts.observations import distinct_rows
from aestan.counts.results.covariates import bands, chosen_groups
from aestan.counts.results.prediction import EXPECTED, require_quantity
from aestan.counts.solve.estimates import Estimates, Interval, at_floor
from aestan.counts.solve.problem import Problem
from aestan.counts.solve.queries import Query, in_parts, total
from aestan.errors import InputError, suggest
from aestan.progress import progress

_COLUMNS = [
    "covariate",
    "group",
    "reference",
    EXPECTED,
    "expected_reference",
    "ratio",
    "lower",
    "upper",
    "at_boundary",
    "note",
]
# Of the central difference that gives a link's slope.
_STEP = 1e-5


def groups_for_ratio(
    problem: Problem, column: str, values: Sequence[Any] | None, reference: Any, quantity: str
) -> list[Any]:
    """Check a request, and return its groups with the reference first."""
    family = problem.family
    if column not in problem.encoder.columns:
        raise InputError(f"The model has no covariate {column!r}.{suggest(column, problem.encoder.columns)}")
    require_quantity(problem, quantity)
    if quantity not in (EXPECTED, *family.names):
        raise InputError(f"{quantity} is 0 in every group, since the counts have no zeros.")
    if quantity != EXPECTED and family.parameters[family.names.index(quantity)].link.low < 0:
        raise InputError(f"{quantity} of {family.name} may be negative, so it has no ratio.")
    return chosen_groups(problem, column, values, reference)


def ratio(
    problem: Problem, estimates: Estimates, column: str, groups: list[Any], quantity: str, level: float
) -> pd.DataFrame:
    """Return each later group's average over that of the first."""
    others, pattern = distinct_rows(problem.patterns[problem.encoder.columns].drop(columns=column))
    share, banded = np.bincount(pattern, problem.weight) / problem.weight.sum(), bands(problem, column)

    def designs(group: Any) -> Iterator[tuple[Design, Floats]]:
        """Yield all rows, put in one group, a part at a time with their shares."""
        value = pd.Series([banded.get(group, group)], dtype=problem.patterns[column].dtype)
        rows = others.assign(**{column: value.array.take([0] * len(others))})
        return ((problem.encoder.encode(rows.iloc[part])[0], share[part]) for part in in_parts(len(rows)))

    averages = (_log_average(problem, estimates, designs(group), quantity) for group in groups)
    logs, slopes = map(np.array, zip(*averages, strict=True))
    if estimates.draws is None:
        change = slopes[1:] - slopes[0]
        found = estimates.wald(logs[1:, 0] - logs[0], change @ estimates.root, change @ estimates.flat, level)
        found = replace(found, estimate=np.where(found.unbounded, np.nan, found.estimate))
        if quantity == EXPECTED and estimates.flat.size:
            floors = [
                sum(own @ estimates.floor(problem.family, part) for part, own in designs(each))
                for each in groups
            ]
            pinned = at_floor(np.exp(logs[:, 0]), np.array(floors))
            found = found.pinned(pinned[1:] | pinned[0])
    else:
        found = Interval.of_draws(logs[1:] - logs[0], level)
    means = np.exp(np.median(logs, axis=1))
    # Levels that the model treats as one have a ratio of exactly 1, which is no estimate.
    lower, upper = np.where(found.lower == found.upper, np.nan, [found.lower, found.upper])
    found = replace(found, lower=lower, upper=upper).transformed(np.exp)
    named = {quantity: means[1:], f"{quantity}_reference": means[0]}
    ratios = found.columns("ratio" if quantity == EXPECTED else f"{quantity}_ratio")
    return _labelled(column, groups).assign(**named, **ratios)


def ratio_table(
    compared: Mapping[str, list[Any]], ratios_of: Callable[[str, list[Any]], pd.DataFrame]
) -> pd.DataFrame:
    """Join the ratios of several covariates. One that cannot be had is a blank row whose note says why."""

    def parts(column: str, values: list[Any]) -> list[pd.DataFrame]:
        try:
            return [ratios_of(column, values)]
        except InputError as refusal:
            if len(values) == 2:
                return [_labelled(column, values).assign(at_boundary=False, note=str(refusal))]
        return [part for value in values[1:] for part in parts(column, [values[0], value])]

    with progress("Standardising the ratios"):
        found = [part for column, values in compared.items() for part in parts(column, values)]
    return joined(*found)


def joined(*tables: pd.DataFrame) -> pd.DataFrame:
    """Return tables of ratios as one, which has its columns even if it has no rows."""
    filled = [table for table in tables if len(table)] or [pd.DataFrame()]
    return pd.concat(filled, ignore_index=True).reindex(columns=_COLUMNS)


def _labelled(column: str, groups: list[Any]) -> pd.DataFrame:
    reference, *others = map(level_text, groups)
    return pd.DataFrame({"covariate": column, "group": others, "reference": reference})


def _log_average(
    problem: Problem, estimates: Estimates, parts: Iterator[tuple[Design, Floats]], quantity: str
) -> tuple[Floats, Floats]:
    """Return the log of a quantity's average at each draw, or at the maximum with its gradient."""
    totals = [_total(problem, estimates, design, share, quantity) for design, share in parts]
    average, slope = (np.sum(each, axis=0) for each in zip(*totals, strict=True))
    if not np.isfinite(average).all():
        raise InputError(
            f"The fitted {problem.family.name} has no finite mean in some rows, so there is no ratio."
        )
    average = np.maximum(average, TINY)
    return np.log(average), slope / average[0]


def _total(
    problem: Problem, estimates: Estimates, design: Design, share: Floats, quantity: str
) -> tuple[Floats, Floats]:
    """Return a quantity's weighted sum at each draw and, for a maximum, its gradient."""
    family, draws = problem.family, estimates.some_draws()
    slope = np.zeros(draws.shape[1])
    if quantity == EXPECTED:
        query = Query.TOTAL_AND_SLOPES if estimates.draws is None else Query.TOTAL
        found = total(query, family, design, draws, CountCells.one_each(share))
        return found[:, 0], found[0, 1:] if estimates.draws is None else slope
    p = family.names.index(quantity)
    invert, block = family.parameters[p].link.invert, design.blocks[p]
    eta = design.predictors(draws[0])[p]
    slope[block] = share * (invert(eta + _STEP) - invert(eta - _STEP)) / (2 * _STEP) @ design.X[:, block]
    return np.array([share @ invert(design.offsets[p] + design.change(p, draw)) for draw in draws]), slope
