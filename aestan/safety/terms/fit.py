"""Each term's probability of an excess, beside its raw counts."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from aestan.arrays import Floats
from aestan.core import Fit
from aestan.data.trial.terms import KEYS
from aestan.engine import Diagnostics, Record
from aestan.report import Page
from aestan.safety.classical import compare_risks
from aestan.safety.posterior import QUANTILES
from aestan.safety.terms import plots as term_plots
from aestan.safety.terms.comparisons import COMPARISONS, late_excess, shortfall_of_terms
from aestan.safety.terms.page import term_context

if TYPE_CHECKING:
    from collections.abc import Sequence

    import xarray as xr
    from matplotlib.axes import Axes

    from aestan.safety.terms.model import TermModel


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
    comparison : {"risk_sets", "subjects", "time_at_risk"}
        How the arms were compared.
    shortfall : float
        The share by which one arm's exposure per subject falls short of another's; 0 if little or unknown.
    """

    kind: ClassVar[str] = "terms"

    model: TermModel
    idata: xr.DataTree
    diagnostics: Diagnostics
    control: str
    notes: tuple[str, ...]
    counts: pd.DataFrame
    comparison: str
    shortfall: float

    @property
    def measure(self) -> str:
        """The name of the summary's column of ratios."""
        return COMPARISONS[self.comparison].measure

    @property
    def compared(self) -> str:
        """What is compared between arms, in words."""
        return COMPARISONS[self.comparison].words

    @property
    def cautions(self) -> tuple[str, ...]:
        """What a reader must know before quoting the terms."""
        late = late_excess(self.counts) if self.comparison == "risk_sets" else ()
        return COMPARISONS[self.comparison].cautions(self.shortfall) + late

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

    def plot_risks(self, top: int = 25, ax: Sequence[Axes] | None = None) -> Sequence[Axes]:
        """Draw the dot-and-forest plot of the ``top`` commonest terms, on two axes side by side."""
        return term_plots.risks(self.summary(), self.control, top, ax)

    def plot_effects(self, top: int = 20, ax: Axes | None = None) -> Axes:
        """Draw the shrunk ratios of the ``top`` terms likeliest to be in excess."""
        arms, how = [self.control, *self.counts["arm"].unique()], COMPARISONS[self.comparison]
        return term_plots.effects(self.ranked(), arms, how, self.model.margin, top, ax)

    def tables(self) -> dict[str, pd.DataFrame]:
        return dict.fromkeys(("summary", "terms"), self.summary())

    def facts(self) -> dict[str, Any]:
        terms = self.idata["posterior"].sizes["term"]
        return {"control": self.control, "terms": terms, "comparison": self.comparison}

    def page(self) -> Page:
        return Page(
            "aestan.safety", "terms.html", {"terms": self, **term_context(self.ranked(), self.comparison)}
        )

    @classmethod
    def from_format1(cls, record: Record) -> Self:
        settings, counts = dict(record.settings), record.tables["term_counts"]
        settings["model"] = settings.pop("term_model")
        control = counts.filter(regex="^control_").rename(columns=lambda name: name.removeprefix("control_"))
        by_arm = pd.concat(
            [counts, counts[KEYS].join(control).assign(arm=settings["control"])], ignore_index=True
        )
        settings |= {
            "counts": None,
            "comparison": "time_at_risk" if settings["model"]["exposure"] else "subjects",
            "shortfall": shortfall_of_terms(by_arm),
        }
        return replace(cls.from_record(replace(record, settings=settings)), counts=counts)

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
