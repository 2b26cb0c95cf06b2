"""Limits on which reports count: checked, applied with each step counted, and recorded."""

import datetime
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np
import numpy.typing as npt
import pandas as pd

from aestan.arrays import Bools
from aestan.data.cohort.attrition import Sieve
from aestan.data.cohort.strata import as_names
from aestan.data.reports.products import ProductFinder
from aestan.data.reports.report_set import ReportSet
from aestan.data.table import Table
from aestan.data.tables import values
from aestan.data.tables.text import distinct, fold, look_up
from aestan.errors import InputError
from aestan.validate import names
from aestan.wording import joined, listed

type Day = str | datetime.date
type Names = str | Iterable[str] | None
type Where = Mapping[str, Any] | Callable[[pd.DataFrame], Any] | npt.ArrayLike
type Step = tuple[Any, str]
"""The reports to drop, and why."""

_OWN_CONDITION = "that meet a condition set in Python"
# The reasons for dropping a report whose flag is unknown, false or true.
_FLAG_REASONS = {
    "serious": ("Seriousness unknown", "Not serious", "Serious"),
    "foreign": ("Origin unknown", "Domestic", "Foreign"),
}


@dataclass(frozen=True)
class Filters:
    """The arguments of `Reports.filter`, in types that JSON can hold.

    ``where`` has each condition in words, and ``products`` a set of names for each time that it was given.
    """

    where: tuple[str, ...] = ()
    products: tuple[tuple[str, ...], ...] = ()
    without_products: tuple[str, ...] = ()
    min_age: float | None = None
    max_age: float | None = None
    sex: tuple[str, ...] = ()
    start: str | None = None
    end: str | None = None
    serious: bool | None = None
    foreign: bool | None = None

    @classmethod
    def of(
        cls,
        where: Where | None = None,
        products: Names = None,
        without_products: Names = None,
        min_age: float | None = None,
        max_age: float | None = None,
        sex: Names = None,
        start: Day | None = None,
        end: Day | None = None,
        serious: bool | None = None,
        foreign: bool | None = None,
    ) -> Self:
        """Check the arguments."""
        try:
            sexes = values.parse_sex(pd.Index(names(sex), dtype="str"))
        except values.UnreadableError:
            raise InputError(f"sex must be F, M or U, got {listed(names(sex))}.") from None
        if products is not None and not (products := as_names(products)):
            raise InputError("products names no product, which would leave no report.")
        conditions = () if where is None else (_OWN_CONDITION,)
        return cls(
            tuple(_in_words(*each) for each in where.items()) if isinstance(where, Mapping) else conditions,
            () if products is None else (tuple(products),),
            tuple(as_names(without_products)),
            _age(min_age, "min_age"),
            _age(max_age, "max_age"),
            tuple(dict.fromkeys(values.SEXES[code] for code in sexes)),
            iso_day(start, "start"),
            iso_day(end, "end"),
            _flag(serious, "serious"),
            _flag(foreign, "foreign"),
        )

    def tightened(self, more: Filters) -> Self:
        """Return the limits that hold once ``more`` is applied too."""
        changes: dict[str, Any] = {
            name: tuple(dict.fromkeys(getattr(self, name) + getattr(more, name)))
            for name in ("where", "products", "without_products")
        }
        for tighter, fields in ((max, "min_age start serious"), (min, "max_age end foreign")):
            for name in fields.split():
                given = {getattr(self, name), getattr(more, name)} - {None}
                changes[name] = tighter(given, default=None)
        sex = tuple(sex for sex in more.sex if sex in (self.sex or more.sex)) or self.sex
        return replace(self, sex=sex, **changes)

    def settings(self) -> dict[str, Any]:
        """Return the limits under the keys that `describe_scope` reads."""
        lists = {name: list(value) for name, value in vars(self).items() if isinstance(value, tuple)}
        return vars(self) | lists | {"products": list(map(list, self.products))}

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> Self:
        """Undo `settings`."""
        fields: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in settings.items()}
        return replace(cls(**fields), products=tuple(map(tuple, settings["products"])))

    def steps(self, table: Table) -> Iterator[Step]:
        """Yield the reports that fail each limit on age, sex, date, seriousness and origin."""
        if self.min_age is not None or self.max_age is not None:
            age = table.numbers("age").to_numpy()
            yield np.isnan(age), "Age unknown, with an age limit set"
            if self.min_age is not None:
                yield age < self.min_age, f"Age below the minimum age of {self.min_age:g}"
            if self.max_age is not None:
                yield age > self.max_age, f"Age above the maximum age of {self.max_age:g}"
        if self.sex:
            yield ~table.sex().isin(self.sex), f"Sex other than {' or '.join(self.sex)}"
        if self.start or self.end:
            date = table.dates("date").to_numpy()
            yield np.isnat(date), "Date unknown, with a date limit set"
            if self.start:
                yield date < np.datetime64(self.start), f"Dated before the start, {self.start}"
            if self.end:
                yield date > np.datetime64(self.end), f"Dated after the end, {self.end}"
        for name, (unknown, if_false, if_true) in _FLAG_REASONS.items():
            if (wanted := getattr(self, name)) is not None:
                flags = table.flags(name)
                yield flags.isna(), unknown
                yield (flags != wanted).fillna(False), if_false if wanted else if_true


