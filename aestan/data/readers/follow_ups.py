"""Cases whose parts arrived on several days, as they stood on each day before the last."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from aestan.arrays import Bools, Ints
from aestan.data.readers.assembly import Draft, Past
from aestan.data.reports import links
from aestan.data.reports.history import spans_table
from aestan.data.tables.text import look_up
from aestan.errors import InputError

# A part is repeated in every later stage of its case, so ids that are no reports could fill the memory.
MOST_DAYS = 200


@dataclass(frozen=True)
class Stages:
    """The earlier stages of cases: one for each day, but the last, on which a part of a case arrived.

    Attributes
    ----------
    spans : pandas.DataFrame
        A row of `History.spans` for each stage.
    by_case : scipy.sparse.csr_array
        Cases by stages.
    received, latest : array of datetime64
        The day of each part, and each case's last. An undated part comes with the last.
    """

    spans: pd.DataFrame
    by_case: Any
    received: Any
    latest: Any

    @classmethod
    def of(cls, case: Ints, received: Any) -> Self | None:
        """Find the stages, given the case (from 0) and the day of each part. None if there are none."""
        latest = np.full(case.max(initial=-1) + 1, np.datetime64("NaT", "s"))
        received = received.astype(latest.dtype, copy=False)
        np.maximum.at(latest.view(np.int64), case, received.view(np.int64))  # NaT is the least integer
        early = received < latest[case]
        if not early.any():
            return None
        stages = pd.DataFrame({"case": case[early], "since": received[early]}).drop_duplicates()
        cases, since = (column.to_numpy() for _, column in stages.sort_values(["case", "since"]).items())
        until = np.where(np.diff(cases, append=-1) == 0, np.roll(since, -1), latest[cases])
        by_case = links.incidence(cases, np.arange(len(cases)), (len(latest), len(cases)))
        if (most := links.row_sizes(by_case).max() + 1) > MOST_DAYS:
            raise InputError(
                f"The rows of one report have {most:,} different dates, and the limit is {MOST_DAYS}. "
                "Check which columns are taken as report_id and date."
            )
        received = np.where(np.isnat(received), latest[case], received)
        return cls(spans_table(cases, since, until), by_case, received, latest)

    def has_earlier(self, case: Ints) -> Bools:
        """Mark the cases that have an earlier stage."""
        return np.asarray(look_up(links.row_sizes(self.by_case) > 0, case, False))

    def holding(self, case: Ints, received: Any) -> tuple[Ints, Ints]:
        """Pair the position of each part with every stage that already had it."""
        followed = np.flatnonzero(self.has_earlier(case))
        stages = self.by_case[case[followed]]
        parts = followed[links.entry_rows(stages)]
        had = received[parts] <= self.spans["since"].to_numpy()[stages.indices]
        return parts[had], stages.indices[had]

    def past(self, draft: Draft, table: pd.DataFrame, products: links.Pairs, events: links.Pairs) -> Past:
        """Return the stages as versions, given a row for each and what `holding` gave for the draft's pairs."""
        earlier = Draft(
            table,
            (products[1], draft.products[1].take(products[0])),
            (events[1], draft.events[1].take(events[0])),
            None if draft.details is None else draft.details.take(products[0]),
        )
        return Past(earlier, self.spans, self.latest)
