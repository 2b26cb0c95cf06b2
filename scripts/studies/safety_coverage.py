"""How often do 95% intervals of a rate ratio cover 1, in overdispersed trials with no true difference?

python scripts/studies/safety_coverage.py --trials 400                  (through RateModel and Stan)
python scripts/studies/safety_coverage.py --trials 3000 --quadrature    (the same posteriors on a grid)

Both simulate the same sequence of trials. The grid is fast enough to pin the coverage down.
"""

import argparse

import numpy as np
import pandas as pd
from scipy.special import gammaln

from aestan import RateModel, Sampler
from aestan.safety.posterior import GammaRates
from aestan.safety.rates.calibration import variance_inflation

# Patients in the control and the treated arm, events in a full year, and patients' relative rates.
SCENARIOS = {
    "gamma, variance 1": (100, 100, 7, lambda rng, n: rng.gamma(1, 1, n)),
    "gamma, variance 2, small": (30, 30, 3, lambda rng, n: rng.gamma(0.5, 2, n)),
    "log-normal, 2 to 1": (75, 150, 7, lambda rng, n: rng.lognormal(-0.5, 1, n)),
    "1 in 20 at ten times the rate": (
        150,
        150,
        5,
        lambda rng, n: np.where(rng.random(n) < 0.05, 10, 1) / 1.45,
    ),
}


def simulate(rng, controls, treated, rate, relative_rates):
    size = controls + treated
    years = rng.choice([0.25, 0.5, 1], size, p=[0.1, 0.2, 0.7])
    events = rng.poisson(rate * years * relative_rates(rng, size))
    return pd.DataFrame(
        {"arm": np.repeat(["Control", "Drug"], [controls, treated]), "events": events, "years": years}
    )


def by_stan(trial, seed):
    """Return whether each model's interval covers 1."""
    models = {"default": RateModel(sampler=Sampler(warmup=200, draws=1000)), "Poisson": RateModel("poisson")}
    fits = {name: model.fit(trial, seed=seed) for name, model in models.items()}
    rows = {name: fit.summary().iloc[1] for name, fit in fits.items()}
    covered = {name: row["lower"] <= 1 <= row["upper"] for name, row in rows.items()}
    return covered | {"failed checks": not fits["default"].diagnostics.ok}


def by_quadrature(trial, seed):
    arm = (trial["arm"] == "Drug").to_numpy(int)
    y, exposure = trial["events"].to_numpy(), (trial["years"] / trial["years"].mean()).to_numpy()
    log_rate, root = np.log(y.mean()) + np.linspace(-2.5, 2.5, 161), np.linspace(0.2, 3, 41)[:, None]
    sigma, likelihoods = root**2, []
    for own in (arm == 0, arm == 1):
        total = (gammaln(y[own] + 1 / sigma) - gammaln(1 / sigma)).sum(axis=1, keepdims=True)
        for amount in np.unique(exposure[own]):
            counts, odds = y[own & (exposure == amount)], sigma * np.exp(log_rate) * amount
            total = (
                total + counts.sum() * np.log(odds) - (counts.sum() + len(counts) / sigma) * np.log1p(odds)
            )
        likelihoods.append(total - total.max())
    prior = np.exp(log_rate / 2) / (1 + np.exp(log_rate))

    def prob_higher(powers):
        control, treated = (
            np.exp(power * each) * prior for power, each in zip(powers, likelihoods, strict=True)
        )
        joint = (control * np.exp(-root)).T @ treated
        return (np.triu(joint, 1).sum() + np.trace(joint) / 2) / joint.sum()

    poisson = GammaRates(np.bincount(arm, y) + 0.5, np.bincount(arm, exposure))
    probabilities = {
        "default": prob_higher(1 / variance_inflation(arm, exposure, y, np.ones(len(y)))),
        "plain negative binomial": prob_higher([1, 1]),
        "Poisson": poisson.prob_ratio_above(1, 0, 1),
    }
    return {name: 0.025 <= probability <= 0.975 for name, probability in probabilities.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--trials", type=int, default=400, help="in each scenario")
    parser.add_argument("--quadrature", action="store_true")
    options = parser.parse_args()
    judge = by_quadrature if options.quadrature else by_stan
    print(
        f"Percent of trials; the standard error near 95 is {100 * np.sqrt(0.95 * 0.05 / options.trials):.1f}."
    )
    for number, (scenario, settings) in enumerate(SCENARIOS.items()):
        rng = np.random.default_rng(number)
        results = pd.DataFrame(judge(simulate(rng, *settings), seed) for seed in range(options.trials))
        print(
            f"{scenario}:",
            ", ".join(f"{name} {100 * share:.1f}" for name, share in results.mean().items()),
            flush=True,
        )


if __name__ == "__main__":
    main()
