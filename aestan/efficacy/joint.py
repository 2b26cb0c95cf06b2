"""Joint draws of the two arms' risks, and the contrasts that follow from them."""

from typing import Any

import numpy as np
import xarray as xr
from scipy.special import betainc, betaincinv, expit, gammaincinv, log_expit, logit

from aestan.arrays import Floats
from aestan.efficacy.exact.agreement import held_to
from aestan.efficacy.exact.arms import ArmCounts
from aestan.efficacy.exact.posterior import EfficacyPosterior
from aestan.efficacy.exact.prior import EfficacyPrior
from aestan.engine import (
    Diagnostics,
    Draws,
    Program,
    Sampler,
    Watched,
    diagnose,
    make_idata,
    provenance,
    resolve_seed,
    sample_until_converged,
)

PROGRAM = Program("efficacy")
GUIDE = (
    "risk.1 and risk.2 are the chances of becoming a case in the vaccine and control arms. ve is a fraction."
)
_GOLDEN = (5**0.5 - 1) / 2
# No check would notice a lattice too coarse for its summaries, so it is never smaller than this.
_LEAST_POINTS = 16_000


def stan_data(trial: ArmCounts, prior: EfficacyPrior, paper: bool) -> dict[str, Any]:
    """Return the data of efficacy.stan, which its plain twin takes too."""
    return {"cases": trial.cases, "subjects": trial.exposure, "paper": paper} | prior.stan_data()


def sampled(
    trial: ArmCounts, posterior: EfficacyPosterior, paper: bool, sampler: Sampler, seed: int | None
) -> tuple[xr.DataTree, Diagnostics]:
    """Run efficacy.stan."""
    data, seed = stan_data(trial, posterior.prior, paper), resolve_seed(seed)

    def judge(draws: Draws) -> tuple[Draws, Diagnostics]:
        watched = Watched("the risk ratio", draws["log_rr"]), Watched("the risks", draws["logit_higher"])
        return draws, held_to(posterior, draws["log_rr"], diagnose(draws, *watched))

    draws, diagnostics = sample_until_converged(PROGRAM, data, sampler, seed, judge)
    x = draws["log_rr"]
    log_control = log_expit(draws["logit_higher"]) - np.maximum(x, 0)
    groups = {"posterior": _contrasts(trial, x, log_control), "sample_stats": draws.stats}
    return make_idata(groups, {}, {}, provenance(seed, PROGRAM)), diagnostics


def lattice(
    trial: ArmCounts, posterior: EfficacyPosterior, sampler: Sampler
) -> tuple[xr.DataTree, Diagnostics]:
    """Spread points evenly over the conditional model's posterior.

    A flat prior on the pooled risk or rate supplies the baseline that this model conditions away.
    """
    chains = sampler.chains
    draws = max(sampler.draws, _LEAST_POINTS // chains)
    # A fixed shuffle, so that any run of the points is a fair sample.
    order = np.random.default_rng(0).permutation(chains * draws).reshape(chains, draws)
    log_odds = np.linspace(-15, 15, 1501)
    x = np.interp(logit((order + 0.5) / order.size), log_odds, posterior.quantile(expit(log_odds)))
    log_control = _log_control_quantile(trial, x, (0.5 + order * _GOLDEN) % 1)
    groups = {"posterior": _contrasts(trial, x, log_control)}
    return make_idata(groups, {}, {}, provenance()), Diagnostics("exact quadrature")


def _log_control_quantile(trial: ArmCounts, x: Floats, level: Floats) -> Floats:
    """Return quantiles of the log of the control's risk or rate, given the log risk ratio x."""
    cases, exposure = sum(trial.cases), sum(trial.exposure)
    log_pooled_over_control = np.logaddexp(x + np.log(trial.share), np.log1p(-trial.share))
    if trial.unit == "person_time":
        pooled = gammaincinv(cases + 1, level) / exposure
    else:
        a, b = cases + 1, exposure - cases + 1
        # The pooled risk at which the higher risk would reach 1.
        ceiling = np.exp(log_pooled_over_control - np.maximum(x, 0)) * (1 - 1e-12)
        allowed = betainc(a, b, ceiling)
        pooled = np.where(allowed > 1e-250, betaincinv(a, b, level * allowed), ceiling)
    return np.log(pooled) - log_pooled_over_control


def _contrasts(trial: ArmCounts, x: Floats, log_control: Floats) -> dict[str, Floats]:
    name, log_vaccine = trial.measure, log_control + x
    with np.errstate(over="ignore"):
        ratio = np.exp(x)
    draws = {
        "ve": 1 - ratio,
        f"{name}_ratio": ratio,
        f"{name}_vaccine": np.exp(log_vaccine),
        f"{name}_control": np.exp(log_control),
        f"{name}_difference": np.exp(log_vaccine) - np.exp(log_control),
    }
    if trial.unit == "subjects":
        draws["log_odds_ratio"] = x + np.log(np.expm1(log_control) / np.expm1(log_vaccine))
    return draws
