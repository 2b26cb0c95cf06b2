"""The cells of a cohort: groups of reports alike in product and covariates, and their counts."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from aestan.data.cohort.strata import combination_codes, factor, first_rows
from aestan.data.table import Table
from aestan.data.tables.text import listed
from aestan.errors import InputError

CELL_COLUMNS = ("target", "reports", "stratum")


def group_cells(target: Any, reports: Any, covariates: dict[str, Any]) -> tuple[pd.DataFrame, Any]:
    """Merge rows alike in group and covariates. Return the cells, and each row's cell."""
    if taken := [name for name in covariates if name in CELL_COLUMNS]:
        raise InputError(f"A covariate cannot be named {taken[0]!r}. Rename the column.")
    cell_of = combination_codes([target, *covariates.values()], len(target))
    first = first_rows(cell_of)
    sizes = np.bincount(cell_of, np.broadcast_to(reports, len(target))).astype(np.int64)
    columns = {name: column[first] for name, column in covariates.items()}
    return pd.DataFrame({"target": target[first], "reports": sizes, **columns}), cell_of


def checked_cells(events: pd.Index, cells: pd.DataFrame, counts: Any) -> tuple[pd.DataFrame, Any]:
    """Refuse impossible counts. Return the cells that hold reports, and their counts."""
    table = Table(cells.reset_index(drop=True), "cells", unit="row")
    target = table.flags("target")
    table.refuse("target", target.isna(), "stands where true or false is needed")
    sizes = table.numbers("reports", whole=True, minimum=0, blank=False).to_numpy(dtype=np.int64)
    if events.hasnans or events.has_duplicates:
        bad = events[events.duplicated() | events.isna()]
        raise InputError(f"Events must be named, each once; got {listed(bad)}.")
    counts = _checked_counts(events, sizes, counts)
    used = np.flatnonzero(sizes)
    result = pd.DataFrame({"target": target.to_numpy(dtype=bool)[used], "reports": sizes[used]})
    for side, members in (("target", result["target"]), ("comparator", ~result["target"])):
        if not members.any():
            raise InputError(f"There are no {side} reports: a comparison needs two products.")
    factors, numbers = {}, {}
    for name in cells.columns.drop(list(CELL_COLUMNS), errors="ignore"):
        if pd.api.types.is_float_dtype(cells[name].dtype):
            numbers[name] = table.numbers(name, blank=False).to_numpy()[used]
        else:
            factors[name] = factor(cells[name].take(used).rename(None))
    result["stratum"] = combination_codes(factors.values(), len(used))
    return pd.concat([result, pd.DataFrame(factors | numbers)], axis=1), counts[:, used]


def _checked_counts(events: pd.Index, sizes: Any, counts: Any) -> Any:
    if np.shape(counts) != (len(events), len(sizes)):
        raise InputError(
            f"counts must be {len(events)} events by {len(sizes)} cells, got {np.shape(counts)}."
        )
    entries = csr_array(counts, dtype=float).tocoo()
    for bad, problem in (
        (~np.isfinite(entries.data), "missing"),
        (entries.data < 0, "negative"),
        (entries.data != np.round(entries.data), "not a whole number"),
        (entries.data > sizes[entries.col], "more than the reports in its cell"),
    ):
        if bad.any():
            at = bad.argmax()
            raise InputError(
                f"The count of {events[entries.row[at]]!r} in cell {entries.col[at]}, "
                f"{entries.data[at]:g}, is {problem}."
            )
    return entries.tocsr().astype(np.int64)
