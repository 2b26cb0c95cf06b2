"""No option or plot goes without a test that names it."""

import re
from pathlib import Path

import pytest
from released import options

import aestan

TESTS = " ".join(
    path.read_text("utf-8") for path in Path(__file__).parent.rglob("*.py") if "fixtures" not in path.parts
)
SOURCE = " ".join(path.read_text("utf-8") for path in Path(aestan.__file__).parent.rglob("*.py"))


def untested(names):
    return [name for name in names if not re.search(rf"(?<![\w-]){name}(?![\w-])", TESTS)]


@pytest.mark.parametrize(("command", "flags"), options().items(), ids=options())
def test_every_option_is_named_in_a_test(command, flags):
    # Typer gives each switch a negative twin, and either one tests it.
    missing = untested(flags)
    twins = {flag: re.sub("^--no-no-", "--", f"--no-{flag[2:]}") for flag in missing}

    assert not " ".join(flag for flag, twin in twins.items() if twin not in flags or twin in missing)


def test_every_plot_is_named_in_a_test():
    plots = sorted(set(re.findall(r"def (plot_\w+)\(\s*self", SOURCE)))

    assert not " ".join(untested(plots))
