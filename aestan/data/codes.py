"""Coded values: matched exactly to their standard's terms, or to those of a user's map."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from aestan.data.table import Source, Table, read_table
from aestan.data.tables.text import distinct, fold, header_key, look_up, recode, tallied
from aestan.data.tables.values import is_missing
from aestan.wording import counted

type ValueMapSource = Source | Mapping[str, Mapping[Any, str]]
_COLUMNS = ("column", "value", "term")


def _keys(values: Any) -> pd.Index:
    # pandas and spreadsheets save the code 1 as 1.0.
    return fold(values).str.replace(r"^(\d+)\.0$", r"\1", regex=True)


@dataclass(frozen=True)
class ValueMap:
    """The standard term that a user gives for each of their own values, by column."""

    terms: Mapping[str, Mapping[str, str]] = field(default_factory=dict)

    @classmethod
    def read(cls, source: ValueMapSource | None) -> Self:
        """Read a table of ``column``, ``value`` and ``term``, or ``{column: {value: term}}``."""
        if isinstance(source, Mapping):
            rows = [(column, *map(str, pair)) for column, own in source.items() for pair in own.items()]
            source = pd.DataFrame(rows, columns=_COLUMNS) if rows else None
        if source is None:
            return cls()
        table = read_table(source, _COLUMNS)
        for name in _COLUMNS:
            table.refuse(name, table.column(name).isna(), f"stands where a {name} is needed")
        terms: dict[str, dict[str, str]] = {}
        rows = list(zip(table.text("column"), _keys(table.text("value")), table.text("term"), strict=True))
        twice = [terms.setdefault(header_key(at), {}).setdefault(key, to) != to for at, key, to in rows]
        table.refuse("value", twice, "is already mapped to another term")
        return cls(terms)

    def apply(self, table: Table) -> Table:
        """Return a table with the mapped cells replaced, and counted in its notes."""
        for column in table.frame.columns:
            header = table.headers.get(column, column)
            if own := self.terms.get(header_key(header)):
                codes, values = distinct(table.frame[column])
                terms = _keys(values).map(own)
                changed = int(look_up(terms.notna(), codes, False).sum())
                cells = values.where(terms.isna(), terms).astype("str").array.take(codes, allow_fill=True)
                note = table.note(f"the value map replaced {counted(changed, 'value')} of {header!r}")
                table = replace(
                    table, frame=table.frame.assign(**{column: cells}), notes=(*table.notes, note)
                )
        return table


def translate(table: Table, column: str, terms: Mapping[str, str], notes: list[str]) -> Any:
    """Return the meaning of each cell as a categorical, given the meaning of each standard term.

    Case and spacing are ignored, and a meaning stands for itself. Any other value is blank, and is
    listed in ``notes`` with its count.
    """
    codes, values = distinct(table.column(column))
    meanings = pd.Index(list(dict.fromkeys(terms.values())), dtype="str")
    known = dict(zip(_keys([*meanings, *terms]), [*meanings, *terms.values()], strict=True))
    positions = meanings.get_indexer(_keys(values).map(known))
    strange = look_up((positions < 0) & ~is_missing(values), codes, False)
    if np.any(strange):
        notes.append(
            table.note(
                f"took as not recorded these values of {table.headers.get(column, column)!r}, which are "
                f"not its standard terms: {tallied(values[codes[strange]])}. --value-map can give their terms"
            )
        )
    return pd.Categorical.from_codes(recode(codes, positions), meanings)
