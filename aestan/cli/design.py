"""``aestan design``."""

from typing import TYPE_CHECKING, Annotated, Literal

from aestan.cli.efficacy_prior import Counts, Pair, PriorOptions
from aestan.cli.options import Out, option, with_options
from aestan.cli.results import print_table, write_results
from aestan.errors import InputError

if TYPE_CHECKING:
    from aestan.efficacy import DesignFit


@with_options
def design(
    prior: PriorOptions,
    look: Annotated[list[int], option("Total cases at a look. Repeat for each look.", "N")],
    threshold: Annotated[
        list[float] | None, option("Posterior probability needed for success: one, or one a look.", "P")
    ] = None,
    ratio: Annotated[float, option("Vaccine to control.")] = 1.0,
    null_ve: Annotated[float, option("The efficacy to be exceeded, as a fraction.")] = 0.3,
    alpha: Annotated[
        float | None,
        option(
            "Find the threshold that holds the type I error within this: 0.025 if no --threshold is "
            "given. With --threshold for the interim looks, only the final one is found."
        ),
    ] = None,
    spending: Annotated[
        Literal["obrien-fleming", "pocock"] | None,
        option("Spend --alpha by this function of Lan and DeMets, with a threshold for each look."),
    ] = None,
    futility: Annotated[
        float | None, option("Stop if the predictive probability of final success is below this.", "P")
    ] = None,
    futility_look: Annotated[
        list[int] | None, option("Apply futility only at the look with N cases. Repeatable.", "N")
    ] = None,
    true_ve: Annotated[
        list[float] | None, option("Another true efficacy to tabulate. Repeatable.", "VE")
    ] = None,
    power: Annotated[float | None, option("Find the cases that give this power at --true-ve.")] = None,
    attack_rate: Annotated[
        float | None, option("A control's risk over follow-up, to turn those cases into subjects.")
    ] = None,
    dropout: Annotated[float, option("Fraction of subjects who will not be evaluable.")] = 0.0,
    cases: Annotated[Counts, option("Cases so far, for a decision.", "V C")] = None,
    person_time: Annotated[Pair, option("Exposure so far, in place of --ratio.", "V C")] = None,
    at_look: Annotated[
        int | None, option("The planned look that --cases is. Default: the last reached.", "N")
    ] = None,
    out: Out = None,
) -> None:
    """Give a sequential trial's stopping boundaries and exact error rates."""
    from aestan.efficacy import SequentialDesign

    plan = SequentialDesign(
        look,
        threshold or None,
        ratio=ratio,
        null_ve=null_ve,
        prior=prior.chosen(),
        alpha=alpha,
        spending=spending,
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


def _print(fit: DesignFit) -> None:
    plan = fit.design
    print(fit.finding, fit.model, sep="\n\n", end="\n\n")
    print_table(fit.summary().astype({"threshold": "str"}))
    print()
    print_table(plan.operating_characteristics(fit.ve), ["power", "prob_early_success", "prob_futility"])
    binding = f" ({plan.binding_type_one_error:#.3g} if futility stops are binding)" if plan.futility else ""
    print(f"\nType I error: {plan.type_one_error:#.3g}{binding}")
