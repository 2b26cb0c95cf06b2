"""R's formula notation, parsed into terms. Nothing in a formula is ever run as code."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Self

from aestan.counts.formula.expressions import NAME, SPECIALS, Variable, parse_variable, tokens_of
from aestan.errors import InputError

# The variables that are multiplied together; the intercept has none.
Term = tuple[Variable, ...]

_LONGEST_TEXT = 10_000
_MOST_TERMS = 500
_DEEPEST = 30


def term_name(term: Term) -> str:
    return ":".join(variable.label for variable in term) or "Intercept"


def special_of(term: Term) -> str | None:
    """Return offset, pb, cs, random or pcat if the term is one."""
    return term[0].function if term and term[0].function in SPECIALS else None


def columns_of(term: Term) -> list[str]:
    return [name for variable in term for name in variable.columns]


def contains(term: Term, other: Term) -> bool:
    """Whether ``other`` is a margin of ``term``, as age is of age:sex."""
    return bool(other) and set(other) < set(term)


@dataclass(frozen=True)
class Formula:
    """A right-hand side, its terms in rising order of interaction, and perhaps a response."""

    response: Variable | None
    terms: tuple[Term, ...]
    # Why the text is unfit for a new fit. It still parses, since a saved fit may hold it.
    unclear: str | None = field(default=None, compare=False)

    def __str__(self) -> str:
        right = [":".join(variable.text for variable in term) for term in self.terms if term]
        if () not in self.terms:
            right.insert(0, "0")
        return f"{self.response.text if self.response else ''} ~ {' + '.join(right) or '1'}".strip()

    @property
    def columns(self) -> list[str]:
        """The columns that the right-hand side reads."""
        return list(dict.fromkeys(name for term in self.terms for name in columns_of(term)))

    def special(self, function: str) -> list[Variable]:
        return [term[0] for term in self.terms if special_of(term) == function]

    def with_terms(self, terms: Iterable[Term]) -> Self:
        return replace(self, terms=tuple(sorted(terms, key=len)))


CONSTANT = Formula(None, ((),))


@lru_cache(maxsize=1024)
def parse_formula(text: str) -> Formula:
    """Parse ``y ~ a * b + log(x)``. The left-hand side, and the tilde with it, may be left out."""
    if len(text) > _LONGEST_TEXT:
        raise InputError(f"A formula may have at most {_LONGEST_TEXT:,} characters.")
    try:
        tokens = tokens_of(text)
        left, right = [], tokens
        if "~" in tokens:
            left, right = tokens[: tokens.index("~")], tokens[tokens.index("~") + 1 :]
        if left and (len(left) > 1 or not NAME.fullmatch(left[0])):
            raise InputError(
                "the left of ~ must be one column of counts (put a name with spaces in `backticks`)"
            )
        parser = _Parser(right)
        terms = parser.whole()
    except InputError as error:
        raise InputError(f"In the formula {text!r}: {error}.") from None
    unclear = parser.unclear or next(filter(None, map(_unclear_grouping, terms)), None)
    return Formula(parse_variable(tuple(left)) if left else None, (), unclear).with_terms(terms)


def _unclear_grouping(term: Term) -> str | None:
    """In R's mixed models ``(1 | site/id)`` nests groups. Here it would divide their numbers."""
    if special_of(term) != "random":
        return None
    (group,) = term[0].tree.arguments
    if group.value in ("Div", "Mult", "Add") and {each.kind for each in group.arguments} == {"column"}:
        return (
            f"{term[0].text} would do arithmetic on the groups' labels. For nested or crossed groups, "
            "give each grouping a column and a term of its own"
        )
    return None


def _union(terms: Iterable[Term]) -> list[Term]:
    distinct: dict[frozenset[Variable], Term] = {}
    for term in terms:
        distinct.setdefault(frozenset(term), term)
        if len(distinct) > _MOST_TERMS:
            raise InputError(f"it expands to more than {_MOST_TERMS} terms")
    return list(distinct.values())


