"""The variables of a formula, such as ``log(age + 1)``: syntax trees checked against a short list."""

import ast
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

from aestan.errors import InputError, suggest

NAME = re.compile(r"`[^`]+`|[^\W\d][\w.]*")
_TOKEN = re.compile(
    rf"""{NAME.pattern}|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?|[<>=!]=|\*\*|\S"""
)

SMOOTHS = ("pb", "cs")
SPECIALS = ("offset", *SMOOTHS, "random", "pcat")
ELEMENTWISE = ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs")
# Each function's least and most arguments.
FUNCTIONS = {
    **dict.fromkeys(("I", *ELEMENTWISE, "center", "scale", "offset", "random", "pcat"), (1, 1)),
    **dict.fromkeys(("pmin", "pmax"), (2, 2)),
    **dict.fromkeys(("C", *SMOOTHS, "ns"), (1, 2)),
    "bs": (1, 3),
    "poly": (2, 3),
    "bands": (2, 50),
}
# The settings that follow the column, in order, with their defaults in R and gamlss.
_SETTINGS: dict[str, dict[str, float | None]] = {
    "pb": {"df": None},
    "cs": {"df": 3.0},
    "ns": {"df": None},
    "bs": {"df": None, "degree": 3.0},
    "poly": {"degree": None, "raw": False},
}
_TRUTHS = {"TRUE": "True", "FALSE": "False"}
_ADVICE = {
    "cut": "for cut() write bands(), with the inner edges: bands(age, 18, 65) gives <18, 18 to <65 and 65+",
    "ifelse": "for ifelse() write a comparison, which is 1 where it is true: I(age > 65)",
}
# Spellings from R, NumPy and formulaic.
_SYNONYMS = {
    **dict.fromkeys(("factor", "as.factor", "relevel"), "C"),
    **dict.fromkeys(("Treatment", "contr.treatment"), "I"),
    **{f"np.{name}": name for name in ELEMENTWISE},
    "s": "pb",
}
_KEYWORDS: dict[str, Collection[str]] = {"C": ("ref", "reference"), "I": ("base", "reference"), **_SETTINGS}
_AS_PYTHON = {"^": "**", "&": "and", "|": "or", "!": "not", **_TRUTHS}
_OPERATORS = (
    *(ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Pow, ast.USub, ast.UAdd, ast.Not, ast.And, ast.Or),
    *(ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE),
)
_MOST_TOKENS = 200


@dataclass(frozen=True)
class Node:
    """A column, a constant, or a listed function or operator with its arguments."""

    kind: str
    value: Any = None
    arguments: tuple[Node, ...] = ()

    def walk(self) -> Iterator[Node]:
        yield self
        for argument in self.arguments:
            yield from argument.walk()


@dataclass(frozen=True)
class Variable:
    """One factor of a term, as it was written and as a tree."""

    text: str = field(compare=False)
    tree: Node

    @property
    def function(self) -> str | None:
        return self.tree.value if self.tree.kind == "call" else None

    @property
    def columns(self) -> list[str]:
        return [node.value for node in self.tree.walk() if node.kind == "column"]

    @property
    def label(self) -> str:
        """What tables call it: a factor goes by its column's name."""
        node = self.tree
        while node.kind == "call" and node.value in ("C", "pcat", "random"):
            node = node.arguments[0]
        return node.value if node.kind == "column" else self.text


def tokens_of(text: str) -> list[str]:
    return _TOKEN.findall(text)


def parse_variable(tokens: tuple[str, ...]) -> Variable:
    """Parse a name or a call, refusing everything that is not on the list."""
    text = "".join(f"{token} " if token == "," else token for token in tokens)
    if len(tokens) > _MOST_TOKENS:
        raise InputError(f"the term {text[:40]}... is too long")
    # Python sees placeholders only, so a column may have any name.
    named = ((i, token) for i, token in enumerate(tokens) if NAME.fullmatch(token) and token not in _TRUTHS)
    names = {f"_{i}": token.strip("`") for i, token in named}
    source = " ".join(f"_{i}" if f"_{i}" in names else _AS_PYTHON.get(t, t) for i, t in enumerate(tokens))
    try:
        tree = _convert(ast.parse(source, mode="eval").body, names, text)
    except SyntaxError, OverflowError:
        raise InputError(f"{text} cannot be read") from None
    for node in list(tree.walk())[1:]:
        if node.kind == "call" and node.value in SPECIALS:
            raise InputError(f"{node.value}() must be a term of its own, not part of {text}")
    variable = Variable(text, tree)
    if not variable.columns:
        raise InputError(f"{text} names no column")
    return variable


def _convert(node: ast.expr, names: dict[str, str], text: str) -> Node:
    def operation(operator: ast.AST, *operands: ast.expr) -> Node:
        if not isinstance(operator, _OPERATORS):
            raise InputError(f"{text} uses an operator that formulas do not have")
        return Node("operator", type(operator).__name__, tuple(_convert(x, names, text) for x in operands))

    match node:
        case ast.Name(id=name) if name in names:
            return Node("column", names[name])
        case ast.Constant(value=str() | bool() as value):
            return Node("constant", value)
        case ast.Constant(value=int() | float() as number):
            return Node("constant", float(number))
        case ast.UnaryOp(op=operator, operand=operand):
            return operation(operator, operand)
        case ast.BinOp(left=left, op=operator, right=right):
            return operation(operator, left, right)
        case ast.Compare(left=left, ops=[operator], comparators=[right]):
            return operation(operator, left, right)
        case ast.BoolOp(op=operator, values=operands):
            return operation(operator, *operands)
        case ast.Call(func=ast.Name(id=name)) if name in names:
            function = _function(names[name], node, names)
            placed = [_convert(each, names, text) for each in node.args]
            named = {names[str(each.arg)]: _convert(each.value, names, text) for each in node.keywords}
            return Node("call", function, _in_order(function, placed, named, text))
    raise InputError(f"{text} holds more than columns, numbers, arithmetic and the listed functions")


def _in_order(function: str, placed: list[Node], named: dict[str, Node], text: str) -> tuple[Node, ...]:
    """Return a call's arguments by position, with the defaults of those left out."""
    if function not in _SETTINGS:
        return (*placed, *named.values())
    rest = dict(list(_SETTINGS[function].items())[len(placed) - 1 :])
    if not placed or named.keys() - rest.keys():
        raise InputError(f"{text} must name its column first, and give each setting once")
    return (*placed, *(named.get(name, Node("constant", default)) for name, default in rest.items()))


def _function(name: str, call: ast.Call, names: dict[str, str]) -> str:
    function = _SYNONYMS.get(name, name)
    if function in _ADVICE:
        raise InputError(_ADVICE[function])
    if function not in FUNCTIONS:
        raise InputError(
            f"{name}() is not a function that formulas may call.{suggest(name, FUNCTIONS)} "
            f"They are {', '.join(FUNCTIONS)}"
        )
    for keyword in call.keywords:
        if (given := names.get(keyword.arg or "")) not in _KEYWORDS.get(function, ()):
            raise InputError(f"{name}() has no option {given!r}")
    least, most = FUNCTIONS[function]
    if not least <= len(call.args) + len(call.keywords) <= most:
        raise InputError(f"{name}() takes {least}{f' to {most}' if most > least else ''} argument(s)")
    return function
