"""The simulation study of Turfah, Wen and Zhao (their section 3 and Table 2), with the default model added.

    python scripts/studies/simulation.py [--datasets 250] [--workers 1] [--results FILE]
    python scripts/studies/simulation.py --zeros     # the design's shares of zero counts; fits nothing

The paper took its intercepts from VAERS and does not give them, nor its group sizes. The sizes here are
those of its mRNA analysis, and the intercepts' normal was fixed from the paper's shares of zero counts
alone, before any fit. `run_study` takes any concurrent.futures.Executor.
"""

import argparse
from concurrent.futures import Executor, ProcessPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit

from aestan import Cohort, IndependentPrior, MixturePrior, SignalModel
from aestan.signals.batch import run_batch
from aestan.signals.comparison import curve_dic
from aestan.signals.mixture.posterior import default_sampler

SPREADS = (0.5, 0.8, 1.0)
CENTRES = np.repeat([-2.5, 0.0, 2.5], [50, 150, 100])
REPORTS = (50_065, 687_236)
INTERCEPT_MEAN, INTERCEPT_SD = -9.81, 3.33

# The study averages over events and data sets, so one short run of each fit is enough.
SAMPLER = replace(default_sampler(MixturePrior()), chains=2, draws=200, max_depth=5, retries=0)
MODELS = {
    "DPM": SignalModel.paper(sampler=SAMPLER),
    "IL-Informative": SignalModel.paper(prior=IndependentPrior(0.1), sampler=SAMPLER),
    "IL-Vague": SignalModel.paper(prior=IndependentPrior(0.01), sampler=SAMPLER),
    "Default": SignalModel(sampler=SAMPLER),
}


def simulate(spread: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng([seed, SPREADS.index(spread)])
    log_ror = rng.normal(CENTRES, spread)
    intercept = rng.normal(INTERCEPT_MEAN, INTERCEPT_SD, (len(CENTRES), 1))
    return log_ror, rng.binomial(REPORTS, expit(intercept + np.outer(log_ror, [0, 1])))


def score(spread: float, seed: int) -> list[dict[str, object]]:
    truth, counts = simulate(spread, seed)
    cells = pd.DataFrame({"target": [False, True], "reports": REPORTS})
    cohort = Cohort.from_arrays(map(str, range(len(truth))), cells, counts)
    rows = []
    for name, model in MODELS.items():
        fit = model.fit(cohort, seed)
        draws = fit.log_ror.reshape(-1, len(truth))
        lower, upper = np.quantile(draws, [0.025, 0.975], axis=0)
        misses, kept = draws.mean(axis=0) - truth, counts.sum(axis=1) >= 3
        errors = misses**2
        rows.append(
            {
                "spread": spread,
                "seed": seed,
                "model": name,
                "dic": curve_dic(fit.calls)[0],
                "mse": errors.mean(),
            }
            | {"mse_3": errors[kept].mean(), "bias_3": misses[kept].mean()}
            | {"coverage": np.mean((lower < truth) & (truth < upper))}
        )
    return rows


def run_study(datasets: int, executor: Executor | None = None) -> pd.DataFrame:
    jobs = {(spread, seed): (spread, seed) for spread in SPREADS for seed in range(datasets)}
    batch = run_batch(score, jobs, executor, "Data sets")
    for job, reason in batch.failures.items():
        print(f"Failed: spread and seed {job}: {reason}")
    return pd.DataFrame([row for rows in batch.results.values() for row in rows])


def summarise(scores: pd.DataFrame) -> pd.DataFrame:
    """Average over data sets, with each model's paired differences from the DPM.

    The columns that end in 3 are of the events with 3 or more reports, which a cohort keeps by default.
    """
    reference = scores[scores["model"] == "DPM"].set_index(["spread", "seed"])[["mse", "mse_3", "dic"]]
    scores = scores.join(reference.add_suffix("_dpm"), on=["spread", "seed"])
    scores["mse_more"] = scores["mse"] - scores["mse_dpm"]
    scores["mse_3_more"] = scores["mse_3"] - scores["mse_3_dpm"]
    # The default model has other curves, so its DIC is not comparable.
    scores["dic_more"] = (scores["dic"] - scores["dic_dpm"]).where(scores["model"] != "Default")
    groups = scores.groupby(["spread", "model"], sort=False)
    table = groups[["mse", "mse_more", "coverage", "dic_more", "bias_3", "mse_3", "mse_3_more"]].mean()
    table.insert(2, "mse_more_se", groups["mse_more"].sem())
    return table.assign(mse_3_more_se=groups["mse_3_more"].sem(), bias_3_se=groups["bias_3"].sem())


def zero_shares() -> pd.Series:
    zeros = np.mean([simulate(0.8, seed)[1] == 0 for seed in range(200)], axis=0)
    shares = pd.Series(zeros[:, 1]).groupby(CENTRES).mean().rename(lambda centre: f"target, centre {centre}")
    return pd.concat([pd.Series({"comparator": zeros[:, 0].mean()}), shares])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--datasets", type=int, default=250)
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--results", help="CSV file for every data set's scores")
    parser.add_argument("--zeros", action="store_true")
    options = parser.parse_args()
    print(zero_shares().round(3).to_string(), flush=True)
    if not options.zeros:
        with ProcessPoolExecutor(options.workers) as executor:
            scores = run_study(options.datasets, executor)
        if options.results:
            scores.to_csv(options.results, index=False)
        print(summarise(scores).round(3).to_string())


if __name__ == "__main__":
    main()
