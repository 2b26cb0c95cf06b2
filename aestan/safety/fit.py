"""The parts of a trial's safety analysis, as one fit."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import pandas as pd

from aestan import validate
from aestan.core import Fit, to_plain
from aestan.core.codec import Tables, annotation, fields_from_plain
from aestan.engine import Diagnostics, Record
from aestan.errors import InputError
from aestan.report import Page
from aestan.safety.groups.measures import ANY_EVENT
from aestan.safety.groups.page import group_context
from aestan.safety.groups.plots import subgroup_forest
from aestan.safety.listings.study import StudyTables
from aestan.safety.page import safety_context
from aestan.safety.rates.fit import RateFit
from aestan.safety.terms.fit import TermFit
from aestan.safety.terms.page import term_context
from aestan.safety.timing.competing import CumulativeIncidence
from aestan.safety.timing.onsets import Timing

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.axes import Axes

    from aestan.safety.model import SafetyModel

_PARTS: dict[str, type[RateFit | TermFit]] = {"rates": RateFit, "terms": TermFit}
_TIMING = tuple(each.name for each in fields(Timing) if each.name != "control")
_TERM_PREFIX = "terms_"
_UNREAD_VALUES = (
    "Some coded values are not standard terms, so fatal, severe or related events, or stopping, may be "
    "undercounted. The notes list them, for --value-map."
)


@dataclass(frozen=True, eq=False)
class SafetyFit(Fit):
    """The result of `SafetyModel.fit`.

    Attributes
    ----------
    model : SafetyModel
    idata : xarray.DataTree
        The groups of ``rates.idata``, and those of ``terms.idata`` with the prefix ``terms_``.
    diagnostics : Diagnostics
    rates : RateFit
    terms : TermFit or None
        None for a single arm.
    timing : Timing or None
        None without days of exposure and onset.
    overview, class_by_term, incidence : pandas.DataFrame
        The descriptive tables.
    reading : dict
        What was counted as an event, over what window, and the rows set aside.
    groups : pandas.DataFrame
        By ``group`` of events and ``arm``: subjects, risk difference, incidence and hazard ratio.
    subgroups : pandas.DataFrame or None
        The same for each ``subgroup`` of the model's ``by``, with the ``pooled_ratio``.
    cumulative_incidence : CumulativeIncidence or None
        The chance of each group's events by day, with death and stopping as competing risks.
    study : StudyTables or None
        The tables for a study report.
    """

    kind: ClassVar[str] = "safety"

    model: SafetyModel
    idata: xr.DataTree
    diagnostics: Diagnostics
    rates: RateFit
    terms: TermFit | None
    timing: Timing | None
    overview: pd.DataFrame
    class_by_term: pd.DataFrame
    incidence: pd.DataFrame
    reading: dict[str, Any]
    groups: pd.DataFrame | None = None
    subgroups: pd.DataFrame | None = None
    cumulative_incidence: CumulativeIncidence | None = None
    study: StudyTables | None = None

    @property
    def notes(self) -> tuple[str, ...]:
        """What was set aside or assumed."""
        return self.rates.notes

    @property
    def cautions(self) -> tuple[str, ...]:
        """What a reader must know before quoting the rates or the terms."""
        unread = (_UNREAD_VALUES,) if self.reading.get("unmapped") else ()
        return unread + self.rates.cautions + (self.terms.cautions if self.terms else ())

    def ratios(self) -> pd.DataFrame:
        """Return each arm's ratio to the control by up to three measures; see `RateFit.ratios`."""
        return self.rates.ratios(self.timing)

    def summary(self) -> pd.DataFrame:
        """Return each arm's counts, rate and rate ratio; see `RateFit.summary`."""
        return self.rates.summary()

    def plot_subgroups(self, group: str = ANY_EVENT, ax: Axes | None = None) -> Axes:
        """Draw the forest plot of one group of events: each subgroup's pooled ratio, and its own."""
        if self.groups is None or self.subgroups is None:
            raise InputError("This fit has no subgroups. Name a column of ADSL in SafetyModel(by=...).")
        validate.one_of("group", group, self.groups["group"].unique())
        overall, subgroups = (table[table["group"] == group] for table in (self.groups, self.subgroups))
        return subgroup_forest(overall, subgroups, self.rates.control, ax)

    def tables(self) -> dict[str, pd.DataFrame]:
        own = {name: value for name, value in vars(self).items() if isinstance(value, pd.DataFrame)}
        compared = {"ratios": self.ratios(), "terms": self.terms.summary()} if self.terms else {}
        timing = {name: getattr(self.timing, name) for name in _TIMING} if self.timing else {}
        if curves := self.cumulative_incidence:
            timing |= {"cumulative_incidence": curves.curves, "incidence_differences": curves.differences}
        if self.study:
            own["study_table"] = self.study.terms
        return self.rates.tables() | compared | own | timing

    def documents(self) -> dict[str, str]:
        return {"tables.rtf": self.study.rtf()} if self.study else {}

    def facts(self) -> dict[str, Any]:
        return (self.terms.facts() if self.terms else {}) | self.rates.facts() | self.reading

    def page(self) -> Page:
        context = safety_context(self.overview, self.class_by_term, self.incidence)
        context |= group_context(self.groups, self.subgroups, self.rates.control)
        if self.terms:
            context |= term_context(self.terms.ranked(), self.terms.comparison)
        return Page("aestan.safety", "safety.html", {"rates": self.rates, "terms": self.terms, **context})

    def to_record(self) -> Record:
        tables: Tables = {}
        own = _all_but_draws(self)
        del own["diagnostics"]
        own |= {name: _all_but_draws(own[name]) for name in _PARTS if own[name]}
        return Record(self.idata, self.diagnostics, to_plain(own, tables), tables)

    @classmethod
    def from_record(cls, record: Record) -> Self:
        parts: dict[str, Any] = {
            name: kind(idata=_draws_of(name, record.idata), **fields_from_plain(kind, saved, record.tables))
            for name, kind in _PARTS.items()
            if (saved := record.settings[name])
        }
        others = replace(record, settings=record.settings | dict.fromkeys(_PARTS))
        return replace(super().from_record(others), **parts)

    @classmethod
    def from_format1(cls, record: Record) -> Self:
        parts: dict[str, Any] = dict.fromkeys(_PARTS)
        tables = record.tables
        for name in _PARTS.keys() & record.settings.keys():
            saved, prefix = record.settings[name], f"{name}_"
            own = {key.removeprefix(prefix): table for key, table in tables.items() if key.startswith(prefix)}
            verdict = Diagnostics.from_dict(saved["diagnostics"])
            part = Record(_draws_of(name, record.idata), verdict, saved["settings"], own)
            parts[name] = _PARTS[name].from_format1(part)
        timed = _TIMING[0] in tables
        return cls(
            annotation(cls, "model")(**{name: part.model for name, part in parts.items() if part}),
            record.idata,
            record.diagnostics,
            **parts,
            timing=Timing(parts["rates"].control, *(tables[name] for name in _TIMING)) if timed else None,
            reading=record.settings["reading"] | {"window": "exposure" if timed else None},
            **{name: tables[name] for name in ("overview", "class_by_term", "incidence")},
        )


def joined_draws(rates: RateFit, terms: TermFit | None, attrs: dict[str, Any]) -> xr.DataTree:
    """Return the ``idata`` of a `SafetyFit`."""
    of_terms = {_TERM_PREFIX + name: node for name, node in terms.idata.children.items()} if terms else {}
    return _tree({**rates.idata.children, **of_terms}, attrs)


def _draws_of(part: str, idata: xr.DataTree) -> xr.DataTree:
    groups = {
        name.removeprefix(_TERM_PREFIX): node
        for name, node in idata.children.items()
        if name.startswith(_TERM_PREFIX) == (part == "terms")
    }
    return _tree(groups, idata.attrs)


def _tree(groups: dict[str, xr.DataTree], attrs: dict[Any, Any]) -> xr.DataTree:
    import xarray as xr

    datasets = {name: node.to_dataset() for name, node in groups.items()}
    return xr.DataTree.from_dict({"/": xr.Dataset(attrs=attrs), **datasets})


def _all_but_draws(fit: SafetyFit | RateFit | TermFit) -> dict[str, Any]:
    return {each.name: getattr(fit, each.name) for each in fields(fit) if each.name != "idata"}
