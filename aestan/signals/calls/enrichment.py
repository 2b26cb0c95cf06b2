"""Whether signals gather in a group of events, draw by draw."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from aestan.arrays import Floats
from aestan.data.tables.text import counted, listed
from aestan.data.terms import term_positions
from aestan.errors import InputError

ENRICHED_MEAN = 2.0


def enrichment_table(
    passed: NDArray[np.bool_], signal: NDArray[np.bool_], events: pd.Index, groups: pd.DataFrame
) -> pd.DataFrame:
    """Summarise each group's enrichment odds ratio from ``passed`` (draws x events).

    ``n_unmatched`` counts a group's terms that are not among the events, and ``n_ungrouped`` the events in no group.
    """
    position = np.array(term_positions(groups["event"], events), dtype=int)
    found = position >= 0
    if not found.any():
        raise InputError(
            f"None of the grouped terms is among the cohort's events: {listed(groups['event'])}."
        )
    code, names = pd.factorize(groups["group"][found], sort=True)
    members = sparse.csr_array(
        (np.ones(found.sum(), np.float32), (code, position[found])), (len(names), len(events))
    )
    sizes = members.sum(axis=1).astype(int)
    ever = np.flatnonzero(passed.any(axis=0))
    inside = (members[:, ever] @ passed[:, ever].T.astype(np.float32)).astype(float)
    ratio = odds_ratios(inside, passed.sum(axis=1) - inside, sizes[:, None], len(events) - sizes[:, None])
    mean, (lower, upper) = ratio.mean(axis=1), np.quantile(ratio, [0.025, 0.975], axis=1)
    return pd.DataFrame(
        {
            "group": names,
            "n_events": sizes,
            "n_signals": (members @ signal).astype(int),
            "eor": mean,
            "lower": lower,
            "upper": upper,
            "enriched": (lower > 1) & (mean > ENRICHED_MEAN),
            "n_unmatched": groups["group"][~found].value_counts().reindex(names, fill_value=0).to_numpy(),
            "n_ungrouped": len(events) - len(set(position[found])),
        }
    ).sort_values(["enriched", "lower", "eor"], ascending=False, ignore_index=True)


def unmatched_note(events: pd.Index, groups: pd.DataFrame) -> str:
    """Count the terms on either side that found no match."""
    position = np.array(term_positions(groups["event"], events), dtype=int)
    unmapped, absent = (
        len(events) - len(set(position[position >= 0])),
        groups["event"][position < 0].nunique(),
    )
    return (
        f"Groups: {counted(unmapped, 'event')} of {len(events):,} in no group, counted as outside every group; "
        f"{counted(absent, 'grouped term')} not among the cohort's events."
    )


def odds_ratios(inside: Floats, outside: Floats, n_inside: Floats, n_outside: Floats) -> Floats:
    """Return the odds of a signal inside a group over the odds outside it.

    Adding 0.5 to each cell would give a small group with no signal at all a large ratio. So no signal
    inside gives 0, and any other empty cell adds one event, shared in proportion to the two sizes.
    A group that holds every event has no ratio.
    """
    empty = (inside == n_inside) | (outside == 0) | (outside == n_outside)
    add_inside, add_outside = (empty * size / (n_inside + n_outside) for size in (n_inside, n_outside))
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = (inside + add_inside) / (n_inside - inside + add_inside)
        ratio *= (n_outside - outside + add_outside) / (outside + add_outside)
    return np.where(n_outside == 0, np.nan, np.where(inside == 0, 0.0, ratio))
