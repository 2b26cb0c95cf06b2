"""Driving Stan's optimiser to a maximum, and judging the place where it stops."""

from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
from scipy.linalg import block_diag, solve_triangular
from scipy.special import logit, logsumexp

from aestan.arrays import Bools, Floats
from aestan.counts.families import CountFamily, Parameter, Zero
from aestan.counts.formula.matrices import CountCells, Design
from aestan.counts.solve.queries import REGRESSION, regression_data
from aestan.engine import optimize
from aestan.errors import StanError

# Runs of L-BFGS, each whitened by the curvature where the last one stopped.
_ROUNDS = 8
# With less to gain than this, one Newton step ends within rounding of the maximum.
_SMALL_GAIN = 1e-5
# At a maximum, the squared change that a Newton step makes in any predictor is under twice this.
_SHORT_STEP = 1e-3
_NO_GAIN = 1e-9
# A direction is flat when no predictor's standard error along it is below about 300.
_FLAT = 1e-5
# Curvatures come from finite differences. Their noise, as measured, is within these shares of the
# log-likelihood, of its terms' sizes, and of the sizes of the terms that a direction moves.
_NOISE_OF_TOTAL, _NOISE_OF_TERMS, _NOISE_OF_MOVED = 2e-12, 1e-14, 1e-9
_ILL_CONDITIONED = 1e4
# First guesses, which only scale the first steps: one count's information about a dispersion or shape, its
# information about the mu of LG or ZIPF, and a dispersion typical of adverse-event counts.
_SHAPE_INFORMATION, _SERIES_INFORMATION, _TYPICAL_SIGMA = 0.15, 0.5, 1 / 3


def optimiser_options(rough: bool) -> dict[str, Any]:
    """Return the settings of L-BFGS for a first run, or for one that starts near the maximum."""
    return {
        "history_size": 30,
        "tol_rel_obj": 1e3,
        "tol_rel_grad": 1e-3,
        "tol_grad": 1e-3 if rough else 1e-6,
        "init_alpha": 0.01 if rough else 0.5,
        "iter": 300,
    }


@dataclass(frozen=True)
class Penalty:
    """Half the squared length of ``root @ coefficients - mean``, taken from the log-likelihood."""

    root: Floats
    mean: Floats


@dataclass(frozen=True)
class Point:
    """A place in the optimiser's unit coordinates, with the likelihood's derivatives there."""

    at: Floats
    log_likelihood: float
    score: Floats
    information: Floats


@dataclass(frozen=True)
class Expansion:
    """The second-order expansion of the penalised log-likelihood at a point, along its principal axes.

    ``largest_change`` is the most that any linear predictor moves in a unit step along each direction.
    """

    point: Point
    objective: float
    curvatures: Floats
    directions: Floats
    slopes: Floats
    largest_change: Floats
    least_curvature: Floats

    @property
    def flat(self) -> Bools:
        return np.abs(self.curvatures) < self.least_curvature

    @property
    def converged(self) -> bool:
        curvatures = np.maximum(self.curvatures, self.least_curvature)
        # On the way to a boundary the gain is small too, but the Newton step stays long.
        near = self.slopes**2 / 2 < curvatures * np.minimum(
            _SMALL_GAIN, _SHORT_STEP * curvatures / self.largest_change**2
        )
        level = np.abs(self.slopes) * self.largest_change < self.least_curvature
        return bool(np.where(self.flat, level, near & (self.curvatures > 0)).all())

    @property
    def whitening(self) -> Floats:
        return self.directions / np.sqrt(np.maximum(np.abs(self.curvatures), self.least_curvature))

    def after_newton_step(self) -> Expansion:
        """Return the expansion one Newton step on."""
        curved, point = ~self.flat, self.point
        lengths = self.slopes[curved] / self.curvatures[curved]
        move = self.directions[:, curved] @ lengths
        score = point.score - point.information @ move
        gain = float(move @ (point.score + score)) / 2
        moved = Point(point.at + move, point.log_likelihood + gain, score, point.information)
        objective = self.objective + float(lengths @ self.slopes[curved]) / 2
        return replace(self, point=moved, objective=objective, slopes=np.where(curved, 0, self.slopes))


