"""The form that every model and every fit has."""

from aestan.core.codec import from_plain, to_plain
from aestan.core.fit import Fit
from aestan.core.model import Model

__all__ = ["Fit", "Model", "from_plain", "to_plain"]
