"""The default screen and `monitor`, from files to the report, beside vigipy. CPU seconds.

    python scripts/benchmarks/database.py real [--vigipy-python PYTHON]    # screen, and vigipy's LASSO
    python scripts/benchmarks/database.py monitor [--vigipy-python PYTHON]  # and vigipy's LongitudinalModel
    python scripts/benchmarks/database.py large                             # 2 million simulated reports

vigipy's LASSO is timed on a sample of the events with 3 or more reports, and scaled to them all.
In vigipy 3.5.1 it needs scikit-learn below 1.10.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from timing import time_command

DATA = Path(__file__).parents[3] / "shared/data"
YEARS = DATA / "vaers/years_1990_2006"
SAMPLED_EVENTS = 12


def command(folder: Path, *arguments: object) -> float:
    aestan = [sys.executable, "-c", "from aestan.cli.app import main; main()"]
    run = time_command([*aestan, *arguments, "--seed=1", "--out", tempfile.mkdtemp(dir=folder)])
    shown = " ".join(Path(str(word)).name for word in arguments)
    print(f"{shown}: {run.cpu:.1f} CPU-s, {run.peak_megabytes:.0f} MB", flush=True)
    return run.cpu


def peer(python: str, job: str, folder: Path) -> float:
    import aestan

    reports = aestan.read_vaers(YEARS)
    frame = reports.to_frame()[["report_id", "product", "event", "age", "sex", "date"]]
    frame.astype({"product": str, "event": str, "sex": str}).to_csv(folder / "tidy.csv", index=False)
    return float(time_command([python, __file__, job, "--tidy", folder / "tidy.csv"]).result.split()[-1])


def lasso_seconds(frame: pd.DataFrame) -> float:
    import vigipy

    frame = frame.assign(age=frame["age"].fillna(frame["age"].median()), female=(frame["sex"] == "F") * 1.0)
    frame = frame.assign(year=frame["date"].str[:4].astype(float), count=1)
    totals = frame.groupby("event")["report_id"].nunique()
    events = totals.index[totals >= 3]
    container = vigipy.convert_binary(
        frame,
        "product",
        "event",
        report_id_label="report_id",
        sparse=True,
        covariate_labels=["age", "female", "year"],
    )
    container.event_outcomes = container.event_outcomes[
        np.random.default_rng(1).choice(events, SAMPLED_EVENTS, False)
    ]
    start = time.process_time()
    vigipy.lasso(container)
    return (time.process_time() - start) * len(events) / SAMPLED_EVENTS


def longitudinal_seconds(frame: pd.DataFrame) -> float:
    import vigipy

    frame = frame.rename(columns={"product": "name", "event": "AE"})[["name", "AE", "date"]].assign(count=1)
    start = time.process_time()
    vigipy.LongitudinalModel(frame, "ME").run(vigipy.gps, min_events=3)
    return time.process_time() - start


def write_large(path: Path, size: int = 2_000_000, products: int = 5_000, events: int = 10_000) -> None:
    """Reports average 1.6 products and 3 events, by Zipf's law; a twentieth have their product's own event."""
    import aestan
    from aestan.data.export import write_tidy

    rng = np.random.default_rng(1)

    def links(labels: int, mean: float) -> tuple[np.ndarray, np.ndarray]:
        rows, shares = np.repeat(np.arange(size), rng.geometric(1 / mean, size)), 1 / np.arange(5, labels + 5)
        return rows, rng.choice(labels, len(rows), p=shares / shares.sum())

    named, (rows, codes) = links(products, 1.6), links(events, 3)
    caused = rng.random(len(named[0])) < 0.05
    had = np.r_[rows, named[0][caused]], np.r_[codes, rng.integers(events, size=products)[named[1][caused]]]
    date = pd.Timestamp("2015-01-01") + pd.to_timedelta(rng.integers(3650, size=size), "D")
    table = pd.DataFrame(
        {"age": rng.uniform(0, 90, size).round(1), "sex": rng.choice(["F", "M"], size), "date": date}
    )
    labels = (
        [f"Simulated product {p}" for p in range(products)],
        [f"Simulated event {j}" for j in range(events)],
    )
    write_tidy(aestan.Reports.from_codes(table, *labels, named, had), path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=["real", "monitor", "large"])
    parser.add_argument("--vigipy-python", default=sys.executable)
    parser.add_argument("--tidy", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.tidy:
        print((lasso_seconds if options.job == "real" else longitudinal_seconds)(pd.read_csv(options.tidy)))
        return
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if options.job == "large":
            write_large(folder / "large.parquet")
            command(folder, "screen", folder / "large.parquet")
            print({path.name: f"{path.stat().st_size / 1e6:.0f} MB" for path in folder.glob("*/*")})
            return
        ours = command(folder, "screen", YEARS)
        if options.job == "real":
            command(folder, "screen", YEARS, "--no-model")
            for table in ("vaers_us_2015_2020", "faers_2022q3_one_word_terms"):
                command(folder, "screen", DATA / f"reports/{table}.csv.gz")
        else:
            command(folder, "monitor", YEARS)
            ours = command(folder, "monitor", YEARS, "--start=1990-07-01")
        theirs = peer(options.vigipy_python, options.job, folder)
        print(f"vigipy: {theirs:.0f} CPU-s, {theirs / ours:.2f} times as long")


if __name__ == "__main__":
    main()
