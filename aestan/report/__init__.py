"""The page frame, table formatting and plot theme. Knows no model."""

from aestan.report.page import Page
from aestan.report.tables import format_number

__all__ = ["Page", "format_number"]
