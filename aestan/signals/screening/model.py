"""The whole-database screen: every product against the rest, for every event."""

from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from types import NoneType
from typing import Any

import numpy as np
import pandas as pd

from aestan.data.cohort.cohort import event_filter
from aestan.data.cohort.strata import as_names
from aestan.data.kinds import KINDS, KindSource, term_kinds
from aestan.data.readers.tidy import read_reports
from aestan.data.reports.reports import Reports
from aestan.data.table import Source
from aestan.data.terms import match_terms
from aestan.engine import Diagnostics, make_idata, provenance, resolve_seed, single_threaded
from aestan.errors import InputError, require_type, suggest
from aestan.progress import progress
from aestan.signals.calls.verdicts import ranked, verdicts
from aestan.signals.classical import classical_flags, measures
from aestan.signals.database import DatabaseCurves
from aestan.signals.gamma_poisson import DEFAULT_PRIOR, GammaMixture, fit_prior
from aestan.signals.model import SignalModel
from aestan.signals.screening.counts import PairCounts
from aestan.signals.screening.files import length_notes
from aestan.signals.screening.fit import FLAGS, ScreenFit
from aestan.signals.screening.layout import Layout
from aestan.signals.screening.settings import DatabaseModel
from aestan.wording import counted, listed


@dataclass(frozen=True, kw_only=True)
class ScreenModel(DatabaseModel):
    """The choices of `screen`. Those of the strata, rule and prior are as in `DatabaseModel`.

    Attributes
    ----------
    products : list of str, optional
        List only these. The comparisons and both priors still use all reports.
    min_reports : int
        List only pairs with this many reports. It changes no measure.
    ebgm_prior : GammaMixture, optional
        By default it is fitted to all pairs.
    classical_only : bool
        Fit no model, and so need no compiler.
    """

    products: str | Iterable[str] | None = None
    min_reports: int = 1
    ebgm_prior: GammaMixture | None = None
    classical_only: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        require_type("prior", self.ebgm_prior, GammaMixture, NoneType)
        object.__setattr__(self, "products", tuple(as_names(self.products)) or None)
        object.__setattr__(self, "min_reports", event_filter(self.min_reports, paper=False))

    def fit(
        self,
        reports: Reports | Source,
        *,
        seed: int | None = None,
        executor: Executor | None = None,
        kinds: KindSource | None = None,
    ) -> ScreenFit:
        """Screen a database. The arguments are those of `screen`."""
        reports = reports if isinstance(reports, Reports) else read_reports(reports)
        if self.classical_only and executor is not None:
            raise InputError(
                "An executor only runs the model's blocks of events: with no model, leave it out."
            )
        seed = None if self.classical_only else resolve_seed(seed)
        sizes = pd.Series(reports.product_matrix.sum(axis=0), reports.products, dtype="int64")
        chosen = _chosen_products(sizes[sizes > 0], list(self.products or ()), len(reports))
        layout = Layout.of(reports, self.adjust, self.age_bands, self.companions)
        kind = term_kinds(reports.events, kinds)
        pairs = _count(layout)
        shown = np.flatnonzero(
            reports.products.isin(chosen)[pairs.product] & (pairs.crude.a >= self.min_reports)
        )
        if not len(shown):
            raise InputError(
                f"No pair to list has {counted(self.min_reports, 'report')} or more (min_reports)."
            )
        with progress("Computing the classical measures"):
            fitted = self.ebgm_prior or fit_prior(pairs.crude.a, pairs.sums.expected, zero_truncated=True)
            table = _pair_table(reports, pairs[shown], fitted).assign(
                **layout.event_columns(kind, pairs.event[shown])
            )
        notes = [
            *reports.notes,
            *_notes(len(reports), len(pairs.event), table, bool(layout.adjustment.factors)),
        ]
        if self.ebgm_prior is None and fitted == DEFAULT_PRIOR:
            notes.append(
                "Too few pairs to fit the EBGM prior: DuMouchel's starting values are used as they are."
            )
        settings = layout.settings() | {"min_reports": self.min_reports}
        products = pd.DataFrame({"product": chosen, "reports": sizes[chosen].to_numpy()})

        if seed is None:
            table = table.take(np.lexsort([-table["eb05"], table["kind"] != KINDS[0]])).reset_index(drop=True)
            idata = make_idata({}, {}, {}, provenance(None))
            diagnostics = Diagnostics("closed forms and empirical Bayes, with no sampling")
            settings["companions"] = False
        else:
            with single_threaded():
                whole = DatabaseCurves.of(*layout.collapsed(), executor)
                prior = whole.fit_prior(self.prior, self.sampler or self.default_sampler(), seed)
                rows = whole.pairs.rows_of(pairs.product[shown], pairs.event[shown])
                calls = whole.calls(prior, rows, self.rule)
            idata, diagnostics = prior.labelled(seed), prior.diagnostics
            status = "ok" if diagnostics.ok else "checks failed"
            table = pd.concat([table.iloc[:, :3], calls, table.iloc[:, 3:]], axis=1).assign(
                model_status=status
            )
            bars = np.exp(self.rule.bar(whole.typical, len(whole.totals)))
            table = ranked(
                table.assign(verdict=verdicts(table, table["n"], bars[pairs.product[shown]], self.rule))
            )
            at = reports.products.get_indexer(chosen)
            products = products.assign(
                typical_ror=np.exp(whole.typical[at]), bar=bars[at], model_status=status
            )
            settings["rule"] = self.rule.describe(len(whole.totals), 0)
        notes += length_notes(table)
        return ScreenFit(
            self, table, products, fitted, settings, tuple(notes), reports.attrition, idata, diagnostics
        )


