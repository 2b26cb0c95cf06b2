"""From formulas and a table of patterns to a design with named coefficients."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import product
from math import prod
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from aestan.arrays import Floats
from aestan.counts.formula.expressions import SMOOTHS, Variable
from aestan.counts.formula.matrices import Design
from aestan.counts.formula.parser import Formula, Term, special_of, term_name
from aestan.counts.formula.splines import learn_smooth, spline_basis
from aestan.counts.formula.values import Evaluator, Factor
from aestan.errors import InputError
from aestan.wording import listed

MOST_COLUMNS = 500
_MOST_ENTRIES = 60_000_000
# Shares of a column's length below which it counts as spanned, another as no part of it, and a new row as alike.
_COLLINEAR, _NO_PART, _ALIKE = 1e-9, 1e-8, 1e-6


class Label(NamedTuple):
    """What one coefficient belongs to, and its own name."""

    parameter: str
    term: str
    name: str
    kind: Literal["fixed", "smooth", "random"] = "fixed"

    @property
    def title(self) -> str:
        return f"{self.parameter}: {f'{self.term}[{self.name}]' if self.kind == 'random' else self.name}"


@dataclass(frozen=True)
class Encoder:
    """Builds designs. The first table that it sees fixes the levels, knots and collinear columns.

    Attributes
    ----------
    formulas : mapping
        One for each linear predictor, by the parameter's name.
    reference : mapping
        Reference levels by column.
    merged : mapping
        For each ``pcat`` factor, the group of each level.
    memory : dict
        What was learnt from the first table, as plain data.
    """

    formulas: Mapping[str, Formula]
    reference: Mapping[str, Any]
    merged: Mapping[str, Mapping[str, str]]
    memory: dict[str, Any] = field(default_factory=dict)

    @property
    def variables(self) -> list[Variable]:
        return [each for formula in self.formulas.values() for term in formula.terms for each in term]

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for variable in self.variables for name in variable.columns))

    def levels(self, column: str) -> list[str] | None:
        """Return a column's levels, the reference first, if a formula takes it as a factor."""
        keys = (f"levels of {variable.text}" for variable in self.variables if variable.label == column)
        return next((self.memory[key] for key in keys if key in self.memory), None)

    def collinear(self, parameter: str) -> dict[str, dict[str, float]]:
        """Return each column that was left out, as a combination of those kept."""
        return self.memory[f"collinear in {parameter}"]

    def encode(self, frame: pd.DataFrame, weight: Floats | None = None) -> tuple[Design, list[Label]]:
        values = self.evaluator(frame, weight)
        columns: dict[Label, Floats] = {}
        offsets, widths = np.zeros((len(self.formulas), len(frame))), []
        for p, (parameter, formula) in enumerate(self.formulas.items()):
            block = self._independent(parameter, dict(self.term_columns(parameter, values)), values)
            columns |= block
            widths.append(len(block))
            for variable in formula.special("offset"):
                offsets[p] += np.asarray(values.value(variable), dtype=float)
        labels, random = list(columns), []
        for p, (parameter, formula) in enumerate(self.formulas.items()):
            for variable in formula.special("random"):
                factor = self.factor(variable, values)
                random.append((p, len(labels) + factor.codes))
                labels += [Label(parameter, variable.label, level, "random") for level in factor.levels]
        X = np.array(list(columns.values())).reshape(len(columns), len(frame)).T
        return Design(X, tuple(widths), offsets, tuple(random)), labels

    def evaluator(self, frame: pd.DataFrame, weight: Floats | None = None) -> Evaluator:
        return Evaluator(
            frame, np.ones(len(frame)) if weight is None else weight, self.memory, self.reference
        )

    def factor(self, variable: Variable, values: Evaluator) -> Factor:
        factor = self._value(variable, values)
        assert isinstance(factor, Factor)
        return factor

    def term_columns(
        self, parameter: str, values: Evaluator, only: Term | None = None
    ) -> Iterator[tuple[Label, Floats]]:
        """Yield the columns of a formula, or of one term, coded by R's rule for contrasts."""
        formula, width = self.formulas[parameter], 0
        spanned: set[frozenset[Variable]] = set()
        for term in formula.terms:
            if special_of(term) in ("offset", "random") or (only is not None and term != only):
                spanned.add(frozenset(term))
                continue
            parts = {variable: self._value(variable, values) for variable in term}
            # A factor loses its reference level where the rest of the term is in the model already.
            skips = {variable: int(frozenset(term) - {variable} in spanned) for variable in term}
            spanned.add(frozenset(term))
            if len(term) == 1 and isinstance(parts[term[0]], Factor):
                spanned.add(frozenset())
            width += prod(_width(parts[variable], skips[variable]) for variable in term)
            _require_room(width, len(values.frame), term)
            for pieces in product(*(_pieces(each, parts[each], skips[each]) for each in term)):
                name = ":".join(name for name, _ in pieces) or "Intercept"
                column = prod((column for _, column in pieces), start=np.ones(len(values.frame)))
                yield Label(parameter, term_name(term), name), column
            if special_of(term) in SMOOTHS:
                yield from _smooth_columns(parameter, term[0], values)

    def _value(self, variable: Variable, values: Evaluator) -> Floats | Factor:
        value = values.value(variable)
        if isinstance(value, Factor) and len(value.levels) < 2:
            raise InputError(
                f"{variable.label} is {value.levels[0]!r} in every row used: it can have no effect."
            )
        if isinstance(value, Factor) and variable.function == "pcat" and variable.label in self.merged:
            merged = self.merged[variable.label]
            if absent := [level for level in value.levels if level not in merged]:
                raise InputError(f"merged gives no group for {listed(absent)} of {variable.label}.")
            groups, names = pd.factorize(np.array([merged[level] for level in value.levels], object))
            return Factor(groups[value.codes], list(names))
        return value

    def _independent(
        self, parameter: str, block: dict[Label, Floats], values: Evaluator
    ) -> dict[Label, Floats]:
        """Leave out collinear columns, and refuse new rows at which that would matter."""
        fixed = {label.name: column for label, column in block.items() if label.kind == "fixed"}
        if len(fixed) < sum(label.kind == "fixed" for label in block):
            raise InputError(f"The formula for {parameter} holds one factor twice, in different forms.")
        key = f"collinear in {parameter}"
        new_rows = key in self.memory
        collinear = values.remember(key, lambda: _find_collinear(fixed, values.weight))
        for name, combination in collinear.items() if new_rows else ():
            parts = [fixed[name], *(-share * fixed[other] for other, share in combination.items())]
            if (np.abs(np.sum(parts, axis=0)) > _ALIKE * (1 + np.abs(parts).sum(axis=0))).any():
                cause = f"is collinear with {listed(combination)}" if combination else "is always 0"
                raise InputError(f"The fit cannot predict these rows: in the rows fitted, {name} {cause}.")
        return {label: column for label, column in block.items() if label.name not in collinear}


