"""The count regression model."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from types import NoneType
from typing import Any

import pandas as pd

from aestan.core import Model
from aestan.counts.choose import ranking
from aestan.counts.choose.candidate import CRITERIA
from aestan.counts.choose.merging import merge_levels
from aestan.counts.choose.selection import select_terms
from aestan.counts.choose.zeros import settle_zeros, zeros_matter
from aestan.counts.families import PARAMETERS, CountFamily, find_family
from aestan.counts.fit import CountFit
from aestan.counts.formula.parser import CONSTANT, Formula, parse_formula
from aestan.counts.formula.values import level_text
from aestan.counts.observations import CountData, Observations, observe
from aestan.counts.solve.export import export_problem
from aestan.counts.solve.pointwise import with_log_likelihood
from aestan.counts.solve.priors import PRIORS
from aestan.counts.solve.problem import Specification
from aestan.counts.solve.solution import solve
from aestan.engine import Sampler, resolve_seed, single_threaded
from aestan.errors import InputError, require_type, suggest
from aestan.files import StrPath
from aestan.progress import announce, progress
from aestan.validate import one_of, several

AUTO = "auto"
_DEFAULT_FAMILY = "ZANBI"


@dataclass(frozen=True)
class CountModel(Model):
    """Regression for counts, with a formula for each parameter of the family.

    Parameters
    ----------
    mu : str
        The column of counts and the formula for mu, such as ``"aec ~ age + sex"``.
    sigma, nu, tau : str
        Formulas for the family's other parameters, such as ``"~ serious"``. ``"auto"`` is a constant, except that
        the probability of zero in a zero-adjusted family takes the terms of mu where the zeros follow them.
        ``"~ 1"`` is always a constant, as in gamlss.
    family : str
        A name in `aestan.counts.FAMILIES`.
    weights : str, optional
        A column of frequency weights: how many observations each row stands for.
    reference : mapping or str, optional
        Reference levels by column, or as ``"sex=F"``. Otherwise a factor's first level is its reference.
    sampler : Sampler, optional
        Settings of NUTS. By default 4 chains of 500 draws (350 with random intercepts), more if needed.
    merged : mapping, optional
        For a factor in ``pcat()``, each level's group. A fit finds the groups where they are not given.
    """

    mu: str
    sigma: str = AUTO
    nu: str = AUTO
    family: str = _DEFAULT_FAMILY
    weights: str | None = None
    reference: Mapping[str, Any] = field(default_factory=dict)
    sampler: Sampler | None = None
    merged: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    tau: str = field(default=AUTO, kw_only=True)

    def __post_init__(self) -> None:
        for name in PARAMETERS:
            text = self.mu if name == "mu" else getattr(self, name) or AUTO
            if not isinstance(text, str):
                raise InputError(f"{name} must be a formula in quotes, got {text!r}.")
            object.__setattr__(self, name, AUTO if text.strip().lower() == AUTO else text)
        object.__setattr__(self, "family", find_family(self.family or _DEFAULT_FAMILY).name)
        object.__setattr__(self, "reference", _reference_levels(self.reference or {}))
        require_type("sampler", self.sampler, Sampler, NoneType)
        response = self.response
        for name in PARAMETERS[1:]:
            formula = self._formula(name)
            if formula.response is not None and formula.response.label != response:
                raise InputError(f"The formula for {name} takes no left-hand side: write it as '~ x'.")
            if name not in self.formulas and formula.terms != CONSTANT.terms:
                has = ", ".join(f"{each.name} ({each.role})" for each in self.distribution.parameters)
                raise InputError(f"{self.family} has no {name}. Its parameters are {has}.")
        for column in self.reference:
            if column not in self.columns:
                raise InputError(
                    f"A reference level is given for {column!r}, which no formula holds."
                    f"{suggest(column, self.columns)}"
                )

    @cached_property
    def distribution(self) -> CountFamily:
        """The family, with its parameters and their links."""
        return find_family(self.family)

    @cached_property
    def formulas(self) -> dict[str, Formula]:
        """The parsed formula of each of the family's parameters; ``"auto"`` starts as a constant."""
        return {name: self._formula(name) for name in self.distribution.names}

    @property
    def specification(self) -> Specification:
        """The family and formulas, as the computations take them."""
        return Specification(self.distribution, self.formulas, self.reference, self.merged)

    @property
    def response(self) -> str:
        """The column of counts."""
        response = self.formulas["mu"].response
        if response is None:
            raise InputError(f"The formula for mu must name the counts, as in 'aec ~ age'; got {self.mu!r}.")
        return response.label

    @property
    def columns(self) -> list[str]:
        """The covariates that the formulas read."""
        return self.specification.columns

    @property
    def has_random_intercepts(self) -> bool:
        """Whether a formula holds ``random()``."""
        return any(formula.special("random") for formula in self.formulas.values())

    def default_sampler(self) -> Sampler:
        """The coordinates are whitened beforehand, so warm-up is short and the draws are nearly independent."""
        return Sampler(
            warmup=50, draws=350 if self.has_random_intercepts else 500, adapt_delta=0.8, retries=3
        )

    def __str__(self) -> str:
        equations = self.specification.equations()
        if self.distribution.hurdle and self._zeros_are_auto:
            equations[-1] += ", or the terms of mu where the zeros follow them (auto)"
        model = "\n  ".join([f"{self.response} ~ {self.family} ({self.distribution.title})", *equations])
        return "\n  ".join([f"{model}\nPriors, under NUTS only:", *PRIORS])

    def fit(
        self, data: CountData | Observations, method: str | None = None, seed: int | None = None
    ) -> CountFit:
        """Fit the model to the complete rows of a table.

        Parameters
        ----------
        data : pandas.DataFrame, path or Reports
            A table with the formulas' columns. Reports, in the tidy or the wide layout too, become a row a
            report with its number of events in ``aec``.
        method : {"ml", "nuts"}, optional
            By default maximum likelihood, or NUTS if there are random intercepts.
        seed : int, optional
            For NUTS, and for the randomised residuals. By default a new one is recorded.
        """
        return self.analyse(data, method=method, seed=seed)

    def select(
        self,
        data: CountData | Observations,
        direction: str = "forward",
        criterion: str = "bic",
        parameters: str | Iterable[str] | None = None,
        keep: str | Iterable[str] = (),
        seed: int | None = None,
    ) -> CountFit:
        """Choose among this model's terms, a step at a time, and return the chosen model's fit.

        Every candidate is fitted by maximum likelihood to the rows that are complete for all terms. The
        steps are in ``fit.comparisons["selection"]``.

        Parameters
        ----------
        direction : {"forward", "backward", "both"}
            Add terms to constants, drop them from this model, or start from constants and do either.
        criterion : {"bic", "aic"}
        parameters : iterable of str, optional
            The parameters to choose for, in turn until none changes; by default all. Others keep their formulas.
        keep : iterable of str
            Terms that stay in, as intercepts and offsets always do.
        """
        return self.analyse(
            data, select=str(direction), criterion=criterion, parameters=parameters, keep=keep, seed=seed
        )

    def analyse(
        self,
        data: CountData | Observations,
        *,
        select: str | None = None,
        keep: str | Iterable[str] = (),
        parameters: str | Iterable[str] | None = None,
        rank_families: bool = False,
        criterion: str | None = None,
        method: str | None = None,
        seed: int | None = None,
    ) -> CountFit:
        """Do what ``aestan counts`` does: choose terms, rank the families, and fit.

        ``select`` is the direction of `select`, and the other arguments are as there and in `fit`. The criterion is
        by default BIC for terms and AIC for families, whose ranking is in ``fit.comparisons["families"]``.
        """
        sampler, seed = self.sampler_for(method), resolve_seed(seed)
        if select is None and (keep or parameters):
            raise InputError("keep and parameters need select (--keep needs --select).")
        if select is None and not rank_families and criterion:
            raise InputError("criterion needs select or rank_families (--select or --rank-families).")
        if select is not None or rank_families:
            criterion = self._comparable(criterion)
        rows, comparisons = self.observe(data), {}
        with single_threaded():
            chosen, notes = self._settled(rows)
            # The hurdle's formula is open if the data, and not the user, leave a covariate out of it.
            hurdle, is_open = self.distribution.hurdle, self._zeros_are_auto
            if select is not None:
                chosen, steps = select_terms(
                    chosen, rows, select.lower(), criterion or "bic", parameters, keep
                )
                comparisons["selection"] = steps
                is_open |= bool((steps["parameter"] == hurdle).any())
            if rank_families:
                comparisons["families"] = ranking.rank_families(
                    chosen, self._zeros_are_auto, rows, None, criterion or "aic"
                )
            chosen, merging = merge_levels(chosen, rows)
            problem = chosen.problem(rows)
            idata, diagnostics = solve(problem, sampler, seed)
        return CountFit(
            self._with(chosen, keep_auto=not notes),
            problem,
            with_log_likelihood(idata, problem),
            diagnostics,
            comparisons | merging,
            notes,
            ("mu", hurdle) if hurdle and is_open and zeros_matter(rows) else ("mu",),
        )

    def rank_families(
        self,
        data: CountData | Observations,
        families: str | Iterable[str] | None = None,
        criterion: str = "aic",
    ) -> pd.DataFrame:
        """Fit these formulas under each family, to the same rows, and return the families best first.

        A formula follows its role: that of ZANBI's nu, the probability of zero, serves ZAP's sigma. Rows set aside
        are counted on standard error.

        Parameters
        ----------
        families : iterable of str, optional
            By default all but the zero-truncated forms.
        criterion : {"aic", "bic"}
        """
        criterion, rows = self._comparable(criterion) or "aic", self.observe(data)
        with single_threaded():
            settled, notes = self._settled(rows)
            for note in (*rows.notes, *notes):
                announce(note)
            return ranking.rank_families(settled, self._zeros_are_auto, rows, families, criterion)

    def export_stan(
        self, data: CountData, folder: StrPath, method: str | None = None, *, plain: bool = False
    ) -> Path:
        """Write the Stan program, its data and ``run.sh``, and return the path of ``run.sh``.

        ``coefficients.csv`` names the output's columns. Under maximum likelihood a smooth's penalty is fixed at its
        estimate. The data hold a first fit's whitening, so this needs CmdStan. With ``plain``, ZANBI and ZAPIG are
        instead written as in the paper, on a row for each row of the table.
        """
        sampler, rows = self.sampler_for(method), self.observe(data)
        with single_threaded():
            chosen = merge_levels(self._settled(rows)[0], rows)[0]
            return export_problem(chosen.problem(rows), folder, sampler, plain)

    def observe(self, data: CountData | Observations) -> Observations:
        """Return the rows that are complete for this model. Fit smaller models to them to compare fairly."""
        for name, formula in self.formulas.items():
            if formula.unclear:
                raise InputError(f"In the formula {getattr(self, name)!r}: {formula.unclear}.")
        if not isinstance(data, Observations):
            with progress("Reading the counts"):
                return observe(data, self.response, self.columns, self.weights)
        if absent := [name for name in self.columns if name not in data.frame]:
            raise InputError(f"These rows were read for a model without {absent[0]!r}.")
        if (data.response, data.weights) != (self.response, self.weights):
            raise InputError("These rows were read for a model of other counts or weights.")
        return data

    def sampler_for(self, method: str | None) -> Sampler | None:
        """Return the settings of NUTS under this ``method``, or None for maximum likelihood."""
        if method is not None and str(method).lower() not in ("ml", "nuts"):
            raise InputError(f"method must be 'ml' or 'nuts', got {method!r}.")
        nuts = self.has_random_intercepts if method is None else method.lower() == "nuts"
        if self.has_random_intercepts and not nuts:
            raise InputError("Random intercepts are fitted by NUTS only: use the method 'nuts'.")
        return (self.sampler or self.default_sampler()) if nuts else None

    @property
    def _zeros_are_auto(self) -> bool:
        """Whether no formula is given for zero's own probability."""
        return all(
            getattr(self, each.name) == AUTO for each in self.distribution.parameters if each.role == "zero"
        )

    def _formula(self, name: str) -> Formula:
        return CONSTANT if getattr(self, name) == AUTO else parse_formula(getattr(self, name))

    def _settled(self, rows: Observations) -> tuple[Specification, tuple[str, ...]]:
        return settle_zeros(self.specification, rows) if self._zeros_are_auto else (self.specification, ())

    def _with(self, chosen: Specification, keep_auto: bool) -> CountModel:
        """Return the model with the formulas that the data changed written out."""
        changes: dict[str, Any] = {
            name: str(formula)
            for name, formula in chosen.formulas.items()
            if formula != self.formulas[name] or (name == chosen.family.hurdle and not keep_auto)
        }
        return replace(self, reference=chosen.reference, merged=chosen.merged, **changes)

    def _comparable(self, criterion: str | None) -> str | None:
        """Return the criterion, checked, if this model can be compared with others."""
        if self.has_random_intercepts:
            raise InputError(
                "Selection and ranking use maximum likelihood, which cannot fit random intercepts. Leave them "
                "out, or fit by NUTS and compare by LOO."
            )
        return None if criterion is None else one_of("criterion", str(criterion).lower(), CRITERIA)


def _reference_levels(given: Any) -> dict[str, str]:
    """Return levels by column, from a mapping, its pairs, or texts such as ``sex=F``."""
    levels = {}
    for item in given.items() if hasattr(given, "items") else several(given):
        match [part.strip() for part in item.split("=", 1)] if isinstance(item, str) else item:
            case (column, level) if level != "":
                levels[column] = level_text(level)
            case _:
                raise InputError(f"reference takes COLUMN=LEVEL, such as sex=F; got {item!r}.")
    return levels