class Optimiser:
    """Works in unit coordinates, in which each predictor's columns are orthonormal over the rows.

    ``penalised`` marks the columns of smooths, which a penalty keeps apart even where the rows do not.
    """

    def __init__(self, family: CountFamily, design: Design, cells: CountCells, penalised: Bools) -> None:
        self.family, self.design, self.cells = family, design, cells
        self.weight = cells.pattern_weight
        self.n = self.weight.sum()
        scaled = design.X * np.sqrt(self.weight / self.n)[:, None]
        roots = [
            np.linalg.qr(np.vstack([scaled[:, block], np.diag(penalised[block])[penalised[block]]]), mode="r")
            for block in design.blocks
            if block.stop > block.start
        ]
        root = block_diag(*roots)
        self.to_coefficients: Floats = solve_triangular(root, np.eye(len(root)))
        # Raw columns are mostly small integers, and quick to send; nearly collinear ones must go orthogonal.
        if np.linalg.cond(root / np.linalg.norm(root, axis=0)) < _ILL_CONDITIONED:
            self.sent, self.to_sent, self.from_sent = design, self.to_coefficients, np.eye(len(root))
        else:
            self.sent = replace(design, X=design.X @ self.to_coefficients)
            self.to_sent, self.from_sent = np.eye(len(root)), self.to_coefficients

    def start(self, attempt: int = 0) -> tuple[Floats, Floats]:
        """Return constant predictors that suit the counts, and a first guess at the whitening."""
        at, units = [], []
        for p, (parameter, block) in enumerate(zip(self.family.parameters, self.design.blocks, strict=True)):
            level, information = self._guess(parameter, self.design.offsets[p], attempt)
            at.append(
                level * (self.weight / self.n @ self.design.X[:, block]) @ self.to_coefficients[block, block]
            )
            units.append(np.full(self.design.widths[p], (self.n * information) ** -0.5))
        return np.concatenate(at), np.diag(np.concatenate(units))

    def _guess(self, parameter: Parameter, offset: Floats, attempt: int) -> tuple[float, float]:
        """Return a predictor's level, less its offset, and one observation's information about it."""
        cells, shift = self.cells, self.weight @ offset / self.n
        if parameter.role == "zero":
            share = cells.weight[cells.y == 0].sum() / self.n
            share *= 0.5 / (1 + attempt) if self.family.zero == Zero.INFLATED else 1
            return logit(share) - shift, share * (1 - share)
        if parameter.role != "location":
            return parameter.starts[attempt % len(parameter.starts)] - shift, _SHAPE_INFORMATION
        if self.family.base.least:
            return -shift, _SERIES_INFORMATION
        mean = cells.weight @ cells.y / self.n
        level = np.log(mean * self.n) - logsumexp(offset, b=self.weight)
        return level, mean / (1 + _TYPICAL_SIGMA * mean) if self.family.base.mixes_poisson else mean

    def data(self, at: Floats, whitening: Floats, penalty: Penalty, sent: bool = True) -> dict[str, Any]:
        """Return Stan's data. With ``sent`` false, its coefficients are always the model's own."""
        design, to_stan = (self.sent, self.to_sent) if sent else (self.design, self.to_coefficients)
        return regression_data(
            self.family,
            design,
            self.cells,
            optimising=1,
            F=len(at),
            start=to_stan @ at,
            whitening=to_stan @ whitening,
            M=len(penalty.mean),
            prior_root=penalty.root @ self.from_sent if sent else penalty.root,
            prior_mean=penalty.mean,
        )

    def maximise(self, at: Floats, whitening: Floats, penalty: Penalty) -> Expansion | None:
        """Optimise, whitening afresh each time Stan stops short. None if no point could be evaluated."""
        best = None
        for attempt in range(_ROUNDS):
            point = self._optimise(at, whitening, penalty, rough=attempt == 0)
            if point is None:
                break
            expansion = self.expand(point, penalty)
            if expansion.converged and (attempt or not expansion.flat.any()):
                return expansion.after_newton_step()
            stuck = best is not None and expansion.objective < best.objective + _NO_GAIN
            best, at, whitening = expansion, point.at, expansion.whitening
            if stuck:
                break
        return best

    def _optimise(self, at: Floats, whitening: Floats, penalty: Penalty, rough: bool) -> Point | None:
        try:
            found = optimize(REGRESSION, self.data(at, whitening, penalty), **optimiser_options(rough)).values
        except StanError as failure:
            if "Initialization" not in str(failure):
                raise
            return None
        if not all(np.isfinite(found.get(name, np.nan)).all() for name in ("log_likelihood", "information")):
            return None
        return Point(
            at + whitening @ found["theta"],
            float(found["log_likelihood"]),
            self.to_sent.T @ found["score"],
            self.to_sent.T @ found["information"] @ self.to_sent,
        )

    def expand(self, point: Point, penalty: Penalty) -> Expansion:
        root = penalty.root @ self.to_coefficients
        excess = root @ point.at - penalty.mean
        curvatures, directions = np.linalg.eigh(point.information + root.T @ root)
        largest_change, least_curvature = self._resolution(directions, point.log_likelihood)
        return Expansion(
            point,
            float(point.log_likelihood - excess @ excess / 2),
            curvatures,
            directions,
            directions.T @ (point.score - root.T @ excess),
            largest_change,
            least_curvature,
        )

    def _resolution(self, directions: Floats, log_likelihood: float) -> tuple[Floats, Floats]:
        """Return each direction's largest_change, and the curvature below which it cannot be told from flat.

        Rounding grows with the counts and weights of the rows that a direction moves.
        """
        moves, cells = self.to_coefficients @ directions, self.cells
        squares = reduce(
            np.maximum, (self.design.change(p, moves) ** 2 for p in range(len(self.design.widths)))
        )
        sizes = np.bincount(cells.pattern, cells.weight * (1 + cells.y * np.log1p(cells.y)))
        largest = squares.max(axis=0)
        unseen = _FLAT + _NOISE_OF_TOTAL * abs(log_likelihood) + _NOISE_OF_TERMS * np.linalg.norm(sizes)
        return np.sqrt(largest), unseen * largest + _NOISE_OF_MOVED * np.sqrt(sizes**2 @ squares**2)
