"""Zeros that follow mu's terms, which under a hurdle cannot explain them."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import chdtrc, expit

from aestan.arrays import Floats
from aestan.counts.families import Zero
from aestan.counts.formula import Formula, parse_formula, special_of
from aestan.counts.observations import Observations
from aestan.counts.problem import Problem

if TYPE_CHECKING:
    from aestan.counts.model import CountModel

# With fewer zeros, or fewer other counts, the score statistic is far from chi-square.
_ENOUGH_TO_TEST = 10
_LEVEL = 0.01
# An offset has no natural coefficient on the logit scale, and merged levels belong to mu.
_IN_NU = {"offset": "I", "pcat": "C"}


def settle_zeros(model: CountModel, rows: Observations) -> tuple[CountModel, Observations]:
    """Give the default model's nu the terms of mu if the zeros follow them, and note that with the rows."""
    if not (model.may_extend_nu and model.family == "ZANBI" and model.formulas["nu"].terms == ((),)):
        return model, rows
    if not _testable(rows):
        return model, rows
    share = np.average(rows.y == 0, weights=rows.weight)
    evidence = _score_test(model.without("random").problem(rows), float(share))
    if evidence is None:
        return model, rows
    note = f"The share of zeros varies with the terms of mu ({evidence}), so nu was given them too."
    extended = model.with_formulas(model.formulas | {"nu": _for_nu(model.formulas["mu"])})
    return extended, replace(rows, notes=(*rows.notes, note))


def hurdle_cautions(problem: Problem, coefficients: Floats) -> list[str]:
    """Say so if the fitted formula for zero's probability lacks terms that the zeros follow."""
    if problem.family.zero != Zero.ADJUSTED or not _testable(problem.observations):
        return []
    evidence = _score_test(problem, expit(problem.design.predictors(coefficients)[-1]))
    if evidence is None:
        return []
    zero = problem.family.names[-1]
    return [
        f"The share of zeros varies with terms of mu that the formula for {zero} lacks ({evidence}). "
        f"In {problem.family.name} only {zero} explains zeros, so expected counts and their ratios may be far "
        f"off. Give {zero} those terms, or use a family such as NBI."
    ]


def _testable(rows: Observations) -> bool:
    return bool(min(rows.weight @ (rows.y == 0), rows.weight @ (rows.y > 0)) >= _ENOUGH_TO_TEST)


def _score_test(problem: Problem, chance: Floats | float) -> str | None:
    """Test adding mu's fixed columns and offset to zero's fitted ``chance``. Return the evidence, if any."""
    cells, design, weight = problem.cells, problem.design, problem.weight
    chance = np.clip(chance, 1e-12, 1 - 1e-12)
    spread = np.sqrt(weight * chance * (1 - chance))
    residual = (np.bincount(cells.pattern, cells.weight * (cells.y == 0)) - weight * chance) / spread

    def explained(columns: Floats) -> tuple[float, int]:
        scaled = columns * spread[:, None]
        scaled /= np.linalg.norm(scaled, axis=0).clip(min=1e-300)
        slopes, _, rank, _ = np.linalg.lstsq(scaled, residual)
        return float(np.sum((scaled @ slopes) ** 2)), int(rank)

    own = design.X[:, design.blocks[-1]]
    of_mu = design.X[:, problem.fixed[problem.fixed < design.widths[0]]]
    statistic, df = np.subtract(explained(np.column_stack([own, of_mu, design.offsets[0]])), explained(own))
    if not df or chdtrc(df, max(statistic, 0)) > _LEVEL:
        return None
    return f"score test, chi-square {statistic:,.1f} on {df:.0f} df"


def _for_nu(mu: Formula) -> Formula:
    """Return mu's terms, less its random intercepts, as a formula for zero's probability."""
    texts = ["1" if () in mu.terms else "0"]
    for term in filter(None, mu.terms):
        text, special = ":".join(variable.text for variable in term), special_of(term)
        if special in _IN_NU:
            text = _IN_NU[special] + text.removeprefix(special)
        if special != "random":
            texts.append(text)
    return parse_formula("~ " + " + ".join(texts))
