"""The result of a screen: its tables, plots and page."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import pandas as pd

from aestan.core.fit import Fit
from aestan.data.tables.text import counted, listed
from aestan.engine import Diagnostics, Record
from aestan.errors import InputError
from aestan.report import Page, theme
from aestan.signals.classical import RULES
from aestan.signals.gamma_poisson import GammaMixture
from aestan.signals.screening.products import FAILED, UNRELIABLE, ProductFits

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.axes import Axes

FLAGS = {method: f"flag_{method.lower().replace(' ', '_')}" for method in RULES}
_MIXTURE = "Mixture"
_PAGE_ROWS = 1000


@dataclass(frozen=True, eq=False, repr=False)
class ScreenFit(Fit):
    """Disproportionality measures for every product and event reported together.

    Attributes
    ----------
    pairs : pandas.DataFrame
        The classical measures and their flags, the highest EB05 first.
    products : pandas.DataFrame
        Each listed ``product`` and its ``reports``.
    prior : GammaMixture
        The EBGM prior.
    settings : dict
        The size of the database, the strata and the filter.
    notes : tuple of str
        What was set aside, and what limits the measures.
    attrition : pandas.DataFrame
        The reports dropped in reading.
    provenance : dict
        The version and, with a model, the seed.
    mixtures : ProductFits or None
        The mixture fit of each product, if a model was given.
    """

    kind: ClassVar[str] = "screen"

    pairs: pd.DataFrame
    products: pd.DataFrame
    prior: GammaMixture
    settings: dict[str, Any]
    notes: tuple[str, ...]
    attrition: pd.DataFrame
    provenance: dict[str, Any]
    mixtures: ProductFits | None = None

    def __repr__(self) -> str:
        return f"ScreenFit({counted(len(self.pairs), 'pair')} of {counted(len(self.products), 'product')})"

    @cached_property
    def idata(self) -> xr.DataTree:  # type: ignore[override]
        """A tree with the provenance and no draws."""
        import xarray as xr

        return xr.DataTree(xr.Dataset(attrs=self.provenance))

    @property
    def diagnostics(self) -> Diagnostics:  # type: ignore[override]
        """Not ``ok`` if any product's mixture fit failed, or failed its checks."""
        if self.mixtures is None:
            return Diagnostics("closed forms and empirical Bayes, with no sampling")
        problems = [
            f"The mixture fit {what} for {listed(names)}."
            for status, what in ((FAILED, "gave no result"), (UNRELIABLE, "did not converge"))
            if (names := self.mixtures.products_with(status))
        ]
        if problems:
            problems.append("This does not affect the classical measures, or the other products.")
        return Diagnostics("closed forms, empirical Bayes and one NUTS fit a product", tuple(problems))

    def summary(self) -> pd.DataFrame:
        """Return one row for each product and event reported together, the highest EB05 first.

        Returns
        -------
        pandas.DataFrame
            ``product``, ``event``, the reports with both (``n``) and with each (``n_product``,
            ``n_event``), the columns of `cohort_measures`, and a flag for each rule. With a model, also
            ``log_ror`` and its limits, ``prob_signal``, ``signal`` and ``model_status``; these are
            missing for a failed product, and for an event with under 3 reports in the database.
        """
        if self.mixtures is None:
            return self.pairs.copy()
        fitted = self.mixtures.events.rename(columns={"lower": "log_ror_lower", "upper": "log_ror_upper"})
        wanted = ["product", "event", "log_ror", "log_ror_lower", "log_ror_upper", "prob_signal", "signal"]
        table = self.pairs.merge(fitted[wanted].astype({"signal": "boolean"}), "left", ["product", "event"])
        return table.merge(self.mixtures.status[["product", "model_status"]], "left", "product")

    def flags(self) -> pd.DataFrame:
        """Return which methods flag each row of `summary`, one column a method."""
        flags = self.pairs[list(FLAGS.values())].set_axis(list(FLAGS), axis="columns")
        if not self.settings["adjust"]:
            # Without strata it is the crude ROR, which would be counted twice.
            del flags["MH ROR"]
        if self.mixtures is not None:
            flags[_MIXTURE] = self.summary()["signal"].to_numpy(dtype=bool, na_value=False)
        return flags

    def agreement(self) -> pd.DataFrame:
        """Return each combination of methods that flags a pair, and its number of ``pairs``."""
        flags = self.flags()
        return flags[flags.any(axis=1)].value_counts().rename("pairs").reset_index()

    def by_product(self) -> pd.DataFrame:
        """Return each product's reports, pairs, pairs flagged by each method and, with a model, status."""
        counts = self.flags().assign(pairs=1).groupby(self.pairs["product"]).sum()
        counts = counts[["pairs", *counts.columns[:-1]]].reindex(self.products["product"], fill_value=0)
        table = self.products.join(counts, on="product")
        return table if self.mixtures is None else table.merge(self.mixtures.status, on="product")

    def plot_pairs(self, top: int = 25, ax: Axes | None = None) -> Axes:
        """Draw the EBGM and its 95% limits for the ``top`` pairs by EB05; red ones pass its rule."""
        if top < 1:
            raise InputError(f"top must be 1 or more, got {top}.")
        rows = self.pairs.head(top)
        names = zip(rows["product"].str[:24], rows["event"], strict=True)
        colours = [theme.RED if flagged else theme.BLUE for flagged in rows[FLAGS["EBGM"]]]
        labels = [f"{product}: {event}" for product, event in names]
        ax = theme.forest(labels, rows["ebgm"], rows["ebgm_lower"], rows["ebgm_upper"], ax, colours)
        ax.axvline(1, color=theme.INK, linewidth=0.8)
        theme.ratio_axis(ax.xaxis)
        ax.set_xlabel("EBGM (observed over expected reports, shrunk)")
        return ax

    def plot_shrinkage(self, ax: Axes | None = None) -> Axes:
        """Draw each pair's EBGM against its raw ratio of observed to expected reports."""
        ax = theme.new_axes(ax, height=4.5)
        for low, high, label, colour in (
            (1, 2, "1 or 2 reports", theme.GREY),
            (3, 9, "3 to 9", theme.SKY),
            (10, float("inf"), "10 or more", theme.INK),
        ):
            rows = self.pairs[self.pairs["n"].between(low, high)]
            ax.plot(rows["n"] / rows["expected"], rows["ebgm"], ".", color=colour, markersize=3, label=label)
        theme.ratio_axis(ax.xaxis)
        theme.ratio_axis(ax.yaxis)
        ax.set(xlabel="Observed over expected reports", ylabel="EBGM")
        ax.legend(frameon=False, markerscale=4, loc="upper left")
        return ax

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {"summary": self.summary(), "products": self.by_product()}
        return tables if self.mixtures is None else tables | {"mixture": self.mixtures.events}

    def facts(self) -> dict[str, Any]:
        facts = self.settings | {
            "n_pairs": len(self.pairs),
            "flagged": self.flags().sum().to_dict(),
            "ebgm_prior": asdict(self.prior),
            "notes": list(self.notes),
            "attrition": self.attrition.to_dict("records"),
        }
        if self.mixtures is not None:
            facts |= {"model": self.mixtures.model, "products": self.mixtures.status.to_dict("records")}
        return facts

    def page(self) -> Page:
        flags = self.flags()
        table = self.summary().assign(methods=flags.sum(axis=1))
        flagged = table[table["methods"] > 0]
        rules = RULES | {_MIXTURE: "the model's own call, each product against all other reports"}
        counts = flags.sum().rename_axis("method").reset_index(name="pairs")
        context = {
            "fit": self,
            "page_rows": _PAGE_ROWS,
            "flagged": flagged.head(_PAGE_ROWS),
            "n_flagged": len(flagged),
            "n_agreed": int(flags.all(axis=1).sum()),
            "rules": counts.assign(rule=counts["method"].map(rules)),
        }
        return Page("aestan.signals", "screen.html", context)

    def to_record(self) -> Record:
        tables = {"pairs": self.pairs, "products": self.products, "attrition": self.attrition}
        settings = {"settings": self.settings, "prior": asdict(self.prior), "notes": list(self.notes)}
        if self.mixtures is not None:
            tables |= {"mixture": self.mixtures.events, "status": self.mixtures.status}
            settings["model"] = self.mixtures.model
        return Record(self.idata, self.diagnostics, settings, tables)

    @classmethod
    def from_record(cls, record: Record) -> Self:
        tables, saved = record.tables, record.settings
        return cls(
            tables["pairs"],
            tables["products"],
            GammaMixture(**saved["prior"]),
            saved["settings"],
            tuple(saved["notes"]),
            tables["attrition"],
            {str(name): value for name, value in record.idata.attrs.items()},
            ProductFits(tables["mixture"], tables["status"], saved["model"]) if "model" in saved else None,
        )
