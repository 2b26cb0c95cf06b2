"""A database replayed: every pair's curve at each look, from what was known then."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from aestan.arrays import Ints
from aestan.data.reports.reports import Reports
from aestan.progress import progress
from aestan.signals.calls.rules import SignalRule
from aestan.signals.database import DatabaseCurves
from aestan.signals.mixture.database import DatabasePrior
from aestan.signals.screening.layout import Layout


@dataclass(frozen=True, eq=False)
class Look:
    """The pairs that had a case on one date, and the prior that they were judged by.

    With nothing to compare yet, there is no ``prior``.
    """

    date: str
    reports: int
    curves: DatabaseCurves
    prior: DatabasePrior | None
    refitted: bool

    def calls(self, rows: Ints, rule: SignalRule) -> pd.DataFrame:
        """Return the estimates and calls of some pairs, indexed by their keys."""
        assert self.prior is not None
        pairs = self.curves.pairs[rows]
        return (
            self.curves.calls(self.prior, rows, rule)
            .assign(n=pairs.observed.astype(int))
            .set_axis(pairs.keys)
        )

    def signals(self, rule: SignalRule) -> Ints:
        """Return the keys of the pairs that are signals."""
        pairs, curves = self.curves.pairs, self.curves
        if self.prior is None:
            return pairs.keys[:0]
        # Only a pair whose likelihood or prior reaches up to the bar can pass it.
        typical = curves.typical[pairs.product]
        reach = np.maximum(pairs.curves.centre + pairs.curves.scale / 2, typical)
        hopeful = reach >= rule.bar(typical, len(curves.totals)) if rule.cutoff() > 0.5 else True
        table = self.calls(np.flatnonzero(hopeful & (pairs.observed >= rule.min_cases)), rule)
        return table.index[table["signal"]].to_numpy()


def replay(
    reports: Reports,
    dates: Sequence[str],
    lay_out: Callable[[Reports], Layout],
    fit_prior: Callable[[DatabaseCurves], DatabasePrior],
    refit_growth: float,
    executor: Executor | None,
) -> Iterator[Look]:
    """Yield each look that has reports. Each starts from the one before, but the last is a screen of its own."""
    log_risk, prior, fitted_to = None, None, 0
    with progress("Replaying the database", len(dates)) as advance:
        for date in dates:
            known, last = reports.as_of(date), date == dates[-1]
            if known.event_matrix.nnz:
                database, tracer = lay_out(known).collapsed()
                if log_risk is None:
                    log_risk = np.zeros((len(known.products), len(known.events)), np.float32)
                curves = DatabaseCurves.of(database, tracer, executor, None if last else log_risk)
                refit = bool(last or (curves.used.any() and len(known) >= refit_growth * fitted_to))
                if refit:
                    prior, fitted_to = fit_prior(curves), len(known)
                seen = np.flatnonzero(curves.pairs.observed)
                yield Look(
                    date,
                    len(known),
                    replace(curves, pairs=curves.pairs[seen], used=curves.used[seen]),
                    prior,
                    refit,
                )
            advance(1)
