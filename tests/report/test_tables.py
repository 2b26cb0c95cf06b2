import numpy as np
import pandas as pd
import pytest

from aestan.report import theme
from aestan.report.html_figure import html_figure
from aestan.report.html_table import html_table
from aestan.report.tables import format_number, format_probability


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (12345, "12,345"),
        (0.5, "0.500"),
        (1234.56, "1,234.6"),
        (2e-7, "2.00e-07"),
        (np.nan, "–"),
        (np.True_, "yes"),
    ],
)
def test_numbers(value, text):
    assert format_number(value) == text


def test_a_probability_is_never_rounded_to_certainty():
    assert [format_probability(p) for p in (0, 0.9, 0.9999)] == ["<0.001", "0.900", ">0.999"]


def test_cells_and_headers_are_escaped():
    html = html_table(pd.DataFrame({"<b>": ['"><script>']}))

    assert "<b>" not in html
    assert "&quot;&gt;&lt;script&gt;" in html


def test_labels_are_never_mathtext():
    ax = theme.forest([r"$\unknown{$"], [1], [0], [2])

    assert 'alt="&lt;i&gt;"' in html_figure(ax, "<i>")
