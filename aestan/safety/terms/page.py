"""Terms as a reader sees them."""

from typing import Any

import pandas as pd

from aestan.report import format_number
from aestan.safety.terms.comparisons import COMPARISONS

LIKELY = 0.95


def term_context(ranked: pd.DataFrame, comparison: str) -> dict[str, Any]:
    """Return the comparison, and `TermFit.ranked` with counts as fractions and a flag for a likely excess."""
    how = COMPARISONS[comparison]
    fractions = {
        name: ranked[prefix + how.count].map(format_number)
        + "/"
        + ranked[prefix + how.size].map(format_number)
        for name, prefix in (("own", ""), ("control", "control_"))
    }
    rows = ranked.assign(**fractions, ratio=ranked[how.measure], likely=ranked["prob_excess"] >= LIKELY)
    return {"how": how, "ranked": rows, "likely": LIKELY}
