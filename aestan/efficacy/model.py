"""The choices of an efficacy analysis, and running it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self, get_args

from aestan import validate
from aestan.data.table import Source
from aestan.efficacy import joint
from aestan.efficacy.exact.arms import ArmCounts, Unit
from aestan.efficacy.exact.likelihood import DESCRIPTIONS, Method, RatioLikelihood
from aestan.efficacy.exact.posterior import EfficacyPosterior
from aestan.efficacy.export import export_program
from aestan.efficacy.fit import EfficacyFit
from aestan.efficacy.settings import EfficacySettings
from aestan.efficacy.subgroups import pooling as partial_pooling
from aestan.efficacy.subgroups.fit import SubgroupFit, cautions_of
from aestan.efficacy.subgroups.pooling import TAU_SCALE
from aestan.efficacy.subgroups.table import read_subgroups
from aestan.engine import Diagnostics, make_idata, provenance, resolve_seed
from aestan.errors import InputError
from aestan.files import StrPath


@dataclass(frozen=True)
class EfficacyModel(EfficacySettings):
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
    level : float, default 0.95
        The probability in every interval.
    sampler : Sampler
        Stan's settings, and the number of draws kept.
    """

    method: Method | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.method is not None:
            validate.one_of("method", self.method, get_args(Method))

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
    ) -> EfficacyFit:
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
        trial = ArmCounts.checked(cases, subjects, person_time)
        method, posterior, sampler = self.method_for(trial), self.posterior(trial), self.sampler_for_level
        if method == "conditional":
            return EfficacyFit(self, trial, *joint.lattice(trial, posterior, sampler))
        return EfficacyFit(self, trial, *joint.sampled(trial, posterior, method == "paper", sampler, seed))

    def fit_subgroups(
        self,
        table: Source,
        *,
        pooling: Literal["separate", "partial"] = "separate",
        exposure: Unit | None = None,
        tau_scale: float = TAU_SCALE,
        seed: int | None = None,
    ) -> SubgroupFit:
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
        pooled = validate.one_of("pooling", pooling, ("separate", "partial")) == "partial"
        rows, notes = read_subgroups(table, self.method, exposure)
        method = self.method_for(rows[0].counts)
        idata, diagnostics = make_idata({}, {}, {}, provenance()), Diagnostics("exact quadrature")
        if pooled:
            idata, diagnostics = partial_pooling.pool(
                rows, method, self.prior, tau_scale, self.sampler_for_level, resolve_seed(seed)
            )
        scale = tau_scale if pooled else None
        return SubgroupFit(self, rows, scale, notes, cautions_of(rows, pooled), idata, diagnostics)

    def export_stan(
        self,
        data: dict[str, Sequence[float]] | Source,
        folder: StrPath,
        *,
        exposure: Unit | None = None,
        tau_scale: float = TAU_SCALE,
        plain: bool = False,
    ) -> Path:
        """Write the Stan program, its data and ``run.sh`` for plain CmdStan.

        Parameters
        ----------
        data : dict, path or pandas.DataFrame
            ``{"cases": (v, c), "subjects": (v, c)}``, or a table of subgroups to pool partially.
        folder : path
        exposure, tau_scale : optional
            For subgroups, as in `fit_subgroups`.
        plain : bool
            Write the program with no tuning, from ``stan/reference``, and a guide to its output.

        Returns
        -------
        pathlib.Path
            The path of ``run.sh``.
        """
        if isinstance(data, dict):
            if "cases" not in data or set(data) - {"cases", *get_args(Unit)}:
                raise InputError(f"data needs the keys 'cases' and 'subjects', got {list(data)}.")
            trial = ArmCounts.checked(**data)
            if self.method_for(trial) == "conditional":
                raise InputError("The conditional model is computed by quadrature, and has no Stan program.")
            inputs = joint.stan_data(trial, self.prior, self.method == "paper")
            return export_program(joint.PROGRAM, inputs, folder, self.sampler, plain, joint.GUIDE)
        rows, *others = partial_pooling.pooled_splits(read_subgroups(data, self.method, exposure)[0])
        if others:
            raise InputError("Each split is a model of its own. Export a table of one split.")
        inputs = partial_pooling.stan_data(rows, self.method_for(rows[0].counts), self.prior, tau_scale)
        guide = partial_pooling.guide(rows)
        return export_program(partial_pooling.PROGRAM, inputs, folder, self.sampler, plain, guide)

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
