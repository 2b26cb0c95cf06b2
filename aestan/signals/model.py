"""The choices that define a signal analysis."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import NoneType
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from aestan.core import Model
from aestan.data.cohort.cohort import Cohort
from aestan.data.kinds import KindSource, term_kinds
from aestan.data.table import Source
from aestan.data.terms import read_controls
from aestan.engine import Diagnostics, Sampler, export, make_idata, provenance, resolve_seed, single_threaded
from aestan.errors import InputError, require_type
from aestan.files import StrPath
from aestan.progress import progress
from aestan.signals.calls.controls import Controls
from aestan.signals.calls.rules import STRONG, SignalRule
from aestan.signals.companions.pairs import PairTracer
from aestan.signals.companions.risks import Exposure
from aestan.signals.curves.curves import Curves
from aestan.signals.curves.likelihood import CurveKind, check_cohort, paper_regression, trace_curves
from aestan.signals.database import DatabaseCurves
from aestan.signals.fit import SignalFit
from aestan.signals.mixture import posterior
from aestan.signals.mixture.priors import IndependentPrior, MixturePrior
from aestan.signals.mixture.starts import starting_values
from aestan.validate import one_of, positive

if TYPE_CHECKING:
    import xarray as xr

Method = Literal["fast", "joint"]

# A cohort's database lists the target first, and then any comparator.
_TARGET, _COMPARATOR = 0, 1


@dataclass(frozen=True)
class SignalModel(Model):
    """Which events are reported more often with a product: the model of Turfah, Wen and Zhao.

    Attributes
    ----------
    negative_controls : list of str, path or DataFrame, optional
        Events known not to be caused by the product; at least 10 must have data.
    rule : SignalRule
        The numbers in the definition of a signal.
    prior : MixturePrior or IndependentPrior
        The prior on the log reporting odds ratios.
    curve : {"conditional", "regression"}
        Condition on each stratum's total, or fit the paper's logistic regression.
    nuisance_precision : float
        With regression curves, the precision of the prior on the other coefficients.
    sampler : Sampler, optional
        By default, the settings that passed calibration.
    own_mixture : bool
        Fit the mixture to the target's events alone, as it always is against a comparator, on counts that are
        already aggregated, and with regression curves. Otherwise it is fitted to every product's events.
    """

    negative_controls: Source | Iterable[str] | None = None
    rule: SignalRule = field(default_factory=SignalRule)
    prior: MixturePrior | IndependentPrior = field(default_factory=MixturePrior)
    curve: CurveKind = "conditional"
    nuisance_precision: float = 0.01
    sampler: Sampler | None = None
    own_mixture: bool = False

    def __post_init__(self) -> None:
        require_type("rule", self.rule, SignalRule)
        require_type("prior", self.prior, MixturePrior, IndependentPrior)
        require_type("sampler", self.sampler, Sampler, NoneType)
        one_of("curve", self.curve, ("conditional", "regression"))
        positive("nuisance_precision", self.nuisance_precision)
        if self.negative_controls is not None:
            object.__setattr__(self, "negative_controls", tuple(read_controls(self.negative_controls)))
            if not self.negative_controls:
                raise InputError("The list of negative controls is empty.")
        elif self.rule.needs_controls:
            raise InputError("controls_exceeded and empirical_null need negative controls.")

    @classmethod
    def paper(cls, **settings: Any) -> Self:
        """Return the paper's model to the letter. Fit it to ``reports.cohort(..., paper=True)``."""
        prior = MixturePrior(base_sd=10.0, tilt_sd=0.0)
        return replace(cls(rule=STRONG, prior=prior, curve="regression", own_mixture=True), **settings)

    def __str__(self) -> str:
        likelihood = "conditional on each stratum's total"
        if self.curve == "regression":
            likelihood = f"logistic regression, other coefficients ~ N(0, {self.nuisance_precision**-0.5:g}²)"
        return f"SignalModel\n  likelihood: {likelihood}\n  prior on log RORs: {self.prior}\n  {self.rule}"

    def default_sampler(self) -> Sampler:
        return posterior.default_sampler(self.prior)

    @property
    def control_terms(self) -> tuple[str, ...] | None:
        assert self.negative_controls is None or isinstance(self.negative_controls, tuple)
        return self.negative_controls

    @property
    def curve_settings(self) -> tuple[str, float | None]:
        return self.curve, self.nuisance_precision if self.curve == "regression" else None

    def fit(
        self,
        cohort: Cohort,
        seed: int | None = None,
        method: Method = "fast",
        *,
        kinds: KindSource | None = None,
    ) -> SignalFit:
        """Estimate every event's log reporting odds ratio.

        Parameters
        ----------
        cohort : Cohort
            From `Reports.cohort` or `Cohort.from_counts`.
        seed : int, optional
            By default a new one, recorded in ``fit.idata.attrs``.
        method : {"fast", "joint"}
            "joint" samples every parameter of the regression model at once: slow, and meant as a check.
            It has no tilt.
        kinds : path, DataFrame or mapping, optional
            MedDRA's ``mdhier.asc``, or a table of ``event`` and ``kind``. By default, aestan's word rules.
        """
        seed, sampler = resolve_seed(seed), self._sampler(method)
        check_cohort(cohort)
        kind = term_kinds(cohort.events, kinds).to_numpy(str)
        with single_threaded():
            curves, whole = self._curves(cohort)
            self.check_controls(cohort, curves)
            drawn, diagnostics = self._sample(cohort, curves, whole, method, sampler, seed)
            programs = [posterior.JOINT if method == "joint" else posterior.FAST]
            idata = drawn.labelled(
                cohort.events, provenance(seed, *programs[: isinstance(self.prior, MixturePrior)])
            )
        typical = shared = None
        if whole is not None:
            events = np.arange(len(curves))
            shared = whole.pairs.shared_with(whole.products, np.full_like(events, _TARGET), events).to_numpy(
                str
            )
            typical = float(whole.typical[_TARGET]) if self._shares_mixture(cohort) else None
        return SignalFit(self, cohort, curves, idata, diagnostics, method, typical, shared, kind)

    def sample_prior(self, events: int = 1, seed: int | None = None) -> xr.DataTree:
        """Draw mixtures, and ``events`` log RORs from each, with no data: the group ``prior`` of a DataTree."""
        prior, seed = self._mixture_prior("sample_prior"), resolve_seed(seed)
        if not 1 <= events <= 10_000:
            raise InputError(f"events must be from 1 to 10,000, got {events!r}.")
        variables = posterior.sample_prior(prior, events, self.sampler or Sampler(), seed)
        return make_idata({"prior": variables}, posterior.DIMS, {}, provenance(seed, posterior.FAST))

    def export_stan(self, cohort: Cohort, folder: StrPath, method: Method = "fast") -> Path:
        """Write the Stan program, its data and ``run.sh`` for plain CmdStan, and return the path of ``run.sh``."""
        prior, arguments = self._mixture_prior("export_stan"), self._sampler(method).arguments()
        check_cohort(cohort)
        if method == "joint":
            data = posterior.joint_data(prior, paper_regression(cohort, self.nuisance_precision))
            return export(posterior.JOINT, data, folder, arguments)
        curves, whole = self._curves(cohort)
        if whole is not None and self._shares_mixture(cohort):
            evidence = whole.evidence(prior)
        else:
            evidence = posterior.weigh(curves, prior, cohort.event_totals)[1]
        (inits,) = starting_values(prior, evidence, 1, np.random.default_rng(1))
        return export(posterior.FAST, evidence.stan_data() | prior.stan_data(), folder, arguments, inits)

    def check_controls(self, cohort: Cohort, curves: Curves) -> None:
        """Refuse unusable controls now, rather than after sampling or when the results are first read."""
        if self.control_terms:
            Controls.find(self.control_terms, cohort, curves, self.rule)

    def _shares_mixture(self, cohort: Cohort) -> bool:
        plain = self.own_mixture or self.curve == "regression" or cohort.settings["comparator"]
        return cohort.database is not None and not plain

    def _curves(self, cohort: Cohort) -> tuple[Curves, DatabaseCurves | None]:
        """Return the target's curves and, where the other products play a part, those of the whole database."""
        whole = given = None
        if (database := cohort.database) is not None:
            exposure = Exposure.of(database)
            companions = cohort.settings["companions"] and bool(exposure.products_a_report.max() > 1)
            if companions and self.curve == "regression":
                raise InputError(
                    "Regression curves cannot allow for the other products in a report. Make the cohort with "
                    "companions=False, or with paper=True."
                )
            if companions or self._shares_mixture(cohort):
                comparator = _COMPARATOR if cohort.settings["comparator"] else None
                whole = DatabaseCurves.of(database, PairTracer(exposure, companions, _TARGET, comparator))
                given = whole.pairs.curves[whole.pairs.product == _TARGET]
        with progress("Tracing each event's likelihood"):
            return trace_curves(cohort, self.curve, self.nuisance_precision, self.prior.limit, given), whole

    def _sample(
        self,
        cohort: Cohort,
        curves: Curves,
        whole: DatabaseCurves | None,
        method: Method,
        sampler: Sampler,
        seed: int,
    ) -> tuple[posterior.EventDraws, Diagnostics]:
        if isinstance(self.prior, IndependentPrior):
            return posterior.sample_independent(curves, cohort.events, self.prior, sampler, seed)
        if method == "joint":
            return posterior.sample_joint(
                paper_regression(cohort, self.nuisance_precision), self.prior, sampler, seed
            )
        if whole is None or not self._shares_mixture(cohort):
            return posterior.sample_fast(curves, cohort.event_totals, self.prior, sampler, seed)
        fitted = whole.fit_prior(self.prior, sampler, seed)
        return whole.draw(fitted, _TARGET, curves, sampler, seed), fitted.diagnostics

    def _mixture_prior(self, purpose: str) -> MixturePrior:
        if isinstance(self.prior, IndependentPrior):
            raise InputError(
                f"{purpose} is for the mixture prior: an independent prior uses no Stan program."
            )
        return self.prior

    def _sampler(self, method: str) -> Sampler:
        if one_of("method", method, ("fast", "joint")) == "joint":
            self._mixture_prior("The joint method")
            if self.curve != "regression":
                raise InputError(
                    "The joint method fits the regression model: set curve='regression', or use --paper."
                )
        return self.sampler or posterior.default_sampler(self.prior, method)
