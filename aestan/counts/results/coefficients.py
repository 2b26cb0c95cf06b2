"""Tables of coefficients and terms, with what is not an ordinary estimate named."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc, ndtr, ndtri

from aestan.counts.families import Parameter
from aestan.counts.formula.encoding import Label
from aestan.counts.solve.criteria import Criteria
from aestan.counts.solve.estimates import Estimates, tail_areas
from aestan.counts.solve.problem import Problem
from aestan.engine import effective_size, rhat
from aestan.wording import listed

if TYPE_CHECKING:
    import xarray as xr

_NUMBERS = ["estimate", "se", "lower", "upper"]
# An unbounded constant this far out on its link scale has run off to that side.
_FAR_OUT = 7
_EXPLANATIONS = {
    "boundary": "is at the boundary of its range, for all rows or some",
    "separation": "is separated: some rows' counts are all at an extreme, such as all 0 or all 1",
}


def summary(problem: Problem, estimates: Estimates, idata: xr.DataTree, level: float) -> pd.DataFrame:
    sampled = estimates.draws is not None
    labels = [problem.labels[position] for position in problem.fixed]
    numbers = (
        _posterior(idata["posterior"]["beta"].to_numpy(), level)
        if sampled
        else _wald(problem, estimates, level)
    )
    table = _named(labels).join(numbers).assign(note=[_note(problem, estimates, label) for label in labels])
    others = [table]
    if sampled and problem.penalised:
        scales = [label._replace(name=f"sd({label.term})") for label in problem.penalised]
        others.append(_named(scales).join(_posterior(idata["posterior"]["scale"].to_numpy(), level)))
    for parameter in problem.family.names:
        left_out = problem.encoder.collinear(parameter)
        notes = [
            f"collinear with {listed(kept)}" if kept else "collinear: always 0" for kept in left_out.values()
        ]
        others.append(pd.DataFrame({"parameter": parameter, "term": list(left_out), "note": notes}))
    at_zero = [-np.inf if label.name == "Intercept" else np.nan for label in problem.unfitted]
    others.append(_named(problem.unfitted).assign(estimate=at_zero, note="boundary: no zeros in the data"))
    table = pd.concat([part for part in others if len(part)], ignore_index=True).fillna({"note": ""})
    order = table["parameter"].map(problem.specification.family.names.index)
    return table.iloc[np.argsort(order, kind="stable")].reset_index(drop=True)


def _named(labels: list[Label]) -> pd.DataFrame:
    return pd.DataFrame({"parameter": [x.parameter for x in labels], "term": [x.name for x in labels]})


def _wald(problem: Problem, estimates: Estimates, level: float) -> pd.DataFrame:
    estimate = np.where(estimates.unbounded, np.nan, estimates.centre)
    se = np.where(estimates.unbounded, np.nan, np.linalg.norm(estimates.root, axis=1))
    for block in problem.design.blocks:
        # A lone constant at its boundary has a side; among several coefficients the signs can be arbitrary.
        lone = block.stop - block.start == 1 and problem.labels[block.start].name == "Intercept"
        if lone and estimates.unbounded[block.start] and abs(estimates.centre[block.start]) > _FAR_OUT:
            estimate[block] = np.copysign(np.inf, estimates.centre[block])
    margin = ndtri(tail_areas(level)[1]) * se
    numbers = dict(zip(_NUMBERS, (estimate, se, estimate - margin, estimate + margin), strict=True))
    table = pd.DataFrame(numbers | {"z": estimate / se, "p_value": 2 * ndtr(-np.abs(estimate / se))})
    return table.iloc[problem.fixed].reset_index(drop=True)


def _posterior(draws: Any, level: float) -> pd.DataFrame:
    limits = np.quantile(draws, tail_areas(level), axis=(0, 1))
    numbers = dict(
        zip(_NUMBERS, (draws.mean(axis=(0, 1)), draws.std(axis=(0, 1), ddof=1), *limits), strict=True)
    )
    return pd.DataFrame(numbers | {"ess": effective_size(draws), "rhat": rhat(draws)})


def _unbounded(problem: Problem, estimates: Estimates) -> list[Label]:
    return [problem.labels[i] for i in problem.fixed if estimates.unbounded[i]]


def _cause(problem: Problem, estimates: Estimates, parameter: Parameter) -> str:
    """Mu running off with a shape parameter is a limit of the family; alone, it is separation."""
    family, unbounded = problem.family, _unbounded(problem, estimates)
    own = [label for label in unbounded if label.parameter == parameter.name]
    names = [label.name for label in problem.labels if label.parameter == parameter.name]
    shapes = {each.name for each in family.parameters if each.role in ("dispersion", "shape")}
    with_shape = (
        parameter.role == "location"
        and own[0].name == "Intercept"
        and any(label.parameter in shapes and label.name == "Intercept" for label in unbounded)
    )
    return "boundary" if parameter.name in shapes or names == ["Intercept"] or with_shape else "separation"


def _note(problem: Problem, estimates: Estimates, label: Label) -> str:
    notes = []
    if label in _unbounded(problem, estimates):
        parameter = problem.family.parameters[problem.family.names.index(label.parameter)]
        limit = "only the prior bounds it" if estimates.draws is not None else "no finite estimate"
        notes.append(f"{_cause(problem, estimates, parameter)}: {limit}")
    collinear = problem.encoder.collinear(label.parameter)
    if sharers := [name for name, kept in collinear.items() if label.name in kept]:
        notes.append(f"includes the effect of collinear {listed(sharers)}")
    if label._replace(name="", kind="smooth") in problem.penalised:
        notes.append("slope of the smooth's straight-line part")
    return "; ".join(notes)


def notes(problem: Problem, estimates: Estimates, criteria: Criteria) -> list[str]:
    """Return a sentence on each thing that keeps the estimates from being ordinary ones."""
    sentences = []
    if problem.family != problem.specification.family:
        zero = problem.specification.family.names[-1]
        sentences.append(
            f"The counts have no zeros, so {zero} sits at 0 and the model fitted is the "
            f"{problem.family.title} ({problem.family.name}). Degrees of freedom: {criteria.df:.4g} counting "
            f"{zero}, as gamlss does, and {criteria.df_free:.4g} without it."
        )
    for parameter in problem.family.parameters:
        if names := [
            label.name for label in _unbounded(problem, estimates) if label.parameter == parameter.name
        ]:
            named = f"coefficient{'s' * (len(names) > 1)} {listed(names)}"
            outcome = (
                "Only the prior bounds its"
                if estimates.draws is not None
                else "There is no finite estimate of its"
            )
            sentences.append(
                f"{parameter.name} {_EXPLANATIONS[_cause(problem, estimates, parameter)]}. {outcome} {named}."
            )
        if names := list(problem.encoder.collinear(parameter.name)):
            sentences.append(
                f"Left out of {parameter.name} as collinear with other columns: {listed(names)}."
            )
    return sentences


def term_table(problem: Problem, estimates: Estimates) -> pd.DataFrame:
    terms: dict[tuple[str, str], list[int]] = {}
    for position, label in enumerate(problem.labels):
        if label.name != "Intercept" or label.kind != "fixed":
            terms.setdefault((label.parameter, label.term), []).append(position)
    rows = []
    for (parameter, term), group in terms.items():
        statistic = np.nan
        if (
            estimates.draws is None
            and np.isin(group, problem.fixed).all()
            and not estimates.unbounded[group].any()
        ):
            statistic = np.sum(np.linalg.lstsq(estimates.root[group], estimates.centre[group])[0] ** 2)
        rows.append(
            (parameter, term, estimates.effective[group].sum(), statistic, chdtrc(len(group), statistic))
        )
    return pd.DataFrame(rows, columns=["parameter", "term", "df", "wald", "p_value"])


def random_effects(problem: Problem, estimates: Estimates, level: float) -> pd.DataFrame:
    draws = estimates.draws
    positions = [i for i, label in enumerate(problem.labels) if label.kind == "random"]
    table = pd.DataFrame([problem.labels[i][:3] for i in positions], columns=["parameter", "term", "level"])
    if draws is None or not positions:
        return table.reindex(columns=[*table.columns, "n", *_NUMBERS])
    n = sum(np.bincount(index, problem.weight, len(problem.labels)) for _, index in problem.design.random)
    own = draws[:, positions]
    numbers = own.mean(axis=0), own.std(axis=0, ddof=1), *np.quantile(own, tail_areas(level), axis=0)
    return table.assign(n=np.take(n, positions).astype(int), **dict(zip(_NUMBERS, numbers, strict=True)))
