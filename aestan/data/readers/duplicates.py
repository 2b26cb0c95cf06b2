"""One patient under several case numbers, as when each of several companies sends in the same story.

Patients are given as a table of ``age``, ``sex``, ``country`` and ``event_date``, a number of the form
YYYYMMDD, YYYYMM or YYYY, or 0. The limits were set with scripts/benchmarks/readers_duplicates.py.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array, csr_array, triu
from scipy.sparse.csgraph import connected_components

from aestan.arrays import Bools, Ints
from aestan.data.cohort.strata import first_rows
from aestan.data.reports import links
from aestan.data.reports.report_set import ReportSet
from aestan.data.table import Table
from aestan.data.tables.text import distinct, look_up, recode, spelling_keys, used_only
from aestan.data.tables.values import is_missing

# The fewest drugs, events, and both together, at which distinct patients all but never agree.
DETAIL_WITH_AGE_AND_DAY = (1, 1, 5)
DETAIL_WITH_ONE_OF_THEM = (3, 3, 7)
# Companies code a long story a little differently. With an age and a day, one item in this many may differ.
ONE_MAY_DIFFER_IN = 10
REASON = "Same patient under another case number"
_FIRST_WHOLE_DATE = 10_000_000


def possible_copies(patients: pd.DataFrame, kept: Bools, events: links.Pairs) -> Bools:
    """Mark, cheaply and before any drug is read, every kept report that could have a copy."""
    rows, labels = events
    known = _known(patients)
    # Unlike a sum, the greatest of a report's keys does not mind a term that is repeated.
    greatest = np.zeros(len(patients), dtype=np.uint64)
    np.maximum.at(greatest, rows, _hashed(spelling_keys(labels.categories))[labels.codes])
    listed = np.bincount(rows, minlength=len(patients))
    least = np.array([np.inf, DETAIL_WITH_ONE_OF_THEM[1], DETAIL_WITH_AGE_AND_DAY[1]])[known]
    able = np.flatnonzero(kept & (listed >= least))
    patient = _patient_keys(patients.take(able))
    long = (known[able] == 2) & (listed[able] >= ONE_MAY_DIFFER_IN - 1)
    possible = np.zeros(len(patients), dtype=bool)
    for own, keys in ((able, patient + greatest[able]), (able[long], patient[long])):
        possible[own[pd.Index(keys).duplicated(keep=False)]] = True
    return possible


def same_patients(patients: pd.DataFrame, rows: Ints, drugs: links.Pairs, events: links.Pairs) -> Ints:
    """Return a number for each of some rows, which is the same for the copies of one report."""
    position = np.full(len(patients), -1, np.int32)
    position[rows] = np.arange(len(rows))
    sets = [_matrix(position, len(rows), *pairs) for pairs in (drugs, events)]
    sizes = np.column_stack([links.row_sizes(one) for one in sets])
    known, patient = _known(patients.take(rows)), _patient_keys(patients.take(rows))
    least = np.array([[np.inf] * 3, DETAIL_WITH_ONE_OF_THEM, DETAIL_WITH_AGE_AND_DAY])[known]
    detailed = (np.column_stack([sizes, sizes.sum(axis=1)]) >= least).all(axis=1)
    # Sums of random 64-bit keys tell sets apart, and a report with too little detail is its own.
    draw = np.random.default_rng(0)
    keys = patient + np.where(detailed, 0, draw.integers(2**64, size=len(rows), dtype=np.uint64))
    for one in sets:
        keys += one.astype(np.uint64) @ draw.integers(2**64, size=one.shape[1], dtype=np.uint64)
    exact = pd.factorize(keys)[0]
    first = first_rows(exact)
    long = first[(detailed & (known == 2) & (sizes.max(axis=1) >= ONE_MAY_DIFFER_IN - 1))[first]]
    one, other = _near_pairs(patient[long], [each[long] for each in sets])
    graph = coo_array((np.ones(len(one)), (exact[long[one]], exact[long[other]])), (len(first), len(first)))
    return np.asarray(connected_components(graph, directed=False)[1][exact])


def table_copies(reports: ReportSet) -> pd.Series[int]:
    """Return, indexed by each later copy's row, the row of the first, if a table gives ages and event dates."""
    table = Table(reports.table)
    if "age" not in table or "event_date" not in table:
        return pd.Series([], dtype=np.int64)
    codes, dates = distinct(table.column("event_date"))
    numbers = np.arange(1, len(dates) + 1) + _FIRST_WHOLE_DATE * (dates.str.len() >= len("1/1/2000"))
    patients = reports.table.reindex(columns=["age", "sex", "country"])
    patients["event_date"] = look_up(np.where(is_missing(dates), 0, numbers), codes, 0)
    drugs, events = (
        (links.entry_rows(matrix), pd.Categorical.from_codes(matrix.indices, labels))
        for matrix, labels in (
            (reports.product_matrix, reports.products),
            (reports.event_matrix, reports.events),
        )
    )
    rows = np.flatnonzero(possible_copies(patients, np.ones(len(reports), dtype=bool), events))
    seen = table.dates("date").to_numpy()[rows] if "date" in table else rows
    return first_copies(rows, same_patients(patients, rows, drugs, events), seen)


