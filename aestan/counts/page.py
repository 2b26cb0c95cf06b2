"""The report of a count regression: what is counted, what changes it by how much, and whom it covers."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from aestan.counts import plots
from aestan.counts.formula.splines import quantiles
from aestan.counts.formula.values import level_text
from aestan.counts.observations import EVENTS_PER_REPORT, Observations
from aestan.counts.results.covariates import MOST_LEVELS
from aestan.errors import InputError
from aestan.report import Page, format_number
from aestan.wording import counted, joined, listed

# Randomisations of the residuals are as many as this budget allows, within these limits.
_RESIDUALS_TO_DRAW, _LEAST_REPEATS, _MOST_REPEATS = 2_000_000, 10, 40
_MOST_EFFECTS = 8
# The columns of reports that hold 1 for yes and 0 for no.
_FLAGS = ("serious", "died")


def count_page(
    rows: Observations,
    tables: Mapping[str, pd.DataFrame],
    compared: pd.DataFrame,
    curves: pd.DataFrame,
    dropped: Sequence[str],
    sample: Any,
) -> Page:
    """Fill the page from the ratios (``compared``), the term effects (``curves``) and the covariates ``dropped``.

    The template draws its checks from ``sample``, which is the fit on as many rows as can be checked.
    """
    of_reports = rows.response.lower() == EVENTS_PER_REPORT
    unit = "report" if of_reports else "observation"
    subject = "the number of events in a report" if of_reports else f"the count of {rows.response}"
    if of_reports:
        compared = _with_flags_in_words(compared)
    clear = (compared["lower"] > 1) | (compared["upper"] < 1)
    context = {
        "subject": subject,
        "of_reports": of_reports,
        "overall": _overall(rows, subject, unit),
        "effects": _effects(compared[clear]),
        "others": [*_unclear(compared[~clear]), *_left_out(dropped), *_spreads(tables)],
        "coverage": _coverage(rows, unit),
        "compared": compared,
        "tables": tables,
        "term_plot": lambda: plots.term_panels(curves),
        "panels": 0 if curves.empty else curves.groupby(["parameter", "covariate"]).ngroups,
        "most_levels": MOST_LEVELS,
        "sample": sample,
        "repeats": int(np.clip(_RESIDUALS_TO_DRAW // sample.n, _LEAST_REPEATS, _MOST_REPEATS)),
        "or_refusal": _or_refusal,
    }
    return Page("aestan.counts", "counts.html", context)


def _with_flags_in_words(compared: pd.DataFrame) -> pd.DataFrame:
    is_flag = compared["covariate"].isin(_FLAGS)
    words = {
        name: compared[name].mask(is_flag, compared[name].replace({"0": "no", "1": "yes"}))
        for name in ("group", "reference")
    }
    return compared.assign(**words)


def _overall(rows: Observations, subject: str, unit: str) -> str:
    low, high = quantiles(rows.y, rows.weight, [0.25, 0.75])
    return (
        f"In {counted(rows.n, unit)}, {subject} averages {format_number(np.average(rows.y, weights=rows.weight))}; "
        f"the middle half have {low:,.0f} to {high:,.0f}."
    )


def _effects(clear: pd.DataFrame) -> list[str]:
    """Return a sentence on each difference whose interval leaves out 1, the largest first."""
    largest = clear.sort_values("ratio", key=lambda ratio: -np.abs(np.log(ratio)), kind="stable")
    sentences = [
        f"Where {row['covariate']} is {row['group']}, the count is {_change(row['ratio'], row['lower'], row['upper'])} "
        f"where {row['covariate']} is {row['reference']}: {format_number(row['expected'])} against "
        f"{format_number(row['expected_reference'])}, other things being equal."
        for row in largest.head(_MOST_EFFECTS).to_dict("records")
    ]
    if len(clear) > _MOST_EFFECTS:
        sentences.append(f"The table below has {counted(len(clear) - _MOST_EFFECTS, 'smaller difference')}.")
    return sentences


def _change(ratio: float, lower: float, upper: float) -> str:
    if ratio >= 2:
        return "{} times as high (95% interval {} to {}) as".format(
            *map(format_number, (ratio, lower, upper))
        )
    least, most = sorted([abs(lower - 1), abs(upper - 1)])
    side = "higher" if ratio > 1 else "lower"
    return f"{_percent(abs(ratio - 1))} {side} (95% interval {_percent(least)} to {_percent(most)}) than"


def _percent(share: float) -> str:
    """A limit just clear of no change must not read as 0%."""
    return f"{share:.0%}" if share >= 0.01 else f"{100 * share:.1g}%"


def _unclear(rest: pd.DataFrame) -> list[str]:
    named = [f"{row.covariate} {row.group} against {row.reference}" for row in rest.itertuples()]
    blank = rest["lower"].isna().tolist()
    leads = {False: "No clear difference", True: "No interval can be given, for the reason under the table"}
    return [
        f"{lead}: {listed([name for name, own in zip(named, blank, strict=True) if own == kind], _MOST_EFFECTS)}."
        for kind, lead in leads.items()
        if kind in blank
    ]


def _left_out(dropped: Sequence[str]) -> list[str]:
    return [f"Left out by the selection, as not improving the model: {joined(dropped)}."] if dropped else []


def _spreads(tables: Mapping[str, pd.DataFrame]) -> list[str]:
    """Say how far apart the levels of each random term of mu lie."""
    if "random_effects" not in tables:
        return []
    sds = tables["summary"].query("parameter == 'mu'").set_index("term")["estimate"]
    factors = tables["random_effects"].query("parameter == 'mu'")["term"].value_counts()
    return [
        f"Among the {levels:,} levels of {factor}, one standard deviation multiplies μ, which sets the size of the "
        f"counts, by {format_number(np.exp(sds[f'sd({factor})']))}."
        for factor, levels in factors.items()
    ]


def _coverage(rows: Observations, unit: str) -> str:
    read = ""
    if rows.weights or len(rows.y) < rows.rows_read:
        weighted = f", weighted by {rows.weights}" if rows.weights else ""
        read = f"{len(rows.y):,} of the {counted(rows.rows_read, 'row')} read are used{weighted}."
    spans = "; ".join(f"{name} {_span(values)}" for name, values in rows.frame.items())
    return " ".join(filter(None, [rows.scope, read, spans and f"The {unit}s cover {spans}."]))


def _span(values: pd.Series[Any]) -> str:
    if values.dtype == "category":
        return listed(values.cat.remove_unused_categories().cat.categories, _MOST_EFFECTS)
    return f"{level_text(values.min())} to {level_text(values.max())}"


def _or_refusal(compute: Callable[[], Any]) -> Any:
    try:
        return compute()
    except InputError as refusal:
        return str(refusal)
