"""The three analyses of one set of subjects: the primary one, efficacy over time, and efficacy by a column."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from aestan.arrays import Ints
from aestan.data.trial.adtte import FollowUp
from aestan.efficacy.exact.posterior import EfficacyPosterior
from aestan.efficacy.intervals import describe_ratio
from aestan.efficacy.settings import EfficacySettings
from aestan.efficacy.subjects import groups, program
from aestan.efficacy.subjects.covariates import Covariates
from aestan.efficacy.subjects.cox import cox_interval
from aestan.efficacy.subjects.fit import Primary
from aestan.efficacy.subjects.person_time import PersonTime, collapse
from aestan.efficacy.subjects.waning import TimeBasis, Waning
from aestan.engine import Diagnostics

# A band needs less precision than a primary result, and its draws cost more.
_WANING_THINNED, _LEAST_DRAWS = 2, 10

# Each analysis's draws, by ArviZ group and variable.
Groups = dict[str, dict[str, Any]]


@dataclass(frozen=True, eq=False)
class Analysed:
    """The subjects who are analysed, with their strata and covariates."""

    follow_up: FollowUp
    stratum: Ints
    covariates: Covariates

    def person_time(self, comparison: Ints | None = None) -> PersonTime:
        """Collapse the subjects, into one comparison unless each case is given its own."""
        people = self.follow_up
        comparison = np.zeros_like(self.stratum) if comparison is None else comparison
        return collapse(
            people.days, people.case, people.vaccinated, self.stratum, self.covariates.matrix, comparison
        )


def primary(
    sets: PersonTime, covariates: Covariates, settings: EfficacySettings, seed: int
) -> tuple[Primary, Groups, Diagnostics]:
    """Estimate one efficacy for the whole trial."""
    found = program.Efficacies.sampled(sets, settings.prior, settings.sampler_for_level, seed)
    ve = found.ve[..., 0]
    posterior = {"ve": ve, "hazard_ratio": 1 - ve}
    given_effects = EfficacyPosterior(settings.prior, *sets.curves(found.mean_effect))
    mean, weights, effects = 1 - given_effects.mean_ratio(), given_effects.component_weights(), []
    if covariates.terms:
        mean = mean if np.isnan(mean) else float(ve.mean())
        component = found.draws["component"].astype(int).ravel() - 1
        weights = np.bincount(component, minlength=len(weights)) / len(component)
        posterior["log_covariate_ratio"] = found.draws["effect"] / covariates.scales
        effects = [
            describe_ratio(each, settings.level)
            for each in np.moveaxis(posterior["log_covariate_ratio"], -1, 0)
        ]
    result = Primary(
        {"mean": mean} | found.describe(0, settings.level, settings.thresholds),
        cox_interval(sets, settings.level),
        pd.DataFrame([{"term": term, **row} for term, row in zip(covariates.terms, effects, strict=True)]),
        tuple(weights.tolist()),
    )
    return result, {"posterior": posterior, "sample_stats": found.draws.stats}, found.diagnostics


def over_time(
    subjects: Analysed, basis: TimeBasis, settings: EfficacySettings, seed: int
) -> tuple[Waning, Groups, Diagnostics]:
    """Estimate efficacy as a curve."""
    data = program.stan_data(subjects.person_time(basis.piece), settings.prior, basis.at_pieces)
    sampler = settings.sampler_for_level
    sampler = replace(sampler, draws=max(sampler.draws // _WANING_THINNED, _LEAST_DRAWS))
    draws, diagnostics = program.run(data, sampler, seed)
    ve, trend = basis.efficacy(draws), draws["shape"][..., 0]
    return (
        Waning.of(basis, ve, trend, settings.level),
        {"waning": {"ve_on_day": ve, "trend": trend}},
        diagnostics,
    )


def by_group(
    subjects: Analysed, grouping: groups.Grouping, settings: EfficacySettings, seed: int
) -> tuple[groups.GroupEfficacy, Groups, Diagnostics]:
    """Estimate each group's efficacy, with the prior for each and the covariates' effects shared."""
    sets = grouping.person_time(subjects.follow_up, subjects.stratum, subjects.covariates.matrix)
    found = program.Efficacies.sampled(sets, settings.prior, settings.sampler_for_level, seed)
    rows = [found.describe(group, settings.level, settings.thresholds) for group in range(sets.comparisons)]
    curves = sets.curves(found.mean_effect)
    result = groups.GroupEfficacy(
        grouping.column,
        grouping.kinds,
        grouping.counts(subjects.follow_up).join(pd.DataFrame(rows)),
        groups.differences(grouping.names, found.draws["level"], settings.level),
        groups.prob_differ(curves, settings.prior),
        tuple(name for name, curve in zip(grouping.names, curves, strict=True) if not curve.cases),
    )
    return result, {"by": {"ve_of_group": found.ve}}, found.diagnostics
