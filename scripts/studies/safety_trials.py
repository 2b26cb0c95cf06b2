"""Simulated trials for the safety studies, in which the treated arm leaves sooner."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from aestan.safety import Trial

PLANNED_DAYS, MEAN_STAYS = 180, (900, 150)
CHANCE_OF_LEAVING = (0.03, 0.3)  # after each event, in each arm
ARMS = ["Placebo", "Drug"]
FRAILTIES = {
    "gamma": lambda rng, n: rng.gamma(2, 0.5, n),
    "log-normal": lambda rng, n: rng.lognormal(-0.5, 1, n),
    "1 in 20 tenfold": lambda rng, n: np.where(rng.random(n) < 0.05, 10, 1) / 1.45,
}
ONSETS = {
    "early": lambda rng, n: np.ceil(rng.exponential(25, n)),
    "constant": lambda rng, n: rng.integers(1, PLANNED_DAYS + 1, n).astype(float),
}


@dataclass(frozen=True)
class Scenario:
    onsets: str
    leaving: str
    frailty: str = "gamma"
    ratio: float = 1
    size: int = 100
    events: float = 4

    def __str__(self):
        return f"{self.onsets}, {self.leaving}, {self.frailty}, ratio {self.ratio:g}, {self.size} an arm"

    def draw(self, rng, by_term=None):
        """Return patients' arms and days, and their events' patients, onsets and terms.

        ``by_term`` is the (arm, term) events expected of a patient who stays; by default there is one term.
        """
        by_term = self.events * np.array([[1], [self.ratio]]) if by_term is None else by_term
        arm = np.repeat([0, 1], self.size)
        frailty = FRAILTIES[self.frailty](rng, len(arm))
        counts = rng.poisson(frailty[:, None] * by_term[arm])
        who, term = np.divmod(np.repeat(np.arange(counts.size), counts.ravel()), counts.shape[1])
        onset = ONSETS[self.onsets](rng, len(who))
        days = np.full(len(arm), float(PLANNED_DAYS))
        if self.leaving == "after an event":
            last = rng.random(len(who)) < np.take(CHANCE_OF_LEAVING, arm[who])
            np.minimum.at(days, who[last], onset[last])
        elif self.leaving != "never":
            haste = np.where(arm, frailty, 1) if self.leaving == "the frail first" else 1
            days = np.minimum(days, np.ceil(rng.exponential(np.take(MEAN_STAYS, arm) / haste)))
        seen = onset <= days[who]
        return arm, days, who[seen], onset[seen], term[seen]


def as_trial(arm, days, who, onset, term, body_systems=1):
    arms = pd.Categorical.from_codes(arm, ARMS)
    events = {
        "subject": who,
        "arm": arms[who],
        "body_system": term % body_systems,
        "term": term,
        "onset": onset,
    }
    events = pd.DataFrame(events).astype({"body_system": "str", "term": "str"})
    return Trial(pd.DataFrame({"subject": range(len(arm)), "arm": arms, "days": days}), events)
