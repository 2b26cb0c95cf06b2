"""The signal table, and the notes that qualify it."""

from itertools import compress
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from aestan.data.tables.text import counted, listed
from aestan.signals.calls.controls import USED
from aestan.signals.calls.rules import false_discovery_rates, probability_error
from aestan.signals.classical import classical_flags, cohort_measures
from aestan.signals.curves.likelihood import unmatched_reports

if TYPE_CHECKING:
    from aestan.signals.fit import SignalFit

_EDGE_WIDTH = 2.0
_HIGH_BAR = 5.0


def event_table(fit: "SignalFit") -> pd.DataFrame:
    """Return one row an event, the most probable signals first."""
    cohort, calls, stats = fit.cohort, fit.calls, fit.idata["sample_stats"]
    draws = np.sort(fit.log_ror.reshape(-1, len(cohort.events)).T)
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
        prob_signal_mcse=probability_error(calls.passed),
        fdr=false_discovery_rates(calls.probability),
        prob_ror_above=(draws > np.log(calls.rule.ror)).mean(axis=1),
        bound=np.maximum(-lower, upper) > fit.curves.spacing.limit - _EDGE_WIDTH,
        informative=fit.curves.informative,
    )
    if calls.controls:
        table["negative_control"] = calls.is_control
    if calls.rule.empirical_null:
        spacing = fit.curves.spacing
        table["calibrated_p"] = np.where(
            table["informative"], calls.null.p_value(spacing.centre, spacing.scale), np.nan
        )
    measures = cohort_measures(cohort)
    flags = classical_flags(measures, table["n_target"])
    methods = flags.columns.tolist()
    flagged_by = [", ".join(compress(methods, row)) for row in flags.to_numpy().tolist()]
    table = pd.concat([table, measures, cohort.case_summary()], axis=1).assign(
        flagged_by=flagged_by, rule=str(calls)
    )
    return table.sort_values(["prob_signal", "lower"], ascending=False).rename_axis("event").reset_index()


def fit_notes(fit: "SignalFit") -> list[str]:
    """Return sentences on all that was set aside, and on estimates that are not ordinary ones."""
    notes, table = list(fit.cohort.notes), fit.summary()
    if fit.model.curve == "conditional" and (unmatched := unmatched_reports(fit.cohort)):
        notes.append(
            f"In strata with only one of the two products, and so without influence: {counted(unmatched, 'report')}."
        )
    for events, what in (
        (table["event"][~table["informative"]], "No stratum informs the ROR, so the estimate is the prior's"),
        (table["event"][table["bound"]], "The estimate leans on the edge of the grid, and is only a bound"),
    ):
        if len(events):
            notes.append(f"{what}, for {counted(len(events), 'event')}: {listed(events)}.")
    if fit.calls.controls:
        controls = fit.calls.control_table
        for status, terms in controls[controls["status"] != USED].groupby("status")["event"]:
            notes.append(f"Negative controls not used ({status}): {', '.join(terms)}.")
    return notes + (fit.enrichment().attrs["notes"] if fit.groups is not None else [])


def control_warnings(fit: "SignalFit") -> list[str]:
    """Name each negative control that sets the bar by itself, or say that together they set it too high."""
    if not fit.calls.controls:
        return []
    controls = fit.controls()
    warnings = [
        f"The negative control {row.event!r} dominates: it is the highest in {row.share_highest:.0%} of draws, and "
        f"without it there would be {counted(row.signals_without, 'signal')}. Check that it really is unrelated."
        for row in controls[controls["dominates"]].itertuples()
    ]
    bar, usual = fit.calls.typical_bar, np.exp(controls["log_ror"].median())
    if not warnings and bar > _HIGH_BAR * usual:
        warnings.append(
            f"The negative controls set the bar at an ROR of about {bar:.3g}, though their median is {usual:.3g}. "
            "They are too rare or too varied to reveal any but extreme signals: choose commonly reported ones."
        )
    return warnings
