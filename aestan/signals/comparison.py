"""Comparing priors on the same curves."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from aestan.engine.loo import Loo, compare, loo
from aestan.errors import InputError
from aestan.signals.mixture.grid import FLOOR, normal_density
from aestan.signals.mixture.posterior import project
from aestan.signals.mixture.priors import IndependentPrior

if TYPE_CHECKING:
    from aestan.signals.fit import SignalFit


def curve_dic(fit: "SignalFit") -> tuple[float, float]:
    """Return the DIC of the curves, and its effective number of parameters."""
    draws = fit.log_ror.reshape(-1, len(fit.curves)).T
    blocks = [slice(start, start + 256) for start in range(0, len(draws), 256)]
    mean_drop = sum(fit.curves[block].drop_at(draws[block]).mean(axis=1).sum() for block in blocks)
    parameters = 2 * (mean_drop - fit.curves.drop_at(draws.mean(axis=1, keepdims=True)).sum())
    return float(2 * (mean_drop - fit.curves.peak.sum()) + parameters), float(parameters)


def event_loo(fit: "SignalFit") -> Loo:
    """Predict each event's curve from the prior that the other events give."""
    prior = fit.model.prior
    projection = project(fit.curves, prior)
    nodes = projection.grid.nodes
    density = (
        normal_density(nodes[None], 0, prior.sd)
        if isinstance(prior, IndependentPrior)
        else fit.mixture.density(nodes)
    )
    return loo((np.log((density + FLOOR) @ projection.weights.T) + fit.curves.peak)[None])


def compare_fits(fits: Mapping[str, "SignalFit"]) -> pd.DataFrame:
    """Rank fits of the same curves by leave-one-event-out prediction, with their DIC.

    Parameters
    ----------
    fits : mapping
        Fits by name. They must share their cohort and their kind of curve.

    Returns
    -------
    pandas.DataFrame
        Best first. Each curve is known only up to a constant, so only differences in ``elpd_loo`` and
        ``curve_dic`` mean anything: judge them by ``difference_se``, not ``elpd_se``. ``unreliable``
        counts events whose leave-one-out value cannot be trusted (Pareto k above 0.7).
    """
    if not fits:
        raise InputError("There are no fits to compare.")
    (first_name, first), *others = fits.items()
    for name, fit in others:
        one, other = first.cohort, fit.cohort
        if not (
            fit.model.curve_settings == first.model.curve_settings
            and one.events.equals(other.events)
            and one.cells.equals(other.cells)
            and not (one.counts != other.counts).nnz
        ):
            raise InputError(
                f"{name!r} and {first_name!r} are not fits of the same curves, and cannot be compared."
            )
    table = compare({name: event_loo(fit) for name, fit in fits.items()})
    table[["curve_dic", "effective_parameters"]] = [curve_dic(fits[name]) for name in table["model"]]
    return table.assign(signals=[int(fits[name].calls.signal.sum()) for name in table["model"]])
