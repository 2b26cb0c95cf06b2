"""Case-driven sequential designs, with exact error rates."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cache, cached_property
from typing import get_args

import numpy as np
import pandas as pd

from aestan import validate
from aestan.arrays import Floats
from aestan.core import Model
from aestan.efficacy import checks
from aestan.efficacy.design import tables as design_tables
from aestan.efficacy.design.boundaries import StoppingCounts, futility_limits, success_limits
from aestan.efficacy.design.checks import (
    DEFAULT_ALPHA,
    MAX_CASES,
    checked_futility_looks,
    checked_looks,
    checked_thresholds,
    true_efficacies,
)
from aestan.efficacy.design.fit import DesignFit, TrialSize
from aestan.efficacy.design.interim import Interim, decision_at, planned_look
from aestan.efficacy.design.sizing import fewest_cases, scaled_looks, subjects_needed
from aestan.efficacy.design.splits import CaseSplits
from aestan.efficacy.design.thresholds import Spending, allowed_error, calibrate, spend
from aestan.efficacy.exact.arms import ArmCounts, allocation
from aestan.efficacy.exact.likelihood import RatioLikelihood
from aestan.efficacy.exact.posterior import EfficacyPosterior
from aestan.efficacy.exact.prior import EfficacyPrior
from aestan.engine import Diagnostics, make_idata, provenance
from aestan.errors import InputError, require_type
from aestan.progress import progress


@dataclass(frozen=True)
class SequentialDesign(Model):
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
    spending : {"obrien-fleming", "pocock"}, optional
        Give each look its own threshold, so that `alpha` is spent by that function of Lan and DeMets.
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
    spending: Spending | None = None
    futility: float | None = None
    futility_looks: Sequence[int] | None = None

    def __post_init__(self) -> None:
        require_type("prior", self.prior, EfficacyPrior)
        if self.spending is not None:
            validate.one_of("spending", self.spending, get_args(Spending))
        if self.spending and self.thresholds is not None:
            raise InputError("A spending function sets the thresholds. Give one or the other.")
        looks = checked_looks(self.looks)
        alpha = DEFAULT_ALPHA if self.alpha is None and self.thresholds is None else self.alpha
        cleaned = {
            "looks": looks,
            "thresholds": checked_thresholds(self.thresholds, len(looks), alpha is not None),
            "ratio": allocation("the allocation ratio", self.ratio),
            "null_ve": checks.efficacy("the null efficacy", self.null_ve),
            "alpha": None if alpha is None else validate.probability("alpha", alpha),
            "futility_looks": checked_futility_looks(self.futility, self.futility_looks, looks),
            "futility": None if self.futility is None else validate.probability("futility", self.futility),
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
            + (f"  spending: {self.spending}, of alpha {self.alpha:g}\n" if self.spending else "")
            + f"  futility: {rule}"
        )

    @property
    def splits(self) -> CaseSplits:
        """The model behind every probability of this design."""
        return CaseSplits(self.prior, self.ratio, self.null_ve)

    @cached_property
    def look_thresholds(self) -> Floats:
        """Each look's threshold, whether given or found from `alpha`."""
        given = np.array(self.thresholds or (), dtype=float)
        return self._solved(self, given) if self.alpha else given

    def _solved(self, design: SequentialDesign, fixed: Floats) -> Floats:
        """Return thresholds for the looks of `design` that hold this design's alpha, starting with `fixed`."""
        looks, alpha = np.array(design.looks), self.alpha or DEFAULT_ALPHA
        if self.spending:
            found = spend(design.splits, looks, allowed_error(self.spending, alpha, looks, self.looks[-1]))
        else:
            found = calibrate(design.splits, looks, fixed, alpha)
        if found is None:
            cause = "the interim thresholds spend more" if len(fixed) else "the prior is too strong"
            raise InputError(f"No threshold holds the type I error within {alpha:g}: {cause}.")
        return found

    @cached_property
    def limits(self) -> StoppingCounts:
        """The boundaries as arrays; `boundaries` gives them as a table."""
        looks = np.array(self.looks)
        success = success_limits(self.splits, looks, self.look_thresholds)
        cutoffs = np.where(np.isin(looks, self.futility_looks or ()), self.futility or 0.0, 0.0)
        return StoppingCounts(looks, success, futility_limits(self.splits, looks, success, cutoffs))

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

    def moved(self, looks: dict[int, int]) -> SequentialDesign:
        """Return this design with each planned look in `looks` moved to its new total.

        Other looks are dropped. The thresholds stay as they were given.
        """
        kept = [self.looks.index(planned) for planned in looks]
        given = validate.several(self.thresholds or ())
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

        A design with `alpha` holds it at the count reached: thresholds still to be used are found again
        if the planned ones would exceed it, and always with `spending`.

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
        counts = ArmCounts.checked(cases, None, (self.ratio, 1) if person_time is None else person_time)
        vaccine, total = counts.cases[0], sum(counts.cases)
        look = planned_look(self.looks, total, look)
        run, _ = self._as_run(look, total, counts.ratio)
        index = None if look is None else run.looks.index(total)
        split, final = np.array([[vaccine], [total]]), (run.looks[-1], int(run.limits.success_max[-1]))
        posterior = EfficacyPosterior(self.prior, RatioLikelihood(counts, "conditional"))
        return Interim(
            *counts.cases,
            ratio=counts.ratio,
            look=look,
            decision="continue" if index is None else decision_at(run.limits, index, vaccine),
            posterior_probability=float(run.splits.posterior(*split)[0]),
            threshold=None if index is None else float(run.look_thresholds[index]),
            predictive_probability=float(run.splits.predictive(split[0], split[1], *final)[0]),
            type_one_error=run.type_one_error,
            posterior_weights=tuple(posterior.component_weights().tolist()),
        )

    def _as_run(self, look: int | None, total: int, ratio: float) -> tuple[SequentialDesign, bool]:
        """Return the design with a look at the count reached, and whether alpha needed new thresholds."""
        run = replace(self, thresholds=list(self.look_thresholds), alpha=None, spending=None, ratio=ratio)
        past = {n: n for n in self.looks if n < min(look or 0, total)}
        if look is not None:
            run = run.moved(past | {look: total} | {n: n for n in self.looks if n > look})
        moved = (run.looks, ratio) != (self.looks, self.ratio)
        if (self.spending and moved) or (self.alpha and run.type_one_error > self.alpha):
            fixed = run.look_thresholds[: -1 if self.thresholds else len(past)]
            return replace(run, thresholds=list(self._solved(run, fixed))), True
        return run, False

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
        power = validate.probability("power", power)
        ve = checks.efficacy("the true efficacy", ve, closed=True)
        if ve <= self.null_ve:
            raise InputError(f"The true efficacy ({ve:g}) must exceed the null ({self.null_ve:g}).")

        @cache
        def enough(cases: int) -> bool:
            try:
                return self.moved(scaled_looks(self.looks, cases)).power(ve) >= power
            except InputError:  # No threshold holds alpha at this size.
                return False

        with progress("Finding the number of cases"):
            cases = fewest_cases(enough, self.ratio * (1 - self.null_ve))
        if cases is None:
            raise InputError(
                f"No design of this shape with up to {MAX_CASES} cases has power {power:g} at VE {ve:g}."
            )
        sized = self.moved(scaled_looks(self.looks, cases))
        subjects = subjects_needed(cases, self.ratio, ve, attack_rate, dropout)
        return TrialSize(sized, ve, cases, sized.power(ve), sized.type_one_error, *subjects)

    def fit(
        self,
        ve: float | Sequence[float] = (),
        *,
        interim: Interim | None = None,
        size: TrialSize | None = None,
        seed: int | None = None,
    ) -> DesignFit:
        """Evaluate the design, for a report or to save.

        Parameters
        ----------
        ve : float or sequence of float, optional
            True efficacies to tabulate, besides the null and each tenth above it.
        interim, size : optional
            Results of `interim` and `size`. With `size`, the fit describes the resized design, unless
            there is an `interim` too: a trial under way keeps the design that decides it.
        seed : int, optional
            Has no effect, as nothing is simulated.

        Returns
        -------
        DesignFit
        """
        tenths = [k / 10 for k in range(10) if k / 10 > self.null_ve]
        tabulated = [self.null_ve, *tenths, *validate.several(ve), *([size.ve] if size else [])]
        plan = design = size.design if size and not interim else self
        if interim:
            run, solved = self._as_run(
                interim.look, interim.cases_vaccine + interim.cases_control, interim.ratio
            )
            design = run if solved else plan
        idata, checked = make_idata({}, {}, {}, provenance()), Diagnostics("exact recursion")
        return DesignFit(
            plan, design, tuple(np.unique(true_efficacies(tabulated)).tolist()), interim, size, idata, checked
        )
