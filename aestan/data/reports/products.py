"""Finding the reports that name a product, with or without its manufacturer."""

import re
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, hstack

from aestan.arrays import Bools, Ints
from aestan.data.reports import links
from aestan.data.reports.report_set import ReportSet, split_by_manufacturer
from aestan.data.reports.vaers_types import VAERS_TYPES
from aestan.data.tables.text import fold
from aestan.data.terms import match_terms
from aestan.errors import InputError, suggest
from aestan.wording import listed


class ProductFinder:
    """Some reports by product, and by manufacturer too if one of ``names`` needs that."""

    def __init__(self, reports: ReportSet, names: list[str]) -> None:
        self.views = [reports]
        self.notes: list[str] = []
        if "manufacturer" in reports.details and match_terms(names, reports.products).missing:
            self.views.append(split_by_manufacturer(reports))
        self.labels = [label for view in self.views for label in view.products]

    def spell(self, names: list[str], role: str) -> list[str]:
        """Return names in the data's own spelling, refusing those that no report has."""
        found, missing = match_terms(names, self.labels)
        for name in missing:
            # A real vaccine type is no misspelling: these years just have no report of it.
            is_type = name.upper() in VAERS_TYPES
            if not (found and is_type):
                hint = self._brand_hint(name) or ("" if is_type else suggest(name, self.labels))
                raise InputError(
                    f"No report names the {role} {name!r}.{hint or f' They name {listed(self.views[0].products)}.'}"
                )
            self.notes.append(f"No report names the {role} {name}.")
        return found

    def _brands(self) -> pd.DataFrame:
        """Return each ``product`` with each of its brands' folded ``name``, as ``rotavirus (rotashield)``."""
        reports = self.views[0]
        if "product_name" not in reports.details:
            return pd.DataFrame(columns=["product", "name"], dtype="str")
        names = pd.Categorical(reports.details["product_name"])
        shape = len(reports.products), len(names.categories)
        products, codes = links.incidence(reports.product_matrix.indices, names.codes, shape).nonzero()
        return pd.DataFrame({"product": reports.products[products], "name": fold(names.categories)[codes]})

    def _brand_hint(self, name: str) -> str:
        brands = self._brands()
        types = brands["product"][_has_words(brands["name"], name)].unique()
        return (
            f" The reports that have it in a brand's name are of {listed(map(repr, types))}."
            if len(types)
            else ""
        )

    def note_relatives(self, target: list[str], kept: Bools) -> None:
        """Point out products of the kept reports that share the target's name, or its disease in VAERS."""
        reports, kinds = self.views[0], {self.kind(name) for name in target}
        brands = self._brands()
        diseases = brands["name"].str.partition(" (")[0] if len(brands) else brands["name"]
        related = reports.products.isin(
            brands["product"][diseases.isin(diseases[brands["product"].isin(kinds)])]
        )
        for kind in kinds:
            related |= _has_words(fold(reports.products), kind)
        related &= ~reports.products.isin(kinds)
        sizes = (kept @ reports.product_matrix) * related if related.any() else np.zeros(0)
        if sizes.any():
            names = [f"{reports.products[at]} ({sizes[at]:,})" for at in np.argsort(-sizes) if sizes[at]]
            self.notes.append(
                f"The comparator holds reports of products related to the target: {listed(names)}. They can "
                "hide an effect that they share. Add them to --target, or leave them out with --drop-product."
            )

    def named(self, names: list[str]) -> Bools:
        """Mark the reports that name any of some products."""
        found = match_terms(names, self.labels).found
        hits = sum(view.product_matrix @ view.products.isin(found) for view in self.views)
        return np.asarray(hits) > 0

    def kind(self, label: str) -> str:
        """Return a product without its manufacturer."""
        kinds = self.views[0].products
        if label in kinds:
            return label
        return str(max((kind for kind in kinds if label.startswith(f"{kind}/")), key=len))

    def other_than(self, names: list[str]) -> list[str]:
        """Return the products that none of some names covers."""
        finest = self.views[-1].products
        return [label for label in finest if label not in names and self.kind(label) not in names]

    def sides_and_companions(
        self, target: list[str], comparator: list[str], rows: Ints
    ) -> tuple[list[str], Any]:
        """Return labels and a matrix of some reports: the target as one product, any comparator, and the rest."""
        sides, finest = [side for side in (target, comparator) if side], self.views[-1]
        others = finest.product_matrix[rows]
        used = np.flatnonzero(
            finest.products.isin(self.other_than(target + comparator)) & (others.sum(axis=0) > 0)
        )
        columns = [csr_array(self.named(side)[rows, None]) for side in sides]
        labels = [*(", ".join(side) for side in sides), *finest.products[used]]
        return labels, hstack([*columns, others[:, used]], "csr", np.int32)


def _has_words(folded: Any, words: str) -> Bools:
    return np.asarray(
        folded.str.contains(rf"(?:^|[^a-z0-9]){re.escape(fold([words])[0])}(?:$|[^a-z0-9])"), dtype=bool
    )
