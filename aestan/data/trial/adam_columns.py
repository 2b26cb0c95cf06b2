"""What the readers of ADSL and ADAE share."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from aestan.arrays import Bools, Floats, Ints
from aestan.data.table import Table
from aestan.data.tables.text import distinct, fold, header_key, look_up
from aestan.data.tables.values import PLACEHOLDERS

# "NONE" is an answer, as for causality.
_NO_VALUE = [word for word in PLACEHOLDERS if word != "none"]
_MANY_SHARE, _MANY_LEAST = 0.2, 3


@dataclass
class Log:
    """What the reader has to tell the user."""

    notes: list[str] = field(default_factory=list)
    set_aside: dict[str, int] = field(default_factory=dict)
    unmapped: list[str] = field(default_factory=list)

    def count(self, marked: ArrayLike, what: str) -> None:
        """Note how many are marked, if any are."""
        if number := int(np.asarray(marked).sum()):
            self.notes.append(f"{what}: {number:,}.")

    def drop(self, table: Table, marked: Bools, key: str, what: str) -> Table:
        """Return the table without the marked rows, and count them."""
        self.set_aside[key] = int(marked.sum())
        self.count(marked, f"Set aside, {what}")
        return replace(table, frame=table.frame[~marked])


def without_placeholders(table: Table, columns: Iterable[str]) -> Table:
    """Blank what R and SAS write for no value, such as ``NA``, which would pass for an episode or an answer."""
    blanked = {}
    wanted = set(map(header_key, columns))
    for name in (name for name in table.frame.columns if header_key(name) in wanted):
        codes, found = distinct(table.frame[name])
        if (no_value := fold(found).isin(_NO_VALUE)).any():
            blanked[name] = table.frame[name].mask(look_up(no_value, codes, False))
    return replace(table, frame=table.frame.assign(**blanked))


def recorded(table: Table, *columns: str) -> str | None:
    """Return the first of the columns that holds anything."""
    return next((name for name in columns if name in table and table.column(name).notna().any()), None)


def first_known(table: Table, columns: Iterable[str], read: Callable[[Table, str], Floats]) -> Floats:
    """Return each row's value from the first of the columns that gives it one, or NaN."""
    values = np.full(len(table), np.nan)
    for column in columns:
        if (gaps := np.isnan(values)).any() and recorded(table, column):
            values[gaps] = read(replace(table, frame=table.frame[gaps]), column)
    return values


def numbers(table: Table, column: str) -> Floats:
    return table.numbers(column).to_numpy()


def are_many(marked: Bools) -> bool:
    """Whether over a fifth of the events, and at least three, are marked."""
    return bool(marked.sum() >= _MANY_LEAST and marked.mean() > _MANY_SHARE)


def answered(table: Table, flag: str) -> bool:
    """Whether a flag says yes or no in any row."""
    return flag in table and bool(table.flags(flag).notna().any())


def says_yes(table: Table, column: str) -> Bools:
    """Mark where a flag is set. ADaM leaves a flag blank for no."""
    return table.flags(column).fillna(False).to_numpy(bool)


def subject_rows(listing: Table, people: Table) -> Ints:
    """Return the row of ADSL for each row of ADAE, or -1."""
    return pd.Index(people.text("USUBJID")).get_indexer(pd.Index(listing.text("USUBJID")))
