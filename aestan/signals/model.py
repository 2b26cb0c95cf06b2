"""The choices that define a signal analysis."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from types import NoneType
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from aestan.data.cohort.cohort import Cohort
from aestan.data.table import Source
from aestan.data.terms import read_controls
from aestan.engine import Sampler, export, make_idata, provenance, resolve_seed, single_threaded
from aestan.errors import InputError, require_type
from aestan.files import StrPath
from aestan.progress import progress
from aestan.signals.calls.controls import Controls
from aestan.signals.calls.rules import SignalRule
from aestan.signals.curves.curves import Curves
from aestan.signals.curves.likelihood import CurveKind, check_cohort, paper_regression, trace_curves
from aestan.signals.fit import DIMS, SignalFit
from aestan.signals.mixture import posterior
from aestan.signals.mixture.priors import IndependentPrior, MixturePrior
from aestan.validate import positive

if TYPE_CHECKING:
    import xarray as xr

Method = Literal["fast", "joint"]


@dataclass(frozen=True)
class SignalModel:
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
    """

    negative_controls: Source | Iterable[str] | None = None
    rule: SignalRule = field(default_factory=SignalRule)
    prior: MixturePrior | IndependentPrior = field(default_factory=MixturePrior)
    curve: CurveKind = "conditional"
    nuisance_precision: float = 0.01
    sampler: Sampler | None = None

    def __post_init__(self) -> None:
        require_type("rule", self.rule, SignalRule)
        require_type("prior", self.prior, MixturePrior, IndependentPrior)
        require_type("sampler", self.sampler, Sampler, NoneType)
        if self.curve not in ("conditional", "regression"):
            raise InputError(f"curve must be 'conditional' or 'regression', got {self.curve!r}.")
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
        return replace(cls(prior=MixturePrior(base_sd=10.0, tilt_sd=0.0), curve="regression"), **settings)

    def __str__(self) -> str:
        likelihood = "conditional on each stratum's total"
        if self.curve == "regression":
            likelihood = f"logistic regression, other coefficients ~ N(0, {self.nuisance_precision**-0.5:g}²)"
        return f"SignalModel\n  likelihood: {likelihood}\n  prior on log RORs: {self.prior}\n  {self.rule}"

    @property
    def control_terms(self) -> tuple[str, ...] | None:
        assert self.negative_controls is None or isinstance(self.negative_controls, tuple)
        return self.negative_controls

    @property
    def curve_settings(self) -> tuple[str, float | None]:
        return self.curve, self.nuisance_precision if self.curve == "regression" else None

    def fit(self, cohort: Cohort, seed: int | None = None, method: Method = "fast") -> SignalFit:
        """Estimate every event's log reporting odds ratio.

        Parameters
        ----------
        cohort : Cohort
            From `Reports.cohort` or `Cohort.from_counts`.
        seed : int, optional
            By default a new one, recorded in ``fit.idata.attrs``.
        method : {"fast", "joint"}
            "joint" samples every parameter of the regression model at once: slow, and meant as a check.
        """
        seed, sampler = resolve_seed(seed), self._sampler(method)
        with single_threaded():
            curves = self._curves(cohort)
            self.check_controls(cohort, curves)
            if isinstance(self.prior, IndependentPrior):
                programs = []
                drawn, diagnostics = posterior.sample_independent(
                    curves, cohort.events, self.prior, sampler, seed
                )
            elif method == "joint":
                regression = paper_regression(cohort, self.nuisance_precision)
                programs = [posterior.JOINT]
                drawn, diagnostics = posterior.sample_joint(regression, self.prior, sampler, seed)
            else:
                programs = [posterior.FAST]
                drawn, diagnostics = posterior.sample_fast(
                    curves, cohort.event_counts.sum(axis=1).to_numpy(), self.prior, sampler, seed
                )
            rhat, ess = drawn.events.rhat_and_ess
        groups = {
            "posterior": {"log_ror": drawn.events.draws, **drawn.variables},
            "sample_stats": drawn.stats | {"event_rhat": rhat, "event_ess": ess},
        }
        idata = make_idata(groups, DIMS, {"event": cohort.events}, provenance(seed, *programs))
        return SignalFit(self, cohort, curves, idata, diagnostics, method)

    def sample_prior(self, events: int = 1, seed: int | None = None) -> "xr.DataTree":
        """Draw mixtures, and ``events`` log RORs from each, with no data: the group ``prior`` of a DataTree."""
        prior, seed = self._mixture_prior("sample_prior"), resolve_seed(seed)
        if not 1 <= events <= 10_000:
            raise InputError(f"events must be from 1 to 10,000, got {events!r}.")
        variables = posterior.sample_prior(prior, events, self.sampler or Sampler(), seed)
        return make_idata({"prior": variables}, DIMS, {}, provenance(seed, posterior.FAST))

    def export_stan(self, cohort: Cohort, folder: StrPath, method: Method = "fast") -> Path:
        """Write the Stan program, its data and ``run.sh`` for plain CmdStan, and return the path of ``run.sh``."""
        prior, arguments = self._mixture_prior("export_stan"), self._sampler(method).arguments()
        if method == "joint":
            check_cohort(cohort)
            data = posterior.joint_data(prior, paper_regression(cohort, self.nuisance_precision))
            return export(posterior.JOINT, data, folder, arguments)
        projection = posterior.project(self._curves(cohort), prior)
        inits = posterior.fast_inits(prior, projection.grid.centre, np.random.default_rng(1))
        data = posterior.fast_data(prior, projection.grid, projection.weights)
        return export(posterior.FAST, data, folder, arguments, inits)

    def check_controls(self, cohort: Cohort, curves: Curves) -> None:
        """Refuse unusable controls now, rather than after sampling or when the results are first read."""
        if self.control_terms:
            Controls.find(self.control_terms, cohort, curves, self.rule)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Self:
        prior = IndependentPrior if "precision" in saved["prior"] else MixturePrior
        sampler = saved["sampler"] and Sampler(**saved["sampler"])
        parts = {"rule": SignalRule(**saved["rule"]), "prior": prior(**saved["prior"]), "sampler": sampler}
        return cls(**{**saved, **parts})

    def _curves(self, cohort: Cohort) -> Curves:
        with progress("Tracing each event's likelihood"):
            return trace_curves(cohort, self.curve, self.nuisance_precision, self.prior.limit)

    def _mixture_prior(self, purpose: str) -> MixturePrior:
        if isinstance(self.prior, IndependentPrior):
            raise InputError(
                f"{purpose} is for the mixture prior: an independent prior uses no Stan program."
            )
        return self.prior

    def _sampler(self, method: str) -> Sampler:
        if method not in ("fast", "joint"):
            raise InputError(f"method must be 'fast' or 'joint', got {method!r}.")
        if method == "joint":
            self._mixture_prior("The joint method")
            if self.curve != "regression":
                raise InputError(
                    "The joint method fits the regression model: set curve='regression', or use --paper."
                )
        return self.sampler or posterior.default_sampler(self.prior, method)
