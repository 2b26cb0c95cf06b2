"""What holds for every file of one run: the encoding that the user chose, and a log of those read."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from pathlib import Path

from aestan.errors import InputError


@dataclass(frozen=True)
class Inputs:
    """The files that a run has read so far.

    Attributes
    ----------
    encoding : str, optional
        The encoding of every text table, if the user named one.
    files : list of Path
        Each file once, in the order read. Of a folder, only the files that were opened for their data.
    notes : list of str
        A sentence for each file that was not read as UTF-8.
    """

    encoding: str | None = None
    files: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


_current: ContextVar[Inputs] = ContextVar("inputs")


@contextmanager
def reading(encoding: str | None = None) -> Iterator[Inputs]:
    """Read every text table inside the block in one encoding, and log the files that are read.

    Parameters
    ----------
    encoding : str, optional
        Any that Python knows, such as ``cp1250``. By default each file's own is recognised.
    """
    try:
        io.TextIOWrapper(io.BytesIO(), "utf-8" if encoding is None else encoding)
    except LookupError:
        raise InputError(f"{encoding!r} is not a text encoding. Try utf-8, cp1252 or cp932.") from None
    # A block inside another adds to the same log.
    token = _current.set(replace(current_inputs(), encoding=encoding))
    try:
        yield _current.get()
    finally:
        _current.reset(token)


def current_inputs() -> Inputs:
    """Return the log of the enclosing `reading` block, or an empty one outside any."""
    return _current.get(Inputs())


def record_read(path: Path) -> None:
    """Log a file as one that the results rest on."""
    if path not in current_inputs().files:
        current_inputs().files.append(path)
