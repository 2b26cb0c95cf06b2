"""The rows that a model is fitted to: read, checked, and counted where they are set aside."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from os import PathLike
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api import types

from aestan.arrays import Floats, Ints
from aestan.core.codec import fields_from_plain
from aestan.counts.families import LARGEST_COUNT
from aestan.counts.formula.values import level_text
from aestan.data.cohort.scope import describe_scope
from aestan.data.readers.tidy import read_reports
from aestan.data.readers.tidy_rows import ALIASES
from aestan.data.reports.reports import Reports
from aestan.data.table import Source, Table, read_table
from aestan.data.tables.text import header_key
from aestan.data.tables.values import known_sex
from aestan.errors import InputError
from aestan.wording import counted

CountData = Source | Reports | Table

EVENTS_PER_REPORT = "aec"
_LARGEST_TOTAL_WEIGHT = 1_000_000_000
# How R, spreadsheets and databases write a missing cell. A product or event of such a name stays.
_MISSING_LABELS = ("NA", "N/A", "#N/A", "NaN", "nan", "NULL", "<NA>")
_NAMES = {header_key(name) for role in ("product", "event") for name in (role, *ALIASES[role])}


@dataclass(frozen=True, eq=False)
class Observations:
    """Complete rows.

    Attributes
    ----------
    frame : pandas.DataFrame
        Covariates as floats or categories, under a DataFrame's own index or else by position in the input.
    positions : pandas.Index
        Each row's place in the input, from 0. A loaded fit knows only the frame's index, and repeats it here.
    y, weight : array
        Each row's count, and how many observations it stands for.
    response, weights : str
        The columns that those came from.
    rows_read, rows_missing : int
        Rows in the input, and those set aside for a missing value.
    scope : str
        For reports, their period and any filters, in words.
    """

    frame: pd.DataFrame = field(repr=False)
    positions: pd.Index = field(repr=False)
    y: Ints = field(repr=False)
    weight: Floats = field(repr=False)
    response: str
    weights: str | None
    rows_read: int
    rows_missing: int
    notes: tuple[str, ...]
    scope: str = ""

    @property
    def n(self) -> int:
        return round(self.weight.sum())

    @cached_property
    def has_zeros(self) -> bool:
        return bool((self.y == 0).any())

    def same_rows(self, other: Observations) -> bool:
        """Whether both hold the same counts and, if either set rows aside, the same positions or labels."""
        if not (np.array_equal(self.y, other.y) and np.array_equal(self.weight, other.weight)):
            return False
        pairs = product((self.positions, self.frame.index), (other.positions, other.frame.index))
        return len(self.y) == self.rows_read == other.rows_read or any(a.equals(b) for a, b in pairs)

    def to_plain(self) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
        """Return JSON-able settings and tables, for a saved fit."""
        settings = {
            name: getattr(self, name)
            for name in ("response", "weights", "rows_read", "rows_missing", "notes", "scope")
        }
        can_be_saved = self.frame.index.inferred_type in ("integer", "floating", "string", "datetime64")
        row = self.frame.index if can_be_saved else self.positions
        counts = pd.DataFrame({"y": self.y, "weight": self.weight, "row": row})
        return settings, {"counts": counts, "covariates": self.frame.reset_index(drop=True)}

    @classmethod
    def from_plain(cls, settings: dict[str, Any], tables: dict[str, pd.DataFrame]) -> Self:
        counts = tables["counts"]
        frame = tables["covariates"].reindex(counts.index).set_axis(counts["row"].to_numpy())
        y, weight = counts["y"].to_numpy(), counts["weight"].to_numpy()
        return cls(frame, frame.index, y, weight, **fields_from_plain(cls, settings))


def distinct_rows(frame: pd.DataFrame) -> tuple[pd.DataFrame, Ints]:
    """Return a table's distinct rows in sorted order, and which one each row is."""
    keys, size = np.zeros(len(frame), np.int64), 1
    for _, column in frame.items():
        codes, values = pd.factorize(column, sort=True)
        if size * len(values) > 2**62:
            keys, found = pd.factorize(keys, sort=True)
            size = len(found)
        keys, size = keys * len(values) + codes, size * len(values)
    pattern, found = pd.factorize(keys, sort=True)
    example = np.empty(len(found), np.int64)
    example[pattern] = np.arange(len(frame))
    return frame.iloc[example].reset_index(drop=True), pattern


