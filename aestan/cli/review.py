"""``aestan review``."""

from typing import Annotated

from aestan.cli import sources
from aestan.cli.options import AgeBands, Out, Seed, option, with_options
from aestan.cli.results import print_table, write_results
from aestan.progress import printable


@with_options
def review(
    reading: sources.Reading,
    filtering: sources.Filtering,
    files: sources.Files,
    target: Annotated[list[str], option("The product. Repeatable.", "P")],
    event: Annotated[str, option("The event: a term, or a group of --pool.", "E")],
    search: Annotated[
        list[str] | None,
        option("Also list reports whose narrative has all these words. Repeatable.", "TEXT"),
    ] = None,
    comparator: Annotated[list[str] | None, option("By default all other products. Repeatable.", "P")] = None,
    start: sources.Start = None,
    end: sources.End = None,
    adjust: Annotated[
        list[str] | None, option("Stratify by these, or none. By default as in signals.", "COLUMNS")
    ] = None,
    age_bands: AgeBands = None,
    seed: Seed = None,
    out: Out = None,
) -> None:
    """List the cases of one product and one event, and test their excess."""
    from aestan.signals.review.model import ReviewModel

    limits = filtering.arguments
    dropped = limits.pop("without_products") or ()
    model = ReviewModel(target, event, search or (), comparator or (), dropped, adjust, age_bands)
    fit = model.fit(
        reading.load(files, show_notes=False).filter(start=start, end=end, **limits), files=files, seed=seed
    )

    coded = fit.cases["coded"]
    found = f", and {(~coded).sum():,} more found by the search" if search else ""
    print(printable(f"{fit.target} with {fit.event}: {coded.sum():,} coded{found}."))
    print(f"{printable(fit.scope)}\n")
    print_table(
        fit.sensitivity[["analysis", "cases", "reports", "comparator_cases", "ror", "lower", "upper"]]
    )
    print("\nThe line listing, in summary.csv and report.html, holds personal data.")
    write_results(fit, out, "review", facts={"reading": reading.given})
