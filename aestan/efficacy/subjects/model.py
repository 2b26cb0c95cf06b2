"""The choices of an efficacy analysis of subjects' times, and running it."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path

from aestan import validate
from aestan.data.table import Source
from aestan.data.tables.text import header_key
from aestan.data.trial.adtte import read_adtte
from aestan.efficacy.export import export_program
from aestan.efficacy.settings import EfficacySettings
from aestan.efficacy.subjects import analyses, program, tables
from aestan.efficacy.subjects.cautions import cautions
from aestan.efficacy.subjects.covariates import describes_cases, lacking, read_covariates, read_strata
from aestan.efficacy.subjects.fit import TimeToCaseFit
from aestan.efficacy.subjects.groups import Grouping
from aestan.efficacy.subjects.waning import TimeBasis
from aestan.engine import Diagnostics, Sampler, make_idata, provenance, resolve_seed
from aestan.errors import InputError
from aestan.files import StrPath
from aestan.progress import progress
from aestan.wording import joined

_OUTCOMES = ("AVAL", "CNSR", "ADT")
_DIMENSIONS = {"log_covariate_ratio": ["term"], "ve_on_day": ["day"], "ve_of_group": ["group"]}


@dataclass(frozen=True)
class TimeToCaseModel(EfficacySettings):
    """Vaccine efficacy, VE = 1 - hazard ratio, from each subject's time to a case.

    Parameters
    ----------
    prior, thresholds, level, sampler
        As in `EfficacyModel`.
    param : str, optional
        The ``PARAMCD`` to analyse, if there are several.
    arm : str, optional
        The column of arms. By default the planned one, ``TRTP``, or the first of its relatives.
    control : str, optional
        The control arm. By default the one named Placebo, Control, Saline or Unvaccinated.
    vaccine : str or sequence of str, optional
        The vaccine arm, if there are more than two arms. Several are pooled.
    population : str, optional
        A flag, such as ``PPROTFL``, that marks the subjects to analyse.
    strata : str or sequence of str
        Columns whose combinations each have their own baseline hazard.
    adjust : str or sequence of str
        Columns of covariates. Subjects who lack one are left out, and counted.
    from_day : float, default 0
        The first day on which cases count. Subjects who became a case or left before it are left out, and counted.
    waning : bool
        Also estimate efficacy as a smooth function of time.
    by : str, optional
        Also estimate efficacy by this column: for subgroups or, if only cases have a value, for kinds of case.
    trust_cnsr : bool
        Accept a ``CNSR`` that seems to be coded the other way round.
    """

    _: KW_ONLY
    sampler: Sampler = field(default_factory=lambda: Sampler(warmup=300, draws=2500))
    param: str | None = None
    arm: str | None = None
    control: str | None = None
    vaccine: str | Sequence[str] = ()
    population: str | None = None
    strata: str | Sequence[str] = ()
    adjust: str | Sequence[str] = ()
    from_day: float = 0.0
    waning: bool = False
    by: str | None = None
    trust_cnsr: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        cleaned = {
            "vaccine": () if self.vaccine is None else tuple(map(str, validate.several(self.vaccine))),
            "strata": validate.names(self.strata),
            "adjust": validate.names(self.adjust),
            "from_day": validate.number("from_day", self.from_day, 0, closed=True),
        }
        for name, value in cleaned.items():
            object.__setattr__(self, name, value)
        keys = [header_key(column) for column in (*self.strata, *self.adjust)]
        for column in (*self.strata, *self.adjust):
            if header_key(column) in map(header_key, _OUTCOMES):
                raise InputError(f"{column} is the outcome, so it can be neither a stratum nor a covariate.")
            if keys.count(header_key(column)) > 1:
                raise InputError(f"{column} is named twice among the strata and the covariates.")

    def __str__(self) -> str:
        model = ["Cox's partial likelihood"]
        model += [f"stratified by {joined(self.strata)}"] if self.strata else []
        model += [f"adjusted for {joined(self.adjust)}"] if self.adjust else []
        model += [f"from day {self.from_day:g}"] if self.from_day else []
        return (
            f"Vaccine efficacy, 1 - hazard ratio\n  model: {', '.join(model)}\n"
            f"  prior: (1 - VE) / (2 - VE) ~ {self.prior}"
        )

    def fit(self, data: Source, *, seed: int | None = None) -> TimeToCaseFit:
        """Fit one endpoint.

        Parameters
        ----------
        data : path or pandas.DataFrame
            ADTTE: ``AVAL``, ``CNSR`` (0 for a case) and an arm, as XPT, SAS7BDAT, Dataset-JSON or any table.
        seed : int, optional

        Returns
        -------
        TimeToCaseFit
        """
        seed = resolve_seed(seed)
        with progress("Reading the subjects"):
            subjects, notes = self._subjects(data)
            people, sets = subjects.follow_up, subjects.person_time()
        if not (compared := sets.curves()[0].cases):
            raise InputError(
                "No case had a subject of the other arm at risk in its stratum, so nothing can be compared."
            )
        # These can refuse the data, so they come before any sampling.
        grouping = Grouping.read(people, self.by) if self.by else None
        basis = TimeBasis.through(self.from_day, people.days, people.case) if self.waning else None

        checks: dict[str, Diagnostics] = {}
        coords: dict[str, object] = {"term": subjects.covariates.terms}
        primary, draws, checks["efficacy"] = analyses.primary(sets, subjects.covariates, self, seed)
        waning = by = None
        if basis:
            waning, more, checks["waning"] = analyses.over_time(subjects, basis, self, seed)
            draws, coords = draws | more, coords | {"day": basis.days}
        if grouping:
            by, more, checks["groups"] = analyses.by_group(subjects, grouping, self, seed)
            draws, coords, notes = draws | more, coords | {"group": grouping.names}, (*notes, grouping.note)
        return TimeToCaseFit(
            model=self,
            endpoint=people.endpoint,
            period=people.period(),
            arms=tables.arms(people, self.from_day),
            set_aside=people.set_aside,
            cumulative_incidence=tables.incidence(people, self.from_day, self.level),
            primary=primary,
            waning=waning,
            by=by,
            notes=notes,
            cautions=tuple(cautions(people, compared, len(subjects.covariates.terms), by)),
            idata=make_idata(draws, _DIMENSIONS, coords, provenance(seed, program.PROGRAM)),
            diagnostics=Diagnostics.combine(checks),
        )

    def export_stan(self, data: Source, folder: StrPath, *, plain: bool = False) -> Path:
        """Write the primary analysis's Stan program, its data and ``run.sh``, and return the path of that.

        With ``plain``, the program is the one in ``stan/reference``, and its data have a row for each subject.
        """
        subjects, _ = self._subjects(data, exact=plain)
        people, covariates = subjects.follow_up, subjects.covariates
        if plain:
            inputs = program.plain_data(people, subjects.stratum, covariates, self.prior)
        else:
            inputs = program.stan_data(subjects.person_time(), self.prior)
        return export_program(
            program.PROGRAM, inputs, folder, self.sampler, plain, program.guide(people.arms, covariates)
        )

    def _subjects(self, data: Source, exact: bool = False) -> tuple[analyses.Analysed, tuple[str, ...]]:
        people = read_adtte(
            data,
            param=self.param,
            arm=self.arm,
            control=self.control,
            vaccine=self.vaccine,
            population=self.population,
            columns=[*self.strata, *self.adjust, *filter(None, [self.by])],
            trust_cnsr=self.trust_cnsr,
        )
        for column in (*self.strata, *self.adjust):
            if describes_cases(people.table, column, people.case):
                raise InputError(
                    f"The values of {column} come with being a case, so it can be neither a stratum nor a "
                    "covariate. Give it to --by for the efficacy against each kind of case."
                )
        early = people.days < self.from_day
        people = people.without(early, f"whose follow-up ended before day {self.from_day:g}")
        for column in self.adjust:
            people = people.without(lacking(people.table, column), f"with no {column}", for_a_blank=True)
        if not people.case.any():
            after = "".join(f" {each}" for each in people.set_aside)
            raise InputError(f"{people.table.name} has no case (CNSR = 0) to analyse.{after}")
        stratum, of_strata = read_strata(people.table, self.strata)
        covariates = read_covariates(people.table, self.adjust, people.vaccinated, exact)
        notes = (*people.notes, *map(str, people.set_aside), *of_strata, *covariates.notes)
        return analyses.Analysed(people, stratum, covariates), notes
