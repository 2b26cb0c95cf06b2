"""Columns of ADTTE as covariates and strata."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from aestan.arrays import Bools, Floats, Ints
from aestan.data.table import Table
from aestan.errors import InputError
from aestan.wording import joined

MOST_LEVELS, MOST_TERMS = 30, 60
# Stan's time grows with the distinct rows of the covariates. Past this many, numbers are grouped into bands
# this many standard deviations wide, each at its mean, which keeps 99.7% of their variance.
_EXACT_ROWS, _BAND = 100, 0.2
# Covariates that explain this share of the arm's variance leave nothing to compare.
_SAME_AS_ARM = 0.99
# A column describes the cases if its values are mostly theirs, and at most this share of the rest has one.
_STRAY_SHARE = 0.05


@dataclass(frozen=True, eq=False)
class Covariates:
    """A centred `matrix` with a row a subject. Each of its `terms` is divided by one of `scales`."""

    matrix: Floats
    terms: tuple[str, ...]
    scales: Floats
    notes: tuple[str, ...]


def describes_cases(table: Table, column: str, case: Bools) -> bool:
    """Whether a column's values come with being a case, as a variant's do, and are not known beforehand."""
    labels = table.labels(column)
    # Of very many values, each could be the cases' own by chance, so only having one counts.
    like_a_case = labels.notna() if labels.nunique() > MOST_LEVELS else labels.isin(labels[case].dropna())
    strays = like_a_case[~case].sum()
    return bool(
        not case.all() and strays < like_a_case[case].sum() and strays <= _STRAY_SHARE * (~case).sum()
    )


def lacking(table: Table, column: str) -> Bools:
    """Mark the subjects with no value of a covariate."""
    return table.typed([column])[column].isna().to_numpy()


def read_covariates(
    table: Table, columns: Sequence[str], vaccinated: Bools, exact: bool = False
) -> Covariates:
    """Return a term for each number, and for each category but a column's first. `exact` groups no numbers."""
    terms: dict[str, Floats] = {}
    numbers: dict[str, str] = {}
    for column in columns:
        values = table.typed([column])[column]
        if values.nunique() < 2:
            raise InputError(
                f"{table.name}: {column} is the same for everyone, so it cannot be adjusted for."
            )
        if pd.api.types.is_numeric_dtype(values):
            numbers[column] = f"{column}, per unit"
            terms[numbers[column]] = values.to_numpy(float)
            continue
        labels = table.labels(column) if values.dtype != "category" else values.cat.remove_unused_categories()
        first, *others = labels.cat.categories
        if len(others) >= MOST_LEVELS:
            raise InputError(
                f"{table.name}: {column} has {len(others) + 1:,} categories, and a covariate may have "
                f"{MOST_LEVELS}. Give it as strata."
            )
        terms |= {f"{column}: {name} against {first}": (labels == name).to_numpy(float) for name in others}
    if len(terms) > MOST_TERMS:
        raise InputError(f"The covariates make {len(terms)} terms; the limit is {MOST_TERMS}.")

    matrix = np.array(list(terms.values())).reshape(len(terms), len(table)).T
    numeric = np.isin(list(terms), list(numbers.values()))
    scales = np.where(numeric, matrix.std(axis=0), 1)
    matrix = (matrix - matrix.mean(axis=0)) / scales
    _refuse_the_arm(matrix, vaccinated, columns)
    notes = [f"Adjusted for as numbers, with a log-linear effect: {joined(numbers)}."] if numbers else []
    if numbers and not exact and distinct_rows(matrix).max() >= _EXACT_ROWS:
        for term in np.flatnonzero(numeric):
            values = pd.Series(matrix[:, term])
            matrix[:, term] = values.groupby(np.floor(matrix[:, term] / _BAND)).transform("mean")
        notes.append(f"Their values were grouped into bands {_BAND:g} standard deviations wide.")
    return Covariates(matrix, tuple(terms), scales, tuple(notes))


def distinct_rows(matrix: Floats | Ints) -> Ints:
    """Number the rows from 0, giving equal rows one number."""
    codes = np.zeros(len(matrix), int)
    for column in matrix.T:
        codes = pd.factorize(codes * len(matrix) + pd.factorize(column)[0])[0]
    return codes


def read_strata(table: Table, columns: Sequence[str]) -> tuple[Ints, tuple[str, ...]]:
    """Return each subject's stratum, and notes. A blank is a stratum too, so that nobody is lost."""
    codes = np.array([table.labels(column).cat.codes for column in columns], int).reshape(-1, len(table))
    notes = tuple(
        f"Subjects with no {column}, kept as a stratum of their own: {blank:,}."
        for column, blank in zip(columns, (codes < 0).sum(axis=1), strict=True)
        if blank
    )
    return distinct_rows(codes.T), notes


def _refuse_the_arm(matrix: Floats, vaccinated: Bools, columns: Sequence[str]) -> None:
    arm = vaccinated - vaccinated.mean()
    if columns and (matrix @ np.linalg.lstsq(matrix, arm)[0]).var() > _SAME_AS_ARM * arm.var():
        raise InputError(
            f"The arm can be told from {joined(columns)}, so adjusting would leave nothing to compare."
        )
