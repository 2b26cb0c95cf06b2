"""The last step of every reader: dropping incomplete reports and linking the rest."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from aestan.data.cohort.attrition import Sieve
from aestan.data.reports.reports import Reports
from aestan.data.tables.text import counted, fold, recode
from aestan.errors import InputError

COMPLETE = ("product", "event")


def assemble(
    table: pd.DataFrame,
    products: tuple[Any, Any],
    events: tuple[Any, Any],
    sieve: Sieve,
    notes: list[str],
    *,
    details: pd.DataFrame | None = None,
    needs: Sequence[str] = COMPLETE,
) -> Reports:
    """Return the reports that ``sieve`` keeps and that have what ``needs`` lists.

    ``products`` and ``events`` each pair rows of ``table`` (-1 for none) with categorical labels.
    """
    for noun, (rows, labels) in (("product", products), ("event", events)):
        if noun in needs:
            named = np.zeros(len(table) + 1, dtype=bool)
            named[rows[labels.codes >= 0]] = True
            sieve.drop(~named[:-1], f"No {noun} recorded")
    attrition = sieve.table()
    dropped = [
        f"Dropped {counted(step['dropped'], 'report')}: {step['reason'][0].lower()}{step['reason'][1:]}."
        for step in attrition.iloc[1:].to_dict("records")
    ]
    if not sieve.kept.any():
        raise InputError(" ".join(["No usable report is left.", *notes, *dropped]))
    position = np.where(sieve.kept, np.cumsum(sieve.kept) - 1, -1)
    reports = Reports.from_codes(
        table if sieve.kept.all() else table[sieve.kept],
        products[1].categories,
        events[1].categories,
        (recode(products[0], position), products[1].codes),
        (recode(events[0], position), events[1].codes),
        notes=notes + dropped,
        attrition=attrition,
        details=details,
    )
    return replace(reports, notes=(*reports.notes, *_near_twins(reports.products), *_origins(reports.table)))


def _origins(table: pd.DataFrame) -> list[str]:
    """Count the foreign reports, if they are mixed with domestic ones."""
    if "foreign" not in table or table["foreign"].dtype != "boolean" or table["foreign"].nunique() < 2:
        return []
    return [
        f"Of the {counted(len(table), 'report')}, {table['foreign'].sum():,} came from abroad. Makers send those "
        "on only when serious, so they are unlike the rest. --origin domestic leaves them out."
    ]


def _near_twins(products: pd.Index) -> list[str]:
    """Point out names, as reporters typed them, that a name map may need to join."""
    twins = products[fold(products).duplicated()]
    if twins.empty:
        return []
    return [
        f"Kept {counted(len(twins), 'product')} apart from another whose name differs only in the "
        f"spaces inside it, such as {twins[0]!r}. A name map can join them."
    ]
