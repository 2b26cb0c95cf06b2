"""Whom and when an analysis covers, and what it adjusts for, in words."""

from collections.abc import Mapping
from typing import Any

from aestan.wording import joined

_SEXES = {"F": "female", "M": "male", "U": "of unknown sex"}


def describe_scope(settings: Mapping[str, Any]) -> str:
    """Return the period, every filter and the strata, from the settings of a cohort or a screen."""
    period, filters = settings.get("period"), _filters(settings)
    sentences = [f"Reports of {' to '.join(dict.fromkeys(period))}."] if period else []
    if "period" in settings and not period:
        sentences.append("The reports are undated.")
    if filters:
        sentences.append(f"Only {joined(filters)}.")
    return " ".join(sentences + (_adjustment(settings) if "adjust" in settings else []))


def _filters(settings: Mapping[str, Any]) -> list[str]:
    low, high, serious = (settings.get(name) for name in ("min_age", "max_age", "serious"))
    filters = []
    if settings.get("sex"):
        filters.append(f"patients who are {joined(map(_SEXES.get, settings['sex']), 'or')}")
    if low is not None and high is not None:
        filters.append(f"ages {low:g} to {high:g}")
    elif low is not None or high is not None:
        filters.append(f"ages {low:g} and over" if high is None else f"ages up to {high:g}")
    if serious is not None:
        filters.append("serious reports" if serious else "reports that are not serious")
    if settings.get("foreign") is not None:
        filters.append("reports from abroad" if settings["foreign"] else "domestic reports")
    filters += [f"reports that name {joined(names, 'or')}" for names in settings.get("products", ())]
    for name, whose in (("without_products", "reports"), ("not_compared", "comparator reports")):
        if settings.get(name):
            filters.append(f"{whose} that do not name {joined(settings[name], 'or')}")
    filters += [f"reports {words}" for words in settings.get("where", ())]
    wording = {
        "start": "reports from {}",
        "end": "what was known by {}",
        "target_start": "target reports from {}",
    }
    return filters + [words.format(settings[name]) for name, words in wording.items() if settings.get(name)]


def _adjustment(settings: Mapping[str, Any]) -> list[str]:
    strata = []
    for name in settings["adjust"]:
        bands = ", ".join(f"{edge:g}" for edge in settings.get("age_bands") or ())
        strata.append(f"age (bands from {bands})" if name == "age" and bands else name)
    parts = [f"Compared within strata of {joined(strata)}." if strata else "No strata."]
    if settings.get("filled_years"):
        parts.append(
            f"One product fills {joined(settings['filled_years'])}, so earlier years are pooled with it."
        )
    covariates = list(settings.get("continuous", ()))
    if settings.get("companions"):
        covariates.append("the other products in each report")
    return parts + [f"Adjusted for {joined(covariates)}."] * bool(covariates)
