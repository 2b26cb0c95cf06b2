"""Kinds of term: clinical events, apart from the names of tests, errors of use and the rest.

A clinical event filed as anything else may go unread, so a term is clinical unless a rule says otherwise.
"""

from __future__ import annotations

import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd

from aestan.arrays import Bools
from aestan.data.table import Source, read_table
from aestan.data.tables.text import fold, listed
from aestan.data.terms import EVENT_ALIASES, read_hierarchy

KINDS = ("clinical", "test", "use", "other")
"""In the order in which results are listed."""
type KindSource = Source | Mapping[str, str]

_ALIASES = {
    "event": EVENT_ALIASES,
    "soc": ("soc_name", "system_organ_class", "body_system", "class", "group"),
}


def term_kinds(events: Iterable[str], source: KindSource | None = None) -> pd.Series[str]:
    """Return the kind of each event.

    ``test`` is a test's name or a normal result, ``use`` an error or a product fault, and ``other`` a
    procedure, a circumstance or no event at all. An abnormal result is ``clinical``.

    Parameters
    ----------
    events : iterable of str
        Names in English, in any case.
    source : path, pandas.DataFrame or mapping, optional
        MedDRA's ``mdhier.asc``; a table of ``event`` with ``kind``, or with ``soc``; or a mapping from
        events to kinds. Events that it lacks take their kind from aestan's word rules.

    Returns
    -------
    pandas.Series
        Ordered categories, clinical first, with a row for each of ``events`` and indexed by them.
    """
    names = pd.Index([events] if isinstance(events, str) else list(events), dtype="str", name="event")
    codes, keys = pd.factorize(fold(names.fillna("")))
    kinds = _from_words(keys)
    if source is not None:
        kinds = _from_source(source).reindex(keys).fillna(kinds)
    return pd.Series(pd.Categorical(kinds, KINDS, ordered=True).take(codes), names, name="kind")


@cache
def _rules() -> dict[str, dict[str, str]]:
    """Return each list of patterns in the rule file as one regular expression."""
    sections = tomllib.loads(files("aestan.data").joinpath("kinds.toml").read_text("utf-8"))

    def expression(patterns: str) -> str:
        escaped = (re.escape(each.strip()).replace(r"\ ", " ") for each in patterns.split(","))
        return "(?:" + "|".join(escaped).replace(r"\*", ".*").replace(r"\?", ".") + ")"

    return {kind: {role: expression(text) for role, text in own.items()} for kind, own in sections.items()}


def _fits(keys: pd.Index, section: str, role: str) -> Bools:
    return np.asarray(keys.str.fullmatch(_rules()[section][role]), bool)


def _from_words(keys: pd.Index) -> pd.Series[str]:
    fits = {kind: _fits(keys, kind, "names") & ~_fits(keys, kind, "unless") for kind in KINDS[1:]}
    fits["test"] |= _fits(keys, "test", "results") & ~_fits(keys, "test", "illnesses")
    order = ["use", "test", "other"]
    return pd.Series(np.select([fits[kind] for kind in order], order, "clinical"), keys)


def _from_classes(keys: pd.Index, organ_classes: pd.Index, term_groups: pd.Index) -> pd.Series[str]:
    """Read the user's hierarchy, which files abnormal results with the tests, and non-events with illnesses."""
    by_words = _from_words(keys).to_numpy()
    conditions = {
        "use": _fits(organ_classes, "classes", "use") | _fits(term_groups, "classes", "use"),
        "test": _fits(organ_classes, "classes", "test")
        & ((by_words == "test") | ~_fits(keys, "test", "unless")),
        "other": _fits(organ_classes, "classes", "other"),
    }
    mixed = _fits(organ_classes, "classes", "mixed")
    otherwise = np.where(mixed & (by_words != "test"), by_words, "clinical")
    return pd.Series(np.select(list(conditions.values()), list(conditions), otherwise), keys)


def _from_source(source: KindSource) -> pd.Series[str]:
    """Return kinds indexed by folded names. Of a term's several classes, a clinical one prevails."""
    if isinstance(source, str | os.PathLike) and Path(source).suffix.lower() == ".asc":
        terms = read_hierarchy(Path(source))
        kinds = _from_classes(*(fold(terms.text(name)) for name in ("event", "group", "hlgt")))
    else:
        kinds = _from_table(source)
    kinds = kinds.sort_values(key=lambda kind: kind.map(KINDS.index), kind="stable")
    return kinds[~kinds.index.duplicated()]


def _from_table(source: KindSource) -> pd.Series[str]:
    if isinstance(source, Mapping):
        source = pd.DataFrame(list(source.items()), columns=["event", "kind"])
    table = read_table(source, ["event"], optional=["kind", "soc"], aliases=_ALIASES)
    table.refuse("event", table.text("event").isna(), "stands where an event is needed")
    keys = fold(table.text("event"))
    if "soc" in table and "kind" not in table:
        table.refuse("soc", table.text("soc").isna(), "stands where a class is needed. Fill in every row")
        return _from_classes(keys, fold(table.text("soc")), fold(table.text("soc")))
    kinds = pd.Series(fold(table.text("kind")), keys)
    table.refuse("kind", ~kinds.isin(KINDS), f"is not one of {listed(KINDS)}")
    table.refuse("event", kinds != kinds.groupby(level=0).transform("first"), "already has another kind")
    return kinds
