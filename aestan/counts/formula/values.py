"""The values of a formula's variables on a table."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial, reduce
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from aestan.arrays import Floats, Ints
from aestan.counts.formula.expressions import ELEMENTWISE, SMOOTHS, Node, Variable
from aestan.counts.formula.splines import learn_regression_spline, spline_basis
from aestan.errors import InputError, suggest
from aestan.wording import listed

_UNARY: dict[str, Callable[[Any], Any]] = {"USub": np.negative, "UAdd": np.positive, "Not": np.logical_not}
_BINARY: dict[str, Callable[[Any, Any], Any]] = {
    **{"Add": np.add, "Sub": np.subtract, "Mult": np.multiply, "Div": np.divide, "Pow": np.power},
    **{"Eq": np.equal, "NotEq": np.not_equal, "Lt": np.less, "LtE": np.less_equal},
    **{"Gt": np.greater, "GtE": np.greater_equal, "And": np.logical_and, "Or": np.logical_or},
}
_HIGHEST_DEGREE = 10
# Past this, floats no longer tell whole numbers apart.
_LONGEST_CODE = 1e15
# Squares and products of larger values would overflow.
_LARGEST_VALUE = 1e100


@dataclass(frozen=True)
class Factor:
    """Each pattern's position among the levels. The first level is the reference."""

    codes: Ints
    levels: list[str]

    def recoded(self, levels: list[str], name: str) -> Factor:
        """Return the factor over other levels, which must include all that are in use."""
        used = np.unique(self.codes)
        mapping = np.zeros(len(self.levels), np.int64)
        mapping[used] = find_levels([self.levels[code] for code in used], levels, name)
        return Factor(mapping[self.codes], levels)

    def starting_at(self, reference: object, name: str) -> Factor:
        first = self.levels[find_levels([reference], self.levels, name)[0]]
        return self.recoded([first, *(level for level in self.levels if level != first)], name)


def level_text(value: object) -> str:
    return f"{value:.15g}" if isinstance(value, float | np.floating) else str(value)


def find_levels(wanted: list[Any], levels: list[str], name: str) -> list[int]:
    """Return where each wanted level is, in any case, or refuse the first that is not there."""
    positions = {level.casefold(): i for i, level in enumerate(levels)} | {x: i for i, x in enumerate(levels)}
    found = []
    for text in map(level_text, wanted):
        position = positions.get(text, positions.get(text.casefold()))
        if position is None:
            raise InputError(
                f"{name} has no level {text!r} in the rows fitted.{suggest(text, levels)} "
                f"Its levels are: {listed(levels)}."
            )
        found.append(position)
    return found


def as_factor(values: Any) -> Factor:
    if isinstance(values, Factor):
        return values
    codes, levels = pd.factorize(values, sort=True)
    return Factor(codes, [level_text(level) for level in levels])


