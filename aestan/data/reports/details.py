"""What a report says of each of its products: manufacturer, name and dose."""

from typing import Any

import numpy as np
import pandas as pd

from aestan.arrays import Ints
from aestan.data.reports import links
from aestan.data.tables.text import fold, look_up, merge_spellings, text_index, uses_of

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
    shared = (uses_of(entries, matrix.nnz) > 1)[entries]
    several, groups = np.unique(entries[shared], return_inverse=True)
    alone = np.zeros(matrix.nnz, dtype=np.int32)
    alone[entries] = used
    version = details["version"].to_numpy()[used[shared]] if "version" in details else 0
    columns = {}
    for name in details.columns.drop("version", errors="ignore"):
        values = pd.Categorical(details[name])
        values = merge_spellings(values.codes, text_index(values.categories))
        best = _best(values[used[shared]], groups, len(several), version)
        codes = values.codes[alone].astype(np.int32)
        codes[several] = np.where(best.codes < 0, -1, best.codes + np.int32(len(values.categories)))
        columns[name] = merge_spellings(codes, values.categories.append(best.categories), verbatim=True)
    return pd.DataFrame(columns)


def _best(values: Any, groups: Ints, size: int, version: Any) -> Any:
    """Return the best values of each group, joined."""
    # A real value comes before a word for "unknown", and that before a blank; then by version.
    vagueness = look_up(fold(values.categories).isin(_GAPS), values.codes, 2).astype(np.int64)
    rank = (vagueness << 32) + version
    best = np.full(size, np.iinfo(np.int64).max)
    np.minimum.at(best, groups, rank)
    chosen = np.where(rank == best[groups], values.codes, -1)
    return links.joined_rows(
        links.incidence(groups, chosen, (size, len(values.categories))), values.categories
    )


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
