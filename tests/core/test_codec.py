import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd
import pytest

from aestan import InputError, Sampler, validate
from aestan.core import Fit, Model, from_plain, to_plain
from aestan.engine import Diagnostics, make_idata
from aestan.engine.store import read_record
from aestan.wording import joined, listed

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True)
class Wide:
    sd: float = 1.0


@dataclass(frozen=True)
class Narrow:
    precision: float = 1.0


@dataclass(frozen=True)
class ToyModel(Model):
    prior: Wide | Narrow = Wide()
    by_arm: Mapping[str, Narrow] = field(default_factory=dict)
    pair: tuple[Wide, Narrow] = (Wide(), Narrow())
    by_day: dict[int, float] | None = None
    terms: str | Iterable[str] | None = None
    method: Literal["a", "b"] = "a"
    inner: ToyModel | None = None
    sampler: Sampler | None = None

    def __str__(self):
        return "Toy"

    def default_sampler(self):
        return Sampler(warmup=77)

    def fit(self, data, *, seed=None):
        idata = make_idata({}, {}, {}, {})
        return ToyFit(self, data, np.eye(2), ("<b>Done</b>",), ("Careful.",), idata, Diagnostics("hand"))


@dataclass(frozen=True, eq=False)
class ToyFit(Fit):
    kind = "toy"
    model: ToyModel
    table: pd.DataFrame
    matrix: np.ndarray
    notes: tuple[str, ...]
    cautions: tuple[str, ...]
    idata: xr.DataTree
    diagnostics: Diagnostics

    def summary(self):
        return self.table

    def page(self):
        raise NotImplementedError


MODEL = ToyModel(Narrow(np.inf), {"a/b": Narrow(2)}, by_day={7: 0.5}, terms=("x", "y"), inner=ToyModel())


def test_a_model_comes_back_equal_from_json():
    assert from_plain(ToyModel, json.loads(json.dumps(to_plain(MODEL)))) == MODEL


def test_a_fit_is_saved_by_its_fields(tmp_path):
    fit = MODEL.fit(pd.DataFrame({"x": [1, 2]}))

    again = ToyFit.from_record(read_record(fit.save(tmp_path / "fit.nc"))[1])

    assert (again.model, again.notes, again.cautions) == (MODEL, fit.notes, fit.cautions)
    assert again.table.equals(fit.table) and np.array_equal(again.matrix, fit.matrix)


def test_a_fit_shows_itself_briefly_and_as_text():
    fit = MODEL.fit(pd.DataFrame({"x": ["<i>"] * 500}))

    assert repr(fit) == "<ToyFit: checks passed, 1 caution, 1 note; see .summary()>"
    assert fit._repr_html_().count("&lt;i&gt;") == 10
    assert "&lt;b&gt;Done" in fit._repr_html_() and "Careful." in fit._repr_html_()


def test_draws_are_overridden_in_held_models_too():
    model = MODEL.with_draws(50)

    assert model.sampler == model.inner.sampler == Sampler(warmup=77, draws=50)
    assert MODEL.with_draws(None) is MODEL


@pytest.mark.parametrize("given", ["age,sex", " age , sex,", ["age", "sex"], ["age,sex", "sex"]])
def test_names_may_be_given_as_on_the_command_line(given):
    assert validate.names(given) == ("age", "sex")


@pytest.mark.parametrize(
    ("check", "message"),
    [
        (lambda: validate.whole("n", 10**9 + 1, 1, 10**9), "from 1 to 1,000,000,000, got 1,000,000,001"),
        (lambda: validate.whole("n", 1.5), "whole number"),
        (lambda: validate.positive("sd", 0), "sd must be above 0, got 0"),
        (lambda: validate.number("x", float("nan")), "must be a number"),
        (lambda: validate.probability("p", 95), "not a percentage"),
        (lambda: validate.one_of("curve", "regresion", ["regression"]), "Did you mean 'regression'"),
    ],
)
def test_a_refusal_names_its_cause(check, message):
    with pytest.raises(InputError, match=message):
        check()


def test_lists_in_sentences():
    assert [joined("abc"[:n]) for n in range(4)] == ["", "a", "a and b", "a, b and c"]
    assert listed(pd.Index(list("abc")), 2) == "a, b and 1 more"
