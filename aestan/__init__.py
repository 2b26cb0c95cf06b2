"""Bayesian statistics of vaccine and drug safety."""

import lazy_loader

# The names in __init__.pyi are imported on first use, so that `aestan --help` does not wait for pandas.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
