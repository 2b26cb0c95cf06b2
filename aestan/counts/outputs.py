"""What is written of a count regression: its tables, the facts of its run, and its report."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from aestan.counts import plots
from aestan.counts.priors import PRIORS
from aestan.errors import InputError
from aestan.report import Page

if TYPE_CHECKING:
    from aestan.counts.fit import CountFit

# The checks refit the model and sum each row's probabilities from 0, so large tables are sampled for them.
_MOST_OBSERVATIONS = 200_000
_MOST_PROBABILITIES = 30_000_000
_RESIDUALS_TO_DRAW = 2_000_000


def tables(fit: CountFit) -> dict[str, pd.DataFrame]:
    merged = [(name, *pair) for name, groups in fit.model.merged.items() for pair in groups.items()]
    found = {
        "summary": fit.summary(),
        "terms": fit.terms(),
        "ratios": fit.ratios,
        **fit.comparisons,
        "random_effects": fit.random_effects(),
        "merged_levels": pd.DataFrame(merged, columns=["factor", "level", "group"]),
    }
    return {name: table for name, table in found.items() if len(table)}


def facts(fit: CountFit) -> dict[str, Any]:
    model, rows, unfitted = fit.model, fit.observations, len(fit.problem.unfitted)
    found = {
        "family": model.family,
        "family_fitted": fit.problem.family.name,
        "formulas": {name: str(formula) for name, formula in model.formulas.items()},
        "weights": model.weights,
        "reference": dict(model.reference),
        "method": fit.method,
        "rows_read": rows.rows_read,
        "rows_missing": rows.rows_missing,
        "rows_used": len(rows.y),
        **{name: getattr(fit, name) for name in ("n", "log_likelihood", "df", "aic", "bic", "df_free")},
        "aic_free": fit.aic - 2 * unfitted,
        "bic_free": fit.bic - float(np.log(fit.n)) * unfitted,
        "notes": fit.notes,
    }
    if fit.method == "nuts":
        found |= {"priors": PRIORS, "sampler": asdict(model.nuts)}
        found["loo"] = {name: getattr(fit.loo(), name) for name in ("elpd", "se", "unreliable")}
    return found


def page(fit: CountFit) -> Page:
    sample = _sample_to_check(fit)
    effects = fit.term_effects()
    context = {
        "fit": fit,
        "facts": fit.facts(),
        "cautions": fit.cautions,
        "priors": PRIORS,
        "has_interactions": any(len(term) > 1 for each in fit.model.formulas.values() for term in each.terms),
        "sample": sample,
        "repeats": int(np.clip(_RESIDUALS_TO_DRAW // sample.n, 10, 40)),
        "dispersion": _or_refusal(sample.dispersion_tests),
        "replicated": _or_refusal(sample.predictive_checks),
        "term_plot": None if effects.empty else lambda: plots.term_panels(effects),
        "tables": fit.tables(),
    }
    return Page("aestan.counts", "counts.html", context)


def _sample_to_check(fit: CountFit) -> CountFit:
    problem = fit.problem
    top = float(np.quantile(problem.cells.y, 0.995))
    share = min(_MOST_OBSERVATIONS / fit.n, _MOST_PROBABILITIES / (len(problem.design) * (top + 1)))
    if share >= 1 or fit.n <= 100:
        return fit
    return replace(fit, problem=problem.sampled(max(share, 100 / fit.n), int(fit.idata.attrs["seed"])))


def _or_refusal(compute: Callable[[], Any]) -> Any:
    try:
        return compute()
    except InputError as refusal:
        return str(refusal)
