"""Stepwise selection of terms, always on the same rows."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from itertools import cycle
from typing import Any

import pandas as pd

from aestan.counts.choose.candidate import CandidateFit
from aestan.counts.choose.merging import merge_levels
from aestan.counts.formula.parser import Formula, Term, contains, parse_formula, special_of, term_name
from aestan.counts.observations import Observations
from aestan.counts.solve.problem import Specification
from aestan.errors import InputError, suggest
from aestan.progress import progress
from aestan.validate import names, one_of, several

DIRECTIONS = ("forward", "backward", "both")
# Criteria are compared to this many decimals, so that the optimiser's noise cannot break a tie.
_DECIMALS = 5


def select_terms(
    scope: Specification,
    rows: Observations,
    direction: str,
    criterion: str,
    parameters: str | Iterable[str] | None,
    keep: str | Iterable[str],
) -> tuple[Specification, pd.DataFrame]:
    """Return the chosen model, and every step tried.

    The parameters are visited in turn until none changes: a term that enters sigma may then be needed in mu.
    """
    one_of("direction", direction, DIRECTIONS)
    widest = scope.formulas
    visited = [
        one_of("A parameter", name, widest) for name in names(widest if parameters is None else parameters)
    ]
    kept = _kept_terms(widest, keep)
    least = {name: widest[name].with_terms(filter(kept, widest[name].terms)) for name in visited}

    @cache
    def measure(*formulas: Formula) -> dict[str, Any]:
        specification = scope.with_formulas(dict(zip(widest, formulas, strict=True)))
        return CandidateFit.fit(merge_levels(specification, rows)[0], rows).columns()

    def standing(formulas: dict[str, Formula]) -> tuple[bool, float]:
        found = measure(*formulas.values())
        return not found["converged"], round(found[criterion], _DECIMALS)

    best = {**widest, **({} if direction == "backward" else least)}
    with progress("Selecting terms"):
        steps = [{"step": 0, "parameter": "", "change": "start", **measure(*best.values()), "chosen": True}]
        settled: set[str] = set()
        for name in cycle(visited):
            if name in settled:
                break
            while moves := dict(_moves(best[name], widest[name], least[name], direction)):
                tried = {change: best | {name: formula} for change, formula in moves.items()}
                winner = min([best, *tried.values()], key=standing)
                step = {"step": steps[-1]["step"] + 1, "parameter": name}
                found = [
                    {**step, "change": change, **measure(*each.values()), "chosen": each is winner}
                    for change, each in tried.items()
                ]
                steps += sorted(found, key=lambda row: row[criterion])
                if winner is best:
                    break
                best, settled = winner, set()
            settled.add(name)
    return scope.with_formulas(best), pd.DataFrame(steps)


def _kept_terms(scope: Mapping[str, Formula], keep: str | Iterable[str] | None) -> Callable[[Term], bool]:
    """Return a test for the terms that always stay: intercepts, offsets, those named and their margins."""
    terms = [term for formula in scope.values() for term in formula.terms]
    named: list[Term] = []
    # Commas part terms, except inside one such as poly(age, 2) or `dose, mg`.
    parts = (
        part
        for text in several(() if keep is None else keep)
        for part in re.findall(r"(?:`[^`]*`|[^,]|,(?=[^(]*\)))+", text)
    )
    for text in filter(None, map(str.strip, parts)):
        wanted = [
            term
            for term in terms
            if term_name(term) == text or set(term) in map(set, parse_formula(f"0 + {text}").terms)
        ]
        if not wanted:
            raise InputError(f"The model has no term {text!r} to keep.{suggest(text, map(term_name, terms))}")
        named += wanted
    return lambda term: (
        not term or special_of(term) == "offset" or any(set(term) <= set(each) for each in named)
    )


def _moves(current: Formula, scope: Formula, least: Formula, direction: str) -> Iterator[tuple[str, Formula]]:
    """Yield the formulas one term away. An interaction is never in without its margins."""
    inside = set(current.terms)
    for term in scope.terms:
        if term in inside:
            allowed = (
                direction != "forward"
                and term not in least.terms
                and not any(contains(x, term) for x in inside)
            )
        else:
            allowed = direction != "backward" and all(x in inside for x in scope.terms if contains(term, x))
        if allowed:
            change = f"{'drop' if term in inside else 'add'} {term_name(term)}"
            yield change, scope.with_terms(each for each in scope.terms if each in inside ^ {term})
