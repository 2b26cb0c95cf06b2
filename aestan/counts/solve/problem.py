"""A family with its formulas, and the same on one set of rows, ready for Stan."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from aestan.arrays import Floats, Ints
from aestan.counts.families import CountFamily
from aestan.counts.formula.encoding import Encoder, Label
from aestan.counts.formula.expressions import SMOOTHS
from aestan.counts.formula.matrices import CountCells, Design
from aestan.counts.formula.parser import CONSTANT, Formula, Term, special_of
from aestan.counts.observations import Observations, distinct_rows
from aestan.counts.solve.criteria import Criteria
from aestan.errors import InputError
from aestan.wording import counted

# Automatic differentiation keeps about 80 bytes a term.
_MOST_TERMS = 30_000_000


@dataclass(frozen=True)
class Specification:
    """A formula for each parameter of a family. ``reference`` and ``merged`` are as in `Encoder`."""

    family: CountFamily
    formulas: Mapping[str, Formula]
    reference: Mapping[str, Any]
    merged: Mapping[str, Mapping[str, str]]

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for formula in self.formulas.values() for name in formula.columns))

    def equations(self) -> list[str]:
        """Return a line for each parameter, such as ``log(mu) ~ age``."""
        return [
            f"{each.link.name}({each.name}) {replace(self.formulas[each.name], response=None)}"
            for each in self.family.parameters
        ]

    def problem(self, observations: Observations, memory: dict[str, Any] | None = None) -> Problem:
        """Return the design of some rows. ``memory`` holds a saved fit's levels, centres and knots."""
        return Problem.build(self, observations, memory or {})

    def with_formulas(self, formulas: Mapping[str, Formula], family: CountFamily | None = None) -> Self:
        """Return these formulas and constants for the rest, perhaps under another family."""
        family = family or self.family
        formulas = {name: formulas.get(name, CONSTANT) for name in family.names}
        used = {name for formula in formulas.values() for name in formula.columns}
        reference = {name: level for name, level in self.reference.items() if name in used}
        return replace(self, family=family, formulas=formulas, reference=reference)

    def with_terms_added(self, parameter: str, terms: Iterable[Term]) -> Self:
        formula = self.formulas[parameter]
        wider = formula.with_terms(dict.fromkeys([*formula.terms, *terms]))
        return replace(self, formulas={**self.formulas, parameter: wider})

    def without(self, function: str) -> Self:
        """Return the formulas without their terms of one kind, such as ``random``."""
        return self.with_formulas(
            {
                name: formula.with_terms(term for term in formula.terms if special_of(term) != function)
                for name, formula in self.formulas.items()
            }
        )


@dataclass(frozen=True, eq=False)
class Problem:
    """The rows collapsed to patterns and cells, and the design of the patterns.

    Attributes
    ----------
    family : CountFamily
        The family fitted, which lacks zero's own probability when the counts have no zeros.
    row_cell : array
        Each row's cell.
    unfitted : list of Label
        The coefficients of zero's probability, when that is left out.
    """

    specification: Specification
    family: CountFamily
    observations: Observations
    encoder: Encoder
    patterns: pd.DataFrame
    design: Design
    labels: list[Label]
    cells: CountCells
    row_cell: Ints
    unfitted: list[Label]

    @classmethod
    def build(cls, specification: Specification, observations: Observations, memory: dict[str, Any]) -> Self:
        family, formulas = specification.family, specification.formulas
        reference, merged = specification.reference, specification.merged
        _require_support(family, observations)
        fitted = family if observations.has_zeros else family.without_zeros()
        whole = Encoder(formulas, reference, merged, memory)
        patterns, pattern = distinct_rows(observations.frame[whole.columns])
        cells, row_cell = CountCells.collapse(pattern, observations.y, observations.weight)
        encoder = Encoder({name: formulas[name] for name in fitted.names}, reference, merged, memory)
        design, labels = encoder.encode(patterns, cells.pattern_weight)
        if not labels:
            raise InputError("The model has no coefficient to estimate.")
        left_out = {name: formula for name, formula in formulas.items() if name not in fitted.names}
        _, unfitted = Encoder(left_out, reference, merged, memory).encode(patterns, cells.pattern_weight)
        unfitted = [label for label in unfitted if label.kind == "fixed"]
        problem = cls(
            specification, fitted, observations, encoder, patterns, design, labels, cells, row_cell, unfitted
        )
        problem._require_room()
        for column in reference:
            if whole.levels(column) is None and patterns[column].dtype != "category":
                raise InputError(
                    f"{column} holds numbers, so it has no reference level. For a factor write C({column})."
                )
        return problem

    @cached_property
    def weight(self) -> Floats:
        """Observations in each pattern."""
        return self.cells.pattern_weight

    @cached_property
    def fixed(self) -> Ints:
        return np.flatnonzero([label.kind == "fixed" for label in self.labels])

    @cached_property
    def penalised(self) -> dict[Label, Ints]:
        """The coefficients of each smooth and random term, under a label with no name."""
        groups: dict[Label, list[int]] = {}
        for position, label in enumerate(self.labels):
            if label.kind != "fixed":
                groups.setdefault(label._replace(name=""), []).append(position)
        return {label: np.array(positions) for label, positions in groups.items()}

    @property
    def fixed_first(self) -> Ints:
        """The coefficients in the order in which NUTS takes them."""
        return np.concatenate([self.fixed, *self.penalised.values()])

    @cached_property
    def given_df(self) -> dict[Label, float]:
        """The smooths whose degrees of freedom are given, labelled as in `penalised`."""
        values = self.encoder.evaluator(self.patterns)
        return {
            Label(parameter, variable.label, "", "smooth"): df
            for parameter, formula in self.encoder.formulas.items()
            for function in SMOOTHS
            for variable in formula.special(function)
            if (df := values.given_df(variable)) is not None
        }

    def criteria(self, log_likelihood: float, df: float) -> Criteria:
        return Criteria(self.observations.n, log_likelihood, float(df), len(self.unfitted))

    def sampled(self, share: float, seed: int) -> Self:
        """Return the problem on a random share of the observations, with the same coefficients."""
        rows = self.observations
        weight = np.random.default_rng([seed, 1]).binomial(rows.weight.astype(np.int64), share).astype(float)
        kept = weight > 0
        rows = replace(
            rows, frame=rows.frame[kept], positions=rows.positions[kept], y=rows.y[kept], weight=weight[kept]
        )
        used, pattern = np.unique(self.cells.pattern[self.row_cell[kept]], return_inverse=True)
        cells, row_cell = CountCells.collapse(pattern, rows.y, rows.weight)
        patterns, design = self.patterns.iloc[used], self.design.part(used)
        return replace(
            self, observations=rows, patterns=patterns, design=design, cells=cells, row_cell=row_cell
        )

    def _require_room(self) -> None:
        largest = self.cells.y[self.cells.starts[1:] - 1]
        if self.family.base.terms(largest.astype(float)).sum() > _MOST_TERMS:
            raise InputError(
                f"{self.family.name} sums a series for each distinct row, and {len(largest):,} rows with "
                f"counts up to {largest.max():,} need more than the limit of {_MOST_TERMS:,} terms. "
                "The negative binomial families have no such limit."
            )


def _require_support(family: CountFamily, observations: Observations) -> None:
    if not observations.y.any():
        raise InputError("Every count is 0, so there is nothing to model.")
    if family.least and observations.has_zeros:
        rows = counted(int((observations.y == 0).sum()), "row")
        raise InputError(
            f"{family.name} gives zero no probability, but the count is 0 in {rows}. "
            "Choose a family with zeros, such as ZANBI or NBI."
        )
