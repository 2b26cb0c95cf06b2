"""Randomised quantile residuals (Dunn and Smyth 1996), and their summaries."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import ndtri, ndtri_exp

from aestan.arrays import Floats, Ints
from aestan.counts.families import TINY
from aestan.counts.solve.problem import Problem
from aestan.counts.solve.queries import Query, ask
from aestan.errors import InputError

MOST_RESIDUALS = 5_000_000
_WORM_POINTS = 400
# Joined to the seed, so that data simulated from the same seed do not share the residuals' uniforms.
_STREAM = 1996


@dataclass(frozen=True)
class Residuals:
    """Each observation's place in its fitted distribution, from which residuals are drawn.

    Attributes
    ----------
    tails : array of shape (cell, 3)
        log P(Y < y), log P(Y = y) and log P(Y > y).
    cell : array
        Each observation's cell, in the order of the rows; a row of weight w gives w observations.
    """

    tails: Floats
    cell: Ints
    index: pd.Index

    @classmethod
    def of(cls, problem: Problem, coefficients: Floats) -> Self:
        observations = problem.observations
        if observations.n > MOST_RESIDUALS:
            raise InputError(f"Residuals are limited to {MOST_RESIDUALS:,} observations.")
        tails = ask(Query.TAILS, problem.family, problem.design, coefficients, problem.cells)[0]
        repeats = observations.weight.astype(np.int64)
        return cls(tails, np.repeat(problem.row_cell, repeats), observations.frame.index.repeat(repeats))

    def draws(self, seed: int, repeats: int) -> Iterator[Floats]:
        """Yield one residual for each observation, for each randomisation."""
        if repeats < 1:
            raise InputError(f"repeats must be at least 1, got {repeats!r}.")
        below, own, above = self.tails[self.cell].T
        # Working from the nearer tail keeps extreme residuals finite and exact.
        side, tail = np.where(below < above, 1, -1), np.minimum(below, above)
        generator = np.random.default_rng([seed, _STREAM])
        for _ in range(repeats):
            inside = own + np.log1p(-generator.random(len(own)))
            yield side * ndtri_exp(np.minimum(np.logaddexp(tail, inside), -TINY))

    def summary(self, seed: int, repeats: int) -> pd.Series:
        return pd.DataFrame(map(_statistics, self.draws(seed, repeats))).mean()

    def worm(self, seed: int, repeats: int) -> pd.DataFrame:
        """Return the sorted residuals less their normal scores, averaged, with pointwise 95% limits."""
        n = len(self.cell)
        chances = _order_medians(n)
        scores = ndtri(chances)
        shown = np.unique(
            np.searchsorted(scores, np.linspace(scores[0], scores[-1], _WORM_POINTS)).clip(max=n - 1)
        )
        shown = shown if n > _WORM_POINTS else np.arange(n)
        scores, chances = scores[shown], chances[shown]
        worms = np.array([np.sort(residuals)[shown] - scores for residuals in self.draws(seed, repeats)])
        limit = 1.96 * np.sqrt(2 * np.pi * chances * (1 - chances) / n) * np.exp(scores**2 / 2)
        spread = {"least": worms.min(axis=0), "most": worms.max(axis=0)}
        return pd.DataFrame(
            {"normal_score": scores, "deviation": worms.mean(axis=0), **spread, "limit": limit}
        )

    def autocorrelation(self, seed: int, repeats: int) -> pd.Series:
        lags = np.arange(1, min(int(10 * np.log10(len(self.cell))), len(self.cell) - 1) + 1)
        found = []
        for residuals in self.draws(seed, repeats):
            centred = residuals - residuals.mean()
            found.append([centred[lag:] @ centred[:-lag] / (centred @ centred) for lag in lags])
        return pd.Series(np.mean(found, axis=0), index=pd.Index(lags, name="lag"), name="autocorrelation")


def _order_medians(n: int) -> Floats:
    """Filliben's medians of uniform order statistics."""
    medians = (np.arange(1, n + 1) - 0.3175) / (n + 0.365)
    medians[[0, -1]] = 1 - 0.5 ** (1 / n), 0.5 ** (1 / n)
    return medians


def _statistics(residuals: Floats) -> dict[str, Any]:
    centred = residuals - residuals.mean()
    square, scores = centred * centred, ndtri(_order_medians(len(residuals)))
    with np.errstate(invalid="ignore", divide="ignore"):
        return {
            "mean": residuals.mean(),
            "variance": square.sum() / (len(square) - 1),
            "skewness": (square * centred).mean() / square.mean() ** 1.5,
            "kurtosis": (square * square).mean() / square.mean() ** 2,
            "filliben": np.sort(centred) @ scores / np.sqrt(square.sum() * (scores @ scores)),
        }
