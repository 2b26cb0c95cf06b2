"""Keeping a few extreme values of a continuous covariate from setting its slope."""

import numpy as np
import pandas as pd

from aestan.data.cohort.cells import CELL_COLUMNS
from aestan.data.cohort.strata import combination_codes
from aestan.wording import counted

# Tukey's fences, widened to about six SDs of a normal covariate so that honest tails stay inside.
_FENCE_IN_IQRS = 4


def set_apart(cells: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Give cells with an extreme value, such as a code of 999, strata of their own. Also return notes on them.

    There the covariate is held at the fence, so it has no say in the slope. No report is dropped.
    """
    cells, notes, reports = cells.copy(), [], cells["reports"].to_numpy()
    for name in cells.drop(columns=list(CELL_COLUMNS)).select_dtypes("floating"):
        values = cells[name].to_numpy()
        low, high = np.quantile(values, [0.25, 0.75], weights=reports, method="inverted_cdf")
        # Where most reports share one value, the distinct values still show the scale.
        spread = (high - low) or np.ptp(np.quantile(np.unique(values), [0.25, 0.75]))
        kept = np.clip(values, low - _FENCE_IN_IQRS * spread, high + _FENCE_IN_IQRS * spread)
        if (beyond := values - kept).any():
            # Bands that widen with distance still adjust for the far values, where those are real.
            side = np.sign(beyond) * np.ceil(2 * np.log2(1 + np.abs(beyond) / spread))
            cells[name], cells["stratum"] = kept, combination_codes([cells["stratum"], side], len(cells))
            inside = values[side == 0]
            notes.append(
                f"{name} lies from {inside.min():g} to {inside.max():g} in all but "
                f"{counted(int(reports[side != 0].sum()), 'report')}, where it reaches "
                f"{values[np.abs(beyond).argmax()]:g}. Those are compared in strata of their own."
            )
    return cells, notes
