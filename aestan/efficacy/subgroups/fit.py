"""Efficacy in each subgroup or strain of a table."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import pandas as pd

from aestan.core import Fit
from aestan.efficacy import plots
from aestan.efficacy.exact import classical
from aestan.efficacy.exact.arms import ArmCounts
from aestan.efficacy.exact.likelihood import DESCRIPTIONS
from aestan.efficacy.intervals import describe_draws, interval_in_words, probability_column
from aestan.efficacy.page import efficacy_page
from aestan.efficacy.subgroups.table import Subgroup
from aestan.engine import Diagnostics, Record
from aestan.errors import InputError
from aestan.progress import progress
from aestan.report import Page
from aestan.wording import listed

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.axes import Axes

    from aestan.efficacy.model import EfficacyModel

ONE_SPLIT = (
    "The table has no column 'split', so its rows were assumed to be one split of the trial, with no case in two "
    "of them. If it has a total, nested endpoints, or both ages and sexes, name each row's split in that column."
)


def cautions_of(rows: Sequence[Subgroup], pooled: bool) -> tuple[str, ...]:
    """Return what could make the fit of these rows wrong."""
    cautions = [ONE_SPLIT] if pooled and rows[0].split is None else []
    if empty := [row.label for row in rows if not any(row.counts.cases)]:
        basis = "rest on the prior and the other rows" if pooled else "restate the prior"
        cautions.append(f"With no case in either arm, the figures for {listed(empty)} {basis}.")
    return tuple(cautions)


@dataclass(frozen=True, eq=False)
class SubgroupFit(Fit):
    """The efficacy of several subgroups, fitted separately or partially pooled.

    Attributes
    ----------
    model : EfficacyModel
    rows : tuple of Subgroup
        Each row's name, counts and split.
    tau_scale : float or None
        The prior scale of the spread between subgroups; None for separate fits.
    notes, cautions : tuple of str
        What the reader set aside; and which rows have no cases, and what was assumed of their splits.
    idata : xarray.DataTree
        Draws of `ve`, `typical_ve` and `tau` if pooled. Separate fits are exact and have none.
    diagnostics : Diagnostics
    """

    kind: ClassVar[str] = "efficacy_subgroups"
    model: EfficacyModel
    rows: tuple[Subgroup, ...] = field(repr=False)
    tau_scale: float | None
    notes: tuple[str, ...]
    cautions: tuple[str, ...]
    idata: xr.DataTree = field(repr=False)
    diagnostics: Diagnostics

    @property
    def finding(self) -> str:
        """The result in plain words."""
        ranked = sorted(zip(self.rows, self._estimates, strict=True), key=lambda pair: pair[1]["median"])
        lowest, highest = (
            f"{interval_in_words(estimate, self.model.level)} for {row.label}"
            for row, estimate in (ranked[0], ranked[-1])
        )
        return f"The vaccine's efficacy {f'runs from {lowest} to' if len(ranked) > 1 else 'is'} {highest}."

    @property
    def pooled(self) -> bool:
        """Whether the subgroups were partially pooled."""
        return self.tau_scale is not None

    @property
    def probability_columns(self) -> list[str]:
        """The columns of `summary` that hold P(VE > threshold)."""
        return [probability_column(ve) for ve in self.model.thresholds]

    def summary(self) -> pd.DataFrame:
        """Return one row a `subgroup`, with efficacy as a fraction.

        The counts; the posterior `median`, `lower`, `upper` and `prob_above_<threshold>`; and
        the row's own `observed` efficacy, with Clopper-Pearson (`exact_`) and log-Wald
        (`wald_`) limits.
        """
        rows, level = [], self.model.level
        for row, estimate in zip(self.rows, self._estimates, strict=True):
            trial, split = row.counts, {} if row.split is None else {"split": row.split}
            counts = {
                "cases_vaccine": trial.cases[0],
                "cases_control": trial.cases[1],
                f"{trial.unit}_vaccine": trial.exposure[0],
                f"{trial.unit}_control": trial.exposure[1],
            }
            limits = (*classical.clopper_pearson(trial, level), *classical.log_wald(trial, level))
            rows.append(
                {**split, "subgroup": row.name, **counts, **estimate}
                | {"observed": classical.observed_ve(trial)}
                | dict(zip(("exact_lower", "exact_upper", "wald_lower", "wald_upper"), limits, strict=True))
            )
        return pd.DataFrame(rows)

    def population(self) -> pd.DataFrame:
        """Return the typical efficacy and `tau`, the spread of the log risk ratios, of a pooled fit."""
        if not self.pooled:
            raise InputError("Only a partially pooled fit has a typical efficacy and a spread.")
        draws = self.idata["posterior"].to_dataset()
        splits = [{"split": str(name)} for name in draws["split"].values] if "split" in draws.dims else [{}]
        return pd.DataFrame(
            split | {"quantity": name} | describe_draws(draws[name].sel(split), self.model.level)
            for split in splits
            for name in ("typical_ve", "tau")
        )

    def plot_forest(self, ax: Axes | None = None) -> Axes:
        """Plot each subgroup's median and interval, with its observed efficacy."""
        table = self.summary()
        return plots.efficacy_forest([row.label for row in self.rows], table, self.model.thresholds, ax)

    @cached_property
    def _estimates(self) -> list[dict[str, float]]:
        estimates = []
        with progress("Integrating each subgroup", len(self.rows)) as advance:
            for row in self.rows:
                estimates.append(self._describe(row))
                advance(1)
        return estimates

    def _describe(self, row: Subgroup) -> dict[str, float]:
        wanted = self.model.level, self.model.thresholds
        if not self.pooled or row.label not in self.idata["posterior"]["subgroup"]:
            return self.model.posterior(row.counts).describe(*wanted)
        return describe_draws(self.idata["posterior"]["ve"].sel(subgroup=row.label), *wanted)

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"summary": self.summary()} | ({"population": self.population()} if self.pooled else {})

    def facts(self) -> dict[str, Any]:
        first = self.rows[0].counts
        return {
            "n_subgroups": len(self.rows),
            "exposure": first.unit,
            "method": self.model.method_for(first),
            "pooling": "partial" if self.pooled else "separate",
            "tau_scale": self.tau_scale,
            "prior": asdict(self.model.prior),
        }

    def page(self) -> Page:
        facts = self.facts()
        context = {"unit": facts["exposure"], "description": DESCRIPTIONS[facts["method"]]}
        return efficacy_page("subgroups.html", self.model.level, context)

    @classmethod
    def from_format1(cls, record: Record) -> Self:
        saved: dict[str, Any] = record.settings | {"cautions": ()}
        trials = saved.pop("trials").items()
        rows = [asdict(Subgroup(name, ArmCounts.checked(**counts))) for name, counts in trials]
        return cls.from_record(replace(record, settings=saved | {"rows": rows}))
