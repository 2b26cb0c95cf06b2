"""The posterior of every pair of a database: what `signals`, `screen` and `monitor` share."""

from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from aestan.arrays import Bools, Floats, Ints
from aestan.data.cohort.database import Database
from aestan.engine import Sampler, Watched
from aestan.errors import InputError
from aestan.signals.calls.rules import FEWEST_FOR_MEDIAN, STRONG, SignalRule
from aestan.signals.calls.verdicts import ratios
from aestan.signals.companions.pairs import Pairs, PairTracer
from aestan.signals.curves.curves import Curves
from aestan.signals.mixture import posterior
from aestan.signals.mixture.database import DatabasePrior, binned_evidence, typical_log_rors
from aestan.signals.mixture.evidence import Evidence
from aestan.signals.mixture.frequency import band_of
from aestan.signals.mixture.priors import IndependentPrior, MixturePrior

# Rarer events are estimated, but left out of the mixture, as a cohort leaves them out by default.
_FEWEST_REPORTS = 3


@dataclass(frozen=True, eq=False)
class DatabaseCurves:
    """Each pair's curve, and each product's typical log ROR, on which its pairs' prior is centred.

    Attributes
    ----------
    totals : one value an event
    typical : one value a product
        With too few events to tell, 0.
    used : one value a pair
        Whether the mixture and the typical RORs are fitted to it.
    """

    products: tuple[str, ...]
    pairs: Pairs
    totals: Ints
    typical: Floats
    used: Bools

    @classmethod
    def of(
        cls, database: Database, tracer: PairTracer, executor: Executor | None = None, start: Any = None
    ) -> Self:
        pairs, totals = tracer.trace(database, executor, start), database.event_reports
        used = pairs.curves.informative & (totals[pairs.event] >= _FEWEST_REPORTS)
        used = used if used.any() else pairs.curves.informative
        typical = np.zeros(len(database.products))
        if np.count_nonzero(np.bincount(pairs.event[used])) >= FEWEST_FOR_MEDIAN:
            typical = typical_log_rors(
                pairs.curves[used], pairs.product[used], pairs.weight[used], len(typical)
            )
        return cls(database.products, pairs, totals, typical, used)

    def evidence(self, prior: MixturePrior) -> Evidence:
        """Return what the mixture is fitted to."""
        pairs, used = self.pairs, self.used
        if not used.any():
            raise InputError(
                "No event can be compared between products: in each stratum, all reports or none have it."
            )
        excess = pairs.curves[used].relative_to(self.typical[pairs.product[used]])
        return binned_evidence(excess, self.totals[pairs.event[used]], pairs.weight[used], prior)

    def fit_prior(self, prior: MixturePrior | IndependentPrior, sampler: Sampler, seed: int) -> DatabasePrior:
        if isinstance(prior, IndependentPrior):
            return DatabasePrior.fixed(prior)
        return DatabasePrior.fit(self.evidence(prior), prior, sampler, seed)

    def draw(
        self, fitted: DatabasePrior, product: int, curves: Curves, sampler: Sampler, seed: int
    ) -> posterior.EventDraws:
        """Draw every event of one product, from its ``curves`` times the database's prior."""
        draws, centre = fitted.draws, float(self.typical[product])
        assert draws is not None
        posterior.check_size(curves, sampler)
        projection, rng = posterior.project(curves, MixturePrior(), centre), np.random.default_rng(seed)
        log_ror = np.empty((len(curves), sampler.chains * sampler.draws), dtype=np.float32)
        marginals, bands = np.empty(len(curves)), band_of(self.totals)
        for band in np.unique(bands):
            events = np.flatnonzero(bands == band)
            prior = fitted.at(band, projection.grid.nodes - centre)
            log_ror[events] = projection[events].draw(np.tile(prior, (log_ror.shape[1], 1)), rng).T
            marginals[events] = projection.weights[events] @ prior
        kept = draws.thinned(draws["base"].shape[1] // sampler.draws)
        variables = posterior.mixture_variables(kept)
        variables |= {name: variables[name] + centre for name in ("component_mean", "base")}
        drawn = Watched("the log RORs", log_ror.T.reshape(sampler.chains, sampler.draws, -1))
        return posterior.EventDraws(drawn, variables, kept.stats | {"event_log_marginal": np.log(marginals)})

    def calls(self, fitted: DatabasePrior, rows: Ints, rule: SignalRule) -> pd.DataFrame:
        """Return the estimates and the calls of some of the pairs."""
        pairs = self.pairs
        product, event, curves = pairs.product[rows], pairs.event[rows], pairs.curves[rows]
        typical = self.typical[product]
        centre = 0 * typical if fitted.draws is None else typical
        bars = np.array([each.bar(typical, len(self.totals)) for each in (rule, STRONG)])
        (mean, sd, lower, upper), above = fitted.summarise(
            curves.relative_to(centre), self.totals[event], bars - centre
        )
        # A pair with no data of its own only echoes the prior.
        above *= curves.informative
        signal = (above[0] > rule.cutoff()) & (pairs.observed[rows] >= rule.min_cases)
        table = pd.DataFrame(
            {
                "signal": signal,
                "strong": signal & (above[1] > STRONG.cutoff()),
                "prob_signal": above[0],
                **ratios(mean + centre, lower + centre, upper + centre),
                "shared_with": "",
                "log_ror": mean + centre,
                "sd": sd,
                "log_ror_lower": lower + centre,
                "log_ror_upper": upper + centre,
                "informative": curves.informative,
            }
        )
        table.loc[signal, "shared_with"] = pairs.shared_with(self.products, product[signal], event[signal])
        return table
