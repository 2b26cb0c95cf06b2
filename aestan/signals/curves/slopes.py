"""What continuous covariates do to each event's curve: they move it, and take some of its information.

Both come from two logistic regressions an event, with an intercept for each stratum: one with a slope for each
covariate, and one without.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit, logit

from aestan.arrays import Floats, Ints
from aestan.data.cohort.cohort import Cohort
from aestan.errors import InputError
from aestan.progress import progress
from aestan.signals.curves.curves import CENTRING_PRECISION, LogLikelihood

# Reports are merged within this many SDs, at their mean, so the error is of second order.
_RESOLUTION = 0.25
_SLOPE_PRECISION = 1 / 2.5**2
_BLOCK_VALUES = 200_000
_TOLERANCE = 0.01


@dataclass(frozen=True)
class Slopes:
    """For each event, the ``shift`` of its log ROR, and the share of its ``information`` that is left."""

    shift: Floats
    information: Floats

    @classmethod
    def of(cls, cohort: Cohort) -> Self:
        cells, counts = merged_cells(cohort, _RESOLUTION)
        adjusted, left = _regress(cells, counts, list(cohort.continuous))
        plain, whole = _regress(*merged_cells(cohort, np.inf), [])
        return cls(adjusted - plain, np.clip((left + 1e-9) / (whole + 1e-9), 1e-3, 1))

    def applied_to(self, likelihood: LogLikelihood) -> LogLikelihood:
        def adjusted(events: Ints, log_ror: Floats) -> Floats:
            return self.information[events, None] * likelihood(events, log_ror - self.shift[events, None])

        return adjusted


def merged_cells(cohort: Cohort, resolution: float) -> tuple[pd.DataFrame, Any]:
    """Standardise the continuous covariates, and merge the cells that lie within ``resolution`` of each other."""
    cells, counts = cohort.cells, cohort.counts
    if not cohort.continuous:
        return cells, counts
    names, reports = list(cohort.continuous), cells["reports"].to_numpy(float)
    centred = cells[names].to_numpy(float) - np.average(cells[names], axis=0, weights=reports)
    sd = np.sqrt(np.average(centred**2, axis=0, weights=reports))
    scores = centred / np.where(sd > 0, sd, 1)
    keys = np.column_stack([cells["target"], cells["stratum"], np.round(scores / resolution) + 0.0])
    _, first, merged_into = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    pool = sparse.csr_array((np.ones(len(cells)), (np.arange(len(cells)), merged_into)))
    merged = cells.iloc[first].assign(reports=reports @ pool)
    merged[names] = pool.T @ (scores * reports[:, None]) / merged[["reports"]].to_numpy()
    return merged, sparse.csr_array(counts @ pool)


def _regress(cells: pd.DataFrame, counts: Any, covariates: list[str]) -> tuple[Floats, Floats]:
    """Return each event's log ROR, and the information on it that the data leave after the other coefficients."""
    design, reports = cells[["target", *covariates]].to_numpy(float), cells["reports"].to_numpy(float)
    stratum = pd.factorize(cells["stratum"])[0]
    step, fits = max(1, _BLOCK_VALUES // len(cells)), []
    with progress("Adjusting for the covariates", counts.shape[0]) as advance:
        for first in range(0, counts.shape[0], step):
            fits.append(_newton(design, stratum, reports, counts[first : first + step].toarray().T))
            advance(step)
    log_ror, information = np.concatenate(fits, axis=1)
    return log_ror, information


def _newton(design: Floats, stratum: Ints, reports: Floats, counts: Floats) -> Floats:
    """Newton's method on a block of events, with the intercepts eliminated: their Hessian is diagonal."""
    size, where = design.shape[1], (stratum, np.arange(len(stratum)))
    pool, *pools = (sparse.csr_array((x, where)) for x in (np.ones(len(stratum)), *design.T))
    products = np.einsum("cp,cq->cpq", design, design).reshape(len(design), -1)
    precision = np.array([CENTRING_PRECISION] + [_SLOPE_PRECISION] * (size - 1))
    totals, sizes = pool @ counts, (pool @ reports)[:, None]
    # Given a total of none or all, a stratum says nothing.
    used = ((totals > 0) & (totals < sizes))[stratum]
    counts, trials = counts * used, reports[:, None] * used
    intercepts, slopes = logit((totals + 0.01) / (sizes + 0.02)), np.zeros((size, counts.shape[1]))
    for _ in range(200):
        chance = expit(intercepts[stratum] + design @ slopes)
        expected = trials * chance
        residual, weight = counts - expected, expected * (1 - chance)
        own, score = pool @ weight + 1e-12, pool @ residual
        means = np.array([each @ weight for each in pools]) / own
        hessian = (weight.T @ products).reshape(-1, size, size) - np.einsum(
            "pse,qse->epq", means * own, means
        )
        gradient = design.T @ residual - (means * score).sum(axis=1) - precision[:, None] * slopes
        covariance = np.linalg.inv(hessian + np.diag(precision))
        step = np.einsum("epq,qe->pe", covariance, gradient)
        intercept_step = score / own - np.einsum("pse,pe->se", means, step)
        # Steps of over 2 logits can cycle.
        change = np.abs(np.vstack([step, intercept_step])).max(axis=0)
        pace = 2 / np.maximum(change, 2)
        slopes += pace * step
        intercepts += pace * intercept_step
        if np.abs(step).max() < _TOLERANCE and (score * intercept_step).sum(axis=0).max() < _TOLERANCE:
            return np.array([slopes[0], np.maximum(1 / covariance[:, 0, 0] - CENTRING_PRECISION, 0)])
    raise InputError("The continuous covariates cannot be adjusted for. Band them, or leave one out.")
