"""A sampler's output, and its labelled form."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import xarray as xr

_ARVIZ_NAMES = {
    "lp__": "lp",
    "accept_stat__": "acceptance_rate",
    "stepsize__": "step_size",
    "treedepth__": "tree_depth",
    "n_leapfrog__": "n_steps",
    "divergent__": "diverging",
    "energy__": "energy",
}


@dataclass(frozen=True)
class Draws:
    """Arrays of shape (chain, draw, ...): the program's variables, and the sampler's under ArviZ's names.

    ``step_size`` and ``inverse_metric`` are what warm-up chose for each chain.
    """

    variables: dict[str, NDArray[Any]]
    stats: dict[str, NDArray[Any]]
    step_size: NDArray[Any] | None = None
    inverse_metric: NDArray[Any] | None = None

    @classmethod
    def from_stan(cls, variables: dict[str, NDArray[Any]], of_sampler: Mapping[str, NDArray[Any]]) -> Draws:
        stats = {new: of_sampler[old] for old, new in _ARVIZ_NAMES.items()}
        return cls(variables, stats | {"diverging": stats["diverging"] > 0})

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self.variables[name]

    def thinned(self, step: int) -> Draws:
        """Return every ``step``-th draw."""
        parts = (self.variables, self.stats)
        variables, stats = ({name: values[:, ::step] for name, values in part.items()} for part in parts)
        return replace(self, variables=variables, stats=stats)

    def followed_by(self, later: Draws) -> Draws:
        """Return each chain with its ``later`` draws appended."""
        variables, stats = (
            {name: np.concatenate([first[name], second[name]], axis=1) for name in first}
            for first, second in ((self.variables, later.variables), (self.stats, later.stats))
        )
        return replace(self, variables=variables, stats=stats)


def make_idata(
    groups: Mapping[str, Mapping[str, Any]],
    dims: Mapping[str, Sequence[str]],
    coords: Mapping[str, Any],
    attrs: Mapping[str, Any],
) -> xr.DataTree:
    """Label arrays as an ArviZ DataTree.

    Parameters
    ----------
    groups : mapping
        Arrays by name, for each group: ``posterior``, ``sample_stats`` and so on.
    dims : mapping
        Each array's dimensions after chain and draw; none for a scalar. An array with two more axes than
        that gets chain and draw.
    coords : mapping
        Labels of each dimension.
    attrs : mapping
        The result of `provenance`.
    """
    import xarray as xr

    def label(arrays: Mapping[str, Any]) -> xr.Dataset:
        variables = {}
        for name, array in arrays.items():
            own = tuple(dims.get(name, ()))
            variables[name] = (own if np.ndim(array) == len(own) else ("chain", "draw", *own), array)
        dataset = xr.Dataset(variables)
        return dataset.assign_coords(
            {
                dim: np.asarray(coords[str(dim)]) if dim in coords else np.arange(size)
                for dim, size in dataset.sizes.items()
            }
        )

    root = xr.Dataset(attrs=dict(attrs))
    return xr.DataTree.from_dict({"/": root} | {group: label(arrays) for group, arrays in groups.items()})
