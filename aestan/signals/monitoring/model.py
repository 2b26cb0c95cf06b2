"""The monthly routine: a screen at each look, and a queue of what has changed."""

from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from aestan.data.kinds import KINDS, KindSource, term_kinds
from aestan.data.readers.tidy import read_reports
from aestan.data.reports.filters import Day, iso_day
from aestan.data.reports.reports import Reports
from aestan.data.table import Source
from aestan.data.terms import match_terms, read_controls
from aestan.engine import Diagnostics, resolve_seed, single_threaded
from aestan.errors import InputError, suggest
from aestan.signals.calls.verdicts import ranked
from aestan.signals.companions.pairs import pair_codes, pair_keys
from aestan.signals.database import DatabaseCurves
from aestan.signals.monitoring import queue
from aestan.signals.monitoring.calendar import PERIODS, look_dates
from aestan.signals.monitoring.decisions import locate, read_statuses, strengthened
from aestan.signals.monitoring.fit import MonitorFit
from aestan.signals.monitoring.looks import Look, replay
from aestan.signals.screening.files import length_notes
from aestan.signals.screening.layout import Layout
from aestan.signals.screening.settings import DatabaseModel
from aestan.validate import number, one_of
from aestan.wording import counted, listed

_FIRST_COLUMNS = [
    "product",
    "event",
    "kind",
    "n",
    "n_new",
    "log_ror",
    "prob_signal",
    "signal",
    "change",
    "first_signal",
    "status",
    "queue",
]
_HISTORY_COLUMNS = ["n", "log_ror", "prob_signal", "signal", "strong", "log_ror_lower", "log_ror_upper"]
_NO_CASE = {
    "n": 0,
    "signal": False,
    "strong": False,
    "prob_signal": 0.0,
    "informative": False,
    "shared_with": "",
}


@dataclass(frozen=True, kw_only=True)
class MonitorModel(DatabaseModel):
    """Which pairs are new, stronger or gone. The strata, rule and prior are as in `DatabaseModel`.

    Attributes
    ----------
    every : {"month", "quarter"}
    start, end : date or str, optional
        A day of the first look's period, and the day by which the last is over. By default, the last 12 looks.
        Earlier reports still count.
    refit_growth : float
        The mixture is fitted at the first look and the last, and whenever the reports have grown by this factor.
    """

    every: str = "month"
    start: Day | None = None
    end: Day | None = None
    refit_growth: float = 2.0

    def __post_init__(self) -> None:
        super().__post_init__()
        one_of("every", self.every, PERIODS)
        number("refit_growth", self.refit_growth, 1, closed=True)
        for name in ("start", "end"):
            object.__setattr__(self, name, iso_day(getattr(self, name), name))

    def fit(
        self,
        reports: Reports | Source,
        *,
        seed: int | None = None,
        statuses: Source | None = None,
        priority: Source | Iterable[str] | None = None,
        kinds: KindSource | None = None,
        executor: Executor | None = None,
    ) -> MonitorFit:
        """Replay the database.

        Parameters
        ----------
        reports : Reports, path or pandas.DataFrame
            With a date for each report.
        statuses : path or pandas.DataFrame, optional
            ``product``, ``event`` and ``status``, and perhaps ``reason``, ``by``, ``date`` and ``n``. It is only read.
        priority : path, pandas.DataFrame or list of str, optional
            Events to show from their first case.
        kinds, executor, seed
            As in `screen`.
        """
        reports, seed = reports if isinstance(reports, Reports) else read_reports(reports), resolve_seed(seed)
        start, end = (None if day is None else str(day) for day in (self.start, self.end))
        dates, notes = look_dates(reports, self.every, start, end)
        before, now = reports.as_of(dates[-2]), reports.as_of(dates[-1])
        decisions, status_notes = read_statuses(statuses) if statuses is not None else (None, [])
        watched, unknown = match_terms(() if priority is None else read_controls(priority), now.events)
        kind = term_kinds(now.events, kinds)
        if np.count_nonzero(now.product_matrix.sum(axis=0)) < 2:
            raise InputError(f"By {dates[-1]} the reports must hold more than one product, to compare.")

        lay_out = partial(Layout.of, adjust=self.adjust, age_bands=self.age_bands, companions=self.companions)
        sampler = self.sampler or self.default_sampler()
        fit_prior = partial(DatabaseCurves.fit_prior, prior=self.prior, sampler=sampler, seed=seed)
        # A single look still needs the one before it, to say what has changed.
        replayed = dates if len(dates) == 2 else dates[1:]
        with single_threaded():
            looks = list(replay(reports, replayed, lay_out, fit_prior, self.refit_growth, executor))
            history = self._history(looks)
            table = self._last_look(looks[-1], history, before, now, dates[-2])
        history = history[history["date"] >= dates[1]]
        history = history[history.index.isin(history.index[history["signal"]])]

        layout, event = lay_out(now), pair_codes(table.index)[1]
        first = history[history["signal"]].groupby(level=0)["date"].min()
        table = table.assign(
            **layout.event_columns(kind, event), first_signal=first.reindex(table.index).astype("str")
        )
        table = _with_decisions(table, decisions, reports, now, dates[-1], status_notes)
        table["priority"] = now.events.isin(watched)[event]
        table = _queue_first(_named(table.assign(queue=queue.reasons(table)), now))
        if unknown:
            notes.append(
                f"No report has {counted(len(unknown), 'priority event')} yet: {listed(unknown)}."
                + suggest(unknown[0], list(now.events))
            )
        priors = {f"At {look.date}": look.prior for look in looks if look.refitted and look.prior}
        settings = layout.settings() | {
            "rule": self.rule.describe(len(now.events), 0),
            "previous_look": dates[-2],
        }
        return MonitorFit(
            self,
            table,
            _named(history[["date", *_HISTORY_COLUMNS]], now).sort_values(
                ["date", "product", "event"], ignore_index=True
            )[["date", "product", "event", *_HISTORY_COLUMNS]],
            _looks_table(looks, history, dates[1:]),
            settings,
            (*now.notes, *notes, *status_notes, *length_notes(table)),
            now.attrition,
            priors[f"At {dates[-1]}"].labelled(seed),
            Diagnostics.combine({name: prior.diagnostics for name, prior in priors.items()}),
        )

    def _history(self, looks: Sequence[Look]) -> pd.DataFrame:
        """Return every look's row for the pairs that were ever a signal, indexed by their keys."""
        ever = np.unique(np.concatenate([look.signals(self.rule) for look in looks]))
        return pd.concat(
            look.calls(np.flatnonzero(np.isin(look.curves.pairs.keys, ever)), self.rule).assign(
                date=look.date
            )
            for look in looks
            if look.prior
        )

    def _last_look(
        self, last: Look, history: pd.DataFrame, before: Reports, now: Reports, day: str
    ) -> pd.DataFrame:
        """Return every pair of the last look, and any signal whose cases have since been withdrawn."""
        table, earlier = (
            last.calls(np.arange(len(last.curves.pairs.keys)), self.rule),
            history[history["date"] == day],
        )
        kinds = {name: table[name].dtype for name in _NO_CASE}
        table = (
            table.reindex(table.index.union(earlier.index[earlier["signal"]])).fillna(_NO_CASE).astype(kinds)
        )
        table = table.assign(**queue.case_counts(now, before, *pair_codes(table.index)))
        return table.assign(change=queue.changes(table, earlier.reindex(table.index)))


