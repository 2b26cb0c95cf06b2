"""How well a fit matches its counts: dispersion, frequencies, predictive checks and cross-validation."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc, ndtr

from aestan.arrays import Floats
from aestan.counts.description import quantiles
from aestan.counts.distribution import moment_table
from aestan.counts.families import BASES, Family, Zero
from aestan.counts.maximum import Maximum, maximise
from aestan.counts.problem import Problem
from aestan.counts.program import Task, ask, in_parts, run_task
from aestan.engine.loo import Loo, loo
from aestan.errors import InputError

if TYPE_CHECKING:
    from aestan.counts.fit import CountFit

_MOST_BARS = 50
_CAUTION_BELOW = 0.01
_DRAWS_TO_COMPARE = 10
_PROBABILITIES_TO_REPLICATE = 10_000_000


def dispersion_tests(fit: CountFit) -> pd.DataFrame:
    observations = fit.problem.observations
    zero = Zero.TRUNCATED if fit.problem.family.least else fit.problem.family.zero
    poisson, maximum = _refit(fit, Family(BASES["PO"]))
    rows = [
        _pearson(poisson, maximum.coefficients, maximum.effective.sum()),
        _cameron_trivedi(poisson, maximum.coefficients),
        _pearson(fit.problem, fit.estimates.centre, fit.df_free),
    ]
    simpler, wider = (_refit(fit, Family(BASES[name], zero)) for name in ("PO", "NBI"))
    gain = max(2 * (wider[1].log_likelihood - simpler[1].log_likelihood), 0)
    # Under the null, sigma lies on its boundary and the statistic is 0 half of the time.
    chance = chdtrc(1, gain) / 2 if gain > 1e-6 else 1.0
    rows.append(
        ("likelihood ratio", f"{simpler[0].family.name} against {wider[0].family.name}", np.nan, gain, chance)
    )
    table = pd.DataFrame(rows, columns=["test", "model", "dispersion", "statistic", "p_value"])
    misled = table["model"].eq("PO") & (zero == Zero.TRUNCATED and not observations.has_zeros)
    table["note"] = np.where(misled, "ignores that zeros cannot occur, so understates overdispersion", "")
    return table.drop_duplicates(["test", "model"], ignore_index=True)


def _refit(fit: CountFit, family: Family) -> tuple[Problem, Maximum]:
    """Fit the fixed part of mu's formula, and of zero's probability, under another family."""
    model = fit.model.without("random")
    formulas = {"mu": model.formulas["mu"]}
    if family.zero == Zero.INFLATED:
        formulas[family.names[-1]] = model.formulas[model.distribution.names[-1]]
    problem = model.with_formulas(formulas, family.name).problem(fit.problem.observations)
    maximum, diagnostics = maximise(problem)
    if not diagnostics.ok:
        raise InputError(f"The {family.name} model that the dispersion tests need did not converge.")
    return problem, maximum


def _pearson(problem: Problem, coefficients: Floats, df: float) -> tuple[Any, ...]:
    cells, left = problem.cells, problem.observations.n - df
    moments = moment_table(ask(Task.MOMENTS, problem.family, problem.design, coefficients)[0])
    mean, variance = moments[["mean", "variance"]].to_numpy()[cells.pattern].T
    if left <= 0 or not np.isfinite(variance).all():
        return "Pearson", problem.family.name, np.nan, np.nan, np.nan
    statistic = cells.weight @ ((cells.y - mean) ** 2 / np.maximum(variance, 1e-12))
    return "Pearson", problem.family.name, statistic / left, statistic, chdtrc(left, statistic)


def _cameron_trivedi(problem: Problem, coefficients: Floats) -> tuple[Any, ...]:
    """Regress ((y - mu)^2 - y) / mu on mu, through the origin, and test that the slope is positive."""
    y, weight = problem.cells.y, problem.cells.weight
    mean = np.exp(problem.design.predictors(coefficients)[0])[problem.cells.pattern].clip(min=1e-300)
    excess = ((y - mean) ** 2 - y) / mean
    slope = weight @ (excess * mean) / (weight @ mean**2)
    with np.errstate(divide="ignore", invalid="ignore"):
        statistic = slope / np.sqrt(
            weight @ (excess - slope * mean) ** 2 / (weight.sum() - 1) / (weight @ mean**2)
        )
    return "Cameron-Trivedi", "PO", slope, statistic, ndtr(-statistic)


def prior_cautions(fit: CountFit) -> list[str]:
    """Say so if the priors hold the posterior outside the likelihood's own confidence region."""
    problem, estimates = fit.problem, fit.estimates
    if estimates.draws is None or "log_likelihood" not in fit.idata["likelihood"]:
        return []
    # The mean alone would mislead where the posterior follows a curved ridge.
    points = np.vstack([estimates.centre, estimates.some_draws(_DRAWS_TO_COMPARE)])
    log_p = ask(Task.LOG_PMF, problem.family, problem.design, points, problem.cells)
    shortfall = max(fit.log_likelihood - (log_p @ problem.cells.weight).max(), 0)
    if chdtrc(fit.df_free, 2 * shortfall) > _CAUTION_BELOW:
        return []
    return [
        f"The priors overrule the data: the posterior's log-likelihood is {shortfall:,.1f} below the maximum. "
        "Centre any covariate that lies far from 0, and compare with the fit by maximum likelihood."
    ]


