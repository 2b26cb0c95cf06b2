"""Time the screen beside vigipy, and compare their EBGMs on the same counts.

    python scripts/benchmarks/screen.py TABLE... [--vigipy-python PYTHON]

Each TABLE is a tidy CSV. vigipy must be importable by PYTHON, which by default is this interpreter.
"""

import argparse
import json
import os
import sys
import tempfile
from dataclasses import astuple
from pathlib import Path
from typing import Any

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
import pandas as pd
from timing import time_call, time_command

REPEATS = 3


def read(table: Path) -> pd.DataFrame:
    return pd.read_csv(table, keep_default_na=False, na_values=[""])


def run_vigipy(table: Path, counts: Path) -> dict[str, Any]:
    """Time vigipy on the table, then give it aestan's counts of distinct reports."""
    import vigipy
    from vigipy.utils.Container import DataContainer

    frame = read(table).assign(count=1)

    def everything(min_events: int) -> None:
        container = vigipy.convert(frame, product_label="product", ae_label="event")
        for method in (vigipy.prr, vigipy.bcpnn, vigipy.gps):
            method(container, min_events=min_events)

    seconds = [time_call(lambda least=least: everything(least), REPEATS).cpu for least in (1, 3)]
    ours = pd.read_csv(counts)
    names = {"n": "events", "n_product": "product_aes", "n_event": "count_across_brands"}
    data = ours.rename(columns=names).assign(product_name=ours.index, ae_name="any")
    container = DataContainer(data=data, N=ours["total"][0], contingency=None, type="contingency")
    result = vigipy.gps(container, min_events=1)
    theirs = result.all_signals.sort_values("Product")
    errors = {
        ours_name: np.abs(theirs[name].to_numpy() / ours[ours_name].to_numpy() - 1).max()
        for ours_name, name in (("ebgm", "EBGM"), ("eb05", "LowerBound"))
    }
    return {"seconds": seconds, "errors": errors, "prior": list(result.params["prior_param"])}


def log_likelihood(prior: Any, pairs: pd.DataFrame) -> float:
    """The zero-truncated likelihood that both programs maximise, computed plainly."""
    from scipy.stats import nbinom

    shape, rate, weight = np.array([prior[0:4:2], prior[1:4:2], [prior[4], 1 - prior[4]]])[:, :, None]
    counts = nbinom(shape, rate / (rate + pairs["expected"].to_numpy()))
    mass = np.logaddexp(*(np.log(weight) + counts.logpmf(pairs["n"].to_numpy())))
    return float((mass - np.log((weight * counts.sf(0)).sum(axis=0))).sum())


def compare(table: Path, python: str, folder: Path) -> None:
    from aestan.signals.screening.model import screen

    frame = read(table)
    ours = time_call(lambda: screen(frame, adjust="none", model=False).summary(), REPEATS)
    fit = screen(frame, adjust="none", model=False)
    counts = fit.pairs[["n", "n_product", "n_event", "ebgm", "eb05"]].assign(total=fit.settings["n_reports"])
    counts.to_csv(folder / "counts.csv", index=False)
    peer = json.loads(time_command([python, __file__, table, "--counts", folder / "counts.csv"]).result)
    command = time_command(
        [
            Path(sys.executable).with_name("aestan"),
            "screen",
            table,
            "--no-model",
            "--adjust=none",
            "--out",
            folder / "out",
        ]
    )

    print(f"{table.name}: {len(frame):,} rows, {len(fit.pairs):,} pairs (CPU seconds)")
    print(f"  aestan, table in memory to all measures: {ours.cpu:.2f}")
    for pairs, seconds in zip(("all pairs", "pairs of 3 or more"), peer["seconds"], strict=True):
        print(f"  vigipy convert, PRR, BCPNN, GPS, {pairs}: {seconds:.2f} ({seconds / ours.cpu:.1f} times)")
    if {"age", "sex"} <= set(frame):
        print(
            f"  aestan, by age and sex: {time_call(lambda: screen(frame, adjust='age,sex', model=False)).cpu:.2f}"
        )
    print(f"  aestan screen, file to report: {command.cpu:.2f}")
    print(f"  priors: aestan {fit.prior}; vigipy {np.round(peer['prior'], 4)}")
    gain = log_likelihood(astuple(fit.prior), fit.pairs) - log_likelihood(peer["prior"], fit.pairs)
    print(f"  log-likelihood of aestan's prior less vigipy's: {gain:.2f}")
    print("  largest difference:", ", ".join(f"{name} {gap:.2%}" for name, gap in peer["errors"].items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tables", nargs="+", type=Path)
    parser.add_argument("--vigipy-python", default=sys.executable)
    parser.add_argument("--counts", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.counts:
        print(json.dumps(run_vigipy(options.tables[0], options.counts)))
        return
    with tempfile.TemporaryDirectory() as folder:
        for table in options.tables:
            compare(table, options.vigipy_python, Path(folder))


if __name__ == "__main__":
    main()
