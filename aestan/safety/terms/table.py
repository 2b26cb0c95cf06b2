"""Terms, checked and laid out for Stan."""

from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from aestan.data.table import Source
from aestan.data.trial.terms import KEYS, TermCounts, read_term_counts
from aestan.data.trial.trial import Trial
from aestan.errors import InputError
from aestan.safety.classical import unequal_exposure
from aestan.safety.terms.comparisons import COMPARISONS, shortfall_of_terms
from aestan.safety.timing.partial_likelihood import case_risk_sets, first_cases, stan_rows

MOST_TERMS = 10_000
TermData = Trial | TermCounts | Source


@dataclass(frozen=True, eq=False)
class TermTable:
    """The ``counts`` of terms, the ``trial`` that they come from if any, and the key of their ``comparison``."""

    counts: TermCounts
    trial: Trial | None
    comparison: str

    @classmethod
    def of(cls, data: TermData | Self, exposure: bool | None) -> Self:
        if isinstance(data, TermTable):
            return data  # type: ignore[return-value]
        trial = data if isinstance(data, Trial) else None
        if isinstance(data, Trial):
            data = data.term_counts()
        counts = data if isinstance(data, TermCounts) else read_term_counts(data)
        if len(counts.arms) < 2:
            raise InputError(f"Terms are compared between arms, but the only arm is {counts.arms[0]!r}.")
        if (terms := len(counts.rows) // len(counts.arms)) > MOST_TERMS:
            raise InputError(f"There are {terms:,} terms, and the limit is {MOST_TERMS:,}. Are they coded?")
        if exposure and not ("time_at_risk" in counts.rows and (counts.rows["time_at_risk"] > 0).all()):
            raise InputError(
                "Terms per exposure need time at risk in every arm: TRTDUR with ASTDY or ASTDT, "
                "or a column 'time_at_risk'."
            )
        if trial and trial.timed and (exposure or exposure is None):
            return cls(counts, trial, "risk_sets")
        return cls(counts, trial, "time_at_risk" if exposure else "subjects")

    @property
    def shortfall(self) -> float:
        """How much less exposure per subject one arm has than another, if that is known and is much."""
        if self.trial is None:
            return shortfall_of_terms(self.counts.rows)
        exposure = self.trial.subjects.set_index("arm").filter(["days", "courses"])
        return unequal_exposure(exposure.iloc[:, 0].groupby("arm").mean()) if exposure.size else 0.0

    @property
    def labels(self) -> list[str]:
        """The terms, with the body system where that alone tells two apart."""
        rows = self._names
        repeated = rows["term"].duplicated(keep=False)
        return list(rows["term"].mask(repeated, rows["term"] + " (" + rows["body_system"] + ")"))

    @property
    def body_systems(self) -> list[str]:
        return list(self._names["body_system"].unique())

    def stan_data(self, arm: str, control: str, plain: bool = False) -> dict[str, Any]:
        """Return one arm's data, for the fast program or the ``plain`` one."""
        body, systems = pd.factorize(self._names["body_system"])
        layout = {"J": len(body), "B": len(systems), "body": body + 1}
        if self.trial is None or self.comparison != "risk_sets":
            return layout | self._totals(arm, control)
        numbered = self._names.rename_axis("comparison").reset_index()
        cases = first_cases(self.trial.during_exposure().astype(dict.fromkeys(KEYS, "str")).merge(numbered))
        sets = case_risk_sets(cases, self.trial.subjects, arm, control)
        if plain:
            columns = {name: sets[name] for name in ("in_treated", "treated_at_risk", "control_at_risk")}
            return layout | {"N": len(sets), "term": sets["comparison"] + 1, **columns}
        return layout | stan_rows(sets, len(body))

    def guide(self, arm: str, control: str) -> str:
        """Return the labels that the output needs."""
        lines = [
            f"effect is the log {COMPARISONS[self.comparison].ratio} of {arm} against {control}; 0 is no effect.",
            *(f"effect.{number}: {term}" for number, term in enumerate(self.labels, 1)),
            *(f"body system {number}: {name}" for number, name in enumerate(self.body_systems, 1)),
        ]
        return "\n".join(lines) + "\n"

    @property
    def _names(self) -> pd.DataFrame:
        return self.counts.of(self.counts.arms[0])[KEYS]

    def _totals(self, arm: str, control: str) -> dict[str, Any]:
        count, size = COMPARISONS[self.comparison].count, COMPARISONS[self.comparison].size
        treated, controls = self.counts.of(arm), self.counts.of(control)
        # The average subject's time is the unit, so that the priors mean the same in days as in years.
        unit = ((treated[size] + controls[size]) / (treated["subjects"] + controls["subjects"])).max()
        return {
            "use_time": self.comparison == "time_at_risk",
            "y_control": controls[count],
            "y_treated": treated[count],
            "size_control": (controls[size] / unit).round(6),
            "size_treated": (treated[size] / unit).round(6),
        }
