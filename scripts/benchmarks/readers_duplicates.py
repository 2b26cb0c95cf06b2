"""Count the distinct patients whom the rule for FAERS's duplicates merges, and the copies that it finds.

python scripts/benchmarks/readers_duplicates.py [--reports 2000000] [--vaers FOLDER]
"""

import argparse

import numpy as np
import pandas as pd

from aestan import read_vaers
from aestan.data.readers.duplicates import possible_copies, same_patients
from aestan.data.reports.links import entry_rows

REGIMENS, DRUGS, TERMS = 3_000, 5_000, 15_000


def skewed(rng, size, count):
    """Draw from ``size`` values with probability falling as one over the rank."""
    return ((size + 1) ** rng.random(count)).astype(int) - 1


def items(rng, regimen, mean, size, own_share, own_size):
    """Draw each report's drugs or terms: some from its regimen's own few, and the rest from all."""
    rows = np.repeat(np.arange(len(regimen)), rng.geometric(1 / mean, len(regimen)))
    own = skewed(rng, size, REGIMENS * own_size).reshape(REGIMENS, own_size)
    typical = own[regimen[rows], skewed(rng, own_size, len(rows))]
    codes = np.where(rng.random(len(rows)) < own_share, typical, skewed(rng, size, len(rows)))
    return rows, pd.Categorical.from_codes(codes, pd.RangeIndex(size).astype("str"))


def simulated(size, seed=1):
    """Distinct patients of one year. The commonest regimen has a twelfth of them, at its own ages."""
    rng = np.random.default_rng(seed)
    regimen = skewed(rng, REGIMENS, size)
    age = rng.normal(rng.uniform(20, 75, REGIMENS)[regimen], 12).clip(0).round()
    month = 202000 + rng.integers(1, 13, size)
    dates = np.array([month * 100 + rng.integers(1, 29, size), month, month // 100, 0 * month])
    patients = pd.DataFrame(
        {
            "age": np.where(rng.random(size) < 0.6, age, np.nan),
            "sex": rng.choice(3, size, p=[0.55, 0.35, 0.1]),
            "country": np.where(rng.random(size) < 0.7, 0, 1 + skewed(rng, 100, size)),
            "event_date": dates[rng.choice(4, size, p=[0.4, 0.1, 0.05, 0.45]), np.arange(size)],
        }
    )
    return patients, items(rng, regimen, 3.8, DRUGS, 0.6, 5), items(rng, regimen, 3, TERMS, 0.6, 20)


def real(folder):
    """VAERS's cases, which its staff have already merged: many infants of one age, with the same vaccines."""
    reports = read_vaers(folder)
    table = reports.table
    onset = table["vaccination_date"] + pd.to_timedelta(table["onset_days"], "D")
    day = (onset.dt.year * 10_000 + onset.dt.month * 100 + onset.dt.day).fillna(0)
    pairs = [
        (entry_rows(matrix), pd.Categorical.from_codes(matrix.indices, labels))
        for matrix, labels in (
            (reports.product_matrix, reports.products),
            (reports.event_matrix, reports.events),
        )
    ]
    return table[["age", "sex"]].assign(country=0, event_date=day), *pairs


def merged(patients, drugs, events):
    rows = np.flatnonzero(possible_copies(patients, np.ones(len(patients), bool), events))
    return len(rows) - len(np.unique(same_patients(patients, rows, drugs, events)))


def report(name, patients, drugs, events, copies=10_000):
    """Also send the first reports in again, unchanged, to see how many have the detail to be found."""
    size, false = len(patients), merged(patients, drugs, events)
    again = [
        (
            np.append(rows, rows[rows < copies] + size),
            labels.take(np.append(np.arange(len(rows)), np.flatnonzero(rows < copies))),
        )
        for rows, labels in (drugs, events)
    ]
    found = merged(pd.concat([patients, patients[:copies]], ignore_index=True), *again) - false
    print(
        f"{name}: {false:,} of {size:,} merged ({false / size:.4%}); {found / copies:.0%} of exact copies found"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reports", type=int, default=2_000_000)
    parser.add_argument("--vaers", help="a folder of VAERS downloads")
    args = parser.parse_args()
    report("Simulated", *simulated(args.reports))
    if args.vaers:
        report("VAERS", *real(args.vaers))


if __name__ == "__main__":
    main()
