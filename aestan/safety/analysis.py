"""A trial's whole safety analysis: tables, rates, timing and terms."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import pandas as pd

from aestan.core.fit import Fit
from aestan.data.trial.terms import KEYS, TermCounts
from aestan.data.trial.trial import Trial, choose_control
from aestan.engine import Diagnostics, Record, provenance, resolve_seed
from aestan.errors import InputError
from aestan.files import StrPath
from aestan.report import Page, format_number
from aestan.safety.listings import tables as listings
from aestan.safety.rates.fit import RateFit
from aestan.safety.rates.model import RateModel
from aestan.safety.rates.ratios import disagreement
from aestan.safety.rates.run import PROGRAM as RATE_PROGRAM
from aestan.safety.terms.fit import TermFit
from aestan.safety.terms.model import PROGRAM as TERM_PROGRAM
from aestan.safety.terms.model import TermModel
from aestan.safety.timing.onsets import Timing, time_to_event
from aestan.safety.verdicts import combine

if TYPE_CHECKING:
    import xarray as xr

_LISTINGS = ("overview", "class_by_term", "incidence")
_TIMING = tuple(each.name for each in fields(Timing) if each.name != "control")
_TERM_GROUPS = "terms_"


@dataclass(frozen=True)
class SafetyModel:
    """Everything that ``aestan safety`` does with ADaM data.

    Attributes
    ----------
    rates : RateModel
    terms : TermModel
    """

    rates: RateModel = field(default_factory=RateModel)
    terms: TermModel = field(default_factory=TermModel)

    def __str__(self) -> str:
        return f"Rates\n{self.rates}\n\nTerms\n{self.terms}"

    def fit(
        self, trial: Trial, *, control: str | None = None, compare: bool = False, seed: int | None = None
    ) -> SafetyFit:
        """Tabulate a trial, and fit both models.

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
        seed, counts = resolve_seed(seed), self._term_counts(trial)
        rates = self.rates.fit(trial, control=control, compare=compare, seed=seed)
        terms = self.terms.fit(counts, control=rates.control, seed=seed) if counts else None
        return SafetyFit(
            rates,
            terms,
            time_to_event(trial, control=rates.control, seed=seed) if trial.timed else None,
            listings.overview(trial),
            listings.class_by_term(trial),
            listings.incidence(trial, rates.summary()),
            {"counted": trial.counted, "emergent_only": trial.emergent_only, "set_aside": trial.set_aside},
            provenance(
                seed, *([] if self.rates.exact else [RATE_PROGRAM]), *([TERM_PROGRAM] if terms else [])
            ),
        )

    def export_stan(self, trial: Trial, folder: StrPath, *, control: str | None = None) -> list[Path]:
        """Export to ``rates``, and to ``terms_1`` and so on for the treated arms. Return each ``run.sh``."""
        counts, control = self._term_counts(trial), choose_control(control, trial.arms)[0]
        treated = [arm for arm in trial.arms if arm != control]
        return [self.rates.export_stan(trial, Path(folder, "rates"))] + [
            self.terms.export_stan(counts, Path(folder, f"terms_{number}"), arm=arm, control=control)
            for number, arm in enumerate(treated, start=1)
            if counts
        ]

    def _term_counts(self, trial: Trial) -> TermCounts | None:
        """Refuse what the term model would, before the rates are sampled. One arm has no comparison."""
        if not isinstance(trial, Trial):
            raise InputError(
                f"trial must come from read_adam, got a {type(trial).__name__}. "
                "RateModel and TermModel take tables of counts."
            )
        return self.terms.check(trial) if len(trial.arms) > 1 else None


