"""What fills the screen's report."""

from typing import Any

import pandas as pd

from aestan.data.cohort.scope import describe_scope
from aestan.data.kinds import KINDS
from aestan.report import Page
from aestan.signals.classical import RULES
from aestan.signals.page import defined_events, remarks, with_limits

# A browser holds this many rows with ease. Past it, every product is cut to the same length.
_MOST_ROWS = 50_000


def screen_page(
    pairs: pd.DataFrame, flags: pd.DataFrame, called: pd.Series[bool], settings: dict[str, Any]
) -> Page:
    modelled = "adjusted_ror" in pairs
    found = pairs.assign(methods=flags.sum(axis=1), kind=pairs.get("kind", KINDS[0]))[called]
    rank = found.groupby("product").cumcount()
    limit = None if len(found) <= _MOST_ROWS else max(1, int(rank.sort_values().iloc[_MOST_ROWS]))

    def worded(rows: pd.DataFrame) -> pd.DataFrame:
        if not modelled:
            return rows
        return rows.assign(adjusted_ror_text=with_limits(rows, "adjusted_ror"), remarks=remarks(rows))

    counts = flags.sum().rename_axis("method").reset_index(name="pairs")
    rules = RULES | {"Mixture": settings.get("rule", "each product's own mixture")}
    context = {
        "settings": settings,
        "scope": describe_scope(settings),
        "modelled": modelled,
        "found": found,
        "clinical": found[found["kind"] == KINDS[0]],
        "shown": worded(found if limit is None else found[rank < limit]),
        "limit": limit,
        "definitions": [(name, words, worded(rows)) for name, words, rows in defined_events(pairs, settings)],
        "rules": counts.assign(rule=counts["method"].map(rules)),
    }
    return Page("aestan.signals", "screen.html", context)
