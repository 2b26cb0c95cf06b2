"""``aestan screen``."""

from typing import Annotated

import typer

from aestan.cli import sources
from aestan.cli.options import Draws, Kinds, Out, Seed, option, with_options
from aestan.cli.results import print_table, write_results
from aestan.cli.signal_options import Adjusting, Judging, Workers, worker_pool
from aestan.cli.signals import print_calls
from aestan.errors import InputError
from aestan.progress import printable

_ROWS = 20


@with_options
def screen(
    adjusting: Adjusting,
    judging: Judging,
    filtering: sources.Filtering,
    reading: sources.Reading,
    files: sources.Files,
    start: sources.Start = None,
    end: sources.End = None,
    product: Annotated[
        list[str] | None, option("List only this product, still against all. Repeatable.", "P")
    ] = None,
    min_reports: Annotated[int, typer.Option(min=1, help="List only pairs with this many reports.")] = 1,
    model: Annotated[
        bool,
        option(
            "Without the model: the classical measures alone, with no compiler.", None, "--model/--no-model"
        ),
    ] = True,
    kinds: Kinds = None,
    workers: Workers = 1,
    draws: Draws = None,
    seed: Seed = None,
    out: Out = None,
) -> None:
    """Find the signals of every product, with PRR, ROR, IC and EBGM beside them."""
    from aestan.signals import ScreenModel

    if not model and (workers > 1 or draws or judging != Judging()):
        raise InputError(
            "--workers, --draws and the options of the rule and prior need the model: drop --no-model."
        )
    chosen = ScreenModel(
        products=product, min_reports=min_reports, classical_only=not model, **adjusting.arguments
    )
    chosen = judging.applied_to(chosen).with_draws(draws)
    reports = reading.load(files, show_notes=False).filter(start=start, end=end, **filtering.arguments)
    with worker_pool(workers) as executor:
        fit = chosen.fit(reports, seed=seed, executor=executor, kinds=kinds)
    print_table(fit.attrition)
    print(
        f"\n{len(reports):,} reports, {len(fit.pairs):,} product-event pairs.",
        printable(fit.facts()["scope"]),
    )
    if model:
        print(
            f"Signals: {len(fit.signals()):,}, {fit.pairs['strong'].sum():,} of them strong. "
            f"Rule: {fit.settings['rule']}.\n"
        )
        print_calls(fit.pairs, ["product", "event", "n"])
    else:
        odds = "ror_mh" if fit.settings["adjust"] else "ror"
        print("The highest by EB05:\n")
        print_table(
            fit.pairs.head(_ROWS)[["product", "event", "n", "expected", "prr", odds, "ic", "ebgm", "eb05"]]
        )
    print("\nPairs flagged:", ", ".join(f"{name} {count:,}" for name, count in fit.flags().sum().items()))
    write_results(fit, out, "screen", facts={"reading": reading.given})
