"""The line listing, and what the cases have in common."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from aestan.arrays import Bools
from aestan.data.tables.text import fold
from aestan.data.tables.values import is_missing

# In the order shown. A column that the reports lack is blank.
_COLUMNS = {
    "report_id": "str",
    "coded": "bool",
    "mentioned": "bool",
    "date": "str",
    "vaccination_date": "str",
    "onset_date": "str",
    "onset_days": "float",
    "age": "float",
    "sex": "str",
    "serious": "boolean",
    "died": "boolean",
    "outcome": "str",
    "dose": "str",
    "lot": "str",
    "other_products": "str",
    "other_terms": "str",
    "narrative": "str",
}
_COMMONEST = 5  # of each sort


type Linked = Mapping[str, tuple[Any, pd.Index]]
"""For ``product`` and ``term``: a matrix with a row for each case, and its labels."""


def mentions(narratives: pd.Series[str], searches: Sequence[str]) -> Bools:
    """Mark the narratives that hold every word of any search, in any case and order, even within a longer word."""
    found = np.zeros(len(narratives), bool)
    if searches:
        text = fold(narratives.fillna(""))
        for search in fold(list(searches)):
            found |= np.all([text.str.contains(word, regex=False) for word in search.split()], axis=0)
    return found


def line_listing(details: pd.DataFrame, reports: pd.DataFrame, linked: Linked) -> pd.DataFrame:
    """Return the coded cases and then the others, each by date. ``details`` is indexed by rows of ``reports``."""
    listing = details.assign(**{f"other_{what}s": _names_in_rows(*own) for what, own in linked.items()})
    listing = listing.join(reports.filter([name for name in _COLUMNS if name not in listing]))
    days = {
        name: column.dt.strftime("%Y-%m-%d") for name, column in listing.select_dtypes("datetime").items()
    }
    listing = listing.assign(**days).reindex(columns=list(_COLUMNS)).astype(_COLUMNS)
    return listing.sort_values(["coded", "date"], ascending=[False, True], kind="stable", ignore_index=True)


def in_common(details: pd.DataFrame, linked: Linked) -> pd.DataFrame:
    """Count the commonest other products, terms and lots that two or more coded cases share."""
    coded = details["coded"].to_numpy()
    tallies = {
        what: pd.Series(matrix[coded].sum(axis=0), labels) for what, (matrix, labels) in linked.items()
    }
    lots = details["lot"][coded].str.upper().value_counts()
    tallies["lot"] = lots[~is_missing(lots.index)]
    rows = [
        (what, name, int(cases), 100 * cases / coded.sum())
        for what, tally in tallies.items()
        for name, cases in tally[tally > 1].nlargest(_COMMONEST).items()
    ]
    return pd.DataFrame(rows, columns=["what", "name", "cases", "percent"])


def _names_in_rows(matrix: Any, labels: pd.Index) -> list[str | None]:
    names = labels.to_numpy(object)[matrix.indices]
    return ["; ".join(sorted(names[start:end])) or None for start, end in pairwise(matrix.indptr)]
