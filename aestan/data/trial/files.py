"""SAS data sets and Dataset-JSON as tables."""

import mmap
import os
import re
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

import pandas as pd

from aestan.data.inputs import current_inputs, reading, record_read
from aestan.data.table import Source, Table, read_table
from aestan.data.tables.text import header_key
from aestan.data.trial.dataset_json import is_dataset_json, read_dataset_json
from aestan.errors import InputError

# SAS's technical paper TS-140: the file is made of 80-byte records, and blanks fill the last.
_XPT_RECORD_BYTES = 80
_XPT_ROWS_BEGIN = re.compile(rb"HEADER RECORD\*{7}OBS(?:V8)? +HEADER RECORD!{7}")


def is_sas(path: Path) -> bool:
    """Whether a file is named as a SAS data set."""
    return path.suffix.lower() in (".xpt", ".xport", ".sas7bdat")


def read_dataset(
    source: Source,
    required: Sequence[str],
    optional: Sequence[str],
    name: str,
    encoding: str | None = None,
    *,
    others: Sequence[str] = (),
) -> Table:
    """Read XPT, SAS7BDAT or Dataset-JSON, or any table that `read_table` reads.

    ``name`` is a DataFrame's. ``others`` are further columns to read, which keep the file's spelling.
    """
    if isinstance(source, str | os.PathLike):
        path, name = Path(source).expanduser(), str(source)
        wanted = set(map(header_key, [*required, *optional, *others]))
        if path.is_file():
            record_read(path)
            if is_sas(path):
                source = _read_sas(path, wanted, encoding or current_inputs().encoding)
            elif is_dataset_json(path):
                source = read_dataset_json(path, wanted)
    with reading(encoding) if encoding else nullcontext():
        return read_table(source, required, optional=optional, hints=others, name=name)


def _read_sas(path: Path, wanted: set[str], encoding: str | None) -> pd.DataFrame:
    import pyreadstat

    is_xpt = path.suffix.lower() != ".sas7bdat"
    if is_xpt and path.stat().st_size % _XPT_RECORD_BYTES:
        raise InputError(f"{path} is cut off or is not a SAS transport file: it ends inside a record.")
    read = pyreadstat.read_xport if is_xpt else pyreadstat.read_sas7bdat
    try:
        layout = read(path, metadataonly=True, encoding=encoding)[1]
        if is_xpt:
            _require_whole_rows(path, sum(layout.variable_storage_width.values()))
        used = [column for column in layout.column_names if header_key(column) in wanted]
        return read(path, usecols=used or None, encoding=encoding, dates_as_pandas_datetime=True)[0]
    except UnicodeDecodeError:
        raise InputError(f"{path} holds text that is not UTF-8. Name its encoding, such as cp1252.") from None
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise InputError(f"{path} cannot be read as a SAS data set: {error}") from None


def _require_whole_rows(path: Path, row_bytes: int) -> None:
    """The format holds no row count, so its reader would take a part for the whole."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        headers = [found.start() for found in _XPT_ROWS_BEGIN.finditer(data)]
        if len(headers) != 1 or not row_bytes:
            raise InputError(f"{path} holds {len(headers)} data sets. Save each in a file of its own.")
        rows, rest = divmod(len(data) - headers[0] - _XPT_RECORD_BYTES, row_bytes)
        if rest >= _XPT_RECORD_BYTES or data[len(data) - rest :].strip(b" \0"):
            raise InputError(f"{path} is cut off: row {rows + 1:,} is incomplete. Copy the file again.")
