"""What fills the monitor's report."""

from typing import Any

import numpy as np
import pandas as pd

from aestan.data.cohort.scope import describe_scope
from aestan.data.kinds import KINDS
from aestan.report import Page, format_number
from aestan.signals.page import defined_events, remarks, with_limits

_MOST_PLOTS = 500
# The drawing area of a history, in the units of its SVG.
_LEFT, _RIGHT, _TOP, _BOTTOM = 34, 214, 6, 70


def monitor_page(
    pairs: pd.DataFrame, history: pd.DataFrame, looks: pd.DataFrame, settings: dict[str, Any]
) -> Page:
    dates = pd.Index(looks["date"])

    def worded(rows: pd.DataFrame) -> pd.DataFrame:
        # The replay cannot see how long a signal of its first look had stood.
        since = rows["first_signal"].mask(
            (rows["first_signal"] == dates[0]) & (rows["change"] != "new"), f"by {dates[0]}"
        )
        return rows.assign(
            adjusted_ror_text=with_limits(rows, "adjusted_ror"), remarks=remarks(rows), since=since
        )

    queue = worded(pairs[pairs["queue"] != ""])
    clinical = queue[queue["kind"] == KINDS[0]]
    traced = (
        queue[["product", "event", "queue"]].merge(history).groupby(["product", "event", "queue"], sort=False)
    )
    context = {
        "settings": settings,
        "scope": describe_scope(settings),
        "dates": list(dates),
        "queue": queue,
        "clinical": clinical,
        "counts": clinical["queue"].value_counts().to_dict(),
        "apart": queue[queue["kind"] != KINDS[0]],
        "priority": worded(pairs[pairs["priority"]].sort_values("n_new", ascending=False, kind="stable")),
        "decided": worded(pairs[(pairs["status"] != "") & ~pairs["returned"]]),
        "standing": int((pairs["signal"] & (pairs["queue"] == "")).sum()),
        "definitions": [(name, words, worded(rows)) for name, words, rows in defined_events(pairs, settings)],
        "plots": [
            (*names, _trace(rows, dates))
            for (names, rows), _ in zip(traced, range(_MOST_PLOTS), strict=False)
        ],
        "n_plots": traced.ngroups,
    }
    return Page("aestan.signals", "monitor.html", context)


def _trace(rows: pd.DataFrame, dates: pd.Index) -> dict[str, Any]:
    """Return one history as coordinates: hundreds of small SVG plots cost less than one from Matplotlib."""
    middle, lower, upper = (rows[f"log_ror{end}"].to_numpy() for end in ("", "_lower", "_upper"))
    low, high = min(lower.min(), 0), max(upper.max(), 0) + 1e-6
    x = np.interp(dates.get_indexer(rows["date"]), [0, max(len(dates) - 1, 1)], [_LEFT, _RIGHT]).round(1)

    def height(log_ror: Any) -> Any:
        return np.interp(log_ror, [low, high], [_BOTTOM, _TOP]).round(1)

    def points(across: Any, log_ror: Any) -> str:
        return " ".join(f"{a:g},{b:g}" for a, b in zip(across, height(log_ror), strict=True))

    called = rows["signal"].to_numpy()
    return {
        "line": points(x, middle),
        "band": points(np.r_[x, x[::-1]], np.r_[lower, upper[::-1]]),
        "calls": list(zip(x[called], height(middle[called]), strict=True)),
        "one": height(0),
        "top": format_number(float(np.exp(high))),
    }
