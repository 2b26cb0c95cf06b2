"""Dropping reports step by step, with each step counted."""

from typing import Any

import numpy as np
import pandas as pd


def attrition_table(steps: list[tuple[str, int, int]]) -> pd.DataFrame:
    """Return steps as the columns ``reason``, ``dropped`` and ``remaining``."""
    table = pd.DataFrame(steps, columns=["reason", "dropped", "remaining"])
    return table.astype({"reason": "str", "dropped": "int64", "remaining": "int64"})


class Sieve:
    """The reports still kept, and why each of the others was dropped.

    A report is counted under the first reason that applies to it.
    """

    def __init__(self, size: int, earlier: pd.DataFrame | None = None) -> None:
        self.kept = np.ones(size, dtype=bool)
        self._steps: list[tuple[str, int, int]] = [("Reports read", 0, size)]
        if earlier is not None and len(earlier):
            self._steps = list(earlier.itertuples(index=False, name=None))

    def drop(self, marked: Any, reason: str) -> None:
        """Drop the marked reports. A step that drops none is not listed."""
        dropped = self.kept & np.asarray(marked, dtype=bool)
        if dropped.any():
            self.kept &= ~dropped
            self._steps.append((reason, int(dropped.sum()), int(self.kept.sum())))

    def table(self) -> pd.DataFrame:
        """Return the steps so far."""
        return attrition_table(self._steps)
