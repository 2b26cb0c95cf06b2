"""Partial pooling of subgroups, in efficacy_subgroups.stan."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from aestan.efficacy import checks
from aestan.efficacy.model import EfficacyModel
from aestan.efficacy.overlap import refuse_overlap
from aestan.efficacy.trial import Trial
from aestan.engine import (
    Diagnostics,
    Draws,
    Program,
    Watched,
    diagnose,
    make_idata,
    provenance,
    resolve_seed,
    sample_until_converged,
)
from aestan.errors import InputError

PROGRAM = Program("efficacy_subgroups")


def stan_data(model: EfficacyModel, rows: Mapping[str, Trial], tau_scale: float) -> dict[str, Any]:
    """Return the data of efficacy_subgroups.stan."""
    trials = list(rows.values())
    method = model.method_for(trials[0])
    if method == "paper":
        raise InputError("The paper's model has no partial pooling. Fit the subgroups separately.")
    if len(trials) < 2:
        raise InputError("Partial pooling needs at least two subgroups.")
    refuse_overlap(rows)
    return {
        "J": len(trials),
        "cases": [trial.cases for trial in trials],
        "exposure": [trial.exposure for trial in trials],
        "binomial_risks": method == "binomial",
        "tau_scale": checks.number("tau_scale", tau_scale, 0, 10),
        **model.prior.stan_data(),
    }


def pool(
    model: EfficacyModel, rows: Mapping[str, Trial], tau_scale: float, seed: int | None
) -> tuple[xr.DataTree, Diagnostics]:
    """Sample each subgroup's efficacy, the typical efficacy, and the spread tau."""
    seed = resolve_seed(seed)
    watched = {"the subgroups' efficacies": "log_rr", "the typical efficacy": "mu", "their spread": "tau"}

    def judge(draws: Draws) -> tuple[Draws, Diagnostics]:
        return draws, diagnose(draws, *(Watched(name, draws[key]) for name, key in watched.items()))

    data = stan_data(model, rows, tau_scale)
    draws, diagnostics = sample_until_converged(PROGRAM, data, model.sampler, seed, judge)
    posterior = {"ve": -np.expm1(draws["log_rr"]), "typical_ve": -np.expm1(draws["mu"]), "tau": draws["tau"]}
    groups = {"posterior": posterior, "sample_stats": draws.stats}
    idata = make_idata(groups, {"ve": ["subgroup"]}, {"subgroup": list(rows)}, provenance(seed, PROGRAM))
    return idata, diagnostics
