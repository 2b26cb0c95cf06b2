"""Time every feature, through Python and the command line, at a small size, the usual one and ten times that.

    python scripts/benchmarks/everything.py [--only signals] [--scale 1] [--seed 101]

Prints a Markdown table of CPU seconds, children included. All inputs are simulated afresh from the seed.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from functools import partial
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import readers_files
from timing import cpu_seconds, time_call, time_command

import aestan
from aestan.cli.results import CHECKS_FAILED
from aestan.data.export import write_tidy
from aestan.efficacy import simulate_adtte
from aestan.engine.program import shipped_programs
from aestan.safety import SafetyModel

SCALES = (0.1, 1, 10)
AESTAN = Path(sys.executable).with_name("aestan")


class Clock:
    """Collects each step's times across the scales."""

    def __init__(self):
        self.rows, self.feature = defaultdict(list), ""

    def step(self, name, function, *arguments, **options):
        run = time_call(partial(function, *arguments, **options))
        diagnostics = None if name == "save and load" else getattr(run.result, "diagnostics", None)
        mark = (
            "" if diagnostics is None else "*" * (diagnostics.attempts - 1) + " failed" * (not diagnostics.ok)
        )
        self._record(name, f"{run.cpu:.2f}{mark}")
        return run.result

    def command(self, *words, shown=""):
        """``shown`` is the options that tell this row from the command's others."""
        started, mark = cpu_seconds(), ""
        try:
            time_command([AESTAN, *words, *shown.split()])
        except subprocess.CalledProcessError as error:
            if error.returncode != CHECKS_FAILED:
                raise
            mark = " failed"
        self._record(
            f"`{' '.join(['aestan', words[0], *shown.split()])}`", f"{cpu_seconds() - started:.1f}{mark}"
        )

    def outputs(self, fit):
        self.step("tables", fit.tables)
        self.step("plots and report", fit.report, "report.html")
        self.step("save and load", lambda: aestan.load(fit.save("fit.nc")))
        plt.close("all")

    def _record(self, name, text):
        self.rows[self.feature, name].append(text)
        print(self.feature, name, text, file=sys.stderr, flush=True)


def readers(clock, scale, seed):
    """100,000 reports"""
    size = int(100_000 * scale)
    readers_files.write_vaers(Path("vaers"), size)
    readers_files.write_faers(Path("faers"), size)
    clock.step("`read_vaers`", aestan.read_vaers, "vaers/AllVAERSDataCSVS.zip")
    clock.step("`read_faers`", aestan.read_faers, "faers")
    clock.command("convert", "vaers/AllVAERSDataCSVS.zip", "--out", "reports.parquet")
    clock.step("`read_reports`", aestan.read_reports, "reports.parquet")


def database(clock, scale, seed):
    """100,000 reports over 7 years"""
    readers_files.write_vaers(Path("vaers"), int(100_000 * scale))
    download = "vaers/AllVAERSDataCSVS.zip"
    reports = aestan.read_vaers(download)
    write_tidy(reports, "reports.parquet")
    clock.outputs(clock.step("`screen`", aestan.screen, reports, seed=seed))
    clock.command("screen", "reports.parquet", "--seed=1", "--out=out")
    clock.command("screen", "reports.parquet", "--out=out", shown="--no-model")
    clock.command("monitor", "reports.parquet", "--start=2024-01-01", "--out=out", shown="--every quarter")
    product = reports.products[reports.product_matrix.sum(axis=0).argmax()]
    event = reports.events[reports.event_matrix.sum(axis=0).argmax()]
    clock.command("review", download, "--target", product, "--event", event, "--out=out")


def signals(clock, scale, seed):
    """300,000 reports, 1,000 events"""
    reports = aestan.simulate_reports(
        int(250_000 * scale), int(50_000 * scale), int(1000 * scale), spread=0.6, seed=seed
    )
    cohort = clock.step("cohort", reports.cohort, "SIMULATED-TARGET", adjust=["age", "sex"])
    fit = clock.step("fit", aestan.SignalModel().fit, cohort, seed=seed)
    clock.outputs(fit)
    groups = {f"Group {number}": list(cohort.events[number::24]) for number in range(24)}
    controlled = fit.with_rule(negative_controls=list(cohort.events[:36]))
    clock.step("controls and enrichment", lambda: (controlled.controls(), controlled.enrichment(groups)))
    clock.step("baselines and comparison", fit.comparison)
    reports.to_frame().to_parquet("reports.parquet")
    clock.command(
        "signals", "reports.parquet", "--target=SIMULATED-TARGET", "--adjust=age,sex", "--seed=1", "--out=out"
    )


