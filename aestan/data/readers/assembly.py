"""The last step of every reader: dropping incomplete reports and linking the rest."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from aestan.arrays import Bools
from aestan.data.cohort.attrition import Sieve
from aestan.data.reports import links
from aestan.data.reports.history import History, spans_table
from aestan.data.reports.reports import Reports
from aestan.data.tables.text import recode, spelling_keys
from aestan.errors import InputError
from aestan.progress import progress
from aestan.wording import counted

COMPLETE = ("product", "event")


@dataclass(frozen=True)
class Draft:
    """Reports as a reader has them.

    ``products`` and ``events`` each pair rows of ``table`` (-1 for none) with categorical labels.
    ``details`` has a row for each product pair.
    """

    table: pd.DataFrame
    products: links.Pairs
    events: links.Pairs
    details: pd.DataFrame | None = None


@dataclass(frozen=True)
class Past:
    """Earlier versions with their `History.spans`, whose cases are rows of the latest versions' draft.

    ``latest`` is the day on which each of those rows was received.
    """

    earlier: Draft
    spans: pd.DataFrame
    latest: Any

    @classmethod
    def unknown(cls, draft: Draft, latest: Any) -> Self:
        """Return the past of reports that come with no earlier version."""
        none = np.zeros(0, np.int32)
        products, events = ((none, labels[:0]) for _, labels in (draft.products, draft.events))
        return cls(Draft(draft.table[:0], products, events), spans_table(none, latest[:0]), latest)


@progress("Linking the reports")
def assemble(
    draft: Draft, sieve: Sieve, notes: list[str], needs: Sequence[str] = COMPLETE, past: Past | None = None
) -> Reports:
    """Return the reports that ``sieve`` keeps and that have what ``needs`` lists."""
    _drop_incomplete(draft, sieve, needs)
    attrition = sieve.table()
    dropped = [
        f"Dropped {counted(step['dropped'], 'report')}: {step['reason'][0].lower()}{step['reason'][1:]}."
        for step in attrition.iloc[1:].to_dict("records")
    ]
    if not sieve.kept.any():
        raise InputError(" ".join(["No usable report is left.", *notes, *dropped]))
    reports, history = _linked(draft, sieve.kept), None
    if past is not None:
        usable = Sieve(len(past.spans))
        _drop_incomplete(past.earlier, usable, needs)
        spans = [spans_table(np.flatnonzero(sieve.kept), past.latest[sieve.kept]), past.spans[usable.kept]]
        history = History(_linked(past.earlier, usable.kept), pd.concat(spans, ignore_index=True))
    notes = [*notes, *dropped, *_near_twins(reports.products), *_origins(reports.table)]
    return replace(reports, notes=tuple(notes), attrition=attrition, history=history)


def _drop_incomplete(draft: Draft, sieve: Sieve, needs: Sequence[str]) -> None:
    for noun, (rows, labels) in (("product", draft.products), ("event", draft.events)):
        if noun in needs:
            named = np.zeros(len(draft.table) + 1, dtype=bool)
            named[rows[labels.codes >= 0] if labels.isna().any() else rows] = True
            sieve.drop(~named[:-1], f"No {noun} recorded")


def _linked(draft: Draft, kept: Bools) -> Reports:
    (product_rows, products), (event_rows, events) = draft.products, draft.events
    if not kept.all():
        position = np.where(kept, np.cumsum(kept) - 1, -1)
        product_rows, event_rows = recode(product_rows, position), recode(event_rows, position)
    return Reports.from_codes(
        draft.table if kept.all() else draft.table[kept],
        products.categories,
        events.categories,
        (product_rows, products.codes),
        (event_rows, events.codes),
        details=draft.details,
    )


def _origins(table: pd.DataFrame) -> list[str]:
    """Count the foreign reports, if they are mixed with domestic ones."""
    if "foreign" not in table or table["foreign"].dtype != "boolean" or table["foreign"].nunique() < 2:
        return []
    return [
        f"Foreign reports: {table['foreign'].sum():,} of {len(table):,}. Makers send those on only when serious, "
        "so they are unlike the rest. --origin domestic leaves them out."
    ]


def _near_twins(products: pd.Index) -> list[str]:
    """Point out names, as reporters typed them, that a name map may need to join."""
    twins = products[spelling_keys(products).duplicated()]
    if twins.empty:
        return []
    return [
        f"Kept {counted(len(twins), 'product')} apart from another whose name differs only in the "
        f"spaces inside it or a last full stop, such as {twins[0]!r}. A name map can join them."
    ]
