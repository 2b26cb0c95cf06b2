"""Negative controls: finding them, the bar they set, and each one's influence on it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri, softmax

from aestan.arrays import Bools, Floats, Ints
from aestan.data.cohort.cohort import Cohort
from aestan.data.terms import term_positions
from aestan.errors import InputError, suggest
from aestan.signals.calls.rules import NULL_PERCENTILE, SignalRule
from aestan.signals.curves.curves import Curves
from aestan.signals.mixture.grid import FLOOR, normal_density
from aestan.signals.mixture.posterior import project
from aestan.signals.mixture.priors import MixturePrior

FEWEST_CONTROLS = 10
USED = "used"


@dataclass(frozen=True)
class Controls:
    """The terms asked for, each with its ``status``, and where the usable ones are among the events."""

    table: pd.DataFrame
    positions: Ints

    @classmethod
    def find(cls, terms: Sequence[str], cohort: Cohort, curves: Curves, rule: SignalRule) -> Self:
        """Look the terms up, and refuse too few: quietly falling back would give uncalibrated calls."""
        at = np.array(term_positions(terms, cohort.events))
        rare = np.array(term_positions(terms, cohort.rare_events.index)) >= 0
        status = np.select(
            [rare, at < 0, ~curves.informative[at]],
            ["set aside by the event filter", "in no report", "only in strata with one product"],
            USED,
        )
        table = pd.DataFrame({"event": np.where(at < 0, terms, cohort.events[at]), "status": status})
        positions = at[status == USED]
        if len(positions) < FEWEST_CONTROLS:
            unused = "".join(
                f"\n  {term}: {why}.{suggest(term, cohort.events) if why == 'in no report' else ''}"
                for term, why in table[status != USED].head(50).to_numpy()
            )
            raise InputError(
                f"Only {len(positions)} of the {len(terms)} negative controls can be used, and at least "
                f"{FEWEST_CONTROLS} are needed.{unused}"
            )
        if (rule.controls_exceeded or 0) > len(positions):
            raise InputError(
                f"controls_exceeded is {rule.controls_exceeded}, but only {len(positions)} controls can be used."
            )
        return cls(table, positions)

    def bar(self, log_ror: NDArray[Any], rule: SignalRule) -> Floats:
        """Return each draw's bar: the log ROR of the last control that must be exceeded."""
        return np.sort(log_ror[..., self.positions])[..., self._rank(rule)]

    def bars_without_each(self, log_ror: NDArray[Any], rule: SignalRule) -> Floats:
        """Return the bars (chain, draw, control) with one control left out and as many misses allowed."""
        own, rank = log_ror[..., self.positions], self._rank(rule)
        ordered = np.sort(own)
        bar, next_lower = ordered[..., [rank]], ordered[..., [rank - 1 if rank else 1]]
        return np.where(own >= bar if rank else own == bar, next_lower, bar)

    def _rank(self, rule: SignalRule) -> int:
        return (rule.controls_exceeded or len(self.positions)) - 1


@dataclass(frozen=True)
class EmpiricalNull:
    """Schuemie's normal for the controls' true log RORs, by quadrature under flat priors on its mean and SD.

    It is fitted to the controls' own curves, which the mixture has not shrunk.
    """

    mean: Floats
    sd: Floats
    log_likelihood: Floats

    @classmethod
    def fit(cls, curves: Curves) -> Self:
        projection = project(curves, MixturePrior())
        grid, centres = projection.grid, curves.spacing.centre
        # Zoom in on the posterior from a box that surely holds it.
        means = float(centres.min()) - 2, float(centres.max()) + 2
        sds = 0.0, float(np.ptp(centres)) + 2
        for _ in range(3):
            mean, sd = (axis.ravel() for axis in np.meshgrid(np.linspace(*means, 41), np.linspace(*sds, 41)))
            width = grid.widened(mean, sd)
            density = normal_density(grid.nodes, mean[:, None], width[:, None]) + FLOOR
            null = cls(mean, width, np.log(density @ projection.weights.T))
            total = null.log_likelihood.sum(axis=1)
            likely = total > total.max() - 12
            means, sds = _padded(mean[likely], means), _padded(sd[likely], sds)
        return null

    @property
    def posterior(self) -> Floats:
        return softmax(self.log_likelihood.sum(axis=1))

    def bar(self, uniform: Floats, without: int | None = None) -> Floats:
        """Return the null's upper percentile at the given posterior quantiles, perhaps leaving one control out."""
        total = self.log_likelihood.sum(axis=1) - (0 if without is None else self.log_likelihood[:, without])
        bars = self.mean + ndtri(NULL_PERCENTILE) * self.sd
        order = np.argsort(bars)
        return np.interp(uniform, np.cumsum(softmax(total[order])), bars[order])

    def p_value(self, estimate: Floats, error: Floats) -> Floats:
        """Return the one-sided calibrated p-value of unshrunk estimates, at the null's posterior mean."""
        mean, sd = self.posterior @ self.mean, self.posterior @ self.sd
        return ndtr((mean - estimate) / np.hypot(sd, error))


def _padded(values: Floats, old: tuple[float, float]) -> tuple[float, float]:
    step = (old[1] - old[0]) / 40
    return max(values.min() - step, old[0]), min(values.max() + step, old[1])


def influence(
    log_ror: NDArray[Any], positions: Ints, bars: Floats, eligible: Bools, signal: Bools, cutoff: float
) -> pd.DataFrame:
    """Describe each control's hold on the calls, given the ``bars`` (chain, draw, control) without it."""
    own = log_ror[..., positions]
    others = np.flatnonzero(eligible)
    # Only events that pass the lowest of the bars can be signals under any of them.
    others = others[(log_ror > bars.min(axis=2, keepdims=True)).mean(axis=(0, 1))[others] > cutoff]
    candidates = log_ror[..., others]
    without = np.array(
        [((candidates > bar[..., None]).mean(axis=(0, 1)) > cutoff).sum() for bar in np.moveaxis(bars, 2, 0)]
    )
    highest = (own == own.max(axis=2, keepdims=True)).mean(axis=(0, 1))
    # Two bad controls cover for each other, so standing far above the rest counts as well.
    apart = (own > np.median(own, axis=2, keepdims=True) + np.log(3)).mean(axis=(0, 1)) > 0.975
    gained = without - signal.sum()
    return pd.DataFrame(
        {
            "share_highest": highest,
            "signals_without": without,
            "signals_gained": gained,
            "dominates": ((highest > 0.5) & (gained > 0)) | (apart & (highest > 0.1)),
        }
    )
