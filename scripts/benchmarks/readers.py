"""Time the readers on simulated downloads, beside plain pandas.read_csv.

    python scripts/benchmarks/readers.py [--vaers 2500000] [--faers 2000000] [--folder DIR]

Each step runs in its own process, so that its peak memory is its own. Times leave out imports.
"""

import argparse
import json
import sys
import tempfile
import zipfile
from pathlib import Path

from timing import time_call, time_command


def steps(folder, size):
    import pandas as pd
    import readers_files

    from aestan.data.export import write_tidy
    from aestan.data.sources import read_files

    archive, parquet = folder / "AllVAERSDataCSVS.zip", folder / "reports.parquet"

    # Each table is dropped once loaded, so pandas pays nothing for holding them.
    def pandas_from_zip():
        with zipfile.ZipFile(archive) as files:
            return sum(len(pd.read_csv(files.open(name), encoding="latin-1")) for name in files.namelist())

    def pandas_from_loose_files():
        return sum(len(pd.read_csv(path, encoding="latin-1")) for path in (folder / "loose").iterdir())

    def cohort(path, target, comparator=None):
        return read_files(path).cohort(target, comparator, min_age=18, adjust=["age", "sex"])

    return {
        "write VAERS": lambda: readers_files.write_vaers(folder, size),
        "pandas, zip": pandas_from_zip,
        "pandas, unpacked": pandas_from_loose_files,
        "unpacked to cohort": lambda: cohort(folder / "loose", "COVID19", "FLU4"),
        "zip to cohort": lambda: cohort(archive, "COVID19", "FLU4"),
        "raw read": lambda: read_files(archive),
        "convert to Parquet": lambda: write_tidy(read_files(archive), parquet),
        "reload Parquet": lambda: read_files(parquet),
        "write FAERS": lambda: readers_files.write_faers(folder, size),
        "FAERS to cohort": lambda: cohort(folder, "SUBSTANCE 5 SODIUM"),
    }


def measure(step, folder, size):
    run = time_command([sys.executable, "-W", "ignore", __file__, "--step", step, folder, size])
    cpu, wall, result = json.loads(run.result)
    print(f"{step:20}{cpu:8.2f} CPU-s{wall:8.2f} s{run.peak_megabytes:8.0f} MB  {result}", flush=True)
    return cpu, wall


def prepare(step, folder, size):
    if not folder.exists():
        measure(step, folder, size)
    megabytes = (
        sum(path.stat().st_size for path in folder.rglob("*") if path.suffix in (".csv", ".txt")) / 1e6
    )
    print(f"{size:,} reports, {megabytes:,.0f} MB of text")


def compare_vaers(folder, size):
    prepare("write VAERS", folder, size)
    for ours, theirs in (("zip to cohort", "pandas, zip"), ("unpacked to cohort", "pandas, unpacked")):
        print_ratio(measure(ours, folder, size), measure(theirs, folder, size))
    measure("convert to Parquet", folder, size)
    print_ratio(measure("raw read", folder, size), measure("reload Parquet", folder, size))


def print_ratio(first, second):
    print(f"{'  ratio':20}{first[0] / second[0]:8.2f}{first[1] / second[1]:14.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--vaers", type=int, default=2_500_000, help="reports; 0 to skip")
    parser.add_argument("--faers", type=int, default=2_000_000, help="reports; 0 to skip")
    parser.add_argument("--folder", type=Path, help="keep the generated files here, and reuse them")
    parser.add_argument("--step", nargs=3, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.step:
        timed = time_call(steps(Path(args.step[1]), int(args.step[2]))[args.step[0]])
        print(json.dumps([timed.cpu, timed.wall, str(timed.result or "")]))
        return
    with tempfile.TemporaryDirectory() as scratch:
        root = args.folder or Path(scratch)
        if args.vaers:
            compare_vaers(root / f"vaers{args.vaers}", args.vaers)
        if args.faers:
            prepare("write FAERS", root / f"faers{args.faers}", args.faers)
            measure("FAERS to cohort", root / f"faers{args.faers}", args.faers)


if __name__ == "__main__":
    main()
