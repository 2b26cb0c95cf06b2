"""Time count regression beside repaired gamlss, on the same simulated rows.

    python scripts/benchmarks/counts.py [CASE ...] [--rscript PATH] [--no-peer]

Times are CPU seconds of the fitting call, standard errors included and start-up excluded on both sides.
Each case runs in a process of its own. Peak memory is that of the largest process, Python or CmdStan.
"""

import argparse
import json
import runpy
import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from timing import time_call, time_command

from aestan.counts import CountModel, simulate_counts

HERE = Path(__file__).parent
FULL = ("aec ~ age + sex + severe + vaccine", "~ seq * serious")
SCOPE = "aec ~ age + sex + severe + serious + vaccine + seq + I(age^2) + age:sex"


@dataclass(frozen=True)
class Case:
    rows: int
    mu: str
    sigma: str = "~ 1"
    family: str = "ZANBI"
    job: str = "fit"
    peer: bool = True


CASES = {
    "small": Case(3308, *FULL),
    "small-zapig": Case(3308, *FULL, "ZAPIG"),
    "smooth": Case(3308, FULL[0].replace("age", "pb(age)"), FULL[1]),
    "select": Case(3308, SCOPE, job="select"),
    "rank": Case(3308, "aec ~ 1", job="rank"),
    "large": Case(330_800, *FULL),
    "large-zapig": Case(330_800, *FULL, "ZAPIG", "fit_only"),
    "factors": Case(330_800, "aec ~ sex + severe + vaccine", "~ serious", job="fit_only"),
    "random": Case(5000, "aec ~ age + seq + random(drug)", "~ severe", job="fit_only"),
    "million": Case(1_000_000, *FULL, "ZAPIG", peer=False),
}


def simulate(case: Case, reference: Path) -> pd.DataFrame:
    makers = runpy.run_path(str(reference / "scripts" / "make_data.py"))
    random = np.random.default_rng(20230912)
    frame = makers["drugs" if "drug" in case.mu else "covid"](random, case.rows)
    if case.rows > 100_000:  # Ages in whole years would let rows collapse.
        frame["age"] += random.random(case.rows).round(6)
    return frame


def time_aestan(case: Case, csv: Path) -> dict[str, float]:
    frame, model = pd.read_csv(csv), CountModel(case.mu, case.sigma, family=case.family)
    CountModel("aec ~ age").fit(simulate_counts(50, seed=1)).summary()

    def work() -> float:
        if case.job == "rank":
            return model.rank_families(frame)["log_likelihood"][0]
        fit = model.select(frame, seed=1) if case.job == "select" else model.fit(frame, seed=1)
        fit.summary()
        if not fit.diagnostics.ok:
            raise SystemExit(str(fit.diagnostics))
        return fit.log_likelihood

    timed = time_call(work, 3 if case.rows < 5000 else 1)
    return {"cpu": timed.cpu, "log_likelihood": timed.result}


def compare(name: str, reference: Path, rscript: str | None) -> str:
    case = CASES[name]
    with tempfile.TemporaryDirectory() as folder:
        csv = Path(folder) / "rows.csv"
        simulate(case, reference).to_csv(csv, index=False)
        run = time_command([sys.executable, __file__, name, "--alone", csv])
        ours = json.loads(run.result)
        line = f"{name}: aestan {ours['cpu']:.3f} s, largest process {run.peak_megabytes:.0f} MB"
        line += f", log-likelihood {ours['log_likelihood']:.3f}"
        if rscript and case.peer:
            arguments = [reference, case.job, csv, case.family, case.mu, case.sigma]
            peer = json.loads(time_command([rscript, HERE / "counts_gamlss.R", *arguments]).result)
            line += f"; gamlss {peer['cpu']:.2f} s ({peer['fitting']:.2f} s without standard errors)"
            line += f", log-likelihood {peer['log_likelihood']:.3f}; ratio {peer['cpu'] / ours['cpu']:.1f}"
    return line


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", help=f"any of {', '.join(CASES)}; by default all")
    parser.add_argument("--reference", type=Path, default=HERE.parents[2] / "shared" / "reference" / "counts")
    parser.add_argument("--rscript", default=shutil.which("Rscript"), help="an Rscript that has gamlss")
    parser.add_argument("--no-peer", action="store_true")
    parser.add_argument("--alone", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"unknown cases: {', '.join(unknown)}")
    if options.alone:
        print(json.dumps(time_aestan(CASES[options.cases[0]], options.alone)))
        return
    for name in options.cases or CASES:
        print(compare(name, options.reference, None if options.no_peer else options.rscript), flush=True)


if __name__ == "__main__":
    main()
