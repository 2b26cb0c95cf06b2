"""The weak priors of a fit by NUTS."""

from typing import Any

import numpy as np
from scipy.linalg import block_diag

from aestan.arrays import Bools, Floats
from aestan.counts.formula.parser import term_name
from aestan.counts.solve.optimiser import Penalty
from aestan.counts.solve.problem import Problem

_LEVEL_SD = {"location": 5.0, "dispersion": 3.0, "shape": 3.0, "zero": 3.0}
_EFFECT_SD = 2.5
_NO_INTERCEPT_SD = 10.0
SCALE_SD = 1.0
# A column nearly repeats earlier ones when they leave less than this share of its spread.
_NEARLY_REPEATS = 0.1

PRIORS = (
    f"mean linear predictor, offset included ~ Normal(0, {_LEVEL_SD['location']:g}) for mu, "
    f"Normal(0, {_LEVEL_SD['zero']:g}) for the other parameters",
    f"effect of a level, or of one SD of a covariate ~ Normal(0, {_EFFECT_SD:g}); "
    f"Normal(0, {_NO_INTERCEPT_SD:g}) in a formula with no intercept",
    f"SD of random intercepts, and of a smooth about its straight line ~ half-Normal(0, {SCALE_SD:g})",
)


def fixed_prior(problem: Problem) -> Penalty:
    """Return the prior of the fixed coefficients. It does not depend on a covariate's origin or unit."""
    roots, means = zip(*(_block(problem, p) for p in range(len(problem.family.names))), strict=True)
    return Penalty(block_diag(*roots), np.concatenate(means))


def _block(problem: Problem, p: int) -> tuple[Floats, Floats]:
    """Return the prior's root and mean for one parameter's coefficients."""
    parameter, share = problem.family.parameters[p], problem.weight / problem.weight.sum()
    formula = problem.encoder.formulas[parameter.name]
    reads = {term_name(term): {name for each in term for name in each.columns} for term in formula.terms}
    own = [i for i in problem.fixed if problem.labels[i].parameter == parameter.name]
    X, has_intercept = problem.design.X[:, own], () in formula.terms
    low, high = X.min(axis=0), X.max(axis=0)
    two_valued = np.all((low == X) | (high == X), axis=0)
    # Years of 2020 and 2021 mark a group only where an intercept takes up their origin.
    indicator = two_valued & (has_intercept | (low == 0) | (low == high))
    margins = _margins([reads[problem.labels[i].term] for i in own], indicator, has_intercept)
    to_net, spreads = _net_of(X * np.sqrt(share)[:, None], margins, indicator)
    units = np.where(two_valued & (high > low), high - low, spreads)
    sds, mean = np.full(len(own), _EFFECT_SD if has_intercept else _NO_INTERCEPT_SD), np.zeros(len(own))
    if has_intercept:
        sds[0], mean[0] = _LEVEL_SD[parameter.role], -(share @ problem.design.offsets[p])
    return (units / sds)[:, None] * to_net, mean / sds


def _margins(reads: list[set[str]], indicator: Bools, has_intercept: bool) -> dict[int, list[int]]:
    """Return for each column, the indicators first, the columns that a change of origin would mix into it.

    Counting years from 2020 in place of 0 adds multiples of sex to year:sex, and of year to year^2. Left in,
    they would make those columns vary hugely, and a prior of one SD's effect pin their coefficients at 0.
    """
    margins: dict[int, list[int]] = {}
    for j in np.argsort(~indicator, kind="stable").tolist():
        if indicator[j]:
            margins[j] = [0] if has_intercept and j else []
        else:
            # Without an intercept, the indicators stand in for it.
            margins[j] = [k for k in margins if reads[k] <= reads[j] or (indicator[k] and not has_intercept)]
    return margins


def _net_of(X: Floats, margins: dict[int, list[int]], indicator: Bools) -> tuple[Floats, Floats]:
    """Regress each column on its margins. Return the map to the residuals' coefficients, and their lengths."""
    net: Any = np.linalg.qr(X, mode="r")
    to_net, lengths = np.eye(X.shape[1]), np.ones(X.shape[1])

    def regress(j: int, others: list[int]) -> tuple[list[int], Floats, float]:
        slopes = np.linalg.lstsq(net[:, others] / lengths[others], net[:, j])[0] / lengths[others]
        return others, slopes, float(np.linalg.norm(net[:, j] - net[:, others] @ slopes))

    for done, j in enumerate(margins):
        chosen = regress(j, margins[j])
        # A product or power that is a column of the table shows only by all but repeating earlier columns.
        if not indicator[j] and (on_all := regress(j, list(margins)[:done]))[2] < _NEARLY_REPEATS * chosen[2]:
            chosen = on_all
        others, slopes, lengths[j] = chosen
        to_net[others, j] = slopes
        net[:, j] -= net[:, others] @ slopes
    return to_net, lengths
