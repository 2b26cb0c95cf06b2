"""What the readers of ADSL and ADAE share."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from aestan.arrays import Bools, Ints
from aestan.data.table import Table


@dataclass
class Log:
    """What the reader has to tell the user."""

    notes: list[str] = field(default_factory=list)
    set_aside: dict[str, int] = field(default_factory=dict)

    def count(self, marked: ArrayLike, what: str) -> None:
        """Note how many are marked, if any are."""
        if number := int(np.sum(marked)):
            self.notes.append(f"{what}: {number:,}.")

    def drop(self, table: Table, marked: Bools, key: str, what: str) -> Table:
        """Return the table without the marked rows, and count them."""
        self.set_aside[key] = int(marked.sum())
        self.count(marked, f"Set aside, {what}")
        return replace(table, frame=table.frame[~marked])


def recorded(table: Table, *columns: str) -> str | None:
    """Return the first of the columns that holds anything."""
    return next((name for name in columns if name in table and table.column(name).notna().any()), None)


def says_yes(table: Table, column: str) -> Bools:
    """Mark where a flag is set. ADaM leaves a flag blank for no."""
    return table.flags(column).fillna(False).to_numpy(bool)


def subject_rows(listing: Table, people: Table) -> Ints:
    """Return the row of ADSL for each row of ADAE, or -1."""
    return pd.Index(people.text("USUBJID")).get_indexer(pd.Index(listing.text("USUBJID")))
