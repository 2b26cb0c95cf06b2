"""Writing files so that earlier results survive a failure, and text stays text."""

from __future__ import annotations

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from aestan.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

StrPath = str | os.PathLike[str]

FORMULA_START = r"[=+\-@\t\r]"


@dataclass
class Inputs:
    """The ``--encoding`` of the command that is running, and the files that it has read so far."""

    encoding: str | None = None
    paths: dict[Path, None] = field(default_factory=dict)


# Not a context variable, which the readers' threads would not see. A process runs one command at a time.
_running: list[Inputs] = []


@contextmanager
def tracking_inputs(encoding: str | None = None) -> Iterator[None]:
    """Collect the files that are read within the block, and decode them as ``encoding``."""
    _running.append(Inputs(encoding))
    try:
        yield
    finally:
        _running.pop()


def note_read(path: StrPath) -> None:
    """Record that a file's content is used, for the provenance of the running command."""
    if _running:
        _running[-1].paths[Path(path)] = None


def files_read() -> list[Path]:
    """Return what the running command has read, in order."""
    return list(_running[-1].paths) if _running else []


def command_encoding() -> str | None:
    """Return the running command's ``--encoding``."""
    return _running[-1].encoding if _running else None


@contextmanager
def staging_folder(inside: Path) -> Iterator[Path]:
    """Yield a temporary folder from which files can be renamed into ``inside``."""
    inside.mkdir(parents=True, exist_ok=True)
    try:
        staging = tempfile.TemporaryDirectory(dir=inside, prefix=".aestan-")
    except OSError as error:  # name the user's folder, not the hidden one
        raise OSError(error.errno, error.strerror, str(inside)) from None
    with staging as folder:
        yield Path(folder)


@contextmanager
def atomic_path(path: StrPath) -> Iterator[Path]:
    """Yield a path to write to, which replaces ``path`` only if the block succeeds."""
    final = Path(path).expanduser().resolve()
    if final.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file.")
    with staging_folder(final.parent) as folder:
        staged = folder / final.name
        yield staged
        with staged.open("rb") as written:
            os.fsync(written.fileno())
        replace_file(staged, final)


def replace_file(staged: Path, final: Path) -> None:
    """Rename a file into place. One that its owner had made private stays private."""
    with suppress(FileNotFoundError):
        shutil.copymode(final, staged)
    staged.replace(final)


def spreadsheet_safe(table: pd.DataFrame) -> pd.DataFrame:
    """Put an apostrophe before each text cell or header that a spreadsheet would run as a formula."""
    import pandas as pd

    def guard(texts: pd.Index) -> pd.Index:
        return texts.astype("str").str.replace(f"^({FORMULA_START})", r"'\1", regex=True)

    safe = table.copy(deep=False)
    for name in table.select_dtypes(["str", "object", "category"]):
        codes, distinct = pd.factorize(table[name])
        guarded = guard(distinct).where(
            [isinstance(value, str) for value in distinct], distinct.astype("str")
        )
        safe[name] = guarded.array.take(codes, allow_fill=True)
    return safe.set_axis(guard(table.columns), axis="columns")


def write_csv(table: pd.DataFrame, path: StrPath) -> None:
    """Write a table as UTF-8 CSV, atomically and without its index."""
    import pandas as pd
    import pyarrow as pa

    safe = spreadsheet_safe(table)
    # Arrow spells numbers exactly too, and several times faster than pandas.
    for name in safe.select_dtypes("floating"):
        safe[name] = pd.array(pa.array(safe[name]).cast(pa.large_string()), "str")
    with atomic_path(path) as staged:
        safe.to_csv(staged, index=False)


def hash_files(paths: list[Path]) -> list[dict[str, str]]:
    """Return the path and SHA-256 of each file, looking inside folders."""
    hashes = []
    for path in paths:
        for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
            if file.is_file():
                with file.open("rb") as stream:
                    digest = hashlib.file_digest(stream, "sha256").hexdigest()
                hashes.append({"path": str(file), "sha256": digest})
    return hashes
