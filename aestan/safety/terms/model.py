"""Berry and Berry's model of terms within body systems."""

from dataclasses import dataclass, replace
from pathlib import Path
from types import NoneType
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from aestan import validate
from aestan.core import Model
from aestan.data.trial.terms import KEYS
from aestan.data.trial.trial import choose_control, find_arm
from aestan.engine import (
    REFERENCE_FOLDER,
    Diagnostics,
    Draws,
    Program,
    Sampler,
    Watched,
    diagnose,
    export,
    make_idata,
    provenance,
    resolve_seed,
    sample_until_converged,
)
from aestan.engine.provenance import LARGEST_SEED
from aestan.errors import InputError, require_type
from aestan.files import StrPath
from aestan.safety.terms.comparisons import COMPARISONS
from aestan.safety.terms.fit import TermFit
from aestan.safety.terms.table import TermData, TermTable
from aestan.wording import listed

# Every coordinate is near a standard normal, so 15 steps cross the posterior. Left to itself NUTS takes 31
# or more with many terms: twice the time, for effective draws far beyond what the checks need.
_SAMPLER = Sampler(warmup=200, adapt_delta=0.75, max_depth=4)
# With no control rates to sample, half the draws still leave P(excess) good to about 0.01.
_RISK_SET_SAMPLER = replace(_SAMPLER, draws=500)
_PLAIN_SAMPLER = Sampler(draws=2000)
_LEAST_SHARED_ESS = 100  # nothing is reported of these parameters themselves
_STATS = ("diverging", "n_steps", "energy")
_SHARED = ("mu_gamma_0", "mu_theta_0", "tau2_gamma", "tau2_theta", "null_a", "null_c")
_PRIORS = """\
Effect on a term: 0 with the body system's probability, else Normal(its mean, variance)
Outside risk sets, a term's control log odds or log rate ~ Normal(its body system's mean, variance)
Body systems' means ~ Normal(overall mean, variance); overall means ~ Normal(0, variance 10)
Every variance ~ InverseGamma(3, 1)
Probability of no effect ~ Beta(a, c), with a - 1 and c - 1 ~ Exponential(1)"""


