"""``aestan efficacy``."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from aestan.cli.efficacy_adtte import AdtteOptions
from aestan.cli.efficacy_prior import Counts, Pair, PriorOptions
from aestan.cli.options import Draws, Out, Seed, option, with_options
from aestan.cli.results import print_table, write_results
from aestan.errors import InputError
from aestan.progress import printable
from aestan.wording import joined

if TYPE_CHECKING:
    import pandas as pd

    from aestan.efficacy import EfficacyFit, SubgroupFit, TimeToCaseFit

_EVERY_NTH_DAY = 10  # of the curve, on the terminal


@with_options
def efficacy(
    times: AdtteOptions,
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
    level: Annotated[float, option("The probability in every interval.", "L")] = 0.95,
    adtte: Annotated[
        Path | None, option("Each subject's time to a case, as ADaM's ADTTE, in place of --cases.", "FILE")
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
    """Estimate vaccine efficacy from a trial's counts, or from each subject's time to a case."""
    from aestan.efficacy import EfficacyModel, TimeToCaseModel

    counts = {"cases": cases, "subjects": subjects, "person_time": person_time}
    of_table = _given(pooling=pooling, exposure=exposure, tau_scale=tau_scale)
    shared: dict[str, Any] = {"thresholds": (*EfficacyModel.thresholds, *(threshold or ())), "level": level}
    fit: EfficacyFit | SubgroupFit | TimeToCaseFit
    if adtte is not None:
        others = _given(**counts, subgroups=subgroups, paper=paper or None, conditional=conditional or None)
        _refuse(others | of_table, "cannot go with --adtte, which has --by for subgroups")
        fit = (
            TimeToCaseModel(prior.chosen(), **shared, **times.given()).with_draws(draws).fit(adtte, seed=seed)
        )
        _print_times(fit)
        write_results(fit, out, "efficacy")
        return
    _refuse(times.given(), "cannot go without --adtte")
    if paper and conditional:
        raise InputError("--paper and --conditional are different models; choose one.")
    if tau_scale is not None and pooling != "partial":
        raise InputError("--tau-scale needs --pooling partial.")
    method: Any = "paper" if paper else "conditional" if conditional else None
    model = EfficacyModel(prior.chosen(), method=method, **shared).with_draws(draws)
    if subgroups is not None:
        _refuse(_given(**counts), "cannot go with --subgroups, which takes its counts from the table")
        fit = model.fit_subgroups(subgroups, seed=seed, **of_table)
        _print_subgroups(fit)
    elif cases is None:
        raise InputError(
            "Give --cases V C with --subjects V C or --person-time V C; or --subgroups FILE; or --adtte FILE."
        )
    else:
        _refuse(of_table, "cannot go without --subgroups")
        fit = model.fit(cases, subjects, person_time, seed=seed)
        _print_trial(fit)
    write_results(fit, out, "efficacy")


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _refuse(options: dict[str, Any], why: str) -> None:
    if options:
        raise InputError(f"{joined('--' + name.replace('_', '-') for name in options)} {why}.")


def _print_start(finding: str, model: object) -> None:
    print(*map(printable, f"{finding}\n\n{model}".split("\n")), sep="\n")


def _print_tables(*tables: pd.DataFrame) -> None:
    for table in tables:
        print()
        print_table(table, [name for name in table.columns if name.startswith("prob_")])


def _print_trial(fit: EfficacyFit) -> None:
    from aestan.report.tables import format_probability

    _print_start(fit.finding, replace(fit.model, method=fit.model.method_for(fit.trial)))
    _print_tables(fit.summary(), fit.intervals())
    print()
    for ve, chance in fit.prob_above().items():
        print(f"P(VE > {ve:g}): {format_probability(chance)}")


def _print_subgroups(fit: SubgroupFit) -> None:
    _print_start(fit.finding, replace(fit.model, method=fit.facts()["method"]))
    _print_tables(
        fit.summary().loc[:, : fit.probability_columns[-1]], *[fit.population()] if fit.pooled else []
    )


def _print_times(fit: TimeToCaseFit) -> None:
    _print_start(fit.finding, fit.model)
    _print_tables(fit.arms, fit.intervals())
    if fit.model.adjust:
        _print_tables(fit.primary.covariates)
    if fit.waning:
        _print_tables(fit.waning.curve[::_EVERY_NTH_DAY])
    if fit.by:
        _print_tables(fit.by.table)
