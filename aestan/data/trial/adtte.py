"""CDISC ADaM's ADTTE: one endpoint's time to a case, or to censoring, for each subject of two arms."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from aestan.arrays import Bools, Floats
from aestan.data.table import Source, Table
from aestan.data.tables.text import fold
from aestan.data.trial.adam_columns import recorded, says_yes, without_placeholders
from aestan.data.trial.censoring import refuse_reversed
from aestan.data.trial.counts import DAYS_IN
from aestan.data.trial.files import read_dataset
from aestan.errors import InputError, suggest
from aestan.wording import counted, joined, listed

# Efficacy is analysed as randomised, so the planned arm comes first.
_ARMS = ("TRTP", "TRT01P", "ARM", "TRTA", "TRT01A", "ACTARM")
_POPULATIONS = ("ITTFL", "FASFL", "PPROTFL", "RANDFL", "SAFFL", "ANL01FL")
_DESCRIPTIVE = ("PARAMCD", "PARAM", "AVALU", "CNSDTDSC", "STARTDT", "ADT")
_CONTROLS = ("placebo", "control", "saline", "unvaccinated")


@dataclass(frozen=True)
class SetAside:
    """The subjects, and the cases among them, that one `reason` left out of each arm."""

    reason: str
    subjects_vaccine: int
    subjects_control: int
    cases_vaccine: int
    cases_control: int
    for_a_blank: bool

    def __str__(self) -> str:
        subjects, cases = (
            self.subjects_vaccine + self.subjects_control,
            self.cases_vaccine + self.cases_control,
        )
        return (
            f"Left out, {self.reason}: {counted(subjects, 'subject')} ({self.subjects_vaccine:,} vaccine, "
            f"{self.subjects_control:,} control), with {counted(cases, 'case')} "
            f"({self.cases_vaccine:,} vaccine, {self.cases_control:,} control)."
        )


@dataclass(frozen=True, eq=False)
class FollowUp:
    """One endpoint of a two-arm trial, with a value of each array for each row of `table`.

    Attributes
    ----------
    table : Table
        The rows kept, for any further column.
    days : array of float
        To the case, or to censoring.
    case, vaccinated : array of bool
    arms : pair of str
        The names of the vaccine and control arms.
    endpoint : str or None
        ``PARAM`` and ``PARAMCD``.
    set_aside : tuple of SetAside
    notes : tuple of str
    """

    table: Table = field(repr=False)
    days: Floats = field(repr=False)
    case: Bools = field(repr=False)
    vaccinated: Bools = field(repr=False)
    arms: tuple[str, str]
    endpoint: str | None
    set_aside: tuple[SetAside, ...] = ()
    notes: tuple[str, ...] = ()

    def by_arm(self, values: Bools | Floats) -> tuple[float, float]:
        """Return the sums of the subjects' values, as (vaccine, control)."""
        return values[self.vaccinated].sum().item(), values[~self.vaccinated].sum().item()

    def without(self, marked: Bools, reason: str, *, for_a_blank: bool = False) -> FollowUp:
        """Leave out the marked subjects, and count them."""
        if not marked.any():
            return self
        kept = ~marked
        for arm, left in zip(self.arms, self.by_arm(kept), strict=True):
            if not left:
                raise InputError(f"{self.table.name}: the arm {arm!r} has nobody but subjects {reason}.")
        (vaccine, control), (ill_vaccine, ill_control) = (
            map(int, self.by_arm(who)) for who in (marked, marked & self.case)
        )
        return replace(
            self,
            table=_rows(self.table, kept),
            days=self.days[kept],
            case=self.case[kept],
            vaccinated=self.vaccinated[kept],
            set_aside=(
                *self.set_aside,
                SetAside(reason, vaccine, control, ill_vaccine, ill_control, for_a_blank),
            ),
        )

    def period(self) -> tuple[str, str] | None:
        """Return the first ``STARTDT`` and the last ``ADT``, where both are dates."""
        if not (recorded(self.table, "STARTDT") and recorded(self.table, "ADT")):
            return None
        try:
            first, last = self.table.dates("STARTDT").min(), self.table.dates("ADT").max()
        except InputError:  # They only describe the data, so unclear dates stop nothing.
            return None
        return f"{first:%Y-%m-%d}", f"{last:%Y-%m-%d}"


def read_adtte(
    source: Source,
    *,
    param: str | None = None,
    arm: str | None = None,
    control: str | None = None,
    vaccine: Sequence[str] = (),
    population: str | None = None,
    columns: Sequence[str] = (),
    trust_cnsr: bool = False,
) -> FollowUp:
    """Read one endpoint. `aestan.efficacy.TimeToCaseModel` documents the choices; ``columns`` are kept too."""
    named = [*filter(None, (arm, population)), *columns]
    optional = ["USUBJID", "SUBJID", *_ARMS, *_POPULATIONS, *_DESCRIPTIVE]
    table = read_dataset(source, ["AVAL", "CNSR"], optional, "ADTTE", others=named)
    for column in named:
        table.column(column)
    table = without_placeholders(table, [*optional, *named])
    notes = list(table.notes)
    table, endpoint = _one_endpoint(table, param, notes)
    table, vaccinated, arms = _two_arms(table, arm, control, vaccine, notes)
    cnsr, days = _censoring(table), _days(table, notes)
    follow_up = FollowUp(table, days, cnsr == 0, vaccinated, arms, endpoint)
    if population:
        follow_up = follow_up.without(~says_yes(table, population), f"outside the population {population}")
    elif flags := [
        flag for flag in _POPULATIONS if recorded(table, flag) and not says_yes(table, flag).all()
    ]:
        notes.append(f"Rows without {joined(flags, 'or')} = Y are analysed too, as no population was named.")
    _one_row_a_subject(follow_up.table, notes)
    unknown = np.isnan(follow_up.days) | np.isnan(_censoring(follow_up.table))
    follow_up = follow_up.without(unknown, "with no AVAL or no CNSR", for_a_blank=True)
    if not trust_cnsr:
        refuse_reversed(follow_up.table, follow_up.days, follow_up.case)
    return replace(follow_up, notes=tuple(notes))


