"""Comparing models, always on the same rows: stepwise selection, families, and finished fits."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from aestan.counts.families import FAMILIES, Zero, find_family
from aestan.counts.formula import Formula, Term, contains, parse_formula, special_of, term_name
from aestan.counts.observations import Observations
from aestan.data.cohort.strata import as_names
from aestan.engine import loo, resolve_seed
from aestan.errors import InputError, suggest
from aestan.progress import progress

if TYPE_CHECKING:
    from aestan.counts.fit import CountFit
    from aestan.counts.model import CountModel

_MEASURES = ["df", "log_likelihood", "aic", "bic"]


def compare(fits: Mapping[str, CountFit], criterion: str = "aic") -> pd.DataFrame:
    """Rank fits of the same rows, best first.

    Parameters
    ----------
    fits : mapping
        Fits by name. Fits to different rows are refused: fit each model to ``largest.observe(data)``.
    criterion : {"aic", "bic", "loo"}
        ``"loo"`` needs fits by NUTS.
    """
    _require_one_of("criterion", criterion, ("aic", "bic", "loo"))
    if not fits:
        raise InputError("There are no fits to compare.")
    (first, model), *_ = fits.items()
    for name, fit in fits.items():
        if not fit.observations.same_rows(model.observations):
            raise InputError(
                f"{first!r} ({model.n:,} observations) and {name!r} ({fit.n:,}) were fitted to "
                "different rows, so their likelihoods cannot be compared. "
                "Fit both to largest_model.observe(data)."
            )
    if criterion == "loo":
        table = loo.compare({name: fit.loo() for name, fit in fits.items()})
        return table.assign(converged=[fits[name].diagnostics.ok for name in table["model"]])
    return _ranked([{"model": name, **_measures(fit)} for name, fit in fits.items()], criterion)


def rank_families(
    model: CountModel, rows: Observations, names: Iterable[str] | None, criterion: str
) -> pd.DataFrame:
    _require_comparable(model, criterion)
    usual = [name for name, family in FAMILIES.items() if family.zero != Zero.TRUNCATED]
    families = list(map(find_family, usual if names is None else as_names(names)))
    by_role = {each.role: model.formulas[each.name] for each in model.distribution.parameters}
    found = []
    with progress("Fitting families", len(families)) as advance:
        for family in dict.fromkeys(families):
            formulas = {each.name: by_role[each.role] for each in family.parameters if each.role in by_role}
            try:
                fit = model.with_formulas(formulas, family.name).fit(rows, seed=0)
                note = "at a boundary" if fit.estimates.unbounded.any() else ""
                found.append({"family": family.name, **_measures(fit), "note": note})
            except InputError as refusal:
                found.append({"family": family.name, "converged": False, "note": str(refusal)})
            advance(1)
    if not any("df" in row for row in found):
        raise InputError(found[0]["note"] if found else "No family is named.")
    table = _ranked(found, criterion)
    table.attrs["notes"] = rows.notes
    return table


def select(
    model: CountModel,
    rows: Observations,
    direction: str,
    criterion: str,
    parameters: Iterable[str] | None,
    keep: Iterable[str],
    seed: int | None,
) -> CountFit:
    _require_comparable(model, criterion)
    _require_one_of("direction", direction, ("forward", "backward", "both"))
    scope, seed = model.formulas, resolve_seed(seed)
    chosen = as_names(scope if parameters is None else parameters)
    for name in chosen:
        _require_one_of("A parameter", name, scope)
    kept = _kept_terms(scope, as_names(keep))
    least = {
        name: scope[name].with_terms(term for term in scope[name].terms if kept(term)) for name in chosen
    }
    best = model.with_formulas(scope if direction == "backward" else scope | least).fit(rows, seed=seed)
    steps = [{"step": 0, "parameter": "", "change": "start", **_measures(best), "chosen": True}]
    for name in chosen:
        while moves := dict(_moves(best.model.formulas[name], scope[name], least[name], direction)):
            models = (model.with_formulas(best.model.formulas | {name: each}) for each in moves.values())
            fits = {change: each.fit(rows, seed=seed) for change, each in zip(moves, models, strict=True)}
            winner = min([best, *fits.values()], key=lambda fit: _standing(fit, criterion))
            step = {"step": steps[-1]["step"] + 1, "parameter": name}
            for change, fit in sorted(fits.items(), key=lambda pair: getattr(pair[1], criterion)):
                steps.append({**step, "change": change, **_measures(fit), "chosen": fit is winner})
            if winner is best:
                break
            best = winner
    return replace(best, comparisons={**best.comparisons, "selection": pd.DataFrame(steps)})


def _standing(fit: CountFit, criterion: str) -> tuple[bool, float]:
    """Converged fits come first. Rounding keeps the optimiser's noise from breaking a tie."""
    return not fit.diagnostics.ok, round(getattr(fit, criterion), 5)


def _kept_terms(scope: Mapping[str, Formula], keep: Iterable[str]) -> Callable[[Term], bool]:
    """Return a test for the terms that always stay: intercepts, offsets, those named and their margins."""
    terms = [term for formula in scope.values() for term in formula.terms]
    named: list[Term] = []
    for text in keep:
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


def _measures(fit: CountFit) -> dict[str, Any]:
    return {"n": fit.n, **{name: getattr(fit, name) for name in _MEASURES}, "converged": fit.diagnostics.ok}


def _ranked(rows: list[dict[str, Any]], criterion: str) -> pd.DataFrame:
    table = pd.DataFrame(rows).sort_values(criterion, kind="stable", ignore_index=True)
    table = table[[table.columns[0], "n", *_MEASURES, "converged", *table.columns.intersection(["note"])]]
    table.insert(len(_MEASURES) + 2, "difference", table[criterion] - table[criterion].min())
    return table.astype({"n": "Int64"})


def _require_comparable(model: CountModel, criterion: str) -> None:
    _require_one_of("criterion", criterion, ("aic", "bic"))
    if model.has_random_intercepts:
        raise InputError(
            "Selection and ranking use maximum likelihood, which cannot fit random intercepts. Leave them "
            "out, or fit by NUTS and compare by LOO."
        )


def _require_one_of(what: str, given: str, known: Iterable[str]) -> None:
    if given not in known:
        raise InputError(f"{what} must be one of {', '.join(known)}; got {given!r}.")