def _width(value: Floats | Factor, skip: int) -> int:
    return len(value.levels) - skip if isinstance(value, Factor) else 1 if value.ndim == 1 else value.shape[1]


def _require_room(width: int, patterns: int, term: Term) -> None:
    if width > MOST_COLUMNS or width * patterns > _MOST_ENTRIES:
        raise InputError(
            f"With {term_name(term)} the model has {width:,} columns on {patterns:,} distinct rows; the "
            f"limits are {MOST_COLUMNS} columns and {_MOST_ENTRIES:,} entries. For a factor of many levels "
            "use random() or pcat()."
        )


def _pieces(variable: Variable, value: Floats | Factor, skip: int) -> list[tuple[str, Any]]:
    if isinstance(value, Factor):
        levels = list(enumerate(value.levels))[skip:]
        return [(f"{variable.label}[{level}]", value.codes == code) for code, level in levels]
    if value.ndim == 1:
        return [(variable.label, value)]
    return [(f"{variable.label}[{degree}]", column) for degree, column in enumerate(value.T, start=1)]


def _smooth_columns(parameter: str, variable: Variable, values: Evaluator) -> Iterator[tuple[Label, Floats]]:
    x: Any = values.value(variable)
    function, df = str(variable.function), values.given_df(variable)
    learnt = values.remember(
        f"basis of {variable.text}", lambda: learn_smooth(function, x, values.weight, df, variable.text)
    )
    for number, column in enumerate(spline_basis(x, learnt).T, start=1):
        yield Label(parameter, variable.label, f"{variable.label}[{number}]", "smooth"), column


def _find_collinear(columns: dict[str, Floats], weight: Floats) -> dict[str, dict[str, float]]:
    """Return the columns that earlier ones span, each with its multiples of them."""
    if not columns:
        return {}
    names = list(columns)
    root: Any = np.linalg.qr((np.array(list(columns.values())) * np.sqrt(weight)).T, mode="r")
    lengths = np.linalg.norm(root, axis=0)
    basis, kept, collinear = np.zeros((len(root), 0)), [], {}
    for j, column in enumerate(root.T):
        rest = column - basis @ (basis.T @ column)
        rest -= basis @ (basis.T @ rest)
        if np.linalg.norm(rest) > _COLLINEAR * lengths[j]:
            basis = np.column_stack([basis, rest / np.linalg.norm(rest)])
            kept.append(j)
            continue
        shares = np.linalg.lstsq(root[:, kept] / lengths[kept], column)[0]
        collinear[names[j]] = {
            names[k]: float(share / lengths[k])
            for k, share in zip(kept, shares, strict=True)
            if abs(share) > _NO_PART * lengths[j]
        }
    return collinear
