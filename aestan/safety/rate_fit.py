"""Rates by arm, their contrasts, and the checks of the model."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from aestan.data.text import listed
from aestan.engine import Diagnostics, Record
from aestan.errors import InputError
from aestan.fit import Fit
from aestan.report import Page, format_number
from aestan.safety import rate_plots
from aestan.safety.posterior import QUANTILES, GammaRates, SampledRates
from aestan.safety.predictive import log_log_line, pairs_of

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.axes import Axes

    from aestan.safety.rate_model import RateModel

_MISFIT = 0.005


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
        return list(self.parts["observed"]["arm"])

    @cached_property
    def posterior(self) -> GammaRates | SampledRates:
        observed = self.parts["observed"]
        if "gamma_shape" in observed:
            return GammaRates(observed["gamma_shape"].to_numpy(), observed["gamma_rate"].to_numpy())
        return SampledRates(self.idata["posterior"]["rate"].to_numpy().reshape(-1, len(observed)))

    @property
    def cautions(self) -> list[str]:
        """What a reader must know before quoting the rates."""
        cautions = []
        if self.model.family == "poisson":
            cautions.append(
                "The Poisson model gives all patients of an arm one rate. "
                "If a few patients have many events, its intervals are too narrow."
            )
        if "p_values" in self.parts and len(misfits := self.p_values().query("misfit")):
            crude = ", ".join(
                f"{row.arm} {format_number(row.crude_rate)}" for row in self.summary().itertuples()
            )
            cautions.append(
                f"The model fits poorly in {listed(misfits['arm'].unique())}: see the Bayesian p-values. "
                f"Read its rates beside the crude ones ({crude})."
            )
        return cautions

    def summary(self) -> pd.DataFrame:
        """Return each arm's counts, rate, and ratio to the control: medians, with 95% intervals."""
        control, rates = self.arms.index(self.control), self.posterior
        rows = [
            (*rates.interval(arm), rates.mean(arm), 1.0, 1.0, 1.0, np.nan)
            if arm == control
            else (
                *(*rates.interval(arm), rates.mean(arm)),
                *(*rates.ratio(arm, control), rates.prob_ratio_above(arm, control, 1)),
            )
            for arm in range(len(self.arms))
        ]
        columns = [
            "rate",
            "rate_lower",
            "rate_upper",
            "rate_mean",
            "rate_ratio",
            "lower",
            "upper",
            "prob_higher",
        ]
        counts = self.parts["observed"][["arm", "subjects", "with_event", "events", "exposure"]]
        counts = counts.assign(unit=self.unit, crude_rate=counts["events"] / counts["exposure"])
        return pd.concat([counts, pd.DataFrame(rows, columns=columns)], axis=1)

    def contrasts(self, margin: float = 1.0) -> pd.DataFrame:
        """Return the difference and ratio of the rates of every pair of arms.

        Parameters
        ----------
        margin : float
            ``prob_higher`` is the probability that the ratio exceeds this.
        """
        if not 0 < margin < np.inf:
            raise InputError(f"margin must be a positive rate ratio, got {margin!r}.")
        rates = self.posterior
        rows = [
            (
                *(
                    self.arms[arm],
                    self.arms[versus],
                    *rates.difference(arm, versus),
                    *rates.ratio(arm, versus),
                ),
                rates.prob_ratio_above(arm, versus, margin),
            )
            for arm, versus in pairs_of(self.arms, self.control)
        ]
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
        return Page("aestan.safety", "rates.html", {"rates": self})

    def to_record(self) -> Record:
        return Record(self.idata, self.diagnostics, self._settings(), self.parts)

    @classmethod
    def from_record(cls, record: Record) -> Self:
        from aestan.safety.rate_model import RateModel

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
