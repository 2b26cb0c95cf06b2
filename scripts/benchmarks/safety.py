"""Trial safety: terms beside JAGS, and the whole command on simulated trials and the CDISC pilot.

python scripts/benchmarks/safety.py jags [--repeats 3]    (needs ../shared, and Rscript with rjags on PATH)
python scripts/benchmarks/safety.py command
python scripts/benchmarks/safety.py pilot --other DIR     (the CDISC pilot, beside the checkout in DIR)
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from timing import time_call, time_command

import aestan
from aestan.engine import effective_size
from aestan.safety import read_term_counts

HERE = Path(__file__).resolve().parent
JAGS_DRAWS = 5000
# Subjects in each of two arms, terms, body systems, and events per patient-year.
TRIALS = {"small": (150, 60, 8, 8), "large": (20_000, 1_500, 27, 6)}


def run_jags(counts, arm, seed):
    """Return JAGS's effects as (chain, draw, term), and its CPU time without R's start-up."""
    with tempfile.TemporaryDirectory() as folder:
        aestan.TermModel().export_stan(counts, folder, arm=arm)
        files = [HERE / "safety_jags.R", HERE / "safety_terms.jags", "data.json", "draws.bin"]
        printed = subprocess.check_output(["Rscript", *files, str(JAGS_DRAWS), str(seed)], cwd=folder)
        return np.fromfile(Path(folder) / "draws.bin").reshape(4, JAGS_DRAWS, -1), float(printed)


def against_jags(name, counts, seed):
    timed = time_call(lambda: aestan.TermModel().fit(counts, seed=seed))
    effect = timed.result.idata["posterior"]["effect"]
    runs = [run_jags(counts, arm, seed) for arm in effect["arm"].to_numpy()]
    ours, theirs = effect.to_numpy(), np.stack([draws for draws, _ in runs], axis=2)
    our_size, their_size = (effective_size(draws).min() for draws in (ours, theirs))
    their_cpu = sum(cpu for _, cpu in runs)
    excess = [(draws > 0).astype(float) for draws in (ours, theirs)]
    gap = excess[0].mean(axis=(0, 1)) - excess[1].mean(axis=(0, 1))
    error = np.sqrt(sum(each.var(axis=(0, 1)) / effective_size(each, ranked=False) for each in excess))
    print(
        f"{name}, seed {seed}: aestan ESS {our_size:.0f} in {timed.cpu:.2f} CPU-s, JAGS {their_size:.0f} in "
        f"{their_cpu:.2f}; {our_size / timed.cpu / (their_size / their_cpu):.1f} times. P(excess) "
        f"differs by at most {abs(gap).max():.3f}, or {np.nanmax(abs(gap / error)):.1f} standard errors.",
        flush=True,
    )


def whole_command(name, subjects, terms, body_systems, rate):
    frames = aestan.simulate_trial(
        subjects, ("Placebo", "Vaccine"), terms=terms, body_systems=body_systems, rate=rate, seed=1
    )
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder) / f"{file}.csv" for file in ("adsl", "adae")]
        for frame, path in zip(frames, paths, strict=True):
            frame.to_csv(path, index=False)
        program = Path(sys.executable).with_name("aestan")
        timed = time_command([program, "safety", *paths, "--seed", 1, "--out", Path(folder) / "out"])
    print(
        f"{name}: {len(frames[0]):,} subjects, {len(frames[1]):,} events, {frames[1]['AEDECOD'].nunique():,} "
        f"terms: {timed.cpu:.1f} CPU-s, {timed.wall:.1f} s, {timed.peak_megabytes:.0f} MB\n"
        f"  {timed.result.splitlines()[-2]}",
        flush=True,
    )


def beside(other, data, repeats):
    """Time the command from two checkouts in turn, and compare the medians."""
    program, times = Path(sys.executable).with_name("aestan"), {HERE.parents[1]: [], other.resolve(): []}
    for _ in range(repeats):
        for checkout, own in times.items():
            with tempfile.TemporaryDirectory() as out:
                command = [program, "safety", data / "adsl.xpt", data / "adae.xpt", "--seed", 1, "--out", out]
                own.append(time_command(["env", f"PYTHONPATH={checkout}", *command]).cpu)
    ours, theirs = map(np.median, times.values())
    print(f"{ours:.1f} CPU-s against {theirs:.1f}: {theirs / ours:.2f} times as fast")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["jags", "command", "pilot"])
    parser.add_argument("--other", type=Path, help="another checkout, for pilot")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--data", type=Path, default=HERE.parents[2] / "shared/data/trial")
    options = parser.parse_args()
    if options.what == "pilot":
        beside(options.other, options.data, options.repeats)
        return
    # Compiling and importing happen once, outside the timing.
    aestan.safety.SafetyModel().fit(aestan.read_adam(*aestan.simulate_trial(20, terms=3, seed=1)), seed=1)
    if options.what == "command":
        for name, settings in TRIALS.items():
            whole_command(name, *settings)
        return
    cdisc = aestan.read_adam(options.data / "adsl.xpt", options.data / "adae.xpt").term_counts()
    for name, counts in (("Berry", read_term_counts(options.data / "berry_2004.csv")), ("CDISC", cdisc)):
        for seed in range(1, options.repeats + 1):
            against_jags(name, counts, seed)


if __name__ == "__main__":
    main()
