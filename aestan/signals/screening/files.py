"""A table of pairs as files that stay usable however many pairs there are."""

import numpy as np
import pandas as pd

SPREADSHEET_ROWS = 1_048_575
# Past a spreadsheet's rows, the CSV file keeps every marked row, and the likeliest others up to this many in all.
_SHORT_ROWS = 200_000
_EXACT_ROWS, _DIGITS = 10_000, 5


def for_csv(table: pd.DataFrame, marked: pd.Series[bool], score: pd.Series[float]) -> pd.DataFrame:
    """Return a long table with fewer digits and, if no spreadsheet could open it, fewer rows."""
    if len(table) > SPREADSHEET_ROWS:
        rows = int(np.clip(marked.sum(), _SHORT_ROWS, SPREADSHEET_ROWS))
        table = table.take(np.sort(np.lexsort([-score.to_numpy(), ~marked.to_numpy(bool)])[:rows]))
    return shortened(table)


def shortened(table: pd.DataFrame) -> pd.DataFrame:
    """Return a long table with fewer digits."""
    if len(table) <= _EXACT_ROWS:
        return table.copy()
    return table.assign(**{name: _rounded(column) for name, column in table.select_dtypes("float").items()})


def whole_as_parquet(table: pd.DataFrame) -> dict[str, bytes]:
    """Return ``summary.parquet``, if `for_csv` leaves rows out."""
    return {"summary.parquet": table.to_parquet(index=False)} if len(table) > SPREADSHEET_ROWS else {}


def length_notes(table: pd.DataFrame) -> list[str]:
    note = (
        f"No spreadsheet can open {len(table):,} pairs, so summary.csv holds the signals and the pairs nearest to "
        "them. summary.parquet holds them all."
    )
    return [note] * (len(table) > SPREADSHEET_ROWS)


@np.errstate(over="ignore")
def _rounded(column: pd.Series[float]) -> np.ndarray:
    values = column.to_numpy()
    size = np.nan_to_num(np.abs(values), nan=1, posinf=1).clip(1e-30)
    unit = 10 ** (np.floor(np.log10(size)) + 1 - _DIGITS)
    # Single precision spells a rounded number with no tail of nines.
    return (np.round(values / unit) * unit).astype(np.float32)
