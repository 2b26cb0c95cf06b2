"""Efficacy in each subgroup or strain of a table."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from aestan.core.fit import Fit
from aestan.data.tables.text import listed
from aestan.efficacy import plots
from aestan.efficacy.exact import classical
from aestan.efficacy.exact.arms import ArmCounts
from aestan.efficacy.exact.posterior import INTERVAL, probability_column
from aestan.efficacy.model import DESCRIPTIONS, EfficacyModel
from aestan.efficacy.subgroups.pooling import pool
from aestan.efficacy.subgroups.table import Subgroup, read_subgroups
from aestan.engine import Diagnostics, Record, make_idata, provenance, resolve_seed
from aestan.errors import InputError
from aestan.report import Page

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.axes import Axes

    from aestan.data.table import Source

ONE_SPLIT = (
    "The table has no column 'split', so its rows were assumed to be one split of the trial, with no case in two "
    "of them. If it has a total, nested endpoints, or both ages and sexes, name each row's split in that column."
)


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
    notes : tuple of str
        What the reader set aside, and which rows have no cases.
    idata : xarray.DataTree
        Draws of `ve`, `typical_ve` and `tau` if pooled. Separate fits are exact and have none.
    diagnostics : Diagnostics
    """

    kind: ClassVar[str] = "efficacy_subgroups"
    model: EfficacyModel
    rows: tuple[Subgroup, ...] = field(repr=False)
    tau_scale: float | None
    notes: tuple[str, ...]
    idata: xr.DataTree = field(repr=False)
    diagnostics: Diagnostics

    @classmethod
    def of(
        cls,
        model: EfficacyModel,
        table: Source,
        pooling: str,
        exposure: str | None,
        tau_scale: float,
        seed: int | None,
    ) -> Self:
        """Fit a model to a table."""
        if pooling not in ("separate", "partial"):
            raise InputError(f"pooling must be 'separate' or 'partial', got {pooling!r}.")
        rows, notes = read_subgroups(table, model.method, exposure)
        method = model.method_for(rows[0].counts)
        if empty := [row.label for row in rows if not any(row.counts.cases)]:
            basis = "rest on the prior and the other rows" if pooling == "partial" else "restate the prior"
            notes += (f"With no case in either arm, the figures for {listed(empty)} {basis}.",)
        if pooling == "partial":
            if rows[0].split is None:
                notes += (ONE_SPLIT,)
            drawn = pool(rows, method, model.prior, tau_scale, model.sampler, resolve_seed(seed))
            return cls(model, rows, tau_scale, notes, *drawn)
        idata = make_idata({}, {}, {}, provenance())
        return cls(model, rows, None, notes, idata, Diagnostics("exact quadrature"))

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
        return self._table.copy()

    def population(self) -> pd.DataFrame:
        """Return the typical efficacy and `tau`, the spread of the log risk ratios, of a pooled fit."""
        if not self.pooled:
            raise InputError("Only a partially pooled fit has a typical efficacy and a spread.")
        draws = self.idata["posterior"].to_dataset()
        splits = [{"split": str(name)} for name in draws["split"].values] if "split" in draws.dims else [{}]
        return pd.DataFrame(
            split | {"quantity": name} | _interval(draws[name].sel(split))
            for split in splits
            for name in ("typical_ve", "tau")
        )

    def plot_forest(self, ax: Axes | None = None) -> Axes:
        """Plot each subgroup's median and 95% interval, with its observed efficacy."""
        table = self._table
        return plots.efficacy_forest([row.label for row in self.rows], table, self.model.thresholds, ax)

    @cached_property
    def _table(self) -> pd.DataFrame:
        rows = []
        for row in self.rows:
            trial, split = row.counts, {} if row.split is None else {"split": row.split}
            counts = {
                "cases_vaccine": trial.cases[0],
                "cases_control": trial.cases[1],
                f"{trial.unit}_vaccine": trial.exposure[0],
                f"{trial.unit}_control": trial.exposure[1],
            }
            limits = (*classical.clopper_pearson(trial), *classical.log_wald(trial))
            rows.append(
                {**split, "subgroup": row.name, **counts, **self._describe(row)}
                | {"observed": classical.observed_ve(trial)}
                | dict(zip(("exact_lower", "exact_upper", "wald_lower", "wald_upper"), limits, strict=True))
            )
        return pd.DataFrame(rows)

    def _describe(self, row: Subgroup) -> dict[str, float]:
        if not self.pooled or row.label not in self.idata["posterior"]["subgroup"]:
            return self.model.posterior(row.counts).describe(self.model.thresholds)
        draws = self.idata["posterior"]["ve"].sel(subgroup=row.label).to_numpy()
        return _interval(draws) | {
            probability_column(ve): (draws > ve).mean() for ve in self.model.thresholds
        }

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
            "notes": self.notes,
        }

    def page(self) -> Page:
        facts = self.facts()
        context = {"fit": self, "unit": facts["exposure"], "description": DESCRIPTIONS[facts["method"]]}
        return Page("aestan.efficacy", "subgroups.html", context)

    def to_record(self) -> Record:
        settings = {
            "model": asdict(self.model),
            "rows": [[row.name, row.counts.to_dict(), row.split] for row in self.rows],
            "tau_scale": self.tau_scale,
            "notes": self.notes,
        }
        return Record(self.idata, self.diagnostics, settings)

    @classmethod
    def from_record(cls, record: Record) -> Self:
        saved = record.settings
        listing = saved.get("rows") or saved["trials"].items()
        rows = tuple(Subgroup(name, ArmCounts.checked(**counts), *split) for name, counts, *split in listing)
        model = EfficacyModel.from_dict(saved["model"])
        return cls(model, rows, saved["tau_scale"], tuple(saved["notes"]), record.idata, record.diagnostics)


def _interval(draws: Any) -> dict[str, float]:
    return dict(zip(("median", "lower", "upper"), np.quantile(draws, [0.5, *INTERVAL]), strict=True))
