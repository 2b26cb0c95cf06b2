"""The regression curve: a logistic regression for each event, its other coefficients integrated out."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from aestan.arrays import Floats, Ints
from aestan.errors import InputError
from aestan.signals.curves.conditional import comparator_odds

_BLOCK_VALUES = 60_000
_TOLERANCE = 2e-3


@dataclass(frozen=True)
class RegressionLikelihood:
    """Laplace's approximation over the columns of ``design``.

    Attributes
    ----------
    counts : events x cells
    reports, target : one value a cell
    design : cells x coefficients
        Its first column is the intercept.
    precision : one value a coefficient
        Of its normal prior.
    """

    counts: sparse.csr_array
    reports: Floats
    target: Floats
    design: Floats
    precision: Floats

    def __call__(self, events: Ints, log_ror: Floats) -> Floats:
        nodes = log_ror.shape[1]
        step = max(1, _BLOCK_VALUES // max(len(self.reports), self.design.shape[1] ** 2))
        values = np.empty_like(log_ror)
        for start in range(0, len(events), step):
            block = slice(start, start + step)
            counts = self.counts[events[block]].toarray().T.astype(float, order="C")
            # Each node starts from its neighbour's solution, outward from the middle one.
            middle = nodes // 2
            solved: dict[int, Floats] = {}
            for node in sorted(range(nodes), key=lambda node: abs(node - middle)):
                here = log_ror[block, node]
                rough = self._rough_coefficients(counts, here)
                start_at = rough + solved.get(node + np.sign(middle - node), 0.0)
                best, values[block, node] = self._integrate(counts, here, start_at)
                solved[node] = best - rough
        return values

    @cached_property
    def _products(self) -> Floats:
        return np.einsum("cp,cq->pqc", self.design, self.design).reshape(-1, len(self.design))

    def _rough_coefficients(self, counts: Floats, log_ror: Floats) -> Floats:
        """Return the intercept that fits each total with the other coefficients at 0."""
        one, other = self.target @ self.reports, (1 - self.target) @ self.reports
        rough = np.zeros((self.design.shape[1], len(log_ror)))
        rough[0] = np.log(
            comparator_odds(np.exp(log_ror), one + 0.01, other + 0.01, counts.sum(axis=0) + 0.01)
        )
        return rough

    # An event that overflows never settles, and is refused below.
    @np.errstate(over="ignore", invalid="ignore")
    def _integrate(self, counts: Floats, log_ror: Floats, coefficients: Floats) -> tuple[Floats, Floats]:
        """Return the best coefficients and the log integral, for each event at one log ROR."""
        size, trials = self.design.shape[1], self.reports[:, None]
        values, active = np.empty(len(log_ror)), np.arange(len(log_ror))
        for iteration in range(500):
            here, seen = coefficients[:, active], counts[:, active]
            logit = self.design @ here + self.target[:, None] * log_ror[active]
            odds = np.exp(logit)
            expected = trials * odds / (1 + odds)
            hessian = (self._products @ (expected / (1 + odds))).reshape(size, size, -1)
            hessian[range(size), range(size)] += self.precision[:, None] + 1e-12
            gradient = self.design.T @ (seen - expected) - self.precision[:, None] * here
            step, log_determinant = _solve(hessian, gradient)
            fit = (seen * logit - trials * np.log1p(odds)).sum(axis=0) - self.precision @ here**2 / 2
            values[active] = fit + (gradient * step).sum(axis=0) / 2 - log_determinant / 2
            change = np.abs(self.design @ step).max(axis=0)
            # Steps of 3 logits are quick; steps of 1 cannot cycle.
            cap = 3 if iteration < 15 else 1
            coefficients[:, active] += step * (cap / np.maximum(change, cap))
            # Where a stratum is all but determined, rounding moves its intercept for ever at no gain.
            active = active[~((change < _TOLERANCE) | ((gradient * step).sum(axis=0) < 1e-12))]
            if not len(active):
                return coefficients, values
        raise InputError(
            "The covariates cannot be adjusted for. Either a continuous one has extreme values, such as a code "
            "of 999 for missing, or they are nearly collinear. Blank or band those values, or leave one out."
        )


def _solve(matrices: Floats, vectors: Floats) -> tuple[Floats, Floats]:
    """Solve positive-definite systems stacked on the last axis, and return their log determinants too.

    Gaussian elimination across the stack is several times faster than LAPACK on each tiny matrix.
    """
    size = len(vectors)
    rows = np.concatenate([matrices, vectors[:, None]], axis=1)
    for pivot in range(size - 1):
        factors = rows[pivot + 1 :, pivot] / rows[pivot, pivot]
        rows[pivot + 1 :, pivot + 1 :] -= factors[:, None] * rows[pivot, pivot + 1 :]
    diagonal, solution = rows[range(size), range(size)], rows[:, size]
    for pivot in reversed(range(size)):
        solution[pivot] /= diagonal[pivot]
        solution[:pivot] -= rows[:pivot, pivot] * solution[pivot]
    return solution, np.log(diagonal).sum(axis=0)
