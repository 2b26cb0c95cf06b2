"""The report of a count regression."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from aestan.counts import coefficients, plots
from aestan.counts.priors import PRIORS
from aestan.errors import InputError
from aestan.report import Page

if TYPE_CHECKING:
    from aestan.counts.fit import CountFit

# The checks refit the model and sum each row's probabilities from 0, so large tables are sampled for them.
_MOST_OBSERVATIONS = 200_000
_MOST_PROBABILITIES = 30_000_000
_RESIDUALS_TO_DRAW = 2_000_000


def count_page(fit: CountFit) -> Page:
    sample = _sample_to_check(fit)
    effects = fit.term_effects()
    context = {
        "fit": fit,
        "facts": fit.facts(),
        "cautions": coefficients.cautions(fit),
        "priors": PRIORS,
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
    table = float(np.quantile(problem.cells.y, 0.995))
    share = min(_MOST_OBSERVATIONS / fit.n, _MOST_PROBABILITIES / (len(problem.design) * (table + 1)))
    if share >= 1 or fit.n <= 100:
        return fit
    return replace(fit, problem=problem.sampled(max(share, 100 / fit.n), fit.seed_or(None)))


def _or_refusal(compute: Callable[[], Any]) -> Any:
    try:
        return compute()
    except InputError as refusal:
        return str(refusal)
