"""One model among several that are compared by maximum likelihood."""

from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from aestan.counts.observations import Observations
from aestan.counts.solve.criteria import Criteria
from aestan.counts.solve.maximum import Maximum, maximise
from aestan.counts.solve.problem import Problem, Specification

CRITERIA = ("aic", "bic")


@dataclass(frozen=True, eq=False)
class CandidateFit:
    problem: Problem
    maximum: Maximum
    converged: bool

    @classmethod
    def fit(cls, specification: Specification, rows: Observations) -> Self:
        problem = specification.problem(rows)
        maximum, diagnostics = maximise(problem)
        return cls(problem, maximum, diagnostics.ok)

    @property
    def criteria(self) -> Criteria:
        return self.problem.criteria(self.maximum.log_likelihood, self.maximum.effective.sum())

    def columns(self) -> dict[str, Any]:
        return {**self.criteria.columns(), "converged": self.converged}


def ranked(rows: list[dict[str, Any]], criterion: str) -> pd.DataFrame:
    """Return named rows of `CandidateFit.columns`, best first, with each one's distance from the best."""
    table = pd.DataFrame(rows).sort_values(criterion, kind="stable", ignore_index=True)
    table["difference"] = table[criterion] - table[criterion].min()
    measures = ["n", "df", "log_likelihood", *CRITERIA, "difference", "converged"]
    return table[[table.columns[0], *measures, *table.columns.intersection(["note"])]].astype({"n": "Int64"})
