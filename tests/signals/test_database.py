"""One mixture for a whole database, in `screen` and in `signals`."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from signal_data import simulated_database

import aestan
from aestan import IndependentPrior, InputError, SignalModel
from aestan.signals.curves.binomial import BinomialCurves
from aestan.signals.mixture.database import DatabasePrior
from aestan.signals.screening import files

RAISED = [("P00", "E000"), ("P06", "E001"), ("P09", "E002")]
FIXED = SignalModel(prior=IndependentPrior(1))


@pytest.fixture(scope="module")
def reports():
    """P03's every event is over-reported threefold."""
    truth = np.zeros((10, 300))
    truth[[0, 6, 9], [0, 1, 2]] = np.log(12)
    truth[3] = np.log(3)
    return simulated_database(truth, 30_000, seed=1)


@pytest.fixture(scope="module")
def fit(reports):
    return aestan.screen(reports, seed=1)


def test_true_pairs_lead_and_general_over_reporting_is_no_signal(fit):
    table = fit.summary().set_index(["product", "event"])

    assert fit.diagnostics.ok
    assert set(table.index[:3]) == set(RAISED)
    assert table.strong[RAISED].all()
    assert table.signal.drop(RAISED).groupby("product").mean().max() < 0.005
    assert table.verdict[("P01", "E000")] == "Raised only before adjustment"
    assert fit.by_product().set_index("product").typical_ror["P03"] == pytest.approx(3, rel=0.1)


@pytest.mark.parametrize("product", ["P00", "P03"])
def test_signals_agrees_with_the_screen(reports, fit, product):
    rows = fit.summary().query("product == @product").set_index("event")

    alone = SignalModel().fit(reports.cohort(product), seed=2).summary().set_index("event").loc[rows.index]

    assert (abs(alone.log_ror - rows.log_ror) < 0.2 * rows.sd).all()
    assert alone.prob_signal.to_numpy() == pytest.approx(rows.prob_signal, abs=0.05)
    assert alone.signal.tolist() == rows.signal.tolist()


@pytest.mark.parametrize(
    ("cases", "trials", "offset"), [(0, 9, -5), (1, 3, -7), (5, 5, -1), (4000, 9000, -3)]
)
def test_quadrature_matches_a_fine_grid(cases, trials, offset):
    curve, points = (
        BinomialCurves(*np.array([[cases], [trials], [offset]], float)),
        np.linspace(-20, 20, 400_001),
    )
    posterior = softmax(curve([0], points[None])[0] - points**2 / 8)
    mean, below = posterior @ points, np.cumsum(posterior)
    sd = np.sqrt(posterior @ (points - mean) ** 2)

    estimates, above = DatabasePrior.fixed(IndependentPrior(0.25)).summarise(
        curve, [trials], np.array([[mean + sd]])
    )

    assert estimates[:, 0] == pytest.approx(
        [mean, sd, *np.interp([0.025, 0.975], below, points)], abs=0.03 * sd
    )
    assert above.item() == pytest.approx(1 - np.interp(mean + sd, points, below), abs=0.005)


def test_one_report_alone_is_no_signal():
    table = pd.DataFrame({"report_id": range(5000), "product": "Common", "event": ["x"] * 4997 + ["y"] * 3})
    table.loc[4999, "product"] = "Rare"

    pairs = aestan.screen(table, model=SignalModel(prior=IndependentPrior(0.01))).summary()

    row = pairs.set_index("product").loc["Rare"]
    assert (row.n, row.signal, row.verdict) == (1, False, "Too few reports")
    assert row.prob_signal > 0.9


def test_threads_and_dask_give_the_same_numbers(reports, monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr("aestan.signals.companions.pairs._WIDEST_BLOCK", 100)
    in_series = aestan.screen(reports, model=FIXED).summary()
    cluster = distributed.LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address="127.0.0.1:0")

    with cluster, distributed.Client(cluster) as client, ThreadPoolExecutor(2) as threads:
        for executor in (threads, client.get_executor()):
            pd.testing.assert_frame_equal(
                aestan.screen(reports, model=FIXED, executor=executor).summary(), in_series
            )


def test_what_belongs_to_one_product_is_refused(reports):
    with pytest.raises(InputError, match="aestan signals"):
        aestan.screen(reports, model=SignalModel(negative_controls=list(reports.events[:12])))


def test_other_kinds_follow_the_clinical_events_and_none_is_lost(reports, fit):
    table = aestan.screen(reports, model=FIXED, kinds={"E000": "test"}).summary()

    assert len(table) == len(fit.pairs)
    assert (table.tail(10).event == "E000").all()
    assert table.iloc[-10][["product", "kind", "signal"]].tolist() == ["P00", "test", True]


def test_past_a_spreadsheet_the_csv_keeps_every_signal_and_parquet_keeps_all(fit, monkeypatch, tmp_path):
    monkeypatch.setattr(files, "SPREADSHEET_ROWS", 1000)
    monkeypatch.setattr(files, "_SHORT_ROWS", 100)
    monkeypatch.setattr(files, "_EXACT_ROWS", 10)
    (tmp_path / "all.parquet").write_bytes(fit.documents()["summary.parquet"])

    short = fit.tables()["summary"]

    assert (len(short), short.signal.sum()) == (100, len(fit.signals()))
    assert str(short.log_ror.iloc[0]) == f"{fit.pairs.log_ror[0]:.5g}"
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "all.parquet"), fit.pairs)


def test_plots_show_the_first_pairs_and_every_shrunk_ratio(fit):
    labels = [label.get_text() for label in fit.plot_pairs(3).get_yticklabels()]
    points = np.concatenate([line.get_ydata() for line in fit.plot_shrinkage().lines])

    assert set(labels) == {f"{product}: {event}" for product, event in RAISED}
    assert np.sort(points) == pytest.approx(np.sort(fit.pairs.ebgm))
