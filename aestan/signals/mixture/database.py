"""One mixture for all the pairs of a database, each product's centred on its typical ROR."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit

from aestan.arrays import Floats, Ints
from aestan.engine import Diagnostics, Draws, Sampler, make_idata, provenance
from aestan.progress import progress
from aestan.signals.curves.binomial import BinomialCurves
from aestan.signals.curves.curves import LIMIT
from aestan.signals.mixture import posterior
from aestan.signals.mixture.evidence import Evidence
from aestan.signals.mixture.frequency import BANDS, band_of
from aestan.signals.mixture.grid import FLOOR, normal_density
from aestan.signals.mixture.mixture import Mixture
from aestan.signals.mixture.priors import IndependentPrior, MixturePrior

if TYPE_CHECKING:
    import xarray as xr

# The SD of a product's log RORs about its typical one, and of the typical ones about 0, for weighting only.
_EVENT_SD, _PRODUCT_SD = 0.5, 0.7
# Pairs of one report are not independent, and five normals are not the whole truth. More would only make the
# mixture's posterior narrower than it deserves, and hard to sample.
_MOST_EFFECTIVE_PAIRS = 2_000
# Of the representatives' log-likelihood. With so many pairs, an error this large moves 99% of estimates by under 0.02.
_TOLERANCE = 0.5
# A wide component that no data can remove, so that a lone outlier is never shrunk away.
_OUTLIER_SHARE, _OUTLIER_SD = 1e-4, 3.0
_FINE_STEP = 0.004
_FINE_NODES = np.sinh(np.arange(-np.arcsinh(2 * LIMIT), np.arcsinh(2 * LIMIT) + _FINE_STEP, _FINE_STEP))
_MOST_DRAWS = 1_000
# Bins of like curves: by the log of each count, and by the centre in standard errors.
_COUNT_STEP, _CENTRE_STEP, _FINEST_CENTRE = 0.5, 0.4, 0.04
_NODES, _PAIRS_A_BLOCK = 96, 1_000
# A curve is integrated until it has fallen by at least this.
_DROP = 25


def typical_log_rors(curves: BinomialCurves, product: Ints, weight: Floats, products: int) -> Floats:
    """Return each product's general over-reporting: a mean over its events that no outlier can move far."""
    typical = np.zeros(products)
    for _ in range(30):
        chance = expit(curves.offset + typical[product])
        variance = curves.trials * chance * (1 - chance)
        dispersion = 1 + _EVENT_SD**2 * variance
        reach = 1 + 1.5 * np.sqrt(variance * dispersion)
        residual = np.clip(curves.cases - curves.trials * chance, -reach, reach)
        score, information = (
            np.bincount(product, weight * x / dispersion, products) for x in (residual, variance)
        )
        step = (score - typical / _PRODUCT_SD**2) / (information + 1 / _PRODUCT_SD**2)
        typical += np.clip(step, -1, 1)
        if np.abs(step).max() < 0.005:
            break
    return typical


