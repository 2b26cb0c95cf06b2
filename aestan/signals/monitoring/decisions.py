"""The team's decisions on pairs, and whether a pair has clearly strengthened since its own."""

import numpy as np
import pandas as pd
from scipy.special import betainc

from aestan.arrays import Bools, Ints
from aestan.data.reports.reports import Reports
from aestan.data.table import Source, read_table
from aestan.data.tables.text import fold
from aestan.data.terms import EVENT_ALIASES, term_positions
from aestan.wording import counted, listed

LABELLED = "labelled"
STATUSES = (LABELLED, "refuted", "under review")
_SPELLINGS = {"labeled": LABELLED, "under_review": "under review", "under-review": "under review"}
# Since the decision, the event's share of the product's reports must be this many times what it was, at this P.
_RISE, _P_VALUE = 1.5, 0.01
# Or the cases must have been multiplied by this.
_MULTIPLE = 2
_FEWEST_NEW = 3


def read_statuses(source: Source) -> tuple[pd.DataFrame, list[str]]:
    """Return each pair's latest decision, and notes."""
    optional = ["reason", "by", "date", "n"]
    table = read_table(
        source, ["product", "event", "status"], optional=optional, aliases={"event": EVENT_ALIASES}
    )
    for name in ("product", "event", "status"):
        table.refuse(name, table.text(name).isna(), f"stands where a {name} is needed")
    status = pd.Series(fold(table.text("status"))).replace(_SPELLINGS)
    table.refuse("status", ~status.isin(STATUSES), f"is not one of {listed(STATUSES)}")
    decisions = pd.DataFrame({name: table.text(name).array for name in ("product", "event")}).assign(
        status=status.array,
        status_reason=table.text("reason").array
        if "reason" in table
        else pd.array([None] * len(status), "str"),
        status_by=table.text("by").array if "by" in table else pd.array([None] * len(status), "str"),
        status_date=table.dates("date").array if "date" in table else pd.NaT,
        status_n=table.numbers("n", whole=True, minimum=0).to_numpy(float) if "n" in table else np.nan,
    )
    pair = [fold(decisions[name]).to_numpy() for name in ("product", "event")]
    same_day = decisions.groupby([*pair, decisions["status_date"]], dropna=False)["status"]
    differs = same_day.transform("first") != decisions["status"]
    table.refuse(
        "status", differs.to_numpy(), "differs from another for that pair, and no date says which is later"
    )
    latest = decisions.assign(one=pair[0], other=pair[1]).sort_values(
        "status_date", na_position="first", kind="stable"
    )
    latest = latest.drop_duplicates(["one", "other"], keep="last").drop(columns=["one", "other"])
    notes = [
        f"Statuses: {counted(len(decisions) - len(latest), 'row')} gave way to a later one for the same pair."
    ]
    return latest.reset_index(drop=True), [*table.notes, *notes * (len(latest) < len(decisions))]


def locate(decisions: pd.DataFrame, reports: Reports) -> tuple[Ints, Ints]:
    """Return the codes of each decision's product and event, or -1."""
    product, event = (
        np.array(term_positions(decisions[name], labels), dtype=int)
        for name, labels in (("product", reports.products), ("event", reports.events))
    )
    return product, event


def strengthened(decisions: pd.DataFrame, product: Ints, event: Ints, reports: Reports, today: str) -> Bools:
    """Mark the pairs that are reported at a clearly higher rate since their decision, or whose cases have doubled.

    A labelled reaction gathers cases for ever, so doubling counts for it only against an ``n`` that the team gave.
    """
    cases, size = _counts(reports.as_of(today), product, event)
    then, size_then = np.full((2, len(decisions)), np.nan)
    for day, rows in decisions.reset_index(drop=True).groupby("status_date").indices.items():
        known = reports.as_of(min(str(day.date()), today))
        then[rows], size_then[rows] = _counts(known, product[rows], event[rows])
    new, size_new = cases - then, size - size_then
    faster = (new >= _FEWEST_NEW) & (new * size_then >= _RISE * then * size_new)
    # The binomial chance of so many of its cases among the product's later reports.
    faster &= betainc(new, then + 1, size_new / size) < _P_VALUE
    given = decisions["status_n"].to_numpy()
    before = np.where(np.isnan(given) & (decisions["status"] != LABELLED), then, given)
    return faster | (cases >= np.maximum(_MULTIPLE * before, before + _FEWEST_NEW))


def _counts(reports: Reports, product: Ints, event: Ints) -> tuple[Ints, Ints]:
    """Return each pair's cases, and its product's reports."""
    products, column = np.unique(product, return_inverse=True)
    named = reports.product_matrix[:, products].astype(np.int64)
    return (named.T @ reports.event_matrix).toarray()[column, event], named.sum(axis=0)[column]
