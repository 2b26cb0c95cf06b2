"""``aestan design``."""

from typing import TYPE_CHECKING, Annotated

import typer

from aestan.cli.efficacy import (
    BorrowCases,
    BorrowExposure,
    BorrowWeight,
    Counts,
    Guess,
    Pair,
    PriorShapes,
    chosen_prior,
)
from aestan.cli.options import Out
from aestan.cli.results import print_table, write_results
from aestan.errors import InputError

if TYPE_CHECKING:
    from aestan.efficacy import DesignFit


def design(
    look: Annotated[
        list[int], typer.Option(metavar="N", help="Total cases at a look. Repeat for each look.")
    ],
    threshold: Annotated[
        list[float] | None,
        typer.Option(metavar="P", help="Posterior probability needed for success: one, or one a look."),
    ] = None,
    ratio: Annotated[float, typer.Option(help="Vaccine to control.")] = 1.0,
    null_ve: Annotated[float, typer.Option(help="The efficacy to be exceeded, as a fraction.")] = 0.3,
    alpha: Annotated[
        float | None,
        typer.Option(
            help="Find the threshold that holds the type I error within this: 0.025 if no --threshold is "
            "given. With --threshold for the interim looks, only the final one is found."
        ),
    ] = None,
    futility: Annotated[
        float | None,
        typer.Option(metavar="P", help="Stop if the predictive probability of final success is below this."),
    ] = None,
    futility_look: Annotated[
        list[int] | None,
        typer.Option(metavar="N", help="Apply futility only at the look with N cases. Repeatable."),
    ] = None,
    true_ve: Annotated[
        list[float] | None, typer.Option(metavar="VE", help="Another true efficacy to tabulate. Repeatable.")
    ] = None,
    power: Annotated[
        float | None, typer.Option(help="Find the cases that give this power at --true-ve.")
    ] = None,
    attack_rate: Annotated[
        float | None, typer.Option(help="A control's risk over follow-up, to turn those cases into subjects.")
    ] = None,
    dropout: Annotated[float, typer.Option(help="Fraction of subjects who will not be evaluable.")] = 0.0,
    cases: Annotated[Counts, typer.Option(metavar="V C", help="Cases so far, for a decision.")] = None,
    person_time: Annotated[
        Pair, typer.Option(metavar="V C", help="Exposure so far, in place of --ratio.")
    ] = None,
    at_look: Annotated[
        int | None,
        typer.Option(metavar="N", help="The planned look that --cases is. Default: the last reached."),
    ] = None,
    prior: PriorShapes = None,
    guess: Guess = None,
    borrow_cases: BorrowCases = None,
    borrow_exposure: BorrowExposure = None,
    borrow_weight: BorrowWeight = None,
    out: Out = None,
) -> None:
    """Give a sequential trial's stopping boundaries and exact error rates."""
    from aestan.efficacy import SequentialDesign

    plan = SequentialDesign(
        look,
        threshold or None,
        ratio=ratio,
        null_ve=null_ve,
        prior=chosen_prior(prior, guess, borrow_cases, borrow_exposure, borrow_weight),
        alpha=alpha,
        futility=futility,
        futility_looks=futility_look or None,
    )
    interim = size = None
    if cases:
        interim = plan.interim(cases, person_time, look=at_look)
    elif person_time or at_look is not None:
        raise InputError("--person-time and --at-look need --cases.")
    if power is not None:
        if not true_ve or len(true_ve) > 1:
            raise InputError("--power needs exactly one --true-ve.")
        size = plan.size(power, true_ve[0], attack_rate=attack_rate, dropout=dropout)
    elif attack_rate is not None or dropout:
        raise InputError("--attack-rate and --dropout need --power.")
    fit = plan.fit(true_ve or (), interim=interim, size=size)
    _print(fit)
    write_results(fit, out, "design")


def _print(fit: "DesignFit") -> None:
    plan = fit.design
    print(plan, end="\n\n")
    print_table(fit.summary().astype({"threshold": "str"}))
    print()
    print_table(plan.operating_characteristics(fit.ve), ["power", "prob_early_success", "prob_futility"])
    binding = f" ({plan.binding_type_one_error:#.3g} if futility stops are binding)" if plan.futility else ""
    print(f"\nType I error: {plan.type_one_error:#.3g}{binding}")
    for extra in (fit.size, fit.interim):
        if extra:
            print(extra)