def _interact(left: list[Term], right: list[Term]) -> list[Term]:
    terms = _union(tuple(dict.fromkeys(one + other)) for one in left for other in right)
    for term in terms:
        for variable in term:
            if len(term) > 1 and variable.function in SPECIALS:
                raise InputError(f"{variable.text} cannot be part of an interaction")
    return terms


class _Parser:
    """Recursive descent, from the loosest operators to the tightest: + and -, * and /, :, ^."""

    def __init__(self, tokens: list[str]) -> None:
        self.tokens = tokens
        self.depth = 0
        self.unclear: str | None = None

    def whole(self) -> list[Term]:
        terms = self.sum([()])
        if self.take("|"):
            raise InputError(
                f"the terms of the zeros have a formula of their own: leave out the bar, and give "
                f"nu='~ {' '.join(self.tokens)}' (--nu). A random intercept is written (1 | group)"
            )
        if self.tokens:
            raise InputError(f"{self.tokens[0]!r} is out of place (put a name with spaces in `backticks`)")
        return terms

    def take(self, *wanted: str) -> str | None:
        return self.tokens.pop(0) if self.tokens and self.tokens[0] in wanted else None

    def sum(self, terms: list[Term]) -> list[Term]:
        sign = self.take("+", "-") or "+"
        while True:
            none = self.take("0")
            other: list[Term] = [()] if none else self.product()
            if self.depth and (none or (sign == "-" and () in other)):
                self.unclear = "programs differ on 0 or - 1 inside brackets, so write it outside them"
            if (sign == "+") != bool(none):
                terms = _union(terms + other)
            else:
                terms = [term for term in terms if set(term) not in map(set, other)]
            if not (sign := self.take("+", "-") or ""):
                return terms

    def product(self) -> list[Term]:
        terms = self.interaction()
        while operator := self.take("*", "/"):
            other = self.interaction()
            if operator == "*":
                terms = _union(terms + other + _interact(terms, other))
            else:
                terms = _union(terms + _interact([tuple(each for term in terms for each in term)], other))
        return terms

    def interaction(self) -> list[Term]:
        terms = self.power()
        while self.take(":"):
            terms = _interact(terms, self.power())
        return terms

    def power(self) -> list[Term]:
        terms = base = self.atom()
        if self.take("^", "**"):
            order = self.take(*"123456789")
            if len(base) == 1:
                raise InputError(f"^ crosses terms; for a power write I({term_name(base[0])}^{order or 2})")
            if order is None:
                raise InputError("^ must be followed by a whole number from 1 to 9")
            for _ in range(int(order) - 1):
                terms = _union(terms + _interact(terms, base))
        return terms

    def atom(self) -> list[Term]:
        if self.tokens[:3] == ["(", "1", "|"]:
            return [(parse_variable(("random", "(", *self.bracketed()[3:])),)]
        if self.take("("):
            self.depth += 1
            if self.depth > _DEEPEST:
                raise InputError("its brackets are nested too deeply")
            terms = self.sum([])
            if self.take("|"):
                raise InputError("the only random effects are intercepts, written (1 | group)")
            if not self.take(")"):
                raise InputError("a bracket is not closed")
            self.depth -= 1
            return terms
        if self.take("1"):
            return [()]
        if not self.tokens or not NAME.fullmatch(self.tokens[0]):
            raise InputError(
                f"a column is needed {f'at {self.tokens[0]!r}' if self.tokens else 'at its end'}"
            )
        name = self.tokens.pop(0)
        return [(parse_variable((name, *(self.bracketed() if self.tokens[:1] == ["("] else ()))),)]

    def bracketed(self) -> list[str]:
        """Take the tokens up to the bracket that closes the next one."""
        depth = 0
        for position, token in enumerate(self.tokens, start=1):
            depth += (token == "(") - (token == ")")
            if not depth:
                inside, self.tokens = self.tokens[:position], self.tokens[position:]
                return inside
        raise InputError("a bracket is not closed")
