"""One trial's efficacy."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from aestan import validate
from aestan.core.fit import Fit
from aestan.efficacy import checks, plots
from aestan.efficacy.exact import classical
from aestan.efficacy.exact.arms import FEW_CASES, ArmCounts
from aestan.efficacy.exact.likelihood import DESCRIPTIONS
from aestan.efficacy.exact.posterior import EfficacyPosterior
from aestan.efficacy.exact.prior import EfficacyPrior
from aestan.efficacy.intervals import borrowing_in_words, describe_draws, efficacy_in_words
from aestan.efficacy.page import efficacy_page
from aestan.engine import Diagnostics, Record
from aestan.report import Page

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.axes import Axes

    from aestan.efficacy.model import EfficacyModel

OTHER_PRIORS = {
    "Pfizer's": EfficacyPrior(),
    "Flat": EfficacyPrior.beta(1, 1),
    "Jeffreys": EfficacyPrior.beta(0.5, 0.5),
    "Sceptical (VE near 0)": EfficacyPrior.beta(10, 10),
    "Hopeful (VE near 75%)": EfficacyPrior.beta(4, 16),
}
# Above this risk, conditioning on the total widens the interval by about 5% or more.
_COMMON_RISK = 0.1
LABELS = {
    "ve": "Vaccine efficacy",
    "risk_ratio": "Risk ratio",
    "risk_vaccine": "Risk, vaccine arm",
    "risk_control": "Risk, control arm",
    "risk_difference": "Risk difference, vaccine minus control",
    "rate_ratio": "Rate ratio",
    "rate_vaccine": "Cases per unit of person-time, vaccine arm",
    "rate_control": "Cases per unit of person-time, control arm",
    "rate_difference": "Rate difference, vaccine minus control",
    "log_odds_ratio": "Log odds ratio",
    "nnv": "Number needed to vaccinate",
}


@dataclass(frozen=True, eq=False)
class EfficacyFit(Fit):
    """The posterior of one trial.

    Efficacy and the risk ratio are integrated exactly. The other quantities are
    summarised from the draws in `idata`.

    Attributes
    ----------
    model : EfficacyModel
    trial : ArmCounts
    idata : xarray.DataTree
    diagnostics : Diagnostics
    """

    kind: ClassVar[str] = "efficacy"
    notes: ClassVar[tuple[str, ...]] = ()
    model: EfficacyModel
    trial: ArmCounts
    idata: xr.DataTree = field(repr=False)
    diagnostics: Diagnostics

    @cached_property
    def posterior(self) -> EfficacyPosterior:
        """The exact distribution of log(1 - VE)."""
        return self.model.posterior(self.trial)

    @property
    def finding(self) -> str:
        """The result in plain words."""
        level, thresholds = self.model.level, self.model.thresholds
        words = efficacy_in_words(self.posterior.describe(level, thresholds), level, thresholds)
        return words + borrowing_in_words(
            self.model.prior.weights, self.posterior.component_weights().tolist()
        )

    @property
    def cautions(self) -> tuple[str, ...]:
        """What could make the answer wrong."""
        trial, cautions = self.trial, []
        if not any(trial.cases):
            cautions.append("There are no cases, so these figures restate the prior.")
        elif min(trial.cases) < FEW_CASES:
            cautions.append(
                f"An arm has fewer than {FEW_CASES} cases, so the prior matters: see the sensitivity to it."
            )
        risk = sum(trial.cases) / sum(trial.exposure)
        if trial.unit == "subjects" and self.model.method == "conditional" and risk > _COMMON_RISK:
            cautions.append(
                f"{risk:.0%} of the subjects are cases, but the conditional model is for rare outcomes, "
                "so its intervals are too wide. The default model suits these data."
            )
        return tuple(cautions)

    def summary(self) -> pd.DataFrame:
        """Return `mean`, `median`, `lower` and `upper` (central, at the model's level) for each `quantity`.

        A mean that does not exist is NaN: that of `nnv` always, and those of `ve` and the
        ratio when no control case or prior rules out a huge ratio. `nnv` is infinite where
        the vaccine prevents no case.
        """
        name, level = self.trial.measure, self.model.level
        rows = {
            str(quantity): [float(draws.mean()), *describe_draws(draws, level).values()]
            for quantity, draws in self.idata["posterior"].data_vars.items()
            if quantity not in ("ve", f"{name}_ratio")
        }
        ve = [1 - self.posterior.mean_ratio(), *self.posterior.describe(level).values()]
        ratio = 1 - np.array(ve)[[0, 1, 3, 2]]
        prevented = -np.array(rows[f"{name}_difference"][1:])
        nnv = [np.nan, *(1 / cases if cases > 0 else np.inf for cases in prevented)]
        table = pd.DataFrame.from_dict(
            {"ve": ve, f"{name}_ratio": ratio, **rows, "nnv": nnv},
            orient="index",
            columns=["mean", "median", "lower", "upper"],
        )
        return table.rename_axis("quantity").reset_index()

    def prob_above(self, ve: float | Sequence[float] | None = None) -> pd.Series:
        """Return the exact probability that efficacy exceeds each value, indexed by value.

        Parameters
        ----------
        ve : float or sequence of float, optional
            Fractions; by default the model's thresholds.
        """
        wanted = self.model.thresholds if ve is None else validate.several(ve)
        values = pd.Index([checks.efficacy("a threshold", value) for value in wanted], name="ve")
        return pd.Series(self.posterior.prob_above(values), values, name="prob_above")

    def intervals(self) -> pd.DataFrame:
        """Return efficacy by each `method`: posterior (the median), Clopper-Pearson and log-Wald."""
        observed, level = classical.observed_ve(self.trial), self.model.level
        rows = [
            ("posterior", *self.posterior.describe(level).values()),
            ("clopper_pearson", observed, *classical.clopper_pearson(self.trial, level)),
            ("log_wald", observed, *classical.log_wald(self.trial, level)),
        ]
        return pd.DataFrame(rows, columns=["method", "estimate", "lower", "upper"])

    def sensitivity(self, priors: Mapping[str, EfficacyPrior] | None = None) -> pd.DataFrame:
        """Return efficacy under this fit's prior and under others, in the same model.

        Parameters
        ----------
        priors : mapping, optional
            Priors by name. By default three vague ones, a sceptical and a hopeful one.
        """
        if priors is None:
            priors = {name: prior for name, prior in OTHER_PRIORS.items() if prior != self.model.prior}
        rows = []
        for name, prior in [("This analysis", self.model.prior), *priors.items()]:
            posterior = replace(self.model, prior=prior).posterior(self.trial)
            rows.append(
                {
                    "prior": name,
                    "theta": str(prior),
                    **posterior.describe(self.model.level, self.model.thresholds),
                }
            )
        return pd.DataFrame(rows)

    def plot_risks(self, ax: Axes | None = None) -> Axes:
        """Plot each arm's risk or rate with its interval, beside the observed one."""
        return plots.risks(self.trial, self.summary().set_index("quantity"), ax)

    def plot_prior_posterior(self, ax: Axes | None = None) -> Axes:
        """Plot the prior and posterior densities of efficacy."""
        return plots.prior_and_posterior(self.posterior, self.model.thresholds, ax)

    def plot_halfeye(self, ax: Axes | None = None) -> Axes:
        """Plot the posterior of efficacy over its median, its 66% interval and that of the model's level."""
        return plots.halfeye(self.posterior, self.model.level, self.model.thresholds, ax)

    def plot_sensitivity(
        self, priors: Mapping[str, EfficacyPrior] | None = None, ax: Axes | None = None
    ) -> Axes:
        """Plot the intervals of `sensitivity`."""
        table = self.sensitivity(priors)
        return plots.efficacy_forest(table["prior"], table, self.model.thresholds, ax, marked=0)

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"summary": self.summary(), "intervals": self.intervals(), "sensitivity": self.sensitivity()}

    def facts(self) -> dict[str, Any]:
        return {
            **self.trial.to_dict(),
            "method": self.model.method_for(self.trial),
            "prior": asdict(self.model.prior),
            "posterior_weights": self.posterior.component_weights().tolist(),
            "prob_above": {str(ve): chance for ve, chance in self.prob_above().items()},
        }

    def page(self) -> Page:
        summary = self.summary()
        labels = LABELS
        if self.trial.unit == "person_time":
            labels = LABELS | {"nnv": "Vaccinated person-time to prevent one case"}
        methods = ["Posterior (median)", "Exact (Clopper-Pearson)", "Log-Wald"]
        context = {
            "observed": classical.observed_ve(self.trial),
            "summary": summary.assign(quantity=summary["quantity"].map(labels)),
            "intervals": self.intervals().assign(method=methods),
            "description": DESCRIPTIONS[self.model.method_for(self.trial)],
        }
        return efficacy_page("efficacy.html", self.model.level, context)

    @classmethod
    def from_format1(cls, record: Record) -> Self:
        trial = asdict(ArmCounts.checked(**record.settings["trial"]))
        return cls.from_record(replace(record, settings=record.settings | {"trial": trial}))
