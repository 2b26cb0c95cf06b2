"""Maximum likelihood, with smooths penalised by as much as their marginal likelihood, or their given df, asks."""

from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from aestan.arrays import Bools, Floats, Ints
from aestan.counts.families import TINY
from aestan.counts.formula.encoding import Label
from aestan.counts.solve.optimiser import Expansion, Optimiser, Penalty
from aestan.counts.solve.problem import Problem
from aestan.counts.solve.queries import REGRESSION
from aestan.engine import Diagnostics, make_idata, provenance
from aestan.errors import InputError
from aestan.progress import progress

if TYPE_CHECKING:
    import xarray as xr

_METHOD = "maximum likelihood (Stan's L-BFGS)"
_FIRST_SMOOTHING = 100.0
_SMOOTHING_ROUNDS = 30
_SETTLED_DF = 0.005
# Updates of the penalties between two fits, which go on until no smooth's df changes by more than this.
_PENALTY_STEPS, _STEADY_DF = 500, 1e-5
# From no penalty to speak of, to one that leaves a straight line (for each observation).
_LEAST_PENALTY, _MOST_PENALTY = 1e-4, 1e4
# For each observation; it keeps the information invertible at a boundary.
_LEAST_INFORMATION = 1e-9
# Log-likelihoods closer than these are the same maximum, and level enough to prefer the converged one.
_SAME_MAXIMUM, _LEVEL = 1e-7, 1e-5
_DIMS = {
    "coefficients": ["coefficient"],
    "root": ["coefficient", "direction"],
    "flat": ["coefficient", "flat_direction"],
    "effective": ["coefficient"],
    "smoothing": ["smooth"],
}
# A quantity is unbounded when a flat direction moves it by this much, as it moves a predictor by 1.
MOVED = 1e-3
# A coefficient, or a whole predictor, must move more, since it picks up the noise of every row.
_RUNS_OFF = 10 * MOVED


@dataclass(frozen=True)
class Maximum:
    """The estimates, and their uncertainty.

    Attributes
    ----------
    root : array of shape (coefficient, direction)
        ``root @ root.T`` is the covariance, given where the flat directions have ended.
    flat : array of shape (coefficient, direction)
        Changes, each moving some predictor by 1, that leave the likelihood as it is.
    effective : array
        Each coefficient's degrees of freedom: 1 unless it is penalised.
    smoothing : array
        The penalty on each smooth.
    """

    coefficients: Floats
    root: Floats
    flat: Floats
    effective: Floats
    smoothing: Floats
    log_likelihood: float

    def to_idata(self, labels: list[Label], seed: int) -> xr.DataTree:
        arrays = {name: value for name, value in asdict(self).items() if np.size(value)}
        coords = {"coefficient": [label.title for label in labels]}
        return make_idata({"maximum": arrays}, _DIMS, coords, provenance(seed, REGRESSION))


def unbounded_coefficients(problem: Problem, flat: Floats) -> Bools:
    """Mark the coefficients that the likelihood leaves free to grow."""
    return np.abs(flat).max(axis=1, initial=0) * np.abs(problem.design.X).max(axis=0) > _RUNS_OFF


def optimising_data(problem: Problem) -> dict[str, Any]:
    """Return Stan's data for one run of the optimiser, with coordinates whitened at the maximum."""
    maximum, optimiser = maximise(problem)[0], optimiser_for(problem)
    whitening: Any = np.linalg.solve(optimiser.to_coefficients, np.hstack([maximum.root, maximum.flat]))
    at: Any = np.linalg.solve(optimiser.to_coefficients, maximum.coefficients)
    return optimiser.data(at, whitening, smoothing_penalty(problem, maximum.smoothing), sent=False)


def optimiser_for(problem: Problem) -> Optimiser:
    penalised = np.array([label.kind == "smooth" for label in problem.labels])
    return Optimiser(problem.family, problem.design, problem.cells, penalised)


def smoothing_penalty(problem: Problem, smoothing: Floats | None = None) -> Penalty:
    precision = np.zeros(len(problem.labels))
    for number, group in enumerate(problem.penalised.values()):
        precision[group] = _FIRST_SMOOTHING if smoothing is None else smoothing[number]
    return Penalty(np.diag(np.sqrt(precision))[precision > 0], np.zeros((precision > 0).sum()))


