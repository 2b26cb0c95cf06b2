"""Central intervals and tail probabilities of efficacy, as a table's row and in words."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from aestan.report import format_number
from aestan.report.tables import format_probability


def tails(level: float) -> tuple[float, float]:
    """Return the probabilities below the limits of a central interval."""
    return (1 - level) / 2, (1 + level) / 2


def probability_column(ve: float) -> str:
    """Return the name of the column that holds P(VE > ve)."""
    return f"prob_above_{ve}"


def describe_draws(draws: ArrayLike, level: float, thresholds: Sequence[float] = ()) -> dict[str, float]:
    """Return the median, the limits and the probability above each threshold."""
    draws = np.asarray(draws)
    median, lower, upper = np.quantile(draws, [0.5, *tails(level)]).tolist()
    chances = {probability_column(ve): float((draws > ve).mean()) for ve in thresholds}
    return {"median": median, "lower": lower, "upper": upper, **chances}


def describe_ratio(log_draws: ArrayLike, level: float) -> dict[str, float]:
    """Return the median and the limits of a ratio, from draws of its log."""
    with np.errstate(over="ignore"):
        return {name: float(np.exp(value)) for name, value in describe_draws(log_draws, level).items()}


def percent(value: float) -> str:
    """Return an estimate, given as a fraction, as a percentage."""
    return f"{format_number(100 * float(value))}%"


def chosen_percent(value: float) -> str:
    """Return a level or a threshold as a percentage, with all the digits that the user gave."""
    return f"{100 * value:g}%"


def interval_in_words(row: Mapping[Any, float], level: float) -> str:
    """Return ``56.8% (95% credible interval 25.7% to 75.1%)``."""
    limits = f"{percent(row['lower'])} to {percent(row['upper'])}"
    return f"{percent(row['median'])} ({chosen_percent(level)} credible interval {limits})"


def efficacy_in_words(row: Mapping[str, float], level: float, thresholds: Sequence[float]) -> str:
    """Return the finding of one trial."""
    chances = (
        f"that it exceeds {chosen_percent(ve)} is {format_probability(row[probability_column(ve)])}"
        for ve in thresholds
    )
    words = f"The vaccine's efficacy is {interval_in_words(row, level)}."
    if row["upper"] < 0:
        words += f" Cases come {format_number(1 - row['median'])} times as often as in the control arm."
    return f"{words} The probability {'; '.join(chances)}."


def borrowing_in_words(before: Sequence[float], after: Sequence[float]) -> str:
    """Return how far the data moved the weight of a borrowed trial, or nothing if the prior is one beta."""
    if len(after) < 2:
        return ""
    return (
        f" The borrowed trial's posterior weight is {format_probability(after[0])}, "
        f"from a prior weight of {before[0]:.3g}."
    )
