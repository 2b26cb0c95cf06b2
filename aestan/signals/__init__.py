"""Which events are reported more often with a product."""

from aestan.signals.comparison import compare_fits
from aestan.signals.fit import SignalFit
from aestan.signals.model import SignalModel
from aestan.signals.priors import IndependentPrior, MixturePrior
from aestan.signals.rules import SignalRule
from aestan.signals.screen_fit import ScreenFit
from aestan.signals.screening import screen
from aestan.signals.simulate import simulate_reports

__all__ = [
    "IndependentPrior",
    "MixturePrior",
    "ScreenFit",
    "SignalFit",
    "SignalModel",
    "SignalRule",
    "compare_fits",
    "screen",
    "simulate_reports",
]
