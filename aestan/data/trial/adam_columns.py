"""What the readers of ADSL and ADAE share."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from aestan.arrays import Bools, Ints
from aestan.data.table import Table
from aestan.data.tables.text import distinct, fold, look_up
from aestan.data.tables.values import PLACEHOLDERS

# "NONE" is an action taken.
_NO_VALUE = [word for word in PLACEHOLDERS if word != "none"]


@dataclass
class Log:
    """What the reader has to tell the user."""

    notes: list[str] = field(default_factory=list)
    set_aside: dict[str, int] = field(default_factory=dict)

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
    for name in filter(None, map(table.find, columns)):
        codes, found = distinct(table.frame[name])
        if (no_value := fold(found).isin(_NO_VALUE)).any():
            blanked[name] = table.frame[name].mask(look_up(no_value, codes, False))
    return replace(table, frame=table.frame.assign(**blanked))


def recorded(table: Table, *columns: str) -> str | None:
    """Return the first of the columns that holds anything."""
    return next((name for name in columns if name in table and table.column(name).notna().any()), None)


def says_yes(table: Table, column: str) -> Bools:
    """Mark where a flag is set. ADaM leaves a flag blank for no."""
    return table.flags(column).fillna(False).to_numpy(bool)


def subject_rows(listing: Table, people: Table) -> Ints:
    """Return the row of ADSL for each row of ADAE, or -1."""
    return pd.Index(people.text("USUBJID")).get_indexer(pd.Index(listing.text("USUBJID")))