def as_table(data: CountData, columns: Sequence[str], response: str | None = None) -> Table:
    """Return a table of counts. Reports, in any layout, give a row a report with its count in ``aec``."""
    if not isinstance(data, str | PathLike | pd.DataFrame | Reports | Table):
        raise InputError(f"data must be a DataFrame, a path or Reports, got a {type(data).__name__}.")
    if not isinstance(data, Reports):
        table = data if isinstance(data, Table) else read_table(data, optional=columns)
        if response is None or response in table or header_key(response) != EVENTS_PER_REPORT:
            return table
        if isinstance(data, Table) or not holds_reports(table):
            return table
        data = read_reports(data)
    frame = data.events_per_report()
    # The reader renames vaccine to product, and so on; a formula may use either name.
    for name in columns:
        for role, spellings in ALIASES.items():
            if role in frame and name not in frame and header_key(name) in map(header_key, spellings):
                frame[name] = frame[role]
    dropped = [
        f"{step['reason']}: {step['dropped']:,}"
        for step in data.attrition.to_dict("records")
        if step["dropped"]
    ]
    notes = (*data.notes, f"Reports set aside. {'. '.join(dropped)}.") if dropped else data.notes
    return Table(frame, "the table of events per report", notes, unit="report")


def holds_reports(table: Table) -> bool:
    """Whether a table lists events, in the tidy or the wide layout."""
    wide = (f"{stem}1" for stem in ("ae", "event", "symptom", "reaction", "pt"))
    return any(name in table for name in ("event", *ALIASES["event"], *wide))


def observe(data: CountData, response: str, columns: Sequence[str], weights: str | None) -> Observations:
    """Read the rows that are complete in the given columns."""
    names = [response, *columns, *([weights] if weights else [])]
    table = as_table(data, names, response)
    if response not in table and (holds_reports(table) or isinstance(data, Reports)):
        raise InputError(
            f"{table.name} has no column {response!r}. To model the number of events in a report, "
            f"write {EVENTS_PER_REPORT} on the left of the formula."
        )
    y = _whole_numbers(table, response, LARGEST_COUNT)
    if any(table.find(name) == table.find(response) for name in columns):
        raise InputError(f"{response} is the count, so it cannot also be a covariate.")
    weight = _whole_numbers(table, weights, _LARGEST_TOTAL_WEIGHT) if weights else np.ones(len(y))
    saved = not isinstance(data, pd.DataFrame)
    positions, index = _places(data, table)
    frame = pd.DataFrame({name: _covariate(table, name, saved) for name in columns}, index)
    gaps = {response: np.isnan(y), **{name: frame[name].isna().to_numpy() for name in columns}}
    gaps |= {weights: np.isnan(weight)} if weights else {}
    missing = np.any(list(gaps.values()), axis=0)
    unweighted = ~missing & (weight == 0)
    kept, notes = ~(missing | unweighted), list(table.notes)
    if missing.any():
        by_column = ", ".join(f"{name} {gap.sum():,}" for name, gap in gaps.items() if gap.any())
        rows = counted(missing.sum(), "row")
        notes.append(f"Set aside {rows} of {len(y):,} with a missing value ({by_column}).")
    if unweighted.any():
        notes.append(f"Set aside {counted(unweighted.sum(), 'row')} of weight 0.")
    if not kept.any():
        raise InputError(f"{table.name} has no complete row. {notes[-1] if notes else ''}".strip())
    if weight[kept].sum() > _LARGEST_TOTAL_WEIGHT:
        raise InputError(f"The weights in {weights!r} sum to more than {_LARGEST_TOTAL_WEIGHT:,}, the limit.")
    complete = frame[kept], positions[kept], y[kept].astype(np.int64), weight[kept]
    scope = _scope(table.frame[kept], data) if table.unit == "report" else ""
    return Observations(*complete, response, weights, len(y), int(missing.sum()), tuple(notes), scope)


