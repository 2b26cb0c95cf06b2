"""The result of monitoring: the last look, the queue, and each signal's history."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from aestan.core.fit import Fit
from aestan.data.cohort.scope import describe_scope
from aestan.data.tables.text import fold
from aestan.engine import Diagnostics
from aestan.errors import InputError
from aestan.report import Page, theme
from aestan.signals.monitoring.page import monitor_page
from aestan.signals.screening.files import for_csv, shortened, whole_as_parquet

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.axes import Axes

    from aestan.signals.monitoring.model import MonitorModel


@dataclass(frozen=True, eq=False)
class MonitorFit(Fit):
    """A database's signals, look by look.

    Attributes
    ----------
    pairs : pandas.DataFrame
        What `summary` returns.
    history : pandas.DataFrame
        For the pairs that were ever a signal, a row for each look from their first case on.
    looks : pandas.DataFrame
        Each look's ``date``, ``reports`` and ``signals``, and whether the mixture was fitted anew.
    """

    kind: ClassVar[str] = "monitor"

    model: MonitorModel
    pairs: pd.DataFrame
    history: pd.DataFrame
    looks: pd.DataFrame
    settings: dict[str, Any]
    notes: tuple[str, ...]
    attrition: pd.DataFrame
    idata: xr.DataTree
    diagnostics: Diagnostics
    cautions: tuple[str, ...] = ()

    def summary(self) -> pd.DataFrame:
        """Return every pair of the last look: clinical events first, and in each part the queue."""
        return self.pairs.copy()

    def queue(self) -> pd.DataFrame:
        """Return the pairs that need a look. The column ``queue`` says why."""
        return self.pairs[self.pairs["queue"] != ""].reset_index(drop=True)

    def plot_history(self, product: str, event: str, ax: Axes | None = None) -> Axes:
        """Plot one pair's ROR at each look, with its 95% band. Looks at which it was a signal are orange."""
        history, wanted = self.history, fold(pd.Series([product, event]))
        rows = history[(fold(history["product"]) == wanted[0]) & (fold(history["event"]) == wanted[1])]
        if rows.empty:
            raise InputError(f"{product} with {event} was never a signal, so it has no history.")
        ax, days, ror = theme.new_axes(ax, height=3.4), pd.to_datetime(rows["date"]), np.exp(rows["log_ror"])
        band = np.exp(rows["log_ror_lower"]), np.exp(rows["log_ror_upper"])
        ax.fill_between(days, *band, color=theme.BLUE, alpha=0.2, linewidth=0)
        ax.plot(days, ror, ".-", color=theme.BLUE)
        ax.plot(days[rows["signal"]], ror[rows["signal"]], "o", color=theme.RED)
        ax.axhline(1, color=theme.INK, linewidth=0.8)
        theme.ratio_axis(ax.yaxis)
        ax.set(title=theme.plain(f"{product}: {event}", 90), ylabel="Reporting odds ratio (ROR)")
        return ax

    def tables(self) -> dict[str, pd.DataFrame]:
        pairs = self.pairs
        marked = pairs["signal"] | pairs["priority"] | (pairs["queue"] != "")
        return {
            "summary": for_csv(pairs, marked, pairs["prob_signal"]),
            "queue": self.queue(),
            "history": shortened(self.history),
            "looks": self.looks.assign(scope=describe_scope(self.settings)),
            "attrition": self.attrition,
        }

    def documents(self) -> dict[str, bytes]:
        return whole_as_parquet(self.pairs)

    def facts(self) -> dict[str, Any]:
        return self.settings | {
            "scope": describe_scope(self.settings),
            "looks": self.looks["date"],
            "queue": self.queue()["queue"].value_counts().to_dict(),
            "attrition": self.attrition,
        }

    def page(self) -> Page:
        return monitor_page(self.pairs, self.history, self.looks, self.settings)
