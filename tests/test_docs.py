"""The manual's Python examples run, and its links and commands exist."""

import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in blocks(page, "python"):
        exec(compile(block, str(page), "exec"), names)

    assert all(value.diagnostics.ok for value in names.values() if hasattr(value, "idata"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_commands_exist(page, cli):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"
    for block in blocks(page, "console"):
        for line in re.findall(r"^(?:\$ )?aestan ([a-z].*)", block.replace("\\\n", " "), re.MULTILINE):
            command, *words = shlex.split(line, comments=True)
            known = re.findall(r"--[\w-]+", cli(command, "--help").out)
            assert known, line
            assert {word for word in words if word.startswith("--")} <= set(known), line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_source_files_that_a_page_names_exist(page):
    named = re.findall(
        r"(?<![\w/.])((?:aestan|scripts|stan|tests)/[\w/]+\.(?:py|stan|R))\b", page.read_text("utf-8")
    )

    assert not [name for name in named if not (ROOT / name).exists()]


def test_every_page_and_figure_is_linked():
    text = " ".join(page.read_text("utf-8") for page in PAGES)
    files = [*PAGES[1:], *(ROOT / "docs").rglob("*.png")]

    assert not [file.name for file in files if not re.search(rf"[(/]{re.escape(file.name)}[#)]", text)]


def test_every_stan_program_is_listed():
    listing = (ROOT / "docs" / "stan.md").read_text("utf-8")
    programs = [*(ROOT / "stan").glob("*.stan"), *(ROOT / "stan").glob("reference/*.stan")]

    assert not [path for path in programs if f"`{path.relative_to(ROOT / 'stan')}`" not in listing]
