"""What fills the signal report."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from aestan.report import Page, format_number
from aestan.signals.classical import RULES, classical_flags

if TYPE_CHECKING:
    from aestan.signals.fit import SignalFit

_CASE_COLUMNS = {
    "event": "Event",
    "n_target": "Reports",
    "n_serious": "Serious",
    "n_died": "Fatal",
    "median_age": "Median age",
    "share_female": "Share female",
    "median_onset_days": "Median days to onset",
    "reports": "First report ids",
}
_IDS_SHOWN = 4


def as_ratios(table: pd.DataFrame) -> pd.DataFrame:
    """Add the posterior ROR and its limits, off the log scale."""
    return table.assign(
        adjusted_ror=np.exp(table["log_ror"]), ror_from=np.exp(table["lower"]), ror_to=np.exp(table["upper"])
    )


def signal_page(fit: "SignalFit") -> Page:
    table, settings = as_ratios(fit.summary()), fit.cohort.settings
    for name in ("prr", "ror", "ror_mh", "ic", "ebgm"):
        parts = zip(*(map(format_number, table[name + end]) for end in ("", "_lower", "_upper")), strict=True)
        table[f"{name}_text"] = [f"{value} ({lower} to {upper})" for value, lower, upper in parts]
    signals = table[table["signal"]]
    if fit.cohort.case_series is not None:
        ids = (fit.cases(event)["report_id"].head(_IDS_SHOWN) for event in signals["event"])
        signals = signals.assign(reports=[", ".join(each) for each in ids])
    flags = classical_flags(table, table["n_target"])
    if not fit.cohort.factors:
        # Without strata it is the crude ROR, which would vote twice.
        del flags["MH ROR"]
    table["disputed"] = flags.ne(table["signal"], axis=0).mean(axis=1) > 0.5
    # The events that the rule's median is taken over.
    informed = fit.log_ror[..., fit.curves.informative] if fit.curves.informative.any() else fit.log_ror
    context = {
        "fit": fit,
        "cohort": fit.cohort,
        "target": ", ".join(settings["target"]),
        "comparator": ", ".join(settings["comparator"] or ["all other products"]),
        "events": table,
        "signals": signals,
        "borderline": table[
            abs(table["prob_signal"] - fit.model.rule.probability) < 2 * table["prob_signal_mcse"]
        ],
        "median_ror": float(np.exp(np.median(informed, axis=2).mean())),
        "case_columns": {name: header for name, header in _CASE_COLUMNS.items() if name in signals},
        "controls": as_ratios(fit.controls()) if fit.calls.controls else None,
        "classical_rules": RULES,
    }
    return Page("aestan.signals", "signals.html", context)