@dataclass(frozen=True)
class Evaluator:
    """Evaluates variables on patterns.

    What depends on the fitted rows (levels, centres, knots) goes into ``memory`` on first use, as plain
    data, so that new rows are treated exactly as those were.
    """

    frame: pd.DataFrame
    weight: Floats
    memory: dict[str, Any]
    reference: Mapping[str, Any]

    def remember(self, key: str, learn: Callable[[], Any]) -> Any:
        if key not in self.memory:
            self.memory[key] = learn()
        return self.memory[key]

    def value(self, variable: Variable) -> Floats | Factor:
        """Return a factor, or numbers with one column or several."""
        with np.errstate(all="ignore"):
            value = self._node(variable.tree, variable)
        if not isinstance(value, Factor):
            self._require_finite(value, variable)
            return value
        key = f"levels of {variable.text}"
        chosen_in_formula = variable.function == "C" and len(variable.tree.arguments) > 1
        if key not in self.memory and variable.label in self.reference and not chosen_in_formula:
            value = value.starting_at(self.reference[variable.label], variable.label)
        return value.recoded(self.memory.setdefault(key, value.levels), variable.label)

    def given_df(self, smooth: Variable) -> float | None:
        """Return a smooth's degrees of freedom beyond a straight line, unless they are to be estimated."""
        return self._node(smooth.tree.arguments[1], smooth)

    def _require_finite(self, values: Any, variable: Variable) -> None:
        bad = ~(np.abs(values) < _LARGEST_VALUE).reshape(len(self.frame), -1).all(axis=1)
        if bad.any():
            row = self.frame.iloc[np.argmax(bad)]
            where = ", ".join(
                f"{name} is {level_text(row[name])}" for name in dict.fromkeys(variable.columns)
            )
            raise InputError(f"{variable.text} is not a finite number where {where}.")

    def _node(self, node: Node, variable: Variable) -> Any:
        if node.kind == "constant":
            return node.value
        if node.kind == "column":
            column = self.frame[node.value]
            return as_factor(column.array) if column.dtype == "category" else column.to_numpy(float)
        arguments = [self._node(argument, variable) for argument in node.arguments]
        if node.kind == "operator":
            return np.asarray(self._operate(node.value, arguments, variable), dtype=float)
        if node.value == "I":
            return arguments[0]
        if node.value in ("C", "random", "pcat"):
            return self._factor(arguments, variable)
        key = f"step {list(variable.tree.walk()).index(node)} of {variable.text}"
        return self._call(node.value, _numbers(arguments, variable), key, variable)

    def _operate(self, operator: str, arguments: list[Any], variable: Variable) -> Any:
        if operator in ("Eq", "NotEq"):
            factor, level = sorted(arguments, key=lambda argument: not isinstance(argument, Factor))
            if isinstance(factor, Factor) and isinstance(level, str | float | bool):
                # A misspelt level is refused in the rows fitted; new rows need not hold it.
                name = f"The factor in {variable.text}"
                self.remember(
                    f"{level} in {variable.text}", lambda: find_levels([level], factor.levels, name)
                )
                matches = np.array(
                    [each.casefold() == level_text(level).casefold() for each in factor.levels]
                )
                return matches[factor.codes] == (operator == "Eq")
        numbers = _numbers(arguments, variable)
        result = _UNARY[operator](numbers[0]) if operator in _UNARY else reduce(_BINARY[operator], numbers)
        # A comparison must not hide an undefined value, as in log(x) > 0 at x = -1.
        return np.where(reduce(np.logical_or, map(np.isnan, numbers)), np.nan, result)

    def _factor(self, arguments: list[Any], variable: Variable) -> Factor:
        if not isinstance(arguments[0], Factor):
            self._require_finite(self._column(_numbers(arguments[:1], variable)[0], variable), variable)
        factor = as_factor(arguments[0])
        if f"levels of {variable.text}" in self.memory:
            return factor
        repeated = not isinstance(arguments[0], Factor) and len(set(factor.levels)) < len(factor.levels)
        if repeated and np.abs(arguments[0]).max() >= _LONGEST_CODE:
            raise InputError(
                f"The codes in {variable.text} have over 15 digits, too many to tell apart as numbers. "
                "Put a letter before each."
            )
        if len(arguments) == 1:
            return factor
        first = arguments[1]
        if not isinstance(first, str | float | bool):
            raise InputError(f"In {variable.text}, put the reference level in quotes.")
        # A DataFrame's true and false are read as 1 and 0, and a file's as text.
        numbered = isinstance(first, bool) and not isinstance(arguments[0], Factor)
        return factor.starting_at(int(first) if numbered else first, variable.label)

    def _column(self, values: Any, variable: Variable) -> Floats:
        if np.shape(values) != (len(self.frame),):
            raise InputError(f"In {variable.text}, the first argument must be a column.")
        return values

    def _call(self, function: str, arguments: list[Any], key: str, variable: Variable) -> Any:
        if function in ELEMENTWISE:
            return getattr(np, function)(arguments[0])
        if function in ("pmin", "pmax"):
            return (np.minimum if function == "pmin" else np.maximum)(*arguments)
        x, settings = self._column(arguments[0], variable), arguments[1:]
        self._require_finite(x, variable)
        if any(np.ndim(setting) for setting in settings):
            raise InputError(f"In {variable.text}, only the first argument may be a column.")
        if function in ("offset", *SMOOTHS):
            return x
        if function in ("ns", "bs"):
            df, degree = (*settings, 3)[:2]
            learn = partial(learn_regression_spline, function, x, self.weight, df, degree, variable.text)
            return spline_basis(x, self.remember(key, learn))
        if function == "poly":
            return self._polynomials(x, settings[0], bool(settings[1]), key, variable)
        if function == "bands":
            edges = sorted({float(edge) for edge in settings})
            return _bands(x, edges, self.memory.get(f"levels of {variable.text}"))
        centre, spread = self.remember(key, lambda: _mean_and_sd(x, self.weight))
        return (x - centre) / (spread if function == "scale" else 1)

    def _polynomials(self, x: Floats, degree: float, raw: bool, key: str, variable: Variable) -> Floats:
        """Return powers or, unless ``raw``, orthonormal polynomials scaled as R's ``poly`` scales them."""
        if degree not in range(1, _HIGHEST_DEGREE + 1):
            raise InputError(f"In {variable.text}, the degree must be from 1 to {_HIGHEST_DEGREE}.")
        centre, spread = (0, 1) if raw else self.remember(key, lambda: _mean_and_sd(x, self.weight))
        powers = np.vander((x - centre) / spread, int(degree) + 1, increasing=True)
        if raw:
            return powers[:, 1:]

        def learn() -> Any:
            if len(np.unique(x)) <= degree:
                raise InputError(f"{variable.text} needs more than {degree:g} distinct values.")
            root = np.linalg.qr(powers * np.sqrt(self.weight)[:, None], mode="r")
            return np.linalg.inv(root * np.sign(np.diag(root))[:, None])[:, 1:].tolist()

        return powers @ np.array(self.remember(f"polynomials in {key}", learn))


def _mean_and_sd(x: Floats, weight: Floats) -> list[float]:
    mean = np.average(x, weights=weight)
    return [float(mean), float(np.sqrt(weight @ (x - mean) ** 2 / max(weight.sum() - 1, 1))) or 1.0]


def _bands(x: Floats, edges: list[float], fitted: list[str] | None) -> Factor:
    names = _band_names([level_text(edge) for edge in edges])
    if fitted and not set(fitted) <= set(names):
        # A saved fit may have named its bands to six digits.
        names = _band_names([f"{edge:g}" for edge in edges])
    used, codes = np.unique(np.searchsorted(edges, x, side="right"), return_inverse=True)
    return Factor(codes, [names[band] for band in used])


def _band_names(edges: list[str]) -> list[str]:
    return [f"<{edges[0]}", *(f"{a} to <{b}" for a, b in pairwise(edges)), f"{edges[-1]}+"]


def _numbers(arguments: list[Any], variable: Variable) -> list[Any]:
    for argument in arguments:
        if isinstance(argument, Factor | str):
            shown = listed(argument.levels, 3) if isinstance(argument, Factor) else argument
            raise InputError(f"{variable.text} needs numbers, but is given text ({shown}).")
        if np.ndim(argument) > 1:
            raise InputError(f"In {variable.text}, poly(), ns() or bs() must be the outermost function.")
    return [float(argument) if isinstance(argument, bool) else argument for argument in arguments]
