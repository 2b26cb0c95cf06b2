"""With no true difference, and one arm leaving sooner, which ratios cover 1 and how often do they disagree?

python scripts/studies/safety_early_events.py --trials 150
"""

import argparse

import numpy as np
import pandas as pd

from aestan import RateModel, Sampler, read_adam
from aestan.safety import time_to_event

SIZE, PLANNED_DAYS, MEAN_STAYS = 100, 180, (900, 150)
ONSETS = {
    "events come early": lambda rng, n: np.ceil(rng.exponential(25, n)),
    "constant rates": lambda rng, n: rng.integers(1, PLANNED_DAYS + 1, n),
}


def simulate(rng, onsets):
    days = np.minimum(np.ceil(rng.exponential(np.repeat(MEAN_STAYS, SIZE))), PLANNED_DAYS)
    who = np.repeat(np.arange(2 * SIZE), rng.poisson(4 * rng.gamma(2, 0.5, 2 * SIZE)))
    adsl = {"USUBJID": range(2 * SIZE), "TRT01A": np.repeat(["Placebo", "Drug"], SIZE), "TRTDUR": days}
    adae = pd.DataFrame({"USUBJID": who, "AEDECOD": "Any", "ASTDY": onsets(rng, len(who))})
    return read_adam(pd.DataFrame(adsl), adae[adae["ASTDY"] <= days[who]])


def judge(trial, seed):
    fit = RateModel(sampler=Sampler(warmup=150, draws=500)).fit(trial, seed=seed)
    same_days, crude, model = fit.ratios(time_to_event(trial, seed=seed)).itertuples()
    covers = model.lower <= 1 <= model.upper
    return {
        "mean ratio by a day": same_days.ratio,
        "mean crude ratio": crude.ratio,
        "mean model's ratio": model.ratio,
        "% covered by a day": 100 * (same_days.lower <= 1 <= same_days.upper),
        "% covered by the model": 100 * covers,
        "% disagree": 100 * model.disagree,
        "% false verdicts": 100 * (not covers and not model.disagree),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--trials", type=int, default=150, help="in each scenario")
    trials = parser.parse_args().trials
    for number, (scenario, onsets) in enumerate(ONSETS.items()):
        rng = np.random.default_rng(number)
        means = pd.DataFrame(judge(simulate(rng, onsets), seed) for seed in range(trials)).mean()
        print(f"{scenario}:", ", ".join(f"{name} {value:.3g}" for name, value in means.items()), flush=True)


if __name__ == "__main__":
    main()
