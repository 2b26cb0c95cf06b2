"""Subjects with each term, by arm."""

from dataclasses import dataclass, field

import pandas as pd

from aestan.data.table import Source, Table, read_table
from aestan.data.trial.counts import ARM_NAMES, LARGEST_COUNT, SUBJECTS_NAMES, read_arms
from aestan.errors import InputError

KEYS = ["body_system", "term"]
NO_BODY_SYSTEM = "(no body system)"
_ALIASES = {
    "term": ("event", "preferred_term", "AEDECOD"),
    "body_system": ("soc", "system_organ_class", "AEBODSYS", "AESOC"),
    "arm": ARM_NAMES,
    "with_event": ("subjects_with_event",),
    "subjects": SUBJECTS_NAMES,
}
_WIDE_ARMS = ("control", "treated")
_WIDE = [f"{arm}_{count}" for arm in _WIDE_ARMS for count in ("events", "n")]


@dataclass(frozen=True, eq=False)
class TermCounts:
    """One row for every term in every arm, with the terms in the same order in each arm.

    Attributes
    ----------
    rows : pandas.DataFrame
        ``body_system``, ``term``, ``arm`` (categories), ``with_event`` and ``subjects``; and where time
        is known, ``first_events`` in ``time_at_risk``.
    notes : tuple of str
        What was set aside or assumed.
    """

    rows: pd.DataFrame = field(repr=False)
    notes: tuple[str, ...] = ()

    @property
    def arms(self) -> list[str]:
        """The arms, in the order of the tables."""
        return list(self.rows["arm"].cat.categories)

    def of(self, arm: str) -> pd.DataFrame:
        """Return one arm's rows."""
        return self.rows[self.rows["arm"] == arm].reset_index(drop=True)


def holds_terms(source: Source) -> bool:
    """Whether a lone table counts terms rather than all events."""
    table = read_table(source, optional=["term", "arm", "events", "subject", *_WIDE], aliases=_ALIASES)
    return "term" in table


def read_term_counts(source: Source) -> TermCounts:
    """Read a table of the subjects who had each term.

    Parameters
    ----------
    source : path or pandas.DataFrame
        Columns ``term`` and, if known, ``body_system``. Then either one row a term and arm, with ``arm``,
        ``with_event``, ``subjects`` and perhaps ``time_at_risk``; or one row a term, with
        ``treated_events``, ``treated_n``, ``control_events`` and ``control_n``.

    Returns
    -------
    TermCounts
    """
    table = read_table(
        source,
        ["term"],
        optional=["body_system", "arm", "with_event", "subjects", "time_at_risk", *_WIDE],
        aliases=_ALIASES,
    )
    names = pd.DataFrame({"body_system": NO_BODY_SYSTEM, "term": table.labels("term").astype("str")})
    if "body_system" in table and table.column("body_system").notna().any():
        names["body_system"] = table.labels("body_system").astype("str")
        # A spreadsheet's merged cells are read as blanks, which would regroup the terms.
        table.refuse(
            "body_system",
            names["body_system"].isna(),
            "stands where a body system is needed. Fill in every row",
        )
    table.refuse("term", names["term"].isna(), "stands where a term is needed")
    if any(column in table for column in _WIDE):
        table.refuse("term", names.duplicated(), "is repeated within its body system")
        rows = pd.concat(
            names.assign(arm=arm, **_counts(table, f"{arm}_events", f"{arm}_n")) for arm in _WIDE_ARMS
        )
        rows["arm"] = pd.Categorical(rows["arm"], _WIDE_ARMS)
        return TermCounts(rows.reset_index(drop=True), table.notes)
    rows = names.assign(arm=read_arms(table, "arm"))
    table.refuse("term", rows.duplicated(), "is repeated within its arm and body system")
    rows = rows.assign(**_counts(table, "with_event", "subjects"))
    if "time_at_risk" in table:
        time = table.numbers("time_at_risk", minimum=0, blank=False)
        table.refuse("time_at_risk", time == 0, "is no time at risk")
        rows = rows.assign(first_events=rows["with_event"], time_at_risk=time)
    return _completed(rows, table)


def _counts(table: Table, with_event: str, subjects: str) -> dict[str, pd.Series[int]]:
    some = table.numbers(with_event, whole=True, minimum=0, blank=False)
    every = table.numbers(subjects, whole=True, minimum=1, blank=False)
    table.refuse(subjects, every > LARGEST_COUNT, "is more subjects than can be counted")
    table.refuse(
        with_event, some > every, f"is more than {subjects!r}. Count subjects with the event, not events"
    )
    return {"with_event": some.astype("int64"), "subjects": every.astype("int64")}


def _completed(rows: pd.DataFrame, table: Table) -> TermCounts:
    """Add, as zeros, the rows that a listing leaves out when an arm has no such event."""
    arms = rows[["arm"]].drop_duplicates().sort_values("arm")
    full = arms.merge(rows[KEYS].drop_duplicates(), how="cross").merge(rows, how="left")
    absent = full["with_event"].isna()
    if not absent.any():
        return TermCounts(full, table.notes)
    sizes = full.groupby("arm")["subjects"]
    if "time_at_risk" in full or (sizes.nunique() > 1).any():
        first = full[absent].iloc[0]
        raise InputError(f"{table.name} has no row for {first['term']!r} in arm {first['arm']!r}.")
    full = full.assign(with_event=full["with_event"].fillna(0), subjects=sizes.transform("max"))
    note = f"Terms with no row in an arm, taken as no subject with the event: {absent.sum():,}."
    return TermCounts(full.astype({"with_event": "int64", "subjects": "int64"}), (*table.notes, note))
