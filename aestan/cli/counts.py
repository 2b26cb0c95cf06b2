"""``aestan counts``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from aestan.cli import sources
from aestan.cli.options import Draws, Out, Seed, option, with_options
from aestan.cli.results import print_table, write_results
from aestan.errors import InputError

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
    filtering: sources.Filtering,
    files: _Files,
    mu: Annotated[str, option('The counts and the formula for mu: "aec ~ age + sex".', "FORMULA")],
    sigma: Annotated[str, option("The formula for sigma.", "FORMULA")] = "auto",
    nu: Annotated[
        str,
        option(
            "The formula for nu. auto is ~ 1, but a hurdle takes the terms of mu if zeros follow them.",
            "FORMULA",
        ),
    ] = "auto",
    tau: Annotated[str, option("The formula for tau, in families of four parameters.", "FORMULA")] = "auto",
    family: Annotated[str, option("A gamlss name, such as ZAPIG, NBI, PO or ZTNBI.", "NAME")] = "ZANBI",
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
    start: sources.Start = None,
    end: sources.End = None,
    draws: Draws = None,
    seed: Seed = None,
    out: Out = None,
) -> None:
    """Model counts, such as the number of events in a report."""
    from aestan.counts import CountModel

    levels: Any = reference or ()
    model = CountModel(mu, sigma, nu, family, weights, levels, tau=tau).with_draws(draws)
    if draws is not None and not model.sampler_for(method):
        raise InputError("--draws needs --method nuts.")
    fit = model.analyse(
        _read(files, reading, filtering.arguments | {"start": start, "end": end}),
        select=select,
        keep=keep or (),
        rank_families=rank_families,
        criterion=criterion,
        method=method,
        seed=seed,
    )
    _print(fit)
    write_results(fit, out, "counts", facts={"reading": reading.given})


def _read(files: list[Path], reading: sources.Reading, limits: dict[str, Any]) -> CountData:
    """Return one table as it is, for the model to read; anything else must be reports."""
    from aestan.data.sources import file_kind

    limits = {name: limit for name, limit in limits.items() if limit not in (None, [])}
    if len(files) == 1 and not (reading.given or limits) and file_kind(files) == "tables":
        return files[0]
    return reading.load(files, show_notes=False).filter(**limits)


def _print(fit: CountFit) -> None:
    from aestan.counts.results.ratios import joined

    model = fit.model
    heading = f"{model.family} model of {model.response}, {fit.n:,} observations"
    print(heading, *model.specification.equations(), sep="\n  ", end="\n\n")
    print_table(fit.summary().drop(columns="z", errors="ignore"), ["p_value"])
    if len(compared := joined(fit.ratios, fit.quartile_ratios)):
        print("\nRatios of expected counts:\n")
        print_table(compared.drop(columns=["at_boundary", *([] if compared["note"].any() else ["note"])]))
    if "families" in fit.comparisons:
        print("\nThe best families:\n")
        print_table(fit.comparisons["families"].head(5).drop(columns="n"))
    given = ", conditional on the random intercepts" if model.has_random_intercepts else ""
    criteria = f"AIC {fit.aic:.2f}, BIC {fit.bic:.2f}{given}"
    print(f"\nLog-likelihood {fit.log_likelihood:.2f}, df {fit.df:.4g}, {criteria}.")
    if fit.goodness_of_fit().verdict != "poor":  # which is among the cautions
        print(fit.goodness_of_fit())