def frequencies(problem: Problem, coefficients: Floats) -> pd.DataFrame:
    """Return observed and expected frequencies in equal bins, but for the last, which is open."""
    cells, least = problem.cells, problem.family.least
    top = min(max(int(quantiles(cells.y, cells.weight, 0.995)), 20), int(cells.y.max()))
    starts = np.arange(least, top + 2, -(-(top + 1) // _MOST_BARS))
    found = run_task(Task.FREQUENCY, problem.family, problem.design, coefficients, cells, top=top)
    observed = np.bincount(np.minimum(cells.y, top + 1), cells.weight, top + 2)
    return pd.DataFrame(
        {
            "count_from": starts,
            "count_to": np.r_[starts[1:] - 1, np.inf],
            "observed": np.add.reduceat(observed, starts).astype(np.int64),
            "expected": np.add.reduceat(found["frequency"][0], starts),
        }
    )


def predictive_checks(fit: CountFit, seed: int) -> pd.DataFrame:
    problem, cells = fit.problem, fit.problem.cells
    # Counts are capped at top, in the data and the replicates alike, to bound the table of probabilities.
    top = min(int(cells.y.max()), 20 + 5 * int(quantiles(cells.y, cells.weight, 0.99)))
    probabilities = len(problem.design) * (top + 1)
    draws = _draws(fit, int(np.clip(_PROBABILITIES_TO_REPLICATE // probabilities, 200, 1000)))
    if probabilities > _PROBABILITIES_TO_REPLICATE:
        raise InputError(
            "There are too many distinct rows, for counts this large, to make predictive checks."
        )
    found = run_task(Task.REPLICATED_FREQUENCY, problem.family, problem.design, draws, cells, seed, top)
    observed = np.bincount(cells.y.clip(max=top), cells.weight, top + 2)
    shares = np.vstack([observed, found["frequency"]]) / fit.n
    capped, high = np.minimum(np.arange(top + 2), top), int(quantiles(cells.y, cells.weight, 0.95))
    mean, least = shares @ capped, problem.family.least
    statistics = {
        f"mean, capped at {top}": mean,
        f"sd, capped at {top}": np.sqrt(np.maximum(shares @ capped**2 - mean**2, 0)),
        f"share of {least}s": shares[:, least],
        f"share of {least + 1}s": shares[:, min(least + 1, top + 1)],
        f"share above {high}": shares[:, high + 1 :].sum(axis=1),
        f"number at or above {top}": shares[:, top:].sum(axis=1) * fit.n,
    }
    rows = []
    for name, values in statistics.items():
        ties = np.isclose(values[1:], values[0])
        above = np.mean((values[1:] > values[0]) & ~ties) + ties.mean() / 2
        rows.append((name, values[0], *np.quantile(values[1:], [0.5, 0.025, 0.975]), above))
    return pd.DataFrame(rows, columns=["statistic", "observed", "replicated", "lower", "upper", "prob_above"])


def cross_validate(fit: CountFit) -> Loo:
    problem, draws = fit.problem, _draws(fit, 1000)
    parts = []
    for part in in_parts(len(problem.design), len(draws)):
        log_p = ask(Task.LOG_PMF, problem.family, problem.design.part(part), draws, problem.cells.part(part))
        parts.append(loo(log_p[None]))
    pointwise = np.concatenate([part.pointwise for part in parts])
    pareto_k = np.concatenate([part.pareto_k for part in parts])
    return Loo(pointwise[problem.row_cell], pareto_k[problem.row_cell], problem.observations.weight)


def _draws(fit: CountFit, most: int) -> Floats:
    if fit.estimates.draws is None:
        raise InputError("This needs posterior draws: fit with method='nuts'.")
    return fit.estimates.some_draws(most)