@dataclass(frozen=True, eq=False, repr=False)
class SafetyFit(Fit):
    """The parts of a trial's safety analysis.

    Attributes
    ----------
    rates : RateFit
    terms : TermFit or None
        None for a single arm.
    timing : Timing or None
        None without days of exposure and onset.
    overview, class_by_term, incidence : pandas.DataFrame
        The descriptive tables.
    reading : dict
        What was counted as an event, and the rows set aside.
    idata : xarray.DataTree
        The groups of ``rates.idata``, and those of ``terms.idata`` with the prefix ``terms_``.
    """

    kind: ClassVar[str] = "safety"

    rates: RateFit
    terms: TermFit | None
    timing: Timing | None
    overview: pd.DataFrame
    class_by_term: pd.DataFrame
    incidence: pd.DataFrame
    reading: dict[str, Any]
    provenance: dict[str, Any]
    idata: xr.DataTree = field(init=False)
    diagnostics: Diagnostics = field(init=False)

    def __post_init__(self) -> None:
        groups = {name: node.to_dataset() for name, node in self.rates.idata.children.items()}
        verdicts = {"Rates": self.rates.diagnostics}
        if self.terms:
            groups |= {
                _TERM_GROUPS + name: node.to_dataset() for name, node in self.terms.idata.children.items()
            }
            verdicts["Terms"] = self.terms.diagnostics
        object.__setattr__(self, "idata", _tree(groups, self.provenance))
        object.__setattr__(self, "diagnostics", combine(verdicts))

    @property
    def notes(self) -> tuple[str, ...]:
        """What was set aside or assumed."""
        return self.rates.notes

    @property
    def cautions(self) -> list[str]:
        """What a reader must know before quoting the rates or the terms."""
        of_terms = self.terms.cautions if self.terms else []
        return [*disagreement(self.ratios()), *self.rates.model_cautions, *of_terms]

    def ratios(self) -> pd.DataFrame:
        """Return each arm's ratio to the control by up to three measures; see `RateFit.ratios`."""
        return self.rates.ratios(self.timing)

    def summary(self) -> pd.DataFrame:
        """Return each arm's counts, rate and rate ratio; see `RateFit.summary`."""
        return self.rates.summary()

    def tables(self) -> dict[str, pd.DataFrame]:
        compared = {"ratios": self.ratios(), "terms": self.terms.summary()} if self.terms else {}
        return self.rates.tables() | compared | self._own_tables()

    def facts(self) -> dict[str, Any]:
        of_terms = self.terms.facts() if self.terms else {}
        return of_terms | self.rates.facts() | self.reading | {"cautions": self.cautions}

    def page(self) -> Page:
        by_term, ratios = listings.side_by_side(self.class_by_term, KEYS), self.ratios()
        context = {
            "fit": self,
            "rates": self.rates,
            "terms": self.terms,
            "overview": listings.side_by_side(self.overview, ["category"]),
            "class_by_term": by_term.assign(whole_class=by_term["Term"] == listings.ANY_TERM),
            "incidence": self.incidence.assign(
                out_of=self.incidence["denominator"].map(_trimmed),
                crude=self.incidence["count"] / self.incidence["denominator"],
            ),
            "ratios": ratios,
            "rate_cautions": [*disagreement(ratios), *self.rates.model_cautions],
            "headers": {name: name for name in by_term},
        }
        return Page("aestan.safety", "safety.html", context)

    def to_record(self) -> Record:
        parts = {name: fit.to_record() for name, fit in (("rates", self.rates), ("terms", self.terms)) if fit}
        settings: dict[str, Any] = {"reading": self.reading}
        tables = self._own_tables()
        for name, part in parts.items():
            settings[name] = {"settings": part.settings, "diagnostics": part.diagnostics.to_dict()}
            tables |= {f"{name}_{key}": table for key, table in part.tables.items()}
        return Record(self.idata, self.diagnostics, settings, tables)

    @classmethod
    def from_record(cls, record: Record) -> Self:
        tables, attrs = record.tables, {str(name): value for name, value in record.idata.attrs.items()}

        def part(name: str) -> Record:
            groups = {
                group.removeprefix(_TERM_GROUPS): node.to_dataset()
                for group, node in record.idata.children.items()
                if group.startswith(_TERM_GROUPS) == (name == "terms")
            }
            saved = record.settings[name]
            own = {
                key.removeprefix(f"{name}_"): table
                for key, table in tables.items()
                if key.startswith(f"{name}_")
            }
            return Record(
                _tree(groups, attrs), Diagnostics.from_dict(saved["diagnostics"]), saved["settings"], own
            )

        rates = RateFit.from_record(part("rates"))
        return cls(
            rates,
            TermFit.from_record(part("terms")) if "terms" in record.settings else None,
            Timing(rates.control, *(tables[name] for name in _TIMING)) if _TIMING[0] in tables else None,
            tables["overview"],
            tables["class_by_term"],
            tables["incidence"],
            record.settings["reading"],
            attrs,
        )

    def _own_tables(self) -> dict[str, pd.DataFrame]:
        timing = {name: getattr(self.timing, name) for name in _TIMING} if self.timing else {}
        return {name: getattr(self, name) for name in _LISTINGS} | timing


def _trimmed(number: float) -> str:
    return format_number(int(number) if number.is_integer() else number)


def _tree(groups: dict[str, xr.Dataset], attrs: dict[str, Any]) -> xr.DataTree:
    import xarray as xr

    return xr.DataTree.from_dict({"/": xr.Dataset(attrs=attrs), **groups})
