"""A user's map from the product names in the data to those to analyse."""

from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from aestan.data.reports.report_set import renamed
from aestan.data.reports.reports import Reports
from aestan.data.table import Source, read_table
from aestan.data.tables.text import fold
from aestan.wording import counted

type NameMap = Source | Mapping[str, str]
_ALIASES = {"name": ("from", "drugname", "verbatim"), "product": ("to", "ingredient", "prod_ai")}


def read_name_map(source: NameMap) -> pd.Series[str]:
    """Return the new name of each product, indexed by the folded old name."""
    if isinstance(source, Mapping):
        source = pd.DataFrame({"name": list(source), "product": list(source.values())})
    table = read_table(source, ["name", "product"], aliases=_ALIASES)
    pairs = pd.DataFrame({column: table.labels(column) for column in ("name", "product")})
    for column in pairs.columns:
        table.refuse(column, pairs[column].isna(), "stands where a name is needed")
    twice = pairs.duplicated("name") & ~pairs.duplicated()
    table.refuse("name", twice, "is already mapped to another product")
    pairs = pairs.drop_duplicates().astype("str")
    return pairs["product"].set_axis(fold(pairs["name"]))


def map_note(names: pd.Series[str], seen: pd.Index) -> str:
    """Say how much of a map was of use, given the names in the data."""
    used = int(names.index.isin(fold(seen)).sum())
    return f"The data hold {used:,} of the {counted(len(names), 'name')} in the name map."


def rename_products(reports: Reports, source: NameMap) -> Reports:
    """Return the reports with products renamed. Those not in the map keep their names."""
    names = read_name_map(source)
    changed = reports.in_every_version(lambda version: renamed(version, names))
    return replace(changed, notes=(*reports.notes, map_note(names, reports.products)))
