"""Time efficacy from 40,000 subjects' times, beside brms's stratified Cox model on the same data.

Usage: python scripts/benchmarks/efficacy_times.py [--brms]    (--brms needs Rscript with brms, splines2 and jsonlite)

brms writes its program and data, and the same CmdStan runs them. Compiling is timed for neither.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from timing import time_call, time_command

from aestan import Sampler
from aestan.efficacy import TimeToCaseModel, simulate_adtte
from aestan.engine import Program, effective_size, sample

BRMS = """
suppressMessages(library(brms))
rows <- read.csv("adtte.csv"); rows$vaccinated <- as.numeric(rows$TRTP == "Vaccine")
model <- AVAL | cens(CNSR) + bhaz(gr = REGION) ~ vaccinated
writeLines(stancode(model, rows, family = cox()), "brms_cox.stan")
data <- unclass(standata(model, rows, family = cox()))
jsonlite::write_json(data, "data.json", auto_unbox = TRUE, digits = NA)
"""
# Half of it is warm-up, as by default in brms. It starts at 0, which spares it the deepest trees.
BRMS_SAMPLER = Sampler(chains=1, warmup=150, draws=150, adapt_delta=0.8)
OPTIONS = ("", "--strata REGION", "--strata REGION --adjust AGE,SEX", "--strata REGION --waning --by VARIANT")


def show(name: str, ve: np.ndarray, seconds: float) -> float:
    size = float(effective_size(ve))
    limits = np.quantile(ve, [0.5, 0.025, 0.975]).round(3)
    print(f"{name}: VE {limits}, {size:,.0f} effective draws in {seconds:.1f} CPU-s", flush=True)
    return size / seconds


def against_brms(folder: Path) -> None:
    subprocess.run(["Rscript", "-e", BRMS], cwd=folder, check=True)
    program, data = Program("brms_cox", folder), json.loads((folder / "data.json").read_text())
    program.executable()
    ours = time_call(lambda: TimeToCaseModel(strata="REGION").fit(folder / "adtte.csv", seed=1), 3)
    rate = show("aestan, from the file", ours.result.idata.posterior["ve"].to_numpy(), ours.cpu)
    theirs = time_call(lambda: sample(program, data, BRMS_SAMPLER, 1, inits=0.0))
    rate /= show("brms, sampling alone", -np.expm1(theirs.result["b"][..., 0]), theirs.cpu)
    print(f"Effective draws a CPU-second: {rate:,.0f} times brms's")


def commands(folder: Path) -> None:
    command = [
        Path(sys.executable).with_name("aestan"),
        "efficacy",
        "--adtte",
        folder / "adtte.csv",
        "--seed",
        1,
    ]
    for options in OPTIONS:
        run = time_command([*command, *options.split(), "--out", folder / "out"])
        print(f"aestan efficacy --adtte {options} --out: {run.cpu:.1f} CPU-s", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        simulate_adtte(0.7, (20_000, 20_000), 0.02, seed=1).to_csv(Path(scratch) / "adtte.csv", index=False)
        TimeToCaseModel().fit(simulate_adtte(seed=1), seed=1)  # Compiles, if need be.
        commands(Path(scratch))
        if "--brms" in sys.argv:
            against_brms(Path(scratch))
