"""A design, evaluated for a report."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from aestan.arrays import Floats
from aestan.core.fit import Fit
from aestan.efficacy.design import plots as design_plots
from aestan.efficacy.design.checks import DEFAULT_ALPHA
from aestan.efficacy.design.interim import Interim
from aestan.efficacy.design.model import SequentialDesign
from aestan.efficacy.exact.prior import EfficacyPrior
from aestan.engine import Diagnostics, Record, make_idata, provenance
from aestan.report import Page

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.axes import Axes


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
    design : SequentialDesign
    ve : tuple of float
        The true efficacies that are tabulated.
    interim : Interim or None
    size : TrialSize or None
    """

    kind: ClassVar[str] = "design"
    design: SequentialDesign
    ve: tuple[float, ...]
    interim: Interim | None
    size: TrialSize | None
    idata: xr.DataTree = field(repr=False)
    diagnostics: Diagnostics

    @classmethod
    def of(
        cls, design: SequentialDesign, ve: Floats, interim: Interim | None, size: TrialSize | None
    ) -> Self:
        """Evaluate a design."""
        idata = make_idata({}, {}, {}, provenance())
        return cls(design, tuple(ve.tolist()), interim, size, idata, Diagnostics("exact recursion"))

    @property
    def notes(self) -> tuple[str, ...]:
        """Cautions for whoever reads the result."""
        design, notes = self.design, []
        if (design.limits.success_max < 0).all():
            notes.append(
                "No split of the cases can succeed at any look. The design needs more cases or a lower threshold."
            )
        errors = {
            "of this design": design.type_one_error,
            "with this look at its actual count and exposure": self.interim and self.interim.type_one_error,
            "at the size found": self.size and self.size.type_one_error,
        }
        limit = design.alpha or DEFAULT_ALPHA
        notes += [
            f"The one-sided type I error {which} is {error:#.4g}, above "
            f"{'the wanted' if design.alpha else 'the customary'} {limit:g}."
            for which, error in errors.items()
            if error and error > limit
        ]
        return tuple(notes)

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
        return {
            "summary": self.summary(),
            "operating": self.design.operating_characteristics(self.ve),
            "stopping": self.design.stopping_probabilities(self.ve),
        } | (
            {"resized": self.size.design.boundaries()}
            if self.size and self.size.design != self.design
            else {}
        )

    def facts(self) -> dict[str, Any]:
        size = self.size and asdict(self.size) | {"design": _resolved(self.size.design)}
        return _resolved(self.design) | {
            "type_one_error": self.design.type_one_error,
            "binding_type_one_error": self.design.binding_type_one_error,
            "interim": self.interim and asdict(self.interim),
            "size": size,
            "notes": self.notes,
        }

    def page(self) -> Page:
        return Page("aestan.efficacy", "design.html", {"fit": self, "design": self.design, **self.tables()})

    def to_record(self) -> Record:
        settings = {
            "design": asdict(self.design),
            "ve": self.ve,
            "interim": self.interim and asdict(self.interim),
            "size": self.size and asdict(self.size),
        }
        return Record(self.idata, self.diagnostics, settings)

    @classmethod
    def from_record(cls, record: Record) -> Self:
        saved = record.settings
        interim = saved["interim"] and Interim(
            **saved["interim"] | {"posterior_weights": tuple(saved["interim"].get("posterior_weights", ()))}
        )
        size = saved["size"] and TrialSize(**saved["size"] | {"design": _rebuilt(saved["size"]["design"])})
        return cls(
            _rebuilt(saved["design"]), tuple(saved["ve"]), interim, size, record.idata, record.diagnostics
        )


def _resolved(design: SequentialDesign) -> dict[str, Any]:
    return asdict(design) | {"thresholds": design.look_thresholds.tolist()}


def _rebuilt(saved: dict[str, Any]) -> SequentialDesign:
    settings = dict(saved)
    return SequentialDesign(prior=EfficacyPrior(**settings.pop("prior")), **settings)
