"""Maximum likelihood, with smooths penalised by as much as their marginal likelihood asks."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from aestan.arrays import Bools, Floats, Ints
from aestan.counts.encoding import Label
from aestan.counts.problem import Problem
from aestan.counts.program import PROGRAM
from aestan.counts.search import Penalty, Search, Summit
from aestan.engine import Diagnostics, make_idata, provenance
from aestan.errors import InputError

if TYPE_CHECKING:
    import xarray as xr

_METHOD = "maximum likelihood (Stan's L-BFGS)"
_FIRST_SMOOTHING = 100.0
_SMOOTHING_ROUNDS = 30
_SETTLED_DF = 0.005
_DIMS = {
    "coefficients": ["coefficient"],
    "root": ["coefficient", "direction"],
    "flat": ["coefficient", "flat_direction"],
    "effective": ["coefficient"],
    "smoothing": ["smooth"],
}
# A quantity is unbounded when a flat direction moves it by this much, as it moves a predictor by 1.
MOVED = 1e-3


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
        return make_idata({"maximum": arrays}, _DIMS, coords, provenance(seed, PROGRAM))


def unbounded_coefficients(problem: Problem, flat: Floats) -> Bools:
    """Mark the coefficients that the likelihood leaves free to grow."""
    return np.abs(flat).max(axis=1, initial=0) * np.abs(problem.design.X).max(axis=0) > 10 * MOVED


def optimising_data(problem: Problem) -> dict[str, Any]:
    """Return Stan's data for one run of the optimiser, with coordinates whitened at the maximum."""
    maximum, search = maximise(problem)[0], search_for(problem)
    whitening: Any = np.linalg.solve(search.to_coefficients, np.hstack([maximum.root, maximum.flat]))
    at: Any = np.linalg.solve(search.to_coefficients, maximum.coefficients)
    return search.data(at, whitening, smoothing_penalty(problem, maximum.smoothing), sent=False)


def search_for(problem: Problem) -> Search:
    ridged = np.array([label.kind == "smooth" for label in problem.labels])
    return Search(problem.family, problem.design, problem.cells, ridged)


def smoothing_penalty(problem: Problem, smoothing: Floats | None = None) -> Penalty:
    precision = np.zeros(len(problem.labels))
    for number, group in enumerate(problem.penalised.values()):
        precision[group] = _FIRST_SMOOTHING if smoothing is None else smoothing[number]
    return Penalty(np.diag(np.sqrt(precision))[precision > 0], np.zeros((precision > 0).sum()))


def maximise(problem: Problem) -> tuple[Maximum, Diagnostics]:
    search, groups = search_for(problem), list(problem.penalised.values())
    summit = _best_summit(search, smoothing_penalty(problem))
    smoothing, settled = np.full(len(groups), _FIRST_SMOOTHING), True
    if groups:
        summit, smoothing, settled = _smooth(problem, search, summit, smoothing)
    root = search.to_coefficients @ summit.whitening[:, ~summit.flat]
    flat = search.to_coefficients @ (summit.directions / summit.reach)[:, summit.flat]
    effective = 1 - (smoothing_penalty(problem, smoothing).root ** 2).sum(axis=0) * (root**2).sum(axis=1)
    problems = []
    if not summit.converged:
        problems.append("The optimiser did not converge to a maximum. Try fewer terms or a simpler family.")
    if not settled:
        problems.append("The smoothness of the smooth terms did not settle.")
    coefficients = search.to_coefficients @ summit.point.at
    maximum = Maximum(coefficients, root, flat, effective, smoothing, float(summit.point.log_likelihood))
    return maximum, Diagnostics(_METHOD, tuple(problems))


def _best_summit(search: Search, penalty: Penalty) -> Summit:
    """Climb from further starts where the first may have ended on a lesser peak or a plateau."""
    parameters = search.family.parameters
    best = None
    for attempt in range(max(len(parameter.starts) for parameter in parameters)):
        summit = search.climb(*_damped(search, *search.start(attempt), penalty), penalty)
        if summit is not None and (best is None or _merit(summit) > _merit(best) + 1e-7):
            best = summit
        if best is not None and best.converged and all(each.role != "shape" for each in parameters):
            moves = search.to_coefficients @ (best.directions / best.reach)[:, best.flat]
            others = (search.design.change(p, moves) for p in range(1, len(parameters)))
            if attempt or not any((np.abs(change) > 10 * MOVED).any() for change in others):
                break
    if best is None:
        raise InputError(
            f"{search.family.name} cannot be fitted to these counts: its parameters leave the range in which "
            "it can be computed. Check that any offset is a log, or try another family."
        )
    return best


def _merit(summit: Summit) -> float:
    """Prefer the converged one of two summits that are level."""
    return summit.objective + 1e-5 * summit.converged


def _damped(search: Search, at: Floats, whitening: Floats, penalty: Penalty) -> tuple[Floats, Floats]:
    """Fold the penalty's curvature into a diagonal whitening."""
    extra = ((penalty.root @ search.to_coefficients) ** 2).sum(axis=0)
    return at, np.diag((np.diag(whitening) ** -2 + extra) ** -0.5)


def _smooth(
    problem: Problem, search: Search, summit: Summit, smoothing: Floats
) -> tuple[Summit, Floats, bool]:
    """Alternate between the coefficients and the penalties, until the degrees of freedom settle."""
    groups = list(problem.penalised.values())
    for _ in range(_SMOOTHING_ROUNDS):
        proposed, change = _best_smoothing(search, summit, groups, smoothing)
        if change < _SETTLED_DF:
            return summit, smoothing, True
        penalty = smoothing_penalty(problem, proposed)
        climbed = search.climb(summit.point.at, search.survey(summit.point, penalty).whitening, penalty)
        if climbed is None:
            break
        summit, smoothing = climbed, proposed
    return summit, smoothing, False


def _best_smoothing(
    search: Search, summit: Summit, groups: list[Ints], smoothing: Floats
) -> tuple[Floats, float]:
    """Return the best penalties for the likelihood's quadratic form, and the largest change in df.

    The update is Wood and Fasiolo's generalised Fellner-Schall step.
    """
    sizes, directions = np.linalg.eigh(summit.point.information)
    point = replace(summit.point, information=directions * np.maximum(sizes, 1e-9 * search.n) @ directions.T)
    pull = point.information @ point.at + point.score
    rows = [search.to_coefficients[group] for group in groups]
    history = []
    for _ in range(500):
        penalty = sum(weight * row.T @ row for weight, row in zip(smoothing, rows, strict=True))
        covariance = np.linalg.inv(point.information + penalty)
        shrunk = np.array([np.sum(row @ covariance * row) for row in rows])
        history.append(np.array([len(row) for row in rows]) - smoothing * shrunk)
        if len(history) > 1 and np.abs(history[-1] - history[-2]).max() < 1e-5:
            break
        roughness = np.array([np.sum((row @ covariance @ pull) ** 2) for row in rows])
        smoothing = np.clip(history[-1] / (roughness + 1e-300), 1e-4, 1e4 * search.n)
    return smoothing, float(np.abs(history[-1] - history[0]).max())
