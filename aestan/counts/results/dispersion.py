"""Tests for overdispersion."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc, ndtr

from aestan.arrays import Floats
from aestan.counts.distribution import moment_table
from aestan.counts.families import BASES, TINY, CountFamily, Zero
from aestan.counts.solve.maximum import Maximum, maximise
from aestan.counts.solve.problem import Problem
from aestan.counts.solve.queries import Query, ask
from aestan.errors import InputError

# Below these, a gain in likelihood is the optimiser's noise, and a variance is that of a count fixed at a boundary.
_NO_GAIN, _LEAST_VARIANCE = 1e-6, 1e-12


def dispersion_tests(problem: Problem, coefficients: Floats, df: float) -> pd.DataFrame:
    zero = Zero.TRUNCATED if problem.family.least else problem.family.zero
    poisson, maximum = _refit(problem, CountFamily(BASES["PO"]))
    rows = [
        _pearson(poisson, maximum.coefficients, maximum.effective.sum()),
        _cameron_trivedi(poisson, maximum.coefficients),
        _pearson(problem, coefficients, df),
    ]
    simpler, wider = (_refit(problem, CountFamily(BASES[name], zero)) for name in ("PO", "NBI"))
    gain = max(2 * (wider[1].log_likelihood - simpler[1].log_likelihood), 0)
    # Under the null, sigma lies on its boundary and the statistic is 0 half of the time.
    chance = chdtrc(1, gain) / 2 if gain > _NO_GAIN else 1.0
    rows.append(
        ("likelihood ratio", f"{simpler[0].family.name} against {wider[0].family.name}", np.nan, gain, chance)
    )
    table = pd.DataFrame(rows, columns=["test", "model", "dispersion", "statistic", "p_value"])
    misled = table["model"].eq("PO") & (zero == Zero.TRUNCATED and not problem.observations.has_zeros)
    table["note"] = np.where(misled, "ignores that zeros cannot occur, so understates overdispersion", "")
    return table.drop_duplicates(["test", "model"], ignore_index=True)


def _refit(fitted: Problem, family: CountFamily) -> tuple[Problem, Maximum]:
    """Fit the fixed part of mu's formula, and of zero's probability, under another family."""
    model = fitted.specification.without("random")
    formulas = {"mu": model.formulas["mu"]}
    if family.zero == Zero.INFLATED:
        formulas[family.names[-1]] = model.formulas[model.family.names[-1]]
    problem = model.with_formulas(formulas, family).problem(fitted.observations)
    maximum, diagnostics = maximise(problem)
    if not diagnostics.ok:
        raise InputError(f"The {family.name} model that the dispersion tests need did not converge.")
    return problem, maximum


def _pearson(problem: Problem, coefficients: Floats, df: float) -> tuple[Any, ...]:
    cells, left = problem.cells, problem.observations.n - df
    moments = moment_table(ask(Query.MOMENTS, problem.family, problem.design, coefficients)[0])
    mean, variance = moments[["mean", "variance"]].to_numpy()[cells.pattern].T
    if left <= 0 or not np.isfinite(variance).all():
        return "Pearson", problem.family.name, np.nan, np.nan, np.nan
    statistic = cells.weight @ ((cells.y - mean) ** 2 / np.maximum(variance, _LEAST_VARIANCE))
    return "Pearson", problem.family.name, statistic / left, statistic, chdtrc(left, statistic)


def _cameron_trivedi(problem: Problem, coefficients: Floats) -> tuple[Any, ...]:
    """Regress ((y - mu)^2 - y) / mu on mu, through the origin, and test that the slope is positive."""
    y, weight = problem.cells.y, problem.cells.weight
    mean = np.exp(problem.design.predictors(coefficients)[0])[problem.cells.pattern].clip(min=TINY)
    excess = ((y - mean) ** 2 - y) / mean
    slope = weight @ (excess * mean) / (weight @ mean**2)
    with np.errstate(divide="ignore", invalid="ignore"):
        statistic = slope / np.sqrt(
            weight @ (excess - slope * mean) ** 2 / (weight.sum() - 1) / (weight @ mean**2)
        )
    return "Cameron-Trivedi", "PO", slope, statistic, ndtr(-statistic)
