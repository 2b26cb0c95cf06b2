"""What a released version documented and saved, for tests/test_released.py to hold later versions to.

To record it: PYTHONPATH=<a checkout of the release> python tests/released.py
"""

import importlib
import inspect
import json
import re
from numbers import Real
from pathlib import Path

import numpy as np
import pandas as pd

import aestan

FIXTURES = Path(__file__).parent / "fixtures"
RECORDS = FIXTURES / "released"
SAVED = sorted((FIXTURES / "format1").glob("*.nc"))
WITH_OPTIONS = sorted((FIXTURES / "format1" / "options").glob("*.nc"))
ANALYSES = ("signals", "counts", "efficacy", "safety")
# The modules whose paths the manual shows.
MODULES = ("", *ANALYSES, "data.sources", "data.terms", "data.table", "data.export", "signals.classical")
MODULES += ("signals.gamma_poisson", "signals.batch")
# Undocumented, though the manual uses the same word for something else.
NAMESAKES = (
    "aestan:SignalRule.describe",
    "aestan.signals:SignalRule.describe",
    "aestan.signals.classical:measures",
)
NOT_RESULTS = {"save", "report", "counts", "seed", "tau_scale", "attrition", "products"}


def python_blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def parameters(function):
    """Return the parameters' names, with ``*`` before those that are given only by name."""
    try:
        found = inspect.signature(function).parameters.values()
    except TypeError, ValueError:
        return []
    names = [each.name for each in found if each.kind is each.POSITIONAL_OR_KEYWORD and each.name != "self"]
    return [*names, "*", *(each.name for each in found if each.kind is each.KEYWORD_ONLY)]


def figures(value):
    """Return a result's numbers in a short form that does not depend on the order of rows."""
    if isinstance(value, pd.DataFrame | dict):
        parts = {str(name): figures(part) for name, part in value.items()}
        return {name: part for name, part in parts.items() if part is not None} or None
    if isinstance(value, Real | pd.Series | np.ndarray) and np.asarray(value).dtype.kind in "biuf":
        numbers = np.asarray(value, float).ravel()
        finite = numbers[np.isfinite(numbers)]
        return [len(finite), float(finite.sum()), float(np.abs(finite).max(initial=0))]
    return None


def result(fit, name):
    member = getattr(fit, name)
    return member() if callable(member) else member


def options():
    """Return each command's options."""
    import typer

    from aestan.cli.app import app

    commands = typer.main.get_command(app).commands
    return {
        name: sorted(
            flag for each in command.params for flag in each.opts + each.secondary_opts if flag[0] == "-"
        )
        for name, command in commands.items()
    }


def _documented_names(words, manual):
    def documented(function):
        names = parameters(function)
        return [name for name in names if name in manual or names.index(name) <= names.index("*")]

    names = {}
    for module in (importlib.import_module(f"aestan.{name}".rstrip(".")) for name in MODULES):
        for name in sorted(words.intersection(getattr(module, "__all__", None) or _defined_in(module))):
            value = getattr(module, name)
            names[f"{module.__name__}:{name}"] = documented(value) if _made_by_users(name) else []
            for member in sorted(words.intersection(vars(value))) if inspect.isclass(value) else ():
                if not member.startswith("_") and callable(getattr(value, member)):
                    names[f"{module.__name__}:{name}.{member}"] = documented(getattr(value, member))
    return names


def _defined_in(module):
    return [
        name for name, value in vars(module).items() if getattr(value, "__module__", None) == module.__name__
    ]


def _made_by_users(name):
    return not name.endswith("Fit") and name not in (
        "Cohort",
        "Reports",
        "Trial",
        "Timing",
        "Interim",
        "TrialSize",
    )


def _saved_figures(path, words):
    fit, found = aestan.load(path), {}
    for name in sorted(words.intersection(dir(fit)) - NOT_RESULTS):
        if not name.startswith(("plot", "_")):
            try:
                first, second = figures(result(fit, name)), figures(result(fit, name))
            except TypeError, aestan.InputError:  # It needs arguments, or is not for this fit.
                continue
            if first is not None and first == second:
                found[name] = first
    return found


def record():
    root = Path(aestan.__file__).parents[1]
    pages = [root / "README.md", *sorted((root / "docs").glob("*.md"))]
    code = " ".join(re.findall(r"`[^`]+`", (root / "docs" / "api.md").read_text("utf-8")))
    words = set(re.findall(r"\w+", code))
    manual = set(re.findall(r"\w+", " ".join(page.read_text("utf-8") for page in pages)))
    for page in pages:
        if blocks := python_blocks(page):
            (RECORDS / f"{page.stem.lower()}.py").write_text("\n".join(blocks), "utf-8")
    records = {
        "names": {
            name: each for name, each in _documented_names(words, manual).items() if name not in NAMESAKES
        },
        "options": options(),
        "figures": {path.stem: _saved_figures(path, words) for path in SAVED + WITH_OPTIONS},
    }
    for name, each in records.items():
        lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in each.items())
        (RECORDS / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    record()
