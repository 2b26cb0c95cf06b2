"""How often do 95% intervals of a rate ratio cover 1, in overdispersed trials with no true difference?

python scripts/studies/safety_coverage.py [--trials 400] [--plain]
"""

import argparse

import numpy as np
import pandas as pd

from aestan import RateModel, Sampler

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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=400, help="in each scenario")
    parser.add_argument("--plain", action="store_true", help="also fit the plain negative binomial")
    options = parser.parse_args()
    sampler = Sampler(warmup=200, draws=1000)
    models = {"default": RateModel(sampler=sampler), "Poisson": RateModel("poisson")}
    if options.plain:
        models["plain"] = RateModel(robust=False, sampler=sampler)
    print(f"Coverage in percent; its standard error is {100 * np.sqrt(0.95 * 0.05 / options.trials):.1f}.")
    for number, (scenario, settings) in enumerate(SCENARIOS.items()):
        rng, covered, failed = np.random.default_rng(number), dict.fromkeys(models, 0), 0
        for seed in range(options.trials):
            trial = simulate(rng, *settings)
            for name, model in models.items():
                fit = model.fit(trial, seed=seed)
                row = fit.summary().iloc[1]
                covered[name] += row["lower"] <= 1 <= row["upper"]
                failed += not fit.diagnostics.ok
        figures = ", ".join(f"{name} {100 * times / options.trials:.1f}" for name, times in covered.items())
        print(f"{scenario}: {figures}; fits with failed checks: {failed}", flush=True)


if __name__ == "__main__":
    main()
