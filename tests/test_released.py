"""Programs that follow 0.2.0's manual still run, and what it saved opens with the numbers that it had."""

import json
import pkgutil
import runpy

import pytest
from released import RECORDS, SAVED, WITH_OPTIONS, figures, options, parameters, result

import aestan
from aestan.core import Fit


def recorded(name):
    return json.loads((RECORDS / f"{name}.json").read_text())


def flattened(nested, path=""):
    if not isinstance(nested, dict):
        return {path: nested}
    return {
        key: each for name, part in nested.items() for key, each in flattened(part, f"{path}/{name}").items()
    }


@pytest.mark.parametrize("program", sorted(RECORDS.glob("*.py")), ids=lambda path: path.stem)
def test_a_documented_program_runs(program, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    names = runpy.run_path(str(program))

    assert all(value.diagnostics.ok for value in names.values() if isinstance(value, Fit))


def test_documented_names_take_the_arguments_that_they_took():
    broken = {}
    for name, before in recorded("names").items():
        try:
            now = parameters(pkgutil.resolve_name(name))
        except AttributeError, ImportError:
            broken[name] = "is gone"
            continue
        by_position = before[: before.index("*")] if before else []
        if not set(before) <= set(now) or now[: len(by_position)] != by_position:
            broken[name] = f"took {before}, and takes {now}"

    assert not broken, "\n".join(f"{name} {fault}" for name, fault in broken.items())


def test_commands_keep_their_options():
    now = options()

    assert not [
        (name, flag) for name, flags in recorded("options").items() for flag in flags if flag not in now[name]
    ]


@pytest.mark.parametrize("path", SAVED + WITH_OPTIONS, ids=lambda path: path.stem)
def test_a_saved_fit_has_the_numbers_that_it_had(path):
    fit, before = aestan.load(path), recorded("figures")[path.stem]

    now = flattened({name: figures(result(fit, name)) for name in before})

    # The baselines of a comparison are fitted on demand, and continuous covariates are now adjusted for another way.
    refitted = "/comparison/" if fit.kind == "signals" and fit.cohort.continuous else ()
    changed = {
        key: (had, now.get(key))
        for key, had in flattened(before).items()
        if now.get(key) != pytest.approx(had, rel=1e-6, abs=0.05 if key.startswith(refitted) else 1e-9)
    }
    assert not changed, "\n".join(f"{key}: {had} is now {has}" for key, (had, has) in changed.items())


@pytest.mark.parametrize("path", WITH_OPTIONS, ids=lambda path: path.stem)
def test_a_saved_fit_writes_its_page_and_can_be_saved_again(path, tmp_path):
    fit = aestan.load(path)

    again = aestan.load(fit.save(tmp_path / "again.nc"))

    assert figures(again.tables()) == figures(fit.tables())
    assert 'class="verdict"' in again.report(tmp_path / "report.html").read_text("utf-8")
