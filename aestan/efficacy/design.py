"""Case-driven sequential designs, with exact error rates."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from aestan.arrays import Floats
from aestan.efficacy import checks, design_tables
from aestan.efficacy.boundaries import Boundaries, calibrate, futility_limits, success_limits
from aestan.efficacy.design_checks import (
    DEFAULT_ALPHA,
    checked_futility_looks,
    checked_looks,
    checked_thresholds,
    true_efficacies,
)
from aestan.efficacy.evidence import Evidence
from aestan.efficacy.interim import Interim, decide
from aestan.efficacy.prior import EfficacyPrior
from aestan.efficacy.sizing import TrialSize, find_size
from aestan.efficacy.trial import allocation
from aestan.errors import InputError, require_type

if TYPE_CHECKING:
    from aestan.efficacy.design_fit import DesignFit


@dataclass(frozen=True)
class SequentialDesign:
    """A trial that looks at its cases as they accrue, and may stop early.

    A look succeeds when the posterior probability that efficacy exceeds `null_ve` is
    above its threshold. The model conditions on the total number of cases.

    Parameters
    ----------
    looks : sequence of int
        Total cases at each analysis, rising; the last is the final analysis.
    thresholds : float or sequence of float, optional
        Posterior probabilities, one for all looks or one a look. Without them, one
        threshold is found that holds the type I error within `alpha`.
    ratio : float, default 1
        Vaccine exposure over control exposure.
    null_ve : float, default 0.3
        The efficacy that must be exceeded, as a fraction.
    prior : EfficacyPrior
        Pfizer's by default.
    alpha : float, optional
        The one-sided type I error to stay within; 0.025 if there are no thresholds. With
        `thresholds`, those are for the interim looks and the final one is found.
    futility : float, optional
        Stop at an interim look if the predictive probability of success at the final
        analysis is below this. Off by default.
    futility_looks : sequence of int, optional
        The looks, by their total cases, where `futility` applies; all interim looks by default.
    """

    looks: Sequence[int]
    thresholds: float | Sequence[float] | None = None
    _: KW_ONLY
    ratio: float = 1.0
    null_ve: float = 0.3
    prior: EfficacyPrior = field(default_factory=EfficacyPrior)
    alpha: float | None = None
    futility: float | None = None
    futility_looks: Sequence[int] | None = None

    def __post_init__(self) -> None:
        require_type("prior", self.prior, EfficacyPrior)
        looks = checked_looks(self.looks)
        alpha = DEFAULT_ALPHA if self.alpha is None and self.thresholds is None else self.alpha
        cleaned = {
            "looks": looks,
            "thresholds": checked_thresholds(self.thresholds, len(looks), alpha is not None),
            "ratio": allocation("the allocation ratio", self.ratio),
            "null_ve": checks.efficacy("the null efficacy", self.null_ve),
            "alpha": None if alpha is None else checks.probability("alpha", alpha),
            "futility_looks": checked_futility_looks(self.futility, self.futility_looks, looks),
            "futility": None if self.futility is None else checks.probability("futility", self.futility),
        }
        for name, value in cleaned.items():
            object.__setattr__(self, name, value)

    def __str__(self) -> str:
        rule = "off"
        if self.futility_looks:
            where = ", ".join(map(str, self.futility_looks))
            rule = f"P(final success) < {self.futility:g} at {where} cases"
        return (
            f"Sequential design, {self.ratio:g}:1, looks at {', '.join(map(str, self.looks))} cases\n"
            f"  prior:    (1 - VE) / (2 - VE) ~ {self.prior}\n"
            f"  success:  P(VE > {self.null_ve:g}) > {', '.join(map(str, self.look_thresholds))}\n"
            f"  futility: {rule}"
        )

    @property
    def evidence(self) -> Evidence:
        """The model behind every probability of this design."""
        return Evidence(self.prior, self.ratio, self.null_ve)

    @cached_property
    def look_thresholds(self) -> Floats:
        """Each look's threshold, whether given or found from `alpha`."""
        given = np.array(self.thresholds or (), dtype=float)
        if self.alpha is None:
            return given
        found = calibrate(self.evidence, np.array(self.looks), given, self.alpha)
        if found is None:
            cause = "the interim thresholds spend more" if len(given) else "the prior is too strong"
            raise InputError(f"No threshold holds the type I error within {self.alpha:g}: {cause}.")
        return found

    @cached_property
    def limits(self) -> Boundaries:
        """The boundaries as arrays; `boundaries` gives them as a table."""
        looks = np.array(self.looks)
        success = success_limits(self.evidence, looks, self.look_thresholds)
        cutoffs = np.where(np.isin(looks, self.futility_looks or ()), self.futility or 0.0, 0.0)
        return Boundaries(looks, success, futility_limits(self.evidence, looks, success, cutoffs))

    @property
    def type_one_error(self) -> float:
        """The probability of success at the null efficacy, if futility stops are ignored."""
        return self.limits.ignoring_futility().power(self.null_ve, self.ratio)

    @property
    def binding_type_one_error(self) -> float:
        """The same, if every futility stop is obeyed."""
        return self.power(self.null_ve)

    def power(self, ve: float) -> float:
        """Return the probability of success at a true efficacy, obeying futility stops."""
        return self.limits.power(checks.efficacy("the true efficacy", ve, closed=True), self.ratio)

    def boundaries(self) -> pd.DataFrame:
        """Return the stopping rule in vaccine cases, one row a look.

        Returns
        -------
        pandas.DataFrame
            `cases`, `threshold`; `success_max` and `futility_min`, the most vaccine cases
            that succeed and the fewest that are futile (missing where none do); the observed
            efficacy at each; and `alpha_spent`, the type I error up to that look.
        """
        return design_tables.boundaries(self.limits, self.look_thresholds, self.null_ve, self.ratio)

    def operating_characteristics(self, ve: float | Sequence[float]) -> pd.DataFrame:
        """Return the design's behaviour at each true efficacy, obeying futility stops.

        Returns
        -------
        pandas.DataFrame
            `ve`, `power`, `prob_early_success`, `prob_futility` and `expected_cases`.
        """
        return design_tables.operating_characteristics(self.limits, true_efficacies(ve), self.ratio)

    def stopping_probabilities(self, ve: float | Sequence[float]) -> pd.DataFrame:
        """Return the probabilities of `success` and `futility` for each `ve` and look (`cases`)."""
        return design_tables.stopping_probabilities(self.limits, true_efficacies(ve), self.ratio)

    def moved(self, looks: dict[int, int]) -> "SequentialDesign":
        """Return this design with each planned look in `looks` moved to its new total.

        Other looks are dropped. The thresholds stay as they were given.
        """
        kept = [self.looks.index(planned) for planned in looks]
        given = checks.several(self.thresholds or ())
        futile = [looks[n] for n in self.futility_looks or () if n in looks]
        return replace(
            self,
            looks=tuple(looks.values()),
            thresholds=[given[k] for k in kept if k < len(given)] or None,
            futility=self.futility if futile else None,
            futility_looks=futile or None,
        )

    def interim(
        self,
        cases: Sequence[int],
        person_time: Sequence[float] | None = None,
        *,
        look: int | None = None,
    ) -> Interim:
        """Apply the design's rule to the cases so far.

        Parameters
        ----------
        cases : pair of int
            (vaccine, control). The total need not be a planned one.
        person_time : pair of float, optional
            The exposure so far, whose ratio then replaces the planned one.
        look : int, optional
            The planned look that this is, by its total cases. By default the last one
            that the cases have reached.

        Returns
        -------
        Interim
        """
        return decide(self, cases, person_time, look)

    def size(
        self, power: float, ve: float, *, attack_rate: float | None = None, dropout: float = 0.0
    ) -> TrialSize:
        """Find the fewest cases, and subjects, that give a wanted power.

        The looks keep their fractions of the final count. A design with `alpha` has its
        threshold found again at each size.

        Parameters
        ----------
        power : float
            The wanted probability of success.
        ve : float
            The true efficacy.
        attack_rate : float, optional
            A control subject's risk over the whole follow-up. Needed for subjects.
        dropout : float, default 0
            The fraction of subjects who will not be evaluable.

        Returns
        -------
        TrialSize
        """
        return find_size(self, power, ve, attack_rate, dropout)

    def fit(
        self,
        ve: float | Sequence[float] = (),
        *,
        interim: Interim | None = None,
        size: TrialSize | None = None,
    ) -> "DesignFit":
        """Evaluate the design, for a report or to save.

        Parameters
        ----------
        ve : float or sequence of float, optional
            True efficacies to tabulate, besides the null and each tenth above it.
        interim, size : optional
            Results of `interim` and `size`, to show with the design.

        Returns
        -------
        DesignFit
        """
        from aestan.efficacy.design_fit import DesignFit

        tenths = [k / 10 for k in range(10) if k / 10 > self.null_ve]
        tabulated = np.unique(true_efficacies([self.null_ve, *tenths, *checks.several(ve)]))
        return DesignFit.of(self, tabulated, interim, size)
