"""The whole-database screen: every product against the rest, for every event."""

from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from types import NoneType
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from aestan.arrays import Ints
from aestan.data.cohort.cohort import event_filter
from aestan.data.cohort.strata import AGE_BANDS, as_names, covariate_names
from aestan.data.readers.tidy import read_reports
from aestan.data.reports.reports import Reports
from aestan.data.table import Source, Table
from aestan.data.tables.text import counted, listed
from aestan.data.terms import match_terms
from aestan.engine import provenance, resolve_seed
from aestan.errors import InputError, require_type, suggest
from aestan.signals.classical import classical_flags, measures
from aestan.signals.gamma_poisson import DEFAULT_PRIOR, GammaMixture, fit_prior
from aestan.signals.screening.counts import Pairs
from aestan.signals.screening.fit import FLAGS, ScreenFit
from aestan.signals.screening.products import fit_products

if TYPE_CHECKING:
    from aestan.signals.model import SignalModel

MAX_STRATA = 20_000


def screen(
    reports: Reports | Source,
    *,
    adjust: str | Iterable[str] | None = (),
    age_bands: Sequence[float] | None = AGE_BANDS,
    products: str | Iterable[str] | None = None,
    min_reports: int = 1,
    prior: GammaMixture | None = None,
    model: "SignalModel | bool | None" = None,
    executor: Executor | None = None,
    seed: int | None = None,
) -> ScreenFit:
    """Compare every product with all other reports, for every event reported with it.

    Parameters
    ----------
    reports : Reports, path or pandas.DataFrame
        The database. A path or a frame goes through `read_reports`.
    adjust : list of str
        Columns to stratify by, such as ``["age", "sex"]``. The PRR and ROR stay crude.
    age_bands : sequence of float
        The first age of each band after the youngest.
    products : list of str, optional
        List, and model, only these products. Comparators and the EBGM prior still use all reports.
    min_reports : int
        List only pairs with this many reports. It changes no measure.
    prior : GammaMixture, optional
        The EBGM prior. By default it is fitted to all pairs.
    model : SignalModel or True, optional
        Also fit this mixture model (True for the default one) to each product. This needs CmdStan.
    executor : concurrent.futures.Executor, optional
        Where to run those fits; by default one after another. The results are the same.
    seed : int, optional
        The seed of each of those fits.

    Returns
    -------
    ScreenFit
    """
    if not isinstance(reports, Reports):
        reports = read_reports(reports)
    if not model and executor is not None:
        raise InputError("An executor only runs the mixture fits: give model=True too, or leave it out.")
    require_type("prior", prior, GammaMixture, NoneType)
    seed = resolve_seed(seed) if model else None
    age_bands = AGE_BANDS if age_bands is None else age_bands
    least = event_filter(min_reports, paper=False)
    adjust = covariate_names(Table(reports.table, "The table of reports"), adjust)
    sizes = pd.Series(reports.product_matrix.sum(axis=0), reports.products, dtype="int64")
    chosen = _chosen_products(sizes, as_names(products), len(reports))
    strata = reports.strata(adjust, age_bands)
    pairs = _count(reports, strata, adjust)
    fitted = prior or fit_prior(pairs.crude.a, pairs.sums.expected, zero_truncated=True)
    table = _pair_table(reports, pairs, fitted)
    shown = table[table["product"].isin(chosen) & (table["n"] >= least)].reset_index(drop=True)
    if shown.empty:
        raise InputError(f"No pair to list has {counted(least, 'report')} or more (min_reports).")

    notes = [*reports.notes, *_notes(len(reports), table, shown, bool(adjust))]
    if prior is None and fitted == DEFAULT_PRIOR:
        notes.append("Too few pairs to fit the EBGM prior: DuMouchel's starting values are used as they are.")
    settings: dict[str, Any] = {
        "n_reports": len(reports),
        "n_products": len(reports.products),
        "n_events": len(reports.events),
        "n_strata": int(strata.max()) + 1,
        "adjust": adjust,
        "age_bands": [float(edge) for edge in age_bands] if "age" in adjust else None,
        "min_reports": least,
    }
    listed_products = pd.DataFrame({"product": chosen, "reports": sizes[chosen].to_numpy()})
    mixtures = fit_products(reports, chosen, model, adjust, age_bands, executor, seed) if model else None
    return ScreenFit(
        shown, listed_products, fitted, settings, tuple(notes), reports.attrition, provenance(seed), mixtures
    )


def _chosen_products(sizes: pd.Series, asked: list[str], total: int) -> list[str]:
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


def _count(reports: Reports, strata: Ints, adjust: list[str]) -> Pairs:
    if strata.max() >= MAX_STRATA:
        raise InputError(
            f"Stratifying by {listed(adjust)} makes {strata.max() + 1:,} strata, and the limit is "
            f"{MAX_STRATA:,}. Use fewer or coarser columns."
        )
    pairs = Pairs.count(reports.product_matrix, reports.event_matrix, strata)
    if adjust and not pairs.comparable.any():
        raise InputError(
            f"No stratum of {listed(adjust)} compares one product with another, so the products "
            "cannot be told from the strata. Use fewer or coarser columns."
        )
    return pairs


def _pair_table(reports: Reports, pairs: Pairs, prior: GammaMixture) -> pd.DataFrame:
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
    return table.join(flags).sort_values("eb05", ascending=False, kind="stable")


def _notes(total: int, table: pd.DataFrame, shown: pd.DataFrame, stratified: bool) -> list[str]:
    notes = []
    if len(shown) < len(table):
        notes.append(f"Left out {counted(len(table) - len(shown), 'pair')} by product or number of reports.")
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
