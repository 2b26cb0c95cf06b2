"""``aestan signals``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from aestan.cli import sources
from aestan.cli.options import Draws, Kinds, NoCases, Out, Seed, option, with_options
from aestan.cli.results import print_table, write_results
from aestan.cli.signal_options import Adjusting, Judging
from aestan.progress import printable
from aestan.validate import names

if TYPE_CHECKING:
    import pandas as pd

    from aestan.signals import SignalFit

_ROWS = 20


@with_options
def signals(
    adjusting: Adjusting,
    judging: Judging,
    filtering: sources.Filtering,
    reading: sources.Reading,
    files: sources.Files,
    target: Annotated[list[str], option("The product of interest. Repeatable.", "P")],
    comparator: Annotated[list[str] | None, option("By default all other products. Repeatable.", "P")] = None,
    start: sources.Start = None,
    end: sources.End = None,
    target_start: Annotated[str | None, option("Drop earlier target reports.", "YYYY-MM-DD")] = None,
    continuous: Annotated[list[str] | None, option("Adjust for these as numbers.", "COLUMNS")] = None,
    min_reports: Annotated[int | None, option("Reports that an event needs: 3, or 5 with --paper.")] = None,
    paper: Annotated[bool, option("The paper's cohort, regression and priors.", None, "--paper")] = False,
    own_mixture: Annotated[
        bool, option("Fit the mixture to the target's events alone.", None, "--own-mixture")
    ] = False,
    negative_controls: Annotated[Path | None, option("A table with a column event.", "FILE")] = None,
    controls_exceeded: Annotated[
        int | None, option("Controls that a signal must exceed. By default all.")
    ] = None,
    empirical_null: Annotated[
        bool, option("Judge by a null fitted to the controls.", None, "--empirical-null")
    ] = False,
    groups: Annotated[Path | None, option("A table of event and group, or mdhier.asc.", "FILE")] = None,
    all_classes: Annotated[
        bool, option("mdhier.asc: use secondary classes too.", None, "--all-classes")
    ] = False,
    baselines: Annotated[bool, option("Compare with the independent priors.", None, "--baselines")] = False,
    kinds: Kinds = None,
    no_cases: NoCases = False,
    draws: Draws = None,
    seed: Seed = None,
    out: Out = None,
) -> None:
    """Find the events that are reported more often with a product."""
    from dataclasses import replace

    from aestan.data.terms import read_noted_groups
    from aestan.signals import SignalModel

    model = judging.applied_to(SignalModel.paper() if paper else SignalModel(own_mixture=own_mixture))
    rule = replace(model.rule, controls_exceeded=controls_exceeded, empirical_null=empirical_null)
    model = replace(model, negative_controls=negative_controls, rule=rule).with_draws(draws)
    if groups:
        read_noted_groups(groups, not all_classes)  # A bad file is refused before the wait.
    cohort = reading.load(files, show_notes=False).cohort(
        target,
        comparator,
        start=start,
        end=end,
        target_start=target_start,
        continuous=names(continuous),
        min_reports=min_reports,
        paper=paper,
        **adjusting.arguments,
        **filtering.arguments,
    )
    fit = model.fit(cohort.without_cases() if no_cases else cohort, seed, kinds=kinds)
    fit = fit.including(groups, not all_classes, baselines)
    print_signals(fit)
    write_results(fit, out, "signals", facts={"reading": reading.given})


def print_signals(fit: SignalFit) -> None:
    table, found = fit.summary(), fit.signals()
    print_table(fit.cohort.attrition)
    print(f"\n{fit.cohort.n_target:,} target against {fit.cohort.n_comparator:,} comparator reports.")
    print(printable(table["scope"][0]))
    print(
        f"Signals: {len(found):,} of {len(table):,} events, {found['strong'].sum():,} of them strong. "
        f"Rule: {fit.calls}.\n"
    )
    print_calls(table, ["event", "n_target", "n_comparator"])
    if fit.groups is not None:
        print()
        print_table(fit.enrichment().head(_ROWS // 2))
    print()


def print_calls(table: pd.DataFrame, names: list[str]) -> None:
    """Print the first clinical rows of a table of calls, and count the signals of other kinds."""
    shown = table.head(_ROWS).rename(
        columns={"adjusted_ror_lower": "ror_from", "adjusted_ror_upper": "ror_to"}
    )
    shared = ["shared_with"] * bool((shown["shared_with"] != "").any())
    columns = [*names, "adjusted_ror", "ror_from", "ror_to", "prob_signal", "signal", "strong", *shared]
    print_table(shown[columns], ["prob_signal"])
    apart = table["kind"][table["signal"] & (table["kind"] != "clinical")].value_counts()
    if len(apart):
        print(
            "Signals of other kinds, listed after the clinical events:",
            ", ".join(f"{kind} {count:,}" for kind, count in apart.items()),
        )
