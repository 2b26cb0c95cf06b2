"""Numbers as a reader sees them."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

MISSING = "–"


def format_number(value: Any) -> str:
    """Return a cell as text: counts whole, other numbers to three significant figures, flags as yes or no."""
    if isinstance(value, str):
        return value
    if isinstance(value, float):
        return _format_float(value)
    if pd.isna(value):
        return MISSING
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return f"{value:,}"
    return _format_float(float(value)) if isinstance(value, Real) else str(value)


def _format_float(number: float) -> str:
    if math.isnan(number):
        return MISSING
    if math.isinf(number):
        return "∞" if number > 0 else "-∞"
    if 99.95 <= abs(number) < 1e9:
        return f"{number:,.1f}".removesuffix(".0")
    return f"{number:#.3g}" if number else "0"


def format_probability(value: Any) -> str:
    """Return a probability to three decimals, never rounded to certainty."""
    if pd.isna(value):
        return MISSING
    return "<0.001" if value < 0.0005 else ">0.999" if value >= 0.9995 else f"{value:.3f}"
