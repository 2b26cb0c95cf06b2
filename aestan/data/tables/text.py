"""Cleaning and comparing labels, so that case and spacing never split one name in two."""

import unicodedata
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from aestan.arrays import Ints
from aestan.wording import counted as counted
from aestan.wording import listed as listed

# What word processors and web pages leave in a name: curly apostrophes, dashes, invisible marks.
_TYPOGRAPHY = {"\u2018\u2019": "'", "\u2010-\u2014": "-", "\xad\u200b\u200e\u200f\u2060\ufeff": ""}


def arrow_text(values: Any) -> Any:
    """Return any sequence of strings as one Arrow array."""
    if not isinstance(values, pa.Array | pa.ChunkedArray):
        values = pa.array(values, pa.large_string(), from_pandas=True)
    values = values.cast(pa.large_string())
    return values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values


def text_index(values: Any) -> pd.Index:
    """Return strings as a pandas index, without a Python object for each."""
    return pd.Index(pd.array(arrow_text(values), dtype="str"))


def clean(values: Any) -> Any:
    """Trim cells, make blank ones null, and undo the apostrophe that guards a formula."""
    text = pc.utf8_trim_whitespace(values)
    if pc.any(pc.starts_with(text, "'")).as_py():
        text = pc.utf8_trim_whitespace(pc.replace_substring_regex(text, r"^'([=+\-@\t\r])", r"\1"))
    blank = pc.equal(pc.binary_length(text), 0)
    return pc.if_else(blank, None, text) if pc.any(blank).as_py() else text


def fold(values: Any, verbatim: bool = False) -> pd.Index:
    """Return the key under which labels that differ only in case or spacing are equal.

    With ``verbatim``, the spaces inside a label count.
    """
    text = arrow_text(values)
    if not pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        text = pc.utf8_normalize(text, "NFKD")
        for marks, plain in _TYPOGRAPHY.items():
            text = pc.replace_substring_regex(text, f"[{marks}]", plain)
    text = pc.utf8_trim_whitespace(text)
    if not verbatim:
        text = pc.replace_substring(text, "^", "'")  # an apostrophe, in exports that forbid quotes
        text = pc.replace_substring_regex(text, r"\s\s+|[\t\r\n]", " ")
    return text_index(pc.utf8_lower(text))


def header_key(name: object) -> str:
    """Return the key under which ``Report ID``, ``report_id`` and ``REPORTID`` are equal."""
    plain = unicodedata.normalize("NFKC", str(name)).casefold()
    return "".join(letter for letter in plain if letter not in " _-.\t\r\n")


def look_up(values: Any, codes: Ints, blank: Any) -> Any:
    """Return the value that each code stands for, and ``blank`` for the missing code, -1."""
    # Unlike take, indexing does not first widen every code to 64 bits.
    return np.concatenate([np.asarray(values), [blank]])[np.asarray(codes)]


def recode(codes: Ints, mapping: Any) -> Ints:
    """Look codes up in ``mapping``; the missing code, -1, stays missing."""
    return look_up(np.asarray(mapping, dtype=np.int32), codes, np.int32(-1))


def uses_of(codes: Ints, size: int) -> Ints:
    """Count each of ``size`` codes, leaving out the missing one."""
    uses = np.zeros(size + 1, dtype=np.int64)
    np.add.at(uses, codes, 1)
    return uses[:-1]


def used_only(labels: Any) -> Any:
    """Return a categorical without its unused categories, which pandas finds only by sorting."""
    used = uses_of(labels.codes, len(labels.categories)) > 0
    return pd.Categorical.from_codes(
        recode(labels.codes, np.cumsum(used) - 1), labels.categories[used], validate=False
    )


def distinct(column: Any) -> tuple[Ints, pd.Index]:
    """Return a code for each cell (-1 where blank) and the distinct values as text."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, values = pd.Categorical(column).codes, column.dtype.categories
    else:
        codes, values = pd.factorize(column)
    if pd.api.types.is_float_dtype(values.dtype):
        # A column of whole numbers becomes float as soon as one cell is blank.
        return codes, pd.Index(values).astype("str").str.removesuffix(".0")
    return codes, pd.Index(values).astype("str")


def spelling_keys(values: Any, verbatim: bool = False) -> pd.Index:
    """Return the key under which `merge_spellings` joins values."""
    return fold(values, verbatim) if verbatim else fold(values).str.removesuffix(".")


def merge_spellings(codes: Ints, values: pd.Index, verbatim: bool = False) -> pd.Categorical[str]:
    """Join values that differ only in case, spacing or a last full stop, under their commonest spelling.

    The categories are sorted, and each is in use. With ``verbatim``, inner spaces and full stops count.
    """
    uses = uses_of(codes, len(values))
    if not pc.all(pc.string_is_ascii(arrow_text(values)), min_count=0).as_py():
        values = values.str.normalize("NFC").str.replace("\xa0", " ")
    text, keys = arrow_text(values), arrow_text(spelling_keys(values, verbatim)).dictionary_encode()
    key, alphabetical = keys.indices.to_numpy(), pc.sort_indices(text).to_numpy().astype(np.intp)
    # Each key takes its commonest spelling; of several as common, the first in the alphabet.
    ranked = alphabetical[np.argsort(-uses[alphabetical], kind="stable")][: np.count_nonzero(uses)]
    is_chosen = np.zeros(len(values), dtype=bool)
    is_chosen[ranked[np.unique(key[ranked], return_index=True)[1]]] = True
    chosen = alphabetical[is_chosen[alphabetical]]
    position = np.full(len(keys.dictionary), -1, np.min_scalar_type(-len(chosen) - 2))
    position[key[chosen]] = np.arange(len(chosen))
    merged = look_up(position[key], codes, position.dtype.type(-1))
    return pd.Categorical.from_codes(merged, text_index(text.take(chosen)), validate=False)


def tallied(values: Any) -> str:
    """Return the commonest values, each with its count: ``'a' (3), 'b' (1)``."""
    counts = pd.Series(values).astype("str").value_counts()
    return listed([f"{str(value)[:80]!r} ({count:,})" for value, count in counts.items()], 20)
