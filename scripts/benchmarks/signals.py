"""The main job beside the paper's JAGS protocol, in CPU time.

    python scripts/benchmarks/signals.py [--shared ../shared]

Needs Rscript with rjags and jsonlite (Debian: jags, r-cran-rjags, r-cran-jsonlite). JAGS's cost an
iteration is steady, so a short run is scaled to the paper's 60,000 iterations.
"""

import argparse
import json
import statistics
import sys
import tempfile
from functools import partial
from pathlib import Path

from timing import time_call, time_command

import aestan
from aestan.signals.curves.likelihood import paper_regression
from aestan.signals.mixture.posterior import FAST

FLU = ["FLU3", "FLU4", "FLUN3", "FLUN4"]
SEEDS = (1, 2, 3, 4, 5)
PAPER_ITERATIONS, BURN_IN, TIMED = 60_000, 500, 1_000


def jags_seconds(cohort: aestan.Cohort, script: Path) -> float:
    model = paper_regression(cohort, 0.01)
    cells = dict(zip("JSP", (*model.counts.shape, model.design.shape[1]), strict=True))
    arrays = {"X": model.design, "v": model.target, "n": model.reports, "y": model.counts.toarray()}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "cells.json"
        path.write_text(json.dumps(cells | {name: array.tolist() for name, array in arrays.items()}))
        times = json.loads(time_command(["Rscript", script, path, BURN_IN, TIMED]).result)
    return times["sampling_cpu_seconds"] / TIMED * PAPER_ITERATIONS


def fit_seconds(model: aestan.SignalModel, cohort: aestan.Cohort) -> float:
    """Return the mean over seeds, second tries included."""
    seconds = []
    for seed in SEEDS:
        run = time_call(partial(model.fit, cohort, seed))
        seconds.append(run.cpu)
        diagnostics, least = run.result.diagnostics, run.result.summary()["ess"].min()
        print(
            f"    {run.cpu:.1f} CPU-s, least ESS {least:.0f}, tries {diagnostics.attempts}, passed {diagnostics.ok}"
        )
    return statistics.mean(seconds)


def simulated(events: int) -> aestan.Cohort:
    reports = aestan.simulate_reports(n_events=events, n_raised=events // 60, spread=0.6, seed=11)
    # Every event is kept, so that the table has its full size.
    return reports.cohort("SIMULATED-TARGET", adjust=["age", "sex"], min_reports=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, default=Path(__file__).parents[3] / "shared")
    shared = parser.parse_args().shared
    table = shared / "data/reports/vaers_us_2019_2021.csv.gz"
    FAST.executable()
    with tempfile.TemporaryDirectory() as out:
        options = [f"--comparator={name}" for name in FLU] + ["--min-age=18", "--adjust=age,sex", "--seed=1"]
        command = [Path(sys.executable).with_name("aestan"), "signals", table, "--target=COVID19", *options]
        for extra in ([], ["--paper"]):
            run = time_command([*command, *extra, "--out", out])
            print(f"command {extra}: {run.cpu:.1f} CPU-s, {run.wall:.1f} s, {run.peak_megabytes:.0f} MB")

    reports = aestan.read_reports(table)
    real = partial(reports.cohort, "COVID19", FLU, min_age=18, adjust=["age", "sex"])

    for name, cohort in {"US table": real(paper=True), "paper's size": simulated(1_089)}.items():
        print(name, cohort, flush=True)
        ours = fit_seconds(aestan.SignalModel.paper(), cohort)
        jags = jags_seconds(cohort, shared / "reference/signals/run_jags.R")
        print(f"  aestan {ours:.2f} CPU-s, JAGS {jags:.0f} CPU-s: {jags / ours:.0f} times faster", flush=True)

    for cohort in (simulated(1_089), simulated(10_890)):
        print(f"default model, {cohort}: {fit_seconds(aestan.SignalModel(), cohort):.2f} CPU-s", flush=True)

    cohort = real()
    controls = list(cohort.event_counts.query("n_comparator >= 20").index[:36])
    groups = {f"group {number}": list(cohort.events[number::24]) for number in range(24)}
    plain = time_call(lambda: aestan.SignalModel().fit(cohort, 1).summary(), 3)

    def with_controls() -> object:
        fit = aestan.SignalModel(controls).fit(cohort, 1)
        return fit.summary(), fit.controls(), fit.enrichment(groups)

    print(
        f"{cohort}: {plain.cpu:.2f} CPU-s; with controls and enrichment {time_call(with_controls, 3).cpu:.2f}"
    )


if __name__ == "__main__":
    main()
