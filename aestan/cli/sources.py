"""The FILES argument and the reader options that `signals`, `screen`, `counts` and `convert` share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from aestan.errors import InputError
from aestan.progress import announce

if TYPE_CHECKING:
    from aestan.data.reports import Reports


def _option(flag: str, text: str, metavar: str | None = None) -> Any:
    return typer.Option(flag, help=text, metavar=metavar, rich_help_panel="Reading", show_default=False)


Files = Annotated[
    list[Path],
    typer.Argument(
        help="VAERS or FAERS downloads (zips, folders or loose files), or tables of reports.",
        metavar="FILES...",
        show_default=False,
    ),
]
Columns = Annotated[
    list[str] | None, _option("--column", "A table's own name for a column, as event=PT.", "ROLE=NAME")
]
PrimaryOnly = Annotated[bool, _option("--primary-only", "VAERS: leave out follow-up reports.")]
ByManufacturer = Annotated[
    bool, _option("--by-manufacturer", "VAERS: split every product, as in COVID19/MODERNA.")
]
Roles = Annotated[
    list[str] | None,
    _option("--role", "FAERS: a drug role to keep: PS, SS, C, I or all. By default PS and SS.", "ROLE"),
]
NameMap = Annotated[
    Path | None, _option("--name-map", "A table of name and product, to rename products.", "FILE")
]
Exclude = Annotated[list[str] | None, _option("--exclude", "An event to leave out.", "TERM")]
Pool = Annotated[
    Path | None, _option("--pool", "A table of event and group; each group becomes one event.", "FILE")
]


def load_reports(
    files: list[Path],
    *,
    columns: list[str] | None = None,
    primary_only: bool = False,
    by_manufacturer: bool = False,
    roles: list[str] | None = None,
    name_map: Path | None = None,
    exclude: list[str] | None = None,
    pool: Path | None = None,
    show_notes: bool = True,
) -> "Reports":
    """Read reports as the options say, and print what was set aside."""
    from aestan.data.sources import read_files

    reports = read_files(
        files,
        columns=dict(map(_column_name, columns or ())),
        primary_only=primary_only,
        by_manufacturer=by_manufacturer,
        roles=[role for given in roles or () for role in given.split(",")] or None,
        name_map=name_map,
        exclude=exclude or (),
        pool=pool,
    )
    for note in reports.notes if show_notes else ():
        announce(note)
    return reports


def _column_name(given: str) -> tuple[str, str]:
    role, _, name = given.partition("=")
    if not name.strip():
        raise InputError(f"--column takes ROLE=NAME, such as event=PT; got {given!r}.")
    return role.strip().lower(), name.strip()
