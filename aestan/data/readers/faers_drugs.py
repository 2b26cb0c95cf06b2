"""Which drugs of a FAERS report count, and under what name."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from aestan.arrays import Bools
from aestan.data.cohort.strata import as_names
from aestan.data.readers import raw_columns
from aestan.data.readers.names import NameMap, map_note, read_name_map
from aestan.data.tables.text import fold, look_up, recode, used_only
from aestan.errors import InputError
from aestan.wording import counted, listed

ROLES = ("PS", "SS", "C", "I")
SUSPECTS = ("PS", "SS")
_NOT_ADMINISTERED = "DN"
_SETTLED_SHARE = 0.9  # a brand that is sold with several ingredients keeps its own name
DRUG_COLUMNS = ("role_cod", "drugname", "prod_ai")


@dataclass(frozen=True)
class DrugTally:
    """What became of the rows of one DRUG file."""

    in_other_roles: int
    not_administered: int
    without_ingredient: int
    by_later_quarters: int
    mapped_names: pd.Index


@dataclass(frozen=True)
class DrugChoice:
    """The roles to keep (None for all), and whether to use ingredients.

    ``names`` has the user's new names, and ``known`` the FDA's ingredients, by folded name.
    """

    roles: tuple[str, ...] | None
    ingredients: bool
    names: pd.Series[str] | None
    known: pd.Series[str] | None = None

    @classmethod
    def of(cls, roles: str | Iterable[str] | None, ingredients: bool, name_map: NameMap | None) -> Self:
        """Check and read the arguments of `read_faers`."""
        asked = tuple(role.strip().upper() for role in as_names(roles)) or SUSPECTS
        for role in asked:
            if role not in (*ROLES, "ALL"):
                raise InputError(f"A drug role must be one of {listed(ROLES)} or all, got {role!r}.")
        names = None if name_map is None else read_name_map(name_map)
        return cls(None if "ALL" in asked else asked, ingredients, names)

    def knowing(self, uses: list[pd.Series[int]]) -> Self:
        """Return the choice for the quarters before 2014Q3, given the `ingredient_uses` of later ones."""
        rows = pd.concat(uses).groupby(level=[0, 1]).sum()
        settled = rows[rows > _SETTLED_SHARE * rows.groupby(level=0).transform("sum")].index
        return replace(self, known=pd.Series(settled.get_level_values(1), settled.get_level_values(0)))

    def choose(
        self, drugs: pd.DataFrame, counting: Bools, in_full: Bools
    ) -> tuple[pd.DataFrame, pd.DataFrame, DrugTally]:
        """Return the rows in the chosen roles, and the rows ``in_full``, each with its product as ``label``.

        The tally is of the rows ``counting``.
        """
        not_given = np.zeros(len(drugs), dtype=bool)
        in_role = ~not_given
        if "role_cod" in drugs:
            not_given = raw_columns.is_any(drugs["role_cod"], _NOT_ADMINISTERED)
            in_role = ~not_given if self.roles is None else raw_columns.is_any(drugs["role_cod"], *self.roles)
        rows = raw_columns.with_labels(drugs, DRUG_COLUMNS)
        learned = self.known is not None
        if self.known is not None:
            reported = pd.Categorical(rows["drugname"])
            codes, found = pd.factorize(self.known.reindex(fold(reported.categories)))
            rows = rows.assign(prod_ai=pd.Categorical.from_codes(recode(reported.codes, codes), found))
        label, mapped = self._labels(rows["drugname"].array, rows["prod_ai"].array)
        unnamed = rows["prod_ai"].isna().to_numpy() & in_role
        other, withheld, by_name = (
            int((own & counting).sum()) for own in (~in_role & ~not_given, not_given, unnamed)
        )
        chosen, every = (
            pd.DataFrame(
                {"row": drugs["row"].to_numpy()[marked], "label": used_only(label[marked])}, copy=False
            )
            for marked in (in_role, in_full)
        )
        return (
            chosen,
            every,
            DrugTally(
                other, withheld, by_name, learned * (int((in_role & counting).sum()) - by_name), mapped
            ),
        )

    def _labels(self, reported: Any, ingredient: Any) -> tuple[Any, pd.Index]:
        """Return each row's product, and the names that the map changed."""
        labels = reported.categories.append(ingredient.categories)
        by_ingredient = (ingredient.codes >= 0) & self.ingredients
        mapped = labels[:0]
        if self.names is not None:
            new = self.names.reindex(fold(labels))
            in_map = new.notna().to_numpy()
            by_ingredient &= ~look_up(in_map, reported.codes, False)
            mapped, labels = labels[in_map], labels.where(~in_map, new.to_numpy())
        ingredient_codes = ingredient.codes.astype(int) + len(reported.categories)
        codes = np.where(by_ingredient, ingredient_codes, reported.codes)
        mapping, products = pd.factorize(labels)
        return pd.Categorical.from_codes(recode(codes, mapping), products, validate=False), mapped

    def notes(self, tallies: list[DrugTally]) -> list[str]:
        """Say what became of the rows of all the DRUG files."""
        notes = []
        if self.roles and (rows := sum(tally.in_other_roles for tally in tallies)):
            notes.append(
                f"Left out {counted(rows, 'drug row')} in roles other than {' and '.join(self.roles)}."
            )
        if rows := sum(tally.not_administered for tally in tallies):
            notes.append(f"Left out {counted(rows, 'drug row')} marked as not administered.")
        if self.ingredients and (rows := sum(tally.without_ingredient for tally in tallies)):
            notes.append(f"Used the reported name for {counted(rows, 'drug row')} with no active ingredient.")
        if self.names is not None:
            seen = [tally.mapped_names for tally in tallies]
            notes.append(map_note(self.names, seen[0].append(seen[1:])))
        if rows := sum(tally.by_later_quarters for tally in tallies):
            notes.append(
                f"Gave {counted(rows, 'drug row')} from before 2014Q3 the ingredient that "
                "later quarters give the same name."
            )
        return notes


def ingredient_uses(drugs: pd.DataFrame) -> pd.Series[int]:
    """Count the rows of a DRUG file by folded reported name and ingredient."""
    rows = raw_columns.with_labels(drugs, DRUG_COLUMNS).groupby(["drugname", "prod_ai"], observed=True).size()
    names, ingredients = (rows.index.get_level_values(level).astype("str") for level in (0, 1))
    return rows.set_axis(pd.MultiIndex.from_arrays([fold(names), ingredients]))
