"""The FILES argument and the reader options that `signals`, `screen`, `counts` and `convert` share."""

from dataclasses import asdict, dataclass
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from aestan.cli.options import option
from aestan.errors import InputError
from aestan.progress import announce
from aestan.validate import names

if TYPE_CHECKING:
    from aestan.data.reports.reports import Reports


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
    """The reader options, which `with_options` adds to a command."""

    columns: Annotated[
        list[str] | None, option("A table's own name for a column, as event=PT.", "ROLE=NAME", "--column")
    ] = None
    list_separator: Annotated[
        str | None,
        option(
            "What stands between the products or events of one cell, or none.", "MARK", "--list-separator"
        ),
    ] = None
    value_map: Annotated[
        Path | None, option("A table of column, value and term, for your own codes.", "FILE", "--value-map")
    ] = None
    primary_only: Annotated[bool, option("VAERS: leave out follow-up reports.", None, "--primary-only")] = (
        False
    )
    by_manufacturer: Annotated[
        bool, option("VAERS: split every product, as in COVID19/MODERNA.", None, "--by-manufacturer")
    ] = False
    roles: Annotated[
        list[str] | None,
        option("FAERS: a drug role to keep: PS, SS, C, I or all. By default PS and SS.", "ROLE", "--role"),
    ] = None
    keep_duplicates: Annotated[
        bool, option("FAERS: count a patient once for each case number.", None, "--keep-duplicates")
    ] = False
    drop_duplicates: Annotated[
        bool, option("Tables with age and event_date: count a patient once.", None, "--drop-duplicates")
    ] = False
    name_map: Annotated[
        Path | None, option("A table of name and product, to rename products.", "FILE", "--name-map")
    ] = None
    exclude: Annotated[list[str] | None, option("An event to leave out.", "TERM", "--exclude")] = None
    pool: Annotated[
        Path | None,
        option(
            "A table of event, group and perhaps part (1, 2, not); each group becomes one event.",
            "FILE",
            "--pool",
        ),
    ] = None

    @property
    def given(self) -> dict[str, Any]:
        """The options that were set, for ``run.json``."""
        return {name: value for name, value in asdict(self).items() if value}

    def inputs(self, files: list[Path]) -> list[Path]:
        """Return every file that is read."""
        return [*files, *filter(None, (self.value_map, self.name_map, self.pool))]

    def load(self, files: list[Path], show_notes: bool = True) -> Reports:
        """Read reports as the options say, and print what was set aside."""
        from aestan.data.sources import read_files

        parsed: dict[str, Any] = {
            "columns": dict(map(_column_name, self.columns or ())),
            "roles": names(self.roles) or None,
        }
        reports = read_files(files, **self.given | parsed)
        for note in reports.notes if show_notes else ():
            announce(note)
        return reports


class Origin(StrEnum):
    DOMESTIC = "domestic"
    FOREIGN = "foreign"


Start = Annotated[str | None, option("The first report date.", "YYYY-MM-DD")]
End = Annotated[str | None, option("Use only what was known on this date.", "YYYY-MM-DD")]


@dataclass(frozen=True)
class Filtering:
    """The options that choose reports. The dates are apart, as `Start` and `End`."""

    min_age: Annotated[float | None, option("In years. Drops reports of unknown age.")] = None
    max_age: Annotated[float | None, option("In years. Drops reports of unknown age.")] = None
    sex: Annotated[list[str] | None, option("Keep only these of F, M and U.", "F,M")] = None
    serious: Annotated[bool | None, option("Keep only these reports.", None, "--serious/--not-serious")] = (
        None
    )
    origin: Annotated[Origin | None, typer.Option(case_sensitive=False, help="Keep only these reports.")] = (
        None
    )
    drop_product: Annotated[
        list[str] | None, option("Leave this product's reports out of the comparison. Repeatable.", "P")
    ] = None

    @property
    def arguments(self) -> dict[str, Any]:
        """The keywords for `Reports.filter` or `Reports.cohort`."""
        foreign = None if self.origin is None else self.origin == Origin.FOREIGN
        same = {name: getattr(self, name) for name in ("min_age", "max_age", "sex", "serious")}
        return same | {"foreign": foreign, "without_products": self.drop_product}


def _column_name(given: str) -> tuple[str, str]:
    role, _, name = given.partition("=")
    if not name.strip():
        raise InputError(f"--column takes ROLE=NAME, such as event=PT; got {given!r}.")
    return role.strip().lower(), name.strip()
