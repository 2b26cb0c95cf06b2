"""The form that every fit has."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

from aestan.core.codec import Tables, fields_from_plain, to_plain
from aestan.engine.store import Record, write_record
from aestan.files import StrPath
from aestan.report import Page
from aestan.wording import counted

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from aestan.engine import Diagnostics

_NOTEBOOK_ROWS = 10


class Fit(ABC):
    """The result of ``model.fit``. Subclasses are frozen dataclasses.

    Attributes
    ----------
    model : Model
        The choices that gave this fit.
    notes : tuple of str
        What was done, such as the rows set aside.
    cautions : tuple of str
        What could make the answer wrong.
    diagnostics : Diagnostics
        Whether the computation passed its checks.
    idata : xarray.DataTree
        Draws, where there are any, in ArviZ's layout. Its attributes hold the seed and versions.
    """

    kind: ClassVar[str]

    if TYPE_CHECKING:  # A subclass may give each as a field or as a property.

        @property
        def model(self) -> Any: ...
        @property
        def notes(self) -> tuple[str, ...]: ...
        @property
        def cautions(self) -> tuple[str, ...]: ...
        @property
        def diagnostics(self) -> Diagnostics: ...
        @property
        def idata(self) -> xr.DataTree: ...

    def __init_subclass__(cls) -> None:
        # Otherwise the dataclass decorator would write one that prints every table.
        cls.__repr__ = Fit.__repr__  # type: ignore[method-assign]

    @abstractmethod
    def summary(self) -> pd.DataFrame:
        """Return the main table, with plain columns and no meaningful index."""

    @abstractmethod
    def page(self) -> Page:
        """Return the report's template and what fills it."""

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return the tables that a command writes, by file name without ``.csv``."""
        return {"summary": self.summary()}

    def documents(self) -> Mapping[str, str | bytes]:
        """Return the content of any other files that a command writes, by file name."""
        return {}

    def facts(self) -> dict[str, Any]:
        """Return what ``run.json`` records beside the model, notes, cautions and diagnostics."""
        return {}

    def report(
        self, path: StrPath, inputs: Sequence[Mapping[str, str]] = (), notes: Sequence[str] = ()
    ) -> Path:
        """Write one self-contained HTML page, and return its path.

        Parameters
        ----------
        path : path
            File to write; an existing one is replaced whole or not at all.
        inputs : sequence of mappings
            The ``path`` and ``sha256`` of input files, to list by name under provenance.
        notes : sequence of str
            Sentences to show before the fit's own notes.
        """
        self.page().write(
            path, fit=self, diagnostics=self.diagnostics, inputs=inputs, notes=[*notes, *self.notes]
        )
        return Path(path).expanduser()

    def save(self, path: StrPath) -> Path:
        """Write the fit as NetCDF for `aestan.load`, atomically, and return the path."""
        write_record(path, self.kind, self.to_record())
        return Path(path).expanduser()

    def to_record(self) -> Record:
        """Return the fields as plain data. A fit with a field that the codec cannot write overrides this."""
        tables: Tables = {}
        own = {name: getattr(self, name) for name in self._arguments() if name not in Record.OWN_FIELDS}
        return Record(self.idata, self.diagnostics, to_plain(own, tables), tables)

    @classmethod
    def from_record(cls, record: Record) -> Self:
        """Rebuild a fit from a record of the current format."""
        own = {name: getattr(record, name) for name in Record.OWN_FIELDS if name in cls._arguments()}
        return cls(**own, **fields_from_plain(cls, record.settings, record.tables))

    @classmethod
    def from_format1(cls, record: Record) -> Self:
        """Rebuild a fit that 0.2.0 saved. A fit whose record has changed since overrides this."""
        return cls.from_record(record)

    @classmethod
    def _arguments(cls) -> list[str]:
        return [field.name for field in fields(cls) if field.init]  # type: ignore[arg-type]

    def __repr__(self) -> str:
        checks = "checks passed" if self.diagnostics.ok else "CHECKS FAILED"
        cautions = counted(len(self.cautions), "caution")
        return f"<{type(self).__name__}: {checks}, {cautions}, {counted(len(self.notes), 'note')}; see .summary()>"

    def _repr_html_(self) -> str:
        summary = self.summary()
        context = {"name": type(self).__name__, "rows": len(summary), "head": summary.head(_NOTEBOOK_ROWS)}
        return Page("aestan.report", "notebook.html", context).render(fit=self)
