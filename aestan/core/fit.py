"""The form that every fit has."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

from aestan.engine.store import Record, write_record
from aestan.files import StrPath

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from aestan.engine import Diagnostics
    from aestan.report import Page


class Fit(ABC):
    """The result of ``model.fit``. Subclasses are frozen dataclasses.

    Attributes
    ----------
    idata : xarray.DataTree
        Draws, where there are any, in ArviZ's layout. Its attributes hold the seed and versions.
    diagnostics : Diagnostics
        Whether the computation passed its checks.
    """

    kind: ClassVar[str]
    idata: xr.DataTree
    diagnostics: Diagnostics

    @abstractmethod
    def summary(self) -> pd.DataFrame:
        """Return the main table, with plain columns and no meaningful index."""

    @abstractmethod
    def facts(self) -> dict[str, Any]:
        """Return the settings and counts that ``run.json`` records."""

    @abstractmethod
    def page(self) -> Page:
        """Return the report's template and what fills it."""

    @abstractmethod
    def to_record(self) -> Record:
        """Return the fit as plain data."""

    @classmethod
    @abstractmethod
    def from_record(cls, record: Record) -> Self:
        """Rebuild a fit from plain data."""

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return the tables that a command writes, by file name without ``.csv``."""
        return {"summary": self.summary()}

    def report(self, path: StrPath, inputs: Sequence[Mapping[str, str]] = ()) -> Path:
        """Write one self-contained HTML page, and return its path.

        Parameters
        ----------
        path : path
            File to write; an existing one is replaced whole or not at all.
        inputs : sequence of mappings
            The ``path`` and ``sha256`` of input files, to list under provenance.
        """
        self.page().write(path, diagnostics=self.diagnostics, provenance=self.idata.attrs, inputs=inputs)
        return Path(path).expanduser()

    def save(self, path: StrPath) -> Path:
        """Write the fit as NetCDF for `aestan.load`, atomically, and return the path."""
        write_record(path, self.kind, self.to_record())
        return Path(path).expanduser()
