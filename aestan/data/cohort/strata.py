"""Covariates as factors, and the strata that their combinations make."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from aestan.arrays import Ints
from aestan.data.table import Table
from aestan.data.tables.text import distinct, recode
from aestan.errors import InputError
from aestan.validate import names

# Fine in infancy, where each vaccine and many events belong to a few months of life.
AGE_BANDS = (0.25, 0.5, 1.0, 2.0, 5.0, 12.0, 18.0, 30.0, 50.0, 65.0)
PAPER_AGE_BANDS = (18.0, 30.0, 65.0)
UNKNOWN = "unknown"
_REFERENCE_BAND = "18-29"


def as_names(names: str | Iterable[str] | None) -> list[str]:
    """Return one name or several as a list without repeats."""
    if names is None:
        return []
    several = isinstance(names, Iterable) and not isinstance(names, str)
    return list(dict.fromkeys(map(str, names if several else [names])))


def covariate_names(table: Table, names: str | Iterable[str] | None) -> list[str]:
    """Return the table's own spelling of each column, refusing those that it lacks."""
    return as_names(str(table.column(name).name) for name in as_names(names))


def band_edges(age_bands: Sequence[float] | str) -> list[float]:
    """Return the first age of each band as floats, refusing ages that do not rise."""
    edges = pd.to_numeric(
        np.ravel(names(age_bands) if isinstance(age_bands, str) else age_bands), errors="coerce"
    ).astype(float)
    if not (len(edges) and edges[0] >= 0 and edges[-1] < np.inf and (np.diff(edges) > 0).all()):
        raise InputError(f"age_bands must be rising ages such as 18, 30, 65; got {age_bands!r}.")
    return edges.tolist()


def band_ages(ages: Any, age_bands: Sequence[float] = AGE_BANDS) -> pd.Categorical[str]:
    """Return ages as bands; each of ``age_bands`` is the first age of a band."""
    edges = sorted({0.0, *band_edges(age_bands)})
    labels = [
        f"{low:g}-{high - 1:g}" if low % 1 == high % 1 == 0 and high > low + 1 else f"{low:g} to <{high:g}"
        for low, high in itertools.pairwise(edges)
    ] + [f"{edges[-1]:g}+"]
    ages = np.asarray(ages, dtype=float)
    codes = np.where(np.isnan(ages), -1, np.searchsorted(edges[1:], ages, side="right"))
    bands = pd.Categorical.from_codes(codes, pd.Index(labels))
    return bands.reorder_categories(sorted(labels, key=lambda label: label != _REFERENCE_BAND))


def factor(column: pd.Series[Any], age_bands: Sequence[float] = AGE_BANDS) -> Any:
    """Return a column as text categories, all in use, with missing values as a last level."""
    if column.name == "age" and pd.api.types.is_numeric_dtype(column.dtype):
        column = pd.Series(band_ages(column, age_bands))
    codes, levels = distinct(column.astype("category"))
    if UNKNOWN not in levels:
        levels = levels.append(pd.Index([UNKNOWN]))
    codes = np.where(codes < 0, levels.get_loc(UNKNOWN), codes)
    used = np.bincount(codes, minlength=len(levels)) > 0
    return pd.Categorical.from_codes(recode(codes, np.cumsum(used) - 1), levels[used])


def combination_codes(columns: Iterable[Any], size: int) -> Ints:
    """Number the distinct combinations of some columns from 0, in sorted order."""
    codes = np.zeros(size, dtype=np.int64)
    for column in columns:
        own, levels = pd.factorize(column, sort=True)
        codes = pd.factorize(codes * len(levels) + own, sort=True)[0]
    return codes


def first_rows(codes: Any) -> Ints:
    """Return the first row that has each of the codes 0, 1, 2 and so on."""
    first = np.full(codes.max(initial=-1) + 1, len(codes), dtype=np.int64)
    np.minimum.at(first, codes, np.arange(len(codes)))
    return first
