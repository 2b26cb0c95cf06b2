"""The fitted signal model."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from aestan.core.fit import Fit
from aestan.data.cohort.cohort import Cohort
from aestan.data.table import Source
from aestan.data.terms import read_groups, term_positions
from aestan.engine import Diagnostics, Record
from aestan.errors import InputError, suggest
from aestan.report import Page
from aestan.signals import plots
from aestan.signals.calls.calls import Calls
from aestan.signals.calls.enrichment import enrichment_table
from aestan.signals.calls.rules import SignalRule
from aestan.signals.comparison import compare_fits
from aestan.signals.curves.curves import Curves
from aestan.signals.curves.likelihood import outlier_warnings
from aestan.signals.mixture import clusters
from aestan.signals.mixture.mixture import Mixture
from aestan.signals.mixture.priors import IndependentPrior
from aestan.signals.page import signal_page
from aestan.signals.summary import control_warnings, event_table, fit_notes

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.axes import Axes

    from aestan.signals.model import SignalModel

Groups = Source | Mapping[str, str | Iterable[str]]

DIMS = (
    {"tilt": ["shape"]}
    | {name: ["event"] for name in ("log_ror", "event_rhat", "event_ess")}
    | {name: ["component"] for name in ("weight", "component_mean", "component_sd")}
)
_BASELINE_PRECISIONS = (0.1, 0.01)
_MOST_PAIRED_EVENTS = 10_000


@dataclass(frozen=True, eq=False)
class SignalFit(Fit):
    """Posterior log reporting odds ratios, and the signals among them.

    Attributes
    ----------
    model : SignalModel
    cohort : Cohort
    idata : xarray.DataTree
        ``posterior["log_ror"]`` has dimensions (chain, draw, event).
    diagnostics : Diagnostics
    """

    kind: ClassVar[str] = "signals"
    model: SignalModel
    cohort: Cohort
    curves: Curves = field(repr=False)
    idata: xr.DataTree = field(repr=False)
    diagnostics: Diagnostics
    method: str = "fast"
    groups: pd.DataFrame | None = field(default=None, repr=False)
    with_baselines: bool = False

    @property
    def log_ror(self) -> NDArray[Any]:
        """The draws, as (chain, draw, event)."""
        return self.idata["posterior"]["log_ror"].to_numpy()

    @property
    def seed(self) -> int:
        return int(self.idata.attrs["seed"])

    @property
    def is_mixture(self) -> bool:
        return not isinstance(self.model.prior, IndependentPrior)

    @property
    def mixture(self) -> Mixture:
        if not self.is_mixture:
            raise InputError("This fit has an independent prior, so there is no mixture.")
        drawn = self.idata["posterior"]
        return Mixture(*(drawn[name].to_numpy() for name in ("weight", "component_mean", "component_sd")))

    @cached_property
    def calls(self) -> Calls:
        """The rule applied to each draw; ``str(fit.calls)`` is the rule in words."""
        return Calls(
            self.log_ror, self.cohort, self.curves, self.model.rule, self.model.control_terms, self.seed
        )

    @cached_property
    def _summary(self) -> pd.DataFrame:
        return event_table(self)

    def summary(self) -> pd.DataFrame:
        """Return one row an event, the most probable signals first, with the classical measures beside it."""
        return self._summary.copy()

    def signals(self) -> pd.DataFrame:
        """Return the rows of `summary` that are signals."""
        return self._summary[self._summary["signal"]]

    @property
    def false_discovery_rate(self) -> float | None:
        """The expected share of the signals that do not truly pass the bar; None with no signal."""
        return float(self.signals()["fdr"].max()) if self.calls.signal.any() else None

    @property
    def notes(self) -> list[str]:
        """Sentences that count all that was set aside."""
        return fit_notes(self)

    @property
    def warnings(self) -> list[str]:
        """Sentences on covariates that may be making signals, and negative controls that may be hiding them."""
        return [*outlier_warnings(self.cohort), *control_warnings(self)]

    def cases(self, event: str | None = None) -> pd.DataFrame:
        """Return the target reports behind an event or, by default, behind every signal."""
        if event is not None:
            return self.cohort.cases(event)
        cases = {name: self.cohort.cases(name) for name in self.signals()["event"]}
        cases = cases or {"": self.cohort.cases(self.cohort.events[0]).head(0)}
        return pd.concat(cases, names=["event", None]).reset_index("event").reset_index(drop=True)

    def controls(self) -> pd.DataFrame:
        """Return each negative control's status, estimate and leave-one-out influence."""
        if not self.calls.controls:
            raise InputError("This fit has no negative controls.")
        estimates = self._summary[["event", "n_target", "n_comparator", "log_ror", "lower", "upper"]]
        table = self.calls.control_table.merge(
            estimates.astype({"n_target": "Int64", "n_comparator": "Int64"}), how="left"
        )
        return table.sort_values("log_ror", ascending=False, ignore_index=True)

    def enrichment(self, groups: Groups | None = None, primary_only: bool = True) -> pd.DataFrame:
        """Return each group's enrichment odds ratio; ``attrs["notes"]`` counts the unmatched terms.

        Parameters
        ----------
        groups : path, DataFrame or mapping
            Columns ``event`` and ``group``, or MedDRA's ``mdhier.asc``. By default those given to `including`.
        primary_only : bool
            With ``mdhier.asc``, use only each term's primary system organ class.
        """
        if groups is None:
            return self._own_enrichment.copy()
        return self._enrichment_of(read_groups(groups, primary_only))

    @cached_property
    def _own_enrichment(self) -> pd.DataFrame:
        if self.groups is None:
            raise InputError("Enrichment needs groups: a table of event and group, or mdhier.asc.")
        return self._enrichment_of(self.groups)

    def _enrichment_of(self, pairs: pd.DataFrame) -> pd.DataFrame:
        passed = self.calls.passed.reshape(-1, len(self.curves))
        return enrichment_table(passed, self.calls.signal, self.cohort.events, pairs)

    def including(
        self, groups: Groups | None = None, primary_only: bool = True, baselines: bool = False
    ) -> Self:
        """Return this fit with enrichment, or the independent-prior baselines, in its report and saved file."""
        pairs = self.groups if groups is None else read_groups(groups, primary_only)
        return replace(self, groups=pairs, with_baselines=baselines or self.with_baselines)

    def with_rule(self, rule: SignalRule | None = None, negative_controls: Any = None) -> Self:
        """Return the same draws under another rule or other controls. What is not given is kept."""
        controls = self.model.negative_controls if negative_controls is None else negative_controls
        model = replace(self.model, rule=rule or self.model.rule, negative_controls=controls)
        model.check_controls(self.cohort, self.curves)
        return replace(self, model=model)

    @cached_property
    def baselines(self) -> dict[str, SignalFit]:
        """The paper's two independent-prior fits of the same curves."""
        models = (
            replace(self.model, prior=IndependentPrior(each), sampler=None) for each in _BASELINE_PRECISIONS
        )
        return {
            f"Independent, precision {precision:g}": model.fit(self.cohort, self.seed)
            for precision, model in zip(_BASELINE_PRECISIONS, models, strict=True)
        }

    @cached_property
    def _comparison(self) -> pd.DataFrame:
        return compare_fits({"Mixture" if self.is_mixture else "This fit": self, **self.baselines})

    def comparison(self) -> pd.DataFrame:
        """Rank this fit and its `baselines` by leave-one-event-out prediction, with the DIC of the curves."""
        return self._comparison.copy()

    def components_used(self) -> float:
        """Return the posterior mean number of components that hold at least 5% of the events."""
        return clusters.components_used(self.log_ror, self.mixture, np.random.default_rng([self.seed, 2]))

    def co_clustering(self, events: Iterable[str] | None = None) -> pd.DataFrame:
        """Return the probability that each pair of ``events``, by default all, shares a component."""
        names = (
            [events] if isinstance(events, str) else list(self.cohort.events if events is None else events)
        )
        positions = term_positions(names, self.cohort.events)
        if -1 in positions:
            unknown = names[positions.index(-1)]
            raise InputError(f"The cohort has no event {unknown!r}.{suggest(unknown, self.cohort.events)}")
        if len(names) > _MOST_PAIRED_EVENTS:
            raise InputError(
                f"Name at most {_MOST_PAIRED_EVENTS:,} events to pair; there are {len(names):,}."
            )
        return pd.DataFrame(clusters.co_clustering(self.log_ror[..., positions], self.mixture), names, names)

    def plot_forest(self, top: int = 30, ax: Axes | None = None) -> Axes:
        """Plot the RORs of the most probable signals."""
        if top < 1:
            raise InputError(f"top must be 1 or more, got {top!r}.")
        return plots.forest(self, top, ax)

    def plot_caterpillar(self, ax: Axes | None = None) -> Axes:
        """Plot every event's interval, in order of its estimate."""
        return plots.caterpillar(self, ax)

    def plot_mixture(self, ax: Axes | None = None) -> Axes:
        """Plot the fitted distribution of log RORs."""
        return plots.mixture(self, ax)

    def plot_co_clustering(self, ax: Axes | None = None) -> Axes:
        """Plot how likely pairs of events are to share a component."""
        return plots.co_clustering(self, ax)

    def plot_overlap(self, ax: Axes | None = None) -> Axes:
        """Plot how many events each combination of methods flags."""
        return plots.overlap(self, ax)

    def plot_calibration(self, ax: Axes | None = None) -> Axes:
        """Plot the negative controls against the null that they imply."""
        return plots.calibration(self, ax)

    def plot_enrichment(self, groups: Groups | None = None, ax: Axes | None = None) -> Axes:
        """Plot the groups' enrichment odds ratios."""
        return plots.enrichment(self.enrichment(groups), ax)

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {"summary": self.summary(), "attrition": self.cohort.attrition}
        if self.cohort.case_series is not None:
            tables["cases"] = self.cases()
        if self.calls.controls:
            tables["controls"] = self.controls()
        if self.groups is not None:
            tables["enrichment"] = self.enrichment().assign(rule=str(self.calls))
        if self.with_baselines:
            tables["comparison"] = self.comparison()
        return tables

    def facts(self) -> dict[str, Any]:
        return {
            "n_target": self.cohort.n_target,
            "n_comparator": self.cohort.n_comparator,
            "n_events": len(self.curves),
            "n_signals": len(self.signals()),
            "rule": str(self.calls),
            "false_discovery_rate": self.false_discovery_rate,
            "settings": {
                "cohort": self.cohort.settings,
                "model": self.model.to_dict(),
                "method": self.method,
            },
            "attrition": self.cohort.attrition.to_dict("records"),
            "notes": [*self.warnings, *self.notes],
        }

    def page(self) -> Page:
        return signal_page(self)

    def to_record(self) -> Record:
        tables, cohort = self.cohort.to_tables()
        tables["curves"] = pd.DataFrame(self.curves.to_array()).rename(columns=str)
        if self.groups is not None:
            tables["groups"] = self.groups
        settings = {"model": self.model.to_dict(), "cohort": cohort, "limit": self.curves.spacing.limit}
        settings |= {"method": self.method, "with_baselines": self.with_baselines}
        return Record(self.idata, self.diagnostics, settings, tables)

    @classmethod
    def from_record(cls, record: Record) -> Self:
        from aestan.signals.model import SignalModel  # which imports this module

        settings, tables = record.settings, record.tables
        return cls(
            SignalModel.from_dict(settings["model"]),
            Cohort.from_tables(tables, settings["cohort"]),
            Curves.from_array(tables["curves"].to_numpy(), settings["limit"]),
            record.idata,
            record.diagnostics,
            settings["method"],
            tables.get("groups"),
            settings["with_baselines"],
        )
