"""``aestan convert``: downloads in, one tidy table out."""

from pathlib import Path
from typing import Annotated

import typer

from aestan.cli import sources
from aestan.cli.options import with_options
from aestan.errors import InputError
from aestan.progress import announce


@with_options
def convert(
    reading: sources.Reading,
    files: sources.Files,
    out: Annotated[
        Path, typer.Option(dir_okay=False, metavar="TABLE", help="The .parquet, .csv or .csv.gz to write.")
    ],
) -> None:
    """Write reports as a tidy table, with a row for each report, product and event."""
    from aestan.data.export import check_table_name, tidy_sizes, write_tidy
    from aestan.data.readers import vaers
    from aestan.data.tables.text import counted

    check_table_name(out)
    if out.resolve() in {path.resolve() for path in reading.inputs(files)}:
        raise InputError(f"{out} is an input, and would be lost. Choose another --out.")
    if vaers.FILE_NAME.fullmatch(out.name):
        raise InputError(
            f"{out} is named like a VAERS download, and could replace one. Choose another --out."
        )
    reports = reading.load(files)
    write_tidy(reports, out)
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
