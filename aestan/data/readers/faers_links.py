"""Reading FAERS's drugs, reactions and outcomes, and finding the report of each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from aestan.arrays import Bools, Ints
from aestan.data.readers import raw, raw_columns
from aestan.data.readers.archives import Member
from aestan.data.readers.faers_drugs import DrugChoice, ingredient_uses
from aestan.data.readers.parallel import Advance, read_all
from aestan.data.reports.links import Pairs
from aestan.data.tables.frames import stack
from aestan.data.tables.text import look_up, recode
from aestan.wording import counted


@dataclass(frozen=True)
class Linker:
    """Reads DRUG, REAC and OUTC as pairs of a version's row and a label.

    Only the versions ``used`` are read, and the notes count only the latest, which are ``kept``.
    """

    schemas: Mapping[str, raw.Schema]
    quarters: list[dict[str, Member]]
    starts: Ints
    ids: Ints
    kept: Bools
    used: Bools
    notes: list[str]

    def members(self, *tables: str) -> dict[Member, slice]:
        """Return the files of some tables, each with its quarter's rows."""
        return {
            files[table]: slice(self.starts[at], self.starts[at + 1])
            for at, files in enumerate(self.quarters)
            for table in tables
            if table in files
        }

    def labels(self, table: str, advance: Advance) -> Pairs:
        """Read the reactions or the outcomes."""
        spans = self.members(table)

        def read(member: Member) -> tuple[pd.DataFrame, list[str]]:
            frame, notes = self._rows(member, self.schemas[table], spans[member])
            return self._named(member, frame, notes), notes

        files = read_all(list(spans), read, advance)
        self.notes.extend(note for _, notes in files for note in notes)
        return _pairs([frame for frame, _ in files])

    def drugs(self, choice: DrugChoice, in_full: Bools, advance: Advance) -> tuple[Pairs, Pairs]:
        """Read the drugs in the chosen roles; and those in any role, of the versions marked ``in_full``."""
        spans = self.members("DRUG")

        newer = [one for one in spans if "prod_ai" in raw.TextStream(one, self.schemas["DRUG"]).header]
        older = [member for member in spans if member not in newer]
        learning = bool(older and newer and choice.ingredients)
        schema = self.schemas["DRUG"]
        if (
            choice.ingredients and choice.names is None and not learning
        ):  # reported names are many, and slow to encode
            schema = replace(schema, stand_in=("drugname", "prod_ai"))

        def read(member: Member, choice: DrugChoice) -> tuple[Any, ...]:
            frame, notes = self._rows(member, schema, spans[member])
            if "role_cod" not in frame:
                notes.append(f"{member.name} has no column ROLE_COD, so all its drugs are kept.")
            rows = frame["row"].to_numpy()
            chosen, every, tally = choice.choose(frame, self.kept[rows], in_full[rows])
            uses = ingredient_uses(frame) if learning and member in newer else None
            return self._named(member, chosen, notes), every, tally, notes, uses

        files = read_all(newer, partial(read, choice=choice), advance)
        if learning:
            choice = choice.knowing([file[-1] for file in files])
        files = read_all(older, partial(read, choice=choice), advance) + files
        chosen, every, tallies, notes, _ = zip(*files, strict=True)
        self.notes.extend([*chain(*notes), *choice.notes(list(tallies))])
        return _pairs(chosen), _pairs(every)

    def _rows(self, member: Member, schema: raw.Schema, span: slice) -> tuple[pd.DataFrame, list[str]]:
        frame, notes = raw.read_raw(member, schema)
        # An id is looked up in its own quarter only: it may recur, with other rows, in another.
        ids, order = frame.pop("id").to_numpy(), np.lexsort((~self.kept[span], self.ids[span]))
        rows = recode(raw_columns.positions_in(self.ids[span][order], ids), order + span.start)
        notes += raw_columns.orphan_note(member.name, ids[rows < 0], "DEMO")
        return frame.assign(row=rows)[look_up(self.used, rows, False)], notes

    def _named(self, member: Member, frame: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
        blank = frame["label"].isna().to_numpy()
        if number := int(self.kept[frame["row"][blank]].sum()):
            notes.append(f"{member.name}: skipped {counted(number, 'row')} with a blank name or code.")
        return frame[~blank] if blank.any() else frame


def _pairs(frames: Sequence[pd.DataFrame]) -> Pairs:
    if not frames:
        return np.zeros(0, np.int32), pd.Categorical([], pd.Index([], dtype="str"))
    joined = stack(frame[["row", "label"]] for frame in frames)
    return joined["row"].to_numpy(), joined["label"].array
