"""What every analysis command prints and writes."""

import sys
from collections.abc import Collection, Mapping
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from aestan.cli.folder import publishing
from aestan.data.inputs import current_inputs
from aestan.files import sha256, write_csv
from aestan.progress import announce, printable, progress

if TYPE_CHECKING:
    import pandas as pd

    from aestan.core.fit import Fit

CHECKS_FAILED = 3
_LIBRARIES = ("numpy", "scipy", "pandas")


def print_table(table: pd.DataFrame, probabilities: Collection[str] = ()) -> None:
    """Print a table, with any control characters in users' text made harmless."""
    from aestan.report.tables import format_number, format_probability

    columns = []
    for name in table:
        show = format_probability if name in probabilities else format_number
        cells = [printable(text) for text in (str(name), *map(show, table[name].tolist()))]
        align = str.rjust if table[name].dtype.kind in "iuf" else str.ljust
        columns.append([align(cell, max(map(len, cells))) for cell in cells])
    print("\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True)))


def write_results(
    fit: Fit,
    out: Path | None,
    command: str,
    facts: Mapping[str, Any] | None = None,
) -> None:
    """End a command: print the notes, cautions and checks, write the files, and exit with 3 if the checks failed.

    ``facts`` adds the command's own settings, such as reader options, to those of the fit in ``run.json``.
    """
    from aestan.core import to_plain

    read, of_reading = (
        current_inputs().files,
        [note for note in current_inputs().notes if note not in fit.notes],
    )
    shared = {"model": fit.model, "notes": [*of_reading, *fit.notes], "cautions": fit.cautions}
    for line in [*shared["notes"], *(f"Caution: {caution}" for caution in fit.cautions)]:
        announce(line)
    print(fit.diagnostics)
    if out is None:
        print("Nothing was written. Give --out FOLDER for the tables and the report.")
    else:
        with progress("Writing the results"):
            hashes = [{"path": str(path), "sha256": sha256(path)} for path in read if path.is_file()]
            run = {"command": command, "inputs": hashes, **shared, **fit.facts(), **(facts or {})}
            with publishing(out, to_plain(run | _provenance(fit)), read) as staged:
                for name, table in fit.tables().items():
                    write_csv(table, staged / f"{name}.csv")
                for name, content in fit.documents().items():
                    (staged / name).write_bytes(content.encode() if isinstance(content, str) else content)
                fit.report(staged / "report.html", hashes, of_reading)
                if fit.idata.children:
                    fit.save(staged / "fit.nc")
        print(out.resolve() / "report.html")
    if not fit.diagnostics.ok:
        raise typer.Exit(CHECKS_FAILED)


def _provenance(fit: Fit) -> dict[str, Any]:
    attrs = dict(fit.idata.attrs)
    seed = attrs.pop("seed", None)
    versions = {str(name).removesuffix("_version"): value for name, value in attrs.items()}
    versions["python"] = sys.version.split()[0]
    versions |= {name: import_module(name).__version__ for name in _LIBRARIES}
    return {"seed": seed, "versions": versions, "diagnostics": fit.diagnostics.to_dict()}
