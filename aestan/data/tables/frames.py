"""Joining typed tables."""

from collections.abc import Iterable
from typing import Any

import pandas as pd
from pandas.api.types import union_categoricals


def stack(frames: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Join tables that have the same columns end to end, keeping categories as categories."""
    frames = list(frames)
    columns = {
        name: _union([frame[name] for frame in frames])
        if column.dtype == "category"
        else pd.concat([frame[name] for frame in frames], ignore_index=True)
        for name, column in frames[0].items()
    }
    return pd.DataFrame(columns, copy=False)


def _union(columns: list[Any]) -> Any:
    # A column that is wholly blank comes back from Arrow with categories of no type.
    kind = max((column.cat.categories for column in columns), key=len)[:0]
    return union_categoricals(
        [one if len(one.cat.categories) else one.cat.set_categories(kind) for one in columns]
    )
