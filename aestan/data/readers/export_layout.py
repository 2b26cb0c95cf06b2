"""How an export is declared, and how its table is put into aestan's own names and words."""

import unicodedata
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from aestan.data.codes import ValueMap, translate
from aestan.data.readers.lists import split_cells
from aestan.data.table import Table
from aestan.data.tables.text import distinct, header_key, look_up, recode
from aestan.data.tables.values import is_missing

Cells = dict[str, Any]
"""Columns under aestan's own names."""


@dataclass(frozen=True)
class Export:
    """One known layout.

    Attributes
    ----------
    name : str
        What the notes call it.
    signature : tuple of str
        The headers by which it is recognised.
    columns : mapping
        The headers of each of aestan's columns. Of several, a row takes the first that is filled.
    finish : callable
        Derives the columns that no one header holds, given the table under the new names.
    codes : mapping
        The meaning of each standard term, by column.
    separator : str, optional
        The pattern between the items of a list.
    items : mapping
        The pattern of an item, by column. Its first group that is filled is the name.
    """

    name: str
    signature: tuple[str, ...]
    columns: Mapping[str, tuple[str, ...]]
    finish: Callable[[Table, ValueMap, list[str]], Table]
    codes: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    separator: str | None = None
    items: Mapping[str, str] = field(default_factory=dict)

    def standardise(self, table: Table, named: Mapping[str, str], value_map: ValueMap) -> Table:
        """Return the table under aestan's names and in plain words, but for the columns in ``named``."""
        own = {role: headers_of(table, names) for role, names in self.columns.items()}
        claimed = {header for headers in own.values() for header in headers}
        chosen = {role: str(table.column(header).name) for role, header in named.items()}
        own = {
            role: [chosen[role]] if role in chosen else headers
            for role, headers in own.items()
            # A column that the user has named, or has added under aestan's name, comes first.
            if headers
            and (chosen[role] in headers if role in chosen else table.find(role) in (None, *claimed))
        }
        if "age" not in own:
            own.pop("age_unit", None)
        for first, *others in own.values():
            for other in others:
                table = with_cells(
                    table, {first: filled_text(table, first).fillna(filled_text(table, other))}
                )
        renames = {headers[0]: role for role, headers in own.items()}
        table = table.renamed(renames | {header: role for role, header in chosen.items()})
        notes = [table.note(f"read as {self.name}")]
        coded = {role: translate(table, role, self.codes[role], notes) for role in own if role in self.codes}
        table = self.finish(with_cells(table, coded), value_map, notes)
        return replace(table, notes=(*table.notes, *notes))

    def names(self, table: Table, column: str) -> tuple[Any, Any]:
        """Return the row and the name of each item in a column of lists."""
        assert self.separator is not None
        if column not in self.items:
            return split_cells(table, column, self.separator)
        rows, items, parts = parsed_items(table, column, self.separator, self.items[column])
        codes, names = pd.factorize(parts.bfill(axis=1).iloc[:, 0].str.strip())
        return rows, pd.Categorical.from_codes(recode(items.codes, codes), names)


def title_key(header: str) -> str:
    """Return a header's key, without the key to its cells in brackets, or a path such as ``patient.``."""
    return header_key(unicodedata.normalize("NFKC", header).partition(" (")[0].rpartition(".")[2])


def headers_of(table: Table, names: Iterable[str]) -> list[str]:
    return [
        header for name in names for header in table.frame.columns if title_key(header) == title_key(name)
    ]


def with_cells(table: Table, cells: Cells, without: Iterable[str] = ()) -> Table:
    return replace(table, frame=table.frame.drop(columns=list(without), errors="ignore").assign(**cells))


def filled_text(table: Table, column: str) -> pd.Series[str]:
    codes, values = distinct(table.column(column))
    return table.text(column).mask(look_up(is_missing(values) & (values != "NA"), codes, True))


def parsed_items(table: Table, column: str, separator: str, pattern: str) -> tuple[Any, Any, pd.DataFrame]:
    """Return each item's row and text, and the parts of each distinct text."""
    rows, items = split_cells(table, column, separator)
    plain = items.categories.str.replace("\xa0", " ").str.replace(" [\u2013\u2014] ", " - ", regex=True)
    parts = plain.to_series().str.extract(f"^(?:{pattern})$")
    odd = parts.isna().all(axis=1).to_numpy() & ~is_missing(items.categories)
    table.refuse(column, any_by_row(table, rows, odd[items.codes]), "is not in this export's form")
    return rows, items, parts


def any_by_row(table: Table, rows: Any, marked: Any) -> Any:
    return np.bincount(rows[np.asarray(marked)], minlength=len(table)) > 0


def listed_terms(
    table: Table, column: str, items: Any, terms: Mapping[str, str], value_map: ValueMap, notes: list[str]
) -> Any:
    """Translate the items of a column's lists."""
    return translate(
        value_map.apply(replace(table, frame=pd.DataFrame({column: items}))), column, terms, notes
    )
