"""A normal approximation to the posterior, from which NUTS gets well-shaped coordinates.

The approximation decides only how fast the sampler runs: the Stan program's density is exact for any.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu
from scipy.special import softmax

from aestan.arrays import Floats
from aestan.counts.families import Zero
from aestan.counts.formula.encoding import Label
from aestan.counts.formula.matrices import CountCells
from aestan.counts.observations import distinct_rows
from aestan.counts.solve.optimiser import Optimiser, Penalty
from aestan.counts.solve.priors import SCALE_SD, fixed_prior
from aestan.counts.solve.problem import Problem
from aestan.counts.solve.queries import Query, ask, regression_data
from aestan.errors import InputError

_NEWTON_STEPS = 8
_LOG_SCALES = np.linspace(-8, 2, 250)


def sampling_data(problem: Problem, held: dict[Label, float]) -> dict[str, Any]:
    """Return the program's data for NUTS. ``held`` gives the log scales that are not estimated."""
    if not len(problem.fixed):
        raise InputError("The model needs at least one fixed coefficient, such as an intercept.")
    design, prior = problem.design, fixed_prior(problem)
    widths = tuple(int(((problem.fixed >= b.start) & (problem.fixed < b.stop)).sum()) for b in design.blocks)
    fixed_part = replace(design, X=design.X[:, problem.fixed], widths=widths, random=())
    optimiser = Optimiser(problem.family, fixed_part, problem.cells, np.zeros(len(problem.fixed), bool))
    expansion = optimiser.maximise(*optimiser.start(), prior)
    at, whitening = optimiser.start() if expansion is None else (expansion.point.at, expansion.whitening)
    settings = {"start": optimiser.to_coefficients @ at, "whitening": optimiser.to_coefficients @ whitening}
    if problem.penalised:
        settings = _with_penalised_terms(problem, optimiser.to_coefficients, at, prior, held)
    position = np.argsort(problem.fixed_first) + 1
    return regression_data(
        problem.family,
        design,
        problem.cells,
        F=len(at),
        M=len(at),
        prior_root=prior.root,
        prior_mean=prior.mean,
        scale_prior=SCALE_SD,
        column_coefficient=position[: design.X.shape[1]],
        random_coefficient=[position[index] for _, index in design.random],
        **settings,
        **_kernel_data(problem),
    )


def _kernel_data(problem: Problem) -> dict[str, Any]:
    """Return the counts that ``nbi_kernel`` pools by their sigma, for the families that it serves."""
    if problem.family.base.name != "NBI" or problem.family.zero == Zero.INFLATED:
        return {}
    _, sigma = distinct_rows(problem.patterns[problem.encoder.formulas["sigma"].columns])
    _, first_pattern = np.unique(sigma, return_index=True)
    cells = problem.cells
    pooled, _ = CountCells.collapse(first_pattern[sigma][cells.pattern], cells.y, cells.weight)
    used = pooled.y >= 2
    return {
        "S": used.sum(),
        "pooled_y": pooled.y[used],
        "pooled_weight": pooled.weight[used],
        "pooled_pattern": pooled.pattern[used] + 1,
    }


