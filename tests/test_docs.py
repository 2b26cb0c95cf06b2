"""The manual's Python examples run, and its links and commands exist."""

import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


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
    for link in re.findall(r"\]\((?!https?:)([^)#\s]+)", page.read_text("utf-8")):
        assert (page.parent / link).exists(), link
    for block in blocks(page, "console"):
        for line in re.findall(r"^(?:\$ )?aestan ([a-z].*)", block.replace("\\\n", " "), re.MULTILINE):
            command, *words = shlex.split(line, comments=True)
            known = re.findall(r"--[\w-]+", cli(command, "--help").out)
            assert known, line
            assert {word for word in words if word.startswith("--")} <= set(known), line
