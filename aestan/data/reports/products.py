"""Finding the reports that name a product, with or without its manufacturer."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array, hstack

from aestan.arrays import Bools, Ints
from aestan.data.reports.report_set import ReportSet, split_by_manufacturer
from aestan.data.reports.vaers_types import VAERS_TYPES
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
            if not found or name.upper() not in VAERS_TYPES:
                hint = suggest(name, self.labels) or f" They name {listed(self.labels)}."
                raise InputError(f"No report names the {role} {name!r}.{hint}")
            self.notes.append(f"No report names the {role} {name}.")
        return found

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
