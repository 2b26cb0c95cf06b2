"""Ranking finished fits."""

from collections.abc import Mapping

import pandas as pd

from aestan.counts.choose.candidate import CRITERIA, ranked
from aestan.counts.fit import CountFit
from aestan.engine import loo
from aestan.errors import InputError
from aestan.validate import one_of


def compare(fits: Mapping[str, CountFit], criterion: str = "aic") -> pd.DataFrame:
    """Rank fits of the same rows, best first.

    Parameters
    ----------
    fits : mapping
        Fits by name. Fits to different rows are refused: fit each model to ``largest.observe(data)``.
    criterion : {"aic", "bic", "loo"}
        ``"loo"`` needs fits by NUTS.
    """
    one_of("criterion", criterion, (*CRITERIA, "loo"))
    if not fits:
        raise InputError("There are no fits to compare.")
    (first, model), *_ = fits.items()
    for name, fit in fits.items():
        if not fit.observations.same_rows(model.observations):
            raise InputError(
                f"{first!r} ({model.n:,} observations) and {name!r} ({fit.n:,}) were fitted to "
                "different rows, so their likelihoods cannot be compared. "
                "Fit both to largest_model.observe(data)."
            )
    if criterion == "loo":
        table = loo.compare({name: fit.loo() for name, fit in fits.items()})
        return table.assign(converged=[fits[name].diagnostics.ok for name in table["model"]])
    rows = [
        {"model": name, **fit.criteria.columns(), "converged": fit.diagnostics.ok}
        for name, fit in fits.items()
    ]
    return ranked(rows, criterion)
