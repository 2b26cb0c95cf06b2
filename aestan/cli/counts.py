"""``aestan counts``."""

import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from aestan.cli import sources
from aestan.cli.options import Draws, Out, Seed, option, with_options
from aestan.cli.results import print_table, write_results
from aestan.errors import InputError
from aestan.progress import announce

if TYPE_CHECKING:
    from aestan.counts import CountFit
    from aestan.counts.observations import CountData

_Files = Annotated[
    list[Path],
    typer.Argument(
        help="A table of counts; or reports (tidy or wide tables, VAERS or FAERS downloads), whose number of "
        "events is the column aec.",
        metavar="FILES",
        show_default=False,
    ),
]


@with_options
def counts(
    reading: sources.Reading,
    files: _Files,
    mu: Annotated[str, option('The counts and the formula for mu: "aec ~ age + sex".', "FORMULA")],
    sigma: Annotated[str, option("The formula for sigma.", "FORMULA")] = "~ 1",
    nu: Annotated[
        str | None,
        option("The formula for nu. By default ~ 1 or, with no --family, what zeros need.", "FORMULA"),
    ] = None,
    family: Annotated[
        str | None, option("A gamlss name, such as ZAPIG, NBI, PO or ZTNBI. By default ZANBI.", "NAME")
    ] = None,
    method: Annotated[str | None, option("By default ml, or nuts with random intercepts.", "ml|nuts")] = None,
    weights: Annotated[str | None, option("Frequency weights.", "COLUMN")] = None,
    reference: Annotated[
        list[str] | None, option("A factor's reference level. Repeatable.", "COLUMN=LEVEL")
    ] = None,
    select: Annotated[
        str | None, option("Choose among the formulas' terms.", "forward|backward|both")
    ] = None,
    keep: Annotated[list[str] | None, option("With --select: terms that stay in.", "TERMS")] = None,
    rank_families: Annotated[
        bool, option("Also fit and rank every family.", None, "--rank-families")
    ] = False,
    criterion: Annotated[
        str | None, option("By default bic for --select and aic for --rank-families.", "aic|bic")
    ] = None,
    draws: Draws = None,
    seed: Seed = None,
    out: Out = None,
) -> None:
    """Model counts, such as the number of events in a report."""
    from aestan.counts import CountModel

    model = CountModel(
        mu, sigma, nu or "", family or "", weights, dict(map(_reference_level, reference or ()))
    )
    nuts = model.uses_nuts(method)
    for flag, given, needs, met in (
        ("--draws", draws is not None, "--method nuts", nuts),
        ("--keep", keep, "--select", select),
        ("--criterion", criterion, "--select or --rank-families", select or rank_families),
    ):
        if given and not met:
            raise InputError(f"{flag} needs {needs}.")
    if draws is not None:
        model = replace(model, sampler=replace(model.nuts, draws=draws))
    rows = model.observe(_read(files, reading))
    comparisons = {}
    if select:
        fit = model.select(rows, select, (criterion or "bic").lower(), keep=_terms(keep or []), seed=seed)
        model, comparisons = fit.model, dict(fit.comparisons)
    if rank_families:
        comparisons["families"] = model.rank_families(rows, criterion=(criterion or "aic").lower())
    if nuts or not select:
        fit = model.fit(rows, method, seed)
    fit = replace(fit, comparisons={**fit.comparisons, **comparisons})
    _print(fit)
    write_results(fit, out, "counts", reading.inputs(files), {"reading": reading.given})


def _terms(lists: list[str]) -> list[str]:
    """Split at commas, but not inside a term such as ``poly(age, 2)``."""
    terms = (term.strip() for text in lists for term in re.split(r",(?![^(]*\))", text))
    return [term for term in terms if term]


def _reference_level(given: str) -> tuple[str, str]:
    column, _, level = given.partition("=")
    if not level.strip():
        raise InputError(f"--reference takes COLUMN=LEVEL, such as sex=F; got {given!r}.")
    return column.strip(), level.strip()


def _read(files: list[Path], reading: sources.Reading) -> "CountData":
    """Return one table as it is, for the model to read; anything else must be reports."""
    from aestan.data.sources import file_kind

    if len(files) == 1 and not reading.given and file_kind(files) == "tables":
        return files[0]
    return reading.load(files, show_notes=False)


def _print(fit: "CountFit") -> None:
    model = fit.model
    heading = f"{model.family} model of {model.response}, {fit.n:,} observations"
    print(heading, *model.equations(), sep="\n  ", end="\n\n")
    print_table(fit.summary().drop(columns="z", errors="ignore"), ["p_value"])
    if len(fit.ratios):
        print("\nRatios of expected counts:\n")
        print_table(fit.ratios.drop(columns="at_boundary"))
    if "families" in fit.comparisons:
        print("\nThe best families:\n")
        print_table(fit.comparisons["families"].head(5).drop(columns="n"))
    given = ", conditional on the random intercepts" if model.has_random_intercepts else ""
    criteria = f"AIC {fit.aic:.2f}, BIC {fit.bic:.2f}{given}"
    print(f"\nLog-likelihood {fit.log_likelihood:.2f}, df {fit.df:.4g}, {criteria}.")
    for note in (*fit.notes, *fit.ratios.attrs["notes"]):
        announce(note)
