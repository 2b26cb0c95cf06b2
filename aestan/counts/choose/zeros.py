"""The rule ``"auto"``: zeros that follow mu's terms, which under a hurdle cannot explain them."""

from collections.abc import Collection, Iterable

import numpy as np
from scipy.special import chdtrc, expit

from aestan.arrays import Floats
from aestan.counts.families import TINY
from aestan.counts.formula.parser import Term, parse_formula, special_of
from aestan.counts.observations import Observations
from aestan.counts.solve.problem import Problem, Specification

# With fewer zeros, or fewer other counts, the score statistic is far from chi-square.
_ENOUGH_TO_TEST = 10
_LEVEL = 0.01
# A smaller share of zeros cannot move a ratio of expected counts by much.
_SHARE_THAT_MATTERS = 0.05
# Keeps the variance of a group with no zeros, or nothing else, above 0.
_LEAST_CHANCE = 1e-12
# A merged factor of more levels is as a random term: too wide for a coefficient a level.
_MOST_LEVELS = 60
# An offset has no natural coefficient on another scale, and merged levels belong to their own formula.
_AS_COVARIATE = {"offset": "I", "pcat": "C"}


def settle_zeros(specification: Specification, rows: Observations) -> tuple[Specification, tuple[str, ...]]:
    """Give a hurdle's constant the terms of mu if the zeros follow them, and return a note if so."""
    hurdle, mu = specification.family.hurdle, specification.formulas["mu"]
    terms = as_covariates(transferable(mu.terms, rows))
    if not (hurdle and terms and _testable(rows)):
        return specification, ()
    tested = mu.with_terms(dict.fromkeys([(), *terms]))
    problem = specification.with_formulas({"mu": tested}).problem(rows)
    evidence = _score_test(problem, float(np.average(rows.y == 0, weights=rows.weight)))
    if evidence is None:
        return specification, ()
    extended = specification.with_terms_added(hurdle, terms)
    note = f"The share of zeros varies with the terms of mu ({evidence}), so {hurdle} was given them too."
    return extended, (note,)


def zero_cautions(problem: Problem, coefficients: Floats, open_parameters: Collection[str]) -> list[str]:
    """Say so if the zeros follow terms that the hurdle's fitted formula lacks."""
    family, zero = problem.family.name, problem.family.hurdle
    if not (zero and _testable(problem.observations)):
        return []
    evidence = _score_test(problem, expit(problem.design.predictors(coefficients)[-1]))
    if evidence is None:
        return []
    affected = "predictions" if zero in open_parameters else "expected counts and their ratios"
    return [
        f"The share of zeros varies with terms of mu that the formula for {zero} lacks ({evidence}). In {family} "
        f"only {zero} explains zeros, so {affected} may be far off. Give {zero} those terms, or use a family "
        "such as NBI."
    ]


def zeros_matter(rows: Observations) -> bool:
    """Whether there are enough zeros for their formula to bear on a ratio."""
    return bool(rows.weight @ (rows.y == 0) >= min(_ENOUGH_TO_TEST, _SHARE_THAT_MATTERS * rows.n))


def transferable(terms: Iterable[Term], rows: Observations) -> list[Term]:
    """Return the terms that can be given to another parameter as ordinary covariates."""

    def too_wide(term: Term) -> bool:
        return (
            special_of(term) == "pcat" and len(rows.frame[term[0].columns].drop_duplicates()) > _MOST_LEVELS
        )

    return [term for term in terms if term and special_of(term) != "random" and not too_wide(term)]


def as_covariates(terms: Iterable[Term]) -> list[Term]:
    def plain(term: Term) -> Term:
        if (special := special_of(term)) not in _AS_COVARIATE:
            return term
        return parse_formula(_AS_COVARIATE[special] + term[0].text.removeprefix(special)).terms[-1]

    return list(map(plain, terms))


def _testable(rows: Observations) -> bool:
    return bool(min(rows.weight @ (rows.y == 0), rows.weight @ (rows.y > 0)) >= _ENOUGH_TO_TEST)


def _score_test(problem: Problem, chance: Floats | float) -> str | None:
    """Test adding mu's fixed columns and offset to zero's fitted ``chance``. Return the evidence, if any."""
    cells, design, weight = problem.cells, problem.design, problem.weight
    chance = np.clip(chance, _LEAST_CHANCE, 1 - _LEAST_CHANCE)
    spread = np.sqrt(weight * chance * (1 - chance))
    residual = (np.bincount(cells.pattern, cells.weight * (cells.y == 0)) - weight * chance) / spread

    def explained(columns: Floats) -> tuple[float, int]:
        scaled = columns * spread[:, None]
        scaled /= np.linalg.norm(scaled, axis=0).clip(min=TINY)
        slopes, _, rank, _ = np.linalg.lstsq(scaled, residual)
        return float(np.sum((scaled @ slopes) ** 2)), int(rank)

    own = design.X[:, design.blocks[-1]]
    of_mu = design.X[:, problem.fixed[problem.fixed < design.widths[0]]]
    statistic, df = np.subtract(explained(np.column_stack([own, of_mu, design.offsets[0]])), explained(own))
    if not df or chdtrc(df, max(statistic, 0)) > _LEVEL:
        return None
    return f"score test, chi-square {statistic:,.1f} on {df:.0f} df"
