"""Groups of events within subgroups of subjects, whose ratios are pooled partly."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from aestan.arrays import Floats, Ints
from aestan.data.trial.trial import Trial
from aestan.engine import Diagnostics, Draws, Program, Sampler, Watched, diagnose, sample_until_converged
from aestan.safety.groups.measures import GroupMeasures
from aestan.safety.posterior import QUANTILES
from aestan.safety.timing.partial_likelihood import stan_rows

PROGRAM = Program("trial_subgroups")
SAMPLER = Sampler(warmup=300)
# On the log scale. The first barely restrains the overall ratio. Under the second, two subgroups' ratios are
# usually within a factor of 2 of each other, and seldom differ by more than 4.
MEAN_SCALE, SPREAD_SCALE = 2.5, 0.5
_POOLED = ["pooled_ratio", "pooled_lower", "pooled_upper", "pooled_prob_higher"]


def by_subgroup(
    trial: Trial, columns: Sequence[str], control: str, sampler: Sampler, seed: int
) -> tuple[pd.DataFrame, Diagnostics]:
    """Return `GroupMeasures` for each value of each column, with the pooled ratios beside the subgroups' own."""
    parts = {}
    for name in columns:
        levels = trial.levels(name)
        for level in levels.cat.categories:
            parts[trial.column(name).name, str(level)] = GroupMeasures.of(
                trial.among(levels == level), control
            )
    table = pd.concat({key: part.table for key, part in parts.items()}, names=["by", "subgroup", "row"])
    sets = {(*key, row): own for key, part in parts.items() for row, own in part.sets.items()}
    compared = table.loc[list(sets)]
    family = compared.groupby(["by", "group", "arm"], sort=False).ngroup().to_numpy()
    log_ratio, diagnostics = pool(list(sets.values()), family, sampler, seed)
    figures = np.vstack([np.exp(np.quantile(log_ratio, QUANTILES, axis=0)), (log_ratio > 0).mean(axis=0)])
    # With no event in any subgroup there is only the prior to report.
    informed = np.bincount(family, [len(own) for own in sets.values()])[family] > 0
    table = table.join(pd.DataFrame(figures.T, compared.index, _POOLED)[informed]).reset_index()
    order = table.groupby(["by", "group"], sort=False).ngroup()
    return table.iloc[np.argsort(order, kind="stable")].drop(columns="row").reset_index(
        drop=True
    ), diagnostics


def pool(sets: list[pd.DataFrame], family: Ints, sampler: Sampler, seed: int) -> tuple[Floats, Diagnostics]:
    """Return (draw, subgroup) log ratios, each shrunk toward the others of its family."""
    numbered = pd.concat([own.assign(comparison=number) for number, own in enumerate(sets)])
    priors = {"mean_scale": MEAN_SCALE, "spread_scale": SPREAD_SCALE}
    data = stan_rows(numbered, len(sets)) | {"F": family.max() + 1, "family": family + 1, **priors}
    return sample_until_converged(PROGRAM, data, sampler, seed, _judge, inits=0.5)


def _judge(draws: Draws) -> tuple[Floats, Diagnostics]:
    log_ratio = draws["log_ratio"]
    verdict = diagnose(draws, Watched("the subgroups' ratios", log_ratio))
    return log_ratio.reshape(-1, log_ratio.shape[2]), verdict
