"""One model on one set of rows, ready for Stan."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from aestan.arrays import Floats, Ints
from aestan.counts.encoding import Encoder, Label
from aestan.counts.families import Family
from aestan.counts.formula import Formula
from aestan.counts.matrices import Cells, Design
from aestan.counts.observations import Observations, distinct_rows
from aestan.data.tables.text import counted
from aestan.errors import InputError

# Automatic differentiation keeps about 80 bytes a term.
_MOST_TERMS = 30_000_000


@dataclass(frozen=True, eq=False)
class Problem:
    """The rows collapsed to patterns and cells, and the design of the patterns.

    Attributes
    ----------
    family : Family
        The family fitted, which lacks zero's own probability when the counts have no zeros.
    row_cell : array
        Each row's cell.
    unfitted : list of Label
        The coefficients of zero's probability, when that is left out.
    """

    family: Family
    observations: Observations
    encoder: Encoder
    patterns: pd.DataFrame
    design: Design
    labels: list[Label]
    cells: Cells
    row_cell: Ints
    unfitted: list[Label]

    @classmethod
    def build(
        cls,
        family: Family,
        formulas: Mapping[str, Formula],
        observations: Observations,
        reference: Mapping[str, Any],
        merged: Mapping[str, Mapping[str, str]],
        memory: dict[str, Any],
    ) -> Self:
        _require_support(family, observations)
        fitted = family if observations.has_zeros else family.without_zeros()
        whole = Encoder(formulas, reference, merged, memory)
        patterns, pattern = distinct_rows(observations.frame[whole.columns])
        cells, row_cell = Cells.collapse(pattern, observations.y, observations.weight)
        encoder = Encoder({name: formulas[name] for name in fitted.names}, reference, merged, memory)
        design, labels = encoder.encode(patterns, cells.pattern_weight)
        if not labels:
            raise InputError("The model has no coefficient to estimate.")
        left_out = {name: formula for name, formula in formulas.items() if name not in fitted.names}
        _, unfitted = Encoder(left_out, reference, merged, memory).encode(patterns, cells.pattern_weight)
        unfitted = [label for label in unfitted if label.kind == "fixed"]
        problem = cls(fitted, observations, encoder, patterns, design, labels, cells, row_cell, unfitted)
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

    def sampled(self, share: float, seed: int) -> Self:
        """Return the problem on a random share of the observations, with the same coefficients."""
        rows = self.observations
        weight = np.random.default_rng([seed, 1]).binomial(rows.weight.astype(np.int64), share).astype(float)
        kept = weight > 0
        rows = replace(
            rows, frame=rows.frame[kept], positions=rows.positions[kept], y=rows.y[kept], weight=weight[kept]
        )
        used, pattern = np.unique(self.cells.pattern[self.row_cell[kept]], return_inverse=True)
        cells, row_cell = Cells.collapse(pattern, rows.y, rows.weight)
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


def _require_support(family: Family, observations: Observations) -> None:
    if not observations.y.any():
        raise InputError("Every count is 0, so there is nothing to model.")
    if family.least and observations.has_zeros:
        rows = counted(int((observations.y == 0).sum()), "row")
        raise InputError(
            f"{family.name} gives zero no probability, but the count is 0 in {rows}. "
            "Choose a family with zeros, such as ZANBI or NBI."
        )
