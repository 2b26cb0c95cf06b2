"""The model of all events per exposure, by arm."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import NoneType
from typing import Any

import numpy as np
import pandas as pd

from aestan import validate
from aestan.core import Model
from aestan.data.trial.trial import choose_control, find_arm
from aestan.engine import Diagnostics, Sampler, export, resolve_seed
from aestan.engine.loo import compare as rank
from aestan.errors import InputError, require_type
from aestan.files import StrPath
from aestan.safety.priors import JEFFREYS, Gamma
from aestan.safety.rates import run as rate_run
from aestan.safety.rates import stan_data
from aestan.safety.rates.calibration import likelihood_powers
from aestan.safety.rates.cells import PatientCells
from aestan.safety.rates.families import FAMILIES
from aestan.safety.rates.fit import RateFit
from aestan.safety.rates.patients import PER, Patients
from aestan.safety.rates.predictive import mean_variance
from aestan.safety.rates.prepared import PreparedRates, RateData

_SAMPLER = Sampler(warmup=200, adapt_delta=0.85)
# A gradient that sums series costs ten times as much.
_SERIES_SAMPLER = Sampler(warmup=150, draws=400, adapt_delta=0.8)


@dataclass(frozen=True)
class RateModel(Model):
    """Rates of all adverse events, in any number of arms.

    Attributes
    ----------
    family : {"negative_binomial", "poisson", "com_poisson", "double_poisson"}
        The distribution of a patient's total. The default lets patients differ; "poisson" does not.
    per : {"patient", "course", "time"}, optional
        What rates are per. By default time if it is recorded, else courses, else patients.
    prior : Gamma, optional
        The prior on every arm's rate. By default a weak one, which printing the model shows.
    arm_priors : mapping
        Priors of single arms, which take the place of any other.
    hierarchical : bool
        Draw the arms' rates per average patient from one gamma, whose shape and rate have the priors in
        ``hyperpriors``.
    course_type : bool
        Use the type of course as a covariate.
    dispersion_by_arm : bool
        Give each arm its own dispersion.
    robust : bool
        Match the negative binomial's intervals to the spread that patients really show, in case their rates
        are not gamma. False gives the plain posterior. Other families are always plain.
    method : {"auto", "nuts"}
        "auto" solves the plain Poisson model exactly, with no compiler.
    sampler : Sampler, optional
        By default 4 chains of 1,000 draws, or of 400 for the COM-Poisson and double Poisson.
    baseline : {"auto", "constant"}
        With "auto" the negative binomial's rate may change with time, alike in every arm. That is estimated
        from onsets; without them, intervals allow for events that come early. Other families are constant.
    adjust : str or sequence of str
        Baseline covariates: columns of ADSL that `aestan.read_adam` kept.
    """

    family: str = "negative_binomial"
    per: str | None = None
    prior: Gamma | None = None
    arm_priors: Mapping[str, Gamma] = field(default_factory=dict)
    hierarchical: bool = False
    hyperpriors: tuple[Gamma, Gamma] = (Gamma(1, 1), Gamma(0.1, 1))
    course_type: bool = False
    dispersion_by_arm: bool = False
    robust: bool = True
    method: str = "auto"
    sampler: Sampler | None = None
    baseline: str = "auto"
    adjust: str | Sequence[str] = ()

    def __post_init__(self) -> None:
        require_type("sampler", self.sampler, Sampler, NoneType)
        object.__setattr__(self, "family", "_".join(str(self.family).lower().replace("-", " ").split()))
        object.__setattr__(self, "adjust", validate.names(self.adjust))
        validate.one_of("family", self.family, FAMILIES)
        validate.one_of("method", self.method, ("auto", "nuts"))
        validate.one_of("baseline", self.baseline, ("auto", "constant"))
        if self.per is not None:
            validate.one_of("per", self.per, PER)
        if self.hierarchical and self.prior:
            raise InputError("A hierarchical model learns its prior. Give arm_priors or hyperpriors instead.")
        own = [*self.arm_priors.values(), *([] if self.prior is None else [self.prior])]
        if not all(isinstance(prior, Gamma) for prior in (*own, *self.hyperpriors)):
            raise InputError(
                f"Priors must be given as aestan.safety.Gamma(shape, rate), got {own or self.hyperpriors}."
            )
        if any(prior.rate == 0 for prior in (*self.hyperpriors, *(own if self.family != "poisson" else ()))):
            raise InputError("A gamma with rate 0 is improper, and safe only as a prior on Poisson rates.")

    @property
    def exact(self) -> bool:
        """Whether the posterior is in closed form."""
        extras = self.hierarchical or self.course_type or self.adjust
        return self.family == "poisson" and self.method == "auto" and not extras

    def default_sampler(self) -> Sampler:
        return _SERIES_SAMPLER if FAMILIES[self.family].series else _SAMPLER

    def __str__(self) -> str:
        if self.hierarchical:
            rates = "Gamma(a, b) per average patient, with a ~ {} and b ~ {}".format(*self.hyperpriors)
        else:
            rates = str(
                self._common_prior or "half-Cauchy(0, 1) on the square root of the rate per average patient"
            )
        family = FAMILIES[self.family]
        over_time = "may change, alike in every arm" if self._varying else "constant"
        lines = [f"Family: {family.title}", f"Rates over time: {over_time}", f"Prior on rates: {rates}"]
        lines += [f"Prior on the rate of {arm}: {prior}" for arm, prior in self.arm_priors.items()]
        if family.dispersion_prior:
            whose = "each" if self.dispersion_by_arm else "the shared"
            lines.append(f"Prior on {whose} dispersion: {family.dispersion_prior}")
        if self.calibrated:
            lines.append("Each arm's likelihood is raised to the power that gives it the sandwich variance")
        if self.course_type:
            lines.append("Prior on each course type's log rate ratio: Normal(0, 2.5)")
        if self.adjust:
            lines.append(f"Prior on the log rate ratios of {', '.join(self.adjust)}: Normal(0, 2.5)")
        return "\n".join(lines)

    def fit(
        self, data: RateData, *, control: str | None = None, compare: bool = False, seed: int | None = None
    ) -> RateFit:
        """Estimate each arm's rate.

        Parameters
        ----------
        data : Trial, EventCounts, path or pandas.DataFrame
            From `aestan.read_adam` or `read_counts`, or a table that `read_counts` takes.
        control : str, optional
            The arm that others are set against. By default the one called placebo or control, else the first.
        compare : bool
            Also fit every family, and add the result of `compare` to the fit's tables and report.
        seed : int, optional

        Returns
        -------
        RateFit
        """
        prepared, seed = self._prepare(data), resolve_seed(seed)
        counts, patients = prepared.counts, prepared.patients
        control, chosen = choose_control(control, counts.arms)
        run = (
            rate_run.solve(patients, self._choices(patients), seed)
            if self.exact
            else self._sample(patients, seed)
        )
        early, diagnostics = None, run.diagnostics
        if prepared.over_time == "unknown":
            early = self._sample(patients.equally_exposed(), seed)
            diagnostics = Diagnostics.combine({"Per exposure": diagnostics, "Per patient": early.diagnostics})
        parts = {"observed": run.observed(), "new_patients": run.new_patients(control)}
        if not counts.totals_only:
            parts |= {"p_values": run.p_values(), "mean_variance": mean_variance(prepared.trial or counts)}
        if compare:
            parts["families"] = self.compare(prepared.trial or counts, seed=seed)
        notes = (*counts.notes, *chosen, *prepared.notes)
        return RateFit(
            self, run.idata(early), diagnostics, control, patients.unit, notes, parts, prepared.over_time
        )

    def compare(
        self, data: RateData, families: str | Sequence[str] = tuple(FAMILIES), *, seed: int | None = None
    ) -> pd.DataFrame:
        """Rank families by how well each predicts a patient who is left out, with all of their courses.

        Parameters
        ----------
        data : Trial, EventCounts, path or pandas.DataFrame
        families : str or sequence of str
            By default all four. Each is fitted with a constant rate, and this model's other choices.
        seed : int, optional

        Returns
        -------
        pandas.DataFrame
            Best first: ``elpd_loo``, its ``difference`` from the best, their standard errors, the number of
            patients for whom the estimate is ``unreliable``, and whether the sampler's ``checks_passed``.
        """
        prepared = replace(self, baseline="constant")._prepare(data)
        if not (families := validate.names(families)):
            raise InputError("families must name one or more families.")
        if prepared.counts.totals_only:
            raise InputError("Totals by arm say nothing of dispersion, so families cannot be compared.")
        models, seed = [replace(self, family=family, robust=False) for family in families], resolve_seed(seed)
        runs = {each.family: each._sample(prepared.patients, seed) for each in models}
        table = rank({family: run.loo() for family, run in runs.items()}).rename(columns={"model": "family"})
        return table.assign(checks_passed=[runs[family].diagnostics.ok for family in table["family"]])

    def export_stan(self, data: RateData, folder: StrPath, *, plain: bool = False) -> Path:
        """Write the program, its data, a guide to its output and ``run.sh``, and return the last.

        ``plain`` gives the program that reads as the model, on one row a patient.
        """
        patients = self._prepare(data).patients
        if plain and (FAMILIES[self.family].series or self.course_type):
            raise InputError("The plain program has the Poisson and negative binomial, without course types.")
        choices = self._choices(patients)
        if plain:
            program, values = stan_data.PLAIN_PROGRAM, stan_data.by_patient(patients, choices)
        else:
            program, values = (
                rate_run.PROGRAM,
                stan_data.by_cell(patients, PatientCells.collapse(patients), choices),
            )
        sampler = self.sampler or self.default_sampler()
        return export(program, values, folder, sampler.arguments(), guide=stan_data.guide(patients))

    @property
    def _varying(self) -> bool:
        return self.baseline == "auto" and self.family == "negative_binomial" and not self.course_type

    @property
    def calibrated(self) -> bool:
        """Whether intervals are matched to the spread that patients show."""
        return self.robust and self.family == "negative_binomial"

    @property
    def _common_prior(self) -> Gamma | None:
        return self.prior or (JEFFREYS if self.family == "poisson" else None)

    def _prepare(self, data: RateData) -> PreparedRates:
        prepared = PreparedRates.of(data, self.per, self.course_type, tuple(self.adjust), self._varying)
        if prepared.counts.totals_only and self.family != "poisson":
            raise InputError(
                "Totals by arm say nothing of how patients differ. Give each patient's count, or name the "
                "family 'poisson' to assume that they do not; its intervals are too narrow if they do."
            )
        return prepared

    def _sample(self, patients: Patients, seed: int) -> rate_run.RateRun:
        return rate_run.sample(
            patients, self._choices(patients), self.sampler or self.default_sampler(), seed
        )

    def _choices(self, patients: Patients) -> dict[str, Any]:
        """Return the part of Stan's data that describes the model and its priors."""
        arms = patients.arms
        own = {find_arm(arm, arms): prior for arm, prior in self.arm_priors.items()}
        priors = [own.get(arm, self._common_prior) for arm in arms]
        return {
            "family": FAMILIES[self.family].number,
            "dispersion_by_arm": self.dispersion_by_arm,
            "power": likelihood_powers(patients, self.dispersion_by_arm)
            if self.calibrated
            else np.ones(len(arms)),
            # The half-Cauchy is Jeffreys' prior damped by 1 / (1 + rate). Undamped, a negative binomial
            # could explain an arm with no events by a vast rate and a vaster dispersion.
            "prior_shape": np.array([(prior or JEFFREYS).shape for prior in priors], float),
            "prior_rate": np.array([(prior or JEFFREYS).rate / patients.scale for prior in priors]),
            "prior_damping": [prior is None for prior in priors],
            "pooled": [self.hierarchical and arm not in own for arm in arms],
            "hyper_shape": [prior.shape for prior in self.hyperpriors],
            "hyper_rate": [prior.rate for prior in self.hyperpriors],
        }
