"""Berry and Berry's model of terms within body systems."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit

from aestan.data.table import Source
from aestan.data.tables.text import listed
from aestan.data.trial.terms import KEYS, TermCounts, read_term_counts
from aestan.data.trial.trial import Trial, choose_control, find_arm
from aestan.engine import (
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
from aestan.safety.terms.fit import TermFit, count_and_size
from aestan.safety.verdicts import combine

PROGRAM = Program("trial_terms")
MOST_TERMS = 10_000
TermData = Trial | TermCounts | Source

# Every coordinate is near a standard normal, so 15 steps cross the posterior. Left to itself NUTS takes 31
# or more with many terms: twice the time, for effective draws far beyond what the checks need.
_SAMPLER = Sampler(warmup=200, adapt_delta=0.75, max_depth=4)
_LEAST_SHARED_ESS = 100
_STATS = ("diverging", "n_steps", "energy")
_SHARED = ("mu_gamma_0", "mu_theta_0", "tau2_gamma", "tau2_theta", "null_a", "null_c")
_PRIORS = """\
Control {scale} of a term ~ Normal(its body system's mean, variance)
Effect on it: 0 with the body system's probability, else Normal(its mean, variance)
Body systems' means ~ Normal(overall mean, variance); overall means ~ Normal(0, variance 10)
Every variance ~ InverseGamma(3, 1)
Probability of no effect ~ Beta(a, c), with a - 1 and c - 1 ~ Exponential(1)"""


@dataclass(frozen=True)
class TermModel:
    """Each term's effect in each arm against the control, shrunk toward the others of its body system.

    Attributes
    ----------
    exposure : bool
        Compare first events per time at risk, as rate ratios. By default subjects with the event are
        compared, as odds ratios.
    margin : float
        ``prob_above_margin`` is the probability that the ratio exceeds this.
    sampler : Sampler
    """

    exposure: bool = False
    margin: float = 2.0
    sampler: Sampler = field(default=_SAMPLER, repr=False)

    def __post_init__(self) -> None:
        require_type("sampler", self.sampler, Sampler)
        if not 1 <= self.margin < np.inf:
            raise InputError(f"margin must be a ratio of 1 or more, got {self.margin!r}.")

    def __str__(self) -> str:
        return _PRIORS.format(scale="log rate, per average time at risk," if self.exposure else "log odds")

    def fit(self, data: TermData, *, control: str | None = None, seed: int | None = None) -> TermFit:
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
        counts = self.check(data)
        control, chosen = choose_control(control, counts.arms)
        seed = resolve_seed(seed)
        results, verdicts = {}, {}
        for offset, arm in enumerate(arm for arm in counts.arms if arm != control):
            stan_data, own_seed = self._stan_data(counts, arm, control), (seed + offset) % (LARGEST_SEED + 1)
            results[arm], verdicts[arm] = sample_until_converged(
                PROGRAM, stan_data, self.sampler, own_seed, _judge, inits=0.5
            )
        controls = counts.of(control)
        beside = controls.drop(columns=[*KEYS, "arm"]).add_prefix("control_")
        table = pd.concat(
            [counts.of(arm).join(beside).assign(arm=arm, **checks) for arm, (_, checks) in results.items()],
            ignore_index=True,
        )
        idata = make_idata(
            _stacked([draws for draws, _ in results.values()]),
            {"effect": ["arm", "term"], "prob_null": ["arm", "body_system"]}
            | {name: ["arm"] for name in (*_SHARED, *_STATS)},
            {
                "arm": list(results),
                "term": _labels(controls),
                "body_system": list(controls["body_system"].unique()),
            },
            provenance(seed, PROGRAM),
        )
        return TermFit(self, idata, combine(verdicts), control, counts.notes + chosen, table)

    def export_stan(
        self, data: TermData, folder: StrPath, *, arm: str | None = None, control: str | None = None
    ) -> Path:
        """Write the program, one arm's data and ``run.sh``. The arm may be left out if there is only one."""
        counts = self.check(data)
        control = choose_control(control, counts.arms)[0]
        treated = [name for name in counts.arms if name != control]
        if arm is None and len(treated) > 1:
            raise InputError(f"The program takes one arm and the control. Name the arm: {listed(treated)}.")
        stan_data = self._stan_data(counts, find_arm(arm or treated[0], treated), control)
        return export(PROGRAM, stan_data, folder, self.sampler.arguments())

    def to_dict(self) -> dict[str, Any]:
        """Return the choices as plain data."""
        return asdict(self)

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Self:
        """Rebuild a model from `to_dict`."""
        return cls(saved["exposure"], saved["margin"], Sampler(**saved["sampler"]))

    def check(self, data: TermData) -> TermCounts:
        """Return the counts that `fit` would use, or raise the error that it would, without sampling."""
        if isinstance(data, Trial):
            data = data.term_counts()
        counts = data if isinstance(data, TermCounts) else read_term_counts(data)
        if len(counts.arms) < 2:
            raise InputError(f"Terms are compared between arms, but the only arm is {counts.arms[0]!r}.")
        if (terms := len(counts.rows) // len(counts.arms)) > MOST_TERMS:
            raise InputError(f"There are {terms:,} terms, and the limit is {MOST_TERMS:,}. Are they coded?")
        if self.exposure and not ("time_at_risk" in counts.rows and (counts.rows["time_at_risk"] > 0).all()):
            raise InputError(
                "Terms per exposure need time at risk in every arm: TRTDUR with ASTDY or ASTDT, "
                "or a column 'time_at_risk'."
            )
        return counts

    def _stan_data(self, counts: TermCounts, arm: str, control: str) -> dict[str, Any]:
        count, size = count_and_size(self.exposure)
        treated, controls = counts.of(arm), counts.of(control)
        # The average subject's time is the unit, so that the priors mean the same in days as in years.
        unit = ((treated[size] + controls[size]) / (treated["subjects"] + controls["subjects"])).max()
        body, systems = pd.factorize(controls["body_system"])
        return {
            "J": len(body),
            "B": len(systems),
            "body": body + 1,
            "use_time": self.exposure,
            "y_control": controls[count],
            "y_treated": treated[count],
            "size_control": (controls[size] / unit).round(6),
            "size_treated": (treated[size] / unit).round(6),
        }


def _judge(draws: Draws) -> tuple[tuple[Draws, dict[str, Any]], Diagnostics]:
    """Keep what a user reads, with each effect's R-hat and effective sample size."""
    effects = Watched("the terms' effects", draws["effect"])
    shared = Watched(
        "the shared parameters", np.stack([draws[name] for name in _SHARED], axis=2), _LEAST_SHARED_ESS
    )
    kept = {name: draws[name].copy() for name in _SHARED}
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


def _labels(rows: pd.DataFrame) -> list[str]:
    repeated = rows["term"].duplicated(keep=False)
    return list(rows["term"].mask(repeated, rows["term"] + " (" + rows["body_system"] + ")"))
