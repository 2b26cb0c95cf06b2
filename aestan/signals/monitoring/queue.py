"""What changed between the last two looks, and which pairs that puts before the team."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from aestan.arrays import Ints
from aestan.data.reports.reports import Reports

CHANGES = ("new", "stronger", "same", "gone")
REASONS = ("new signal", "returned", "stronger", "new case of a priority event", "gone")
# A rise of the log ROR is clear at this many SDs of the change, and worth a look from this size.
_CLEAR_RISE, _LEAST_RISE = 1.645, 0.1


def changes(now: pd.DataFrame, before: pd.DataFrame) -> Any:
    """Name each pair's change. ``before`` has the same rows, missing where the pair had no case."""
    was, was_strong = (before[name].fillna(False).to_numpy(bool) for name in ("signal", "strong"))
    # The later estimate includes the earlier one's data, so the change has the difference of their variances.
    noise = np.sqrt(np.abs(before["sd"] ** 2 - now["sd"] ** 2))
    risen = now["log_ror"] - before["log_ror"] > np.maximum(_CLEAR_RISE * noise, _LEAST_RISE)
    stronger = was & now["signal"] & (now["n_new"] > 0) & (risen | (now["strong"] & ~was_strong))
    return np.select(
        [now["signal"] & ~was, stronger, was & ~now["signal"]], ["new", "stronger", "gone"], "same"
    )


def reasons(table: pd.DataFrame) -> Any:
    """Say why each pair is in the queue, or nothing. A pair with a status is there only if it has returned."""
    undecided = table["status"] == ""
    conditions = [
        undecided & (table["change"] == "new"),
        table["returned"],
        undecided & (table["change"] == "stronger"),
        undecided & table["priority"] & (table["n_new"] > 0),
        undecided & (table["change"] == "gone"),
    ]
    return np.select(conditions, REASONS, "")


def case_counts(now: Reports, before: Reports, product: Ints, event: Ints) -> dict[str, Any]:
    """Count each pair's new cases, and the serious and fatal ones among all its cases and among the new.

    A case is new if it lacked the product or the event at the look before, so a follow-up can make one.
    """
    earlier = pd.Index(_case_ids(before)).get_indexer(_case_ids(now))
    rows = np.flatnonzero(earlier >= 0)
    same_case = csr_array((np.ones(len(rows), np.int32), (rows, earlier[rows])), (len(now), len(before)))
    kept = [
        getattr(now, name) * (same_case @ getattr(before, name))
        for name in ("product_matrix", "event_matrix")
    ]

    def count(marked: Any) -> tuple[Any, Any]:
        every, old = (
            csr_array((products * marked[:, None]).T @ events)[product, event]
            for products, events in ((now.product_matrix, now.event_matrix), kept)
        )
        return every, every - old

    columns = {"n_new": count(np.ones(len(now), np.int64))[1]}
    for outcome in ("serious", "died"):
        if outcome in now.table and now.table[outcome].notna().any():
            columns[f"n_{outcome}"], columns[f"n_new_{outcome}"] = count(
                now.table[outcome].to_numpy(int, na_value=0)
            )
    return columns


def _case_ids(reports: Reports) -> Any:
    return reports.table["report_id"] if reports.history is None else reports.history.cases[: len(reports)]