@dataclass(frozen=True)
class TermModel(Model):
    """Each term's effect in each arm against the control, shrunk toward the others of its body system.

    Attributes
    ----------
    exposure : bool, optional
        Whether to allow for time at risk. By default first events are compared within risk sets, as hazard
        ratios, if onsets are known; and otherwise subjects with the event are compared, as odds ratios.
        False always compares subjects. True also takes a table's ``time_at_risk``, as constant rates.
    margin : float
        ``prob_above_margin`` is the probability that the ratio exceeds this.
    sampler : Sampler, optional
        By default 4 chains of 1,000 draws, or of 500 within risk sets.
    """

    exposure: bool | None = None
    margin: float = 2.0
    sampler: Sampler | None = None

    def __post_init__(self) -> None:
        require_type("sampler", self.sampler, Sampler, NoneType)
        validate.number("margin", self.margin, 1, closed=True)

    def __str__(self) -> str:
        return _PRIORS

    def default_sampler(self) -> Sampler:
        return _SAMPLER

    def fit(
        self, data: TermData | TermTable, *, control: str | None = None, seed: int | None = None
    ) -> TermFit:
        """Estimate each term's effect in each arm.

        Parameters
        ----------
        data : Trial, TermCounts, path or pandas.DataFrame
            From `aestan.read_adam` or `read_term_counts`, or a table that `read_term_counts` takes.
        control : str, optional
            The arm that others are set against. By default the one called placebo or control, else the first.
        seed : int, optional

        Returns
        -------
        TermFit
        """
        terms, seed = TermTable.of(data, self.exposure), resolve_seed(seed)
        counts, program = terms.counts, Program(COMPARISONS[terms.comparison].program)
        control, chosen = choose_control(control, counts.arms)
        results, verdicts = {}, {}
        for offset, arm in enumerate(arm for arm in counts.arms if arm != control):
            stan_data, own_seed = terms.stan_data(arm, control), (seed + offset) % (LARGEST_SEED + 1)
            results[arm], verdicts[arm] = sample_until_converged(
                program, stan_data, self._sampler(terms), own_seed, _judge, inits=0.5
            )
        beside = counts.of(control).drop(columns=[*KEYS, "arm"]).add_prefix("control_")
        table = pd.concat(
            [counts.of(arm).join(beside).assign(arm=arm, **checks) for arm, (_, checks) in results.items()],
            ignore_index=True,
        )
        idata = make_idata(
            _stacked([draws for draws, _ in results.values()]),
            {"effect": ["arm", "term"], "prob_null": ["arm", "body_system"]}
            | {name: ["arm"] for name in (*_SHARED, *_STATS)},
            {"arm": list(results), "term": terms.labels, "body_system": terms.body_systems},
            provenance(seed, program),
        )
        diagnostics, notes = Diagnostics.combine(verdicts), counts.notes + chosen
        return TermFit(self, idata, diagnostics, control, notes, table, terms.comparison, terms.shortfall)

    def export_stan(
        self,
        data: TermData | TermTable,
        folder: StrPath,
        *,
        arm: str | None = None,
        control: str | None = None,
        plain: bool = False,
    ) -> Path:
        """Write the program, one arm's data, a guide to the output and ``run.sh``, and return the last.

        The arm may be left out if there is only one. ``plain`` gives the program that reads as the model.
        """
        terms = TermTable.of(data, self.exposure)
        control = choose_control(control, terms.counts.arms)[0]
        treated = [name for name in terms.counts.arms if name != control]
        if arm is None and len(treated) > 1:
            raise InputError(f"The program takes one arm and the control. Name the arm: {listed(treated)}.")
        arm, name = find_arm(arm or treated[0], treated), COMPARISONS[terms.comparison].program
        program = Program(name, REFERENCE_FOLDER) if plain else Program(name)
        sampler = (self.sampler or _PLAIN_SAMPLER) if plain else self._sampler(terms)
        stan_data, guide = terms.stan_data(arm, control, plain), terms.guide(arm, control)
        return export(program, stan_data, folder, sampler.arguments(), guide=guide)

    def _sampler(self, terms: TermTable) -> Sampler:
        return self.sampler or (_RISK_SET_SAMPLER if terms.comparison == "risk_sets" else _SAMPLER)


def _judge(draws: Draws) -> tuple[tuple[Draws, dict[str, Any]], Diagnostics]:
    """Keep what a user reads, with each effect's R-hat and effective sample size."""
    effects = Watched("the terms' effects", draws["effect"])
    kept = {name: draws[name].copy() for name in _SHARED if name in draws.variables}
    shared = Watched("the shared parameters", np.stack(list(kept.values()), axis=2), _LEAST_SHARED_ESS)
    # Adding zero turns -0 into 0.
    kept["effect"] = draws["effect"].astype(np.float32) + 0
    kept["prob_null"] = expit(draws["logit_null"]).astype(np.float32)
    stats = {name: draws.stats[name].copy() for name in _STATS}
    checks = dict(zip(("rhat", "ess"), effects.rhat_and_ess, strict=True))
    return (Draws(kept, stats), checks), diagnose(draws, effects, shared)


def _stacked(runs: list[Draws]) -> dict[str, dict[str, Any]]:
    """Put the arms side by side, thinning any that had to run longer."""
    length = min(run["effect"].shape[1] for run in runs)
    groups = {"posterior": [run.variables for run in runs], "sample_stats": [run.stats for run in runs]}
    return {
        group: {
            name: np.stack([arm[name][:, :: arm[name].shape[1] // length] for arm in arms], axis=2)
            for name in arms[0]
        }
        for group, arms in groups.items()
    }
