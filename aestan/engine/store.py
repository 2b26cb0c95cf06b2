"""Saved fits: one NetCDF file that holds only data."""

import hashlib
import io
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import orjson

from aestan.engine.diagnostics import Diagnostics
from aestan.errors import InputError
from aestan.files import StrPath, atomic_path

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

FORMAT_VERSION = 2
_TABLES = "aestan_tables"
# HDF5 ignores what follows its own end, so one checksum there covers every byte before it.
_SEAL = b"\naestan sha256 "
_SEAL_LENGTH = len(_SEAL) + 64


@dataclass(frozen=True)
class Record:
    """All that a fit needs to come back: its draws, its verdict, JSON-able settings and tables.

    ``format`` is that of the file that the record was read from.
    """

    OWN_FIELDS: ClassVar = ("idata", "diagnostics")

    idata: xr.DataTree
    diagnostics: Diagnostics
    settings: dict[str, Any] = field(default_factory=dict)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    format: int = FORMAT_VERSION


def write_record(path: StrPath, kind: str, record: Record) -> None:
    """Write a record atomically. The draws are ordinary ArviZ groups; tables are Parquet bytes."""
    import xarray as xr

    tree = record.idata.copy()
    tree.attrs = tree.attrs | {
        "aestan_format": FORMAT_VERSION,
        "aestan_kind": kind,
        "aestan_settings": json.dumps(record.settings, default=lambda value: value.tolist()),
        "aestan_diagnostics": orjson.dumps(
            record.diagnostics.to_dict(), option=orjson.OPT_SERIALIZE_NUMPY
        ).decode(),
    }
    tree[_TABLES] = xr.Dataset(
        {
            name: (f"{name}_byte", np.frombuffer(table.to_parquet(compression="zstd"), np.uint8))
            for name, table in record.tables.items()
        }
    )
    # Built in memory: HDF5 can crash the interpreter when a disk fills under it.
    content = tree.to_netcdf(engine="h5netcdf")
    with atomic_path(path) as staged, staged.open("wb") as file:
        file.writelines([content, _seal(content)])


def read_record(path: StrPath) -> tuple[str, Record]:
    """Return the kind of fit in a file, and its record."""
    import pandas as pd
    import xarray as xr

    file = Path(path).expanduser()
    if not file.is_file():
        hint = f" Did you mean {file / 'fit.nc'}?" if (file / "fit.nc").is_file() else ""
        raise InputError(f"{path} {'is not a file' if file.exists() else 'was not found'}.{hint}")
    damaged = InputError(
        f"{path} is damaged, or was changed after it was saved: its checksum is wrong. "
        "Restore it from a copy, or fit again."
    )
    content = file.read_bytes()
    sealed = content[-_SEAL_LENGTH:].startswith(_SEAL)
    if sealed and content[-_SEAL_LENGTH:] != _seal(memoryview(content)[:-_SEAL_LENGTH]):
        raise damaged
    try:
        with xr.open_datatree(io.BytesIO(content), engine="h5netcdf") as opened:
            tree = opened.load()
    except (OSError, ValueError, KeyError, RuntimeError) as error:
        raise InputError(f"{path} cannot be opened as a saved fit, and may be damaged: {error}") from error
    version = tree.attrs.pop("aestan_format", None)
    if version is None:
        raise InputError(f"{path} is a NetCDF file, but not one that aestan saved.")
    if version not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"{path} has format {version}, and this aestan reads up to {FORMAT_VERSION}. Upgrade aestan."
        )
    if version > 1 and not sealed:
        raise damaged
    try:
        tables = {
            str(name): pd.read_parquet(io.BytesIO(table.to_numpy().tobytes()))
            for name, table in tree[_TABLES].data_vars.items()
        }
        settings = json.loads(tree.attrs.pop("aestan_settings"))
    except (OSError, ValueError) as error:  # format 1 has no checksum to catch this
        raise InputError(f"{path} is damaged: {error}") from error
    del tree[_TABLES]
    diagnostics = Diagnostics.from_dict(json.loads(tree.attrs.pop("aestan_diagnostics")))
    return tree.attrs.pop("aestan_kind"), Record(tree, diagnostics, settings, tables, int(version))


def _seal(content: bytes | memoryview) -> bytes:
    return _SEAL + hashlib.sha256(content).hexdigest().encode()
