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

MAX_AGE = 125
COMPLETE = ("product", "event")


def plausible_ages(ages: Any, notes: list[str]) -> Any:
    """Return ages with the impossible ones, such as the code 999, made unknown and counted."""
    impossible = (ages < 0) | (ages > MAX_AGE)
    if impossible.any():
        number = counted(int(impossible.sum()), "age")
        notes.append(f"Took {number} below 0 or above {MAX_AGE} years as unknown.")
    return np.where(impossible, np.nan, ages)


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
    return replace(reports, notes=(*reports.notes, *_near_twins(reports.products)))


def _near_twins(products: pd.Index) -> list[str]:
    """Point out names, as reporters typed them, that a name map may need to join."""
    twins = products[fold(products).duplicated()]
    if twins.empty:
        return []
    return [
        f"Kept {counted(len(twins), 'product')} apart from another whose name differs only in the "
        f"spaces inside it, such as {twins[0]!r}. A name map can join them."
    ]
