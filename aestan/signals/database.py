"""The posterior of every pair of a database: what `signals`, `screen` and `monitor` share."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from aestan.arrays import Floats, Ints
from aestan.data.cohort.database import Database
from aestan.engine import Diagnostics, Draws, Sampler
from aestan.signals.calls.rules import FEWEST_FOR_MEDIAN, STRONG, SignalRule
from aestan.signals.companions.pairs import Pairs
from aestan.signals.mixture.database import DatabasePrior, typical_log_rors
from aestan.signals.mixture.priors import IndependentPrior, MixturePrior

# Rarer events are estimated, but left out of the mixture, as a cohort leaves them out by default.
_FEWEST_REPORTS = 3


@dataclass(frozen=True, eq=False)
class FittedMixture:
    """The mixture of a database. A fixed prior has no ``draws``."""

    prior: DatabasePrior
    draws: Draws | None
    diagnostics: Diagnostics


@dataclass(frozen=True, eq=False)
class DatabasePosterior:
    """Each pair's curve, with the prior that the whole database gives it.

    Attributes
    ----------
    totals : one value an event
    typical : one value a product
        Its typical log ROR, on which its pairs' prior is centred. With too few events to tell, 0.
    events : int
        How many events the typical RORs rest on.
    """

    pairs: Pairs
    totals: Ints
    typical: Floats
    events: int
    mixture: FittedMixture

    @classmethod
    def of(
        cls,
        database: Database,
        pairs: Pairs,
        prior: MixturePrior | IndependentPrior | FittedMixture,
        sampler: Sampler,
        seed: int,
    ) -> Self:
        """Fit the mixture, unless ``prior`` is one that is already fitted."""
        totals = database.event_reports
        usual = totals >= min(_FEWEST_REPORTS, totals.max())
        used = usual[pairs.event] & pairs.curves.informative
        curves, product, weight = pairs.curves[used], pairs.product[used], pairs.weight[used]
        events, typical = len(np.unique(pairs.event[used])), np.zeros(len(database.products))
        if events >= FEWEST_FOR_MEDIAN:
            typical = typical_log_rors(curves, product, weight, len(typical))
        if isinstance(prior, MixturePrior):
            excess = curves.relative_to(typical[product])
            prior = FittedMixture(*DatabasePrior.fit(excess, totals[pairs.event[used]], weight, prior, sampler, seed))
        elif isinstance(prior, IndependentPrior):
            prior = FittedMixture(DatabasePrior.fixed(prior), None, Diagnostics("each pair's posterior, integrated"))
        return cls(pairs, totals, typical, events, prior)

    @property
    def centres(self) -> Floats:
        """Where each product's prior is centred."""
        return np.zeros_like(self.typical) if self.mixture.draws is None else self.typical

    def calls(self, rows: Ints, rule: SignalRule, products: tuple[str, ...]) -> pd.DataFrame:
        """Return the estimates and the calls of some of the pairs."""
        pairs = self.pairs
        product, event, curves = pairs.product[rows], pairs.event[rows], pairs.curves[rows]
        centre = self.centres[product]
        bars = np.array([each.bar(self.typical[product], self.events) for each in (rule, STRONG)])
        (mean, sd, lower, upper), above = self.mixture.prior.summarise(
            curves.relative_to(centre), self.totals[event], bars - centre
        )
        # A pair with no data of its own only echoes the prior.
        above *= curves.informative
        signal = (above[0] > rule.probability) & (pairs.observed[rows] >= rule.min_cases)
        table = pd.DataFrame(
            {
                "log_ror": mean + centre,
                "sd": sd,
                "log_ror_lower": lower + centre,
                "log_ror_upper": upper + centre,
                "prob_signal": above[0],
                "signal": signal,
                "strong": signal & (above[1] > STRONG.probability),
                "shared_with": "",
                "informative": curves.informative,
            }
        )
        table.loc[signal, "shared_with"] = pairs.shared_with(products, product[signal], event[signal])
        return table
