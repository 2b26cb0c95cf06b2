"""Coefficients and their uncertainty, alike for both methods."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy.special import expit, ndtri

from aestan.arrays import Bools, Floats
from aestan.counts.families import TINY, CountFamily
from aestan.counts.formula.matrices import Design
from aestan.counts.solve.criteria import Criteria
from aestan.counts.solve.maximum import MOVED, unbounded_coefficients
from aestan.counts.solve.problem import Problem
from aestan.counts.solve.queries import Query, ask, in_parts
from aestan.errors import InputError

if TYPE_CHECKING:
    import xarray as xr

_MOST_DRAWS = 1000
# An expected count within this share of its floor is at it.
_AT_FLOOR = 1e-5


@dataclass(frozen=True)
class Interval:
    """Estimates and limits. Where ``unbounded``, the likelihood has no maximum and the limits are missing."""

    estimate: Floats
    lower: Floats
    upper: Floats
    unbounded: Bools

    @classmethod
    def of_draws(cls, draws: Floats, level: float) -> Self:
        """Summarise draws along the last axis by their median and central interval."""
        with np.errstate(invalid="ignore"):
            middle, lower, upper = np.quantile(
                draws, [0.5, *tail_areas(level)], axis=-1, method="averaged_inverted_cdf"
            )
        return cls(middle, lower, upper, np.zeros(middle.shape, bool))

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def transformed(self, function: Any) -> Interval:
        with np.errstate(over="ignore"):
            return Interval(
                function(self.estimate), function(self.lower), function(self.upper), self.unbounded
            )

    def pinned(self, where: Bools) -> Self:
        """Mark more estimates as unbounded, and take their limits away."""
        lower, upper = np.where(where, np.nan, [self.lower, self.upper])
        return replace(self, lower=lower, upper=upper, unbounded=self.unbounded | where)

    def columns(self, name: str) -> dict[str, Any]:
        return {name: self.estimate, "lower": self.lower, "upper": self.upper, "at_boundary": self.unbounded}


def tail_areas(level: float) -> tuple[float, float]:
    if not (isinstance(level, Real) and 0 < level < 1):
        raise InputError(f"level must be between 0 and 1, such as 0.95; got {level!r}.")
    return (1 - level) / 2, (1 + level) / 2


@dataclass(frozen=True)
class Estimates:
    """The maximum with its curvature (see `Maximum`), or posterior draws with their mean.

    Attributes
    ----------
    draws : array of shape (draw, coefficient), or None
    effective : array
        Each coefficient's degrees of freedom.
    unbounded : array of bool
        The coefficients that the likelihood does not bound.
    """

    centre: Floats
    root: Floats
    flat: Floats
    draws: Floats | None
    effective: Floats
    unbounded: Bools

    @classmethod
    def read(cls, idata: xr.DataTree, problem: Problem) -> Self:
        nothing = np.zeros((len(problem.labels), 0))
        if "posterior" not in idata.children:
            found = {str(name): values.to_numpy() for name, values in idata["maximum"].data_vars.items()}
            flat = found.get("flat", nothing)
            unbounded = unbounded_coefficients(problem, flat)
            return cls(
                found["coefficients"], found.get("root", nothing), flat, None, found["effective"], unbounded
            )
        posterior = {
            name: values.to_numpy().reshape(-1, values.shape[-1])
            for name, values in idata["posterior"].data_vars.items()
        }
        draws, effective = np.empty((len(posterior["beta"]), len(nothing))), np.ones(len(nothing))
        draws[:, problem.fixed] = posterior["beta"]
        if problem.penalised:
            draws[:, np.concatenate(list(problem.penalised.values()))] = posterior["effects"]
        for number, group in enumerate(problem.penalised.values()):
            # One less the share of its prior variance that an effect keeps.
            effective[group] = 1 - (draws[:, group] / posterior["scale"][:, [number]]).var(axis=0)
        unbounded = np.zeros(len(nothing), bool)
        unbounded[problem.fixed] = idata["likelihood"]["unbounded"].to_numpy()
        return cls(draws.mean(axis=0), nothing, nothing, draws, effective, unbounded)

    def criteria(self, idata: xr.DataTree, problem: Problem) -> Criteria:
        """Return those of the maximum or, where none was found, of the posterior mean."""
        found, df = idata["maximum" if self.draws is None else "likelihood"], float(self.effective.sum())
        if "log_likelihood" in found:
            return problem.criteria(
                found["log_likelihood"].item(), found["df"].item() if "df" in found else df
            )
        log_p = ask(Query.LOG_PMF, problem.family, problem.design, self.centre, problem.cells)[0]
        return problem.criteria(float(problem.cells.weight @ log_p), df)

    def some_draws(self, most: int = _MOST_DRAWS) -> Floats:
        """Return draws spread evenly over the chains, or else the maximum as the only row."""
        if self.draws is None:
            return self.centre[None]
        return self.draws[np.linspace(0, len(self.draws) - 1, min(most, len(self.draws))).astype(int)]

    def wald(self, estimate: Floats, along_root: Floats, along_flat: Floats, level: float) -> Interval:
        """Return normal limits for quantities whose changes along ``root`` and ``flat`` are given."""
        unbounded = np.abs(along_flat).max(axis=1, initial=0) > MOVED
        margin = np.where(unbounded, np.nan, ndtri(tail_areas(level)[1]) * np.linalg.norm(along_root, axis=1))
        return Interval(estimate, estimate - margin, estimate + margin, unbounded)

    def predictor(self, design: Design, p: int, level: float) -> Interval:
        """Return one linear predictor at each pattern."""
        if self.draws is None:
            estimate = design.offsets[p] + design.change(p, self.centre)
            return self.wald(estimate, design.change(p, self.root), design.change(p, self.flat), level)
        parts = map(design.part, in_parts(len(design), len(self.draws)))
        return Interval.joined(
            [
                Interval.of_draws(part.offsets[p][:, None] + part.change(p, self.draws.T), level)
                for part in parts
            ]
        )

    def floor(self, family: CountFamily, design: Design) -> Floats:
        """Return each pattern's least expected count: the least count, or the chance of passing a hurdle."""
        if family.hurdle:
            return expit(-design.predictors(self.centre)[-1])
        return np.full(len(design), float(family.least))

    def expected(self, problem: Problem, design: Design, level: float) -> Interval:
        """Return the expected count at each pattern."""
        if self.draws is not None:
            draws = self.some_draws()
            parts = map(design.part, in_parts(len(design), len(draws)))
            return Interval.joined(
                [
                    Interval.of_draws(ask(Query.EXPECTED, problem.family, part, draws).T, level)
                    for part in parts
                ]
            )
        mean, *slopes = ask(Query.EXPECTED_AND_SLOPES, problem.family, design, self.centre)[0].T
        # Limits are taken on the log of the excess over the least count, so they never fall below it.
        least = problem.family.least
        excess = np.maximum(mean - least, TINY)
        with np.errstate(invalid="ignore", over="ignore"):
            slopes = [
                np.where(at_floor(mean, least), p == 0, x * mean / excess) for p, x in enumerate(slopes)
            ]
        along_root, along_flat = (
            np.sum([slope[:, None] * design.change(p, moves) for p, slope in enumerate(slopes)], axis=0)
            for moves in (self.root, self.flat)
        )
        found = self.wald(np.log(excess), along_root, along_flat, level)
        if problem.family.hurdle and self.flat.size:
            found = found.pinned(at_floor(mean, self.floor(problem.family, design)))
        return found.transformed(lambda log: least + np.exp(log))


def at_floor(expected: Floats, floor: Floats | float) -> Bools:
    """Mark expected counts that have lost their slope in mu, since every count above 0 is expected to be 1."""
    return expected < floor * (1 + _AT_FLOOR)
