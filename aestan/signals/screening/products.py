"""The mixture model for each product of a screen, against all other reports."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import pandas as pd

from aestan.data.cohort.cohort import Cohort
from aestan.data.reports.reports import Reports
from aestan.engine import Diagnostics, single_threaded
from aestan.errors import InputError
from aestan.progress import announce
from aestan.signals.batch import run_batch

if TYPE_CHECKING:
    from aestan.signals.model import SignalModel

OK, UNRELIABLE, FAILED = "ok", "checks failed", "failed"
_MANY_PRODUCTS = 20
_COLUMNS = {
    "event": "str",
    "n_target": "int64",
    "n_comparator": "int64",
    **dict.fromkeys(["log_ror", "sd", "lower", "upper", "prob_signal"], "float64"),
    **dict.fromkeys(["signal", "informative", "bound"], "bool"),
    "ess": "float64",
    "rhat": "float64",
}


@dataclass(frozen=True, eq=False)
class ProductFits:
    """The outcome of one mixture fit a product.

    Attributes
    ----------
    events : pandas.DataFrame
        The summaries of all the fits, after a column ``product``.
    status : pandas.DataFrame
        ``product``, ``model_status`` ("ok", "checks failed" or "failed") and ``model_message``.
    model : str
        The model as it prints.
    """

    events: pd.DataFrame
    status: pd.DataFrame
    model: str

    def products_with(self, status: str) -> list[str]:
        """Return the products whose fit ended in one way."""
        return list(self.status["product"][self.status["model_status"] == status])


def fit_products(
    reports: Reports,
    products: list[str],
    model: "SignalModel | bool",
    adjust: list[str],
    age_bands: Sequence[float],
    executor: Executor | None,
    seed: int | None,
) -> ProductFits:
    """Fit every product with the same seed, so that a fit of one product alone repeats its rows."""
    from aestan.signals.model import SignalModel

    model = SignalModel() if isinstance(model, bool) else model
    if not isinstance(model, SignalModel):
        raise InputError(f"model must be True or a SignalModel, got {model!r}.")
    if len(products) > _MANY_PRODUCTS:
        announce(
            f"Fitting the mixture to {len(products):,} products, at some seconds each. "
            "Name the products that you need to finish sooner."
        )

    def count(product: str) -> Cohort:
        return reports.cohort(product, adjust=adjust, age_bands=age_bands).without_cases()

    # Counted here, so that workers are sent small tables and never the reports.
    cohorts, failures = run_batch(count, {name: (name,) for name in products}, description="Counting")
    # Held throughout: fits on threads would otherwise lift the limit under each other.
    with single_threaded():
        fits, fit_failures = run_batch(
            partial(_fit_one, model, seed),
            {name: (cohort,) for name, cohort in cohorts.items()},
            executor,
            "Fitting each product",
        )
    status = {name: (FAILED, message) for name, message in (failures | fit_failures).items()}
    status |= {name: (OK if checks.ok else UNRELIABLE, str(checks)) for name, (_, checks) in fits.items()}
    summaries = [summary.assign(product=name) for name, (summary, _) in fits.items()]
    types = {"product": "str", **_COLUMNS}
    events = pd.concat(summaries, ignore_index=True) if summaries else pd.DataFrame(columns=list(types))
    return ProductFits(
        events[list(types)].astype(types),
        pd.DataFrame(
            [(name, *status[name]) for name in products], columns=["product", "model_status", "model_message"]
        ),
        str(model),
    )


def _fit_one(model: "SignalModel", seed: int | None, cohort: Cohort) -> tuple[pd.DataFrame, Diagnostics]:
    fit = model.fit(cohort, seed=seed)
    return fit.summary()[list(_COLUMNS)], fit.diagnostics
