"""Partial pooling of the subgroups of each split, in efficacy_subgroups.stan."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from aestan import validate
from aestan.efficacy.exact.likelihood import Method
from aestan.efficacy.exact.prior import EfficacyPrior
from aestan.efficacy.subgroups.table import Subgroup
from aestan.engine import (
    Diagnostics,
    Draws,
    Program,
    Sampler,
    Watched,
    diagnose,
    make_idata,
    provenance,
    sample_until_converged,
)
from aestan.errors import InputError

PROGRAM = Program("efficacy_subgroups")
# Half-normal with this scale, tau makes risk ratios that differ twofold ordinary, and tenfold rare.
TAU_SCALE = 0.5
_WATCHED = {"the subgroups' efficacies": "log_rr", "the typical efficacy": "mu", "their spread": "tau"}


def pooled_splits(rows: Sequence[Subgroup]) -> list[list[Subgroup]]:
    """Return the rows of each split that has several. A row alone in its split has nothing to pool with."""
    splits: dict[str | None, list[Subgroup]] = {}
    for row in rows:
        splits.setdefault(row.split, []).append(row)
    if pooled := [members for members in splits.values() if len(members) > 1]:
        return pooled
    raise InputError("Partial pooling needs at least two subgroups in one split.")


def stan_data(
    rows: Sequence[Subgroup], method: Method, prior: EfficacyPrior, tau_scale: float
) -> dict[str, Any]:
    """Return the data of efficacy_subgroups.stan, for one split."""
    if method == "paper":
        raise InputError("The paper's model has no partial pooling. Fit the subgroups separately.")
    return {
        "J": len(rows),
        "cases": [row.counts.cases for row in rows],
        "exposure": [row.counts.exposure for row in rows],
        "binomial_risks": method == "binomial",
        "tau_scale": validate.number("tau_scale", tau_scale, 0, 10),
        **prior.stan_data(),
    }


def guide(rows: Sequence[Subgroup]) -> str:
    """Return how to read the plain program's output."""
    lines = [f"ve.{j} is the efficacy, as a fraction, of {row.label!r}." for j, row in enumerate(rows, 1)]
    return "\n".join([*lines, "log_rr is log(1 - ve), normal with mean log(1 - typical_ve) and spread tau."])


def pool(
    rows: Sequence[Subgroup],
    method: Method,
    prior: EfficacyPrior,
    tau_scale: float,
    sampler: Sampler,
    seed: int,
) -> tuple[xr.DataTree, Diagnostics]:
    """Sample each subgroup's efficacy, and each split's typical efficacy and spread tau."""
    splits = pooled_splits(rows)
    runs = [
        sample_until_converged(PROGRAM, stan_data(members, method, prior, tau_scale), sampler, seed, _judge)
        for members in splits
    ]
    # A split that needed a longer run is thinned to the length of the others.
    length = min(verdict.draws for _, verdict in runs)
    draws = [run.thinned(verdict.draws // length) for run, verdict in runs]
    named = rows[0].split is not None

    def by_split(arrays: list[Any]) -> Any:
        return np.stack(arrays, axis=-1) if named else arrays[0]

    posterior = {
        "ve": -np.expm1(np.concatenate([run["log_rr"] for run in draws], axis=-1)),
        "typical_ve": -np.expm1(by_split([run["mu"] for run in draws])),
        "tau": by_split([run["tau"] for run in draws]),
    }
    stats = {name: by_split([run.stats[name] for run in draws]) for name in draws[0].stats}
    dims = {"ve": ["subgroup"]} | {name: ["split"] for name in ("typical_ve", "tau", *stats) if named}
    coords = {
        "subgroup": [row.label for members in splits for row in members],
        "split": [members[0].split for members in splits],
    }
    idata = make_idata(
        {"posterior": posterior, "sample_stats": stats}, dims, coords, provenance(seed, PROGRAM)
    )
    return idata, max((verdict for _, verdict in runs), key=lambda v: (not v.ok, v.max_rhat))


def _judge(draws: Draws) -> tuple[Draws, Diagnostics]:
    return draws, diagnose(draws, *(Watched(name, draws[key]) for name, key in _WATCHED.items()))
