"""Imports point one way, and the command line starts without the slow libraries."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import aestan

PACKAGE = Path(aestan.__file__).parent
BASE = {"arrays", "errors", "files", "progress", "validate", "version", "wording"}
ANALYSES = {"signals", "counts", "efficacy", "safety"}
SHARED = BASE | {"engine", "data", "report", "core"}
ALLOWED = {
    **dict.fromkeys(BASE | {"engine", "data", "report"}, BASE),
    **dict.fromkeys(ANALYSES, SHARED),
    "core": BASE | {"engine", "report"},
    "saved": SHARED,
    "__init__": set(),
    "cli": SHARED | ANALYSES,
}


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        yield from (name.split(".")[1] for name in names if name.startswith("aestan."))


def test_imports_point_one_way():
    wrong = {}
    for path in PACKAGE.rglob("*.py"):
        part = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        if forbidden := set(imported_parts(path)) - ALLOWED[part] - {part}:
            wrong[path] = forbidden

    assert not wrong


def test_help_imports_no_numerical_library():
    script = "import sys; from aestan.cli.app import run; run(['--help']); sys.exit('numpy' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 0


def test_an_analysis_is_reached_from_the_top_level():
    subprocess.run([sys.executable, "-c", "import aestan; aestan.counts.CountFit"], check=True)


@pytest.mark.parametrize("name", aestan.__all__)
def test_public_names_resolve_and_are_in_the_manual(name):
    assert getattr(aestan, name) is not None
    assert name in (PACKAGE.parent / "docs" / "api.md").read_text("utf-8")
