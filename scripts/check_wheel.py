"""Install a wheel in a new environment, and use it as on a machine with no compiler, network or cache.

Usage: python scripts/check_wheel.py WHEEL
"""

import os
import re
import subprocess
import sys
import tempfile
import time
import venv
from pathlib import Path

from aestan.engine.cache import cache_folder

ANALYSES = """
import subprocess
import aestan
from aestan.efficacy import simulate_efficacy
from aestan.engine.program import shipped_programs

for program in shipped_programs():
    subprocess.run([program.precompiled, "info"], check=True, capture_output=True)
fits = [
    aestan.CountModel("aec ~ age + sex", family="NBI").fit(aestan.simulate_counts(500, seed=1)),
    aestan.EfficacyModel().fit_subgroups(simulate_efficacy({"A": 0.8, "B": 0.6}, seed=1), pooling="partial", seed=1),
    aestan.SafetyModel().fit(aestan.read_adam(*aestan.simulate_trial(subjects=60, terms=12, seed=1)), seed=1),
]
for fit in fits:
    fit.report("report.html")
    assert fit.diagnostics.ok, fit.diagnostics
"""


def check(wheel: Path, folder: Path) -> None:
    # A space, which CmdStan's own build could not bear.
    environment, home, log = folder / "new environment", folder / "home", folder / "loaded"
    venv.create(environment)
    python = environment / "bin" / "python"
    subprocess.run([sys.executable, "-m", "pip", "--python", python, "install", "--quiet", wheel], check=True)
    for each in (home, log):
        each.mkdir()
    bare = {
        "PATH": str(python.parent),
        "HOME": str(home),
        # An empty folder stands for the network, so that an attempt to install CmdStan fails.
        "AESTAN_CONDA_CHANNEL": home.as_uri(),
        # glibc's loader then records each library that any process loads.
        "LD_DEBUG": "libs",
        "LD_DEBUG_OUTPUT": str(log / "process"),
    }
    started, spent = time.perf_counter(), os.times().children_user
    subprocess.run([python.with_name("aestan"), "demo"], env=bare, cwd=folder, check=True)
    seconds, cpu = time.perf_counter() - started, os.times().children_user - spent
    print(f"The demo took {seconds:.1f} s ({cpu:.1f} CPU-s).")
    subprocess.run([python, "-c", ANALYSES], env=bare, cwd=folder, check=True)

    logs = [path.read_text() for path in log.iterdir()]
    tbb = {path for text in logs for path in re.findall(r"calling init: (.*libtbb\.so.*)", text)}
    if not tbb or not all(Path(path).is_relative_to(environment) for path in tbb):
        sys.exit(f"The programs should load the wheel's own libraries, and loaded {sorted(tbb)}.")
    if any(str(cache_folder()) in text for text in logs) or list(home.glob(".cache/aestan/*")):
        sys.exit("Something was sought in the build's cache, or written to the new one.")
    print(f"{wheel.name} ({wheel.stat().st_size / 1e6:.1f} MB) runs every analysis on its own.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        check(Path(sys.argv[1]).resolve(), Path(scratch).resolve())
