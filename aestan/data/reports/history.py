"""The earlier versions of reports, and the days on which each version was the current one."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from aestan.arrays import Bools, Ints
from aestan.data.cohort.attrition import Sieve
from aestan.data.reports.filters import Filters
from aestan.data.reports.report_set import ReportSet, taken
from aestan.data.table import Table
from aestan.data.tables.values import NO_DATE


@dataclass(frozen=True, eq=False)
class History:
    """What was known of each case before its latest version.

    Attributes
    ----------
    earlier : ReportSet
        A row for each earlier version, complete in itself, under labels of its own.
    spans : pandas.DataFrame
        A row for each current report, and then one for each earlier version: a number for its ``case``,
        and the days ``since`` and ``until`` which it was current. A current report has no ``until``.
    """

    earlier: ReportSet
    spans: pd.DataFrame

    def on(self, day: np.datetime64) -> tuple[Ints, Ints]:
        """Return the rows of ``spans`` that were current on a day, and those already replaced by then."""
        replaced = self.spans["until"].to_numpy() <= day
        current = np.flatnonzero((self.spans["since"].to_numpy() <= day) & ~replaced)
        return current[np.argsort(self.cases[current], kind="stable")], np.flatnonzero(replaced)

    @property
    def cases(self) -> Ints:
        """The case of each row of ``spans``."""
        return self.spans["case"].to_numpy()

    def of_cases(self, marked: Bools) -> Bools:
        """Mark the earlier versions of some current reports."""
        return np.isin(self.cases[len(marked) :], self.cases[: len(marked)][marked])

    def keeping(self, current: Bools, earlier: Bools) -> Self:
        """Return the history of some current reports and some earlier versions."""
        spans = self.spans[np.concatenate([current, earlier])].reset_index(drop=True)
        return replace(self, earlier=taken(self.earlier, np.flatnonzero(earlier)), spans=spans)


def spans_table(case: Any, since: Any, until: Any = NO_DATE) -> pd.DataFrame:
    """Return rows for `History.spans`."""
    days = {"since": since, "until": np.broadcast_to(until, len(case))}
    return pd.DataFrame({"case": case, **{name: day.astype("datetime64[s]") for name, day in days.items()}})


def rewind(
    reports: ReportSet, history: History, every: ReportSet, limit: Filters
) -> tuple[ReportSet, History]:
    """Return reports and their history as of ``limit.end``. ``every`` has a row for each of the spans."""
    current, replaced = history.on(np.datetime64(limit.end, "s"))
    known = np.isin(history.cases[: len(reports)], history.cases[current], kind="table")
    sieve = Sieve(len(reports), reports.attrition)
    for marked, reason in limit.steps(Table(reports.table, "The table of reports")):
        sieve.drop(marked & ~known, reason)
    sieve.drop(~known, f"No usable version from before the end, {limit.end}, in these files")
    attrition = sieve.table()
    if restored := len(current) - int(known.sum()):
        reason = "Restored: dropped above for what only a later version says"
        attrition.loc[len(attrition)] = (reason, -restored, len(current))
    spans = history.spans.take(np.concatenate([current, replaced])).reset_index(drop=True)
    spans.loc[: len(current) - 1, "until"] = pd.NaT
    then = replace(taken(every, current), notes=reports.notes, attrition=attrition)
    return then, History(taken(every, replaced), spans)