def counts(clock, scale, seed):
    """30,000 rows"""
    rows = aestan.simulate_counts(int(30_000 * scale), seed=seed)
    formula = "aec ~ age + sex + serious + vaccine"
    model = aestan.CountModel(formula, sigma="~ serious", family="ZAPIG")
    clock.outputs(clock.step("fit", model.fit, rows))
    clock.step("forward selection", model.select, rows, "forward")
    clock.step("rank families", aestan.CountModel("aec ~ 1").rank_families, rows)
    clock.step("NUTS, factors only", aestan.CountModel("aec ~ sex + vaccine").fit, rows, "nuts", seed)
    rows.to_csv("counts.csv", index=False)
    clock.command("counts", "counts.csv", "--mu", formula, "--sigma", "~ serious", "--out", "out")


def efficacy(clock, scale, seed):
    """20,000 subjects an arm, 10 subgroups, 5 looks at up to 500 cases"""
    cases, subjects = (int(30 * scale), int(110 * scale)), (int(20_000 * scale),) * 2
    model = aestan.EfficacyModel()
    clock.outputs(clock.step("fit", model.fit, cases=cases, subjects=subjects, seed=seed))
    table = aestan.simulate_efficacy(
        {f"Group {number}": 0.6 for number in range(max(3, int(10 * scale)))}, seed=seed
    )
    clock.step("pooled subgroups", model.fit_subgroups, table, pooling="partial", seed=seed)
    looks = [int(100 * scale * look) for look in range(1, 6)]
    clock.step("design", lambda: aestan.SequentialDesign(looks, 0.99).fit().tables())
    clock.command("efficacy", "--cases", *cases, "--subjects", *subjects, "--seed", 1, "--out", "out")
    simulate_adtte(subjects=subjects, seed=seed).to_csv("adtte.csv", index=False)
    times = ("efficacy", "--control=Placebo", "--seed=1", "--out=out")
    clock.command(*times, shown="--adtte adtte.csv")
    clock.command(*times, shown="--adtte adtte.csv --adjust AGE --waning --by REGION")
    design = ("design", *(f"--look={look}" for look in looks), "--out=out")
    clock.command(*design)
    clock.command(*design, shown="--alpha 0.025 --spending pocock")


def safety(clock, scale, seed):
    """3 arms of 300 subjects, 100 terms"""
    adsl, adae = aestan.simulate_trial(int(300 * scale), terms=int(100 * scale), seed=seed)
    trial = clock.step("`read_adam`", aestan.read_adam, adsl, adae)
    clock.outputs(clock.step("fit", SafetyModel().fit, trial, seed=seed))
    adsl.assign(SEX=np.resize(["F", "M"], len(adsl))).to_csv("adsl.csv", index=False)
    adae.to_csv("adae.csv", index=False)
    command = ("safety", "adsl.csv", "adae.csv", "--seed=1", "--out=out")
    clock.command(*command)
    clock.command(*command, shown="--group AEBODSYS --by SEX")


FEATURES = {feature.__name__: feature for feature in (readers, database, signals, counts, efficacy, safety)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=FEATURES, action="append")
    parser.add_argument("--scale", type=float, action="append", help="times the usual size")
    parser.add_argument("--seed", type=int, default=101)
    options = parser.parse_args()
    matplotlib.use("agg")
    for program in shipped_programs():
        program.executable()
    print(
        f"`aestan --help`: {min(time_command([AESTAN, '--help']).wall for _ in range(5)):.2f} s of wall time\n"
    )
    clock, home, scales = Clock(), Path.cwd(), options.scale or SCALES
    for name in options.only or FEATURES:
        clock.feature = f"{name} ({FEATURES[name].__doc__})"
        for scale in scales:
            with tempfile.TemporaryDirectory() as folder:
                os.chdir(folder)
                FEATURES[name](clock, scale, options.seed)
                os.chdir(home)
    print("| Feature (usual size) | Step |", *(f"× {scale:g} |" for scale in scales))
    print("|---" * (2 + len(scales)) + "|")
    shown = None
    for (feature, step), times in clock.rows.items():
        print(f"| {feature if feature != shown else ''} | {step} | {' | '.join(times)} |")
        shown = feature


if __name__ == "__main__":
    main()
