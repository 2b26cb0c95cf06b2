"""Opening a saved fit as the class that wrote it."""

from importlib import import_module

from aestan.core.fit import Fit
from aestan.engine.store import read_record
from aestan.errors import InputError
from aestan.files import StrPath

# A saved file names its kind, never a class: it cannot choose what is imported.
_SAVED_KINDS = {
    "signals": ("signals", "SignalFit"),
    "screen": ("signals", "ScreenFit"),
    "monitor": ("signals", "MonitorFit"),
    "review": ("signals", "ReviewFit"),
    "counts": ("counts", "CountFit"),
    "efficacy": ("efficacy", "EfficacyFit"),
    "efficacy_subgroups": ("efficacy", "SubgroupFit"),
    "efficacy_times": ("efficacy", "TimeToCaseFit"),
    "design": ("efficacy", "DesignFit"),
    "rates": ("safety", "RateFit"),
    "terms": ("safety", "TermFit"),
    "safety": ("safety", "SafetyFit"),
}


def load(path: StrPath) -> Fit:
    """Open a fit written by ``fit.save``. Nothing in the file is run.

    Parameters
    ----------
    path : path
        A NetCDF file, such as the ``fit.nc`` of a command.
    """
    kind, record = read_record(path)
    if kind not in _SAVED_KINDS:
        raise InputError(f"{path} holds a fit of unknown kind {kind!r}; a newer aestan may open it.")
    package, name = _SAVED_KINDS[kind]
    fit: type[Fit] = getattr(import_module(f"aestan.{package}"), name)
    return fit.from_format1(record) if record.format == 1 else fit.from_record(record)
