"""Running efficacy_times.stan."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from aestan.arrays import Floats, Ints
from aestan.data.trial.adtte import FollowUp
from aestan.efficacy.exact.agreement import held_to
from aestan.efficacy.exact.posterior import EfficacyPosterior
from aestan.efficacy.exact.prior import EfficacyPrior
from aestan.efficacy.intervals import describe_draws
from aestan.efficacy.subjects.covariates import Covariates
from aestan.efficacy.subjects.person_time import PersonTime
from aestan.engine import Diagnostics, Draws, Program, Sampler, Watched, diagnose, sample_until_converged

PROGRAM = Program("efficacy_times")
# Standard deviations of the priors, on the log hazard. A covariate's is for a category or a standard deviation.
EFFECT_SCALE = 2.5
# The trend's is for the whole follow-up, and makes a fall from 90% to 30% ordinary. The bends' is half-normal.
TREND_SCALE, BEND_SCALE = 2.0, 1.0


def stan_data(sets: PersonTime, prior: EfficacyPrior, basis: Floats | None = None) -> dict[str, Any]:
    """Return the data. Each comparison has its own efficacy, unless a `basis` draws a curve through them."""
    comparisons = sets.comparisons
    group = np.arange(comparisons) if basis is None else np.zeros(comparisons, int)
    basis = np.zeros((comparisons, 0)) if basis is None else basis
    return {
        **prior.stan_data(),
        "G": group.max() + 1,
        "J": comparisons,
        "group": group + 1,
        "vaccine_cases": sets.by_comparison(sets.vaccine_cases),
        "R": len(sets.cases),
        "comparison": sets.comparison + 1,
        "first_set": np.searchsorted(sets.comparison, np.arange(comparisons + 1)) + 1,
        "cases": sets.cases,
        "P": len(sets.covariates),
        "C": sets.covariates.shape[1],
        "covariates": sets.covariates,
        "case_totals": sets.case_totals,
        "effect_scale": EFFECT_SCALE,
        "L": sets.leaving.nnz,
        "leaving": sets.leaving.data,
        "leaving_column": sets.leaving.indices + 1,
        "leaving_start": sets.leaving.indptr + 1,
        "from_row": sets.from_row + 1,
        "past_row": sets.past_row + 1,
        "M": basis.shape[1],
        "basis": basis,
        "trend_scale": TREND_SCALE,
        "bend_scale": BEND_SCALE,
        **_rough_values(sets, group, basis),
    }


def _rough_values(sets: PersonTime, group: Ints, basis: Floats) -> dict[str, Floats]:
    share, of_group = sets.shares(), group[sets.comparison]
    compared = sets.cases * (share > 0) * (share < 1)

    def split(vaccine: Floats) -> Floats:
        return np.column_stack(
            [np.bincount(of_group, compared * p, group.max() + 1) for p in (vaccine, 1 - vaccine)]
        )

    cases, exposure = split(sets.vaccine_cases / sets.cases), split(share) + 0.5
    rates = (cases + 0.5) / exposure
    hazard = share * (rates[:, 0] / rates[:, 1])[of_group]
    chance = hazard / (hazard + 1 - share)
    spread = np.average(sets.covariates**2, axis=0, weights=sets.leaving.sum(axis=0))
    return {
        "rough_cases": cases,
        "rough_exposure": exposure,
        "shape_score": sets.by_comparison(sets.vaccine_cases - sets.cases * chance) @ basis,
        "shape_information": sets.by_comparison(sets.cases * chance * (1 - chance)) @ basis**2,
        "effect_error": (sets.cases.sum() * spread + EFFECT_SCALE**-2) ** -0.5,
    }


def plain_data(
    follow_up: FollowUp, stratum: Ints, covariates: Covariates, prior: EfficacyPrior
) -> dict[str, Any]:
    """Return the data of the plain program."""
    order = np.lexsort([-follow_up.days, stratum])
    return {
        "N": len(order),
        "stratum": stratum[order] + 1,
        "days": follow_up.days[order],
        "is_case": follow_up.case[order].astype(int),
        "vaccinated": follow_up.vaccinated[order].astype(int),
        "C": len(covariates.terms),
        "covariates": covariates.matrix[order],
        "effect_scale": EFFECT_SCALE,
        **prior.stan_data(),
    }


def guide(arms: tuple[str, str], covariates: Covariates) -> str:
    """Return how to read the plain program's output."""
    effects = (
        f"effect.{k} divided by {scale:.6g} is the log hazard ratio of {term!r}."
        for k, (term, scale) in enumerate(zip(covariates.terms, covariates.scales, strict=True), 1)
    )
    return "\n".join(
        [f"ve is 1 - the hazard of {arms[0]!r} over that of {arms[1]!r}, as a fraction.", *effects]
    )


def run(
    data: dict[str, Any], sampler: Sampler, seed: int, exact: Sequence[EfficacyPosterior] = ()
) -> tuple[Draws, Diagnostics]:
    """Sample until the checks pass, holding each group's draws to its `exact` posterior where there is one."""
    watched = {"efficacy": "level"}
    watched |= {"the covariates' effects": "effect"} if data["C"] else {}
    watched |= {"the curve of efficacy": "shape"} if data["M"] else {}

    def judge(draws: Draws) -> tuple[Draws, Diagnostics]:
        verdict = diagnose(draws, *(Watched(name, draws[key]) for name, key in watched.items()))
        for group, posterior in enumerate(exact):
            verdict = held_to(posterior, draws["level"][..., group], verdict)
        return draws, verdict

    return sample_until_converged(PROGRAM, data, sampler, seed, judge)


@dataclass(frozen=True, eq=False)
class Efficacies:
    """The posterior of each comparison's efficacy.

    With no covariates it is one-dimensional, and `exact` gives it with no Monte Carlo error.
    """

    draws: Draws
    diagnostics: Diagnostics
    exact: tuple[EfficacyPosterior, ...]

    @classmethod
    def sampled(cls, sets: PersonTime, prior: EfficacyPrior, sampler: Sampler, seed: int) -> Efficacies:
        """Give each comparison the prior, and sample."""
        exact = (
            () if sets.covariates.size else tuple(EfficacyPosterior(prior, curve) for curve in sets.curves())
        )
        return cls(*run(stan_data(sets, prior), sampler, seed, exact), exact)

    @property
    def ve(self) -> Floats:
        """Draws, as (chain, draw, comparison)."""
        with np.errstate(over="ignore"):
            return np.asarray(-np.expm1(self.draws["level"]))

    @property
    def mean_effect(self) -> Floats | None:
        """The covariates' effects, if there are any."""
        return None if self.exact else self.draws["effect"].mean(axis=(0, 1))

    def describe(self, comparison: int, level: float, thresholds: Sequence[float]) -> dict[str, float]:
        """Return a comparison's median, limits and probability above each threshold."""
        if self.exact:
            return self.exact[comparison].describe(level, thresholds)
        return describe_draws(self.ve[..., comparison], level, thresholds)
