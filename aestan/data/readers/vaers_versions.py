"""Pooling the versions of a VAERS case: all of them, and those received by each earlier day."""

from typing import Any

import numpy as np
import pandas as pd

from aestan.data.cohort.attrition import Sieve
from aestan.data.readers import raw_columns
from aestan.data.readers.assembly import Draft, Past
from aestan.data.readers.follow_ups import Stages
from aestan.wording import counted


def pooled_cases(
    versions: pd.DataFrame, primary_only: bool, notes: list[str]
) -> tuple[Any, pd.DataFrame, Sieve]:
    """Return the ids, one row for each case, and the cases to keep, given versions sorted by id and order."""
    ids, order = versions["id"].to_numpy(), versions["version"].to_numpy()
    later = np.diff(ids, prepend=-1) == 0
    repeated = later & (np.diff(order, prepend=-1) == 0)
    first = np.flatnonzero(~later)
    sieve = Sieve(len(first))
    if repeated.any():
        notes.append(f"Merged {counted(int(repeated.sum()), 'row')} with a repeated VAERS_ID and ORDER.")
    if follow_ups := int((later & ~repeated).sum()):
        verb = "Left out {}." if primary_only else "Pooled {} with the first report of the case."
        notes.append(verb.format(counted(follow_ups, "follow-up report")))
    if primary_only:
        sieve.drop(order[first] != 1, "No primary report in these files")
    elif stand_ins := int((order[first] != 1).sum()):
        notes.append(f"The lowest ORDER stands in for {counted(stand_ins, 'case')} with no primary report.")
    extra = np.flatnonzero(later & (order == 1) if primary_only else later)
    case = (np.cumsum(~later) - 1)[extra]
    table = pd.DataFrame({"report_id": raw_columns.id_text(ids[first])})
    for name in versions.columns.drop(["id", "version"]):
        table[name] = _pooled(versions[name], first, extra, case)
    return ids[first], table, sieve


def earlier_cases(versions: pd.DataFrame, draft: Draft, orders: tuple[Any, Any]) -> Past | None:
    """Pool each case again for each day before its last follow-up, from the versions received by then.

    ``orders`` gives the version of each of the draft's products, and of each of its events.
    """
    case, order = np.cumsum(np.diff(versions["id"], prepend=-1) != 0) - 1, versions["version"].to_numpy()
    stages = Stages.of(case, versions["date"].to_numpy())
    if stages is None:  # any follow-up came on the day of its first report
        return (
            Past.unknown(draft, draft.table["date"].to_numpy()) if len(versions) > len(draft.table) else None
        )
    rows, stage = stages.holding(case, stages.received)
    by_stage = np.lexsort((rows, stage))
    table = pooled_cases(versions.take(rows[by_stage]).assign(id=stage[by_stage]), False, [])[1]
    table["report_id"] = draft.table["report_id"].array.take(stages.spans["case"].to_numpy())
    followed = np.flatnonzero(stages.has_earlier(case))
    days = pd.Series(stages.received[followed], pd.MultiIndex.from_arrays([case[followed], order[followed]]))
    days = days[~days.index.duplicated()]

    def known(version: Any, cases: Any) -> tuple[Any, Any]:
        own = np.flatnonzero(stages.has_earlier(cases))
        received = days.reindex(pd.MultiIndex.from_arrays([cases[own], version[own]]))
        at, stage = stages.holding(cases[own], received.to_numpy())
        return own[at], stage

    return stages.past(draft, table, known(orders[0], draft.products[0]), known(orders[1], draft.events[0]))


def _pooled(column: pd.Series[Any], first: Any, extra: Any, case: Any) -> Any:
    """Return each case's first value that is known, or, of a flag, whether any version has it."""
    if column.dtype == "boolean":
        known = column.to_numpy(dtype=bool, na_value=False)
    else:
        known = (column != "U" if column.name == "sex" else column.notna()).to_numpy()
    fills = known[extra] & ~known[first[case]]
    cases, earliest = np.unique(case[fills], return_index=True)
    source = first.copy()
    source[cases] = extra[fills][earliest]
    return column.array.take(source)
