"""The fitted signal model."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from aestan.core.codec import fields_from_plain, to_plain
from aestan.core.fit import Fit
from aestan.data.cohort.cohort import Cohort
from aestan.data.cohort.scope import describe_scope
from aestan.data.table import Source
from aestan.data.terms import read_noted_groups, term_positions
from aestan.engine import Diagnostics, Record
from aestan.errors import InputError, suggest
from aestan.report import Page
from aestan.signals import plots
from aestan.signals.calls.calls import Calls
from aestan.signals.calls.enrichment import enrichment_table, unmatched_note
from aestan.signals.calls.rules import SignalRule
from aestan.signals.comparison import Candidate, compare_priors
from aestan.signals.curves.curves import Curves
from aestan.signals.curves.likelihood import outlier_warnings
from aestan.signals.mixture import clusters
from aestan.signals.mixture.mixture import Mixture
from aestan.signals.mixture.priors import IndependentPrior, MixturePrior
from aestan.signals.page import signal_page
from aestan.signals.summary import control_cautions, event_table, fit_notes, method_flags
from aestan.validate import whole

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.axes import Axes

    from aestan.signals.model import SignalModel

Groups = Source | Mapping[str, str | Iterable[str]]

_BASELINE_PRECISIONS = (0.1, 0.01)
_MOST_PAIRED_EVENTS = 10_000
_SAVED_APART = ("cohort", "curves", "idata", "diagnostics")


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
    typical : float or None
        The target's typical log ROR, if the mixture is the whole database's.
    shared_with, kinds : one text an event, or None
    """

    kind: ClassVar[str] = "signals"
    model: SignalModel
    cohort: Cohort
    curves: Curves
    idata: xr.DataTree
    diagnostics: Diagnostics
    method: str = "fast"
    typical: float | None = None
    shared_with: Any = None
    kinds: Any = None
    groups: pd.DataFrame | None = None
    group_notes: tuple[str, ...] = ()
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
        names = ("weight", "component_mean", "component_sd", "tilt")
        return Mixture(*(drawn[name].to_numpy() for name in names if name in drawn))

    @cached_property
    def calls(self) -> Calls:
        """The rule applied to each draw; ``str(fit.calls)`` is the rule in words."""
        return Calls(
            self.log_ror,
            self.cohort,
            self.curves,
            self.model.rule,
            self.model.control_terms,
            self.seed,
            self.typical,
            isinstance(self.model.prior, MixturePrior) and self.model.prior.tilt_sd > 0,
        )

    @cached_property
    def _summary(self) -> pd.DataFrame:
        return event_table(self.calls, self.idata["sample_stats"], self.shared_with, self.kinds)

    def summary(self) -> pd.DataFrame:
        """Return one row an event, with the classical measures beside it: clinical events and signals first."""
        return self._summary.copy()

    def signals(self) -> pd.DataFrame:
        """Return the rows of `summary` that are signals."""
        return self._summary[self._summary["signal"]]

    @property
    def false_discovery_rate(self) -> float | None:
        """The expected share of the signals whose ROR is below the bar. It says nothing of which are causal."""
        return float(1 - self.signals()["prob_signal"].mean()) if self.calls.signal.any() else None

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences that count all that was set aside."""
        return (*fit_notes(self.calls, self._summary, self.model.curve == "conditional"), *self.group_notes)

    @property
    def cautions(self) -> tuple[str, ...]:
        """Sentences on negative controls that may be hiding signals, and on the paper's outlying covariates."""
        controls = control_cautions(self.controls(), self.calls.typical_bar) if self.calls.controls else []
        return (*outlier_warnings(self.cohort), *controls)

    @property
    def warnings(self) -> list[str]:
        """The `cautions`, as a list."""
        return list(self.cautions)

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
        """Return each group's enrichment odds ratio, with counts of the terms that found no match.

        Parameters
        ----------
        groups : path, DataFrame or mapping
            Columns ``event`` and ``group``, or MedDRA's ``mdhier.asc``. By default those given to `including`.
        primary_only : bool
            With ``mdhier.asc``, use only each term's primary system organ class.
        """
        if groups is None:
            return self._own_enrichment.copy()
        return self._enrichment_of(read_noted_groups(groups, primary_only)[0])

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
        fit = replace(self, with_baselines=baselines or self.with_baselines)
        if groups is None:
            return fit
        pairs, notes = read_noted_groups(groups, primary_only)
        return replace(fit, groups=pairs, group_notes=(*notes, unmatched_note(self.cohort.events, pairs)))

    def without_cases(self) -> Self:
        """Return this fit with no report's id or details."""
        return replace(self, cohort=self.cohort.without_cases())

    def with_rule(self, rule: SignalRule | None = None, negative_controls: Any = None) -> Self:
        """Return the same draws under another rule or other controls. What is not given is kept."""
        controls = self.model.negative_controls if negative_controls is None else negative_controls
        model = replace(self.model, rule=rule or self.model.rule, negative_controls=controls)
        model.check_controls(self.cohort, self.curves)
        return replace(self, model=model)

    @cached_property
    def baselines(self) -> dict[str, SignalFit]:
        """The paper's two independent-prior fits of the same curves."""
        fits = {}
        for precision in _BASELINE_PRECISIONS:
            # A whole fit, since a vague prior needs curves that reach further than the mixture's.
            model = replace(self.model, prior=IndependentPrior(precision), sampler=None)
            fit = model.fit(self.cohort, self.seed)
            # A curve's height is arbitrary, and a saved fit's may have been set another way.
            curves = replace(fit.curves, peak=self.curves.peak)
            fits[f"Independent, precision {precision:g}"] = replace(fit, curves=curves)
        return fits

    @cached_property
    def _comparison(self) -> pd.DataFrame:
        return compare_fits({self._name: self, **self.baselines})

    @property
    def _name(self) -> str:
        return "Mixture" if self.is_mixture else "This fit"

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
        return plots.forest(self._summary.head(whole("top", top, 1)), self.calls.typical_bar, ax)

    def plot_caterpillar(self, ax: Axes | None = None) -> Axes:
        """Plot every event's interval, in order of its estimate."""
        unshared = (
            {name: fit.summary() for name, fit in self.baselines.items()} if self.with_baselines else {}
        )
        return plots.caterpillar(self._summary, self.calls.typical_bar, unshared, ax)

    def plot_mixture(self, ax: Axes | None = None) -> Axes:
        """Plot the fitted distribution of log RORs."""
        return plots.mixture(self.mixture, self._summary["log_ror"], ax)

    def plot_co_clustering(self, ax: Axes | None = None) -> Axes:
        """Plot how likely pairs of events are to share a component."""
        return plots.co_clustering(self._summary, self.co_clustering, ax)

    def plot_overlap(self, ax: Axes | None = None) -> Axes:
        """Plot how many events each combination of methods flags."""
        fits = {self._name: self, **(self.baselines if self.with_baselines else {})}
        return plots.overlap(method_flags({name: fit.summary() for name, fit in fits.items()}), ax)

    def plot_calibration(self, ax: Axes | None = None) -> Axes:
        """Plot the negative controls against the null that they imply."""
        return plots.calibration(self.controls(), self.calls, ax)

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
            "scope": describe_scope(self.cohort.settings),
            "settings": {"cohort": self.cohort.settings, "model": self.model, "method": self.method},
            "attrition": self.cohort.attrition,
        }

    def page(self) -> Page:
        controls = self.controls() if self.calls.controls else None
        return signal_page(self.summary(), self.calls, controls)

    def to_record(self) -> Record:
        tables, cohort = self.cohort.to_tables()
        tables["curves"] = pd.DataFrame(self.curves.to_array()).rename(columns=str)
        own = {name: getattr(self, name) for name in self._arguments() if name not in _SAVED_APART}
        settings = to_plain(own, tables) | {"cohort": cohort, "limit": self.curves.spacing.limit}
        return Record(self.idata, self.diagnostics, settings, tables)

    @classmethod
    def from_record(cls, record: Record) -> Self:
        settings, tables = dict(record.settings), record.tables
        return cls(
            cohort=Cohort.from_tables(tables, settings.pop("cohort")),
            curves=Curves.from_array(tables["curves"].to_numpy(), settings.pop("limit")),
            idata=record.idata,
            diagnostics=record.diagnostics,
            **fields_from_plain(cls, settings, tables),
        )

    @classmethod
    def from_format1(cls, record: Record) -> Self:
        """That model had one untilted mixture for the target, and a rule with no least count."""
        model = record.settings["model"]
        prior = model["prior"] | ({} if "precision" in model["prior"] else {"tilt_sd": 0.0})
        model = model | {"prior": prior, "rule": model["rule"] | {"min_cases": 0}, "own_mixture": True}
        fit = cls.from_record(replace(record, settings=record.settings | {"model": model}))
        return fit.including(record.tables.get("groups"))


def compare_fits(fits: Mapping[str, SignalFit]) -> pd.DataFrame:
    """Rank fits of the same curves by leave-one-event-out prediction, with their DIC.

    Parameters
    ----------
    fits : mapping
        Fits by name. They must share their cohort and their kind of curve.

    Returns
    -------
    pandas.DataFrame
        Best first. Each curve is known only up to a constant, so only differences in ``elpd_loo`` and
        ``curve_dic`` mean anything: judge them by ``difference_se``, not ``elpd_se``. ``unreliable``
        counts events whose leave-one-out value cannot be trusted (Pareto k above 0.7).
    """
    return compare_priors(
        {
            name: Candidate(
                fit.calls,
                fit.model.curve_settings,
                fit.model.prior,
                fit.mixture if fit.is_mixture else None,
                fit.idata["sample_stats"].get("event_log_marginal"),
            )
            for name, fit in fits.items()
        }
    )
