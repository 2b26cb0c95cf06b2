"""What a report says of each of its products: manufacturer, name and dose."""

from typing import Any

import numpy as np
import pandas as pd

from aestan.data.reports import links
from aestan.data.tables.text import fold, look_up

DETAILS = ("manufacturer", "product_name", "dose")
UNKNOWN_MANUFACTURER = "UNKNOWN MANUFACTURER"
_GAPS = ("unk", "n/a", UNKNOWN_MANUFACTURER.lower())


def product_details(details: pd.DataFrame | None, matrix: Any, pairs: links.Pairs) -> pd.DataFrame:
    """Reduce details given for each pair to one row for each entry of the product matrix.

    The earliest version that knows a value gives it. Several values are joined by `` + ``.
    """
    if details is None or details.empty:
        return pd.DataFrame()
    rows, codes = np.asarray(pairs[0]), np.asarray(pairs[1])
    used = np.flatnonzero((rows >= 0) & (codes >= 0))
    entries = links.entry_positions(matrix, rows[used], codes[used])
    version = details["version"].to_numpy()[used] if "version" in details else 0
    columns = {}
    for name in details.columns.drop("version", errors="ignore"):
        values = pd.Categorical(details[name])
        given = values.codes[used]
        # A real value comes before a word for "unknown", and that before a blank; then by version.
        vagueness = look_up(fold(values.categories).isin(_GAPS), given, 2).astype(np.int64)
        rank = (vagueness << 32) + version
        best = np.full(matrix.nnz, np.iinfo(np.int64).max)
        np.minimum.at(best, entries, rank)
        chosen = (entries, np.where(rank == best[entries], given, -1))
        columns[name] = links.joined_rows(*links.linked(chosen, values.categories, matrix.nnz)[:2])
    return pd.DataFrame(columns)


def manufacturer_pairs(manufacturers: Any, matrix: Any, products: pd.Index) -> tuple[Any, Any, list[str]]:
    """Return entries of the product matrix, a ``TYPE/MANUFACTURER`` code for each, and the labels.

    An entry with several manufacturers appears once for each.
    """
    given = pd.Categorical(manufacturers)
    split = pd.Series([*given.categories, UNKNOWN_MANUFACTURER]).str.split(links.JOINER, regex=False)
    parts = split.explode()
    part_codes, makers = pd.factorize(parts)
    by_value = links.incidence(parts.index, part_codes, (len(split), len(makers)))
    by_entry = by_value[np.where(given.codes < 0, len(split) - 1, given.codes.astype(int))]
    entries = links.entry_rows(by_entry)
    codes, found = pd.factorize(matrix.indices[entries].astype(np.int64) * len(makers) + by_entry.indices)
    labels = products[found // len(makers)] + "/" + makers[found % len(makers)]
    return entries, codes, list(labels)
