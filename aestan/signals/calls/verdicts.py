"""What every table of calls has in common: plain ratios, the reason for each call, and the order of its rows."""

from typing import Any

import numpy as np
import pandas as pd

from aestan.data.kinds import KINDS
from aestan.signals.calls.rules import SignalRule

# Probabilities that agree to this many decimals are ranked by the lower limit.
_TIED = 4


def ratios(log_ror: Any, lower: Any, upper: Any) -> dict[str, Any]:
    """Return the posterior ROR and its limits, off the log scale."""
    return {
        "adjusted_ror": np.exp(log_ror),
        "adjusted_ror_lower": np.exp(lower),
        "adjusted_ror_upper": np.exp(upper),
    }


def verdicts(table: pd.DataFrame, cases: Any, bar: Any, rule: SignalRule) -> Any:
    """Say in words why each row is a signal or is not. ``bar`` is an ROR."""
    control = table.get("negative_control", False)
    unadjusted_signal = (table["ror_lower"] > bar) & (cases >= 3)
    reasons = {
        "Strong signal": table["strong"],
        "Signal": table["signal"],
        "A negative control": control & table["informative"],
        "Nothing to compare it with": ~table["informative"],
        "Never reported with it": cases == 0,
        "Too few reports": cases < rule.min_cases,
        "Raised, but not surely enough": table["prob_signal"] > 0.5,
        "Raised only before adjustment": unadjusted_signal & (table["adjusted_ror_lower"] < 1),
        "Raised, but below the bar": table["adjusted_ror_lower"] > 1,
        "Not raised": table["adjusted_ror_upper"] < bar,
    }
    chosen = np.select(list(reasons.values()), range(len(reasons)), len(reasons))
    return pd.Index([*reasons, "No clear rise"], dtype="str").take(chosen).array


def ranked(table: pd.DataFrame) -> pd.DataFrame:
    """Put clinical events first; in each part the signals, and then the most probable."""
    apart = table["kind"] != KINDS[0] if "kind" in table else np.zeros(len(table))
    keys = -table["adjusted_ror_lower"], -table["prob_signal"].round(_TIED), ~table["signal"], apart
    return table.take(np.lexsort([np.asarray(key) for key in keys])).reset_index(drop=True)
