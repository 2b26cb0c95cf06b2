"""``aestan signals``."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from aestan.cli import sources
from aestan.cli.options import (
    AgeBands,
    Draws,
    Out,
    Seed,
    option,
    parse_age_bands,
    parse_number,
    split_commas,
    with_options,
)
from aestan.cli.results import print_table, write_results
from aestan.errors import InputError, suggest
from aestan.progress import announce

if TYPE_CHECKING:
    from aestan.signals import SignalFit, SignalModel

_ROWS = 20


@with_options
def signals(
    reading: sources.Reading,
    files: sources.Files,
    target: Annotated[list[str], option("The product of interest. Repeatable.", "P")],
    comparator: Annotated[list[str] | None, option("By default all other products. Repeatable.", "P")] = None,
    min_age: Annotated[float | None, option("In years. Drops reports of unknown age.")] = None,
    max_age: Annotated[float | None, option("In years. Drops reports of unknown age.")] = None,
    sex: Annotated[list[str] | None, option("Keep only these of F, M and U.", "F,M")] = None,
    start: Annotated[str | None, option("The first report date.", "YYYY-MM-DD")] = None,
    end: Annotated[str | None, option("The last report date.", "YYYY-MM-DD")] = None,
    target_start: Annotated[str | None, option("Drop earlier target reports.", "YYYY-MM-DD")] = None,
    serious: Annotated[
        bool | None, option("Keep only these reports.", None, "--serious/--not-serious")
    ] = None,
    adjust: Annotated[list[str] | None, option("Stratify by these, such as age,sex.", "COLUMNS")] = None,
    continuous: Annotated[list[str] | None, option("Adjust for these as numbers.", "COLUMNS")] = None,
    age_bands: AgeBands = None,
    min_reports: Annotated[int | None, option("Reports that an event needs: 3, or 5 with --paper.")] = None,
    paper: Annotated[bool, option("The paper's cohort, regression and priors.", None, "--paper")] = False,
    negative_controls: Annotated[Path | None, option("A table with a column event.", "FILE")] = None,
    controls_exceeded: Annotated[
        int | None, option("Controls that a signal must exceed. By default all.")
    ] = None,
    empirical_null: Annotated[
        bool, option("Judge by a null fitted to the controls.", None, "--empirical-null")
    ] = False,
    probability: Annotated[float, option("The probability that a signal must pass.")] = 0.9,
    ror: Annotated[float, option("Without controls: the ROR that a signal must exceed.")] = 2.0,
    times_median: Annotated[float, option("Without controls: and this multiple of the median ROR.")] = 2.0,
    groups: Annotated[Path | None, option("A table of event and group, or mdhier.asc.", "FILE")] = None,
    all_classes: Annotated[
        bool, option("mdhier.asc: use secondary classes too.", None, "--all-classes")
    ] = False,
    baselines: Annotated[bool, option("Compare with the independent priors.", None, "--baselines")] = False,
    prior: Annotated[
        list[str] | None,
        option("A hyperparameter, as components=8; precision=0.1 for no mixture.", "NAME=VALUE"),
    ] = None,
    draws: Draws = None,
    seed: Seed = None,
    out: Out = None,
) -> None:
    """Find the events that are reported more often with a product."""
    from aestan.data.terms import read_groups
    from aestan.signals import SignalModel, SignalRule

    rule = SignalRule(probability, ror, times_median, controls_exceeded, empirical_null)
    model = (SignalModel.paper if paper else SignalModel)(negative_controls=negative_controls, rule=rule)
    model = _tuned(model, prior or [], draws)
    pairs = read_groups(groups, not all_classes) if groups else None
    reports = reading.load(files, show_notes=False)
    cohort = reports.cohort(
        target,
        comparator,
        min_age=min_age,
        max_age=max_age,
        sex=split_commas(sex),
        start=start,
        end=end,
        target_start=target_start,
        serious=serious,
        adjust=split_commas(adjust),
        continuous=split_commas(continuous),
        age_bands=parse_age_bands(age_bands),
        min_reports=min_reports,
        paper=paper,
    )
    fit = model.fit(cohort, seed).including(pairs, baselines=baselines)
    print_signals(fit)
    write_results(
        fit, out, "signals", [*reading.inputs(files), negative_controls, groups], {"reading": reading.given}
    )


def print_signals(fit: SignalFit) -> None:
    from aestan.signals.page import as_ratios

    table, found = as_ratios(fit.summary()), len(fit.signals())
    print_table(fit.cohort.attrition)
    for note in fit.notes:
        announce(note)
    print(f"\n{fit.cohort.n_target:,} target against {fit.cohort.n_comparator:,} comparator reports.")
    print(f"Signals: {found:,} of {len(table):,} events. Rule: {fit.calls}.\n")
    shown = [
        "event",
        "n_target",
        "n_comparator",
        "adjusted_ror",
        "ror_from",
        "ror_to",
        "prob_signal",
        "signal",
    ]
    print_table(table[shown].head(_ROWS), ["prob_signal"])
    if fit.groups is not None:
        print()
        print_table(fit.enrichment().head(_ROWS // 2))
    for warning in fit.warnings:
        announce(warning)
    print()


def _tuned(model: SignalModel, settings: list[str], draws: int | None) -> SignalModel:
    from dataclasses import asdict, replace

    from aestan.signals import IndependentPrior
    from aestan.signals.mixture.posterior import default_sampler

    values: dict[str, Any] = {}
    for setting in settings:
        name, _, text = setting.partition("=")
        number = parse_number(f"--prior {name}", text)
        values[name] = int(number) if number.is_integer() else number
    nuisance = values.pop("nuisance_precision", model.nuisance_precision)
    prior = IndependentPrior() if "precision" in values else model.prior
    for name in values.keys() - asdict(prior).keys():
        raise InputError(f"This prior has no hyperparameter {name!r}.{suggest(name, asdict(prior))}")
    prior = replace(prior, **values)
    sampler = None if draws is None else replace(default_sampler(prior), draws=draws)
    return replace(model, prior=prior, nuisance_precision=nuisance, sampler=sampler)
