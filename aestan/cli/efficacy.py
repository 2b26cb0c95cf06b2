"""``aestan efficacy``."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from aestan.cli.efficacy_prior import Counts, Pair, PriorOptions
from aestan.cli.options import Draws, Out, Seed, option, with_options
from aestan.cli.results import print_table, write_results
from aestan.errors import InputError
from aestan.progress import announce

if TYPE_CHECKING:
    from aestan.efficacy import EfficacyFit, SubgroupFit


@with_options
def efficacy(
    prior: PriorOptions,
    cases: Annotated[Counts, option("Cases in the vaccine and control arms.", "V C")] = None,
    subjects: Annotated[Counts, option("Subjects in each arm.", "V C")] = None,
    person_time: Annotated[Pair, option("Person-time in each arm.", "V C")] = None,
    paper: Annotated[bool, option("The posterior of DeWitt's program.", None, "--paper")] = False,
    conditional: Annotated[
        bool, option("Pfizer's model for subjects too. Needs no compiler.", None, "--conditional")
    ] = False,
    threshold: Annotated[
        list[float] | None, option("Report P(VE > this) as well as 0.3 and 0.5. Repeatable.", "VE")
    ] = None,
    subgroups: Annotated[
        Path | None, option("A table of subgroups or strains, in place of --cases.", "FILE")
    ] = None,
    pooling: Annotated[
        Literal["separate", "partial"] | None, option("How subgroups are fitted. Default: separate.")
    ] = None,
    exposure: Annotated[
        Literal["subjects", "person-time"] | None, option("Which to use, if the table has both.")
    ] = None,
    tau_scale: Annotated[
        float | None, option("Prior scale of the spread between pooled subgroups. Default: 0.5.")
    ] = None,
    draws: Draws = None,
    seed: Seed = None,
    out: Out = None,
) -> None:
    """Estimate vaccine efficacy from a trial's cases."""
    from aestan.efficacy import EfficacyModel

    if paper and conditional:
        raise InputError("--paper and --conditional are different models; choose one.")
    model = EfficacyModel(
        prior.chosen(),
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
        given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
        fit = model.fit_subgroups(subgroups, seed=seed, **given)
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
    for note in fit.notes:
        announce(note)
    write_results(fit, out, "efficacy", [subgroups])


def _print_trial(fit: "EfficacyFit") -> None:
    from aestan.report.tables import format_probability

    print(replace(fit.model, method=fit.model.method_for(fit.trial)), end="\n\n")
    print_table(fit.summary())
    print()
    print_table(fit.intervals())
    print()
    for ve, chance in fit.prob_above().items():
        print(f"P(VE > {ve:g}): {format_probability(chance)}")


def _print_subgroups(fit: "SubgroupFit") -> None:
    print(replace(fit.model, method=fit.facts()["method"]), end="\n\n")
    print_table(fit.summary().loc[:, : fit.probability_columns[-1]], fit.probability_columns)
    if fit.pooled:
        print()
        print_table(fit.population())