def sift(
    reports: ReportSet, limits: Filters, where: Where | None, strict: bool = True
) -> tuple[Sieve, list[str]]:
    """Return the reports that meet some limits, and notes. Only if ``strict`` must names and reports be found."""
    sieve, table = (
        Sieve(len(reports), reports.attrition),
        Table(reports.table, "The table of reports", unit="row"),
    )
    wanted = [name for own in limits.products for name in own]
    finder = ProductFinder(reports, [*wanted, *limits.without_products])
    steps = [*_where_steps(table, where, strict), *limits.steps(table)] if len(reports) else []
    for given, role in ((wanted, "product"), (list(limits.without_products), "product to drop")):
        if given:
            found = finder.spell(given, role) if strict else given
            named, words = finder.named(found), joined(found, "or")
            steps.append((~named, f"Does not name {words}") if given is wanted else (named, f"Names {words}"))
    if strict and not len(reports):
        raise InputError(f"No report is left after dropping these: {reports.attrition['reason'].iloc[-1]}.")
    for marked, reason in steps:
        sieve.drop(marked, reason)
        if strict and not sieve.kept.any():
            raise InputError(f"No report is left after dropping these: {reason}.")
    return sieve, finder.notes


def _where_steps(table: Table, where: Where | None, strict: bool) -> Iterator[Step]:
    if isinstance(where, Mapping):
        for column, wanted in where.items():
            codes, found = distinct(table.column(column))
            keys = fold(_as_text(wanted))
            if strict and (absent := keys.difference(fold(found))).size:
                raise InputError(f"No report has {column} {listed(absent)}. They have {listed(found)}.")
            reason = f"Value of {column} other than {joined(_as_text(wanted), 'or')}"
            yield ~look_up(fold(found).isin(keys), codes, False), reason
    elif where is not None:
        yield (
            ~marks(where(table.frame.copy(deep=False)) if callable(where) else where, len(table)),
            ("Does not meet the condition set in Python"),
        )


def marks(given: Any, size: int) -> Bools:
    """Return a user's mark for each report. A missing one is false."""
    flags = pd.Series(given)
    if len(flags) != size or not pd.api.types.is_bool_dtype(flags.dtype):
        raise InputError(f"where must give True or False for each of the {size:,} rows of the table.")
    if not flags.index.equals(pd.RangeIndex(size)):
        raise InputError(
            "where is a Series whose index is not that of the table. Give its values in the table's order."
        )
    return flags.to_numpy(dtype=bool, na_value=False)


def _as_text(wanted: Any) -> pd.Index:
    return distinct(pd.Series(list(wanted) if pd.api.types.is_list_like(wanted) else [wanted]))[1]


def _in_words(column: str, wanted: Any) -> str:
    return f"whose {column} is {joined(_as_text(wanted), 'or')}"


def _age(age: float | None, name: str) -> float | None:
    if age is None:
        return None
    if not (isinstance(age, Real) and 0 <= float(age) < np.inf):
        raise InputError(f"{name} must be a number of years from 0 up, got {age!r}.")
    return float(age)


def _flag(flag: bool | None, name: str) -> bool | None:
    if flag not in (None, True, False):
        raise InputError(f"{name} must be True, False or None, got {flag!r}.")
    return None if flag is None else bool(flag)


def iso_day(day: Day | None, name: str) -> str | None:
    """Return a date as YYYY-MM-DD."""
    if day is None:
        return None
    try:
        return datetime.datetime.fromisoformat(str(day)).date().isoformat()
    except ValueError:
        raise InputError(f"{name} must be a date written YYYY-MM-DD, got {day!r}.") from None
