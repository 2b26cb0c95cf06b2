"""The count regression model."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from types import NoneType
from typing import Any, Self

import pandas as pd

from aestan.counts import merging, selection
from aestan.counts.families import Family, find_family
from aestan.counts.fit import CountFit
from aestan.counts.formula import Formula, parse_formula, special_of
from aestan.counts.hurdle import settle_zeros
from aestan.counts.maximum import maximise, optimising_data
from aestan.counts.observations import CountData, Observations, observe
from aestan.counts.posterior import Whitened, default_sampler, sample_posterior
from aestan.counts.priors import PRIORS
from aestan.counts.problem import Problem
from aestan.counts.program import PROGRAM
from aestan.counts.search import optimiser_options
from aestan.counts.values import level_text
from aestan.engine import Sampler, export, resolve_seed, single_threaded
from aestan.errors import InputError, require_type, suggest
from aestan.files import StrPath, write_csv

_CONSTANT = "~ 1"


@dataclass(frozen=True)
class CountModel:
    """Regression for counts, with a formula for each parameter of the family.

    Parameters
    ----------
    mu : str
        The column of counts and the formula for mu, such as ``"aec ~ age + sex"``.
    sigma, nu : str
        Formulas for the family's other parameters, such as ``"~ serious"``. By default, constants.
    family : str
        A name in `aestan.counts.FAMILIES`. By default ZANBI; and if ``nu`` is not given either, a fit gives it
        the terms of mu where the share of zeros varies with them.
    weights : str, optional
        A column of frequency weights: how many observations each row stands for.
    reference : mapping, optional
        Reference levels by column. Otherwise a factor's first level is its reference.
    sampler : Sampler, optional
        Settings of NUTS. By default 4 chains of 500 draws (350 with random intercepts), more if needed.
    merged : mapping, optional
        For a factor in ``pcat()``, each level's group. A fit finds the groups where they are not given.
    """

    mu: str
    sigma: str = _CONSTANT
    nu: str = ""
    family: str = ""
    weights: str | None = None
    reference: Mapping[str, Any] = field(default_factory=dict)
    sampler: Sampler | None = None
    merged: Mapping[str, Mapping[str, str]] = field(default_factory=dict, repr=False)
    may_extend_nu: bool = field(default=False, repr=False, compare=False, kw_only=True)

    def __post_init__(self) -> None:
        if not (self.family or self.nu):
            object.__setattr__(self, "may_extend_nu", True)
        object.__setattr__(self, "family", self.family or "ZANBI")
        for name in ("sigma", "nu"):
            object.__setattr__(self, name, getattr(self, name) or _CONSTANT)
        for name in ("mu", "sigma", "nu"):
            if not isinstance(text := getattr(self, name), str):
                raise InputError(f"{name} must be a formula in quotes, got {text!r}.")
        require_type("sampler", self.sampler, Sampler, NoneType)
        object.__setattr__(self, "family", self.distribution.name)
        reference = {column: level_text(level) for column, level in dict(self.reference or {}).items()}
        object.__setattr__(self, "reference", reference)
        response = self.response
        for name in ("sigma", "nu"):
            formula = parse_formula(getattr(self, name))
            if formula.response is not None and formula.response.label != response:
                raise InputError(f"The formula for {name} takes no left-hand side: write it as '~ x'.")
            if name not in self.formulas and formula.terms != ((),):
                has = ", ".join(f"{each.name} ({each.role})" for each in self.distribution.parameters)
                raise InputError(f"{self.family} has no {name}. Its parameters are {has}.")
        for column in self.reference:
            if column not in self.columns:
                raise InputError(
                    f"A reference level is given for {column!r}, which no formula holds."
                    f"{suggest(column, self.columns)}"
                )

    @cached_property
    def distribution(self) -> Family:
        """The family, with its parameters and their links."""
        return find_family(self.family)

    @cached_property
    def formulas(self) -> dict[str, Formula]:
        """The parsed formula of each of the family's parameters."""
        return {name: parse_formula(getattr(self, name)) for name in self.distribution.names}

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
        return list(dict.fromkeys(name for formula in self.formulas.values() for name in formula.columns))

    @property
    def has_random_intercepts(self) -> bool:
        """Whether a formula holds ``random()``."""
        return any(formula.special("random") for formula in self.formulas.values())

    @property
    def nuts(self) -> Sampler:
        """The sampler's settings for a first try."""
        return Whitened(**asdict(self.sampler or default_sampler(self.has_random_intercepts)))

    def equations(self) -> list[str]:
        """Return a line for each parameter, such as ``log(mu) ~ age``."""
        return [
            f"{each.link.name}({each.name}) {replace(self.formulas[each.name], response=None)}"
            for each in self.distribution.parameters
        ]

    def __str__(self) -> str:
        heading = f"{self.response} ~ {self.family} ({self.distribution.title})"
        model = "\n  ".join([heading, *self.equations()])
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
        nuts, seed = self.uses_nuts(method), resolve_seed(seed)
        with single_threaded():
            model, observations = settle_zeros(self, self.observe(data))
            model, comparisons = merging.merge_levels(model, observations)
            problem = model.problem(observations)
            if nuts:
                return CountFit(model, problem, *sample_posterior(model, problem, seed), comparisons)
            maximum, diagnostics = maximise(problem)
        return CountFit(model, problem, maximum.to_idata(problem.labels, seed), diagnostics, comparisons)

    def select(
        self,
        data: CountData | Observations,
        direction: str = "forward",
        criterion: str = "bic",
        parameters: Iterable[str] | None = None,
        keep: Iterable[str] = (),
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
            The parameters to choose for, in order; by default all. Others keep their formulas.
        keep : iterable of str
            Terms that stay in, as intercepts and offsets always do.
        """
        model, rows = settle_zeros(self, self.observe(data))
        return selection.select(model, rows, direction, criterion, parameters, keep, seed)

    def rank_families(
        self, data: CountData | Observations, families: Iterable[str] | None = None, criterion: str = "aic"
    ) -> pd.DataFrame:
        """Fit these formulas under each family, to the same rows, and return the families best first.

        A formula follows its role: that of ZANBI's nu, the probability of zero, serves ZAP's sigma.

        Parameters
        ----------
        families : iterable of str, optional
            By default all but the zero-truncated forms.
        criterion : {"aic", "bic"}
        """
        return selection.rank_families(*settle_zeros(self, self.observe(data)), families, criterion)

    def export_stan(self, data: CountData, folder: StrPath, method: str | None = None) -> Path:
        """Write the Stan program, its data and ``run.sh``, and return the path of ``run.sh``.

        ``coefficients.csv`` names the output's ``coefficients``. Under maximum likelihood a smooth's penalty
        is fixed at its estimate. The data hold a first fit's whitening, so this needs CmdStan.
        """
        from aestan.counts.pilot import sampling_data, stan_order

        with single_threaded():
            model, observations = settle_zeros(self, self.observe(data))
            problem = merging.merge_levels(model, observations)[0].problem(observations)
            labels = pd.DataFrame(problem.labels)
            if self.uses_nuts(method):
                script = export(PROGRAM, sampling_data(problem), folder, self.nuts.arguments())
                labels = labels.iloc[stan_order(problem)]
            else:
                options = ["optimize", *optimiser_options(rough=True)]
                script = export(PROGRAM, optimising_data(problem), folder, options)
        labels.insert(0, "column", [f"coefficients.{number + 1}" for number in range(len(labels))])
        write_csv(labels, script.with_name("coefficients.csv"))
        return script

    def observe(self, data: CountData | Observations) -> Observations:
        """Return the rows that are complete for this model. Fit smaller models to them to compare fairly."""
        for name, formula in self.formulas.items():
            if formula.unclear:
                raise InputError(f"In the formula {getattr(self, name)!r}: {formula.unclear}.")
        if not isinstance(data, Observations):
            return observe(data, self.response, self.columns, self.weights)
        if absent := [name for name in self.columns if name not in data.frame]:
            raise InputError(f"These rows were read for a model without {absent[0]!r}.")
        if (data.response, data.weights) != (self.response, self.weights):
            raise InputError("These rows were read for a model of other counts or weights.")
        return data

    def problem(self, observations: Observations, memory: dict[str, Any] | None = None) -> Problem:
        """Return the design of some rows. ``memory`` holds a saved fit's levels, centres and knots."""
        return Problem.build(
            self.distribution, self.formulas, observations, self.reference, self.merged, memory or {}
        )

    def with_formulas(self, formulas: Mapping[str, Formula], family: str | None = None) -> Self:
        """Return the model with these formulas and constants for the rest, perhaps under another family."""
        texts = {"sigma": _CONSTANT, "nu": _CONSTANT} | {name: str(each) for name, each in formulas.items()}
        used = {name for formula in formulas.values() for name in formula.columns}
        reference = {name: level for name, level in self.reference.items() if name in used}
        changes: dict[str, Any] = {"family": family or self.family, "reference": reference, **texts}
        return replace(self, may_extend_nu=False, **changes)

    def without(self, function: str) -> Self:
        """Return the model without its ``random``, ``pb``, ``pcat`` or ``offset`` terms."""
        return self.with_formulas(
            {
                name: formula.with_terms(term for term in formula.terms if special_of(term) != function)
                for name, formula in self.formulas.items()
            }
        )

    def settings(self) -> dict[str, Any]:
        """Return the model as plain data, for `from_settings`."""
        return {name: value for name, value in asdict(self).items() if name != "may_extend_nu"}

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> Self:
        """Rebuild a model from `settings`."""
        return cls(**{**settings, "sampler": settings["sampler"] and Sampler(**settings["sampler"])})

    def uses_nuts(self, method: str | None) -> bool:
        """Whether `fit` samples under this ``method``, which is checked."""
        if method is not None and str(method).lower() not in ("ml", "nuts"):
            raise InputError(f"method must be 'ml' or 'nuts', got {method!r}.")
        nuts = self.has_random_intercepts if method is None else method.lower() == "nuts"
        if self.has_random_intercepts and not nuts:
            raise InputError("Random intercepts are fitted by NUTS only: use the method 'nuts'.")
        return nuts
