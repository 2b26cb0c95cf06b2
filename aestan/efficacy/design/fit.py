"""A design, evaluated for a report."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from aestan.core import Fit
from aestan.efficacy.design import plots as design_plots
from aestan.efficacy.design.checks import DEFAULT_ALPHA
from aestan.efficacy.design.interim import Interim
from aestan.efficacy.intervals import chosen_percent, percent
from aestan.engine import Diagnostics, Record
from aestan.report import Page
from aestan.wording import counted

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.axes import Axes

    from aestan.efficacy.design.model import SequentialDesign

_DECISIONS = {
    "success": "The trial has met its rule for success.",
    "futility": "The trial has met its rule for futility.",
    "continue": "The trial should continue.",
    "failure": "The trial ends in failure.",
}


@dataclass(frozen=True)
class TrialSize:
    """The smallest version of a design that reaches a wanted power.

    Attributes
    ----------
    design : SequentialDesign
        The design at that size.
    ve : float
        The true efficacy assumed.
    cases : int
        Cases at the final analysis.
    power, type_one_error : float
        Their exact values at that size.
    subjects_vaccine, subjects_control : int or None
        Subjects to enrol for that many cases to be expected; None with no attack rate.
    """

    design: SequentialDesign
    ve: float
    cases: int
    power: float
    type_one_error: float
    subjects_vaccine: int | None
    subjects_control: int | None

    def __str__(self) -> str:
        text = (
            f"{self.cases} cases (looks at {', '.join(map(str, self.design.looks))}; final threshold "
            f"{self.design.look_thresholds[-1]}) give power {self.power:.4f} at VE {self.ve:g}, "
            f"with type I error {self.type_one_error:.4f}."
        )
        if self.subjects_vaccine is None:
            return text
        return (
            f"{text} Enrol {self.subjects_vaccine:,} vaccine and {self.subjects_control:,} control subjects."
        )


@dataclass(frozen=True, eq=False)
class DesignFit(Fit):
    """A design's boundaries and operating characteristics. It has no draws.

    Attributes
    ----------
    model : SequentialDesign
        The plan, at the size found if one was asked for.
    design : SequentialDesign
        What the tables describe: the plan, or the design as run if an interim look solved its thresholds again.
    ve : tuple of float
        The true efficacies that are tabulated.
    interim : Interim or None
    size : TrialSize or None
    """

    kind: ClassVar[str] = "design"
    model: SequentialDesign
    design: SequentialDesign
    ve: tuple[float, ...]
    interim: Interim | None
    size: TrialSize | None
    idata: xr.DataTree = field(repr=False)
    diagnostics: Diagnostics

    @property
    def finding(self) -> str:
        """The result in plain words: an interim decision first, then the size found or the final rule."""
        asked = [str(each) for each in (self.interim, self.size) if each]
        if self.interim:
            asked.insert(0, _DECISIONS[self.interim.decision])
        cases, most = self.design.looks[-1], self.design.limits.success_max[-1]
        if asked or most < 0:
            return " ".join(asked) or f"No split of {counted(cases, 'case')} succeeds at the final analysis."
        return (
            f"The final analysis succeeds if at most {most:,} of its {counted(cases, 'case')} are in the vaccine arm. "
            f"A vaccine with an efficacy of only {chosen_percent(self.design.null_ve)} would succeed, at some look, "
            f"in {percent(self.design.type_one_error)} of trials."
        )

    @property
    def notes(self) -> tuple[str, ...]:
        """What was done."""
        if self.design == self.model:
            return ()
        return (
            "The thresholds were solved again for the count and exposure reached, and the tables describe that "
            "design. The other looks are taken to be as planned.",
        )

    @property
    def cautions(self) -> tuple[str, ...]:
        """What could make the design unfit for use."""
        design, alpha, cautions = self.design, self.model.alpha, []
        if (design.limits.success_max < 0).all():
            cautions.append(
                "No split of the cases can succeed at any look. The design needs more cases or a lower threshold."
            )
        errors = {
            "of this design": design.type_one_error,
            "with this look at its actual count and exposure": self.interim and self.interim.type_one_error,
            "at the size found": self.size and self.size.type_one_error,
        }
        limit = alpha or DEFAULT_ALPHA
        cautions += [
            f"The one-sided type I error {which} is {error:#.4g}, above "
            f"{'the wanted' if alpha else 'the customary'} {limit:g}."
            for which, error in errors.items()
            if error and error > limit
        ]
        return tuple(cautions)

    def summary(self) -> pd.DataFrame:
        """Return `SequentialDesign.boundaries`."""
        return self.design.boundaries()

    def plot_boundaries(self, ax: Axes | None = None) -> Axes:
        """Plot the observed efficacy at which each look stops the trial."""
        return design_plots.boundaries(self.summary(), self.design.null_ve, self.interim, ax)

    def plot_power(self, ax: Axes | None = None) -> Axes:
        """Plot the probabilities of success and of stopping early against true efficacy."""
        grid = np.linspace(min(self.design.null_ve - 0.1, 0), 1, 101)
        return design_plots.power(
            self.design.operating_characteristics(grid.tolist()), self.design.null_ve, ax
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {
            "summary": self.summary(),
            "operating": self.design.operating_characteristics(self.ve),
            "stopping": self.design.stopping_probabilities(self.ve),
        }
        if self.size and self.size.design != self.model:
            tables["resized"] = self.size.design.boundaries()
        return tables

    def facts(self) -> dict[str, Any]:
        size = self.size and asdict(self.size) | {"design": _resolved(self.size.design)}
        return _resolved(self.design) | {
            "alpha": self.model.alpha,
            "spending": self.model.spending,
            "type_one_error": self.design.type_one_error,
            "binding_type_one_error": self.design.binding_type_one_error,
            "interim": self.interim and asdict(self.interim),
            "size": size,
        }

    def page(self) -> Page:
        return Page("aestan.efficacy", "design.html", {"design": self.design, **self.tables()})

    @classmethod
    def from_format1(cls, record: Record) -> Self:
        return cls.from_record(
            replace(record, settings=record.settings | {"model": record.settings["design"]})
        )


def _resolved(design: SequentialDesign) -> dict[str, Any]:
    return asdict(design) | {"thresholds": design.look_thresholds.tolist()}
