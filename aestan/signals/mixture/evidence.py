"""What the curves say about the mixture, in the form that dpm.stan takes."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from aestan.arrays import Floats
from aestan.signals.mixture.frequency import Frequencies, tilt_shapes
from aestan.signals.mixture.grid import FLOOR, Grid
from aestan.signals.mixture.mixture import Mixture

_DRAWS_A_BLOCK = 250


@dataclass(frozen=True)
class Evidence:
    """Curves on a grid, each standing for ``multiplicity`` like ones.

    Attributes
    ----------
    weights : curves x nodes
        From `Projection`.
    centres : one value a curve
        Its mode, or the shoulder of a curve with none.
    """

    grid: Grid
    weights: Floats
    centres: Floats
    frequencies: Frequencies
    multiplicity: Floats

    def counting(self, multiplicity: Floats) -> Self:
        """Return the same curves with other multiplicities."""
        return replace(self, multiplicity=multiplicity)

    def marginals(self, mixture: Mixture) -> Floats:
        """Return each curve's marginal likelihood in each draw, as draws x curves."""
        density = mixture.density(self.grid.nodes) + FLOOR
        return self.frequencies.marginals(density, mixture.tilt, self.grid, self.weights)

    def log_likelihood(self, mixture: Mixture) -> Floats:
        """Return the log-likelihood of each draw."""
        draws = mixture.flattened()
        blocks = (
            draws[start : start + _DRAWS_A_BLOCK] for start in range(0, len(draws.weight), _DRAWS_A_BLOCK)
        )
        return np.concatenate([np.log(self.marginals(block)) @ self.multiplicity for block in blocks])

    def stan_data(self) -> dict[str, Any]:
        band, score, grid = self.frequencies.band, self.frequencies.score, self.grid
        used = np.flatnonzero(self.multiplicity)
        used = used[np.argsort(band[used], kind="stable")]
        return {
            **{"J": len(used), "W": self.weights[used], "multiplicity": self.multiplicity[used]},
            **{"G": len(grid.nodes), "node": grid.nodes, "grid_centre": grid.centre, "grid_step": grid.step},
            **{"F": len(score), "first": 1 + np.searchsorted(band[used], np.arange(len(score) + 1))},
            **{"frequency": score, "tilt_shape": tilt_shapes(grid), "node_width": grid.widths},
        }
