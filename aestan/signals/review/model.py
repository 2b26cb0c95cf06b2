"""What to review, and the reading of its cases."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from aestan import validate
from aestan.core import Model
from aestan.data.cohort.scope import describe_scope
from aestan.data.cohort.strata import as_names, band_edges
from aestan.data.readers.archives import Paths
from aestan.data.readers.narratives import read_case_details
from aestan.data.reports.reports import Reports
from aestan.data.terms import match_terms
from aestan.engine import Diagnostics, provenance, resolve_seed
from aestan.errors import InputError, require_type, suggest
from aestan.progress import progress
from aestan.signals.review import cases, timing
from aestan.signals.review.fit import ReviewFit
from aestan.signals.review.pair import Pair
from aestan.wording import counted, joined


@dataclass(frozen=True)
class ReviewModel(Model):
    """The review of one product and one event. No compiler is needed.

    Attributes
    ----------
    target : str or sequence of str
        The product, or several that are taken as one.
    event : str
        A term, or a group made by `Reports.pool_events`.
    search : str or sequence of str
        Also list the target's reports whose narrative has every word of one of these.
    comparator, without_products, adjust, age_bands
        As for `Reports.cohort`.
    """

    target: str | Sequence[str]
    event: str
    search: str | Sequence[str] = ()
    comparator: str | Sequence[str] = ()
    without_products: str | Sequence[str] = ()
    adjust: str | Sequence[str] | None = None
    age_bands: Sequence[float] | str | None = None

    def __post_init__(self) -> None:
        require_type("event", self.event, str)
        for name in ("target", "search", "comparator", "without_products"):
            object.__setattr__(self, name, tuple(as_names(getattr(self, name))))
        if self.adjust is not None:
            object.__setattr__(self, "adjust", validate.several(self.adjust))
        if self.age_bands is not None:
            object.__setattr__(self, "age_bands", tuple(band_edges(self.age_bands)))
        if not all(map(str.strip, self.search)):
            raise InputError("search is blank, which would match every narrative.")

    def __str__(self) -> str:
        return (
            f"Case review of {joined(self.target, 'or')} with {self.event}\n"
            "Mantel-Haenszel reporting odds ratios; and one that allows for all other products, under a vague prior"
        )

    def fit(self, reports: Reports, *, files: Paths | None = None, seed: int | None = None) -> ReviewFit:
        """List the pair's cases, and compare them with the other reports.

        Parameters
        ----------
        reports : Reports
            After any `Reports.filter`.
        files : path or list of paths, optional
            The downloads that the reports came from, for their narratives, lots and outcomes in full.
        seed : int, optional
            For the one ROR that allows for all other products.

        Returns
        -------
        ReviewFit
        """
        import xarray as xr

        require_type("reports", reports, Reports)
        event, seed = self._event(reports), resolve_seed(seed)
        with progress("Comparing"):
            pair = Pair.of(
                reports,
                event,
                self.target,
                self.comparator,
                self.without_products,
                self.adjust,
                self.age_bands,
            )
            adjusted = pair.given_companions(seed)
            sensitivity, subgroups = pair.sensitivity(adjusted), pair.subgroups()
        with progress("Reading the cases"):
            read = np.flatnonzero(pair.target if self.search else pair.target & pair.event)
            details = read_case_details(pair.reports, read, pair.names, files).set_axis(read)
            details = self._searched(details.assign(coded=pair.event[read]))

        listed = details[details["coded"] | details["mentioned"]]
        others = reports.events != event
        linked = {
            "product": (pair.others[listed.index], pair.other_names),
            "term": (pair.reports.event_matrix[listed.index][:, others], reports.events[others]),
        }
        notes = [*pair.cohort.notes, *([_search_note(details)] if self.search else [])]
        if event in reports.definitions:
            notes.append(f"{event} is: {reports.definitions[event]}.")
        cautions = [] if event in reports.events else [_no_such(event, reports)]
        if adjusted is not None and (rivals := adjusted["shared_with"]) and isinstance(rivals, str):
            cautions.append(
                f"These reports cannot tell the product's part in the excess from that of {rivals}."
            )
        return ReviewFit(
            model=self,
            idata=xr.DataTree(xr.Dataset(attrs=provenance(seed))),
            diagnostics=Diagnostics("Mantel and Haenszel's formula"),
            target=joined(pair.names, "or"),
            event=event,
            scope=describe_scope(pair.cohort.settings | {"companions": False}),
            cases=cases.line_listing(listed, pair.reports.table, linked),
            sensitivity=sensitivity,
            subgroups=subgroups,
            in_common=cases.in_common(listed, linked),
            onsets=timing.onset_table(pair.table, pair.target & pair.event, pair.target & ~pair.event),
            trend=timing.trend_table(pair.table, pair.target, pair.event),
            attrition=pair.cohort.attrition,
            notes=tuple(notes),
            cautions=tuple(cautions),
        )

    def _event(self, reports: Reports) -> str:
        """Return the data's spelling. A search may be for an event that has no code yet."""
        found = match_terms([self.event], reports.events).found
        if not found and not self.search:
            raise InputError(_no_such(self.event, reports))
        return found[0] if found else self.event

    def _searched(self, details: pd.DataFrame) -> pd.DataFrame:
        if self.search and details["narrative"].isna().all():
            raise InputError(
                "There are no narratives to search. VAERS's downloads have them (in Python, give files=), "
                "and a table may have a column 'narrative'."
            )
        return details.assign(mentioned=cases.mentions(details["narrative"], self.search))


def _no_such(event: str, reports: Reports) -> str:
    return f"No report of any product is coded {event!r}.{suggest(event, list(reports.events))}"


def _search_note(details: pd.DataFrame) -> str:
    return (
        f"Searched {counted(int(details['narrative'].count()), 'narrative')} of the target's "
        f"{counted(len(details), 'report')}: {details['mentioned'].sum():,} have the words, and "
        f"{(details['mentioned'] & details['coded']).sum():,} of those have the code."
    )