def first_copies(rows: Ints, patient: Ints, seen: Any) -> pd.Series[int]:
    """Return, indexed by each later copy's row, the row of the copy that was ``seen`` first."""
    order = np.lexsort((rows, seen))
    firsts = pd.Series(rows[order], rows[order]).groupby(patient[order]).transform("first").sort_index()
    return firsts[firsts != firsts.index]


def listing(table: pd.DataFrame, firsts: pd.Series[int]) -> pd.DataFrame:
    """Return `Reports.duplicates`."""
    ids = table[[name for name in ("report_id", "case_id") if name in table]].take(firsts.index)
    return ids.reset_index(drop=True).assign(counted_as=table["report_id"].array.take(firsts.to_numpy()))


def _known(patients: pd.DataFrame) -> Ints:
    """Count, of the age and the event's day, how many each report gives."""
    has_day = patients["event_date"].to_numpy() >= _FIRST_WHOLE_DATE
    return np.asarray(has_day.astype(np.int8) + patients["age"].notna().to_numpy())


def _patient_keys(patients: pd.DataFrame) -> Any:
    columns = patients[["age", "sex", "country", "event_date"]]
    return pd.util.hash_pandas_object(columns, index=False).to_numpy()


def _hashed(labels: pd.Index) -> Any:
    return pd.util.hash_array(pd.factorize(labels)[0])


def _matrix(position: Ints, size: int, rows: Ints, labels: Any) -> Any:
    own = position[rows] >= 0
    names = used_only(labels[own])
    codes, keys = pd.factorize(spelling_keys(names.categories))
    return links.incidence(position[rows[own]], recode(names.codes, codes), (size, len(keys)))


def _near_pairs(patient: Any, sets: list[Any]) -> tuple[Ints, Ints]:
    """Return the pairs of rows with one patient's details, and nearly the same items in each matrix."""
    if not len(patient):
        return np.zeros(0, int), np.zeros(0, int)
    block, near = pd.factorize(patient)[0].astype(np.int64), None
    for matrix in sets:
        # With columns of its own for each block, a row meets only the rows of that block.
        columns = pd.factorize(block[links.entry_rows(matrix)] * matrix.shape[1] + matrix.indices)[0]
        apart = csr_array((matrix.data, columns, matrix.indptr))
        shared, sizes = triu(apart @ apart.T, 1, "coo"), links.row_sizes(matrix)
        larger = np.maximum(sizes[shared.row], sizes[shared.col])
        close = (larger - shared.data) * ONE_MAY_DIFFER_IN <= larger
        pairs = links.incidence(shared.row[close], shared.col[close], shared.shape)
        near = pairs if near is None else near * pairs
    assert near is not None
    return near.nonzero()
