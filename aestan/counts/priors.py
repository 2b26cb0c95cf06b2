"""The weak priors of a fit by NUTS."""

import numpy as np

from aestan.counts.problem import Problem
from aestan.counts.search import Penalty

_LEVEL_SD = {"location": 5.0, "dispersion": 3.0, "shape": 3.0, "zero": 3.0}
_EFFECT_SD = 2.5
_NO_INTERCEPT_SD = 10.0
SCALE_SD = 1.0

PRIORS = (
    f"mean linear predictor, offset included ~ Normal(0, {_LEVEL_SD['location']:g}) for mu, "
    f"Normal(0, {_LEVEL_SD['zero']:g}) for sigma and nu",
    f"effect of a level, or of one SD of a covariate ~ Normal(0, {_EFFECT_SD:g}); "
    f"Normal(0, {_NO_INTERCEPT_SD:g}) in a formula with no intercept",
    f"SD of random intercepts, and of a smooth about its straight line ~ half-Normal(0, {SCALE_SD:g})",
)


def fixed_prior(problem: Problem) -> Penalty:
    """Return the prior of the fixed coefficients. It does not depend on a covariate's origin or unit."""
    labels = [problem.labels[position] for position in problem.fixed]
    X, share = problem.design.X[:, problem.fixed], problem.weight / problem.weight.sum()
    means = share @ X
    low, high = X.min(axis=0), X.max(axis=0)
    two_valued = np.all((low == X) | (high == X), axis=0)
    units = np.where(two_valued, high - low, np.sqrt(share @ (X - means) ** 2))
    root, mean = np.diag(units / _EFFECT_SD), np.zeros(len(labels))
    for p, parameter in enumerate(problem.family.parameters):
        own = np.flatnonzero([label.parameter == parameter.name for label in labels])
        if len(own) and labels[own[0]].name == "Intercept":
            root[own[0], own] = means[own] / _LEVEL_SD[parameter.role]
            mean[own[0]] = -(share @ problem.design.offsets[p]) / _LEVEL_SD[parameter.role]
        else:
            root[own, own] = np.where(units[own] > 0, units[own], np.abs(means[own])) / _NO_INTERCEPT_SD
    return Penalty(root, mean)
