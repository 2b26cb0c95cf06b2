"""How often does the 95% interval of a rate ratio cover the truth, when the treated arm leaves sooner?

python scripts/studies/safety_coverage.py --trials 1000                 (each posterior by Laplace's method)
python scripts/studies/safety_coverage.py --trials 100 --rows 1 --stan  (through RateModel too)

Laplace's method is given the pieces and the powers that RateModel gives Stan, and is fifty times as fast.
"""

import argparse

import numpy as np
import pandas as pd
from safety_trials import Scenario, as_trial
from scipy.optimize import minimize
from scipy.special import digamma, gammaln

from aestan import RateModel, Sampler
from aestan.safety.classical import Z
from aestan.safety.rates.calibration import likelihood_powers
from aestan.safety.rates.patients import Patients

SCENARIOS = [
    *(
        Scenario(onsets, leaving, frailty)
        for frailty in ("gamma", "log-normal", "1 in 20 tenfold")
        for onsets in ("early", "constant")
        for leaving in ("at random", "after an event")
    ),
    Scenario("early", "after an event", ratio=2),
    Scenario("early", "after an event", size=30),
    Scenario("early", "the frail first"),
    Scenario("constant", "the frail first"),
    Scenario("early", "after an event", "log-normal", size=1000),
]


def laplace(patients):
    """Return the log rate ratio's mode and limits. The weak priors on rates and on the baseline are left out."""
    arm, y, pieces = patients.arm, patients.events[:, 0], patients.pieces
    power = likelihood_powers(patients, False)[arm]
    time = pieces.time_in(patients.exposure[:, 0]) if pieces else patients.exposure
    onsets = power @ (pieces.events if pieces else patients.events)

    def loss(values):
        log_ratio, log_size, log_baseline = values[0], values[1], values[2:]
        size, ratio = np.exp(log_size), np.exp(log_ratio * arm)
        mu = ratio * (time @ np.exp(log_baseline))
        spread, frailty = np.log1p(mu / size), (size + y) / (size + mu)
        each = y * (log_ratio * arm - log_size) + gammaln(y + size) - gammaln(size) - (y + size) * spread
        gradient = [
            power @ (arm * (y - frailty * mu)),
            size * power @ (digamma(y + size) - digamma(size) - spread + 1 - frailty) + (size**-0.5 - 1) / 2,
            *(onsets - np.exp(log_baseline) * ((power * frailty * ratio) @ time)),
        ]
        return size**-0.5 + log_size / 2 - power @ each - onsets @ log_baseline, -np.array(gradient)

    mode = minimize(loss, [0, 0, *np.log(onsets / (power @ time))], jac=True, method="L-BFGS-B").x
    curvature = [(loss(mode + step)[1] - loss(mode)[1]) / 1e-5 for step in 1e-5 * np.eye(len(mode))]
    return mode[0] + np.array([0, -Z, Z]) * np.sqrt(np.linalg.inv(curvature)[0, 0])


def intervals(drawn, seed, stan):
    arm, days, who, onset, _ = drawn
    counts = np.bincount(who, minlength=len(arm))[:, None]
    subject, nothing = np.arange(len(arm)), pd.DataFrame(index=range(len(arm)))
    patients = Patients(range(2), "", 1, [], subject, arm, days[:, None] / days.mean(), counts, nothing)
    constant, early = laplace(patients), laplace(patients.equally_exposed())
    found = {
        "default": laplace(patients.with_onsets(days, pd.DataFrame({"subject": who, "onset": onset}))),
        "constant rate": constant,
        "no onsets": [(constant[0] + early[0]) / 2, min(constant[1], early[1]), max(constant[2], early[2])],
    }
    if stan:
        fit = RateModel(sampler=Sampler(chains=2, warmup=200)).fit(as_trial(*drawn), seed=seed)
        found["default in Stan"] = np.log(fit.summary().loc[1, ["rate_ratio", "lower", "upper"]].tolist())
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--trials", type=int, default=1000, help="in each scenario")
    parser.add_argument("--rows", type=int, nargs="+", default=range(len(SCENARIOS)), help="counted from 0")
    parser.add_argument("--stan", action="store_true")
    options = parser.parse_args()
    print("Mean ratio; percent that cover the truth; mean width of the log interval.")
    for row in options.rows:
        scenario, rng = SCENARIOS[row], np.random.default_rng(row)
        found = [intervals(scenario.draw(rng), seed, options.stan) for seed in range(options.trials)]
        cells, truth = [], np.log(scenario.ratio)
        for name in found[0]:
            middle, lower, upper = np.transpose([each[name] for each in found])
            covered = 100 * np.mean((lower <= truth) & (truth <= upper))
            cells.append(f"{name} {np.exp(middle.mean()):.2f}; {covered:.1f}; {np.mean(upper - lower):.3f}")
        print(f"{row} {scenario}:", " | ".join(cells), flush=True)


if __name__ == "__main__":
    main()
