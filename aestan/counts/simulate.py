"""Simulated events per report, with known effects."""

from numbers import Integral

import numpy as np
import pandas as pd

from aestan.engine import resolve_seed
from aestan.errors import InputError

# The true coefficients of log mu and log sigma, named as a fit's summary names them.
TRUE_EFFECTS = {
    ("mu", "Intercept"): 1.6,
    ("mu", "age"): -0.005,
    ("mu", "sex[M]"): -0.2,
    ("mu", "serious"): 0.25,
    ("mu", "vaccine[B]"): 0.0,
    ("mu", "vaccine[C]"): -0.3,
    ("mu", "vaccine[D]"): -0.3,
    ("sigma", "Intercept"): -1.4,
    ("sigma", "serious"): 0.8,
}


def simulate_counts(
    n: int = 3000,
    family: str = "ZANBI",
    zeros: float = 0.0,
    drugs: int = 0,
    drug_sd: float = 0.4,
    seed: int | None = None,
) -> pd.DataFrame:
    """Return simulated reports with ``aec``, ``age``, ``sex``, ``serious``, ``vaccine`` and ``dose``.

    The truth is ``aec ~ age + sex + serious + vaccine`` with sigma ``~ serious``, at the coefficients in
    `aestan.counts.TRUE_EFFECTS`. ``dose`` has no effect. No compiler is needed.

    Parameters
    ----------
    n : int
        Reports.
    family : {"ZANBI", "ZAPIG"}
    zeros : float
        nu, the probability of a count of 0.
    drugs : int
        If given, add a column ``drug`` with this many levels, a few of them common, each with a normal effect
        on log mu whose SD is ``drug_sd``.
    seed : int, optional
    """
    if family not in ("ZANBI", "ZAPIG"):
        raise InputError(
            f"family must be ZANBI or ZAPIG, got {family!r}. CountDistribution samples the others."
        )
    if not (isinstance(n, Integral) and n >= 1):
        raise InputError(f"n must be a whole number of at least 1, got {n!r}.")
    if not (isinstance(drugs, Integral) and 0 <= drugs <= n):
        raise InputError(f"drugs must be a whole number from 0 to n, got {drugs!r}.")
    if not 0 <= zeros < 1:
        raise InputError(f"zeros must be at least 0 and below 1, got {zeros!r}.")
    if not 0 <= drug_sd <= 2:
        raise InputError(f"drug_sd must be from 0 to 2, got {drug_sd!r}.")
    random = np.random.default_rng(resolve_seed(seed))
    frame = pd.DataFrame(
        {
            "age": np.rint(12 + 80 * random.beta(2.5, 3.5, n)).astype(int),
            "sex": random.choice(["F", "M"], n, p=[0.65, 0.35]),
            "serious": random.binomial(1, 0.15, n),
            "vaccine": random.choice(["A", "B", "C", "D"], n, p=[0.4, 0.2, 0.25, 0.15]),
            "dose": random.integers(1, 4, n),
        }
    )
    eta = {"mu": np.zeros(n), "sigma": np.zeros(n)}
    for (parameter, name), effect in TRUE_EFFECTS.items():
        column, _, level = name.removesuffix("]").partition("[")
        eta[parameter] += effect * np.asarray(frame[column] == level if level else frame.get(column, 1))
    if drugs:
        popularity = 1 / np.arange(1, drugs + 1)
        drug = np.r_[np.arange(drugs), random.choice(drugs, n - drugs, p=popularity / popularity.sum())]
        drug = random.permutation(drug)
        frame["drug"] = [f"drug {number + 1:04d}" for number in drug]
        eta["mu"] += random.normal(0, drug_sd, drugs)[drug]
    mu, sigma, y = np.exp(eta["mu"]), np.exp(eta["sigma"]), np.zeros(n, int)
    while len(again := np.flatnonzero(y == 0)):
        size = 1 / sigma[again]
        mixing = random.gamma(size, 1 / size) if family == "ZANBI" else random.wald(1, size)
        y[again] = random.poisson(mu[again] * mixing)
    frame.insert(0, "aec", y * (random.random(n) >= zeros))
    return frame
