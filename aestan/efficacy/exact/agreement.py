"""Catching chains that all missed the same part of the posterior, which R-hat cannot see."""

from dataclasses import replace

import numpy as np

from aestan.arrays import Floats
from aestan.efficacy.exact.posterior import EfficacyPosterior
from aestan.engine import Diagnostics, effective_size

_CHECKED = np.array([0.025, 0.25, 0.5, 0.75, 0.975])
_ALLOWED_ERRORS = 5


def held_to(posterior: EfficacyPosterior, x: Floats, verdict: Diagnostics) -> Diagnostics:
    """Fail a verdict that passed, if the draws of x = log(1 - VE) disagree with its exact distribution."""
    if not verdict.ok:
        return verdict
    below = x[..., None] < posterior.quantile(_CHECKED)
    error = np.sqrt(_CHECKED * (1 - _CHECKED) / effective_size(below, ranked=False))
    if np.all(np.abs(below.mean(axis=(0, 1)) - _CHECKED) < _ALLOWED_ERRORS * error):
        return verdict
    problem = "The draws of efficacy disagree with its exact distribution."
    return replace(verdict, problems=(problem,), mixed=False)
