"""Each observation's log-likelihood at each posterior draw, as ArviZ's ``log_likelihood`` group.

It is thousands of times the size of the counts, so it is computed when it is first read, and never saved.
"""

from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

from aestan.arrays import Floats
from aestan.counts.solve.estimates import Estimates
from aestan.counts.solve.problem import Problem
from aestan.counts.solve.queries import Query, ask
from aestan.errors import InputError

# 1.6 GB.
_MOST_VALUES = 200_000_000


def with_log_likelihood(idata: xr.DataTree, problem: Problem) -> xr.DataTree:
    """Return any draws with the group added. A row of weight w gives w observations."""
    if "posterior" not in idata.children:
        return idata
    posterior = idata["posterior"]
    values = indexing.LazilyIndexedArray(_PointwiseArray(idata, problem))
    whole = idata.copy()
    whole["log_likelihood"] = xr.Dataset(
        {"y": xr.Variable(("chain", "draw", "observation"), values)},
        {name: posterior[name].to_numpy() for name in ("chain", "draw")},
    )
    return whole


class _PointwiseArray(BackendArray):
    def __init__(self, idata: xr.DataTree, problem: Problem) -> None:
        self.idata, self.problem = idata, problem
        self.shape = (*idata["posterior"]["beta"].shape[:2], problem.observations.n)
        self.dtype = np.dtype(float)

    def __getitem__(self, key: Any) -> Any:
        support = indexing.IndexingSupport.BASIC
        return indexing.explicit_indexing_adapter(key, self.shape, support, lambda at: self._values[at])

    @cached_property
    def _values(self) -> Floats:
        problem = self.problem
        if (size := int(np.prod(self.shape))) > _MOST_VALUES:
            raise InputError(
                f"The pointwise log-likelihood would hold {size:,} values; the limit is {_MOST_VALUES:,}. "
                "fit.loo() cross-validates without it."
            )
        draws = Estimates.read(self.idata, problem).draws
        assert draws is not None
        log_p = ask(Query.LOG_PMF, problem.family, problem.design, draws, problem.cells)
        cell = np.repeat(problem.row_cell, problem.observations.weight.astype(np.int64))
        return log_p[:, cell].reshape(self.shape)
