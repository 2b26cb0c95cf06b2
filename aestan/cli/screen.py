"""``aestan screen``."""

from contextlib import nullcontext
from typing import Annotated

import typer

from aestan.cli import sources
from aestan.cli.options import AgeBands, Out, Seed, option, parse_age_bands, split_commas, with_options
from aestan.cli.results import print_table, write_results
from aestan.errors import InputError
from aestan.progress import announce

_ROWS = 20


@with_options
def screen(
    reading: sources.Reading,
    files: sources.Files,
    adjust: Annotated[list[str] | None, option("Stratify by these, such as age,sex.", "COLUMNS")] = None,
    age_bands: AgeBands = None,
    product: Annotated[
        list[str] | None, option("List and model only this product, still against all. Repeatable.", "P")
    ] = None,
    min_reports: Annotated[int, typer.Option(min=1, help="List only pairs with this many reports.")] = 1,
    model: Annotated[
        bool, option("Also fit the mixture model to each product. Needs CmdStan.", None, "--model")
    ] = False,
    workers: Annotated[int, typer.Option(min=1, help="With --model: products to fit at once.")] = 1,
    seed: Seed = None,
    out: Out = None,
) -> None:
    """Compute PRR, ROR, IC and EBGM for every product and event."""
    from concurrent.futures import ThreadPoolExecutor

    from aestan.signals.screening import model as screening

    if workers > 1 and not model:
        raise InputError("--workers needs --model.")
    reports = reading.load(files)
    # Threads suffice, since the sampling is done by CmdStan's own processes.
    with ThreadPoolExecutor(workers) if workers > 1 else nullcontext() as executor:
        fit = screening.screen(
            reports,
            adjust=split_commas(adjust),
            age_bands=parse_age_bands(age_bands),
            products=product,
            min_reports=min_reports,
            model=model,
            executor=executor,
            seed=seed,
        )
    for note in fit.notes[len(reports.notes) :]:
        announce(note)
    print(f"{len(reports):,} reports, {len(fit.pairs):,} product-event pairs. The highest by EB05:\n")
    odds = "ror_mh" if fit.settings["adjust"] else "ror"
    shown = ["product", "event", "n", "expected", "prr", odds, "ic", "ebgm", "eb05"]
    print_table(fit.summary().head(_ROWS)[shown + ["prob_signal"] * model], ["prob_signal"])
    print("\nPairs flagged:", ", ".join(f"{name} {count:,}" for name, count in fit.flags().sum().items()))
    write_results(fit, out, "screen", reading.inputs(files), {"reading": reading.given})