def maximise(problem: Problem) -> tuple[Maximum, Diagnostics]:
    optimiser, groups = optimiser_for(problem), list(problem.penalised.values())
    smoothing, settled = np.full(len(groups), _FIRST_SMOOTHING), True
    with progress("Maximising the likelihood"):
        expansion = _best_of_starts(optimiser, smoothing_penalty(problem))
        if groups:
            expansion, smoothing, settled = _smooth(problem, optimiser, expansion, smoothing)
    root = optimiser.to_coefficients @ expansion.whitening[:, ~expansion.flat]
    flat = optimiser.to_coefficients @ (expansion.directions / expansion.largest_change)[:, expansion.flat]
    effective = 1 - (smoothing_penalty(problem, smoothing).root ** 2).sum(axis=0) * (root**2).sum(axis=1)
    problems = []
    if not expansion.converged:
        problems.append("The optimiser did not converge to a maximum. Try fewer terms or a simpler family.")
    if not settled:
        problems.append("The smoothness of the smooth terms did not settle.")
    coefficients = optimiser.to_coefficients @ expansion.point.at
    maximum = Maximum(coefficients, root, flat, effective, smoothing, float(expansion.point.log_likelihood))
    return maximum, Diagnostics(_METHOD, tuple(problems))


def _best_of_starts(optimiser: Optimiser, penalty: Penalty) -> Expansion:
    """Try further starts where the first may have ended at a local maximum or a boundary."""
    parameters = optimiser.family.parameters
    best = None
    for attempt in range(max(len(parameter.starts) for parameter in parameters)):
        expansion = optimiser.maximise(*_damped(optimiser, *optimiser.start(attempt), penalty), penalty)
        if expansion is not None and (best is None or _merit(expansion) > _merit(best) + _SAME_MAXIMUM):
            best = expansion
        if best is not None and best.converged and all(each.role != "shape" for each in parameters):
            moves = optimiser.to_coefficients @ (best.directions / best.largest_change)[:, best.flat]
            others = (optimiser.design.change(p, moves) for p in range(1, len(parameters)))
            if attempt or not any((np.abs(change) > _RUNS_OFF).any() for change in others):
                break
    if best is None:
        raise InputError(
            f"{optimiser.family.name} cannot be fitted to these counts: its parameters leave the range in which "
            "it can be computed. Check that any offset is a log, or try another family."
        )
    return best


def _merit(expansion: Expansion) -> float:
    """Prefer the converged one of two expansions that are level."""
    return expansion.objective + _LEVEL * expansion.converged


def _damped(optimiser: Optimiser, at: Floats, whitening: Floats, penalty: Penalty) -> tuple[Floats, Floats]:
    """Fold the penalty's curvature into a diagonal whitening."""
    extra = ((penalty.root @ optimiser.to_coefficients) ** 2).sum(axis=0)
    return at, np.diag((np.diag(whitening) ** -2 + extra) ** -0.5)


def _smooth(
    problem: Problem, optimiser: Optimiser, expansion: Expansion, smoothing: Floats
) -> tuple[Expansion, Floats, bool]:
    """Alternate between the coefficients and the penalties, until the degrees of freedom settle."""
    groups = list(problem.penalised.values())
    given = np.array([problem.given_df.get(label, np.nan) for label in problem.penalised])
    for _ in range(_SMOOTHING_ROUNDS):
        proposed, change = _best_smoothing(optimiser, expansion, groups, smoothing, given)
        if change < _SETTLED_DF:
            return expansion, smoothing, True
        penalty = smoothing_penalty(problem, proposed)
        refitted = optimiser.maximise(
            expansion.point.at, optimiser.expand(expansion.point, penalty).whitening, penalty
        )
        if refitted is None:
            break
        expansion, smoothing = refitted, proposed
    return expansion, smoothing, False


def _best_smoothing(
    optimiser: Optimiser, expansion: Expansion, groups: list[Ints], smoothing: Floats, given: Floats
) -> tuple[Floats, float]:
    """Return the best penalties for the likelihood's quadratic form, and the largest change in df.

    The update is Wood and Fasiolo's generalised Fellner-Schall step or, where the df are ``given``, a step
    towards them.
    """
    sizes, directions = np.linalg.eigh(expansion.point.information)
    point = replace(
        expansion.point,
        information=directions * np.maximum(sizes, _LEAST_INFORMATION * optimiser.n) @ directions.T,
    )
    score_at_zero = point.information @ point.at + point.score
    rows = [optimiser.to_coefficients[group] for group in groups]
    history = []
    for _ in range(_PENALTY_STEPS):
        penalty = sum(weight * row.T @ row for weight, row in zip(smoothing, rows, strict=True))
        covariance = np.linalg.inv(point.information + penalty)
        shrunk = np.array([np.sum(row @ covariance * row) for row in rows])
        history.append(np.array([len(row) for row in rows]) - smoothing * shrunk)
        if len(history) > 1 and np.abs(history[-1] - history[-2]).max() < _STEADY_DF:
            break
        roughness = np.array([np.sum((row @ covariance @ score_at_zero) ** 2) for row in rows])
        step = np.where(np.isnan(given), 1 / (roughness + TINY), smoothing / given)
        smoothing = np.clip(history[-1] * step, _LEAST_PENALTY, _MOST_PENALTY * optimiser.n)
    return smoothing, float(np.abs(history[-1] - history[0]).max())