@dataclass(frozen=True)
class DatabasePrior:
    """The posterior mean of the mixture's ``density``, as bands of frequency x fine nodes, and its ``draws``."""

    density: Floats
    draws: Draws | None
    diagnostics: Diagnostics

    @classmethod
    def fixed(cls, prior: IndependentPrior) -> Self:
        density = np.tile(normal_density(_FINE_NODES, 0, prior.sd), (len(BANDS) + 1, 1))
        return cls(
            density + FLOOR, None, Diagnostics("each pair's posterior by quadrature, with no sampling")
        )

    @classmethod
    def fit(cls, evidence: Evidence, prior: MixturePrior, sampler: Sampler, seed: int) -> Self:
        draws, diagnostics = posterior.sample_mixture(
            evidence,
            prior,
            sampler,
            seed,
            np.random.default_rng(seed),
            lambda draws: (draws, posterior.diagnose_mixture(draws)),
            _TOLERANCE,
        )
        mixture, grid = Mixture.of(draws).flattened(), evidence.grid
        mixture = mixture[:: -(-len(mixture.weight) // _MOST_DRAWS)]
        tilted = evidence.frequencies.priors(mixture.density(grid.nodes), mixture.tilt, grid)
        fitted = np.array([np.interp(_FINE_NODES, grid.nodes, each.mean(axis=0)) for _, each in tilted])
        nearest = np.abs(evidence.frequencies.filled[:, None] - np.arange(len(BANDS) + 1)).argmin(axis=0)
        outliers = _OUTLIER_SHARE * normal_density(_FINE_NODES, 0, _OUTLIER_SD)
        return cls(fitted[nearest] + outliers, draws, diagnostics)

    def labelled(self, seed: int) -> xr.DataTree:
        """Return the mixture's draws, of a pair's log ROR less its product's typical one."""
        if self.draws is None:
            return make_idata({}, {}, {}, provenance(seed))
        groups = {"posterior": posterior.mixture_variables(self.draws), "sample_stats": self.draws.stats}
        return make_idata(groups, posterior.DIMS, {}, provenance(seed, posterior.FAST))

    def at(self, band: Any, excess: Floats) -> Floats:
        """Return the density at log RORs less their product's typical one."""
        node = (np.arcsinh(excess) - np.arcsinh(_FINE_NODES[0])) / _FINE_STEP + 0.5
        return self.density[band, np.clip(node.astype(np.intp), 0, len(_FINE_NODES) - 1)]

    def summarise(self, curves: BinomialCurves, totals: Ints, bars: Floats) -> tuple[Floats, Floats]:
        """Return each pair's posterior mean, SD and 95% limits, and its probability above each row of ``bars``."""
        estimates, above, band = np.empty((4, len(curves))), np.empty(bars.shape), band_of(totals)
        with progress("Estimating each pair", len(curves)) as advance:
            for first in range(0, len(curves), _PAIRS_A_BLOCK):
                block = slice(first, first + _PAIRS_A_BLOCK)
                estimates[:, block], above[:, block] = self._integrate(
                    curves[block], band[block], bars[:, block]
                )
                advance(len(band[block]))
        return estimates, above

    def _integrate(self, curves: BinomialCurves, band: Ints, bars: Floats) -> tuple[Floats, Floats]:
        """The midpoint rule, where each curve has its mass, in steps that are finest near the prior's peak."""
        centre, reach = curves.centre, np.sqrt(2 * _DROP) * curves.scale
        low = np.arcsinh(np.maximum(centre - reach - _DROP / (curves.cases + 1e-9), -LIMIT))
        high = np.arcsinh(np.minimum(centre + reach + _DROP / (curves.trials - curves.cases + 1e-9), LIMIT))
        step, rows = (high - low) / _NODES, np.arange(len(curves))
        position = low[:, None] + step[:, None] * (np.arange(_NODES) + 0.5)
        growth = np.exp(position)
        nodes = (growth - 1 / growth) / 2
        log_likelihood = curves(slice(None), nodes)
        fine = ((position - np.arcsinh(_FINE_NODES[0])) / _FINE_STEP + 0.5).astype(np.intp)
        mass = np.exp(np.maximum(log_likelihood - log_likelihood.max(axis=1, keepdims=True), -200))
        mass *= (growth - nodes) * self.density.ravel()[fine + len(_FINE_NODES) * band[:, None]]
        mass /= mass.sum(axis=1, keepdims=True)
        below = np.cumsum(mass, axis=1)
        mean = np.einsum("pn,pn->p", mass, nodes)
        sd = np.sqrt(np.maximum(np.einsum("pn,pn,pn->p", mass, nodes, nodes) - mean**2, 0))
        limits = []
        for level in (0.025, 0.975):
            node = (below < level).sum(axis=1)
            limits.append(np.sinh(low + step * (node + 1 - (below[rows, node] - level) / mass[rows, node])))
        steps = np.clip((np.arcsinh(bars) - low) / step, 0, _NODES - 1e-9)
        node = steps.astype(np.intp)
        above = 1 - below[rows, node] + mass[rows, node] * (node + 1 - steps)
        return np.array([mean, sd, *limits]), np.clip(above, 0, 1)


def binned_evidence(curves: BinomialCurves, totals: Ints, weight: Floats, prior: MixturePrior) -> Evidence:
    """Merge like curves, of pairs whose events have ``totals`` reports, and put them on the grid."""
    centre, others = curves.centre, curves.trials - curves.cases
    sizes = [np.log(curves.cases + 0.5), np.log(others + 0.5)]
    # The larger count hardly shapes a curve once it is many times the smaller.
    cases, rest = (np.round(np.minimum(x, np.minimum(*sizes) + 2) / _COUNT_STEP) + 2 for x in sizes)
    scale = np.exp(-(np.minimum(cases, rest) - 2) * _COUNT_STEP / 2)
    place = np.round(centre / np.maximum(_CENTRE_STEP * scale, _FINEST_CENTRE))
    bins = pd.factorize(((place * 64 + cases) * 64 + rest) * 8 + band_of(totals))[0]
    multiplicity: Any = np.bincount(bins, weight)

    def mean(values: Any) -> Floats:
        return np.bincount(bins, weight * values) / multiplicity

    cases, others = (np.maximum(np.exp(mean(size)) - 0.5, 0) for size in sizes)
    binned = BinomialCurves(cases, cases + others, np.log((cases + 0.5) / (others + 0.5)) - mean(centre))
    chance = expit(binned.offset)
    information = np.maximum(binned.trials * chance * (1 - chance), cases * others / (binned.trials + 1e-9))
    effective = multiplicity @ (information / (1 + information))
    totals = np.round(np.exp(mean(np.log(totals)))).astype(int)
    multiplicity *= _MOST_EFFECTIVE_PAIRS / max(effective, _MOST_EFFECTIVE_PAIRS)
    return posterior.weigh(binned.traced(), prior, totals, multiplicity, centre=0.0)[1]
