"""A second implementation of the count families, from their textbook definitions."""

import numpy as np
from scipy import optimize, special, stats

SUPPORT = np.arange(400)
EXAMPLES = {
    "PO": {"mu": 2.5},
    "NBI": {"mu": 2.5, "sigma": 0.6},
    "PIG": {"mu": 2.5, "sigma": 0.6},
    "DEL": {"mu": 4.0, "sigma": 1.2, "nu": 0.4},
    "SI": {"mu": 3.0, "sigma": 0.8, "nu": -1.4},
    "SICHEL": {"mu": 3.0, "sigma": 0.8, "nu": -1.4},
    "DPO": {"mu": 2.5, "sigma": 1.8},
    "CMP": {"mu": 2.5, "nu": 0.6},
    "LG": {"mu": 0.7},
    "ZIPF": {"mu": 9.0},
    "GEOM": {"mu": 2.5},
    "NBII": {"mu": 2.5, "sigma": 1.5},
    "GPO": {"mu": 2.5, "sigma": 0.2},
    # Power tails must be light, to end within SUPPORT.
    "BNB": {"mu": 2.5, "sigma": 0.06, "nu": 0.2},
    "WARING": {"mu": 0.5, "sigma": 0.08},
    "YULE": {"mu": 0.1},
}


def example(family):
    parameters = dict(EXAMPLES[family.base.name])
    return parameters | {name: 0.25 for name in family.names if name not in parameters}


def nbi(y, mu, sigma):
    return stats.nbinom.pmf(y, 1 / sigma, 1 / (1 + sigma * mu))


def bnb(y, n, a, b):
    ways = special.gammaln(n + y) - special.gammaln(n) - special.gammaln(y + 1)
    return np.exp(ways + special.betaln(a + n, b + y) - special.betaln(a, b))


def si(y, mu, sigma, nu):
    alpha = np.sqrt(1 / sigma**2 + 2 * mu / sigma)
    with np.errstate(all="ignore"):
        log = y * np.log(mu) - special.gammaln(y + 1) - (y + nu) * np.log(alpha * sigma)
        log += np.log(special.kv(y + nu, alpha) / special.kv(nu, 1 / sigma))
    return np.where(np.isfinite(log), np.exp(log), 0)


def base_pmf(name, mu, sigma=None, nu=None):
    y, log_factorial = SUPPORT, special.gammaln(SUPPORT + 1)
    if name == "CMP":
        at = lambda log_rate: special.softmax(y * log_rate - nu * log_factorial)  # noqa: E731
        return at(optimize.brentq(lambda log_rate: at(log_rate) @ y - mu, -30, 200, xtol=1e-14))
    if name == "DPO":
        entropy = special.xlogy(y, y)
        return special.softmax(entropy - y - log_factorial + (y * (1 + np.log(mu)) - entropy) / sigma)
    return {
        "PO": lambda: stats.poisson.pmf(y, mu),
        "NBI": lambda: nbi(y, mu, sigma),
        "PIG": lambda: si(y, mu, sigma, -0.5),
        "DEL": lambda: np.convolve(stats.poisson.pmf(y, mu * nu), nbi(y, mu * (1 - nu), sigma))[: len(y)],
        "SI": lambda: si(y, mu, sigma, nu),
        "SICHEL": lambda: si(y, mu * special.kv(nu, 1 / sigma) / special.kv(nu + 1, 1 / sigma), sigma, nu),
        "LG": lambda: stats.logser.pmf(y, mu),
        "ZIPF": lambda: stats.zipf.pmf(y, mu + 1),
        "GEOM": lambda: stats.geom.pmf(y + 1, 1 / (1 + mu)),
        "NBII": lambda: stats.nbinom.pmf(y, mu / sigma, 1 / (1 + sigma)),
        "GPO": lambda: stats.poisson.pmf(y, mu * (1 + sigma * y) / (1 + sigma * mu)) / (1 + sigma * y),
        "BNB": lambda: bnb(y, mu * nu / sigma, 1 + 1 / sigma, 1 / nu),
        "WARING": lambda: bnb(y, mu / sigma, 1 + 1 / sigma, 1),
        "YULE": lambda: stats.yulesimon.pmf(y + 1, 1 + 1 / mu),
    }[name]()


def pmf(family, **parameters):
    """Return P(Y = y) over SUPPORT."""
    own = {each.name: parameters[each.name] for each in family.base.parameters}
    p, treatment = base_pmf(family.base.name, **own), family.zero.name
    if treatment == "PLAIN":
        return p
    zero = 0 if treatment == "TRUNCATED" else parameters[family.names[-1]]
    if treatment != "INFLATED":
        p = np.r_[0, p[1:]] / (1 - p[0])
    return (1 - zero) * p + zero * (SUPPORT == 0)