def _with_decisions(
    table: pd.DataFrame,
    decisions: pd.DataFrame | None,
    reports: Reports,
    now: Reports,
    today: str,
    notes: list[str],
) -> pd.DataFrame:
    """Add each pair's status and whether it has returned, and add to ``notes``."""
    if decisions is None:
        return table.assign(status="", returned=False)
    product, event = locate(decisions, now)
    found = np.isin(pair_keys(product, event), table.index) & (product >= 0) & (event >= 0)
    if not found.all():
        names = decisions["product"][~found] + " with " + decisions["event"][~found]
        notes.append(
            f"Statuses: no report has {counted(len(names), 'pair')}, so check the spelling: {listed(names)}."
        )
    decisions, product, event = decisions[found], product[found], event[found]
    if undated := int((decisions["status_date"].isna() & decisions["status_n"].isna()).sum()):
        notes.append(
            f"Statuses: with neither a date nor n, {counted(undated, 'pair')} can never return to the queue."
        )
    grown = strengthened(decisions, product, event, reports, today)
    decided = decisions.drop(columns=["product", "event"]).set_axis(pair_keys(product, event))
    table = table.join(
        decided.assign(status_date=pd.to_datetime(decided["status_date"]).dt.strftime("%Y-%m-%d"))
    )
    returned = table.index.isin(decided.index[grown]) & table["signal"]
    return table.assign(status=table["status"].fillna(""), returned=returned)


def _named(table: pd.DataFrame, reports: Reports) -> pd.DataFrame:
    product, event = pair_codes(table.index)
    return table.assign(product=reports.products.take(product), event=reports.events.take(event))


def _queue_first(table: pd.DataFrame) -> pd.DataFrame:
    table = ranked(table[[*_FIRST_COLUMNS, *table.columns.drop(_FIRST_COLUMNS)]])
    reason = pd.Index([*queue.REASONS, ""]).get_indexer(table["queue"])
    return table.take(np.lexsort([reason, table["kind"] != KINDS[0]])).reset_index(drop=True)


def _looks_table(looks: Sequence[Look], history: pd.DataFrame, dates: list[str]) -> pd.DataFrame:
    rows = pd.DataFrame({"date": dates})
    return rows.assign(
        reports=rows["date"].map({look.date: look.reports for look in looks}).fillna(0).astype(int),
        signals=rows["date"].map(history.groupby("date")["signal"].sum()).fillna(0).astype(int),
        mixture_fitted=rows["date"].isin([look.date for look in looks if look.refitted]),
    )
