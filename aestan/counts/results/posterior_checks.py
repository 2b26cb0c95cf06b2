"""Checks that need draws: the priors' hold, replicated counts and cross-validation."""

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from aestan.arrays import Floats
from aestan.counts.formula.splines import quantiles
from aestan.counts.solve.criteria import Criteria
from aestan.counts.solve.estimates import Estimates
from aestan.counts.solve.problem import Problem
from aestan.counts.solve.queries import Query, ask, in_parts, total
from aestan.engine.loo import Loo, loo
from aestan.errors import InputError
from aestan.progress import progress

_CAUTION_BELOW = 0.01
_DRAWS_TO_COMPARE = 10
# Replicates are as many as this budget allows, within these limits.
_PROBABILITIES_TO_REPLICATE, _LEAST_DRAWS, _MOST_DRAWS = 10_000_000, 200, 1000


def prior_cautions(problem: Problem, estimates: Estimates, maximum: Criteria) -> list[str]:
    """Say so if the priors hold the posterior outside the likelihood's own confidence region."""
    # The mean alone would mislead where the posterior follows a curved ridge.
    points = np.vstack([estimates.centre, estimates.some_draws(_DRAWS_TO_COMPARE)])
    log_p = ask(Query.LOG_PMF, problem.family, problem.design, points, problem.cells)
    shortfall = max(maximum.log_likelihood - (log_p @ problem.cells.weight).max(), 0)
    if chdtrc(maximum.df_free, 2 * shortfall) > _CAUTION_BELOW:
        return []
    return [
        f"The priors overrule the data: the posterior's log-likelihood is {shortfall:,.1f} below the maximum. "
        "Centre any covariate that lies far from 0, and compare with the fit by maximum likelihood."
    ]


def predictive_checks(problem: Problem, estimates: Estimates, seed: int) -> pd.DataFrame:
    cells, n = problem.cells, problem.observations.n
    # Counts are capped at top, in the data and the replicates alike, to bound the table of probabilities.
    top = min(int(cells.y.max()), 20 + 5 * int(quantiles(cells.y, cells.weight, 0.99)))
    probabilities = len(problem.design) * (top + 1)
    draws = _draws(
        estimates, int(np.clip(_PROBABILITIES_TO_REPLICATE // probabilities, _LEAST_DRAWS, _MOST_DRAWS))
    )
    if probabilities > _PROBABILITIES_TO_REPLICATE:
        raise InputError(
            "There are too many distinct rows, for counts this large, to make predictive checks."
        )
    with progress("Replicating the counts"):
        replicated = total(
            Query.REPLICATED_FREQUENCY, problem.family, problem.design, draws, cells, seed, top
        )
    shares = np.vstack([np.bincount(cells.y.clip(max=top), cells.weight, top + 2), replicated]) / n
    capped, high = np.minimum(np.arange(top + 2), top), int(quantiles(cells.y, cells.weight, 0.95))
    mean, least = shares @ capped, problem.family.least
    statistics = {
        f"mean, capped at {top}": mean,
        f"sd, capped at {top}": np.sqrt(np.maximum(shares @ capped**2 - mean**2, 0)),
        f"share of {least}s": shares[:, least],
        f"share of {least + 1}s": shares[:, min(least + 1, top + 1)],
        f"share above {high}": shares[:, high + 1 :].sum(axis=1),
        f"number at or above {top}": shares[:, top:].sum(axis=1) * n,
    }
    rows = []
    for name, values in statistics.items():
        ties = np.isclose(values[1:], values[0])
        above = np.mean((values[1:] > values[0]) & ~ties) + ties.mean() / 2
        rows.append((name, values[0], *np.quantile(values[1:], [0.5, 0.025, 0.975]), above))
    return pd.DataFrame(rows, columns=["statistic", "observed", "replicated", "lower", "upper", "prob_above"])


def cross_validate(problem: Problem, estimates: Estimates) -> Loo:
    draws, parts = _draws(estimates, _MOST_DRAWS), []
    with progress("Cross-validating", len(problem.design)) as advance:
        for part in in_parts(len(problem.design), len(draws)):
            log_p = ask(
                Query.LOG_PMF, problem.family, problem.design.part(part), draws, problem.cells.part(part)
            )
            parts.append(loo(log_p[None]))
            advance(part.stop - part.start)
    pointwise = np.concatenate([part.pointwise for part in parts])
    pareto_k = np.concatenate([part.pareto_k for part in parts])
    return Loo(pointwise[problem.row_cell], pareto_k[problem.row_cell], problem.observations.weight)


def _draws(estimates: Estimates, most: int) -> Floats:
    if estimates.draws is None:
        raise InputError("This needs posterior draws: fit with method='nuts'.")
    return estimates.some_draws(most)
