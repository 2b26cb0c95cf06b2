"""``aestan efficacy``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from aestan.cli.options import Draws, Out, Seed
from aestan.cli.results import print_table, write_results
from aestan.errors import InputError

if TYPE_CHECKING:
    from aestan.efficacy import EfficacyFit, EfficacyPrior, SubgroupFit

Counts = tuple[int, int] | None
Pair = tuple[float, float] | None

PriorShapes = Annotated[
    Pair,
    typer.Option("--prior", metavar="A B", help="Beta prior on (1 - VE) / (2 - VE). Default: 0.700102 1."),
]
Guess = Annotated[
    Pair, typer.Option(metavar="VE LOWER", help="The prior as a median efficacy and its lower 95% limit.")
]
BorrowCases = Annotated[
    Counts, typer.Option(metavar="V C", help="An earlier trial's cases, for a robust prior.")
]
BorrowExposure = Annotated[Pair, typer.Option(metavar="V C", help="That trial's subjects or person-time.")]
BorrowWeight = Annotated[
    float | None, typer.Option(help="Probability that the earlier result applies. Default: 0.5.")
]


def efficacy(
    cases: Annotated[
        Counts, typer.Option(metavar="V C", help="Cases in the vaccine and control arms.")
    ] = None,
    subjects: Annotated[Counts, typer.Option(metavar="V C", help="Subjects in each arm.")] = None,
    person_time: Annotated[Pair, typer.Option(metavar="V C", help="Person-time in each arm.")] = None,
    paper: Annotated[bool, typer.Option("--paper", help="The posterior of DeWitt's program.")] = False,
    conditional: Annotated[
        bool, typer.Option("--conditional", help="Pfizer's model for subjects too. Needs no compiler.")
    ] = False,
    threshold: Annotated[
        list[float] | None,
        typer.Option(metavar="VE", help="Report P(VE > this) as well as 0.3 and 0.5. Repeatable."),
    ] = None,
    prior: PriorShapes = None,
    guess: Guess = None,
    borrow_cases: BorrowCases = None,
    borrow_exposure: BorrowExposure = None,
    borrow_weight: BorrowWeight = None,
    subgroups: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A table of subgroups or strains, in place of --cases."),
    ] = None,
    pooling: Annotated[
        Literal["separate", "partial"] | None,
        typer.Option(help="How subgroups are fitted. Default: separate."),
    ] = None,
    exposure: Annotated[
        Literal["subjects", "person-time"] | None, typer.Option(help="Which to use, if the table has both.")
    ] = None,
    tau_scale: Annotated[
        float | None, typer.Option(help="Prior scale of the spread between pooled subgroups. Default: 0.5.")
    ] = None,
    draws: Draws = None,
    seed: Seed = None,
    out: Out = None,
) -> None:
    """Estimate vaccine efficacy from a trial's cases."""
    from dataclasses import replace

    from aestan.efficacy import EfficacyModel

    if paper and conditional:
        raise InputError("--paper and --conditional are different models; choose one.")
    model = EfficacyModel(
        chosen_prior(prior, guess, borrow_cases, borrow_exposure, borrow_weight),
        method="paper" if paper else "conditional" if conditional else None,
        thresholds=(*EfficacyModel.thresholds, *(threshold or ())),
    )
    if draws is not None:
        model = replace(model, sampler=replace(model.sampler, draws=draws))
    if tau_scale is not None and pooling != "partial":
        raise InputError("--tau-scale needs --pooling partial.")
    fit: EfficacyFit | SubgroupFit
    if subgroups is not None:
        if cases or subjects or person_time:
            raise InputError("--subgroups takes its counts from the table; leave out the other counts.")
        options = {"pooling": pooling, "exposure": exposure, "tau_scale": tau_scale}
        fit = model.fit_subgroups(subgroups, seed=seed, **given(options))
        _print_subgroups(fit)
    elif cases is None:
        raise InputError(
            "Give --cases V C with --subjects V C or --person-time V C, or give --subgroups FILE."
        )
    elif pooling or exposure:
        raise InputError("--pooling and --exposure need --subgroups.")
    else:
        fit = model.fit(cases, subjects, person_time, seed=seed)
        _print_trial(fit)
    write_results(fit, out, "efficacy", [subgroups])


def given(options: dict[str, Any]) -> dict[str, Any]:
    """Return the options that the user gave, so that the others keep the library's defaults."""
    return {name: value for name, value in options.items() if value is not None}


def chosen_prior(
    shapes: Pair, guess: Pair, borrow_cases: Counts, borrow_exposure: Pair, borrow_weight: float | None
) -> "EfficacyPrior":
    """Return the prior that the options describe."""
    from aestan.efficacy import EfficacyPrior

    if shapes and guess:
        raise InputError("Give --prior or --guess, and not both.")
    prior = (
        EfficacyPrior.beta(*shapes) if shapes else EfficacyPrior.guess(*guess) if guess else EfficacyPrior()
    )
    if borrow_cases and borrow_exposure:
        return prior.borrow(borrow_cases, person_time=borrow_exposure, **given({"weight": borrow_weight}))
    if borrow_cases or borrow_exposure or borrow_weight is not None:
        raise InputError("Borrowing needs both --borrow-cases and --borrow-exposure.")
    return prior


def _print_trial(fit: "EfficacyFit") -> None:
    from dataclasses import replace

    from aestan.report.tables import format_probability

    print(replace(fit.model, method=fit.model.method_for(fit.trial)), end="\n\n")
    print_table(fit.summary())
    print()
    print_table(fit.intervals())
    print()
    for ve, chance in fit.prob_above().items():
        print(f"P(VE > {ve:g}): {format_probability(chance)}")


def _print_subgroups(fit: "SubgroupFit") -> None:
    for note in fit.notes:
        print(note)
    print_table(fit.summary().loc[:, : fit.probability_columns[-1]], fit.probability_columns)
    if fit.pooled:
        print()
        print_table(fit.population())
