"""Invented events, planted on the ages, dates and product mixes of real reports.

    python scripts/studies/planted_events.py [--shared ../shared] [--seed 1]

Each event has its own pattern of age and sex and its own trend. Half have one true cause, with an ROR from 2 to 10,
and half have none. They are screened among the real events, which give the mixture its shape. Then two databases of
invented events alone: one with no effect at all, and one in which some products have every event over-reported.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from known_reactions import SHARED, TABLES
from scipy import sparse
from scipy.special import expit

import aestan
from aestan.data.sources import read_files

PLANTED = 200
FEWEST_REPORTS_OF_A_CAUSE = 500


def invented(reports: aestan.Reports, log_ror: np.ndarray, rng: np.random.Generator) -> sparse.csr_array:
    """Return reports x events, of 20 to 2,000 cases each, given true log RORs as products x events."""
    table = reports.table
    age, year = np.log(table["age"].fillna(20).to_numpy() + 0.3), table["date"].dt.year.to_numpy()
    covariates = np.column_stack([age, (age - age.mean()) ** 2, year, table["sex"] == "F"]).astype(float)
    covariates = (covariates - covariates.mean(axis=0)) / covariates.std(axis=0)
    cases = []
    for effects in log_ror.T:
        logit = covariates @ rng.normal(0, [0.7, 0.3, 0.3, 0.2])
        logit += rng.uniform(np.log(20), np.log(2000)) - np.log(np.exp(logit).sum())
        cases.append(np.flatnonzero(rng.random(len(table)) < expit(logit + reports.product_matrix @ effects)))
    where = np.concatenate(cases), np.repeat(np.arange(len(cases)), list(map(len, cases)))
    return sparse.csr_array((np.ones(len(where[0]), int), where), (len(table), len(cases)))


def with_events(reports: aestan.Reports, matrix: sparse.csr_array, keep_real: bool = False) -> aestan.Reports:
    names = [f"Invented {number}" for number in range(matrix.shape[1])]
    if keep_real:
        names, matrix = [*names, *reports.events], sparse.hstack([matrix, reports.event_matrix])
    return aestan.Reports.from_codes(
        reports.table, reports.products, names, reports.product_matrix.nonzero(), matrix.nonzero()
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, default=SHARED)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    reports, rng = (
        read_files(options.shared / "data" / TABLES["1990-2006"]),
        np.random.default_rng(options.seed),
    )
    common = np.flatnonzero(reports.product_matrix.sum(axis=0) >= FEWEST_REPORTS_OF_A_CAUSE)
    truth, cause = np.zeros((len(reports.products), PLANTED)), rng.choice(common, PLANTED // 2)
    truth[cause, np.arange(len(cause))] = rng.uniform(np.log(2), np.log(10), len(cause))

    pairs = aestan.screen(with_events(reports, invented(reports, truth, rng), True), seed=1).summary()
    pairs = pairs[pairs["event"].str.startswith("Invented")]
    is_true = truth[reports.products.get_indexer(pairs["product"]), pairs["event"].str[9:].astype(int)] > 0
    calls = pairs[["signal", "strong", "flag_ic", "flag_ebgm"]]
    print(
        f"{len(cause)} true pairs",
        pd.DataFrame({"true": calls[is_true].sum(), "false": calls[~is_true].sum()}),
        sep="\n",
    )

    for name, ratio in {"No effect": 1, "Over-reported threefold": 3}.items():
        truth = np.zeros((len(reports.products), 1000))
        truth[common[::4]] = np.log(ratio)
        pairs = aestan.screen(with_events(reports, invented(reports, truth, rng)), seed=1).summary()
        worst = pairs.groupby("product")["signal"].sum().max() / truth.shape[1]
        print(
            f"{name}: {pairs['signal'].sum()} of {len(pairs):,} pairs are signals, at most {worst:.1%} of one "
            f"product's events; IC flags {pairs['flag_ic'].sum():,}",
            flush=True,
        )


if __name__ == "__main__":
    main()