def _scope(reports: pd.DataFrame, source: CountData) -> str:
    dates = reports["date"].dropna() if "date" in reports else pd.Series()
    period = [f"{day:%Y-%m-%d}" for day in (dates.min(), dates.max())] if len(dates) else None
    return describe_scope({**(source.settings if isinstance(source, Reports) else {}), "period": period})


def _places(data: CountData, table: Table) -> tuple[pd.Index, pd.Index]:
    """Return the rows' positions and labels. A DataFrame's index is kept, so that results line up with it."""
    positions: pd.Index = pd.RangeIndex(len(table))
    if not isinstance(data, pd.DataFrame) or (table.unit == "report" and len(table) != len(data)):
        return positions, positions
    if table.unit == "row":
        positions = table.frame.index - 1
    return positions, data.index[positions]


def new_rows(data: CountData, like: pd.DataFrame) -> pd.DataFrame:
    """Read rows to predict, typed like the fitted ones. A missing value is refused."""
    if like.columns.empty and isinstance(data, pd.DataFrame):
        return pd.DataFrame(index=data.index)
    table = as_table(data, list(like.columns))
    table = replace(table, name="the new rows") if isinstance(data, pd.DataFrame) else table
    typed = {}
    for name in like.columns:
        column = _labels_like(table, like[name]) if like[name].dtype == "category" else table.numbers(name)
        table.refuse(name, column.isna(), "stands where a value is needed to predict")
        typed[name] = column.array
    if not isinstance(data, pd.DataFrame):
        return pd.DataFrame(typed, index=pd.RangeIndex(len(table)))
    if len(data) != len(table):
        raise InputError(f"Not all of the new rows can be predicted. {' '.join(table.notes)}")
    return pd.DataFrame(typed, index=data.index)


def _labels_like(table: Table, fitted: pd.Series[Any]) -> pd.Series[Any]:
    """Read a factor. The reader joins ``Female`` with ``F`` in a column of sexes, so new rows may use either."""
    text, levels = table.text(str(fitted.name)), fitted.cat.categories
    # A categorical column is fitted as it stands, so two of its levels may differ in case alone.
    labels = text.where(text.isin(levels), table.labels(str(fitted.name)).astype("str")).astype("category")
    if header_key(str(fitted.name)) not in ("sex", "gender"):
        return labels
    spelling = {sex: level for level in levels if (sex := known_sex(level))}
    unseen = {
        label: spelling.get(known_sex(label) or "", label)
        for label in labels.cat.categories.difference(levels)
    }
    return labels.map(lambda label: unseen.get(label, label)).astype("category")


def _whole_numbers(table: Table, name: str, largest: int) -> Floats:
    numbers = table.numbers(name, whole=True, minimum=0).to_numpy()
    table.refuse(name, numbers > largest, f"is above the limit of {largest:,}")
    return numbers


def _covariate(table: Table, name: str, saved: bool) -> Any:
    column = table.typed([name])[name]
    if types.is_numeric_dtype(column.dtype):
        numbers = column.to_numpy(float, na_value=np.nan)
        table.refuse(name, np.isinf(numbers), "is not a finite number")
        return numbers
    if column.dtype.kind in "mM":
        raise InputError(
            f"Column {name!r} holds dates or times. Turn it into a number, such as days since a date."
        )
    labels = pd.Categorical(column)
    labels = labels.rename_categories([level_text(level) for level in labels.categories]).as_unordered()
    if not saved or header_key(name) in _NAMES:
        return labels
    return labels.remove_categories([label for label in _MISSING_LABELS if label in labels.categories])
