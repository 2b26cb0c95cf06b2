"""The relative risk of each event with each product, all products at once.

A report's risk of an event is its stratum's baseline times the relative risks of its products. Given each stratum's
total, the baselines drop out. These fits only serve to allow for a pair's companions; its own estimate comes later.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.linalg import lsqr
from scipy.special import gammaln, softmax

from aestan.arrays import Floats, Ints
from aestan.data.cohort.database import Database

# The working prior on a relative risk: gammas of mean 1, from nearly no effect to a very long tail.
_SHAPES = np.array([100, 10, 2, 0.4, 0.05, 0.005])
_WEIGHTS = np.array([0.35, 0.3, 0.22, 0.1, 0.025, 0.005])
# An event has settled when no product's next step is over this many standard errors.
_SETTLED = 0.1
_MOST_SWEEPS = 80
_MOMENTUM = 0.7
_LARGEST_LOG_RISK = 30
# Pairs with no case are most pairs, and differ only in their expected count, so they share a table.
_TABLE_STEP, _TABLE_REACH = 0.01, 15


@dataclass(frozen=True, eq=False)
class Exposure:
    """Which products the reports name, in the layouts that the fit multiplies by.

    Attributes
    ----------
    members : combinations x products
    reports : strata x combinations
    """

    members: Any
    reports: Any

    @classmethod
    def of(cls, database: Database) -> Exposure:
        return cls(database.members.astype(np.float32), database.reports.astype(np.float32))

    @cached_property
    def combinations(self) -> Any:
        """Products x combinations."""
        return csr_array(self.members.T)

    @cached_property
    def by_combination(self) -> Any:
        """Combinations x strata."""
        return csr_array(self.reports.T)

    @cached_property
    def product_reports(self) -> Floats:
        return self.combinations @ self.reports.sum(axis=0, dtype=float)

    @cached_property
    def products_a_report(self) -> Floats:
        """For each combination."""
        return self.members.sum(axis=1)

    @cached_property
    def company(self) -> Floats:
        """The mean number of products in each product's reports."""
        named = self.combinations @ (self.reports.sum(axis=0) * self.products_a_report)
        return np.maximum(named / np.maximum(self.product_reports, 1), 1).astype(np.float32)

    @cached_property
    def standing(self) -> Floats:
        """How far each product takes another's place in a report (1), rather than being added to it (0).

        Raising every log risk in proportion to this changes all reports' risks most nearly alike, so the data say
        least about it.
        """
        root, sizes = (
            np.sqrt(self.reports.sum(axis=0, dtype=float)),
            np.sqrt(np.maximum(self.product_reports, 1)),
        )
        return (
            lsqr(csr_array(self.members * root[:, None] / sizes), root, atol=1e-4, btol=1e-4)[0] / sizes
        ).clip(0, 1)

    def by_product(self, values: Floats) -> Floats:
        """Sum over each product's combinations, reading them in order: gathering them is five times slower."""
        return self.members.T @ values

    def fitted(self, log_risk: NDArray[Any], totals: Floats) -> tuple[Floats, Floats, Floats]:
        """Return each combination's relative risk, their sum over each stratum's reports, and its fitted cases."""
        risk = self.members @ log_risk
        np.exp(np.clip(risk, -_LARGEST_LOG_RISK, _LARGEST_LOG_RISK, out=risk), out=risk)
        weight = self.by_combination.T @ risk
        cases = self.by_combination @ (totals / weight)
        cases *= risk
        return risk, weight, cases


def fit_log_risks(exposure: Exposure, totals: Floats, cases: Any, start: Any = None) -> NDArray[np.float32]:
    """Return the log relative risks, as products x events.

    Every product moves at once toward its posterior mean given the others, so their order decides nothing.

    Parameters
    ----------
    totals : strata x events
    cases : events x combinations, sparse
    start : products x events, optional
    """
    observed = (cases @ exposure.members).toarray().T.astype(np.float32)
    # Products that share their cases would each explain them in full, and together overshoot.
    sharing = (cases @ (exposure.members * exposure.products_a_report[:, None])).toarray().T
    pace = 1 / np.maximum(exposure.company[:, None], sharing / np.maximum(observed, 1), dtype=np.float32)
    result = np.zeros_like(observed) if start is None else start.astype(np.float32)
    active, log_risk, velocity = np.arange(observed.shape[1]), result.copy(), np.zeros_like(result)
    totals = totals.astype(np.float32)
    for _ in range(_MOST_SWEEPS):
        fitted = exposure.by_product(exposure.fitted(log_risk, totals)[2])
        step = _log_posterior_mean(observed, np.log(fitted + 1e-30) - log_risk) - log_risk
        pull = step * (observed + fitted) / 2
        velocity *= np.float32(_MOMENTUM) * ((pull * velocity).sum(axis=0) > 0)
        velocity += pace * step
        log_risk += velocity
        result[:, active] = log_risk
        moving = np.flatnonzero((pull * step).max(axis=0) > _SETTLED**2)
        if not len(moving):
            break
        if len(moving) < len(active):
            active = active[moving]
            observed, pace, log_risk, velocity, totals = (
                each.take(moving, axis=1) for each in (observed, pace, log_risk, velocity, totals)
            )
    return result


def _log_posterior_mean(observed: Floats, log_expected: Floats) -> NDArray[np.float32]:
    """Return the log of each relative risk's posterior mean under the working prior."""
    position = (np.clip(log_expected, -_TABLE_REACH, _TABLE_REACH) + _TABLE_REACH) / _TABLE_STEP + 0.5
    result = _WITH_NO_CASE[position.astype(np.int32)]
    seen = observed > 0
    result[seen] = _mixed_gammas(observed[seen].astype(np.intp), np.exp(log_expected[seen], dtype=float))
    return result


def _mixed_gammas(observed: Ints, expected: Floats) -> Floats:
    shape, (counts, which) = _SHAPES[:, None], np.unique(observed, return_inverse=True)
    constant = gammaln(shape + counts) + np.log(_WEIGHTS[:, None]) + shape * np.log(shape) - gammaln(shape)
    weight = softmax(constant[:, which] - (shape + observed) * np.log(shape + expected), axis=0)
    return np.log((weight * (shape + observed) / (shape + expected)).sum(axis=0))


_TABLE = np.exp(np.arange(-_TABLE_REACH, _TABLE_REACH + 2 * _TABLE_STEP, _TABLE_STEP))
_WITH_NO_CASE = _mixed_gammas(np.zeros(len(_TABLE), dtype=int), _TABLE).astype(np.float32)
