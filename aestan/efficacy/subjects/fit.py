"""Efficacy from each subject's time to a case."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from aestan.core import Fit
from aestan.data.trial.adtte import SetAside
from aestan.efficacy.intervals import borrowing_in_words, efficacy_in_words, probability_column
from aestan.efficacy.page import efficacy_page
from aestan.efficacy.plots import efficacy_forest
from aestan.efficacy.subjects import plots, tables
from aestan.efficacy.subjects.groups import GroupEfficacy
from aestan.efficacy.subjects.waning import Waning
from aestan.engine import Diagnostics
from aestan.errors import InputError
from aestan.report import Page

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.axes import Axes

    from aestan.efficacy.subjects.model import TimeToCaseModel


@dataclass(frozen=True, eq=False)
class Primary:
    """One efficacy for the whole trial.

    Attributes
    ----------
    ve : dict
        Its `mean`, `median`, `lower`, `upper` and `prob_above_<threshold>`.
    cox : three floats
        The maximum-likelihood estimate and its Wald limits.
    covariates : pandas.DataFrame
        The `median`, `lower` and `upper` of each `term`'s hazard ratio.
    posterior_weights : tuple of float
        The weight of each component of the prior.
    """

    ve: dict[str, float]
    cox: tuple[float, float, float]
    covariates: pd.DataFrame
    posterior_weights: tuple[float, ...]


@dataclass(frozen=True, eq=False)
class TimeToCaseFit(Fit):
    """The posterior of efficacy, 1 - the hazard ratio. It holds no subject's row.

    Attributes
    ----------
    model : TimeToCaseModel
    endpoint : str or None
    period : pair of str, or None
        The first and last dates of follow-up.
    arms : pandas.DataFrame
        `subjects`, `cases`, `person_years` and `cases_per_1000_years` of the vaccine arm, then of the control.
    set_aside : tuple of SetAside
        Who was left out of the two arms, and why.
    cumulative_incidence : pandas.DataFrame
        For each `arm` and `day`: `at_risk`, `cases` so far, `incidence`, `se`, `lower` and `upper`.
    primary : Primary
    waning : Waning or None
    by : GroupEfficacy or None
    notes, cautions : tuple of str
    idata : xarray.DataTree
        The primary analysis is the group `posterior`; `waning` and `by` have groups of those names.
    diagnostics : Diagnostics
    """

    kind: ClassVar[str] = "efficacy_times"
    model: TimeToCaseModel
    endpoint: str | None
    period: tuple[str, str] | None
    arms: pd.DataFrame
    set_aside: tuple[SetAside, ...]
    cumulative_incidence: pd.DataFrame
    primary: Primary
    waning: Waning | None
    by: GroupEfficacy | None
    notes: tuple[str, ...]
    cautions: tuple[str, ...]
    idata: xr.DataTree = field(repr=False)
    diagnostics: Diagnostics

    @property
    def finding(self) -> str:
        """The result in plain words, with a line for each analysis."""
        model = self.model
        overall = efficacy_in_words(self.primary.ve, model.level, model.thresholds)
        parts = [overall + borrowing_in_words(model.prior.weights, self.primary.posterior_weights)]
        parts += [self.waning.in_words(model.level)] if self.waning else []
        parts += [self.by.in_words()] if self.by else []
        return "\n".join(parts)

    def summary(self) -> pd.DataFrame:
        """Return the `mean`, `median`, `lower` and `upper` of each `quantity`: `ve` and `hazard_ratio`."""
        columns = ["mean", "median", "lower", "upper"]
        ve = np.array([self.primary.ve[name] for name in columns])
        rows = [("ve", *ve), ("hazard_ratio", *(1 - ve[[0, 1, 3, 2]]))]
        return pd.DataFrame(rows, columns=["quantity", *columns])

    def prob_above(self) -> pd.Series:
        """Return the probability that efficacy exceeds each of the model's thresholds."""
        index = pd.Index(self.model.thresholds, name="ve")
        return pd.Series([self.primary.ve[probability_column(ve)] for ve in index], index, name="prob_above")

    def intervals(self) -> pd.DataFrame:
        """Return efficacy by each `method`: the posterior's median, and Cox's estimate with Wald limits."""
        posterior = (self.primary.ve[name] for name in ("median", "lower", "upper"))
        rows = [("posterior", *posterior), ("cox", *self.primary.cox)]
        return pd.DataFrame(rows, columns=["method", "estimate", "lower", "upper"])

    def plot_incidence(self, ax: Axes | None = None) -> Axes:
        """Plot each arm's cumulative incidence, over the numbers at risk."""
        return plots.incidence(self.cumulative_incidence, ax)

    def plot_waning(self, ax: Axes | None = None) -> Axes:
        """Plot efficacy against time."""
        if self.waning is None:
            raise InputError("This fit has no curve of efficacy. Fit with waning=True.")
        return plots.waning(self.waning.curve, self.primary.ve["median"], ax)

    def plot_forest(self, ax: Axes | None = None) -> Axes:
        """Plot each group's efficacy, under that of the whole trial."""
        if self.by is None:
            raise InputError("This fit has no groups. Fit with by=COLUMN.")
        table = pd.concat([pd.DataFrame([self.primary.ve | {"group": "Overall"}]), self.by.table])
        return efficacy_forest(table["group"], table, self.model.thresholds, ax, marked=0)

    def tables(self) -> dict[str, pd.DataFrame]:
        found = {
            "summary": self.summary(),
            "intervals": self.intervals(),
            "arms": self.arms,
            "cumulative_incidence": self.cumulative_incidence,
        }
        if self.set_aside:
            found["left_out"] = pd.DataFrame(map(asdict, self.set_aside)).drop(columns="for_a_blank")
        if self.model.adjust:
            found["covariate_effects"] = self.primary.covariates
        if self.waning:
            found["waning"] = self.waning.curve
        if self.by:
            found |= {"ve_by_group": self.by.table, "group_differences": self.by.differences}
        return found

    def facts(self) -> dict[str, Any]:
        return {
            "endpoint": self.endpoint,
            **{name: self.arms[name] for name in ("cases", "subjects", "person_years")},
            "posterior_weights": self.primary.posterior_weights,
            "prob_above": {str(ve): chance for ve, chance in self.prob_above().items()},
            "prob_falls": self.waning and self.waning.prob_falls,
            "prob_differ": self.by and self.by.prob_differ,
        }

    def page(self) -> Page:
        at_risk = tables.numbers_at_risk(self.cumulative_incidence)
        percentages = {name: 100 * at_risk[name] for name in ("incidence", "lower", "upper")}
        context = {
            "at_risk": at_risk.assign(day=at_risk["day"].map("{:g}".format), **percentages),
            "intervals": self.intervals().assign(method=["Posterior (median)", "Cox (Wald limits)"]),
        }
        return efficacy_page("times.html", self.model.level, context)
