"""SAS data sets as tables."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from aestan.data.table import Source, Table, read_table
from aestan.data.tables.text import header_key
from aestan.errors import InputError

_XPT_RECORD_BYTES = 80


def is_sas(path: Path) -> bool:
    """Whether a file is named as a SAS data set."""
    return path.suffix.lower() in (".xpt", ".xport", ".sas7bdat")


def read_dataset(
    source: Source,
    required: Sequence[str],
    optional: Sequence[str],
    name: str,
    encoding: str | None = None,
) -> Table:
    """Read an XPT or SAS7BDAT file, or any table that `read_table` reads. ``name`` is a DataFrame's."""
    if not isinstance(source, pd.DataFrame):
        path, name = Path(source), str(source)
        if is_sas(path) and path.is_file():
            source = _read_sas(path, set(map(header_key, [*required, *optional])), encoding)
    return read_table(source, required, optional=optional, name=name)


def _read_sas(path: Path, wanted: set[str], encoding: str | None) -> pd.DataFrame:
    import pyreadstat

    is_xpt = path.suffix.lower() != ".sas7bdat"
    # The format holds no row count, so its reader would take a part for the whole.
    if is_xpt and path.stat().st_size % _XPT_RECORD_BYTES:
        raise InputError(f"{path} is cut off or is not a SAS transport file: it ends inside a record.")
    read = pyreadstat.read_xport if is_xpt else pyreadstat.read_sas7bdat
    try:
        columns = read(path, metadataonly=True, encoding=encoding)[1].column_names
        used = [column for column in columns if header_key(column) in wanted]
        return read(path, usecols=used or None, encoding=encoding, dates_as_pandas_datetime=True)[0]
    except UnicodeDecodeError:
        raise InputError(f"{path} holds text that is not UTF-8. Name its encoding, such as cp1252.") from None
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise InputError(f"{path} cannot be read as a SAS data set: {error}") from None
