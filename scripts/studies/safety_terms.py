"""False calls and power of each way of comparing terms, when events come early and the treated leave sooner.

python scripts/studies/safety_terms.py --trials 40

A trial has 150 patients an arm and 30 terms in 6 body systems. A term is called at P(excess) of 0.95.
"""

import argparse

import numpy as np
import pandas as pd
from safety_trials import Scenario, as_trial

from aestan import Sampler, TermModel

TERMS, BODY_SYSTEMS, RAISED, RATIO = 30, 6, [1, 7, 13], 3
SAMPLER = Sampler(chains=1, warmup=150, draws=600, adapt_delta=0.75, max_depth=4, retries=0)
WAYS = {
    "risk sets": lambda trial, seed: TermModel(sampler=SAMPLER).fit(trial, seed=seed),
    "subjects": lambda trial, seed: TermModel(False, sampler=SAMPLER).fit(trial, seed=seed),
    "constant rates": lambda trial, seed: TermModel(True, sampler=SAMPLER).fit(
        trial.term_counts(), seed=seed
    ),
}
ROWS = [
    ("after an event", False, False),
    ("after an event", True, False),
    ("at random", False, False),
    ("at random", True, False),
    ("never", True, False),
    ("after an event", False, True),
]


def calls(leaving, excess, swapped, seed):
    """Return each way's false calls, whether it made any, and its share of the raised terms."""
    raised = np.isin(np.arange(TERMS), RAISED) & excess
    usual = 1 / np.arange(1, TERMS + 1)
    by_term = 4 * usual / usual.sum() * RATIO ** np.outer([0, 1], raised)
    arm, *rest = Scenario("early", leaving, size=150).draw(np.random.default_rng(seed), by_term)
    trial, found = as_trial(1 - arm if swapped else arm, *rest, BODY_SYSTEMS), {}
    for way, fit in WAYS.items():
        effect = fit(trial, seed).idata["posterior"]["effect"]
        called = effect["term"][(effect > 0).mean(("chain", "draw", "arm")) >= 0.95].to_numpy().astype(int)
        false = np.sum(~raised[called])
        found[way] = {"false calls": false, "% with any": 100 * (false > 0)}
        if excess:
            found[way]["% power"] = 100 * raised[called].sum() / len(RAISED)
    return pd.DataFrame(found)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--trials", type=int, default=40, help="in each scenario")
    trials = parser.parse_args().trials
    for leaving, excess, swapped in ROWS:
        mean = sum(calls(leaving, excess, swapped, seed) for seed in range(trials)) / trials
        who, truth = "controls" if swapped else "treated", "3 terms tripled" if excess else "no difference"
        print(f"The {who} leave {leaving}; {truth}", mean.round(2), sep="\n", flush=True)


if __name__ == "__main__":
    main()
