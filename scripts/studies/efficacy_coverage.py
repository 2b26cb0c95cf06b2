"""How often the intervals from ADTTE hold the truth, and how often waning or a difference is claimed.

Usage: python scripts/studies/efficacy_coverage.py [TRIALS]

Each trial has 3,000 + 3,000 subjects and about 300 cases, and is stratified by region and adjusted for nothing.
"""

import sys
from collections.abc import Callable

import numpy as np
import pandas as pd

from aestan import EfficacyPrior, Sampler
from aestan.arrays import Floats
from aestan.data.trial.adtte import read_adtte
from aestan.efficacy import TimeToCaseModel, simulate_adtte
from aestan.efficacy.exact.posterior import EfficacyPosterior
from aestan.efficacy.subjects import analyses, groups
from aestan.efficacy.subjects.covariates import read_covariates, read_strata
from aestan.efficacy.subjects.waning import TimeBasis
from aestan.progress import progress

CURVES: dict[str, Callable[[Floats], Floats]] = {
    "constant 70%": lambda days: np.full(len(days), 0.7),
    "90% to 40%, in a line": lambda days: 0.9 - 0.5 * days / 365,
    "95% to 40%, mostly early": lambda days: 0.4 + 0.55 * np.exp(-days / 90),
    "rises for 9 weeks, then falls": lambda days: 0.9 * -np.expm1(-days / 20) * np.exp(-days / 500),
    "85%, then 45% from day 180": lambda days: np.where(days < 180, 0.85, 0.45),
}
# One chain of 500 draws for the curve: its Monte Carlo error can only lower the coverage.
MODEL = TimeToCaseModel(sampler=Sampler(chains=1, warmup=100, draws=1000, retries=0))


def subjects(curve: Callable[[Floats], Floats], seed: int) -> analyses.Analysed:
    people = read_adtte(simulate_adtte(curve, (3000, 3000), 0.08, seed))
    stratum, _ = read_strata(people.table, ["REGION"])
    return analyses.Analysed(people, stratum, read_covariates(people.table, [], people.vaccinated))


def waning(name: str, seeds: range) -> None:
    inside, falls = [], []
    with progress(name, len(seeds)) as advance:
        for seed in seeds:
            trial = subjects(CURVES[name], seed)
            basis = TimeBasis.through(0, trial.follow_up.days, trial.follow_up.case)
            found, *_ = analyses.over_time(trial, basis, MODEL, seed)
            truth = pd.Series(CURVES[name](basis.days))
            inside.append(truth.between(found.curve["lower"], found.curve["upper"]))
            falls.append(found.prob_falls > 0.975)
            advance(1)
    by_day = np.mean(inside, axis=0)
    print(f"{name}: the band covers {by_day.mean():.1%}, {by_day.min():.1%} on its worst day; ", end="")
    print(f"said to fall in {np.mean(falls):.1%} of {len(seeds)} trials", flush=True)


def constant(seeds: range) -> None:
    """The exact posteriors need no sampling. Efficacy is the same in both sexes."""
    covers, differ = [], []
    for seed in seeds:
        trial = subjects(CURVES["constant 70%"], seed)
        ve = EfficacyPosterior(EfficacyPrior(), *trial.person_time().curves()).describe(0.95)
        covers.append(ve["lower"] <= 0.7 <= ve["upper"])
        sexes = groups.Grouping.read(trial.follow_up, "SEX")
        sets = sexes.person_time(trial.follow_up, trial.stratum, trial.covariates.matrix)
        differ.append(groups.prob_differ(sets.curves(), EfficacyPrior()))
    print(
        f"One efficacy: covered in {np.mean(covers):.1%} of {len(seeds)} trials; P(differs by sex) has ",
        end="",
    )
    print(f"median {np.median(differ):.2f}, and passes 0.9 in {np.mean(np.array(differ) > 0.9):.1%}")


if __name__ == "__main__":
    trials = int(sys.argv[1]) if len(sys.argv) > 1 else 200
    for number, name in enumerate(CURVES):
        waning(name, range(10_000 * number, 10_000 * number + trials))
    constant(range(2 * trials))
