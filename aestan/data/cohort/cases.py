"""The target reports behind each event of a cohort."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from aestan.arrays import Ints
from aestan.data.tables.values import SEXES

CASE_COLUMNS = ("report_id", "age", "sex", "serious", "died", "onset_days")
OUTCOMES = ("serious", "died")


@dataclass(frozen=True, eq=False)
class Cases:
    """Target reports; those with event j are the rows ``members[starts[j]:starts[j + 1]]``."""

    table: pd.DataFrame
    members: Ints
    starts: Ints

    def of(self, event: int) -> pd.DataFrame:
        """Return the reports that have the event at a position."""
        rows = self.members[self.starts[event] : self.starts[event + 1]]
        return self.table.take(rows).reset_index(drop=True)

    def summary(self) -> dict[str, Any]:
        """Return, for each event, what the known columns say of its cases."""
        table, columns = self.table, {}
        for flag, name in zip(OUTCOMES, ("n_serious", "n_died"), strict=True):
            if flag in table:
                columns[name] = self._count(table[flag].fillna(False))
        if "age" in table:
            columns["median_age"] = self._median(table["age"])
        if "sex" in table:
            known = self._count(table["sex"] != "U")
            columns["share_female"] = self._count(table["sex"] == "F") / np.where(known, known, np.nan)
        if "onset_days" in table:
            columns["median_onset_days"] = self._median(table["onset_days"])
        return columns

    def description(self) -> str:
        """Say who the target's patients are, and how much is unknown."""
        table, parts = self.table, []
        if "age" in table and table["age"].notna().any():
            low, median, high = table["age"].quantile([0.25, 0.5, 0.75])
            unknown = table["age"].isna().mean()
            parts.append(
                f"median age {median:.3g} (quartiles {low:.3g} and {high:.3g}; {unknown:.0%} unknown)"
            )
        if "sex" in table:
            female, male = ((table["sex"] == code).mean() for code in "FM")
            parts.append(f"{female:.0%} female and {male:.0%} male")
        for flag, words in zip(OUTCOMES, ("serious", "fatal"), strict=True):
            if flag in table:
                parts.append(f"{table[flag].fillna(False).mean():.1%} {words}")
        return f"The target's reports: {'; '.join(parts)}." if parts else ""

    def _count(self, marked: pd.Series[Any]) -> Any:
        running = np.cumulative_sum(marked.to_numpy(dtype=bool)[self.members], include_initial=True)
        return np.diff(running[self.starts])

    def _median(self, column: pd.Series[Any]) -> Any:
        """Find medians from the counts of each distinct value, which are few."""
        codes, levels = pd.factorize(column.to_numpy(dtype=float, na_value=np.nan), sort=True)
        given = codes[self.members]
        known = self._count(column.notna())
        starts = np.cumulative_sum(known, include_initial=True)
        shape = (len(known), max(len(levels), 1))
        tally = csr_array((np.ones(starts[-1], int), given[given >= 0], starts.copy()), shape)
        tally.sum_duplicates()
        found, running = np.append(levels[tally.indices], np.nan), np.cumsum(tally.data)
        low, high = (
            found[np.searchsorted(running, starts[:-1] + rank, side="right")]
            for rank in ((known - 1) // 2, known // 2)
        )
        return np.where(known > 0, (low + high) / 2, np.nan)

    def to_tables(self) -> dict[str, pd.DataFrame]:
        """Return the cases in columns of plain text and numbers."""
        plain = {"report_id": "str", "sex": "str", "serious": "float32", "died": "float32"}
        table = self.table.astype({name: to for name, to in plain.items() if name in self.table})
        return {"cases": table, "case_members": pd.DataFrame({"case": self.members})}

    @classmethod
    def from_tables(cls, tables: Any, sizes: Any) -> Self:
        """Undo `to_tables`, given the number of cases of each event."""
        table = tables["cases"].reset_index(drop=True)
        kinds = {"sex": pd.CategoricalDtype(pd.Index(SEXES)), **dict.fromkeys(OUTCOMES, "boolean")}
        table = table.astype({name: to for name, to in kinds.items() if name in table})
        members = tables["case_members"]["case"].to_numpy(dtype=np.int32)
        return cls(table, members, np.cumulative_sum(sizes, include_initial=True))
