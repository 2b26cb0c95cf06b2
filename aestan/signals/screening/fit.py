"""The result of a screen: its tables, plots and page."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import pandas as pd

from aestan.core.codec import annotation
from aestan.core.fit import Fit
from aestan.data.cohort.scope import describe_scope
from aestan.engine import Diagnostics, Record
from aestan.report import Page, theme
from aestan.signals import plots
from aestan.signals.calls.rules import STRONG
from aestan.signals.classical import RULES
from aestan.signals.gamma_poisson import GammaMixture
from aestan.signals.screening.files import for_csv, whole_as_parquet
from aestan.signals.screening.page import screen_page
from aestan.validate import whole

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.axes import Axes

    from aestan.signals.screening.model import ScreenModel

FLAGS = {method: f"flag_{method.lower().replace(' ', '_')}" for method in RULES}


@dataclass(frozen=True, eq=False)
class ScreenFit(Fit):
    """Signals and disproportionality measures for every product and event reported together.

    Attributes
    ----------
    pairs : pandas.DataFrame
        What `summary` returns.
    products : pandas.DataFrame
        Each listed ``product`` and its ``reports``; with a model, its ``typical_ror`` and ``bar``.
    prior : GammaMixture
        The EBGM prior.
    settings : dict
        The size of the database, the strata and the filters.
    attrition : pandas.DataFrame
        The reports set aside.
    product_fits : pandas.DataFrame or None
        Only in a screen that 0.2.0 saved: every event's row from each product's own mixture.
    """

    kind: ClassVar[str] = "screen"
    MOST_POINTS: ClassVar[int] = 100_000

    model: ScreenModel
    pairs: pd.DataFrame
    products: pd.DataFrame
    prior: GammaMixture
    settings: dict[str, Any]
    notes: tuple[str, ...]
    attrition: pd.DataFrame
    idata: xr.DataTree
    diagnostics: Diagnostics
    product_fits: pd.DataFrame | None = None
    cautions: tuple[str, ...] = ()

    def summary(self) -> pd.DataFrame:
        """Return one row for each product and event reported together: clinical events and signals first.

        Returns
        -------
        pandas.DataFrame
            ``product``, ``event``, the reports with both (``n``) and with each (``n_product``, ``n_event``),
            the model's calls and estimates, the columns of `cohort_measures`, and a flag for each classical rule.
            With no model, the highest EB05 comes first.
        """
        return self.pairs.copy()

    def signals(self) -> pd.DataFrame:
        """Return the rows of `summary` that are signals or, with no model, that any classical rule flags."""
        return self.pairs[self._called]

    @property
    def _called(self) -> pd.Series[bool]:
        flags = self.flags()
        return flags["Mixture"] if "Mixture" in flags else flags.any(axis=1)

    def flags(self) -> pd.DataFrame:
        """Return which methods flag each row of `summary`, one column a method."""
        flags = self.pairs[list(FLAGS.values())].set_axis(list(FLAGS), axis="columns")
        if not self.settings["adjust"]:
            # Without strata it is the crude ROR, which would be counted twice.
            del flags["MH ROR"]
        if "signal" in self.pairs:
            flags["Mixture"] = self.pairs["signal"].to_numpy(dtype=bool, na_value=False)
        return flags

    def agreement(self) -> pd.DataFrame:
        """Return each combination of methods that flags a pair, and its number of ``pairs``."""
        flags = self.flags()
        return flags[flags.any(axis=1)].value_counts().rename("pairs").reset_index()

    def by_product(self) -> pd.DataFrame:
        """Return each product's reports, its pairs, and those flagged by each method."""
        counts = self.flags().assign(pairs=1).groupby(self.pairs["product"]).sum()
        counts = counts[["pairs", *counts.columns[:-1]]].reindex(self.products["product"], fill_value=0)
        return self.products.join(counts, on="product")

    def plot_pairs(self, top: int = 25, ax: Axes | None = None) -> Axes:
        """Draw the ``top`` pairs with 95% limits: the model's ROR or, with no model, the EBGM. Red ones are flagged."""
        rows = self.pairs.head(whole("top", top, 1))
        labels = rows["product"].str[:24] + ": " + rows["event"]
        if "adjusted_ror" in rows:
            return plots.forest(rows, None, ax, labels)
        colours = [theme.RED if flagged else theme.BLUE for flagged in rows[FLAGS["EBGM"]]]
        ax = theme.forest(labels, rows["ebgm"], rows["ebgm_lower"], rows["ebgm_upper"], ax, colours)
        ax.axvline(1, color=theme.INK, linewidth=0.8)
        theme.ratio_axis(ax.xaxis)
        ax.set_xlabel("EBGM (observed over expected reports, shrunk)")
        return ax

    def plot_shrinkage(self, ax: Axes | None = None) -> Axes:
        """Draw each pair's EBGM against its raw ratio of observed to expected reports; of very many, a sample."""
        ax = theme.new_axes(ax, height=4.5)
        pairs = self.pairs.sample(min(len(self.pairs), self.MOST_POINTS), random_state=0)
        for low, high, label, colour in (
            (1, 2, "1 or 2 reports", theme.GREY),
            (3, 9, "3 to 9", theme.SKY),
            (10, float("inf"), "10 or more", theme.INK),
        ):
            rows = pairs[pairs["n"].between(low, high)]
            ax.plot(rows["n"] / rows["expected"], rows["ebgm"], ".", color=colour, markersize=3, label=label)
        theme.ratio_axis(ax.xaxis)
        theme.ratio_axis(ax.yaxis)
        ax.set(xlabel="Observed over expected reports", ylabel="EBGM")
        ax.legend(frameon=False, markerscale=4, loc="upper left")
        return ax

    def tables(self) -> dict[str, pd.DataFrame]:
        score = self.pairs.get("prob_signal", self.pairs["eb05"])
        tables = {
            "summary": for_csv(self.pairs, self._called, score),
            "products": self.by_product().assign(scope=describe_scope(self.settings)),
            "attrition": self.attrition,
        }
        return tables if self.product_fits is None else tables | {"mixture": self.product_fits}

    def documents(self) -> dict[str, bytes]:
        return whole_as_parquet(self.pairs)

    def facts(self) -> dict[str, Any]:
        return self.settings | {
            "scope": describe_scope(self.settings),
            "n_pairs": len(self.pairs),
            "flagged": self.flags().sum().to_dict(),
            "ebgm_prior": self.prior,
            "attrition": self.attrition,
        }

    def page(self) -> Page:
        return screen_page(self.pairs, self.flags(), self._called, self.settings)

    @classmethod
    def from_format1(cls, record: Record) -> Self:
        """That screen kept the classical measures apart from a mixture fit of each product."""
        tables, saved = record.tables, record.settings
        pairs, products, settings, fits = (
            tables["pairs"],
            tables["products"],
            saved["settings"],
            tables.get("mixture"),
        )
        if fits is not None:
            fitted = fits.rename(columns={"lower": "log_ror_lower", "upper": "log_ror_upper"})
            wanted = [
                "product",
                "event",
                "log_ror",
                "log_ror_lower",
                "log_ror_upper",
                "prob_signal",
                "signal",
            ]
            pairs = pairs.merge(fitted[wanted].astype({"signal": "boolean"}), "left", ["product", "event"])
            pairs = pairs.merge(tables["status"][["product", "model_status"]], "left", "product")
            products, settings = (
                products.merge(tables["status"]),
                settings | {"product_model": saved["model"]},
            )
        chosen = {name: settings[name] for name in ("adjust", "age_bands", "min_reports")}
        model = annotation(cls, "model")(**chosen, companions=False, rule=STRONG, classical_only=fits is None)
        own = GammaMixture(**saved["prior"]), settings, tuple(saved["notes"]), tables["attrition"]
        return cls(model, pairs, products, *own, record.idata, record.diagnostics, fits)
