"""One model's formulas under each of several families."""

from collections.abc import Iterable, Mapping

import pandas as pd

from aestan.counts.choose.candidate import CandidateFit, ranked
from aestan.counts.choose.merging import merge_levels
from aestan.counts.choose.zeros import settle_zeros
from aestan.counts.families import FAMILIES, CountFamily, Role, Zero, find_family
from aestan.counts.formula.parser import CONSTANT, Formula
from aestan.counts.observations import Observations
from aestan.counts.solve.maximum import unbounded_coefficients
from aestan.counts.solve.problem import Specification
from aestan.errors import InputError
from aestan.progress import progress
from aestan.validate import names


def rank_families(
    specification: Specification,
    auto: bool,
    rows: Observations,
    wanted: str | Iterable[str] | None,
    criterion: str,
) -> pd.DataFrame:
    """Return the families best first.

    With ``auto``, zero's probability is what each family would get by default: the result of `settle_zeros`,
    which ``specification`` already has, under a hurdle, and a constant under inflation.
    """
    usual = [name for name, family in FAMILIES.items() if family.zero != Zero.TRUNCATED]
    families = dict.fromkeys(map(find_family, usual if wanted is None else names(wanted)))
    of_hurdles = of_others = _by_role(specification)
    if auto:
        settled = specification
        if not specification.family.hurdle:
            # The rule looks only at which counts are 0, so one hurdle answers for all.
            simplest = specification.with_formulas({"mu": specification.formulas["mu"]}, FAMILIES["ZAP"])
            settled = settle_zeros(simplest, rows)[0]
        of_hurdles = of_hurdles | {"zero": _by_role(settled)["zero"]}
        of_others = of_others | {"zero": CONSTANT}
    found = []
    with progress("Fitting families", len(families)) as advance:
        for family in families:
            try:
                by_role = of_hurdles if family.hurdle else of_others
                found.append({"family": family.name, **_tried(specification, family, by_role, rows)})
            except InputError as refusal:
                found.append({"family": family.name, "converged": False, "note": str(refusal)})
            advance(1)
    if not any("df" in row for row in found):
        raise InputError(found[0]["note"] if found else "No family is named.")
    return ranked(found, criterion)


def _by_role(specification: Specification) -> dict[Role, Formula]:
    return {each.role: specification.formulas[each.name] for each in specification.family.parameters}


def _tried(
    specification: Specification, family: CountFamily, by_role: Mapping[Role, Formula], rows: Observations
) -> dict[str, object]:
    formulas = {each.name: by_role[each.role] for each in family.parameters if each.role in by_role}
    fitted = CandidateFit.fit(merge_levels(specification.with_formulas(formulas, family), rows)[0], rows)
    at_boundary = unbounded_coefficients(fitted.problem, fitted.maximum.flat).any()
    return {**fitted.columns(), "note": "at a boundary" if at_boundary else ""}
