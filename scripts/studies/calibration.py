"""Simulation-based calibration of the signal model under its default sampler.

    python scripts/studies/calibration.py [SCENARIO...] [--replicates 240] [--workers 1]

Each replicate draws a mixture and log RORs from the prior, in NumPy, simulates counts, fits them, and ranks the
truth among 99 thinned draws. A right posterior gives uniform ranks. The ranks are stored with digests of dpm.stan
and of the Python that feeds it; tests/signals/test_calibration.py judges them, and fails once either changes.
A run goes on from the stored replicates while those digests hold.

The scenario "database" is the screen's route, on reports of products that are given together. A product's pairs share
the error of its typical ROR, so only one of them is ranked. The coverage of all pairs is printed too.
"""

import argparse
import json
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.integrate import cumulative_trapezoid
from scipy.special import expit
from scipy.stats import nchypergeom_fisher

from aestan import Cohort, MixturePrior, ScreenModel, SignalModel
from aestan.signals.batch import run_all
from aestan.signals.curves.curves import LIMIT
from aestan.signals.curves.likelihood import trace_curves
from aestan.signals.database import DatabaseCurves
from aestan.signals.mixture.frequency import Frequencies
from aestan.signals.mixture.grid import Grid
from aestan.signals.mixture.mixture import Mixture
from aestan.signals.mixture.posterior import project
from aestan.signals.screening.layout import Layout

TESTS = Path(__file__).parents[2] / "tests"
sys.path.append(str(TESTS))
from calibrated_code import stamp  # noqa: E402
from signal_data import simulated_database  # noqa: E402

STORED = TESTS / "signals/calibration"
KEPT_DRAWS = 99
SAVED_EVERY = 20

# Model, events, reports a side (comparator, target), and the mean and SD of the intercepts. The regression's
# intercepts come from its own prior, as calibration requires; it does not condition on totals, so it has no tilt.
REGRESSION = SignalModel(prior=MixturePrior(tilt_sd=0), curve="regression", nuisance_precision=1 / 9)
SCENARIOS = {
    "rich": (SignalModel(), 400, (6_000, 40_000), (-8.0, 1.5)),
    "sparse": (SignalModel(), 100, (300, 1_000), (-6.5, 1.0)),
    "regression": (REGRESSION, 100, (100, 400), (0.0, 3.0)),
}


def draw_mixture(prior: MixturePrior, rng: np.random.Generator) -> Mixture:
    sticks = np.append(rng.beta(prior.stick_a, prior.stick_b, prior.components - 1), 1)
    weight = sticks * np.append(1, np.cumprod(1 - sticks[:-1]))
    mean = rng.normal(rng.normal(0, prior.base_sd), rng.uniform(0, prior.spread_max), prior.components)
    variance = rng.gamma(prior.rate_shape, 1 / prior.rate_rate) / rng.gamma(
        prior.precision_shape, 1, prior.components
    )
    return Mixture(
        weight, mean, np.sqrt(variance), rng.normal(0, prior.tilt_sd, 2) if prior.tilt_sd else None
    )


def on_grid(
    mixture: Mixture, grid: Grid, frequencies: Frequencies, uniform: np.ndarray
) -> tuple[Mixture, np.ndarray]:
    """Return the mixture and its quantiles as the model has them: SDs floored, and straight between nodes.

    Most draws from the prior have components no wider than that floor, so their extremes depend on it.
    """
    mixture = replace(mixture, sd=grid.widened(mixture.mean, mixture.sd))
    fine = np.linspace(grid.nodes[:-1], grid.nodes[1:], 50, endpoint=False).T.ravel()
    log_ror = np.empty(len(uniform))
    for events, (density,) in frequencies.priors(mixture.density(grid.nodes), mixture.tilt, grid):
        mass = cumulative_trapezoid(np.interp(fine, grid.nodes, density), fine, initial=0)
        log_ror[events] = np.interp(uniform[events] * mass[-1], mass, fine)
    return mixture, log_ror


def quantities(log_ror: np.ndarray, mixture: Mixture) -> dict[str, np.ndarray]:
    moments = mixture.mean_and_sd()
    return {
        "one event": log_ror[..., 0],
        "median event": np.median(log_ror, axis=-1),
        "largest event": log_ror.max(axis=-1),
        "smallest event": log_ror.min(axis=-1),
        "mixture mean": moments[..., 0],
        "mixture SD": moments[..., 1],
    } | ({} if mixture.tilt is None else {"tilt": mixture.tilt[..., 0]})


def simulate_counts(model, log_ror, intercept, total, reports, rng) -> np.ndarray:
    """Simulate as each model assumes: the conditional one takes an event's total as given."""
    if model.curve == "regression":
        return rng.binomial(reports, expit(intercept[:, None] + np.outer(log_ror, [0, 1])))
    in_target = nchypergeom_fisher.rvs(sum(reports), reports[1], total, np.exp(log_ror), random_state=rng)
    return np.column_stack([total - in_target, in_target])


