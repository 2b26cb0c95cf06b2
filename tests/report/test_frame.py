"""The page frame and its tables, in a browser."""

import base64
import re
from types import SimpleNamespace

import jinja2
import numpy as np
import pandas as pd
import pytest
from browser import PHONE_WIDTH

from aestan.engine import Diagnostics
from aestan.report import Page, fonts, theme
from aestan.report.html_figure import html_figure
from aestan.report.html_table import SCREEN_ROWS

TEMPLATE = """{% extends "frame.html" %}{% block title %}Title{% endblock %}
{% block finding %}The finding{% endblock %}{% block scope %}Men aged 12 to 29{% endblock %}
{% block content %}<h2>Of {{ "<h2>A & B</h2>" }}</h2>{{ frame | table(**options) }}{% endblock %}"""

EVENTS = pd.DataFrame(
    {
        "event": ["Chest pain", "Guillain-Barré syndrome", "Pain in chest wall", "abscess", "5-HT toxicity"],
        "ror": ["9.94 (5 to 19)", "1,204.5 (3 to ∞)", "–", "10.1 (2 to 40)", "-0.5 (-1 to 0)"],
        "share": ["9 (10.7%)", "10 (11.9%)", "0", "84 (100%)", "2 (2.4%)"],
        "date": ["2021-10-01", "2021-02-01", "2020-12-31", "2021-02-11", "2019-01-01"],
        "p": [0.99999, 0.99991, np.nan, 0.5, 1e-9],
    }
)
PAIRS = pd.DataFrame(
    {
        "product": [f"P{row % 100}" for row in range(6000)],
        "event": [f"Event {row}" for row in range(6000)],
        "kind": ["clinical", "test", "use"] * 2000,
        "n": range(6000),
    }
)
FILTERED = {"filters": {"product": "Product", "kind": "Kind"}, "print_rows": 30, "file": "summary.csv"}


@pytest.fixture
def page(browser, tmp_path, monkeypatch):
    loader = jinja2.PackageLoader
    own = jinja2.DictLoader({"test.html": TEMPLATE})
    monkeypatch.setattr(
        jinja2, "PackageLoader", lambda package: own if package == "test" else loader(package)
    )

    def open_page(frame, problems=(), **options):
        fit = SimpleNamespace(cautions=("A caution",), idata=SimpleNamespace(attrs={"seed": 1}))
        inputs = [{"path": "/home/someone/HR/reports.csv", "sha256": "0" * 64}]
        Page("test", "test.html", {"frame": frame, "options": options}).write(
            tmp_path / "page.html",
            fit=fit,
            diagnostics=Diagnostics("NUTS", problems),
            inputs=inputs,
            notes=["A note"],
        )
        return browser.open(tmp_path / "page.html")

    return open_page


@pytest.mark.parametrize(
    ("problems", "order"),
    [
        ((), ["The finding", "Men aged", "A caution", "Contents", "A note", "NUTS", "reports.csv"]),
        (("Stuck.",), ["CHECKS FAILED", "The finding", "Men aged"]),
    ],
)
def test_the_finding_comes_first_unless_the_checks_failed(page, problems, order):
    text = page(EVENTS, problems).find("main").text

    assert sorted(order, key=text.index) == order
    assert "someone" not in text


def test_the_contents_lead_to_each_section(page):
    opened = page(PAIRS.head(200))
    links = opened.driver.find_elements("css selector", "nav a")

    links[1].click()

    assert [link.text for link in links] == ["Of <h2>A & B</h2>", "Notes", "Computation and provenance"]
    assert opened.find(":target + h2").text == "Notes"


@pytest.mark.parametrize(
    ("column", "first", "second"),
    [
        ("ror", [1, 3, 0, 4, 2], [4, 0, 3, 1, 2]),
        ("share", [3, 1, 0, 4, 2], [2, 4, 0, 1, 3]),
        ("p", [0, 1, 3, 4, 2], [4, 3, 1, 0, 2]),
        ("date", [4, 2, 1, 3, 0], [0, 3, 1, 2, 4]),
        ("event", [4, 3, 0, 1, 2], [2, 1, 0, 3, 4]),
    ],
)
def test_every_column_sorts_by_its_value_with_missing_cells_last(page, column, first, second):
    opened = page(EVENTS, probabilities=["p"])

    for order in (first, second):
        opened.sort(column)
        assert opened.column("event") == EVENTS["event"][order].tolist()


def test_a_column_can_be_ordered_by_another(page):
    opened = page(EVENTS, columns={"event": "Event"}, sort_by={"event": "p"})

    opened.sort("Event")

    assert opened.column("Event") == EVENTS["event"][[0, 1, 3, 4, 2]].tolist()


