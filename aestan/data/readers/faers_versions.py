"""Which of FAERS's rows stands for each patient: the latest version of a case, and the first of its copies."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from aestan.arrays import Ints
from aestan.data.cohort.attrition import Sieve
from aestan.data.readers.assembly import Draft, Past
from aestan.data.reports.history import spans_table

LEGACY = -2  # the version of every AERS report, so that any FAERS version supersedes it


def latest_versions(versions: pd.DataFrame, deleted: Any) -> tuple[Sieve, pd.DataFrame]:
    """Keep one row for each case, and date every version by the case's first.

    Also return the spans of the superseded versions that were ever current, indexed by their rows.
    """
    ids, case = versions["id"].to_numpy(), versions["case"].to_numpy()
    version = versions["version"].to_numpy()
    # A report with no case number is its own case; AERS and FAERS number their reports separately.
    key = np.where(case >= 0, case, -2 * ids - 1 - (version == LEGACY))
    group = pd.factorize(key)[0]
    rows = np.flatnonzero(np.bincount(group)[group] > 1)
    received = versions["received"].to_numpy().view(np.int64)
    # The sort is stable, so of two equal rows the later quarter's comes last.
    rows = rows[np.lexsort((ids[rows], received[rows], version[rows], group[rows]))]
    last = np.diff(group[rows], append=-1) != 0
    superseded = np.zeros(len(versions), dtype=bool)
    superseded[rows[~last]] = True
    own = versions[["date", "received"]].take(rows)
    # A version with no date of its own is taken to have come with the case's last dated one.
    since = own["received"].fillna(own["received"].groupby(group[rows]).transform("max"))
    versions.loc[rows, "date"] = own["date"].groupby(group[rows]).transform("min")
    versions.loc[rows, "received"] = since
    versions["received"] = versions["received"].fillna(versions["date"])
    # A version is current until any higher one arrives.
    until = since[::-1].groupby(group[rows][::-1]).cummin()[::-1].shift(-1)
    latest = rows[last][np.cumsum(last) - last]
    spans = spans_table(latest, since.to_numpy(), until.to_numpy()).set_axis(rows)
    withdrawn = np.isin(case, deleted)
    sieve = Sieve(len(versions))
    sieve.drop(superseded, "Superseded by a later version of the case")
    sieve.drop(withdrawn, "Deleted by the FDA")
    return sieve, spans[~last & ~withdrawn[rows] & (spans["since"] < spans["until"])]


def first_seen(rows: Ints, received: Any, spans: pd.DataFrame) -> Any:
    """Return the day of the earliest version in the files, for the cases of some rows."""
    return np.fmin(received[rows], spans.groupby("case")["since"].min().reindex(rows).to_numpy())


def with_past(draft: Draft, received: Any, spans: pd.DataFrame, firsts: pd.Series[int]) -> tuple[Draft, Past]:
    """Pool each copy into the first, from the day when the last of them came. Also return the earlier versions."""
    copies, first = firsts.index.to_numpy(), firsts.to_numpy()
    latest = received.copy()
    np.fmax.at(latest, first, received[copies])
    waiting = np.unique(first[received[first] < latest[first]])
    unpooled = spans_table(waiting, received[waiting], latest[waiting]).set_axis(waiting)
    spans = pd.concat([spans[~spans["case"].isin(copies)], unpooled])
    past = Past(_some_rows(draft, spans.index.to_numpy()), spans, latest)
    if not len(copies):
        return draft, past
    table, target = draft.table.copy(deep=False), np.arange(len(draft.table), dtype=np.int32)
    target[copies] = first
    for outcome in ("serious", "died"):
        table.loc[first[table[outcome].take(copies).to_numpy(bool, na_value=False)], outcome] = True
    products, events = ((target[rows], labels) for rows, labels in (draft.products, draft.events))
    return replace(draft, table=table, products=products, events=events), past


def _some_rows(draft: Draft, rows: Ints) -> Draft:
    position = np.full(len(draft.table), -1, np.int32)
    position[rows] = np.arange(len(rows))
    pairs = ((position[at], labels) for at, labels in (draft.products, draft.events))
    products, events = ((at[at >= 0], labels[at >= 0]) for at, labels in pairs)
    return Draft(draft.table.take(rows), products, events)