def rank(draws: np.ndarray, truth: float) -> int:
    return int((draws.ravel()[np.linspace(0, draws.size - 1, KEPT_DRAWS).astype(int)] < truth).sum())


def replicate(scenario: str, seed: int) -> dict[str, int | bool]:
    model, events, reports, intercepts = SCENARIOS[scenario]
    rng = np.random.default_rng([seed, list(SCENARIOS).index(scenario)])
    drawn_mixture = draw_mixture(model.prior, rng)
    uniform, intercept = rng.random(events), rng.normal(*intercepts, events)
    total = rng.binomial(sum(reports), expit(intercept))
    cells = pd.DataFrame({"target": [False, True], "reports": reports})
    # The fit centres its grid on the data, so trial data sets find the grid to simulate on.
    grid = Grid.around(0.0, LIMIT)
    for _ in range(3):
        mixture, log_ror = on_grid(drawn_mixture, grid, Frequencies.of(total), uniform)
        counts = simulate_counts(model, log_ror, intercept, total, reports, rng)
        cohort = Cohort.from_arrays(map(str, range(events)), cells, counts)
        grid = project(trace_curves(cohort, model.curve, model.nuisance_precision, LIMIT), model.prior).grid
    fit = model.fit(cohort, seed)
    truth, drawn = quantities(log_ror, mixture), quantities(fit.log_ror, fit.mixture)
    ranks = {name: rank(drawn[name], truth[name]) for name in truth}
    return ranks | {"passed": fit.diagnostics.ok, "attempts": fit.diagnostics.attempts}


def database_pairs(seed: int) -> pd.DataFrame:
    """Most true log RORs are near 0, a tenth are not, and every product has its own general over-reporting."""
    rng, shape = np.random.default_rng([seed, len(SCENARIOS)]), (30, 150)
    truth = rng.normal(0, np.where(rng.random(shape) < 0.1, 1.0, 0.15)) + rng.normal(0, 0.1, (shape[0], 1))
    model = ScreenModel()
    whole = DatabaseCurves.of(
        *Layout.of(simulated_database(truth, 30_000, seed), None, None, None).collapsed()
    )
    prior, pairs = whole.fit_prior(model.prior, model.default_sampler(), seed), whole.pairs
    typical = whole.typical[pairs.product]
    _, (above,) = prior.summarise(
        pairs.curves.relative_to(typical),
        whole.totals[pairs.event],
        (truth[pairs.product, pairs.event] - typical)[None],
    )
    return pd.DataFrame(
        {
            "seed": seed,
            "product": pairs.product,
            "one pair": np.minimum((1 - above) * (KEPT_DRAWS + 1), KEPT_DRAWS).astype(int),
            "covered": abs(above - 0.5) < 0.475,
            "passed": prior.diagnostics.ok,
            "attempts": prior.diagnostics.attempts,
        }
    )


def database_ranks(replicates: int) -> pd.DataFrame:
    pairs = pd.concat(map(database_pairs, range(0, replicates, SAVED_EVERY)))
    coverage = pairs.groupby("product")["covered"].mean()
    print(f"95% intervals cover {pairs['covered'].mean():.1%} of {len(pairs):,} pairs. By product:")
    print(coverage.round(3).to_dict())
    return pairs.groupby(["seed", "product"]).sample(random_state=1)[["one pair", "passed", "attempts"]]


def save(scenario: str, code: dict[str, object], ranks: pd.DataFrame) -> None:
    saved = {"stamp": code, "draws": KEPT_DRAWS, "results": ranks.to_dict("list")}
    (STORED / f"{scenario}.json").write_text(json.dumps(saved) + "\n")


def already_ranked(scenario: str, code: dict[str, object]) -> list[dict[str, int | bool]]:
    """Return the stored replicates, if they are of this code."""
    path = STORED / f"{scenario}.json"
    saved = json.loads(path.read_text()) if path.exists() else {}
    return pd.DataFrame(saved["results"]).to_dict("records") if saved.get("stamp") == code else []


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", default=[*SCENARIOS, "database"])
    parser.add_argument("--replicates", type=int, default=240)
    parser.add_argument("--workers", type=int, default=1)
    options = parser.parse_args()
    with ProcessPoolExecutor(options.workers) as executor:
        for name in options.scenarios:
            code = stamp(name)
            if name == "database":
                save(name, code, database_ranks(options.replicates))
                continue
            rows = already_ranked(name, code)
            for first in range(len(rows), options.replicates, SAVED_EVERY):
                jobs = [(name, seed) for seed in range(first, first + SAVED_EVERY)]
                rows += run_all(replicate, jobs, executor, name)
                save(name, code, pd.DataFrame(rows))


if __name__ == "__main__":
    main()
