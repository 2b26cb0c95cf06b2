"""A file's columns as plain arrays of codes, and the joining of many files' into one table.

pandas takes longer to wrap a small year's columns than Arrow takes to parse them, so it sees them only once.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from aestan.arrays import Ints
from aestan.data.tables.text import text_index


@dataclass(frozen=True)
class Coded:
    """Some columns of text that share their distinct ``values``, each as positions in those."""

    codes: dict[str, Ints]
    values: Any


@dataclass(frozen=True)
class Part:
    """The rows of one file: its whole-number ``keys``, and its labels under the names of each vocabulary."""

    keys: dict[str, Ints]
    labels: dict[tuple[str, ...], Coded]

    def __len__(self) -> int:
        return len(self.keys["id"])

    def __contains__(self, name: str) -> bool:
        return name in self.keys or any(name in coded.codes for coded in self.labels.values())


def encode(table: Any, names: Iterable[str]) -> Coded:
    """Encode some columns of an Arrow table together."""
    names = list(names)
    cells = pa.chunked_array([chunk for name in names for chunk in table[name].chunks], pa.string())
    chunks = cells.dictionary_encode().chunks
    values = chunks[-1].dictionary if chunks else pa.array([], pa.string())
    indices = [np.zeros(0, np.int32), *(chunk.indices.to_numpy() for chunk in chunks)]
    codes = np.concatenate(indices, dtype=_code_type(len(values)), casting="unsafe")
    return Coded(dict(zip(names, np.split(codes, len(names)), strict=True)), values)


def as_frame(parts: Sequence[Part], absent_key: int = -1) -> pd.DataFrame:
    """Join files end to end, with labels trimmed and as categories. A column that a file lacks is blank there."""
    columns: dict[str, Any] = {}
    for name in dict.fromkeys(name for part in parts for name in part.keys):
        own = [part.keys.get(name, np.broadcast_to(absent_key, len(part))) for part in parts]
        columns[name] = own[0] if len(own) == 1 else np.concatenate(own)
    starts = np.cumsum([0, *map(len, parts)])
    for names in dict.fromkeys(names for part in parts for names in part.labels):
        found = [
            (start, part.labels[names])
            for start, part in zip(starts, parts, strict=False)
            if names in part.labels
        ]
        columns |= _categoricals(found, starts[-1])
    return pd.DataFrame(columns, copy=False)


def _categoricals(found: list[tuple[int, Coded]], size: int) -> dict[str, Any]:
    text = pc.utf8_trim_whitespace(pa.concat_arrays([coded.values for _, coded in found]))
    levels = pc.if_else(pc.equal(text, ""), None, text).dictionary_encode()
    mapping = levels.indices.fill_null(-1).to_numpy().astype(_code_type(len(levels.dictionary)))
    by_file = np.split(mapping, np.cumsum([len(coded.values) for _, coded in found])[:-1])
    columns = {
        name: np.full(size, -1, mapping.dtype)
        for name in dict.fromkeys(name for _, coded in found for name in coded.codes)
    }
    for (start, coded), own in zip(found, by_file, strict=True):
        for name, codes in coded.codes.items():
            columns[name][start : start + len(codes)] = own[codes]
    kind = pd.CategoricalDtype(text_index(levels.dictionary))
    return {
        name: pd.Categorical.from_codes(codes, dtype=kind, validate=False) for name, codes in columns.items()
    }


def _code_type(size: int) -> Any:
    return np.min_scalar_type(-size - 2)
