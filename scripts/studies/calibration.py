"""Simulation-based calibration of the signal model under its default sampler.

    python scripts/studies/calibration.py [--replicates 240] [--workers 1]

Each replicate draws a mixture and log RORs from the prior, in NumPy, simulates counts, fits them, and
ranks the truth among 99 thinned draws. A right posterior gives uniform ranks. The ranks are stored with
the hash of dpm.stan; tests/signals/test_calibration.py judges them, and fails once the program changes.
"""

import argparse
import json
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.integrate import cumulative_trapezoid
from scipy.special import expit
from scipy.stats import nchypergeom_fisher

from aestan import Cohort, MixturePrior, SignalModel
from aestan.signals.batch import run_batch
from aestan.signals.curves.curves import LIMIT
from aestan.signals.curves.likelihood import trace_curves
from aestan.signals.mixture.grid import Grid
from aestan.signals.mixture.mixture import Mixture
from aestan.signals.mixture.posterior import FAST, default_sampler, project

RESULTS = Path(__file__).parents[2] / "tests" / "signals" / "calibration.json"
KEPT_DRAWS = 99

# Model, events, reports a side (comparator, target), and the mean and SD of the intercepts.
# The regression's intercepts come from its own prior, as calibration requires.
SCENARIOS = {
    "rich": (SignalModel(), 400, (6_000, 40_000), (-8.0, 1.5)),
    "sparse": (SignalModel(), 100, (300, 1_000), (-6.5, 1.0)),
    "regression": (SignalModel(curve="regression", nuisance_precision=1 / 9), 100, (100, 400), (0.0, 3.0)),
}


def draw_mixture(prior: MixturePrior, rng: np.random.Generator) -> Mixture:
    sticks = np.append(rng.beta(prior.stick_a, prior.stick_b, prior.components - 1), 1)
    weight = sticks * np.append(1, np.cumprod(1 - sticks[:-1]))
    mean = rng.normal(rng.normal(0, prior.base_sd), rng.uniform(0, prior.spread_max), prior.components)
    variance = rng.gamma(prior.rate_shape, 1 / prior.rate_rate) / rng.gamma(
        prior.precision_shape, 1, prior.components
    )
    return Mixture(weight, mean, np.sqrt(variance))


def on_grid(mixture: Mixture, grid: Grid, uniform: np.ndarray) -> tuple[Mixture, np.ndarray]:
    """Return the mixture and its quantiles as the model has them: SDs floored, and straight between nodes.

    Most draws from the prior have components no wider than that floor, so their extremes depend on it.
    """
    mixture = replace(mixture, sd=grid.widened(mixture.mean, mixture.sd))
    fine = np.linspace(grid.nodes[:-1], grid.nodes[1:], 50, endpoint=False).T.ravel()
    mass = cumulative_trapezoid(np.interp(fine, grid.nodes, mixture.density(grid.nodes)[0]), fine, initial=0)
    return mixture, np.interp(uniform * mass[-1], mass, fine)


def quantities(log_ror: np.ndarray, mixture: Mixture) -> dict[str, np.ndarray]:
    moments = mixture.mean_and_sd()
    return {
        "one event": log_ror[..., 0],
        "median event": np.median(log_ror, axis=-1),
        "largest event": log_ror.max(axis=-1),
        "smallest event": log_ror.min(axis=-1),
        "mixture mean": moments[..., 0],
        "mixture SD": moments[..., 1],
    }


def simulate_counts(model, log_ror, intercept, reports, rng) -> np.ndarray:
    """Simulate as each model assumes: the conditional one takes an event's total as given."""
    if model.curve == "regression":
        return rng.binomial(reports, expit(intercept[:, None] + np.outer(log_ror, [0, 1])))
    total = rng.binomial(sum(reports), expit(intercept))
    in_target = nchypergeom_fisher.rvs(sum(reports), reports[1], total, np.exp(log_ror), random_state=rng)
    return np.column_stack([total - in_target, in_target])


def replicate(scenario: str, seed: int) -> dict[str, int | bool]:
    model, events, reports, intercepts = SCENARIOS[scenario]
    rng = np.random.default_rng([seed, list(SCENARIOS).index(scenario)])
    drawn_mixture = draw_mixture(MixturePrior(), rng)
    uniform, intercept = rng.random(events), rng.normal(*intercepts, events)
    cells = pd.DataFrame({"target": [False, True], "reports": reports})
    # The fit centres its grid on the data, so trial data sets find the grid to simulate on.
    grid = Grid.around(0.0, LIMIT)
    for _ in range(3):
        mixture, log_ror = on_grid(drawn_mixture, grid, uniform)
        counts = simulate_counts(model, log_ror, intercept, reports, rng)
        cohort = Cohort.from_arrays(map(str, range(events)), cells, counts)
        grid = project(trace_curves(cohort, model.curve, model.nuisance_precision, LIMIT), model.prior).grid
    fit = model.fit(cohort, seed)
    truth, drawn = quantities(log_ror, mixture), quantities(fit.log_ror, fit.mixture)
    kept = np.linspace(0, fit.log_ror[..., 0].size - 1, KEPT_DRAWS).astype(int)
    ranks = {name: int((drawn[name].ravel()[kept] < truth[name]).sum()) for name in truth}
    return ranks | {"passed": fit.diagnostics.ok, "attempts": fit.diagnostics.attempts}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=240)
    parser.add_argument("--workers", type=int, default=1)
    options = parser.parse_args()
    scenarios = {}
    with ProcessPoolExecutor(options.workers) as executor:
        for name in SCENARIOS:
            batch = run_batch(
                replicate, {seed: (name, seed) for seed in range(options.replicates)}, executor, name
            )
            if batch.failures:
                raise SystemExit(f"{name}: {batch.failures}")
            scenarios[name] = pd.DataFrame(batch.results.values()).to_dict("list")
            print(name, json.dumps(scenarios[name]), flush=True)
    header = {
        "stan_sha256": FAST.digest,
        "sampler": asdict(default_sampler(MixturePrior())),
        "draws": KEPT_DRAWS,
    }
    RESULTS.write_text(json.dumps(header | {"scenarios": scenarios}) + "\n")


if __name__ == "__main__":
    main()
