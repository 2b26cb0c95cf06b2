"""Rates by arm, their contrasts, and the checks of the model."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from aestan.core.fit import Fit
from aestan.data.tables.text import listed
from aestan.data.trial.counts import PATIENT_YEAR
from aestan.data.trial.trial import pairs_of
from aestan.engine import Diagnostics, Record
from aestan.errors import InputError
from aestan.report import Page
from aestan.safety.posterior import QUANTILES, GammaRates, SampledRates
from aestan.safety.rates import plots as rate_plots
from aestan.safety.rates.predictive import log_log_line
from aestan.safety.rates.ratios import compare_ratios, disagreement

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.axes import Axes

    from aestan.safety.rates.model import RateModel
    from aestan.safety.timing.onsets import Timing

_MISFIT = 0.005  # a Bayesian p-value this near 0 or 1


@dataclass(frozen=True, eq=False)
class RateFit(Fit):
    """The posterior of all events per exposure.

    Attributes
    ----------
    model : RateModel
    idata : xarray.DataTree
        Draws of ``rate`` and, where the model has them, ``dispersion`` and ``course_type_ratio``.
    diagnostics : Diagnostics
    control : str
    unit : str
        What rates are per: "patient", "course", "patient-year" or the table's own unit.
    notes : tuple of str
        What was set aside or assumed.
    """

    kind: ClassVar[str] = "rates"

    model: RateModel
    idata: xr.DataTree = field(repr=False)
    diagnostics: Diagnostics
    control: str
    unit: str
    notes: tuple[str, ...] = field(repr=False)
    parts: dict[str, pd.DataFrame] = field(repr=False)

    @property
    def arms(self) -> list[str]:
        """The arms, in the order of the tables."""
        return list(self.parts["observed"]["arm"])

    @cached_property
    def posterior(self) -> GammaRates | SampledRates:
        """The arms' rates, in closed form where there is one."""
        observed = self.parts["observed"]
        if "gamma_shape" in observed:
            return GammaRates(observed["gamma_shape"].to_numpy(), observed["gamma_rate"].to_numpy())
        return SampledRates(self.idata["posterior"]["rate"].to_numpy().reshape(-1, len(observed)))

    @property
    def cautions(self) -> list[str]:
        """What a reader must know before quoting the rates."""
        return [*disagreement(self.ratios()), *self.model_cautions]

    @property
    def model_cautions(self) -> list[str]:
        """The `cautions` that concern the family and the priors."""
        cautions = []
        if self.model.family == "poisson":
            cautions.append(
                "The Poisson model gives all patients of an arm one rate. "
                "If a few patients have many events, its intervals are too narrow."
            )
        if len(empty := self.parts["observed"].query("events == 0")):
            cautions.append(
                f"There is no event in {listed(empty['arm'])}, so the data give that rate only an upper limit. "
                "Its median, and that of any ratio with it, comes from the prior."
            )
        if "p_values" in self.parts and len(misfits := self.p_values().query("misfit")):
            cautions.append(
                f"The model fits poorly in {listed(misfits['arm'].unique())}: see the Bayesian p-values."
            )
        return cautions

    def summary(self) -> pd.DataFrame:
        """Return each arm's counts, rate, and ratio to the control: medians, with 95% intervals."""
        control, rates, arms = self.arms.index(self.control), self.posterior, range(len(self.arms))
        table = self.parts["observed"][["arm", "subjects", "with_event", "events", "exposure"]]
        table = table.assign(unit=self.unit, crude_rate=table["events"] / table["exposure"])
        table[["rate", "rate_lower", "rate_upper"]] = [rates.interval(arm) for arm in arms]
        table["rate_mean"] = [rates.mean(arm) for arm in arms]
        table[["rate_ratio", "lower", "upper"]] = [rates.ratio(arm, control) for arm in arms]
        table["prob_higher"] = [rates.prob_ratio_above(arm, control, 1) for arm in arms]
        table["crude_ratio"] = table["crude_rate"] / table["crude_rate"][control]
        table.loc[control, ["rate_ratio", "lower", "upper", "crude_ratio"]] = 1.0
        table.loc[control, "prob_higher"] = np.nan
        return table

    def ratios(self, timing: Timing | None = None) -> pd.DataFrame:
        """Return each arm's ratio to the control by the model, beside measures that assume less.

        Parameters
        ----------
        timing : Timing, optional
            Of the same trial and control. To rates per time, it adds the ratio of events over the same days.

        Returns
        -------
        pandas.DataFrame
            ``arm``, ``measure``, ``ratio``, ``lower`` and ``upper``. An arm's measures ``disagree`` where a
            simpler rate or ratio lies outside the model's 95% interval.
        """
        if timing and timing.control != self.control:
            raise InputError(f"timing must have the control {self.control!r}, got {timing.control!r}.")
        model = self.model
        own_hyperpriors = model.hierarchical and model.hyperpriors != type(model).hyperpriors
        adjusted = bool(model.prior or model.arm_priors or own_hyperpriors or model.course_type)
        same_days = timing.mean_ratios() if timing and self.unit == PATIENT_YEAR else None
        return compare_ratios(self.summary(), self.control, same_days, adjusted)

    def contrasts(self, margin: float = 1.0) -> pd.DataFrame:
        """Return the difference and ratio of the rates of every pair of arms.

        Parameters
        ----------
        margin : float
            ``prob_higher`` is the probability that the ratio exceeds this.
        """
        if not 0 < margin < np.inf:
            raise InputError(f"margin must be a positive rate ratio, got {margin!r}.")
        rates, rows = self.posterior, []
        for arm, versus in pairs_of(self.arms, self.control):
            figures = (*rates.difference(arm, versus), *rates.ratio(arm, versus))
            rows.append(
                (self.arms[arm], self.arms[versus], *figures, rates.prob_ratio_above(arm, versus, margin))
            )
        measures = [f"{name}{end}" for name in ("difference", "ratio") for end in ("", "_lower", "_upper")]
        return pd.DataFrame(rows, columns=["arm", "versus", *measures, "prob_higher"])

    def skellam(self) -> pd.DataFrame:
        """Return the ``probability`` of each ``difference`` in events between two new patients.

        Each has the trial's average exposure. Given the two patients' own rates the difference is Skellam;
        this averages over those rates. It says how patients differ, not how well the arms' rates are known.
        """
        return self.parts["new_patients"].copy()

    def new_patients(self) -> pd.DataFrame:
        """Summarise `skellam`: the median, 95% range, and chances of more, as many, or fewer events."""
        rows = []
        for (arm, versus), pair in self.parts["new_patients"].groupby(["arm", "versus"], sort=False):
            values, probability = pair["difference"].to_numpy(), pair["probability"].to_numpy()
            chances = [probability[np.sign(values) == sign].sum() for sign in (1, 0, -1)]
            rows.append((arm, versus, *values[np.searchsorted(probability.cumsum(), QUANTILES)], *chances))
        columns = ["arm", "versus", "median", "lower", "upper", "prob_more", "prob_same", "prob_fewer"]
        return pd.DataFrame(rows, columns=columns)

    def parameters(self) -> pd.DataFrame:
        """Return the dispersion, course type ratios, learnt prior and powers, with 95% intervals."""
        rows: list[Any] = []
        for name, draws in self.idata["posterior"].to_dataset().drop_vars("rate").items():
            levels = draws[draws.dims[2]].to_numpy() if draws.ndim > 2 else [""]
            limits = np.quantile(draws.to_numpy().reshape(-1, len(levels)), QUANTILES, axis=0)
            rows += zip([name] * len(levels), map(str, levels), *limits, strict=True)
        observed = self.parts["observed"]
        if "likelihood_power" in observed and (observed["likelihood_power"] != 1).any():
            rows += [
                ("likelihood_power", row.arm, row.likelihood_power, np.nan, np.nan)
                for row in observed.itertuples()
            ]
        return pd.DataFrame(rows, columns=["parameter", "level", "median", "lower", "upper"])

    def p_values(self) -> pd.DataFrame:
        """Return Bayesian p-values by arm: the chance that a replicated trial has a larger statistic."""
        table = self._of_patients("p_values")
        return table.assign(misfit=~table["p_value"].between(_MISFIT, 1 - _MISFIT))

    def mean_variance(self) -> pd.DataFrame:
        """Return the mean and variance of counts within each patient, or failing that each group."""
        return self._of_patients("mean_variance")

    @property
    def mean_variance_slope(self) -> float:
        """The slope of log variance on log mean: 1 for Poisson counts."""
        return log_log_line(self.mean_variance())[0]

    def plot_rates(self, ax: Axes | None = None) -> Axes:
        """Draw the posterior density of each arm's rate."""
        return rate_plots.rates(self, ax)

    def plot_differences(self, ax: Axes | None = None) -> Axes:
        """Draw the posterior density of each arm's rate less the control's."""
        return rate_plots.differences(self, ax)

    def plot_skellam(self, ax: Axes | None = None) -> Axes:
        """Draw the difference in events between a new patient and a new control patient."""
        return rate_plots.skellam(self, ax)

    def plot_mean_variance(self, ax: Axes | None = None) -> Axes:
        """Draw variance against mean on log scales, with the fitted and the Poisson line."""
        return rate_plots.mean_variance(self, ax)

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {
            "summary": self.summary(),
            "ratios": self.ratios(),
            "contrasts": self.contrasts(),
            "new_patients": self.new_patients(),
            "parameters": self.parameters(),
        }
        if "p_values" in self.parts:
            tables["p_values"] = self.p_values()
        if "families" in self.parts:
            tables["families"] = self.parts["families"]
        return {name: table for name, table in tables.items() if len(table)}

    def facts(self) -> dict[str, Any]:
        observed = self.parts["observed"]
        counts = {
            "events": int(observed["events"].sum()),
            "subjects": int(observed["subjects"].sum()) or None,
        }
        return self._settings() | counts | {"cautions": self.cautions}

    def page(self) -> Page:
        return Page("aestan.safety", "rates.html", {"rates": self, "ratios": self.ratios()})

    def to_record(self) -> Record:
        return Record(self.idata, self.diagnostics, self._settings(), self.parts)

    @classmethod
    def from_record(cls, record: Record) -> Self:
        from aestan.safety.rates.model import RateModel

        saved = record.settings
        return cls(
            RateModel.from_dict(saved["rate_model"]),
            record.idata,
            record.diagnostics,
            saved["control"],
            saved["unit"],
            tuple(saved["notes"]),
            record.tables,
        )

    def _settings(self) -> dict[str, Any]:
        return {
            "rate_model": self.model.to_dict(),
            "control": self.control,
            "unit": self.unit,
            "notes": self.notes,
        }

    def _of_patients(self, name: str) -> pd.DataFrame:
        if name not in self.parts:
            raise InputError("This check needs each patient's count, but the data were totals by arm.")
        return self.parts[name].copy()
