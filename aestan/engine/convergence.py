"""R-hat and effective sample size, for thousands of quantities at once.

These are the estimators of Vehtari, Gelman, Simpson, Carpenter and Bürkner, "Rank-normalization, folding,
and localization". ArviZ loops over quantities in Python, which would cost more than a whole signal fit.
Each function takes draws of shape (chain, draw, ...) and gives NaN for a quantity that never varies.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft
from scipy.special import ndtri

from aestan.arrays import Floats

_BLOCK_VALUES = 200_000


def rhat(draws: NDArray[Any]) -> Floats:
    """Return the rank-normalised split R-hat: the larger of the bulk and the folded one."""
    return rhat_and_bulk_size(draws)[0]


def effective_size(draws: NDArray[Any], ranked: bool = True) -> Floats:
    """Return the bulk effective sample size or, if not ``ranked``, that of the mean."""
    sizes = [_effective_size(_normal_scores(block) if ranked else block) for block in _split_blocks(draws)]
    return np.concatenate(sizes).reshape(draws.shape[2:])


def rhat_and_bulk_size(draws: NDArray[Any]) -> tuple[Floats, Floats]:
    """Return both diagnostics, ranking the draws once."""
    rhats, sizes = [], []
    for block in _split_blocks(draws):
        scores = _normal_scores(block)
        ordered = np.sort(block.reshape(len(block), -1))
        middle = ordered.shape[1] // 2
        median = (ordered[:, middle - 1] + ordered[:, middle]) / 2
        folded = _normal_scores(np.abs(block - median[:, None, None]))
        rhats.append(np.fmax(_split_rhat(scores), _split_rhat(folded)))
        sizes.append(_effective_size(scores))
    return np.concatenate(rhats).reshape(draws.shape[2:]), np.concatenate(sizes).reshape(draws.shape[2:])


def _split_blocks(draws: NDArray[Any]) -> Any:
    """Yield (quantity, half chain, draw) blocks small enough to stay in the processor's cache."""
    chains, length = draws.shape[:2]
    flat, half = draws.reshape(chains, length, -1), length // 2
    step = max(1, _BLOCK_VALUES // (chains * length))
    for start in range(0, max(flat.shape[2], 1), step):
        block = np.moveaxis(flat[:, :, start : start + step], 2, 0)
        yield np.concatenate([block[..., :half], block[..., -half:]], axis=1).astype(np.float64, order="C")


def _normal_scores(block: Floats) -> Floats:
    size = block.shape[1] * block.shape[2]
    flat = block.reshape(-1, size)
    # Scores of the ranks 1, 1.5, 2, ..., so that ties can take their mean rank.
    table = ndtri((np.arange(2, 2 * size + 1) / 2 - 3 / 8) / (size + 1 / 4))
    order = (np.argsort(flat, axis=1) + size * np.arange(len(flat))[:, None]).ravel()
    ordered = flat.ravel()[order]
    starts_run = np.ones(len(order) + 1, dtype=bool)
    starts_run[1:-1] = ordered[1:] != ordered[:-1]
    starts_run[::size] = True
    bounds = np.flatnonzero(starts_run)
    lengths = np.diff(bounds)
    scores = np.empty(len(order))
    scores[order] = np.repeat(table[2 * (bounds[:-1] % size) + lengths - 1], lengths)
    return scores.reshape(block.shape)


def _split_rhat(block: Floats) -> Floats:
    length = block.shape[2]
    within = block.var(axis=2, ddof=1).mean(axis=1)
    between = block.mean(axis=2).var(axis=1, ddof=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.sqrt((length - 1) / length + between / within)


def _effective_size(block: Floats) -> Floats:
    _, chains, length = block.shape
    means = block.mean(axis=2, keepdims=True)
    padded = fft.next_fast_len(2 * length, real=True)
    spectrum = fft.rfft(block - means, padded)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=1)
    covariance = fft.irfft(power, padded)[:, :length] / length
    within = covariance[:, :1] * length / (length - 1)
    total = covariance[:, :1] + means.var(axis=1, ddof=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        correlation = 1 - (within - covariance) / total
    correlation[:, 0] = 1
    # Geyer's initial monotone sequence, over sums of neighbouring lags.
    last = 2 * ((length - 1) // 2)
    even = correlation[:, 0:last:2]
    pairs = even + correlation[:, 1:last:2]
    kept = np.logical_and.accumulate(pairs > 0, axis=1)
    kept[:, -1] = False
    first_dropped = np.take_along_axis(even, kept.sum(axis=1, keepdims=True), axis=1)[:, 0]
    time = (
        -1
        + 2 * np.sum(np.minimum.accumulate(pairs, axis=1), axis=1, where=kept)
        + np.maximum(first_dropped, 0)
    )
    size = chains * length
    return np.where(np.ptp(block, axis=(1, 2)) > 0, size / np.maximum(time, 1 / np.log10(size)), np.nan)
