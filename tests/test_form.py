"""Every model and every fit has one form. They are discovered, so a new one is held to it too."""

import ast
import dataclasses
import importlib
import inspect
import json
import pkgutil
from functools import cache
from pathlib import Path

import pandas as pd
import pytest
from examples import EXAMPLES
from released import SAVED

import aestan
from aestan.core import Fit, Model, from_plain, to_plain
from aestan.engine import Diagnostics
from aestan.saved import _SAVED_KINDS

PACKAGE = Path(aestan.__file__).parent
MODULES = [importlib.import_module(each.name) for each in pkgutil.walk_packages(aestan.__path__, "aestan.")]
CLASSES = [
    value
    for module in MODULES
    for value in vars(module).values()
    if inspect.isclass(value) and value.__module__ == module.__name__ and not inspect.isabstract(value)
]
FITS = [each for each in CLASSES if issubclass(each, Fit)]
MODELS = [each for each in CLASSES if issubclass(each, Model)]


def by_name(argument, classes):
    return pytest.mark.parametrize(argument, classes, ids=lambda each: each.__name__)


@cache
def example(name):
    return aestan.load(name) if isinstance(name, Path) else EXAMPLES[name]()


@pytest.fixture(
    params=[*EXAMPLES, *SAVED], ids=lambda each: f"format1-{each.stem}" if each in SAVED else each
)
def fit(request):
    return example(request.param)


def test_whatever_is_called_a_model_or_a_fit_is_one():
    models = [each for each in CLASSES if each.__name__.endswith("Model") and hasattr(each, "fit")]
    fits = [each for each in CLASSES if each.__name__.endswith("Fit") and hasattr(each, "summary")]

    assert not {*models, *fits} - {*MODELS, *FITS}


@by_name("cls", MODELS + FITS)
def test_it_is_a_frozen_dataclass(cls):
    assert cls.__dataclass_params__.frozen


@by_name("cls", MODELS)
def test_fit_takes_the_data_first_and_a_seed_by_name(cls):
    _, *parameters = inspect.signature(cls.fit).parameters.values()

    assert {each.name: each.default for each in parameters}.get("seed", "absent") is None
    assert parameters[0].name != "seed"
    assert cls.with_draws is Model.with_draws or "sampler" not in cls.__dataclass_fields__


@by_name("cls", FITS)
def test_a_fit_is_saved_and_shown_in_the_shared_way(cls):
    assert _SAVED_KINDS[cls.kind][1] == cls.__name__
    assert (cls.save, cls.report, cls._repr_html_) == (Fit.save, Fit.report, Fit._repr_html_)
    assert cls in {type(example(name)) for name in EXAMPLES}, "Add one to tests/examples.py."


def test_a_fit_has_its_model_notes_and_cautions(fit):
    assert isinstance(fit.model, Model)
    assert isinstance(fit.diagnostics, Diagnostics)
    for sentences in (fit.notes, fit.cautions):
        assert type(sentences) is tuple
        assert all(isinstance(each, str) for each in sentences)
    assert not set(fit.notes) & set(fit.cautions)
    assert tuple(getattr(fit, "warnings", fit.cautions)) == fit.cautions


def test_a_model_is_its_fields(fit):
    model = fit.model

    assert from_plain(type(model), json.loads(json.dumps(to_plain(model)))) == model
    assert dataclasses.replace(model) == model
    assert str(model) != repr(model)
    if "sampler" in model.__dataclass_fields__:
        assert model.with_draws(123).sampler.draws == 123
        with pytest.raises(aestan.InputError, match=r"sampler must be Sampler.*, got 2000"):
            dataclasses.replace(model, sampler=2000)


def test_tables_are_plain_and_carry_nothing_hidden(fit):
    tables = fit.tables()

    pd.testing.assert_frame_equal(tables["summary"], fit.summary())
    assert not [name for name, table in tables.items() if table.attrs or any(table.index.names)]


def test_a_fit_shows_itself_briefly(fit):
    assert len(repr(fit)) < 120
    assert "<table>" in fit._repr_html_()
    assert len(fit._repr_html_()) < 30_000


def test_a_fit_is_the_same_when_saved_again(fit, tmp_path):
    again = aestan.load(fit.save(tmp_path / "again.nc"))

    assert (again.model, again.notes, again.cautions) == (fit.model, fit.notes, fit.cautions)
    assert again.diagnostics == fit.diagnostics
    assert again.idata.identical(fit.idata)
    before, after = fit.tables(), again.tables()
    assert list(after) == list(before)
    for name in before:
        pd.testing.assert_frame_equal(after[name], before[name], obj=name)


def test_a_page_opens_with_its_finding_and_fits_a4(fit, browser, tmp_path):
    page = browser.open(fit.report(tmp_path / "report.html"))

    assert page.find("h1 + .verdict, h1 + .failed + .verdict").text
    assert page.find(".verdict + .scope").text
    text = " ".join(page.run("return document.querySelector('main').textContent").split())
    assert [caution for caution in fit.cautions if text.count(" ".join(caution.split())) != 1] == []
    assert not page.cut_off_in_print()


def source_nodes(folder):
    for path in folder.rglob("*.py"):
        yield from ((path.name, node) for node in ast.walk(ast.parse(path.read_text("utf-8"))))


def test_nothing_travels_in_a_tables_attrs():
    """Only xarray's objects, by these names, have attributes worth reading."""
    labelled = ("idata", "tree")

    assert not [
        f"{file}: {ast.unparse(node)}"
        for file, node in source_nodes(PACKAGE)
        if isinstance(node, ast.Attribute) and node.attr == "attrs"
        if not any(name in ast.unparse(node.value) for name in labelled)
    ]


def test_commands_leave_the_draws_to_the_model():
    calls = ((file, node) for file, node in source_nodes(PACKAGE / "cli") if isinstance(node, ast.Call))

    assert not [
        file
        for file, call in calls
        if ast.unparse(call.func).split(".")[-1] in ("Sampler", "replace")
        if "draws" in {keyword.arg for keyword in call.keywords}
    ]


@pytest.mark.parametrize(
    "run",
    [
        lambda reports, **options: reports.cohort("SIMULATED-TARGET", **options).cells,
        lambda reports, **options: aestan.screen(reports, model=False, **options).summary(),
    ],
    ids=["cohort", "screen"],
)
def test_python_accepts_a_list_as_the_command_line_spells_it(run):
    reports = aestan.simulate_reports(500, 500, 20, seed=1)

    typed = run(reports, adjust="age,sex", age_bands="18, 50")

    pd.testing.assert_frame_equal(typed, run(reports, adjust=["age", "sex"], age_bands=[18, 50]))
