"""A trial's whole safety analysis: tables, rates, timing, terms and groups."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import NoneType

from aestan import validate
from aestan.core import Model
from aestan.data.trial.trial import Trial, choose_control
from aestan.engine import Diagnostics, Program, Sampler, provenance, resolve_seed
from aestan.errors import InputError, require_type
from aestan.files import StrPath
from aestan.progress import progress
from aestan.safety.fit import SafetyFit, joined_draws
from aestan.safety.groups import subgroups as pooling
from aestan.safety.groups.measures import GroupMeasures
from aestan.safety.listings import tables as listings
from aestan.safety.listings.study import study_tables
from aestan.safety.rates.model import RateModel
from aestan.safety.rates.run import PROGRAM as RATE_PROGRAM
from aestan.safety.terms.comparisons import COMPARISONS
from aestan.safety.terms.model import TermModel
from aestan.safety.terms.table import TermTable
from aestan.safety.timing.competing import cumulative_incidence
from aestan.safety.timing.onsets import time_to_event


@dataclass(frozen=True)
class SafetyModel(Model):
    """Everything that ``aestan safety`` does with ADaM data.

    Attributes
    ----------
    rates : RateModel
    terms : TermModel
    by : str or sequence of str
        Columns of ADSL, kept by `aestan.read_adam`, whose values are subgroups.
    only : str or sequence of str
        Count only the events that are in all of these groups, such as "serious" and "related".
    day : float, optional
        When to compare the arms' cumulative incidence; see `cumulative_incidence`.
    pool_active, min_percent
        For the study report's tables; see `study_tables`.
    sampler : Sampler, optional
        For the subgroups.
    """

    rates: RateModel = field(default_factory=RateModel)
    terms: TermModel = field(default_factory=TermModel)
    by: str | Sequence[str] = ()
    only: str | Sequence[str] = ()
    day: float | None = None
    pool_active: bool = False
    min_percent: float = 0
    sampler: Sampler | None = None

    def __post_init__(self) -> None:
        require_type("rates", self.rates, RateModel)
        require_type("terms", self.terms, TermModel)
        require_type("sampler", self.sampler, Sampler, NoneType)
        object.__setattr__(self, "by", validate.names(self.by))
        object.__setattr__(self, "only", validate.several(self.only or ()))

    def __str__(self) -> str:
        pooled = (
            f"\n\nSubgroups of {', '.join(self.by)}\nLog ratios ~ Normal(mean, sd), with mean ~ "
            f"Normal(0, {pooling.MEAN_SCALE}) and sd ~ half-Normal(0, {pooling.SPREAD_SCALE})"
        )
        return f"Rates\n{self.rates}\n\nTerms\n{self.terms}{pooled if self.by else ''}"

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns of ADSL that `aestan.read_adam` must keep."""
        return validate.names([*self.by, *self.rates.adjust])

    def default_sampler(self) -> Sampler:
        return pooling.SAMPLER

    def fit(
        self, trial: Trial, *, control: str | None = None, compare: bool = False, seed: int | None = None
    ) -> SafetyFit:
        """Tabulate a trial, and fit the models.

        Parameters
        ----------
        trial : Trial
            From `aestan.read_adam`.
        control : str, optional
            The arm that others are set against. By default the one called placebo or control, else the first.
        compare : bool
            Also rank the families of the rate model.
        seed : int, optional

        Returns
        -------
        SafetyFit
        """
        (trial, term_table), seed = self._prepare(trial), resolve_seed(seed)
        # These come first, since they can refuse an option and cost no wait.
        study = study_tables(
            trial, control=control, pool_active=self.pool_active, min_percent=self.min_percent
        )
        curves = (
            cumulative_incidence(trial, control=control, day=self.day)
            if trial.timed or self.day is not None
            else None
        )
        rates = self.rates.fit(trial, control=control, compare=compare, seed=seed)
        control, terms, subgroups = rates.control, None, None
        verdicts, programs = {"Rates": rates.diagnostics}, [] if self.rates.exact else [RATE_PROGRAM]
        if term_table:
            terms = self.terms.fit(term_table, control=control, seed=seed)
            verdicts["Terms"] = terms.diagnostics
            programs.append(Program(COMPARISONS[terms.comparison].program))
        if self.by:
            sampler = self.sampler or self.default_sampler()
            subgroups, verdicts["Subgroups"] = pooling.by_subgroup(trial, self.by, control, sampler, seed)
            programs.append(pooling.PROGRAM)
        with progress("Tabulating"):
            return SafetyFit(
                model=self,
                idata=joined_draws(rates, terms, provenance(seed, *programs)),
                diagnostics=Diagnostics.combine(verdicts),
                rates=rates,
                terms=terms,
                timing=time_to_event(trial, control=control, seed=seed) if trial.timed else None,
                overview=listings.overview(trial),
                class_by_term=listings.class_by_term(trial),
                incidence=listings.incidence(trial, rates.summary()),
                reading={
                    name: getattr(trial, name)
                    for name in ("counted", "emergent_only", "set_aside", "window", "scope", "unmapped")
                },
                groups=GroupMeasures.of(trial, control).table,
                subgroups=subgroups,
                cumulative_incidence=curves,
                study=study,
            )

    def export_stan(
        self, trial: Trial, folder: StrPath, *, control: str | None = None, plain: bool = False
    ) -> list[Path]:
        """Export to ``rates``, and to ``terms_1`` and so on for the treated arms. Return each ``run.sh``."""
        trial, terms = self._prepare(trial)
        control = choose_control(control, trial.arms)[0]
        treated = [arm for arm in trial.arms if arm != control]
        return [self.rates.export_stan(trial, Path(folder, "rates"), plain=plain)] + [
            self.terms.export_stan(
                terms, Path(folder, f"terms_{number}"), arm=arm, control=control, plain=plain
            )
            for number, arm in enumerate(treated, start=1)
            if terms
        ]

    def _prepare(self, trial: Trial) -> tuple[Trial, TermTable | None]:
        """Apply the filters, and refuse what a later step would before anything is sampled."""
        if not isinstance(trial, Trial):
            raise InputError(
                f"trial must come from read_adam, got a {type(trial).__name__}. "
                "RateModel and TermModel take tables of counts."
            )
        spelling = {name.casefold(): name for name in trial.groups}
        for group in self.only:
            trial = trial.only(spelling.get(group.casefold(), group))
        if self.only and trial.events.empty:
            raise InputError(f"No event is in {' and '.join(self.only)}, so there is nothing to compare.")
        for name in self.by:
            trial.levels(name)
        if len(trial.arms) == 1 and self.by:
            raise InputError(f"Subgroups compare arms, but the only arm is {trial.arms[0]!r}.")
        return trial, TermTable.of(trial, self.terms.exposure) if len(trial.arms) > 1 else None
