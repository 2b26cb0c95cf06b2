"""The distributions of a patient's total."""

from dataclasses import dataclass


@dataclass(frozen=True)
class RateFamily:
    """One distribution.

    Attributes
    ----------
    number : int
        In trial_rates.stan.
    title : str
    dispersion_prior : str or None
        In words; None where there is no dispersion.
    series : bool
        Whether each distinct exposure costs a normalising sum.
    """

    number: int
    title: str
    dispersion_prior: str | None = None
    series: bool = False


_LOG_NORMAL = "Normal(0, 1.5) on its logarithm"
FAMILIES = {
    "poisson": RateFamily(1, "Poisson"),
    "negative_binomial": RateFamily(2, "negative binomial", "Exponential(1) on its square root"),
    "com_poisson": RateFamily(3, "COM-Poisson", _LOG_NORMAL, series=True),
    "double_poisson": RateFamily(4, "double Poisson", _LOG_NORMAL, series=True),
}
