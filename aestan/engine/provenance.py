"""What makes a fit repeatable."""

import secrets
from contextlib import AbstractContextManager
from numbers import Integral
from typing import Any

from threadpoolctl import threadpool_limits

from aestan.engine.program import Program
from aestan.errors import InputError
from aestan.version import __version__

LARGEST_SEED = 2**32 - 1


def resolve_seed(seed: int | None) -> int:
    """Return the seed, checked, or a new one to be recorded with the fit."""
    if seed is None:
        return secrets.randbelow(2**31)
    if not isinstance(seed, Integral) or not 0 <= int(seed) <= LARGEST_SEED:
        raise InputError(f"seed must be a whole number from 0 to {LARGEST_SEED}, got {seed!r}.")
    return int(seed)


def provenance(seed: int | None = None, *programs: Program) -> dict[str, Any]:
    """Return the versions, seed and Stan sources behind a fit, for ``idata.attrs``."""
    facts: dict[str, Any] = {"aestan_version": __version__}
    if seed is not None:
        facts["seed"] = seed
    if programs:
        facts["cmdstan_version"] = ", ".join(sorted({each.cmdstan_version for each in programs}))
        facts["stan_programs"] = ", ".join(f"{each.name}.stan ({each.digest[:12]})" for each in programs)
    return facts


def single_threaded() -> AbstractContextManager[Any]:
    """Hold BLAS to one thread. Its rounding depends on the thread count, and a sampler amplifies that."""
    return threadpool_limits(limits=1, user_api="blas")
