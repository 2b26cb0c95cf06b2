"""A fitted count regression."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import pandas as pd

from aestan.core.codec import fields_from_plain, to_plain
from aestan.core.fit import Fit
from aestan.counts import description, page, plots
from aestan.counts.choose.refits import RatioModels
from aestan.counts.choose.zeros import zero_cautions
from aestan.counts.observations import CountData, Observations
from aestan.counts.results import (
    coefficients,
    covariates,
    dispersion,
    effects,
    frequencies,
    posterior_checks,
    prediction,
    ratios,
)
from aestan.counts.results.frequencies import GoodnessOfFit
from aestan.counts.results.residuals import Residuals
from aestan.counts.solve.criteria import Criteria
from aestan.counts.solve.estimates import Estimates
from aestan.counts.solve.pointwise import with_log_likelihood
from aestan.counts.solve.priors import PRIORS
from aestan.counts.solve.problem import Problem
from aestan.engine import Diagnostics, Record, resolve_seed
from aestan.engine.loo import Loo
from aestan.progress import progress

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.axes import Axes

    from aestan.counts.model import CountModel
    from aestan.report import Page

# At their posterior mean, random intercepts spread less than the counts do, so the verdict averages over draws.
_DRAWS_TO_JUDGE = 10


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
    choices : tuple of str
        Notes on what ``"auto"`` decided.
    open_parameters : tuple of str
        The parameters that are refitted with a covariate, if they lack it, before its ratio is given.
    """

    kind: ClassVar[str] = "counts"

    model: CountModel
    problem: Problem = field(repr=False)
    idata: xr.DataTree = field(repr=False)
    diagnostics: Diagnostics
    comparisons: Mapping[str, pd.DataFrame] = field(default_factory=dict, repr=False)
    choices: tuple[str, ...] = ()
    open_parameters: tuple[str, ...] = ()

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

    @cached_property
    def criteria(self) -> Criteria:
        """The source of `log_likelihood`, `df`, `aic` and `bic`."""
        return self.estimates.criteria(self.idata, self.problem)

    @property
    def n(self) -> int:
        """Observations fitted: the complete rows, or the sum of their weights."""
        return self.observations.n

    @property
    def log_likelihood(self) -> float:
        """The maximum, or with random intercepts the value at the posterior mean, conditional on them."""
        return self.criteria.log_likelihood

    @property
    def df_free(self) -> float:
        """Degrees of freedom of what was estimated, effective ones for smooths and random terms."""
        return self.criteria.df_free

    @property
    def df(self) -> float:
        """Degrees of freedom as gamlss counts them: zero's probability counts even where it sits at 0."""
        return self.criteria.df

    @property
    def aic(self) -> float:
        """Akaike's criterion, on `df`."""
        return self.criteria.aic

    @property
    def bic(self) -> float:
        """Schwarz's criterion, on `df` and `n`."""
        return self.criteria.bic

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """Sentences on the rows set aside, the formula for zeros, and any boundary, separation or collinearity."""
        unusual = coefficients.notes(self.problem, self.estimates, self.criteria)
        return (*self.observations.notes, *self.choices, *unusual, *self._ratio_models.notes(self._compared))

    @cached_property
    def cautions(self) -> tuple[str, ...]:
        """Sentences on a poor fit, unexplained zeros, overruling priors, and choices made on the data."""
        found = [*self._ratio_models.cautions(self._compared)]
        if (goodness := self.goodness_of_fit()).verdict == "poor":
            found.append(
                f"{goodness} Its intervals may be too narrow or too wide: rank the families to find a better one."
            )
        found += zero_cautions(self.problem, self.estimates.centre, self.open_parameters)
        if self.method == "nuts" and "log_likelihood" in self.idata["likelihood"]:
            found += posterior_checks.prior_cautions(self.problem, self.estimates, self.criteria)
        found += [
            f"The {len(groups):,} levels of {factor} are merged into {len(set(groups.values()))}. "
            "Intervals and tests take those groups as given."
            for factor, groups in self.model.merged.items()
        ]
        if "selection" in self.comparisons:
            found.append("The terms were chosen on these data; intervals and tests do not allow for that.")
        return tuple(found)

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """Return the coefficients on the link scale, with Wald tests or, under NUTS, posterior means and SDs.

        ``note`` names whatever is not an ordinary estimate.
        """
        return coefficients.summary(self.problem, self.estimates, self.idata, level)

    def terms(self) -> pd.DataFrame:
        """Return each term's degrees of freedom and, if it is unpenalised and fitted by ML, its Wald test.

        A term that is also part of an interaction is tested where its partner is 0 or at its reference level.
        """
        return coefficients.term_table(self.problem, self.estimates)

    def random_effects(self, level: float = 0.95) -> pd.DataFrame:
        """Return each level's random intercept, on the link scale."""
        return coefficients.random_effects(self.problem, self.estimates, level)

    def predict(
        self, data: CountData | None = None, quantity: str = "expected", level: float = 0.95
    ) -> pd.DataFrame:
        """Return the expected count, or a parameter, with its interval, for each row.

        Parameters
        ----------
        data : pandas.DataFrame, path or Reports, optional
            By default the rows fitted, under a DataFrame's own index or else by position in the input.
        quantity : {"expected", "mu", "sigma", "nu", "tau"}
            It names the first column. The expected count is not mu in a zero-adjusted family.
        """
        return prediction.predict(self.problem, self.estimates, data, quantity, level)

    def ratio(
        self,
        covariate: str,
        values: Sequence[Any] | None = None,
        reference: Any = None,
        quantity: str = "expected",
        level: float = 0.95,
    ) -> pd.DataFrame:
        """Return ratios of expected counts between groups, standardised to the rows fitted.

        A group's expected count is the average over all rows, were each put in that group. A covariate that
        mu lacks, or that the data left out of a hurdle, is first put in by a refit, as ``note`` then says.

        Parameters
        ----------
        covariate : str
            A factor or a number. One that enters through ``bands()`` alone is compared by band.
        values : sequence, optional
            The values to compare; by default all, if there are few.
        reference : optional
            The denominator: by default the first of ``values``, or the reference level.
        quantity : {"expected", "mu", "sigma", "nu", "tau"}
            A parameter's ratio comes in a column of its own name, such as ``mu_ratio``.
        """
        groups = ratios.groups_for_ratio(self.problem, covariate, values, reference, quantity)
        problem, estimates, note = self.problem, self.estimates, ""
        if quantity == prediction.EXPECTED:
            problem, estimates, note = self._ratio_models.holding(covariate)
        return ratios.ratio(problem, estimates, covariate, groups, quantity, level).assign(note=note)

    @cached_property
    def ratios(self) -> pd.DataFrame:
        """`ratio` for each covariate of up to 12 values, or in bands. One that cannot be had is blank, with a note."""
        return ratios.ratio_table(covariates.groups_to_compare(self.problem), self.ratio)

    @cached_property
    def quartile_ratios(self) -> pd.DataFrame:
        """`ratio` for each other number, at its upper quartile against its lower."""
        return ratios.ratio_table(covariates.quartiles_to_compare(self.problem), self.ratio)

    def moments(self, data: CountData | None = None) -> pd.DataFrame:
        """Return each row's fitted mean, variance, skewness and excess kurtosis."""
        return prediction.moments(self.problem, self.estimates, data)

    def term_effects(self, level: float = 0.95) -> pd.DataFrame:
        """Return each parameter over each of its covariates, with the others at typical values."""
        return effects.term_effects(self.problem, self.estimates, level)

    def describe(self) -> pd.DataFrame:
        """Return `describe_counts` of the rows fitted, overall and by each covariate of few values."""
        return description.describe(self.observations, covariates.groupings(self.problem))

    def dispersion_tests(self) -> pd.DataFrame:
        """Return the Pearson, Cameron-Trivedi and likelihood-ratio tests. P-values are for overdispersion."""
        return dispersion.dispersion_tests(self.problem, self.estimates.centre, self.df_free)

    def frequencies(self) -> pd.DataFrame:
        """Return the observed and expected frequency of each count."""
        return frequencies.frequencies(self.problem, self.estimates.centre)

    def goodness_of_fit(self) -> GoodnessOfFit:
        """Return whether the counts occur as often as expected: ``verdict``, ``misplaced`` and ``p_value``."""
        return self._goodness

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
        return posterior_checks.predictive_checks(self.problem, self.estimates, self._seed(seed))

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
        """Plot `ratios` and `quartile_ratios` with their intervals."""
        return plots.ratio_forest(ratios.joined(self.ratios, self.quartile_ratios), ax)

    def plot_counts(self, ax: Axes | None = None) -> Axes:
        """Plot boxes of the raw counts in each group of `describe`."""
        return plots.count_boxes(self.describe(), self.model.response, ax)

    def tables(self) -> dict[str, pd.DataFrame]:
        merged = [(name, *pair) for name, groups in self.model.merged.items() for pair in groups.items()]
        found = {
            "summary": self.summary(),
            "terms": self.terms(),
            "ratios": self.ratios,
            "quartile_ratios": self.quartile_ratios,
            **self.comparisons,
            "random_effects": self.random_effects(),
            "merged_levels": pd.DataFrame(merged, columns=["factor", "level", "group"]),
        }
        return {name: table for name, table in found.items() if len(table)}

    def facts(self) -> dict[str, Any]:
        model, rows, free = self.model, self.observations, replace(self.criteria, unfitted=0)
        found = {
            "family": model.family,
            "family_fitted": self.problem.family.name,
            "formulas": {name: str(formula) for name, formula in model.formulas.items()},
            "weights": model.weights,
            "reference": dict(model.reference),
            "method": self.method,
            "rows_read": rows.rows_read,
            "rows_missing": rows.rows_missing,
            "rows_used": len(rows.y),
            **self.criteria.columns(),
            **{f"{name}_free": getattr(free, name) for name in ("df", "aic", "bic")},
            "goodness_of_fit": {"verdict": self._goodness.verdict, **asdict(self._goodness)},
        }
        if sampler := model.sampler_for(self.method):
            loo = {name: getattr(self.loo(), name) for name in ("elpd", "se", "unreliable")}
            found |= {"priors": PRIORS, "sampler": asdict(sampler), "loo": loo}
        return found

    def page(self) -> Page:
        sample = self if self._sample is self.problem else replace(self, problem=self._sample)
        compared = ratios.joined(self.ratios, self.quartile_ratios)
        tried = " ".join(self.comparisons["selection"]["change"]) if "selection" in self.comparisons else ""
        dropped = [
            name
            for name in self.observations.frame.columns
            if name in tried and name not in self.model.columns
        ]
        return page.count_page(
            self.observations, self.tables(), compared, self.term_effects(), dropped, sample
        )

    def to_record(self) -> Record:
        rows, tables = self.observations.to_plain()
        settings = {name: to_plain(getattr(self, name)) for name in ("model", "choices", "open_parameters")}
        settings |= {
            "rows": rows,
            "memory": self.problem.encoder.memory,
            "comparisons": list(self.comparisons),
        }
        idata = self.idata.drop_nodes("log_likelihood", errors="ignore")
        return Record(idata, self.diagnostics, settings, {**tables, **self.comparisons})

    @classmethod
    def from_record(cls, record: Record) -> Self:
        """Format 1 has no ``open_parameters``, so its ratios stay those of the fit as it was saved."""
        settings = dict(record.settings)
        rows, memory = Observations.from_plain(settings.pop("rows"), record.tables), settings.pop("memory")
        comparisons = {name: record.tables[name] for name in settings.pop("comparisons")}
        own = fields_from_plain(cls, settings)
        problem = own["model"].specification.problem(rows, memory)
        idata = with_log_likelihood(record.idata, problem)
        return cls(
            problem=problem, idata=idata, diagnostics=record.diagnostics, comparisons=comparisons, **own
        )

    @cached_property
    def _compared(self) -> list[str]:
        return [*covariates.groups_to_compare(self.problem), *covariates.quartiles_to_compare(self.problem)]

    @cached_property
    def _ratio_models(self) -> RatioModels:
        sampler = self.model.sampler_for(self.method)
        return RatioModels(self.problem, self.estimates, self.open_parameters, sampler, self._seed(None))

    @cached_property
    def _sample(self) -> Problem:
        return frequencies.sample_to_check(self.problem, self._seed(None))

    @cached_property
    def _goodness(self) -> GoodnessOfFit:
        with progress("Checking the fit"):
            table = frequencies.frequencies(self._sample, self.estimates.some_draws(_DRAWS_TO_JUDGE))
        return frequencies.goodness_of_fit(table, len(self.problem.family.names))

    @cached_property
    def _loo(self) -> Loo:
        return posterior_checks.cross_validate(self.problem, self.estimates)

    @cached_property
    def _residuals(self) -> Residuals:
        return Residuals.of(self.problem, self.estimates.centre)

    def _seed(self, seed: int | None) -> int:
        return int(self.idata.attrs["seed"]) if seed is None else resolve_seed(seed)
