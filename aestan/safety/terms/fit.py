"""Each term's probability of an excess, beside its raw counts."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from aestan.arrays import Floats
from aestan.core.fit import Fit
from aestan.data.tables.text import listed
from aestan.data.trial.terms import KEYS
from aestan.engine import Diagnostics, Record
from aestan.report import Page, format_number
from aestan.safety.classical import compare_risks
from aestan.safety.posterior import QUANTILES
from aestan.safety.terms import plots as term_plots

if TYPE_CHECKING:
    from collections.abc import Sequence

    import xarray as xr
    from matplotlib.axes import Axes

    from aestan.safety.terms.model import TermModel

_LIKELY = 0.95
_RARE = 0.1
_UNEQUAL_EXPOSURE = 1.25  # one arm's mean exposure over another's


def count_and_size(exposure: bool) -> tuple[str, str]:
    """Return the columns of `TermCounts` that a model compares."""
    return ("first_events", "time_at_risk") if exposure else ("with_event", "subjects")


@dataclass(frozen=True, eq=False)
class TermFit(Fit):
    """The posterior of each term's effect in each arm.

    Attributes
    ----------
    model : TermModel
    idata : xarray.DataTree
        Draws of ``effect`` (the log ratio, exactly 0 where there is none) by arm and term.
    diagnostics : Diagnostics
    control : str
    notes : tuple of str
        What was set aside or assumed.
    """

    kind: ClassVar[str] = "terms"

    model: TermModel
    idata: xr.DataTree = field(repr=False)
    diagnostics: Diagnostics
    control: str
    notes: tuple[str, ...] = field(repr=False)
    counts: pd.DataFrame = field(repr=False)

    @property
    def measure(self) -> str:
        """The name of the summary's column of ratios."""
        return "rate_ratio" if self.model.exposure else "odds_ratio"

    @property
    def compared(self) -> str:
        """What is compared between arms, in words."""
        return "first events per time at risk" if self.model.exposure else "subjects with an event"

    @property
    def cautions(self) -> list[str]:
        """What a reader must know before quoting the terms."""
        if self.model.exposure or "time_at_risk" not in self.counts:
            return []
        # An event ends a subject's time at risk, so only a rare term's is near the whole exposure.
        rows = self.counts
        risk = np.maximum(
            rows["with_event"] / rows["subjects"], rows["control_with_event"] / rows["control_subjects"]
        )
        own, control = (rows[f"{arm}time_at_risk"] / rows[f"{arm}subjects"] for arm in ("", "control_"))
        by_arm = (own / control)[risk <= _RARE].groupby(rows["arm"], sort=False).median()
        unequal = by_arm[~by_arm.between(1 / _UNEQUAL_EXPOSURE, _UNEQUAL_EXPOSURE)]
        if unequal.empty:
            return []
        shares = listed(f"{arm} {share:.0%}" for arm, share in unequal.items())
        return [
            f"Time at risk per subject differs from that of {self.control} ({shares} of it). "
            "Comparing subjects with an event flatters the arm with less: compare terms per time at risk too "
            "(--term-exposure)."
        ]

    def summary(self, margin: float | None = None) -> pd.DataFrame:
        """Return one row for each term and treated arm, in the order of the data.

        Parameters
        ----------
        margin : float, optional
            A ratio for ``prob_above_margin`` in place of the model's.
        """
        margin = (self.model if margin is None else replace(self.model, margin=margin)).margin
        effect = self._effect
        posterior = {
            "prob_excess": (effect > 0).mean(axis=0),
            "prob_above_margin": (effect > np.log(margin)).mean(axis=0),
            "prob_no_effect": (effect == 0).mean(axis=0),
            **dict(zip((self.measure, "lower", "upper"), self._ratios, strict=True)),
        }
        names, checks = self.counts[[*KEYS, "arm"]], self.counts[["ess", "rhat"]]
        counts = self.counts.drop(columns=[*names, *checks])
        return pd.concat([names, pd.DataFrame(posterior), counts, self._classical, checks], axis=1)

    def ranked(self) -> pd.DataFrame:
        """Return the summary with the likeliest excess first."""
        return self.summary().sort_values(
            ["prob_excess", "prob_above_margin"], ascending=False, ignore_index=True
        )

    def for_readers(self) -> pd.DataFrame:
        """Return `ranked` with the columns that a page adds: counts as fractions, and a flag at 0.95."""
        table = self.ranked()
        count, size = count_and_size(self.model.exposure)
        for name, prefix in (("own", ""), ("control", "control_")):
            table[name] = (
                table[prefix + count].map(format_number) + "/" + table[prefix + size].map(format_number)
            )
        return table.assign(likely=table["prob_excess"] >= _LIKELY, points=100 * table["risk_difference"])

    def plot_risks(self, top: int = 25, ax: Sequence[Axes] | None = None) -> Sequence[Axes]:
        """Draw the dot-and-forest plot of the ``top`` commonest terms, on two axes side by side."""
        return term_plots.risks(self, top, ax)

    def plot_effects(self, top: int = 20, ax: Axes | None = None) -> Axes:
        """Draw the shrunk ratios of the ``top`` terms likeliest to be in excess."""
        return term_plots.effects(self, top, ax)

    def tables(self) -> dict[str, pd.DataFrame]:
        return dict.fromkeys(("summary", "terms"), self.summary())

    def facts(self) -> dict[str, Any]:
        return self._settings() | {"terms": self.idata["posterior"].sizes["term"], "cautions": self.cautions}

    def page(self) -> Page:
        return Page("aestan.safety", "terms.html", {"terms": self})

    def to_record(self) -> Record:
        return Record(self.idata, self.diagnostics, self._settings(), {"term_counts": self.counts})

    @classmethod
    def from_record(cls, record: Record) -> Self:
        from aestan.safety.terms.model import TermModel

        saved = record.settings
        model, counts = TermModel.from_dict(saved["term_model"]), record.tables["term_counts"]
        return cls(model, record.idata, record.diagnostics, saved["control"], tuple(saved["notes"]), counts)

    def _settings(self) -> dict[str, Any]:
        return {"term_model": self.model.to_dict(), "control": self.control, "notes": self.notes}

    @property
    def _effect(self) -> Floats:
        """Draws as (draw, row of the summary)."""
        return self.idata["posterior"]["effect"].to_numpy().reshape(-1, len(self.counts))

    @cached_property
    def _ratios(self) -> Floats:
        return np.exp(np.quantile(self._effect, QUANTILES, axis=0))

    @cached_property
    def _classical(self) -> pd.DataFrame:
        return compare_risks(self.counts)
