"""Does one trial arm have more adverse events? Rates by arm, their timing, and terms."""

from aestan.data.trial.counts import EventCounts, read_counts
from aestan.data.trial.terms import TermCounts, read_term_counts
from aestan.data.trial.trial import Trial
from aestan.safety.fit import SafetyFit
from aestan.safety.listings.study import StudyTables, study_tables
from aestan.safety.listings.tables import class_by_term, overview
from aestan.safety.model import SafetyModel
from aestan.safety.priors import Gamma
from aestan.safety.rates.fit import RateFit
from aestan.safety.rates.model import RateModel
from aestan.safety.simulate import simulate_trial
from aestan.safety.terms.fit import TermFit
from aestan.safety.terms.model import TermModel
from aestan.safety.timing.competing import CumulativeIncidence, cumulative_incidence
from aestan.safety.timing.onsets import Timing, time_to_event

__all__ = [
    "CumulativeIncidence",
    "EventCounts",
    "Gamma",
    "RateFit",
    "RateModel",
    "SafetyFit",
    "SafetyModel",
    "StudyTables",
    "TermCounts",
    "TermFit",
    "TermModel",
    "Timing",
    "Trial",
    "class_by_term",
    "cumulative_incidence",
    "overview",
    "read_counts",
    "read_term_counts",
    "simulate_trial",
    "study_tables",
    "time_to_event",
]
