"""Rates by arm, their contrasts, and the checks of the model."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from aestan import validate
from aestan.arrays import Floats
from aestan.core import Fit
from aestan.data.trial.counts import PATIENT_YEAR
from aestan.data.trial.trial import pairs_of
from aestan.engine import Diagnostics, Record
from aestan.errors import InputError
from aestan.report import Page
from aestan.safety.classical import unequal_exposure
from aestan.safety.posterior import QUANTILES, RATES, BracketedRates, GammaRates, SampledRates
from aestan.safety.rates import plots as rate_plots
from aestan.safety.rates.predictive import log_log_line
from aestan.wording import listed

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
        Draws of ``rate`` and, where the model has them, ``dispersion``, ``course_type_ratio``,
        ``covariate_ratio`` and ``rate_if_early``.
    diagnostics : Diagnostics
    control : str
    unit : str
        What rates are per: "patient", "course", "patient-year" or the table's own unit.
    notes : tuple of str
        What was set aside or assumed.
    over_time : {"estimated", "unknown", "constant"}
        How rates change with time. Where that is unknown and matters, results span ``rate``, which takes them
        to be constant, and ``rate_if_early``, which takes every event to come at the start.
    """

    kind: ClassVar[str] = "rates"

    model: RateModel
    idata: xr.DataTree
    diagnostics: Diagnostics
    control: str
    unit: str
    notes: tuple[str, ...]
    parts: dict[str, pd.DataFrame]
    over_time: str = "constant"

    @property
    def arms(self) -> list[str]:
        """The arms, in the order of the tables."""
        return list(self.parts["observed"]["arm"])

    @cached_property
    def posterior(self) -> GammaRates | SampledRates | BracketedRates:
        """The arms' rates, in closed form where there is one."""
        observed = self.parts["observed"]
        if "gamma_shape" in observed:
            return GammaRates(observed["gamma_shape"].to_numpy(), observed["gamma_rate"].to_numpy())
        ends = tuple(map(SampledRates, self._rate_draws))
        return BracketedRates(ends) if len(ends) > 1 else ends[0]

    @property
    def cautions(self) -> tuple[str, ...]:
        """What a reader must know before quoting the rates."""
        cautions, observed = [], self.parts["observed"]
        shortfall = unequal_exposure((observed["exposure"] / observed["subjects"].astype(float)).dropna())
        if shortfall and self.over_time == "constant":
            cautions.append(
                f"This model takes rates to be constant, and one arm has {shortfall:.0%} less exposure per "
                "patient than another. If events come early, it overstates that arm's rate. "
                "The default model allows for that."
            )
        if self.model.family == "poisson":
            cautions.append(
                "The Poisson model gives all patients of an arm one rate. "
                "If a few patients have many events, its intervals are too narrow."
            )
        if len(empty := observed[observed.get("events_modelled", observed["events"]) == 0]):
            cautions.append(
                f"There is no event in {listed(empty['arm'])} while at risk, so the data give that rate only an "
                "upper limit. Its median, and that of any ratio with it, comes from the prior."
            )
        # The sandwich variance keeps intervals right whatever the shape of patients' totals.
        if (
            not self.model.calibrated
            and "p_values" in self.parts
            and len(misfits := self.p_values().query("misfit"))
        ):
            cautions.append(
                f"The model fits poorly in {listed(misfits['arm'].unique())}: see the Bayesian p-values."
            )
        return tuple(cautions)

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
        if self.over_time == "estimated":
            table["events_modelled"] = self.parts["observed"]["events_modelled"]
        return table

    def ratios(self, timing: Timing | None = None) -> pd.DataFrame:
        """Return each arm's ratio to the control by the model, beside simpler measures that describe it.

        Parameters
        ----------
        timing : Timing, optional
            Of the same trial and control. To rates per time, it adds the ratio of events over the same days.

        Returns
        -------
        pandas.DataFrame
            ``arm``, ``measure``, ``ratio``, ``lower`` and ``upper``. ``disagree`` marks a ratio outside the
            model's 95% interval.
        """
        if timing and timing.control != self.control:
            raise InputError(f"timing must have the control {self.control!r}, got {timing.control!r}.")
        treated = self.summary().set_index("arm").drop(self.control)
        measures = [
            treated[[]].assign(measure="Crude rate", ratio=treated["crude_ratio"]),
            treated.assign(measure="Model's rate", ratio=treated["rate_ratio"]),
        ]
        if timing and self.unit == PATIENT_YEAR:
            by_day = timing.mean_ratios().set_index("arm")
            measures.insert(0, by_day.assign(measure=[f"Events by day {day:g}" for day in by_day["day"]]))
        table = pd.concat(measures).loc[treated.index, ["measure", "ratio", "lower", "upper"]]
        limits = treated.loc[table.index]
        return table.assign(disagree=~table["ratio"].between(limits["lower"], limits["upper"])).reset_index()

    def contrasts(self, margin: float = 1.0) -> pd.DataFrame:
        """Return the difference and ratio of the rates of every pair of arms.

        Parameters
        ----------
        margin : float
            ``prob_higher`` is the probability that the ratio exceeds this.
        """
        margin = validate.positive("margin", margin)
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
        """Return the dispersion, ratios of course types and covariates, learnt prior and powers, with 95% intervals."""
        rows: list[Any] = []
        for name, draws in self.idata["posterior"].to_dataset().drop_vars(RATES, errors="ignore").items():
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
        return rate_plots.rates(self._pooled_draws, self.control, self.unit, ax)

    def plot_differences(self, ax: Axes | None = None) -> Axes:
        """Draw the posterior density of each arm's rate less the control's."""
        return rate_plots.differences(self._pooled_draws, self.control, self.unit, ax)

    def plot_skellam(self, ax: Axes | None = None) -> Axes:
        """Draw the difference in events between a new patient and a new control patient."""
        return rate_plots.skellam(self.skellam(), self.arms, self.control, ax)

    def plot_mean_variance(self, ax: Axes | None = None) -> Axes:
        """Draw variance against mean on log scales, with the fitted and the Poisson line."""
        return rate_plots.mean_variance(self.mean_variance(), self.arms, self.control, ax)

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
        return {"control": self.control, "unit": self.unit, "over_time": self.over_time, **counts}

    def page(self) -> Page:
        return Page("aestan.safety", "rates.html", {"rates": self})

    @classmethod
    def from_format1(cls, record: Record) -> Self:
        settings, tables = dict(record.settings), record.tables
        settings["model"] = settings.pop("rate_model") | {"baseline": "constant"}
        return replace(cls.from_record(replace(record, settings=settings | {"parts": {}})), parts=tables)

    @property
    def _rate_draws(self) -> list[Floats]:
        """(draw, arm) rates: of the model, and then of any other end of a bracket."""
        posterior = self.idata["posterior"]
        return [posterior[name].to_numpy().reshape(-1, len(self.arms)) for name in RATES if name in posterior]

    @property
    def _pooled_draws(self) -> pd.DataFrame:
        return pd.DataFrame(np.concatenate(self._rate_draws), columns=self.arms)

    def _of_patients(self, name: str) -> pd.DataFrame:
        if name not in self.parts:
            raise InputError("This check needs each patient's count, but the data were totals by arm.")
        return self.parts[name].copy()
