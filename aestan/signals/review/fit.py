"""The review of one pair."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import pandas as pd

from aestan.core import Fit
from aestan.engine import Diagnostics
from aestan.errors import InputError
from aestan.report import Page
from aestan.signals.review import plots
from aestan.signals.review.page import review_context

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.axes import Axes

    from aestan.signals.review.model import ReviewModel


@dataclass(frozen=True, eq=False)
class ReviewFit(Fit):
    """The result of `ReviewModel.fit`. It holds personal data, as does all that it writes.

    Attributes
    ----------
    model : ReviewModel
    target, event : str
        In the data's own spelling.
    scope : str
        Whom and when the reports cover, in words.
    cases : pandas.DataFrame
        The line listing, which `summary` returns.
    sensitivity : pandas.DataFrame
        The ``ror`` with its counts and 95% limits: first as asked for, then under each other ``analysis``.
    subgroups : pandas.DataFrame
        The same ``by`` age, sex, seriousness and dose, at each ``level``.
    in_common : pandas.DataFrame
        The commonest other products, terms and lots of the coded cases.
    onsets, trend : pandas.DataFrame or None
        Counts by days to onset and by month, if the reports give them.
    attrition : pandas.DataFrame
        The reports dropped.
    """

    kind: ClassVar[str] = "review"

    model: ReviewModel
    idata: xr.DataTree
    diagnostics: Diagnostics
    target: str
    event: str
    scope: str
    cases: pd.DataFrame
    sensitivity: pd.DataFrame
    subgroups: pd.DataFrame
    in_common: pd.DataFrame
    onsets: pd.DataFrame | None
    trend: pd.DataFrame | None
    attrition: pd.DataFrame
    notes: tuple[str, ...] = ()
    cautions: tuple[str, ...] = ()

    def summary(self) -> pd.DataFrame:
        """Return one row a case: those ``coded`` with the event, then those only ``mentioned`` in a narrative."""
        return self.cases.copy()

    def tables(self) -> dict[str, pd.DataFrame]:
        own = {name: value for name, value in vars(self).items() if isinstance(value, pd.DataFrame)}
        return {"summary": own.pop("cases"), **own}

    def facts(self) -> dict[str, Any]:
        coded = int(self.cases["coded"].sum())
        return {"scope": self.scope, "coded": coded, "found_by_search": len(self.cases) - coded}

    def page(self) -> Page:
        return Page(
            "aestan.signals", "review.html", review_context(self.cases, self.sensitivity, self.subgroups)
        )

    def plot_onsets(self, ax: Axes | None = None) -> Axes:
        """Draw the cases' days to onset beside those of the product's other reports."""
        if self.onsets is None:
            raise InputError("No case has a known number of days to onset.")
        return plots.onsets(self.onsets, ax)

    def plot_trend(self, ax: Axes | None = None) -> Axes:
        """Draw the cases of each month, against a steady share of the product's reports."""
        if self.trend is None:
            raise InputError("The product's reports have no dates.")
        return plots.trend(self.trend, ax)

    def plot_subgroups(self, ax: Axes | None = None) -> Axes:
        """Draw the ROR in every subgroup that has a case."""
        rows = self.subgroups[self.subgroups["cases"] > 0]
        return plots.ratios(rows["by"].str.capitalize() + ": " + rows["level"], rows, ax)

    def plot_sensitivity(self, ax: Axes | None = None) -> Axes:
        """Draw the ROR under each analysis."""
        return plots.ratios(self.sensitivity["analysis"], self.sensitivity, ax)
