"""The model of all events per exposure, by arm."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from aestan.data.table import Source
from aestan.data.tables.text import listed
from aestan.data.trial.counts import PATIENT_YEAR, EventCounts, read_counts
from aestan.data.trial.trial import Trial, choose_control, find_arm
from aestan.engine import Sampler, export, resolve_seed
from aestan.engine.loo import compare as rank
from aestan.errors import InputError, require_type, suggest
from aestan.files import StrPath
from aestan.safety.priors import JEFFREYS, Gamma
from aestan.safety.rates import run as rate_run
from aestan.safety.rates.calibration import likelihood_powers
from aestan.safety.rates.cells import PER, PatientCells
from aestan.safety.rates.families import FAMILIES
from aestan.safety.rates.fit import RateFit
from aestan.safety.rates.predictive import mean_variance
from aestan.safety.rates.ratios import same_days_note
from aestan.safety.timing.onsets import time_to_event

RateData = Trial | EventCounts | Source

_SAMPLER = Sampler(warmup=300, draws=2000)
# A gradient that sums series costs ten times as much.
_SERIES_SAMPLER = Sampler(warmup=150, draws=400, adapt_delta=0.8)


@dataclass(frozen=True)
class RateModel:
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
    sampler : Sampler
        By default 4 chains of 2,000 draws, or of 400 for the COM-Poisson and double Poisson.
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
    sampler: Sampler = field(default=_SAMPLER, repr=False)

    def __post_init__(self) -> None:
        require_type("sampler", self.sampler, Sampler)
        object.__setattr__(self, "family", "_".join(str(self.family).lower().replace("-", " ").split()))
        for name, known in (("family", FAMILIES), ("per", PER), ("method", ("auto", "nuts"))):
            value = getattr(self, name)
            if value is not None and value not in known:
                raise InputError(
                    f"{name} must be one of {listed(known)}, got {value!r}.{suggest(value, known)}"
                )
        if self.sampler is _SAMPLER and FAMILIES[self.family].series:
            object.__setattr__(self, "sampler", _SERIES_SAMPLER)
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
        return (
            self.family == "poisson" and self.method == "auto" and not (self.hierarchical or self.course_type)
        )

    def __str__(self) -> str:
        if self.hierarchical:
            rates = "Gamma(a, b) per average patient, with a ~ {} and b ~ {}".format(*self.hyperpriors)
        else:
            rates = str(
                self._common_prior or "half-Cauchy(0, 1) on the square root of the rate per average patient"
            )
        family = FAMILIES[self.family]
        lines = [f"Family: {family.title}", f"Prior on rates: {rates}"]
        lines += [f"Prior on the rate of {arm}: {prior}" for arm, prior in self.arm_priors.items()]
        if family.dispersion_prior:
            whose = "each" if self.dispersion_by_arm else "the shared"
            lines.append(f"Prior on {whose} dispersion: {family.dispersion_prior}")
        if self._calibrated:
            lines.append("Each arm's likelihood is raised to the power that gives it the sandwich variance")
        if self.course_type:
            lines.append("Prior on each course type's log rate ratio: Normal(0, 2.5)")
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
        counts, cells = self._prepare(data)
        control, chosen = choose_control(control, counts.arms)
        stan_data, seed = self._stan_data(cells), resolve_seed(seed)
        if self.exact:
            run = rate_run.solve(stan_data, cells, seed)
        else:
            run = rate_run.sample(stan_data, cells, self.sampler, seed)
        tables = {"observed": run.observed(), "new_patients": run.new_patients(control)}
        if not counts.totals_only:
            tables["p_values"] = run.p_values()
            tables["mean_variance"] = mean_variance(data if isinstance(data, Trial) else counts)
        if compare:
            tables["families"] = self.compare(counts, seed=seed)
        fit = RateFit(self, run.idata(), run.diagnostics, control, cells.unit, counts.notes + chosen, tables)
        if isinstance(data, Trial) and data.timed and cells.unit == PATIENT_YEAR:
            ratios = fit.ratios(time_to_event(data, control=control, seed=seed))
            return replace(fit, notes=fit.notes + same_days_note(ratios))
        return fit

    def compare(
        self, data: RateData, families: Sequence[str] = tuple(FAMILIES), *, seed: int | None = None
    ) -> pd.DataFrame:
        """Rank families by how well each predicts a patient who is left out, with all of their courses.

        Parameters
        ----------
        data : Trial, EventCounts, path or pandas.DataFrame
        families : sequence of str
            By default all four. Each is fitted with this model's other choices.
        seed : int, optional

        Returns
        -------
        pandas.DataFrame
            Best first: ``elpd_loo``, its ``difference`` from the best, their standard errors, the number of
            patients for whom the estimate is ``unreliable``, and whether the sampler's ``checks_passed``.
        """
        counts, cells = self._prepare(data)
        if isinstance(families, str) or not len(families):
            raise InputError(f"families must be a list of one or more names, got {families!r}.")
        if counts.totals_only:
            raise InputError("Totals by arm say nothing of dispersion, so families cannot be compared.")
        models = [replace(self, family=family, robust=False) for family in families]
        seed = resolve_seed(seed)
        runs = {
            each.family: rate_run.sample(each._stan_data(cells), cells, each.sampler, seed) for each in models
        }
        table = rank({family: run.loo() for family, run in runs.items()}).rename(columns={"model": "family"})
        return table.assign(checks_passed=[runs[family].diagnostics.ok for family in table["family"]])

    def export_stan(self, data: RateData, folder: StrPath) -> Path:
        """Write the program, its data and ``run.sh``. Its ``rate`` is per average patient."""
        stan_data = self._stan_data(self._prepare(data)[1])
        return export(rate_run.PROGRAM, stan_data, folder, self.sampler.arguments())

    def to_dict(self) -> dict[str, Any]:
        """Return the choices as plain data."""
        return asdict(replace(self, arm_priors=dict(self.arm_priors)))

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Self:
        """Rebuild a model from `to_dict`."""
        nested: dict[str, Any] = {
            "prior": saved["prior"] and Gamma(**saved["prior"]),
            "arm_priors": {arm: Gamma(**prior) for arm, prior in saved["arm_priors"].items()},
            "hyperpriors": tuple(Gamma(**prior) for prior in saved["hyperpriors"]),
            "sampler": Sampler(**saved["sampler"]),
        }
        return cls(**{**saved, **nested})

    @property
    def _calibrated(self) -> bool:
        return self.robust and self.family == "negative_binomial"

    @property
    def _common_prior(self) -> Gamma | None:
        return self.prior or (JEFFREYS if self.family == "poisson" else None)

    def _prepare(self, data: RateData) -> tuple[EventCounts, PatientCells]:
        if isinstance(data, Trial):
            data = data.counts()
        counts = data if isinstance(data, EventCounts) else read_counts(data)
        if counts.totals_only and self.family != "poisson":
            raise InputError(
                "Totals by arm say nothing of how patients differ. Give each patient's count, or name the "
                "family 'poisson' to assume that they do not; its intervals are too narrow if they do."
            )
        return counts, PatientCells.collapse(counts, self.per, self.course_type)

    def _stan_data(self, cells: PatientCells) -> dict[str, Any]:
        arms = list(cells.observed["arm"])
        own = {find_arm(arm, arms): prior for arm, prior in self.arm_priors.items()}
        priors = [own.get(arm, self._common_prior) for arm in arms]
        return {
            "family": FAMILIES[self.family].number,
            **cells.stan_data(),
            "dispersion_by_arm": self.dispersion_by_arm,
            "power": likelihood_powers(cells, self.dispersion_by_arm)
            if self._calibrated
            else np.ones(len(arms)),
            # The half-Cauchy is Jeffreys' prior damped by 1 / (1 + rate). Undamped, a negative binomial
            # could explain an arm with no events by a vast rate and a vaster dispersion.
            "prior_shape": np.array([(prior or JEFFREYS).shape for prior in priors], float),
            "prior_rate": np.array([(prior or JEFFREYS).rate / cells.scale for prior in priors]),
            "prior_damping": [prior is None for prior in priors],
            "pooled": [self.hierarchical and arm not in own for arm in arms],
            "hyper_shape": [prior.shape for prior in self.hyperpriors],
            "hyper_rate": [prior.rate for prior in self.hyperpriors],
            "pointwise": 0,
            "new_patients": 0,
        }
