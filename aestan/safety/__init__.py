"""Does one trial arm have more adverse events? Rates by arm, their timing, and terms."""

from aestan.data.trial.counts import EventCounts, read_counts
from aestan.data.trial.terms import TermCounts, read_term_counts
from aestan.data.trial.trial import Trial
from aestan.safety.fit import SafetyFit
from aestan.safety.listings.tables import class_by_term, overview
from aestan.safety.model import SafetyModel
from aestan.safety.priors import Gamma
from aestan.safety.rates.fit import RateFit
from aestan.safety.rates.model import RateModel
from aestan.safety.simulate import simulate_trial
from aestan.safety.terms.fit import TermFit
from aestan.safety.terms.model import TermModel
from aestan.safety.timing.onsets import Timing, time_to_event

__all__ = [
    "EventCounts",
    "Gamma",
    "RateFit",
    "RateModel",
    "SafetyFit",
    "SafetyModel",
    "TermCounts",
    "TermFit",
    "TermModel",
    "Timing",
    "Trial",
    "class_by_term",
    "overview",
    "read_counts",
    "read_term_counts",
    "simulate_trial",
    "time_to_event",
]
