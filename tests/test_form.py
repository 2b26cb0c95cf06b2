"""The four analyses keep one form."""

from dataclasses import FrozenInstanceError
from functools import partial
from pathlib import Path

import pandas as pd
import pytest

import aestan

MODELS = {
    "signals": aestan.SignalModel,
    "counts": partial(aestan.CountModel, "y ~ x"),
    "efficacy": aestan.EfficacyModel,
    "rates": aestan.RateModel,
    "terms": aestan.TermModel,
}
SAVED = sorted((Path(__file__).parent / "fixtures" / "format1").glob("*.nc"))


@pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)
def test_a_model_is_frozen_and_takes_a_sampler(make):
    model = make(sampler=aestan.Sampler(draws=123))

    assert model.sampler.draws == 123
    with pytest.raises(FrozenInstanceError):
        model.sampler = None
    with pytest.raises(aestan.InputError, match=r"sampler must be Sampler.*, got 2000"):
        make(sampler=2000)


@pytest.mark.parametrize("path", SAVED, ids=lambda path: path.stem)
def test_a_fit_has_notes_and_is_the_same_when_saved_again(path, tmp_path):
    fit = aestan.load(path)

    again = aestan.load(fit.save(tmp_path / "again.nc"))

    assert list(again.notes) == list(fit.notes)
    assert again.diagnostics == fit.diagnostics
    assert again.idata.identical(fit.idata)
    pd.testing.assert_frame_equal(again.summary(), fit.summary())
