"""Regression for counts: what drives the number of events in a report?"""

from aestan.counts.comparison import compare
from aestan.counts.description import describe_counts, find_outliers
from aestan.counts.distribution import CountDistribution
from aestan.counts.families import FAMILIES
from aestan.counts.fit import CountFit
from aestan.counts.model import CountModel
from aestan.counts.simulate import TRUE_EFFECTS, simulate_counts

__all__ = [
    "FAMILIES",
    "TRUE_EFFECTS",
    "CountDistribution",
    "CountFit",
    "CountModel",
    "compare",
    "describe_counts",
    "find_outliers",
    "simulate_counts",
]