@pytest.mark.parametrize(
    ("typed", "rows"),
    [("  pain CHEST ", [0, 2]), ("barre", [1]), ("pain9", []), ("chest 2020", [2])],
    ids=["all-words", "accents", "not-across-cells", "two-columns"],
)
def test_a_search_matches_all_its_words_and_counts(page, typed, rows):
    opened = page(EVENTS, searchable=True)

    opened.search(typed)

    assert opened.column("event") == EVENTS["event"][rows].tolist()
    assert opened.find("output").text.startswith(f"{len(rows)} of 5 rows")
    opened.search("")
    assert opened.find("output").text == "5 rows"


def test_every_row_of_a_long_table_can_be_reached(page):
    opened = page(PAIRS, **FILTERED)
    assert len(opened.column("event")) == SCREEN_ROWS

    opened.sort("n")
    assert opened.column("event")[0] == "Event 5999"
    opened.find(".all").click()
    assert sorted(opened.column("event")) == sorted(PAIRS["event"])

    opened.choose("Product", "P1")
    opened.choose("Kind", "use")
    assert set(opened.column("event")) == set(PAIRS.query("product == 'P1' and kind == 'use'")["event"])


def test_a_printout_is_cut_and_says_so_unless_it_is_filtered(page):
    opened = page(PAIRS, **FILTERED)
    whole = " ".join(opened.sheets())
    opened.choose("Product", "P7")

    sheets = opened.sheets()

    assert re.findall(r"Event \d+", whole) == PAIRS["event"][:30].tolist()
    assert "30 of 6,000 rows. summary.csv" in whole
    assert re.findall(r"Event \d+", " ".join(sheets)) == PAIRS["event"][7::100].tolist()
    assert "60 of 6,000 rows (Product: P7)" in sheets[0]
    assert "Printed" not in sheets[0]
    assert all("product event kind n" in sheet for sheet in sheets[:2])


@pytest.fixture
def eight_arms():
    cells = {f"Xanomeline dose {arm} {what}": ["1,234 (56.7%)"] for arm in range(8) for what in ("n", "risk")}
    return pd.DataFrame({"term": ["GASTROINTESTINAL " + "W" * 90], **cells, "last": [987654]})


def test_no_column_is_cut_off_on_a4(page, eight_arms):
    opened = page(eight_arms)

    assert not opened.cut_off_in_print()
    assert "987,654" in opened.sheets()[0]
    assert opened.sheets()[0].count("(56.7%)") == 16


def test_a_rows_name_stays_in_view_on_a_phone(page, eight_arms):
    opened = page(eight_arms)
    opened.emulate(PHONE_WIDTH)

    opened.run("document.querySelector('.rows').scrollLeft = 1e5")

    edges = "return [...document.querySelectorAll('td')].map((td) => td.getBoundingClientRect().toJSON())"
    name, *_, last = opened.run(edges)
    assert 0 <= name["left"] < name["right"] <= last["left"] < last["right"] <= PHONE_WIDTH
    assert opened.run("return document.documentElement.scrollWidth") <= PHONE_WIDTH


NAMES = ["発熱", "두통", "Головная боль"]


@pytest.mark.filterwarnings("error")
def test_names_in_other_scripts_are_drawn_with_installed_fonts():
    if not fonts._family_with("発", "sans-serif"):
        pytest.skip("needs a font with Chinese and Korean letters")
    ax = theme.forest(NAMES, [1, 2, 3], [0, 0, 0], [4, 4, 4])
    ax.legend([NAMES[0]])

    ax.figure.canvas.draw()  # Matplotlib warns of each letter that it cannot draw.

    assert "image/png" in html_figure(ax, "Caption")


@pytest.mark.filterwarnings("error")
def test_without_such_fonts_the_names_are_left_for_the_browser_to_draw(monkeypatch):
    monkeypatch.setattr(fonts, "_family_with", lambda letter, preferred: None)

    html = html_figure(theme.forest(NAMES, [1, 2, 3], [0, 0, 0], [4, 4, 4]), "Caption")

    picture = base64.b64decode(re.search(r"svg\+xml;base64,([^\"]+)", html)[1]).decode()
    assert all(f">{name}</text>" in picture for name in NAMES)


def test_a_figure_says_when_it_shows_only_part():
    assert "Only 1 of 40 are shown" in html_figure(theme.forest("a", [1], [0], [2]), "Caption.", 1, 40)
    assert "Only" not in html_figure(theme.forest("a", [1], [0], [2]), "Caption.", 1, 1)


@pytest.mark.parametrize("arms", [2, 8, 9, 30])
def test_every_arm_has_its_own_colour(arms):
    assert len({*theme.distinct_colours(arms), theme.INK}) == arms + 1
