"""Bayesian statistics of vaccine and drug safety."""

from __future__ import annotations

from importlib import import_module
from os import PathLike
from typing import TYPE_CHECKING, Any

from aestan.errors import InputError, StanError, ToolchainError
from aestan.version import __version__

if TYPE_CHECKING:
    from aestan.fit import Fit

# Imported on first use, so that `aestan --help` does not wait for pandas.
_PUBLIC = {
    "Cohort": "data.cohort",
    "Reports": "data.reports",
    "read_reports": "data.reports",
    "read_vaers": "data.vaers",
    "read_faers": "data.faers",
    "read_adam": "data.adam",
    "Sampler": "engine",
    "SignalModel": "signals",
    "SignalRule": "signals",
    "MixturePrior": "signals",
    "IndependentPrior": "signals",
    "screen": "signals",
    "simulate_reports": "signals",
    "CountModel": "counts",
    "simulate_counts": "counts",
    "EfficacyModel": "efficacy",
    "EfficacyPrior": "efficacy",
    "simulate_efficacy": "efficacy",
    "SequentialDesign": "efficacy",
    "RateModel": "safety",
    "TermModel": "safety",
    "SafetyModel": "safety",
    "simulate_trial": "safety",
}

# A saved file names its kind, never a class: it cannot choose what is imported.
_SAVED_KINDS = {
    "signals": ("signals", "SignalFit"),
    "screen": ("signals", "ScreenFit"),
    "counts": ("counts", "CountFit"),
    "efficacy": ("efficacy", "EfficacyFit"),
    "efficacy_subgroups": ("efficacy", "SubgroupFit"),
    "design": ("efficacy", "DesignFit"),
    "rates": ("safety", "RateFit"),
    "terms": ("safety", "TermFit"),
    "safety": ("safety", "SafetyFit"),
}

__all__ = ["InputError", "StanError", "ToolchainError", "__version__", "load", *_PUBLIC]


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module 'aestan' has no attribute {name!r}")
    return getattr(import_module(f"aestan.{_PUBLIC[name]}"), name)


def __dir__() -> list[str]:
    return __all__


def load(path: str | PathLike[str]) -> Fit:
    """Open a fit written by ``fit.save``. Nothing in the file is run.

    Parameters
    ----------
    path : path
        A NetCDF file, such as the ``fit.nc`` of a command.
    """
    from aestan.engine.store import read_record

    kind, record = read_record(path)
    if kind not in _SAVED_KINDS:
        raise InputError(f"{path} holds a fit of unknown kind {kind!r}; a newer aestan may open it.")
    package, name = _SAVED_KINDS[kind]
    return getattr(import_module(f"aestan.{package}"), name).from_record(record)
