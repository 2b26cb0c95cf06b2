"""How often each count occurs, beside how often the model expects it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from aestan.arrays import Floats
from aestan.counts.formula.splines import quantiles
from aestan.counts.solve.problem import Problem
from aestan.counts.solve.queries import Query, total

_MOST_BINS, _LEAST_TOP = 50, 20
# Counts above this quantile share the last bin.
_TAIL = 0.995
# The checks refit the model and sum each row's probabilities from 0, so large tables are sampled for them.
_MOST_OBSERVATIONS, _MOST_PROBABILITIES, _LEAST_SAMPLE = 200_000, 30_000_000, 100
# Cochran's rule for a chi-square test's expected frequencies.
_LEAST_EXPECTED = 5
_LEVEL = 0.01
# Any model is rejected in a large table, so one that misplaces no more than this share still counts as close.
_CLOSE = 0.03


@dataclass(frozen=True)
class GoodnessOfFit:
    """Observed against expected frequencies.

    Attributes
    ----------
    misplaced : float
        The share of observations that would have to change their count for the two to agree (the dissimilarity
        index), with the part that chance gives taken out in quadrature.
    p_value : float
        Of Pearson's chi-square; missing if there are too few observations or distinct counts.
    worst : str
        The count that differs most, in words.
    """

    misplaced: float
    p_value: float
    worst: str

    @property
    def verdict(self) -> Literal["good", "close", "poor", "unknown"]:
        if np.isnan(self.p_value):
            return "unknown"
        return "good" if self.p_value >= _LEVEL else "close" if self.misplaced <= _CLOSE else "poor"

    def __str__(self) -> str:
        detail = f"beyond chance it misplaces {self.misplaced:.1%} of the observations, and {self.worst}."
        return {
            "unknown": "There are too few observations, or too few distinct counts, to tell whether the model fits.",
            "good": "The model fits: each count occurs as often as it expects, within chance.",
            "close": f"The model fits closely, though not exactly: {detail}",
            "poor": f"The model fits poorly: {detail}",
        }[self.verdict]


def frequencies(problem: Problem, coefficients: Floats) -> pd.DataFrame:
    """Return frequencies in equal bins, but for the last, which is open; averaged over rows of coefficients."""
    cells, least = problem.cells, problem.family.least
    top = min(max(int(quantiles(cells.y, cells.weight, _TAIL)), _LEAST_TOP), int(cells.y.max()))
    starts = np.arange(least, top + 2, -(-(top + 1) // _MOST_BINS))
    expected = total(Query.FREQUENCY, problem.family, problem.design, coefficients, cells, top=top)
    observed = np.bincount(np.minimum(cells.y, top + 1), cells.weight, top + 2)
    return pd.DataFrame(
        {
            "count_from": starts,
            "count_to": np.r_[starts[1:] - 1, np.inf],
            "observed": np.add.reduceat(observed, starts).astype(np.int64),
            "expected": np.add.reduceat(expected.mean(axis=0), starts),
        }
    )


def goodness_of_fit(table: pd.DataFrame, parameters: int) -> GoodnessOfFit:
    """Judge the result of `frequencies`, for a family of so many parameters."""
    pooled = table.groupby(_pools(table["expected"].to_numpy())).agg(
        {"count_from": "min", "count_to": "max", "observed": "sum", "expected": "sum"}
    )
    excess, df = pooled["observed"] - pooled["expected"], len(pooled) - 1 - parameters
    terms = (excess**2 / pooled["expected"]).to_numpy()
    low, high, observed, expected = pooled.iloc[terms.argmax()]
    count = f"{low:,.0f}" + ("" if high == low else " or more" if np.isinf(high) else f" to {high:,.0f}")
    by_chance = np.sqrt(2 / np.pi * pooled["expected"]).sum()
    return GoodnessOfFit(
        float(np.sqrt(max(excess.abs().sum() ** 2 - by_chance**2, 0)) / 2 / pooled["observed"].sum()),
        float(chdtrc(df, terms.sum())) if df > 0 else np.nan,
        f"a count of {count} occurs {observed:,.0f} times where it expects {expected:,.0f}",
    )


def sample_to_check(problem: Problem, seed: int) -> Problem:
    """Return the problem or, if it is too large to check, a random part of it."""
    n, top = problem.observations.n, float(np.quantile(problem.cells.y, _TAIL))
    share = min(_MOST_OBSERVATIONS / n, _MOST_PROBABILITIES / (len(problem.design) * (top + 1)))
    return (
        problem if share >= 1 or n <= _LEAST_SAMPLE else problem.sampled(max(share, _LEAST_SAMPLE / n), seed)
    )


def _pools(expected: Floats) -> np.ndarray:
    """Number the bins so that neighbours share a number until they are expected often enough."""
    numbers, number, held = [], 0, 0.0
    for frequency in expected:
        numbers.append(number)
        held += frequency
        if held >= _LEAST_EXPECTED:
            number, held = number + 1, 0.0
    # What is left over joins the last full pool.
    return np.minimum(numbers, max(number - 1, 0))
