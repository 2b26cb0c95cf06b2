"""Saved fits: one NetCDF file that holds only data."""

from __future__ import annotations

import io
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import orjson

from aestan.engine.diagnostics import Diagnostics
from aestan.errors import InputError
from aestan.files import StrPath, atomic_path

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

FORMAT_VERSION = 1
_TABLES = "aestan_tables"


@dataclass(frozen=True)
class Record:
    """All that a fit needs to come back: its draws, its verdict, JSON-able settings and tables."""

    idata: xr.DataTree
    diagnostics: Diagnostics
    settings: dict[str, Any] = field(default_factory=dict)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)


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
    with atomic_path(path) as staged:
        staged.write_bytes(content)


def read_record(path: StrPath) -> tuple[str, Record]:
    """Return the kind of fit in a file, and its record."""
    import pandas as pd
    import xarray as xr

    file = Path(path).expanduser()
    if not file.is_file():
        hint = f" Did you mean {file / 'fit.nc'}?" if (file / "fit.nc").is_file() else ""
        raise InputError(f"{path} {'is not a file' if file.exists() else 'was not found'}.{hint}")
    try:
        with xr.open_datatree(file, engine="h5netcdf") as opened:
            tree = opened.load()
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be opened as a saved fit: {error}") from error
    version = tree.attrs.pop("aestan_format", None)
    if version is None:
        raise InputError(f"{path} is a NetCDF file, but not one that aestan saved.")
    if version != FORMAT_VERSION:
        raise InputError(
            f"{path} has format {version}, and this aestan reads {FORMAT_VERSION}. Upgrade aestan."
        )
    tables = {
        str(name): pd.read_parquet(io.BytesIO(content.to_numpy().tobytes()))
        for name, content in tree[_TABLES].data_vars.items()
    }
    del tree[_TABLES]
    kind = tree.attrs.pop("aestan_kind")
    settings = json.loads(tree.attrs.pop("aestan_settings"))
    diagnostics = Diagnostics.from_dict(json.loads(tree.attrs.pop("aestan_diagnostics")))
    return kind, Record(tree, diagnostics, settings, tables)
