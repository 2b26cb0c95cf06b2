"""What the pages of efficacy share."""

from typing import Any

from aestan.efficacy.intervals import chosen_percent, percent
from aestan.report import Page


def efficacy_page(template: str, level: float, context: dict[str, Any]) -> Page:
    """Return a page whose template knows the level, and the headers of an interval's columns."""
    shown = chosen_percent(level)
    limits = {"lower": f"Lower {shown}", "upper": f"Upper {shown}"}
    return Page("aestan.efficacy", template, {"level": shown, "limits": limits, "percent": percent} | context)
