"""Probabilities, quantiles, draws and moments of any family, computed by its Stan log-pmf."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from aestan.arrays import Floats, Ints
from aestan.counts.families import LARGEST_COUNT, PARAMETERS, TINY, CountFamily, Parameter, find_family
from aestan.counts.formula.matrices import CountCells, Design
from aestan.counts.solve.queries import Query, ask
from aestan.engine import resolve_seed
from aestan.errors import InputError

_NO_SHIFT = np.zeros(1)
# Stan's data must be finite, and these log odds give a probability of exactly 0.
_LOG_ODDS_OF_NEVER = -800.0
# A raw moment this many times a central one leaves it about five digits.
_DIGITS_LEFT = 1e11


@dataclass(frozen=True, eq=False)
class CountDistribution:
    """A count family at given parameters, which may be arrays. Arguments broadcast against them.

    Parameters
    ----------
    family : str
        A name such as "ZANBI"; see `aestan.counts.FAMILIES`.
    mu, sigma, nu, tau : array_like
        The family's parameters on their natural scale, as in gamlss. Zero's own probability may be 0.
    """

    family: str
    mu: ArrayLike
    sigma: ArrayLike | None = None
    nu: ArrayLike | None = None
    tau: ArrayLike | None = None
    _family: CountFamily = field(init=False, repr=False)
    _predictors: Floats = field(init=False, repr=False)

    def __post_init__(self) -> None:
        family = find_family(self.family)
        given = [name for name in PARAMETERS if getattr(self, name) is not None]
        if given != family.names:
            raise InputError(f"{family.name} takes {', '.join(family.names)}; got {', '.join(given)}.")
        linked = [_linked(each, getattr(self, each.name), family) for each in family.parameters]
        object.__setattr__(self, "_family", family)
        object.__setattr__(self, "_predictors", np.array(_broadcast(*linked)))

    def log_pmf(self, y: ArrayLike) -> Floats:
        """Return log P(Y = y)."""
        return self._ask(Query.LOG_PMF, _counts(y))

    def pmf(self, y: ArrayLike) -> Floats:
        """Return P(Y = y)."""
        return np.exp(self.log_pmf(y))

    def cdf(self, y: ArrayLike) -> Floats:
        """Return P(Y <= y)."""
        tails = self._ask(Query.TAILS, _counts(y))
        return np.minimum(np.exp(np.logaddexp(tails[..., 0], tails[..., 1])), 1)

    def sf(self, y: ArrayLike) -> Floats:
        """Return P(Y > y), accurate far into the tail."""
        return np.exp(self._ask(Query.TAILS, _counts(y))[..., 2])

    def quantile(self, probability: ArrayLike) -> Floats:
        """Return the least y with P(Y <= y) >= probability. Quantiles past 4,194,304 are refused."""
        levels = np.asarray(probability, dtype=float)
        if not ((levels >= 0) & (levels <= 1)).all():
            raise InputError(f"A probability must be from 0 to 1, got {probability!r}.")
        found = self._ask(Query.QUANTILES, np.where(levels == 1, 0.5, levels.clip(min=TINY)))
        if np.isinf(found).any():
            raise InputError(f"A quantile of this {self._family.name} lies past 4,194,304, the limit.")
        return np.where(levels == 1, np.inf, found)[()]

    def sample(self, size: int | tuple[int, ...] | None = None, seed: int | None = None) -> Ints:
        """Return random counts, by default one for each set of parameters."""
        shape = self._predictors.shape[1:] if size is None else size
        chances = np.random.default_rng(resolve_seed(seed)).random(shape)
        # Sets of parameters that shared a uniform would give dependent counts.
        if _broadcast(chances, self._predictors[0])[0].shape != chances.shape:
            raise InputError(
                f"size must cover the parameters' shape {self._predictors.shape[1:]}, got {size!r}."
            )
        return self.quantile(chances).astype(np.int64)

    def moments(self) -> pd.DataFrame:
        """Return ``mean``, ``variance``, ``skewness``, ``excess_kurtosis`` and ``c``, a row for each set.

        ``c`` is the factor by which the treatment of zero scales the base's positive probabilities. Where
        a moment does not exist, the mean or variance is infinite and a ratio is missing.
        """
        design = Design.fixed_at(self._predictors.reshape(len(self._predictors), -1))
        return moment_table(ask(Query.MOMENTS, self._family, design, _NO_SHIFT)[0])

    def _ask(self, query: Query, values: Any) -> Floats:
        predictors = self._predictors.reshape(len(self._predictors), -1)
        sets = np.arange(predictors.shape[1]).reshape(self._predictors.shape[1:])
        pattern, values = _broadcast(sets, values)
        if not values.size:
            return np.zeros((*values.shape, 3) if query == Query.TAILS else values.shape)
        cells, cell = CountCells.collapse(pattern.ravel(), values.ravel(), np.ones(values.size))
        if query == Query.QUANTILES:
            cells = CountCells(cells.pattern, np.zeros_like(cells.pattern), cells.y)
        found = ask(query, self._family, Design.fixed_at(predictors), _NO_SHIFT, cells)[0]
        return found[cell.reshape(values.shape)]


def moment_table(raw: Floats) -> pd.DataFrame:
    """Return the usual summaries from four raw moments and the factor c, a row for each pattern."""
    mean, second, third, fourth, factor = raw.T
    with np.errstate(invalid="ignore", divide="ignore"):
        variance = np.where(np.isinf(second), np.inf, np.maximum(second - mean**2, 0))
        skewness = (third - 3 * mean * second + 2 * mean**3) / variance**1.5
        kurtosis = (fourth - 4 * mean * third + 6 * mean**2 * second - 3 * mean**4) / variance**2
        # Nearly constant counts leave a central moment nothing but the rounding of the raw one.
        skewness[~(third < _DIGITS_LEFT * variance**1.5)] = np.nan
        kurtosis[~(fourth < _DIGITS_LEFT * variance**2)] = np.nan
    return pd.DataFrame(
        {
            "mean": mean,
            "variance": variance,
            "skewness": skewness,
            "excess_kurtosis": kurtosis - 3,
            "c": factor,
        }
    )


def _broadcast(*arrays: Any) -> tuple[Any, ...]:
    try:
        return np.broadcast_arrays(*arrays)
    except ValueError:
        shapes = " and ".join(str(np.shape(array)) for array in arrays)
        raise InputError(f"Parameters and values must broadcast together, got shapes {shapes}.") from None


def _linked(parameter: Parameter, given: Any, family: CountFamily) -> Floats:
    values, link = np.asarray(given, dtype=float), parameter.link
    no_zeros = (values == 0) & (parameter.role == "zero")
    if (bad := ~(no_zeros | ((values > link.low) & (values < link.high)))).any():
        raise InputError(
            f"{parameter.name} of {family.name} must lie between {link.low:g} and {link.high:g}, "
            f"got {values[bad][0]:.15g}."
        )
    return np.where(no_zeros, _LOG_ODDS_OF_NEVER, link.apply(values))


def _counts(y: ArrayLike) -> Ints:
    values = np.asarray(y, dtype=float)
    if (bad := ~((values >= 0) & (values <= LARGEST_COUNT) & (values == np.floor(values)))).any():
        raise InputError(
            f"A count must be a whole number from 0 to {LARGEST_COUNT:,}, got {values[bad][0]:.15g}."
        )
    return values.astype(np.int64)
