"""A model's numbers as Stan takes them: covariate patterns, and cells of equal counts."""

from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd

from aestan.arrays import Floats, Ints


@dataclass(frozen=True)
class CountCells:
    """Distinct values within each pattern, in rising order, with their weights."""

    pattern: Ints
    y: Any
    weight: Floats

    @classmethod
    def collapse(cls, pattern: Ints, y: Any, weight: Floats) -> tuple[Self, Ints]:
        """Return the cells of some rows, and each row's cell."""
        codes, values = pd.factorize(y, sort=True)
        cell, keys = pd.factorize(pattern * len(values) + codes, sort=True)
        totals = np.bincount(cell, weight).astype(float)
        return cls(keys // len(values), values[keys % len(values)], totals), cell

    @classmethod
    def one_each(cls, weight: Floats) -> Self:
        """Return cells that only give each pattern a weight."""
        return cls(np.arange(len(weight)), np.zeros(len(weight), np.int64), weight)

    @property
    def starts(self) -> Ints:
        """Each pattern's first cell, then the number of cells."""
        return np.r_[0, np.cumsum(np.bincount(self.pattern))]

    @property
    def pattern_weight(self) -> Floats:
        return np.bincount(self.pattern, self.weight).astype(float)

    def part(self, patterns: slice) -> Self:
        """Return the cells of a run of patterns, numbered from 0."""
        cells = slice(*np.searchsorted(self.pattern, [patterns.start, patterns.stop]))
        return type(self)(self.pattern[cells] - patterns.start, self.y[cells], self.weight[cells])


@dataclass(frozen=True)
class Design:
    """Linear predictors of some patterns.

    Coefficients are the columns of ``X``, a block for each predictor, and then the random intercepts.

    Attributes
    ----------
    X : array of shape (pattern, column)
    widths : tuple of int
        Columns in each predictor's block.
    offsets : array of shape (predictor, pattern)
    random : tuple of (int, array)
        For each random term, its predictor and each pattern's coefficient.
    """

    X: Floats
    widths: tuple[int, ...]
    offsets: Floats
    random: tuple[tuple[int, Ints], ...] = field(default=())

    @classmethod
    def fixed_at(cls, predictors: Floats, shifted: int = 0) -> Self:
        """Return given predictors, with one coefficient that shifts one of them."""
        widths = tuple(int(p == shifted) for p in range(len(predictors)))
        return cls(np.ones((predictors.shape[1], 1)), widths, predictors)

    def __len__(self) -> int:
        return len(self.X)

    @property
    def blocks(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise(np.cumsum([0, *self.widths]).tolist())]

    def part(self, patterns: Any) -> Self:
        random = tuple((p, index[patterns]) for p, index in self.random)
        return replace(self, X=self.X[patterns], offsets=self.offsets[:, patterns], random=random)

    def change(self, p: int, coefficients: Floats) -> Floats:
        """Return predictor ``p`` without its offset, for coefficients of shape (coefficient, ...)."""
        block = self.blocks[p]
        total = self.X[:, block] @ coefficients[block]
        for predictor, index in self.random:
            if predictor == p:
                total += coefficients[index]
        return total

    def predictors(self, coefficients: Floats) -> Floats:
        """Return all predictors, of shape (predictor, pattern)."""
        return self.offsets + np.array([self.change(p, coefficients) for p in range(len(self.widths))])
