"""`monitor` on VAERS from 1990 to 2006.

    python scripts/studies/monitoring.py first-calls   # each known pair's first call, beside IC and EB05
    python scripts/studies/monitoring.py null          # five years of monthly looks at events with no association
    python scripts/studies/monitoring.py reuse         # calls that change if the mixture is fitted at every look

The labels are model-labelled. For IC and EB05, each look is a `screen` with no model, in the same strata.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from known_reactions import SHARED, labelled, pooled_reports
from planted_events import invented, with_events

import aestan
from aestan import MonitorModel

PAIR = ["product", "event"]


def first_calls(reports: aestan.Reports, shared: Path) -> None:
    fit = MonitorModel(start="1990-07-01").fit(reports, seed=1)
    calls = {"aestan": [fit.history[fit.history["signal"]]], "IC025": [], "EB05": []}
    for date in fit.looks["date"]:
        pairs = aestan.screen(reports.as_of(date), model=False).pairs
        for name, flag in (("IC025", "flag_ic"), ("EB05", "flag_ebgm")):
            calls[name].append(pairs.loc[pairs[flag], PAIR].assign(date=date))
    first = pd.DataFrame(
        {name: pd.concat(rows).groupby(PAIR)["date"].min().str[:7] for name, rows in calls.items()}
    )
    known = labelled(fit.summary(), shared).query("known and n >= 3").sort_values(PAIR)
    print(
        fit.diagnostics, known[[*PAIR, "n"]].join(first, on=PAIR).fillna("").to_string(index=False), sep="\n"
    )
    print("Pairs ever called:", first.notna().sum().to_dict())


def null(reports: aestan.Reports, shared: Path) -> None:
    matrix = invented(reports, np.zeros((len(reports.products), 1000)), np.random.default_rng(1))
    fit = MonitorModel(start="2002-01-01").fit(with_events(reports, matrix), seed=1)
    ever = len(fit.history[PAIR].drop_duplicates())
    print(
        fit.diagnostics,
        f"In {len(fit.looks)} looks, {ever} of {len(fit.pairs):,} pairs with a case were called.",
    )


def reuse(reports: aestan.Reports, shared: Path) -> None:
    reused, refitted = (
        MonitorModel(every="quarter", start="1999-01-01", end="2001-12-31", **options).fit(reports, seed=1)
        for options in ({}, {"refit_growth": 1})
    )
    one, other = (
        set(map(tuple, fit.history.query("signal")[["date", *PAIR]].to_numpy())) for fit in (reused, refitted)
    )
    print(
        reused.looks,
        f"{len(one - other)} calls added and {len(other - one)} lost, of {len(other):,}.",
        sep="\n",
    )


def main() -> None:
    studies = {"first-calls": first_calls, "null": null, "reuse": reuse}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("study", choices=studies)
    parser.add_argument("--shared", type=Path, default=SHARED)
    options = parser.parse_args()
    studies[options.study](pooled_reports(options.shared, "1990-2006"), options.shared)


if __name__ == "__main__":
    main()
