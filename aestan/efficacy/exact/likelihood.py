"""Each model's log-likelihood for x, the log of the risk ratio, up to a constant."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from aestan.arrays import Floats
from aestan.efficacy.exact.arms import ArmCounts

Method = Literal["binomial", "conditional", "paper"]
DESCRIPTIONS = {
    "binomial": "two binomials, with a flat prior on the pooled risk",
    "conditional": "the vaccine arm's share of cases, given their total (Pfizer's model)",
    "paper": "two binomials, with the beta density laid over two flat risks (DeWitt's posterior)",
}

# Trapezoid nodes for the baseline risk, in standard deviations from its peak.
_STEPS = np.linspace(-4.5, 4.5, 73)
_OFFSETS, _SPACING = np.sinh(_STEPS), np.cosh(_STEPS)


def log_split(x: Floats, first: Floats | float, second: Floats | float) -> Floats:
    """Return log(p^first (1 - p)^second), where p has log odds x."""
    shared = np.log1p(np.exp(-np.abs(x)))
    return first * np.minimum(x, 0) - second * np.maximum(x, 0) - (first + second) * shared


@dataclass(frozen=True)
class RatioLikelihood:
    """A trial's evidence on x under one of the models."""

    trial: ArmCounts
    method: Method

    @property
    def control_cases(self) -> float:
        """The rate at which the curve falls, far to the right."""
        return self.trial.cases[1]

    @property
    def resolution(self) -> float:
        """A width that is narrower than any feature of the curve."""
        if self.method == "conditional":
            return float(1 / np.sqrt(1 + sum(self.trial.cases)))
        noncases = sum(self.trial.exposure) - sum(self.trial.cases)
        return float(np.sqrt((1 + noncases) / (1 + sum(self.trial.cases)) / sum(self.trial.exposure)) / 2)

    def __call__(self, x: Floats) -> Floats:
        """Evaluate the log-likelihood."""
        if self.method == "conditional":
            return log_split(x + np.log(self.trial.ratio), *self.trial.cases)
        return self._two_binomials(x)

    def _two_binomials(self, x: Floats) -> Floats:
        """Integrate the higher of the two risks out of efficacy.stan's density."""
        cases = self.trial.cases
        well = np.subtract(self.trial.exposure, cases)
        # Each arm's risk as a fraction of the higher one.
        log_vaccine, log_control = np.minimum(x, 0), -np.maximum(x, 0)
        if self.method == "paper":
            power, baseline_prior = 2, 2 * np.logaddexp(log_vaccine, log_control)
        else:
            power = 1
            baseline_prior = np.logaddexp(log_vaccine + np.log(self.trial.ratio), log_control)
        integral = _log_risk_integral(
            sum(cases) + power,
            np.where(x > 0, well[0], well[1]) + 1,
            np.where(x > 0, well[1], well[0]),
            np.exp(-np.abs(x)),
        )
        return np.asarray(cases[0] * log_vaccine + cases[1] * log_control + baseline_prior + integral)


def _log_risk_integral(m: float, a: Floats, b: Floats, rho: Floats) -> Floats:
    """Return the log of the integral of u^m (1 - u)^a (1 - rho u)^b over logit u."""
    a, b, rho = a[..., None], b[..., None], rho[..., None]
    first, second = m + a, rho * (m + b)
    peak = 2 * m / (first + second + np.sqrt((first - second) ** 2 + 4 * rho * a * b))
    rest = 1 - peak
    width = (m * rest**2 + a * peak**2 + b * (rho * peak * rest / (1 - rho * peak)) ** 2) ** -0.5
    odds = peak / rest * np.exp(width * _OFFSETS)
    height = b * np.log1p((1 - rho) * odds) - (a + b) * np.log1p(odds) - m * np.log1p(1 / odds)
    top = height.max(axis=-1, keepdims=True)
    return np.asarray((top + np.log(width))[..., 0] + np.log(np.exp(height - top) @ _SPACING))
