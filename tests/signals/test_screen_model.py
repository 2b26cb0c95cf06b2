from types import SimpleNamespace

import pandas as pd
import pytest
from signals.test_screening import simulate

import aestan
from aestan.engine import Diagnostics
from aestan.errors import StanError
from aestan.signals.model import SignalModel
from aestan.signals.screening.model import screen

OPTIONS = {"adjust": "sex", "products": ["P0", "P1"], "model": True, "seed": 5}


@pytest.fixture(scope="module")
def reports():
    return aestan.read_reports(simulate())


@pytest.fixture(scope="module")
def in_series(reports):
    return screen(reports, **OPTIONS)


def test_each_product_is_its_own_fit_against_the_rest(reports, in_series):
    alone = SignalModel().fit(reports.cohort("P0", adjust="sex"), seed=5).summary().set_index("event")

    rows = in_series.summary().query("product == 'P0'").set_index("event")

    assert rows["log_ror"].tolist() == alone["log_ror"][rows.index].tolist()
    assert rows["signal"]["E0"]
    assert in_series.diagnostics.ok


def test_a_local_dask_cluster_gives_the_same_numbers(reports, in_series):
    distributed = pytest.importorskip("distributed")
    cluster = distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )

    with cluster, distributed.Client(cluster) as client:
        fit = screen(reports, **OPTIONS, executor=client.get_executor())

    assert fit.mixtures.products_with("ok") == ["P0", "P1"]
    pd.testing.assert_frame_equal(fit.mixtures.events, in_series.mixtures.events, check_exact=True)
    pd.testing.assert_frame_equal(fit.summary(), in_series.summary(), check_exact=True)


def test_failed_and_unconverged_products_are_named_and_survive_saving(
    reports, in_series, tmp_path, monkeypatch
):
    def fit(model, cohort, seed):
        (product,) = cohort.settings["target"]
        if product == "P2":
            raise StanError("It broke.")
        checks = Diagnostics("NUTS", ("R-hat is high.",) if product == "P1" else ())
        summary = in_series.mixtures.events.query("product == @product")
        return SimpleNamespace(summary=lambda: summary, diagnostics=checks)

    monkeypatch.setattr(SignalModel, "fit", fit)
    made = screen(reports, products=["P0", "P1", "P2"], model=True, seed=1)
    loaded = aestan.load(made.save(tmp_path / "fit.nc"))

    assert loaded.by_product()["model_status"].tolist() == ["ok", "checks failed", "failed"]
    assert "no result for P2" in str(loaded.diagnostics)
    assert "did not converge for P1" in str(loaded.diagnostics)
    assert loaded.summary().query("product == 'P2'")["signal"].isna().all()
    pd.testing.assert_frame_equal(loaded.summary(), made.summary())
    assert "It broke." in loaded.report(tmp_path / "page.html").read_text("utf-8")


def test_classical_measures_survive_when_every_fit_fails(reports, monkeypatch):
    monkeypatch.setattr(SignalModel, "fit", lambda model, cohort, seed: 1 / 0)

    fit = screen(reports, model=True)

    assert not fit.diagnostics.ok
    assert fit.summary()["log_ror"].isna().all()
    pd.testing.assert_frame_equal(fit.pairs, screen(reports).pairs)
