"""The model that a ratio of expected counts is taken from.

Leaving a covariate out of mu, or out of a hurdle, fixes most of its effect on the expected count at 0. Its ratio
would then be near 1, or even reversed, with an interval far too tight. So it is put back in first.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from aestan.counts.choose.zeros import as_covariates, transferable
from aestan.counts.formula.parser import Formula, Term, columns_of, parse_formula
from aestan.counts.observations import Observations
from aestan.counts.solve.estimates import Estimates
from aestan.counts.solve.problem import Problem, Specification
from aestan.counts.solve.solution import solve
from aestan.engine import Sampler, single_threaded
from aestan.errors import InputError
from aestan.wording import joined


@dataclass(frozen=True, eq=False)
class RatioModels:
    """A fit, and the refits of it that put a covariate into each of the ``open_parameters`` that lacks it."""

    problem: Problem
    estimates: Estimates
    open_parameters: tuple[str, ...]
    sampler: Sampler | None
    seed: int
    _refits: dict[tuple[Formula, ...], tuple[Problem, Estimates | None]] = field(default_factory=dict)

    def holding(self, column: str) -> tuple[Problem, Estimates, str]:
        """Return the model to take a covariate's ratio from, and a note if that is a refit."""
        if not (lacking := self._lacking(column, self.open_parameters)):
            return self.problem, self.estimates, ""
        rows = self.problem.observations
        wider = _with_covariate(self.problem.specification, column, lacking, rows)
        if (key := tuple(wider.formulas.values())) not in self._refits:
            with single_threaded():
                problem = wider.problem(rows)
                idata, diagnostics = solve(problem, self.sampler, self.seed)
            self._refits[key] = problem, Estimates.read(idata, problem) if diagnostics.ok else None
        problem, estimates = self._refits[key]
        note = f"with {column} in {joined(lacking)}"
        if estimates is None:
            raise InputError(f"The refit {note}, which its ratio needs, did not converge.")
        return problem, estimates, f"refitted {note}"

    def notes(self, columns: Iterable[str]) -> list[str]:
        by_parameters: dict[str, list[str]] = {}
        for column in columns:
            if lacking := self._lacking(column, self.open_parameters):
                by_parameters.setdefault(joined(lacking), []).append(column)
        return [
            f"The ratios for {joined(names)} come from a refit with the covariate in {parameters}, "
            "since leaving it out would assume part of the answer."
            for parameters, names in by_parameters.items()
        ]

    def cautions(self, columns: Iterable[str]) -> list[str]:
        """Only a fit of format 1 has mu closed."""
        absent = [
            name for name in columns if self._lacking(name, ["mu"]) and "mu" not in self.open_parameters
        ]
        return (
            [
                f"mu lacks {joined(absent)}, and this fit was saved by 0.2.0, whose ratio for such a covariate "
                "can point the wrong way with a tight interval. Fit it again."
            ]
            if absent
            else []
        )

    def _lacking(self, column: str, parameters: Iterable[str]) -> list[str]:
        return [
            name for name in parameters if column not in self.problem.specification.formulas[name].columns
        ]


def _with_covariate(
    specification: Specification, column: str, parameters: Iterable[str], rows: Observations
) -> Specification:
    for name in parameters:
        own = set(specification.formulas[name].columns)
        # The hurdle takes the rest of mu's terms too, or this covariate would stand in for them.
        of_mu = transferable(specification.formulas["mu"].terms, rows) if name != "mu" else []
        terms = as_covariates(term for term in of_mu if not own.issuperset(columns_of(term)))
        if not any(column in columns_of(term) for term in terms):
            terms.append(_main_effect(specification.formulas.values(), column, rows))
        specification = specification.with_terms_added(name, terms)
    return specification


def _main_effect(formulas: Collection[Formula], column: str, rows: Observations) -> Term:
    """Return the covariate in the form that another formula gives it, or else as it is."""
    variables = (each for formula in formulas for term in formula.terms for each in term)
    alone = ((each,) for each in variables if set(each.columns) == {column})
    term = next(alone, None) or parse_formula(f"`{column}`").terms[-1]
    return next(iter(as_covariates(transferable([term], rows))), term)
