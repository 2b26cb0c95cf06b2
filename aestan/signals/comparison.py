"""Comparing priors on the same curves."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from aestan.engine.loo import Loo, compare, loo
from aestan.errors import InputError
from aestan.signals.calls.calls import Calls
from aestan.signals.mixture.grid import FLOOR, normal_density
from aestan.signals.mixture.mixture import Mixture
from aestan.signals.mixture.posterior import project, weigh
from aestan.signals.mixture.priors import IndependentPrior, MixturePrior

_EVENTS_A_BLOCK = 256


class Candidate(NamedTuple):
    """A prior and its draws. A database's mixture gives ``log_marginals``, which no one event can move."""

    calls: Calls
    curve_settings: Any
    prior: MixturePrior | IndependentPrior
    mixture: Mixture | None
    log_marginals: Any


def compare_priors(candidates: Mapping[str, Candidate]) -> pd.DataFrame:
    if not candidates:
        raise InputError("There are no fits to compare.")
    (first_name, first), *others = candidates.items()
    for name, candidate in others:
        one, other = first.calls.cohort, candidate.calls.cohort
        if not (
            candidate.curve_settings == first.curve_settings
            and one.events.equals(other.events)
            and one.cells.equals(other.cells)
            and not (one.counts != other.counts).nnz
            and np.allclose(first.calls.curves.peak, candidate.calls.curves.peak, atol=0.1)
        ):
            raise InputError(
                f"{name!r} and {first_name!r} are not fits of the same curves, and cannot be compared."
            )
    table = compare({name: _event_loo(candidate) for name, candidate in candidates.items()})
    ranked = [candidates[name].calls for name in table["model"]]
    table[["curve_dic", "effective_parameters"]] = [curve_dic(calls) for calls in ranked]
    return table.assign(signals=[int(calls.signal.sum()) for calls in ranked])


def curve_dic(calls: Calls) -> tuple[float, float]:
    """Return the DIC of the curves, and its effective number of parameters."""
    curves = calls.curves
    draws = calls.log_ror.reshape(-1, len(curves)).T
    blocks = [slice(start, start + _EVENTS_A_BLOCK) for start in range(0, len(draws), _EVENTS_A_BLOCK)]
    mean_drop = sum(curves[block].drop_at(draws[block]).mean(axis=1).sum() for block in blocks)
    parameters = 2 * (mean_drop - curves.drop_at(draws.mean(axis=1, keepdims=True)).sum())
    return float(2 * (mean_drop - curves.peak.sum()) + parameters), float(parameters)


def _event_loo(candidate: Candidate) -> Loo:
    """Predict each event's curve from the prior that the other events give."""
    curves, prior = candidate.calls.curves, candidate.prior
    if isinstance(prior, IndependentPrior):
        projection = project(curves, prior)
        density = normal_density(projection.grid.nodes[None], 0, prior.sd)
        log_marginals = np.log((density + FLOOR) @ projection.weights.T)
    elif candidate.log_marginals is not None:
        log_marginals = np.asarray(candidate.log_marginals)[None]
    else:
        assert candidate.mixture is not None
        evidence = weigh(curves, prior, candidate.calls.cohort.event_totals)[1]
        log_marginals = np.log(evidence.marginals(candidate.mixture))
    return loo((log_marginals + curves.peak)[None])
