"""The choices of an efficacy analysis, and running it."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, get_args

from aestan.efficacy import checks
from aestan.efficacy.exact.arms import ArmCounts, Unit
from aestan.efficacy.exact.likelihood import Method, RatioLikelihood
from aestan.efficacy.exact.posterior import EfficacyPosterior
from aestan.efficacy.exact.prior import EfficacyPrior
from aestan.engine import Program, Sampler, export
from aestan.errors import InputError, require_type, suggest
from aestan.files import StrPath

if TYPE_CHECKING:
    from aestan.data.table import Source
    from aestan.efficacy.fit import EfficacyFit
    from aestan.efficacy.subgroups.fit import SubgroupFit

PROGRAM = Program("efficacy")
TAU_SCALE = 0.5
DESCRIPTIONS = {
    "binomial": "two binomials, with a flat prior on the pooled risk",
    "conditional": "the vaccine arm's share of cases, given their total (Pfizer's model)",
    "paper": "two binomials, with the beta density laid over two flat risks (DeWitt's posterior)",
}


@dataclass(frozen=True)
class EfficacyModel:
    """Vaccine efficacy, VE = 1 - risk ratio, in a two-arm trial.

    Parameters
    ----------
    prior : EfficacyPrior
        Pfizer's Beta(0.700102, 1) on (1 - VE) / (2 - VE) by default.
    method : {"binomial", "conditional", "paper"}, optional
        By default two binomials for subjects, and the conditional model for person-time.
        The conditional model needs no compiler.
    thresholds : sequence of float, default (0.3, 0.5)
        Efficacies whose probability of being exceeded is reported.
    sampler : Sampler
        Stan's settings, and the number of draws kept.
    """

    prior: EfficacyPrior = field(default_factory=EfficacyPrior)
    _: KW_ONLY
    method: Method | None = None
    thresholds: Sequence[float] = (0.3, 0.5)
    sampler: Sampler = field(default_factory=lambda: Sampler(draws=4000))

    def __post_init__(self) -> None:
        require_type("prior", self.prior, EfficacyPrior)
        require_type("sampler", self.sampler, Sampler)
        methods = get_args(Method)
        if self.method is not None and self.method not in methods:
            raise InputError(
                f"method must be one of {methods}, got {self.method!r}.{suggest(self.method, methods)}"
            )
        thresholds = {checks.efficacy("a threshold", ve) for ve in checks.several(self.thresholds)}
        if not thresholds:
            raise InputError("Give at least one threshold.")
        object.__setattr__(self, "thresholds", tuple(sorted(thresholds)))

    def __str__(self) -> str:
        likelihood = (
            DESCRIPTIONS[self.method]
            if self.method
            else "two binomials for subjects; conditional for person-time"
        )
        return f"Vaccine efficacy\n  model: {likelihood}\n  prior: (1 - VE) / (2 - VE) ~ {self.prior}"

    @classmethod
    def paper(cls, **options: Any) -> Self:
        """Return the model whose posterior is that of DeWitt's program."""
        return cls(method="paper", **options)

    def fit(
        self,
        cases: Sequence[float],
        subjects: Sequence[float] | None = None,
        person_time: Sequence[float] | None = None,
        *,
        seed: int | None = None,
    ) -> "EfficacyFit":
        """Fit one trial.

        Parameters
        ----------
        cases, subjects, person_time : pair of numbers
            Each as (vaccine, control). Give subjects or person-time.
        seed : int, optional
            Stan's seed. The conditional model has no randomness.

        Returns
        -------
        EfficacyFit
        """
        from aestan.efficacy.fit import EfficacyFit

        return EfficacyFit.of(self, ArmCounts.checked(cases, subjects, person_time), seed)

    def fit_subgroups(
        self,
        table: "Source",
        *,
        pooling: Literal["separate", "partial"] = "separate",
        exposure: Unit | None = None,
        tau_scale: float = TAU_SCALE,
        seed: int | None = None,
    ) -> "SubgroupFit":
        """Fit each subgroup or strain of a table.

        Parameters
        ----------
        table : path or pandas.DataFrame
            Columns `subgroup`, `cases_vaccine` and `cases_control`, with `subjects_vaccine` and
            `subjects_control` or `person_time_vaccine` and `person_time_control`. A column `split`
            names the way in which each row divides the trial, such as age; without it all rows are one split.
        pooling : {"separate", "partial"}
            Partial pooling draws the log risk ratios of each split from one normal. Separate fits
            need no compiler.
        exposure : {"subjects", "person_time"}, optional
            Which to use where the table has both. By default person-time, if the method allows.
        tau_scale : float, default 0.5
            Scale of the half-normal prior on that normal's standard deviation.
        seed : int, optional

        Returns
        -------
        SubgroupFit
        """
        from aestan.efficacy.subgroups.fit import SubgroupFit

        return SubgroupFit.of(self, table, pooling, exposure, tau_scale, seed)

    def export_stan(
        self,
        data: "dict[str, Sequence[float]] | Source",
        folder: StrPath,
        *,
        exposure: Unit | None = None,
        tau_scale: float = TAU_SCALE,
    ) -> Path:
        """Write the Stan program, its data and ``run.sh`` for plain CmdStan.

        Parameters
        ----------
        data : dict, path or pandas.DataFrame
            ``{"cases": (v, c), "subjects": (v, c)}``, or a table of subgroups to pool partially.
        folder : path
        exposure, tau_scale : optional
            For subgroups, as in `fit_subgroups`.

        Returns
        -------
        pathlib.Path
            The path of ``run.sh``.
        """
        from aestan.efficacy.subgroups import pooling
        from aestan.efficacy.subgroups.table import read_subgroups

        if isinstance(data, dict):
            if "cases" not in data or set(data) - {"cases", *get_args(Unit)}:
                raise InputError(f"data needs the keys 'cases' and 'subjects', got {list(data)}.")
            program, inputs = PROGRAM, self.stan_data(ArmCounts.checked(**data))
        else:
            members, *others = pooling.pooled_splits(read_subgroups(data, self.method, exposure)[0])
            if others:
                raise InputError("Each split is a model of its own. Export a table of one split.")
            method = self.method_for(members[0].counts)
            program, inputs = pooling.PROGRAM, pooling.stan_data(members, method, self.prior, tau_scale)
        return export(program, inputs, folder, self.sampler.arguments())

    def method_for(self, trial: ArmCounts) -> Method:
        """Return the likelihood that a trial's data get."""
        if trial.unit == "subjects":
            return self.method or "binomial"
        if self.method not in (None, "conditional"):
            raise InputError(
                f"The {self.method} model needs subjects; person-time takes the conditional model."
            )
        return "conditional"

    def posterior(self, trial: ArmCounts) -> EfficacyPosterior:
        """Return the exact posterior of a trial's log risk ratio."""
        return EfficacyPosterior(self.prior, RatioLikelihood(trial, self.method_for(trial)))

    def stan_data(self, trial: ArmCounts) -> dict[str, Any]:
        """Return the data of efficacy.stan."""
        method = self.method_for(trial)
        if method == "conditional":
            raise InputError("The conditional model is computed by quadrature, and has no Stan program.")
        counts = {"cases": trial.cases, "subjects": trial.exposure, "paper": method == "paper"}
        return counts | self.prior.stan_data()

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        """Rebuild a model from ``dataclasses.asdict``."""
        parts: dict[str, Any] = {
            "prior": EfficacyPrior(**saved["prior"]),
            "sampler": Sampler(**saved["sampler"]),
        }
        return cls(**saved | parts)
