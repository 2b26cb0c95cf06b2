"""Writing files so that earlier results survive a failure, and text stays text."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from aestan.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

StrPath = str | os.PathLike[str]

FORMULA_START = r"[=+\-@\t\r]"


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
        with staged.open("r+b") as written:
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
        guarded = guard(distinct)
        if distinct.dtype != "str":
            guarded = guarded.where([isinstance(value, str) for value in distinct], distinct.astype("str"))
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


def sha256(path: Path) -> str:
    """Return a file's SHA-256."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
