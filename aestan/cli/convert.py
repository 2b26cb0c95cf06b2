"""``aestan convert``: downloads in, one tidy table out."""

from pathlib import Path
from typing import Annotated

import typer

from aestan.cli import sources
from aestan.cli.options import with_options
from aestan.errors import InputError
from aestan.progress import announce
from aestan.wording import counted


@with_options
def convert(
    reading: sources.Reading,
    files: sources.Files,
    out: Annotated[
        Path, typer.Option(dir_okay=False, metavar="TABLE", help="The .parquet, .csv or .csv.gz to write.")
    ],
    list_duplicates: Annotated[
        Path | None,
        typer.Option(
            dir_okay=False, metavar="CSV", help="Write the duplicates that were dropped to this new file."
        ),
    ] = None,
) -> None:
    """Write reports as a tidy table, with a row for each report, product and event."""
    from aestan.data.export import check_table_name, tidy_sizes, write_tidy
    from aestan.data.readers import vaers
    from aestan.data.tables.formats import PARQUET
    from aestan.files import write_csv

    check_table_name(out)
    if out.resolve() in {path.resolve() for path in reading.inputs(files)}:
        raise InputError(f"{out} is an input, and would be lost. Choose another --out.")
    if vaers.FILE_NAME.fullmatch(out.name):
        raise InputError(
            f"{out} is named like a VAERS download, and could replace one. Choose another --out."
        )
    if list_duplicates and (list_duplicates.exists() or list_duplicates.resolve() == out.resolve()):
        raise InputError(f"{list_duplicates} would be replaced. Give --list-duplicates a new file.")
    reports = reading.load(files)
    if list_duplicates and not len(reports.duplicates.columns):
        raise InputError("--list-duplicates needs FAERS downloads, or a table and --drop-duplicates.")
    write_tidy(reports, out)
    if list_duplicates:
        write_csv(reports.duplicates, list_duplicates)
    if reports.history and out.suffix.lower() not in PARQUET:
        announce(
            "Only Parquet keeps what was known of a case before its follow-ups. Use it for --end and monitor."
        )
    sizes = tidy_sizes(reports)
    if rowless := int((sizes == 0).sum()):
        announce(f"The table has no row for {counted(rowless, 'report')} with no event.")
    totals = {
        "report": len(reports) - rowless,
        "product": len(reports.products),
        "event": len(reports.events),
        "row": int(sizes.sum()),
    }
    print(", ".join(counted(number, noun) for noun, number in totals.items()))
    print(out.resolve())
