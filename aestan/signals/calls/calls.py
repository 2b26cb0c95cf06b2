"""A rule applied to posterior draws."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from aestan.arrays import Floats, Ints
from aestan.data.cohort.cohort import Cohort
from aestan.signals.calls.controls import USED, Controls, EmpiricalNull, influence
from aestan.signals.calls.rules import FEWEST_FOR_MEDIAN, STRONG, SignalRule
from aestan.signals.curves.curves import Curves
from aestan.signals.mixture.frequency import BANDS, band_of


@dataclass(frozen=True, eq=False)
class Calls:
    """Which events pass the bar in which draws. ``log_ror`` is (chain, draw, event).

    The product's ``typical`` log ROR is that which its database gives it, or else each draw's median. Where the
    mixture is ``tilted``, that median depends on how often an event is reported, and so may the bar.
    """

    log_ror: NDArray[Any]
    cohort: Cohort
    curves: Curves
    rule: SignalRule
    terms: Sequence[str] | None
    seed: int
    typical: float | None = None
    tilted: bool = False

    def __str__(self) -> str:
        usable = len(self.controls.positions) if self.controls else 0
        return self.rule.describe(self._events, usable)

    @cached_property
    def controls(self) -> Controls | None:
        return None if self.terms is None else Controls.find(self.terms, self.cohort, self.curves, self.rule)

    @cached_property
    def null(self) -> EmpiricalNull:
        assert self.controls
        return EmpiricalNull.fit(self.curves[self.controls.positions])

    @cached_property
    def bar(self) -> Floats:
        if self.controls is None:
            return self.rule.bar(self.typical_draws, self._events)
        return (
            self.null.bar(self._uniform)
            if self.rule.empirical_null
            else self.controls.bar(self.log_ror, self.rule)
        )

    @cached_property
    def typical_draws(self) -> Floats:
        if self.typical is None and self._events:
            return np.median(self.log_ror[..., self.curves.informative], axis=2)
        return np.full(self.log_ror.shape[:2], self.typical or 0.0)

    @property
    def typical_bar(self) -> float:
        """The bar in the median draw, as an ROR."""
        return float(np.exp(np.median(self.bar)))

    @property
    def event_bars(self) -> Floats:
        """Each event's bar in the median draw, as an ROR."""
        return np.exp(np.median(self._band_bars, axis=(0, 1)))[self._band]

    @property
    def eligible(self) -> NDArray[np.bool_]:
        # An event with no data of its own only echoes the prior, and a control is null by definition.
        return self.curves.informative & ~self.is_control

    @cached_property
    def passed(self) -> NDArray[np.bool_]:
        return self._above(self._band_bars) & self.eligible

    @cached_property
    def probability(self) -> Floats:
        return self.passed.mean(axis=(0, 1))

    @property
    def signal(self) -> NDArray[np.bool_]:
        return (self.probability > self.cutoff) & self._has_cases

    @property
    def strong(self) -> NDArray[np.bool_]:
        passed = self._above(STRONG.bar(self._band_typicals, self._events))
        return self.signal & (passed.mean(axis=(0, 1)) > STRONG.cutoff())

    @property
    def cutoff(self) -> float:
        return self.rule.cutoff(self.terms is not None)

    @property
    def is_control(self) -> NDArray[np.bool_]:
        return np.isin(np.arange(len(self.curves)), self.controls.positions if self.controls else [])

    @cached_property
    def control_table(self) -> pd.DataFrame:
        """Every control asked for, with the influence of those used."""
        assert self.controls
        table, positions = self.controls.table, self.controls.positions
        if self.rule.empirical_null:
            bars = np.stack([self.null.bar(self._uniform, each) for each in range(len(positions))], axis=-1)
        else:
            bars = self.controls.bars_without_each(self.log_ror, self.rule)
        held = influence(
            self.log_ror, positions, bars, self.eligible & self._has_cases, self.signal, self.cutoff
        )
        used = table.index[table["status"] == USED]
        table = table.join(
            held.set_axis(used).astype({"signals_without": "Int64", "signals_gained": "Int64"})
        )
        return table.assign(dominates=table["dominates"].fillna(False).astype(bool))

    @cached_property
    def _band(self) -> Ints:
        return band_of(self.cohort.event_totals)

    @cached_property
    def _band_typicals(self) -> Floats:
        """The typical log ROR for each band of frequency, as (chain, draw, band).

        Rare events are most events, and must not raise the bar for common ones. A band's own median can only lower
        it, since most of a band may truly be raised.
        """
        typicals = np.repeat(self.typical_draws[..., None], len(BANDS) + 1, axis=2)
        for band in np.unique(self._band) if self.tilted and self.typical is None else ():
            if (events := self.curves.informative & (self._band == band)).sum() >= FEWEST_FOR_MEDIAN:
                typicals[..., band] = np.minimum(
                    self.typical_draws, np.median(self.log_ror[..., events], axis=2)
                )
        return typicals

    @property
    def _band_bars(self) -> Floats:
        if self.controls is None:
            return self.rule.bar(self._band_typicals, self._events)
        return np.repeat(self.bar[..., None], len(BANDS) + 1, axis=2)

    def _above(self, band_bars: Floats) -> NDArray[np.bool_]:
        return self.log_ror > band_bars.astype(self.log_ror.dtype)[..., self._band]

    @property
    def _events(self) -> int:
        return int(self.curves.informative.sum()) if self.typical is None else len(self.curves)

    @property
    def _has_cases(self) -> NDArray[np.bool_]:
        return self.cohort.event_counts["n_target"].to_numpy() >= self.rule.min_cases

    @property
    def _uniform(self) -> Floats:
        return np.random.default_rng([self.seed, 1]).random(self.log_ror.shape[:2])
