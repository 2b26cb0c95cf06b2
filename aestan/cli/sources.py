"""The FILES argument and the reader options that `signals`, `screen`, `counts` and `convert` share."""

import inspect
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from aestan.cli.options import split_commas
from aestan.errors import InputError
from aestan.progress import announce

if TYPE_CHECKING:
    from aestan.data.reports import Reports


def _option(flag: str, text: str, metavar: str | None = None) -> Any:
    return typer.Option(flag, help=text, metavar=metavar, show_default=False)


Files = Annotated[
    list[Path],
    typer.Argument(
        help="VAERS or FAERS downloads (zips, folders or loose files), or tables of reports.",
        metavar="FILES",
        show_default=False,
    ),
]


@dataclass(frozen=True)
class Reading:
    """The reader options, which `with_reading` adds to a command."""

    columns: Annotated[
        list[str] | None, _option("--column", "A table's own name for a column, as event=PT.", "ROLE=NAME")
    ] = None
    primary_only: Annotated[bool, _option("--primary-only", "VAERS: leave out follow-up reports.")] = False
    by_manufacturer: Annotated[
        bool, _option("--by-manufacturer", "VAERS: split every product, as in COVID19/MODERNA.")
    ] = False
    roles: Annotated[
        list[str] | None,
        _option("--role", "FAERS: a drug role to keep: PS, SS, C, I or all. By default PS and SS.", "ROLE"),
    ] = None
    name_map: Annotated[
        Path | None, _option("--name-map", "A table of name and product, to rename products.", "FILE")
    ] = None
    exclude: Annotated[list[str] | None, _option("--exclude", "An event to leave out.", "TERM")] = None
    pool: Annotated[
        Path | None, _option("--pool", "A table of event and group; each group becomes one event.", "FILE")
    ] = None

    @property
    def given(self) -> dict[str, Any]:
        """The options that were set, for ``run.json``."""
        return {name: value for name, value in asdict(self).items() if value}

    def inputs(self, files: list[Path]) -> list[Path]:
        """Return every file that is read."""
        return [*files, *filter(None, (self.name_map, self.pool))]

    def load(self, files: list[Path], show_notes: bool = True) -> "Reports":
        """Read reports as the options say, and print what was set aside."""
        from aestan.data.sources import read_files

        parsed: dict[str, Any] = {
            "columns": dict(map(_column_name, self.columns or ())),
            "roles": split_commas(self.roles) or None,
        }
        reports = read_files(files, **self.given | parsed)
        for note in reports.notes if show_notes else ():
            announce(note)
        return reports


def with_reading(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of `Reading` in place of the command's parameter ``reading``."""
    own = inspect.signature(command, eval_str=True).parameters
    shared = inspect.signature(Reading).parameters

    @wraps(command)
    def run(**options: Any) -> None:
        reading = Reading(**{name: options.pop(name) for name in shared})
        command(reading=reading, **options)

    parameters = [*(each for name, each in own.items() if name != "reading"), *shared.values()]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run


def _column_name(given: str) -> tuple[str, str]:
    role, _, name = given.partition("=")
    if not name.strip():
        raise InputError(f"--column takes ROLE=NAME, such as event=PT; got {given!r}.")
    return role.strip().lower(), name.strip()
