"""What every analysis command prints and writes."""

from __future__ import annotations

import json
import sys
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from aestan.errors import InputError
from aestan.files import hash_files, replace_file, staging_folder, write_csv
from aestan.progress import announce, printable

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
    inputs: Iterable[Path | None] = (),
    facts: Mapping[str, Any] | None = None,
) -> None:
    """End a command: print the checks, write the result files, and exit with 3 if the checks failed.

    ``facts`` adds the command's own settings, such as reader options, to those of the fit in ``run.json``.
    """
    from aestan.core import Model, to_plain

    shared = {}
    if isinstance(getattr(fit, "model", None), Model):
        shared = {"model": to_plain(fit.model), "notes": fit.notes, "cautions": fit.cautions}
        for line in (*fit.notes, *(f"Caution: {caution}" for caution in fit.cautions)):
            announce(line)
    print(fit.diagnostics)
    if out is None:
        print("Nothing was written. Give --out FOLDER for the tables and the report.")
    else:
        hashes = hash_files([path for path in inputs if path is not None])
        with staging_folder(out) as staged:
            for name, table in fit.tables().items():
                write_csv(table, staged / f"{name}.csv")
            fit.report(staged / "report.html", hashes)
            if fit.idata.children:
                fit.save(staged / "fit.nc")
            files = sorted(path.name for path in staged.iterdir())
            run = {
                "command": command,
                "inputs": hashes,
                **shared,
                **fit.facts(),
                **(facts or {}),
                "files": files,
            }
            (staged / "run.json").write_bytes(_run_json(fit, run))
            _publish(staged, out, files, [Path(each["path"]) for each in hashes])
        print(out.resolve() / "report.html")
    if not fit.diagnostics.ok:
        raise typer.Exit(CHECKS_FAILED)


def _run_json(fit: Fit, run: dict[str, Any]) -> bytes:
    import orjson

    attrs = dict(fit.idata.attrs)
    seed = attrs.pop("seed", None)
    versions = {str(name).removesuffix("_version"): value for name, value in attrs.items()}
    versions["python"] = sys.version.split()[0]
    versions |= {name: sys.modules[name].__version__ for name in _LIBRARIES}
    return orjson.dumps(
        run | {"seed": seed, "versions": versions, "diagnostics": fit.diagnostics.to_dict()},
        default=str,
        option=orjson.OPT_INDENT_2 | orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS,
    )


def _publish(staged: Path, out: Path, files: list[str], inputs: list[Path]) -> None:
    """Replace an earlier run's files, leaving none of them to be mistaken for this run's."""
    new = [*files, "run.json"]
    sources = {path.resolve() for path in inputs}
    for name in new:
        if (out / name).resolve() in sources or (out / name).is_dir():
            raise InputError(
                f"{out / name} is an input or a folder, and would be lost. Choose another --out."
            )
    unwanted = _earlier_files(out) - {*new}
    stale = [path for path in out.iterdir() if path.name in unwanted]
    try:
        _move(staged, out, new)
    except (KeyboardInterrupt, SystemExit):
        _move(staged, out, new)
        raise
    for path in stale:
        if path.resolve() not in sources:
            path.unlink()


def _move(staged: Path, out: Path, names: list[str]) -> None:
    for name in names:
        if (staged / name).exists():
            replace_file(staged / name, out / name)


def _earlier_files(out: Path) -> set[str]:
    try:
        run = json.loads((out / "run.json").read_bytes())
        return set(run["files"]) if "aestan" in run["versions"] else set()
    except (OSError, ValueError, KeyError, TypeError):
        return set()
