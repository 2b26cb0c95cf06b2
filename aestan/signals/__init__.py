"""Which events are reported more often with a product."""

from aestan.signals.calls.rules import SignalRule
from aestan.signals.fit import SignalFit, compare_fits
from aestan.signals.mixture.priors import IndependentPrior, MixturePrior
from aestan.signals.model import SignalModel
from aestan.signals.monitoring.fit import MonitorFit
from aestan.signals.monitoring.model import MonitorModel
from aestan.signals.review.fit import ReviewFit
from aestan.signals.review.model import ReviewModel
from aestan.signals.screening.fit import ScreenFit
from aestan.signals.screening.model import ScreenModel, screen
from aestan.signals.simulate import simulate_reports

__all__ = [
    "IndependentPrior",
    "MixturePrior",
    "MonitorFit",
    "MonitorModel",
    "ReviewFit",
    "ReviewModel",
    "ScreenFit",
    "ScreenModel",
    "SignalFit",
    "SignalModel",
    "SignalRule",
    "compare_fits",
    "screen",
    "simulate_reports",
]
