"""What a rate model predicts: the trial over again, and new patients."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from aestan.arrays import Floats, Ints
from aestan.data.trial.counts import EventCounts
from aestan.data.trial.trial import Trial
from aestan.safety.rates.cells import PatientCells

Distribution = tuple[Floats, Floats]

STATISTICS = ("chi-square discrepancy", "variance", "patients with no event", "largest count")
_BLOCK_VALUES = 1_000_000
_LARGEST_MEAN = 1e12


def draw_counts(rng: np.random.Generator, mean: Floats, sigma: Floats | None) -> Floats:
    """Draw Poisson counts or, given a dispersion, negative binomial ones."""
    if sigma is not None:
        sigma = np.maximum(sigma, 1e-12)
        mean = rng.gamma(1 / sigma, sigma * mean)
    return rng.poisson(np.minimum(mean, _LARGEST_MEAN)).astype(float)


def bayesian_p_values(
    cells: PatientCells, arms: list[str], mean: Floats, replicate: Callable[[slice, Floats], Floats]
) -> pd.DataFrame:
    """Compare each arm's patients with replicates of them.

    ``mean`` is (draw, cell). ``replicate(draws, means)`` returns (draw, patient) counts for a slice of draws.
    """
    cell, seen = cells.cell_of_patient, cells.total_of_patient[None].astype(float)
    starts = np.flatnonzero(np.diff(cells.arm[cell], prepend=-1))
    step = max(1, _BLOCK_VALUES // len(cell))
    pairs = []
    for start in range(0, len(mean), step):
        block = slice(start, start + step)
        means = mean[block][:, cell]
        pairs.append([_statistics(counts, means, starts) for counts in (seen, replicate(block, means))])
    observed, replicated = np.concatenate(pairs, axis=1)
    tied = np.isclose(replicated, observed, rtol=1e-12, atol=0)
    index = pd.MultiIndex.from_product([arms, STATISTICS], names=["arm", "statistic"])
    columns = {
        "observed": np.median(observed, axis=0),
        "replicated": np.median(replicated, axis=0),
        "p_value": np.where(tied, 0.5, replicated > observed).mean(axis=0),
    }
    return pd.DataFrame({name: values.ravel() for name, values in columns.items()}, index).reset_index()


def _statistics(counts: Floats, means: Floats, starts: Ints) -> Floats:
    """Return `STATISTICS` as (draw, arm, statistic)."""
    sizes = np.diff(starts, append=counts.shape[1])
    chi_square, total, squares, zeros = (
        np.add.reduceat(values, starts, axis=1, dtype=float)
        for values in ((counts - means) ** 2 / np.maximum(means, 1e-300), counts, counts**2, counts == 0)
    )
    variance = (squares - total**2 / sizes) / np.maximum(sizes - 1, 1)
    largest = np.maximum.reduceat(counts, starts, axis=1)
    return np.stack(np.broadcast_arrays(chi_square, variance, zeros, largest), axis=-1)


def exact_difference(shape: Floats, rate: Floats) -> Distribution:
    """Return the Skellam distribution of two new patients, averaged over their two gamma rates."""
    from scipy import signal, stats

    patients = [stats.nbinom(a, b / (1 + b)) for a, b in zip(shape, rate, strict=True)]
    one, other = (np.arange(each.ppf(1e-12), each.isf(1e-12) + 1) for each in patients)
    probability = signal.convolve(patients[0].pmf(one), patients[1].pmf(other)[::-1])
    return one[0] - other[-1] + np.arange(len(probability)), np.maximum(probability, 0)


def sampled_difference(one: Floats, other: Floats) -> Distribution:
    """Return the distribution of the difference between new patients drawn at the same parameters."""
    values, times = np.unique(one - other, return_counts=True)
    return values, times / times.sum()


def mean_variance(data: Trial | EventCounts) -> pd.DataFrame:
    """Return the mean and variance of counts in each group that the data allow.

    The groups are patients, where they have several courses (the paper's plot); otherwise body systems
    within arms; otherwise arms.
    """
    if isinstance(data, Trial):
        counts = data.events.groupby(["arm", "body_system", "subject"]).size()
        sums = pd.DataFrame({"total": counts, "squares": counts**2}).groupby(["arm", "body_system"]).sum()
        size = data.subjects.groupby("arm").size()[sums.index.get_level_values("arm")].to_numpy()
        variance = (sums["squares"] - sums["total"] ** 2 / size) / (size - 1)
        groups = pd.DataFrame({"mean": sums["total"] / size, "variance": variance})
        group = "the patients of an arm, in one body system"
    else:
        by_course = not data.totals_only and data.rows["subject"].duplicated().any()
        by_group = data.rows.groupby(["arm", "subject"] if by_course else ["arm"])
        groups = by_group["events"].agg(mean="mean", variance="var")
        group = "the courses of one patient" if by_course else "the patients of an arm"
    return (
        groups.dropna().reset_index()[["arm", "mean", "variance"]].astype({"arm": "str"}).assign(group=group)
    )


def log_log_line(groups: pd.DataFrame) -> tuple[float, float]:
    """Return the least-squares slope and intercept of log variance on log mean; NaN with no line."""
    usable = groups[groups["variance"] > 0]
    if usable["mean"].nunique() < 2:
        return np.nan, np.nan
    slope, intercept = np.polyfit(np.log(usable["mean"]), np.log(usable["variance"]), 1)
    return float(slope), float(intercept)