def _rows(table: Table, kept: Bools | pd.Series[bool]) -> Table:
    return replace(table, frame=table.frame[np.asarray(kept)])


def _spelled(wanted: object, known: pd.Index, what: str) -> str:
    """Return the table's own spelling of a value that the user named."""
    matches = known[fold(known) == fold([str(wanted)])[0]]
    if not len(matches):
        raise InputError(
            f"{what} has no {wanted!r}.{suggest(str(wanted), known)} It holds {listed(known, 20)}."
        )
    return str(matches[0])


def _one_endpoint(table: Table, param: str | None, notes: list[str]) -> tuple[Table, str | None]:
    column = recorded(table, "PARAMCD", "PARAM")
    if column is None:
        if param is not None:
            raise InputError(f"{table.name} has no PARAMCD in which to find the parameter {param!r}.")
        return table, None
    codes = table.labels(column)
    table.refuse(column, codes.isna(), "stands where a parameter is needed")
    known = codes.cat.categories
    if param is None and len(known) > 1:
        raise InputError(
            f"{table.name} holds {len(known):,} parameters in {column}: {listed(known, 20)}. Choose one with --param."
        )
    code = _spelled(known[0] if param is None else param, known, f"{table.name}: {column}")
    if others := int((codes != code).sum()):
        notes.append(f"Set aside, rows of other parameters: {others:,}.")
    table = _rows(table, codes == code)
    if column == "PARAMCD" and recorded(table, "PARAM"):
        return table, f"{table.text('PARAM').dropna().iloc[0]} ({code})"
    return table, code


def _two_arms(
    table: Table, named: str | None, control: str | None, vaccine: Sequence[str], notes: list[str]
) -> tuple[Table, Bools, tuple[str, str]]:
    column = named or recorded(table, *_ARMS)
    if column is None:
        raise InputError(f"{table.name} has no arm ({listed(_ARMS)}). Name its column with --arm.")
    arms, where = table.labels(column), f"{table.name}: {column}"
    known = arms.cat.categories
    if len(known) < 2:
        raise InputError(f"{where} holds {listed(known) or 'nothing'}, but efficacy needs two arms.")
    if control is None:
        if len(candidates := known[fold(known).isin(_CONTROLS)]) != 1:
            raise InputError(f"{where} holds {listed(known)}. Name the control arm with --control.")
        control = candidates[0]
    control = _spelled(control, known, where)
    active = list(dict.fromkeys(_spelled(name, known, where) for name in vaccine)) or list(
        known.drop(control)
    )
    if control in active:
        raise InputError(f"{control!r} cannot be both the vaccine and the control.")
    if not vaccine and len(active) > 1:
        raise InputError(
            f"{where} has {len(active):,} arms besides {control!r}: {listed(active)}. "
            "Name one with --vaccine, or several to pool them."
        )
    notes.append(f"The arms are those of {column}.")
    kept = arms.isin([control, *active]).to_numpy()
    for marked, what in ((arms.isna(), "no arm"), (arms.notna() & ~kept, "another arm")):
        if marked.any():
            notes.append(f"Set aside, subjects with {what}: {marked.sum():,}.")
    return _rows(table, kept), (arms != control).to_numpy()[kept], (" + ".join(active), control)


def _censoring(table: Table) -> Floats:
    """ADaM's CNSR is 0 for a case, and a positive whole number for each reason of censoring."""
    return table.numbers("CNSR", whole=True, minimum=0).to_numpy()


def _days(table: Table, notes: list[str]) -> Floats:
    times = table.numbers("AVAL").to_numpy()
    table.refuse("AVAL", times < 0, "is a negative time")
    if not recorded(table, "AVALU"):
        notes.append("There is no AVALU, so AVAL is taken as days.")
        return times
    units = table.text("AVALU").str.lower().str.removesuffix("s") + "s"
    scale = units.map(DAYS_IN).to_numpy(float, na_value=np.nan)
    table.refuse("AVALU", np.isnan(scale) & ~np.isnan(times), f"is none of {listed(DAYS_IN)}")
    if (scale > 1).any():
        notes.append("AVAL was converted to days from its unit, AVALU.")
    # Rounded, or a whole day given in years could come back a shade off.
    return np.asarray((times * scale).round(8))


def _one_row_a_subject(table: Table, notes: list[str]) -> None:
    if column := recorded(table, "USUBJID", "SUBJID"):
        ids = table.text(column)
        table.refuse(column, ids.isna(), "stands where a subject is needed")
        table.refuse(column, ids.duplicated(), "appears twice, but one parameter has one row a subject")
    else:
        notes.append("There is no USUBJID, so each row is taken as a different subject.")
