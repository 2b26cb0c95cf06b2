"""Vaccine efficacy, and sequential designs with exact error rates."""

from aestan.efficacy.design.fit import DesignFit, TrialSize
from aestan.efficacy.design.interim import Interim
from aestan.efficacy.design.model import SequentialDesign
from aestan.efficacy.exact.prior import EfficacyPrior
from aestan.efficacy.fit import EfficacyFit
from aestan.efficacy.model import EfficacyModel
from aestan.efficacy.simulate import simulate_adtte, simulate_efficacy
from aestan.efficacy.subgroups.fit import SubgroupFit
from aestan.efficacy.subjects.fit import TimeToCaseFit
from aestan.efficacy.subjects.model import TimeToCaseModel

__all__ = [
    "DesignFit",
    "EfficacyFit",
    "EfficacyModel",
    "EfficacyPrior",
    "Interim",
    "SequentialDesign",
    "SubgroupFit",
    "TimeToCaseFit",
    "TimeToCaseModel",
    "TrialSize",
    "simulate_adtte",
    "simulate_efficacy",
]