def screen(
    reports: Reports | Source,
    *,
    adjust: str | Iterable[str] | None = None,
    age_bands: Sequence[float] | str | None = None,
    companions: bool | None = None,
    products: str | Iterable[str] | None = None,
    min_reports: int = 1,
    prior: GammaMixture | None = None,
    model: SignalModel | bool | None = True,
    kinds: KindSource | None = None,
    executor: Executor | None = None,
    seed: int | None = None,
) -> ScreenFit:
    """Compare every product with the others, for every event reported with it.

    Parameters
    ----------
    reports : Reports, path or pandas.DataFrame
        The database. A path or a frame goes through `read_reports`. `Reports.filter` chooses a part of it.
    adjust, age_bands, companions
        As in `Reports.cohort`. The PRR and the column ``ror`` stay crude.
    products : list of str, optional
        List only these products. The comparisons and both priors still use all reports.
    min_reports : int
        List only pairs with this many reports. It changes no measure.
    prior : GammaMixture, optional
        The EBGM prior. By default it is fitted to all pairs.
    model : SignalModel or bool
        Whose rule, prior and sampler to use. False gives the classical measures alone, with no compiler.
    kinds : path, DataFrame or mapping, optional
        MedDRA's ``mdhier.asc``, or a table of ``event`` and ``kind``. By default, aestan's word rules.
    executor : concurrent.futures.Executor, optional
        Where to run the blocks of events; by default one after another. The results are the same.
    seed : int, optional

    Returns
    -------
    ScreenFit
    """
    require_type("model", model, SignalModel, bool, NoneType)
    chosen: dict[str, Any] = {"classical_only": not model}
    if isinstance(model, SignalModel):
        if model.negative_controls is not None or model.curve != "conditional":
            raise InputError(
                "Negative controls and regression curves belong to one product: fit that model to "
                "reports.cohort(product), or use aestan signals."
            )
        chosen |= {"rule": model.rule, "prior": model.prior, "sampler": model.sampler}
    return ScreenModel(
        adjust=adjust,
        age_bands=age_bands,
        companions=companions,
        products=products,
        min_reports=min_reports,
        ebgm_prior=prior,
        **chosen,
    ).fit(reports, seed=seed, executor=executor, kinds=kinds)


def _chosen_products(sizes: pd.Series, asked: list[str], total: int) -> list[str]:
    if not total:
        raise InputError("No report is left to screen.")
    known = list(sizes.index)
    found, missing = match_terms(asked, known) if asked else (known, [])
    if missing:
        hint = suggest(missing[0], known) or f" They name {listed(known)}."
        raise InputError(f"No report names the product {missing[0]!r}.{hint}")
    if len(known) < 2 or (sizes[found] == total).all():
        raise InputError(
            f"Every report names {listed(found)}, so there is nothing to compare it with. "
            "The reports must hold more than one product."
        )
    return found


def _count(layout: Layout) -> PairCounts:
    reports, adjust = layout.reports, list(layout.adjustment.factors)
    pairs = PairCounts.count(reports.product_matrix, reports.event_matrix, layout.strata)
    if adjust and not pairs.comparable.any():
        raise InputError(
            f"No stratum of {listed(adjust)} compares one product with another, so the products "
            "cannot be told from the strata. Use fewer or coarser columns."
        )
    return pairs


def _pair_table(reports: Reports, pairs: PairCounts, prior: GammaMixture) -> pd.DataFrame:
    crude = pairs.crude
    table = pd.DataFrame(
        {
            "product": reports.products.take(pairs.product),
            "event": reports.events.take(pairs.event),
            "n": crude.a.astype(np.int64),
            "n_product": (crude.a + crude.b).astype(np.int64),
            "n_event": (crude.a + crude.c).astype(np.int64),
            **measures(crude, pairs.sums, prior),
        }
    )
    flags = classical_flags(table, table["n"]).rename(columns=FLAGS)
    return table.join(flags)


def _notes(total: int, pairs: int, shown: pd.DataFrame, stratified: bool) -> list[str]:
    notes = []
    if len(shown) < pairs:
        notes.append(f"Left out {counted(pairs - len(shown), 'pair')} by product or number of reports.")
    alone = shown["ror_mh"].isna()
    if alone.any():
        where = "in their strata " if stratified else ""
        notes.append(
            f"For {counted(int(alone.sum()), 'pair')} (of {listed(shown['product'][alone].unique(), 3)}), "
            f"all reports {where}name the product or all name the event. With nothing to compare, an IC of 0 "
            "is no evidence of safety."
        )
    dominant = shown["product"][4 * shown["n_product"] > total].unique()
    if len(dominant):
        notes.append(
            f"More than a quarter of the reports name {listed(dominant)}. So common a product weighs on its "
            "own expected counts, which hides signals from IC and EBGM: read its ROR too."
        )
    return notes
