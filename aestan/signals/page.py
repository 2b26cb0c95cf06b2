"""What fills the signal report."""

from typing import Any

import numpy as np
import pandas as pd

from aestan.data.cohort.scope import describe_scope
from aestan.data.kinds import KINDS
from aestan.data.reports.definitions import CaseDefinition
from aestan.data.terms import match_terms
from aestan.report import Page, format_number
from aestan.signals.calls.calls import Calls
from aestan.signals.calls.verdicts import ratios
from aestan.signals.classical import RULES, classical_flags

_CASE_COLUMNS = {
    "event": "Event",
    "n_target": "Reports",
    "n_serious": "Serious",
    "n_died": "Fatal",
    "median_age": "Median age",
    "share_female": "Share female",
    "median_onset_days": "Median days to onset",
}


def with_limits(table: pd.DataFrame, name: str) -> list[str]:
    """Return a column as text, with its limits in brackets."""
    parts = (map(format_number, table[name + end].tolist()) for end in ("", "_lower", "_upper"))
    return [f"{value} ({lower} to {upper})" for value, lower, upper in zip(*parts, strict=True)]


def remarks(table: pd.DataFrame) -> Any:
    """Return what qualifies each signal: companions that share it, and a term that may be newly coded."""
    shared = ("Shared with " + table["shared_with"] + ". ").where(table["shared_with"] != "", "")
    return (shared + np.where(table["new_term"], "New term: perhaps a change of coding.", "")).str.strip()


def defined_events(table: pd.DataFrame, settings: dict[str, Any]) -> list[tuple[str, str, pd.DataFrame]]:
    """Return each case definition's name and wording, and its rows followed by those of its own terms."""
    events, shown = table["event"].unique().tolist(), []
    for name, saved in settings.get("definitions", {}).items():
        definition = CaseDefinition(**saved)
        if definition.keeps_terms:
            terms = match_terms(definition.terms, events).found
            rows = pd.concat([table[table["event"] == name], table[table["event"].isin(terms)]])
            shown.append((name, str(definition), rows))
    return shown


def signal_page(table: pd.DataFrame, calls: Calls, controls: pd.DataFrame | None) -> Page:
    cohort, settings = calls.cohort, calls.cohort.settings
    for name in ("adjusted_ror", "prr", "ror", "ror_mh", "ic", "ebgm"):
        table[f"{name}_text"] = with_limits(table, name)
    flags = classical_flags(table, table["n_target"])
    if not cohort.factors:
        # Without strata it is the crude ROR, which would vote twice.
        del flags["MH ROR"]
    table = table.assign(
        disputed=flags.ne(table["signal"], axis=0).mean(axis=1) > 0.5,
        remarks=remarks(table),
        kind=table.get("kind", KINDS[0]),
    )
    if controls is not None:
        controls = controls.assign(**ratios(controls["log_ror"], controls["lower"], controls["upper"]))
        controls["adjusted_ror_text"] = with_limits(controls, "adjusted_ror")
    signals = table[table["signal"]]
    context = {
        "cohort": cohort,
        "target": ", ".join(settings["target"]),
        "comparator": ", ".join(settings["comparator"] or ["all other products"]),
        "scope": describe_scope(settings),
        "events": table,
        "signals": signals,
        "clinical": signals[signals["kind"] == KINDS[0]],
        "apart": signals[signals["kind"] != KINDS[0]],
        "borderline": table[abs(table["prob_signal"] - calls.cutoff) < 2 * table["prob_signal_mcse"]],
        "typical_ror": float(np.exp(calls.typical_draws.mean())),
        "case_columns": {name: header for name, header in _CASE_COLUMNS.items() if name in table},
        "definitions": defined_events(table, settings),
        "patients": cohort.case_series and cohort.case_series.description(),
        "controls": controls,
        "classical_rules": RULES,
    }
    return Page("aestan.signals", "signals.html", context)
