"""Sparse matrices of ones that link reports to their products and events."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from aestan.arrays import Ints
from aestan.data.tables.text import arrow_text, merge_spellings, recode, text_index

JOINER = " + "
Pairs = tuple[Any, Any]
"""Row numbers, and the label code that goes with each."""


def incidence(rows: Any, codes: Any, shape: tuple[int, int]) -> Any:
    """Return a matrix with a one for each distinct pair. Pairs with a -1 are left out."""
    rows, codes = np.asarray(rows, dtype=np.int32), np.asarray(codes, dtype=np.int32)
    known = (rows >= 0) & (codes >= 0)
    if not known.all():
        rows, codes = rows[known], codes[known]
    return ones(csr_array((np.ones(len(rows), dtype=bool), (rows, codes)), shape=shape))


def ones(matrix: Any) -> Any:
    """Set each stored entry to one, so that a report counts once."""
    matrix = csr_array(matrix)
    matrix.sum_duplicates()
    matrix.data = np.ones(matrix.nnz, dtype=np.int32)
    return matrix


def row_sizes(matrix: Any) -> Ints:
    """Return the number of entries in each row."""
    return np.diff(matrix.indptr)


def entry_rows(matrix: Any) -> Ints:
    """Return the row of each stored entry."""
    return np.repeat(np.arange(matrix.shape[0], dtype=np.int32), row_sizes(matrix))


def numbered(matrix: Any) -> Any:
    """Return the matrix with each entry holding its own position."""
    return csr_array((np.arange(matrix.nnz), matrix.indices, matrix.indptr), matrix.shape)


def entry_positions(matrix: Any, rows: Any, codes: Any) -> Ints:
    """Return where each of the given entries is stored. All must exist."""
    if not len(rows):
        return np.zeros(0, dtype=np.int32)
    return np.asarray(numbered(matrix)[rows, codes])


def linked(pairs: Pairs, labels: Any, size: int, verbatim: bool = False) -> tuple[Any, pd.Index, Ints]:
    """Return the matrix of some pairs, its sorted labels, and each pair's column in it.

    Labels that differ only in case or spacing are joined, and those never used are dropped.
    """
    rows, codes = np.asarray(pairs[0]), np.asarray(pairs[1])
    merged = merge_spellings(np.where(rows >= 0, codes, -1), text_index(labels), verbatim)
    shape = (size, len(merged.categories))
    return incidence(rows, merged.codes, shape), merged.categories, merged.codes


def joined_rows(matrix: Any, labels: pd.Index) -> pd.Categorical[str]:
    """Return each row's labels as one, such as ``DTAP + MMR``; missing for an empty row."""
    sizes = row_sizes(matrix)
    codes = recode(np.where(sizes == 1, matrix.indptr[:-1], -1), matrix.indices)
    several = matrix[np.flatnonzero(sizes > 1)]
    lists = pa.LargeListArray.from_arrays(several.indptr, arrow_text(labels).take(several.indices))
    extra = pc.binary_join(lists, pa.scalar(JOINER, pa.large_string())).dictionary_encode()
    codes[sizes > 1] = len(labels) + extra.indices.to_numpy()
    return merge_spellings(codes, labels.append(text_index(extra.dictionary)), verbatim=True)
