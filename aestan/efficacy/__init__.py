"""Vaccine efficacy, and sequential designs with exact error rates."""

from aestan.efficacy.design import SequentialDesign
from aestan.efficacy.design_fit import DesignFit
from aestan.efficacy.fit import EfficacyFit
from aestan.efficacy.interim import Interim
from aestan.efficacy.model import EfficacyModel
from aestan.efficacy.prior import EfficacyPrior
from aestan.efficacy.simulate import simulate_efficacy
from aestan.efficacy.sizing import TrialSize
from aestan.efficacy.subgroups import SubgroupFit

__all__ = [
    "DesignFit",
    "EfficacyFit",
    "EfficacyModel",
    "EfficacyPrior",
    "Interim",
    "SequentialDesign",
    "SubgroupFit",
    "TrialSize",
    "simulate_efficacy",
]