def _with_penalised_terms(
    problem: Problem, unit: Floats, at: Floats, prior: Penalty, held: dict[Label, float]
) -> dict[str, Any]:
    """Take damped Newton steps on all coefficients, updating each term's scale between them."""
    scale_of = np.repeat(np.arange(len(problem.penalised)), [len(g) for g in problem.penalised.values()])
    order, stacked = problem.fixed_first, _stacked_design(problem)
    dense, wide = stacked[:, problem.fixed].toarray() @ unit, stacked[:, order[len(at) :]]
    prior_root = prior.root @ unit
    effects, log_scale = np.zeros(len(scale_of)), np.full(len(problem.penalised), -1.0)
    spread, signs = np.zeros(len(scale_of)), np.random.default_rng(0).choice([-1, 1], len(scale_of))
    given = np.array([held.get(label, np.nan) for label in problem.penalised])
    estimated = np.isnan(given)
    log_scale = np.where(estimated, log_scale, given)
    for _ in range(_NEWTON_STEPS):
        shrink = np.exp(-2 * log_scale)[scale_of]
        # Averaging over the effects' uncertainty keeps them from soaking up the dispersion.
        either_side = [np.r_[unit @ at, effects + sign * spread] for sign in (1, -1)]
        score, curvature = _derivatives(problem, np.array(either_side)[:, np.argsort(order)])
        own = sparse.csc_array(wide.T @ curvature @ wide)
        solve = splu(own + sparse.diags_array(shrink, format="csc"), "MMD_AT_PLUS_A").solve
        cross, effect_score = wide.T @ (curvature @ dense), wide.T @ score - shrink * effects
        coupling = solve(cross)
        marginal = dense.T @ (curvature @ dense) + prior_root.T @ prior_root - cross.T @ coupling
        slope = dense.T @ score - prior_root.T @ (prior_root @ at - prior.mean) - coupling.T @ effect_score
        sizes, directions = np.linalg.eigh(marginal)
        whitening = directions / np.sqrt(np.abs(sizes))
        move = whitening @ (whitening.T @ slope)
        effects += np.clip(solve(effect_score) - coupling @ move, -1, 1)
        at = at + move / max(1, np.abs(dense @ move).max())
        precision = np.maximum(own.diagonal(), 0)
        score_at_zero = effects * (precision + shrink)
        log_scale, log_scale_unit = np.transpose(
            [
                _scale_posterior(score_at_zero[scale_of == g], precision[scale_of == g])
                for g in range(len(log_scale))
            ]
        )
        log_scale, log_scale_unit = np.where(estimated, log_scale, given), estimated * log_scale_unit
        spread = signs / np.sqrt(precision + np.exp(-2 * log_scale)[scale_of])
    return {
        "Q": len(scale_of),
        "G": len(log_scale),
        "scale_of": scale_of + 1,
        "start": unit @ at,
        "whitening": unit @ whitening,
        "log_scale_start": log_scale,
        "log_scale_unit": log_scale_unit,
        "precision": precision,
        "score_at_zero": score_at_zero,
        "cross_information": (precision + shrink)[:, None] * coupling @ whitening,
    }


def _stacked_design(problem: Problem) -> Any:
    """Return the sparse design of all predictors, one below the other."""
    design, patterns = problem.design, len(problem.design)
    stacked = sparse.csc_array(sparse.block_diag([sparse.coo_array(design.X[:, b]) for b in design.blocks]))
    stacked.resize((stacked.shape[0], len(problem.labels)))
    for p, index in design.random:
        rows = p * patterns + np.arange(patterns)
        stacked += sparse.csc_array((np.ones(patterns), (rows, index)), shape=stacked.shape)
    return stacked


def _derivatives(problem: Problem, coefficients: Floats) -> tuple[Floats, Any]:
    """Return the stacked predictors' score and information, averaged over rows of coefficients.

    The information is made positive in the predictors that have penalised terms.
    """
    found = ask(Query.DERIVATIVES, problem.family, problem.design, coefficients, problem.cells).mean(axis=0)
    count = len(problem.design.widths)
    information = found[:, 1 + count :].reshape(-1, count, count)
    penalised = sorted({problem.family.names.index(label.parameter) for label in problem.penalised})
    own = np.ix_(range(len(found)), penalised, penalised)
    sizes, directions = np.linalg.eigh(information[own])
    information[own] = directions * np.maximum(sizes, 0)[:, None, :] @ directions.transpose(0, 2, 1)
    blocks = [[sparse.diags_array(information[:, p, q]) for q in range(count)] for p in range(count)]
    return found[:, 1 : 1 + count].T.ravel(), sparse.block_array(blocks, format="csr")


def _scale_posterior(score_at_zero: Floats, precision: Floats) -> tuple[float, float]:
    """Return the mean and SD of one term's log scale, were its effects' likelihoods independent normals."""
    density = [
        np.sum(score_at_zero**2 / (precision + shrink) - np.log1p(precision / shrink)) / 2
        for shrink in np.exp(-2 * _LOG_SCALES)
    ]
    chance = softmax(density + _LOG_SCALES - np.exp(2 * _LOG_SCALES) / (2 * SCALE_SD**2))
    mean = chance @ _LOG_SCALES
    return mean, np.sqrt(chance @ (_LOG_SCALES - mean) ** 2 + 0.5 / len(score_at_zero))
