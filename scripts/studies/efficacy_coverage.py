"""How often the intervals from ADTTE hold the truth, and how often waning or a difference is claimed.

Usage: python scripts/studies/efficacy_coverage.py [TRIALS]

Each trial has 10,000 + 10,000 subjects and about 300 cases, and is stratified by region.
"""

import sys
from collections.abc import Callable

import numpy as np
import pandas as pd

from aestan import Sampler
from aestan.arrays import Floats
from aestan.efficacy import TimeToCaseModel, simulate_adtte
from aestan.progress import progress

CURVES: dict[str, Callable[[Floats], Floats]] = {
    "constant 70%": lambda days: np.full(len(days), 0.7),
    "90% to 40%, in a line": lambda days: 0.9 - 0.5 * days / 365,
    "95% to 40%, mostly early": lambda days: 0.4 + 0.55 * np.exp(-days / 90),
    "85%, then 45% from day 180": lambda days: np.where(days < 180, 0.85, 0.45),
}
# One short chain: its Monte Carlo error can only lower the coverage.
MODEL = TimeToCaseModel(
    strata="REGION", waning=True, sampler=Sampler(chains=1, warmup=150, draws=1500, retries=0)
)


def trial(curve: Callable[[Floats], Floats], seed: int) -> dict[str, float]:
    fit = MODEL.fit(simulate_adtte(curve, (10_000, 10_000), 0.025, seed), seed=seed)
    assert fit.waning is not None
    band, overall = fit.waning.curve, fit.primary.ve
    truth = curve(band["day"].to_numpy())
    inside = ((band["lower"] <= truth) & (truth <= band["upper"])).to_numpy()
    return {
        "band covers": inside.mean(),
        "first day": inside[0],
        "last day": inside[-1],
        "worst days": inside,
        "said to fall": fit.waning.prob_falls > 0.975,
        "P(falls) > 0.95": fit.waning.prob_falls > 0.95,
        "overall covers": overall["lower"] <= truth[0] <= overall["upper"] if np.ptp(truth) == 0 else np.nan,
    }


def waning(trials: int) -> None:
    for number, (name, curve) in enumerate(CURVES.items()):
        rows = []
        with progress(name, trials) as advance:
            for seed in range(trials):
                rows.append(trial(curve, 10_000 * number + seed))
                advance(1)
        table = pd.DataFrame(rows)
        worst = np.mean(list(table.pop("worst days")), axis=0).min()
        print(name, table.astype(float).mean().round(3).to_dict(), f"worst day {worst:.3f}", flush=True)


if __name__ == "__main__":
    waning(int(sys.argv[1]) if len(sys.argv) > 1 else 200)
