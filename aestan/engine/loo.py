"""Leave-one-out cross-validation by Pareto-smoothed importance sampling."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import logsumexp

from aestan.arrays import Floats

UNRELIABLE_PARETO_K = 0.7


@dataclass(frozen=True)
class Loo:
    """Each observation's expected log predictive density, Pareto k and frequency weight."""

    pointwise: Floats
    pareto_k: Floats
    weights: Floats

    @property
    def elpd(self) -> float:
        return float(self.weights @ self.pointwise)

    @property
    def se(self) -> float:
        return _standard_error_of_sum(self.pointwise, self.weights)

    @property
    def unreliable(self) -> int:
        """Observations whose importance sampling cannot be trusted."""
        return int(self.weights[self.pareto_k > UNRELIABLE_PARETO_K].sum())


def loo(log_likelihood: NDArray[Any], weights: NDArray[Any] | None = None) -> Loo:
    """Cross-validate from pointwise log-likelihoods of shape (chain, draw, observation)."""
    from arviz_stats.base import array_stats

    values = log_likelihood.reshape(-1, log_likelihood.shape[-1]).T.astype(np.float64)
    pointwise, pareto_k = values[:, 0].copy(), np.zeros(len(values))
    # With a constant likelihood the answer is exact, and there is no tail to fit.
    varies = np.ptp(values, axis=1) > 1e-9
    if varies.any():
        log_weights, pareto_k[varies] = array_stats.psislw(values[varies], axis=-1)
        pointwise[varies] = logsumexp(log_weights + values[varies], axis=1) - logsumexp(log_weights, axis=1)
    return Loo(pointwise, pareto_k, np.ones(len(values)) if weights is None else np.asarray(weights, float))


def compare(results: Mapping[str, Loo]) -> pd.DataFrame:
    """Rank models of the same observations, best first, with paired differences from the best."""
    ranked = sorted(results.items(), key=lambda item: -item[1].elpd)
    best = ranked[0][1]
    return pd.DataFrame(
        {
            "model": name,
            "elpd_loo": result.elpd,
            "elpd_se": result.se,
            "difference": result.elpd - best.elpd,
            "difference_se": _standard_error_of_sum(result.pointwise - best.pointwise, best.weights),
            "unreliable": result.unreliable,
        }
        for name, result in ranked
    )


def _standard_error_of_sum(values: Floats, weights: Floats) -> float:
    return float(np.sqrt(weights @ (values - np.average(values, weights=weights)) ** 2))
