"""Cells that list several products or events."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from aestan.arrays import Ints
from aestan.data.reports import links
from aestan.data.table import Table
from aestan.data.tables.text import arrow_text, clean, distinct, fold, look_up, text_index
from aestan.errors import InputError

# A comma is also found inside names, as in "Rash, measles-like", so it takes more to prove a list.
_MARKS = (";", "|", "\n", ",")
_PLAIN_SHARE = 0.1  # real names that look like lists are in far fewer reports than this


def split_cells(table: Table, column: str, separator: str) -> tuple[Ints, Any]:
    """Return the row and the text of each item in a column of lists. ``separator`` is a pattern."""
    codes, cells = distinct(table.column(column))
    lists = pc.split_pattern_regex(arrow_text(cells), separator)
    items, names = pd.factorize(text_index(clean(lists.flatten())))
    by_cell = links.incidence(pc.list_parent_indices(lists), items, (len(cells) + 1, len(names)))
    by_row = by_cell[np.where(codes < 0, len(cells), codes)]
    return links.entry_rows(by_row), pd.Categorical.from_codes(by_row.indices, names)


def refuse_lists(matrix: Any, labels: pd.Index, noun: str) -> None:
    """Refuse names such as ``Rash; Fever``, whose parts are found again in other cells.

    A few such names are let be where reports have several rows: the table then lists by rows.
    """
    by_rows = links.row_sizes(matrix).max() > 1
    for mark in _MARKS:
        marked = np.flatnonzero(labels.str.contains(mark, regex=False))
        if not len(marked) or (mark == "," and by_rows):
            continue
        keys = fold(labels.str.replace(mark, "\0", regex=False))
        parts = [{part.strip() for part in key.split("\0")} - {""} for key in keys[marked]]
        alone = set(keys.delete(marked))
        uses = Counter(part for own in parts for part in own) + Counter(alone)
        again = [[uses[part] > 1 for part in own] if len(own) > 1 else [False] for own in parts]
        likely = sure = marked[list(map(any, again))]
        if mark == ",":
            likely = marked[list(map(all, again))]
            sure = marked[[len(own) > 1 and own <= alone and noun == "event" for own in parts]]
        share = look_up(np.isin(np.arange(len(labels)), likely), matrix.indices, False).mean()
        if share >= _PLAIN_SHARE or (len(sure) and not by_rows):
            example = labels[(sure if len(sure) else likely)[0]]
            raise InputError(
                f"The {noun} {example!r} is a list of other {noun}s. Give --list-separator {mark!r} to "
                "split such cells, or --list-separator none if each is one name."
            )
