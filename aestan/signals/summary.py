"""The signal table, and the notes that qualify it."""

from collections.abc import Mapping
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from aestan.data.cohort.scope import describe_scope
from aestan.signals.calls.calls import Calls
from aestan.signals.calls.controls import USED
from aestan.signals.calls.rules import false_discovery_rates, probability_error
from aestan.signals.calls.verdicts import ranked, ratios, verdicts
from aestan.signals.classical import classical_flags, cohort_measures
from aestan.signals.curves.likelihood import unmatched_reports
from aestan.wording import counted, listed

_EDGE_WIDTH = 2.0
_HIGH_BAR = 5.0


def event_table(calls: Calls, stats: Any, shared_with: Any, kinds: Any) -> pd.DataFrame:
    """Return one row an event, ranked."""
    cohort, curves = calls.cohort, calls.curves
    draws = np.sort(calls.log_ror.reshape(-1, len(cohort.events)).T)
    mean = draws.mean(axis=1, dtype=float)
    lower, upper = np.quantile(draws, [0.025, 0.975], axis=1, overwrite_input=True).astype(float)
    table = cohort.event_counts.assign(
        log_ror=mean,
        sd=draws.std(axis=1, ddof=1).astype(float),
        lower=lower,
        upper=upper,
        prob_signal=calls.probability,
        signal=calls.signal,
        ess=stats["event_ess"].to_numpy(),
        rhat=stats["event_rhat"].to_numpy(),
        strong=calls.strong,
        **ratios(mean, lower, upper),
        verdict="",
        shared_with=np.where(calls.signal, "" if shared_with is None else shared_with, ""),
        **({} if kinds is None else {"kind": kinds}),
        new_term=cohort.events.isin(cohort.new_terms),
        prob_signal_mcse=probability_error(calls.passed),
        fdr=false_discovery_rates(calls.probability),
        prob_ror_above=(draws > np.log(calls.rule.ror)).mean(axis=1),
        bound=np.maximum(-lower, upper) > curves.spacing.limit - _EDGE_WIDTH,
        informative=curves.informative,
    )
    if calls.controls:
        table["negative_control"] = calls.is_control
    if calls.rule.empirical_null:
        p_value = calls.null.p_value(curves.spacing.centre, curves.spacing.scale)
        table["calibrated_p"] = np.where(table["informative"], p_value, np.nan)
    measures = cohort_measures(cohort)
    flags = classical_flags(measures, table["n_target"])
    methods = flags.columns.tolist()
    table = pd.concat([table, measures, cohort.case_summary()], axis=1)
    table = table.assign(
        verdict=verdicts(table, table["n_target"], calls.event_bars, calls.rule),
        flagged_by=[", ".join(compress(methods, row)) for row in flags.to_numpy().tolist()],
        rule=str(calls),
        scope=describe_scope(cohort.settings),
    )
    return ranked(table.rename_axis("event").reset_index())


def method_flags(summaries: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Return each fit's calls and then each classical method's, by event."""
    tables = {name: summary.set_index("event") for name, summary in summaries.items()}
    first = next(iter(tables.values()))
    calls = pd.DataFrame({name: table["signal"] for name, table in tables.items()})
    return calls.loc[first.index].join(classical_flags(first, first["n_target"]))


def fit_notes(calls: Calls, table: pd.DataFrame, conditional: bool) -> list[str]:
    """Return sentences on all that was set aside, and on estimates that are not ordinary ones."""
    notes = list(calls.cohort.notes)
    if conditional and (unmatched := unmatched_reports(calls.cohort)):
        notes.append(
            f"In strata with only one of the two products, and so without influence: {counted(unmatched, 'report')}."
        )
    for marked, what in (
        (~table["informative"], "No stratum informs the ROR, so the estimate is the prior's"),
        (table["bound"], "The estimate leans on the edge of the grid, and is only a bound"),
        (table["new_term"] & table["signal"], "The signal's term is new, and may be a change of coding"),
    ):
        if marked.any():
            notes.append(
                f"{what}, for {counted(int(marked.sum()), 'event')}: {listed(table['event'][marked])}."
            )
    if calls.controls:
        controls = calls.control_table
        for status, terms in controls[controls["status"] != USED].groupby("status")["event"]:
            notes.append(f"Negative controls not used ({status}): {', '.join(terms)}.")
    return notes


def control_cautions(controls: pd.DataFrame, bar: float) -> list[str]:
    """Name each negative control that sets the bar by itself, or say that together they set it too high."""
    cautions = [
        f"The negative control {row.event!r} dominates: it is the highest in {row.share_highest:.0%} of draws, and "
        f"without it there would be {counted(row.signals_without, 'signal')}. Check that it really is unrelated."
        for row in controls[controls["dominates"]].itertuples()
    ]
    usual = np.exp(controls["log_ror"].median())
    if not cautions and bar > _HIGH_BAR * usual:
        cautions.append(
            f"The negative controls set the bar at an ROR of about {bar:.3g}, though their median is {usual:.3g}. "
            "They are too rare or too varied to reveal any but extreme signals: choose commonly reported ones."
        )
    return cautions
