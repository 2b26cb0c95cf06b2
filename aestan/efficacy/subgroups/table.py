"""Reading a table of subgroups or strains."""

from dataclasses import dataclass

import pandas as pd

from aestan.data.table import Source, Table, read_table
from aestan.efficacy.exact.arms import ARMS, ArmCounts
from aestan.efficacy.exact.likelihood import Method
from aestan.errors import InputError

MAX_ROWS = 1000
_UNITS = ("person_time", "subjects")
_SYNONYMS = {"cases": ("events",), "subjects": ("n",), "person_time": ("person_years",)}
_ALIASES = {"subgroup": ("strain", "variant", "group")} | {
    f"{stem}_{arm}": [
        spelling
        for word in (stem, *others)
        for name in ((arm, "placebo") if arm == "control" else (arm,))
        for spelling in (f"{word}_{name}", f"{name}_{word}")
    ]
    for stem, others in _SYNONYMS.items()
    for arm in ARMS
}


@dataclass(frozen=True)
class Subgroup:
    """A row of the table. Rows of one `split` share no case; it is None where the table names none."""

    name: str
    counts: ArmCounts
    split: str | None = None

    @property
    def label(self) -> str:
        """A name that no other row has."""
        return self.name if self.split is None else f"{self.split}: {self.name}"


def read_subgroups(
    source: Source, method: Method | None, exposure: str | None
) -> tuple[tuple[Subgroup, ...], tuple[str, ...]]:
    """Return the rows, and notes on what was set aside."""
    table = read_table(
        source,
        ["subgroup", *_columns("cases")],
        optional=["split", *(column for unit in _UNITS for column in _columns(unit))],
        aliases=_ALIASES,
    )
    if len(table) > MAX_ROWS:
        raise InputError(f"{table.name} has {len(table):,} subgroups; the limit is {MAX_ROWS:,}.")
    unit = _unit(table, method, exposure)
    names = pd.DataFrame({key: table.labels(key) for key in ("subgroup", "split") if key in table})
    for column in names:
        table.refuse(column, names[column].isna(), "stands where a name is needed")
    table.refuse("subgroup", names.duplicated(), "repeats an earlier row's name")
    cases, sizes = (
        zip(
            *(table.numbers(column, blank=False, whole=stem != "person_time") for column in _columns(stem)),
            strict=True,
        )
        for stem in ("cases", unit)
    )
    rows = []
    for (line, name, *split), ill, size in zip(names.itertuples(), cases, sizes, strict=True):
        try:
            rows.append(Subgroup(name, ArmCounts.checked(ill, **{unit: size}), *split))
        except InputError as error:
            raise InputError(f"{table.name}, {table.unit} {line} ({name!r}): {error}") from None
    return tuple(rows), table.notes


def _columns(stem: str) -> list[str]:
    return [f"{stem}_{arm}" for arm in ARMS]


def _unit(table: Table, method: Method | None, exposure: str | None) -> str:
    if exposure is not None:
        unit = exposure.replace("-", "_")
        if unit not in _UNITS:
            raise InputError(f"exposure must be 'subjects' or 'person_time', got {exposure!r}.")
        return unit
    if method not in (None, "conditional"):
        return "subjects"
    for unit in _UNITS:
        if any(column in table and table.column(column).notna().any() for column in _columns(unit)):
            return unit
    raise InputError(
        f"{table.name} needs the columns {' and '.join(_columns('subjects'))}, "
        f"or {' and '.join(_columns('person_time'))}."
    )
