"""Imports point one way and make no circle, and the command line starts without the slow libraries."""

import ast
import graphlib
import importlib
import inspect
import subprocess
import sys
from collections import defaultdict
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


MOST_FILES_IN_A_FOLDER = 25


def module_name(path):
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")


TREES = {module_name(path): ast.parse(path.read_text("utf-8")) for path in PACKAGE.rglob("*.py")}


def imports(module):
    """Yield each module of ours that is imported anywhere in this one, inside functions too."""
    for node in ast.walk(TREES[module]):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, f"{module} has a relative import"
            names = [
                f"{node.module}.{alias.name}" for alias in node.names if not own_model(module, node, alias)
            ]
            yield from (
                name if name in TREES else node.module for name in names if name.startswith("aestan.")
            )
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name in TREES)


def own_model(module, node, alias):
    """The one circle allowed: a fit names its model, for the type checker only."""
    body = TREES[module].body
    return (
        alias.name.endswith(("Model", "Design"))
        and any(isinstance(each, ast.ClassDef) and each.name.endswith("Fit") for each in body)
        and any(isinstance(each, ast.If) and node in each.body for each in body)
    )


def part(module):
    return [*module.split("."), "__init__"][1]


def test_imports_point_one_way():
    wrong = [
        f"{module} imports {other}"
        for module in TREES
        for other in imports(module)
        if part(other) not in {part(module), *ALLOWED[part(module)]}
    ]

    assert not wrong


@pytest.mark.parametrize("name", sorted(ALLOWED))
def test_no_module_is_in_an_import_circle(name):
    graph = {module: set(imports(module)) for module in TREES if part(module) == name}

    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        pytest.fail(" <- ".join(error.args[1]), pytrace=False)


def test_no_two_classes_have_one_name():
    homes = defaultdict(list)
    for module, tree in TREES.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.ClassDef):
                homes[node.name].append(module)

    assert not {name: modules for name, modules in homes.items() if len(modules) > 1}


def test_no_folder_is_a_flat_heap():
    sizes = {folder: len(list(folder.glob("[!_]*.py"))) for folder in PACKAGE.rglob("*") if folder.is_dir()}

    assert not {folder.name: size for folder, size in sizes.items() if size > MOST_FILES_IN_A_FOLDER}


def test_what_needs_no_stan_needs_no_posix(tmp_path):
    script = """if True:
        import importlib, os, pkgutil, signal, sys
        import arviz_stats, cmdstanpy, matplotlib.pyplot, pandas, scipy.stats, xarray
        for name in ("getuid", "fork", "mkfifo", "sched_getaffinity", "killpg"):
            vars(os).pop(name, None)
        os.process_cpu_count = os.cpu_count
        del signal.SIGHUP, signal.SIGKILL
        sys.modules.update(dict.fromkeys(["fcntl", "resource", "pwd"]))
        import aestan
        for module in pkgutil.walk_packages(aestan.__path__, "aestan."):
            importlib.import_module(module.name)
        sys.argv = "aestan efficacy --cases 8 162 --person-time 2214 2222 --out results".split()
        aestan.cli.app.main()
    """

    subprocess.run([sys.executable, "-c", script], check=True, cwd=tmp_path)


def test_help_imports_no_numerical_library():
    script = "import sys; from aestan.cli.app import run; run(['--help']); sys.exit('numpy' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 0


def test_an_analysis_is_reached_from_the_top_level():
    subprocess.run([sys.executable, "-c", "import aestan; aestan.counts.CountFit"], check=True)


@pytest.mark.parametrize("name", aestan.__all__)
def test_public_names_resolve_and_are_in_the_manual(name):
    assert getattr(aestan, name) is not None
    assert name in (PACKAGE.parent / "docs" / "api.md").read_text("utf-8")


@pytest.mark.parametrize("package", ["aestan", *(f"aestan.{name}" for name in sorted(ANALYSES))])
def test_public_signatures_can_be_read(package):
    """A module that annotates with a library that it has not loaded needs ``from __future__ import annotations``."""
    module = importlib.import_module(package)
    public = [getattr(module, name) for name in module.__all__]
    members = [
        member
        for each in filter(inspect.isclass, public)
        for name, member in inspect.getmembers(each)
        if name == "__init__" or not name.startswith("_")
    ]

    signatures = [inspect.signature(each) for each in filter(inspect.isfunction, public + members)]

    assert signatures
