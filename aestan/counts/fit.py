"""A fitted count regression."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from aestan.core.fit import Fit
from aestan.counts import checks, coefficients, description, effects, outputs, plots, prediction
from aestan.counts.distribution import moment_table
from aestan.counts.estimates import Estimates
from aestan.counts.hurdle import hurdle_cautions
from aestan.counts.observations import CountData, Observations
from aestan.counts.problem import Problem
from aestan.counts.program import Task, ask
from aestan.counts.residuals import Residuals
from aestan.engine import Diagnostics, Record, resolve_seed
from aestan.engine.loo import Loo

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.axes import Axes

    from aestan.counts.model import CountModel
    from aestan.report import Page


@dataclass(frozen=True, eq=False)
class CountFit(Fit):
    """The result of `CountModel.fit` or `CountModel.select`.

    Under NUTS, residuals, moments and frequencies are taken at the posterior mean of the coefficients.

    Attributes
    ----------
    model : CountModel
        The model fitted, after any selection of terms or merging of levels.
    comparisons : mapping of pandas.DataFrame
        The models tried on the way: ``selection``, ``merging`` or ``families``.
    """

    kind: ClassVar[str] = "counts"

    model: CountModel
    problem: Problem = field(repr=False)
    idata: xr.DataTree = field(repr=False)
    diagnostics: Diagnostics
    comparisons: Mapping[str, pd.DataFrame] = field(default_factory=dict, repr=False)

    @property
    def method(self) -> str:
        """``"ml"`` or ``"nuts"``."""
        return "nuts" if "posterior" in self.idata.children else "ml"

    @property
    def observations(self) -> Observations:
        """The rows fitted. Another model's ``fit`` takes them in place of a table."""
        return self.problem.observations

    @cached_property
    def estimates(self) -> Estimates:
        """The coefficients and their uncertainty, as arrays."""
        return Estimates.read(self.idata, self.problem)

    @property
    def n(self) -> int:
        """Observations fitted: the complete rows, or the sum of their weights."""
        return self.observations.n

    @property
    def log_likelihood(self) -> float:
        """The maximum, or with random intercepts the value at the posterior mean, conditional on them."""
        return self._likelihood[0]

    @property
    def df_free(self) -> float:
        """Degrees of freedom of what was estimated, effective ones for smooths and random terms."""
        df = round(self._likelihood[1], 6)
        return int(df) if df.is_integer() else df

    @property
    def df(self) -> float:
        """Degrees of freedom as gamlss counts them: zero's probability counts even where it sits at 0."""
        return self.df_free + len(self.problem.unfitted)

    @property
    def aic(self) -> float:
        """Akaike's criterion, on `df`."""
        return 2 * self.df - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        """Schwarz's criterion, on `df` and `n`."""
        return float(np.log(self.n)) * self.df - 2 * self.log_likelihood

    @property
    def notes(self) -> list[str]:
        """Sentences on the rows set aside, then `cautions`."""
        return [*self.observations.notes, *self.cautions]

    @cached_property
    def cautions(self) -> tuple[str, ...]:
        """Sentences on any boundary, separation, collinearity, unexplained zeros or overruling prior."""
        zeros = hurdle_cautions(self.problem, self.estimates.centre)
        return (*coefficients.cautions(self), *zeros, *checks.prior_cautions(self))

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """Return the coefficients on the link scale, with Wald tests or, under NUTS, posterior means and SDs.

        ``note`` names whatever is not an ordinary estimate.
        """
        return coefficients.summary(self, level)

    def terms(self) -> pd.DataFrame:
        """Return each term's degrees of freedom and, if it is unpenalised and fitted by ML, its Wald test.

        A term that is also part of an interaction is tested where its partner is 0 or at its reference level.
        """
        return coefficients.term_table(self)

    def random_effects(self, level: float = 0.95) -> pd.DataFrame:
        """Return each level's random intercept, on the link scale."""
        return coefficients.random_effects(self, level)

    def predict(
        self, data: CountData | None = None, quantity: str = "expected", level: float = 0.95
    ) -> pd.DataFrame:
        """Return the expected count, or a parameter, with its interval, for each row.

        Parameters
        ----------
        data : pandas.DataFrame, path or Reports, optional
            By default the rows fitted, under a DataFrame's own index or else by position in the input.
        quantity : {"expected", "mu", "sigma", "nu"}
            It names the first column. The expected count is not mu in a zero-adjusted family.
        """
        return prediction.predict(self, data, quantity, level)

    def ratio(
        self,
        covariate: str,
        values: Sequence[Any] | None = None,
        reference: Any = None,
        quantity: str = "expected",
        level: float = 0.95,
    ) -> pd.DataFrame:
        """Return ratios of expected counts between groups, standardised to the rows fitted.

        A group's expected count is the average over all rows, were each put in that group.

        Parameters
        ----------
        covariate : str
            A factor or a number. One that enters through ``bands()`` alone is compared by band.
        values : sequence, optional
            The values to compare; by default all, if there are few.
        reference : optional
            The denominator: by default the first of ``values``, or the reference level.
        quantity : {"expected", "mu", "sigma", "nu"}
            A parameter's ratio comes in a column of its own name, such as ``mu_ratio``.
        """
        return prediction.ratio(self, covariate, values, reference, quantity, level)

    @cached_property
    def ratios(self) -> pd.DataFrame:
        """`ratio` for each covariate of up to 12 values, or in bands. ``attrs["notes"]`` names any left out."""
        return prediction.all_ratios(self)

    def moments(self, data: CountData | None = None) -> pd.DataFrame:
        """Return each row's fitted mean, variance, skewness and excess kurtosis."""
        design, pattern, index = prediction.design_at(self, data)
        found = ask(Task.MOMENTS, self.problem.family, design, self.estimates.centre)[0]
        return moment_table(found[pattern]).set_axis(index)

    def term_effects(self, level: float = 0.95) -> pd.DataFrame:
        """Return each parameter over each of its covariates, with the others at typical values."""
        return effects.term_effects(self, level)

    def describe(self) -> pd.DataFrame:
        """Return `describe_counts` of the rows fitted, overall and by each covariate of few values."""
        return description.describe(self.observations, prediction.groupings(self))

    def dispersion_tests(self) -> pd.DataFrame:
        """Return the Pearson, Cameron-Trivedi and likelihood-ratio tests. P-values are for overdispersion."""
        return checks.dispersion_tests(self)

    def frequencies(self) -> pd.DataFrame:
        """Return the observed and expected frequency of each count."""
        return checks.frequencies(self.problem, self.estimates.centre)

    def residuals(self, seed: int | None = None) -> pd.Series[float]:
        """Return randomised quantile residuals, which are standard normal if the model is right."""
        (values,) = self._residuals.draws(self._seed(seed), 1)
        return pd.Series(values, index=self._residuals.index, name="residual")

    def residual_summary(self, repeats: int = 40, seed: int | None = None) -> pd.Series[float]:
        """Return the residuals' four moments and Filliben's coefficient, averaged over randomisations."""
        return self._residuals.summary(self._seed(seed), repeats)

    def residual_acf(self, repeats: int = 1, seed: int | None = None) -> pd.Series[float]:
        """Return the residuals' autocorrelations in the order of the rows."""
        return self._residuals.autocorrelation(self._seed(seed), repeats)

    def predictive_checks(self, seed: int | None = None) -> pd.DataFrame:
        """Compare statistics of the counts with those of posterior replicates. Needs NUTS."""
        return checks.predictive_checks(self, self._seed(seed))

    def loo(self) -> Loo:
        """Return leave-one-out cross-validation, with ``elpd``, ``se`` and ``unreliable``. Needs NUTS."""
        return self._loo

    def plot_rootogram(self, ax: Axes | None = None) -> Axes:
        """Hang the observed frequencies from the expected ones, on a square-root scale."""
        return plots.rootogram(self.frequencies(), self.model.response, ax)

    def plot_residuals(self, repeats: int = 40, seed: int | None = None) -> Any:
        """Plot the residuals' autocorrelation, density, Q-Q plot and worm plot; return the four axes."""
        return plots.residual_panels(self._residuals, self._seed(seed), repeats, self.model.weights is None)

    def plot_worm(self, repeats: int = 40, seed: int | None = None, ax: Axes | None = None) -> Axes:
        """Plot the detrended Q-Q plot, averaged over randomisations."""
        return plots.worm(self._residuals.worm(self._seed(seed), repeats), ax)

    def plot_terms(self) -> Any:
        """Plot `term_effects`, a panel for each parameter and covariate; return the axes."""
        return plots.term_panels(self.term_effects())

    def plot_ratios(self, ax: Axes | None = None) -> Axes:
        """Plot `ratios` with their intervals."""
        return plots.ratio_forest(self.ratios, ax)

    def plot_counts(self, ax: Axes | None = None) -> Axes:
        """Plot boxes of the raw counts in each group of `describe`."""
        return plots.count_boxes(self.describe(), self.model.response, ax)

    def tables(self) -> dict[str, pd.DataFrame]:
        return outputs.tables(self)

    def facts(self) -> dict[str, Any]:
        return outputs.facts(self)

    def page(self) -> Page:
        return outputs.page(self)

    def to_record(self) -> Record:
        settings, tables = self.observations.to_plain()
        settings = {"model": self.model.settings(), "rows": settings, "memory": self.problem.encoder.memory}
        settings["comparisons"] = list(self.comparisons)
        return Record(self.idata, self.diagnostics, settings, {**tables, **self.comparisons})

    @classmethod
    def from_record(cls, record: Record) -> Self:
        from aestan.counts.model import CountModel

        model = CountModel.from_settings(record.settings["model"])
        rows = Observations.from_plain(record.settings["rows"], record.tables)
        comparisons = {name: record.tables[name] for name in record.settings["comparisons"]}
        problem = model.problem(rows, record.settings["memory"])
        return cls(model, problem, record.idata, record.diagnostics, comparisons)

    @cached_property
    def _loo(self) -> Loo:
        return checks.cross_validate(self)

    @cached_property
    def _likelihood(self) -> tuple[float, float]:
        return self.estimates.likelihood_and_df(self.idata, self.problem)

    @cached_property
    def _residuals(self) -> Residuals:
        return Residuals.of(self.problem, self.estimates.centre)

    def _seed(self, seed: int | None) -> int:
        return int(self.idata.attrs["seed"]) if seed is None else resolve_seed(seed)
