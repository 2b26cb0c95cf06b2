"""Each plot of a signal fit shows the fit's own numbers."""

import numpy as np
import pytest
from signal_data import SIDES

import aestan


@pytest.fixture(scope="module")
def fit():
    cohort = aestan.simulate_reports(6000, 6000, 40, n_raised=4, seed=1).cohort(*SIDES)
    sampler = aestan.Sampler(warmup=150, draws=100, retries=0)
    fit = aestan.SignalModel(list(cohort.events[:12]), sampler=sampler).fit(cohort, seed=1)
    return fit.including({"raised": list(cohort.events[-4:]), "plain": list(cohort.events[12:30])})


def labels(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def test_the_forest_names_the_first_events(fit):
    assert labels(fit.plot_forest(5)) == fit.summary().event[:5].tolist()


def test_the_caterpillar_orders_every_estimate(fit):
    assert fit.plot_caterpillar().lines[0].get_ydata() == pytest.approx(np.sort(fit.summary().adjusted_ror))


def test_the_mixture_is_a_density(fit):
    ratio, density = fit.plot_mixture().lines[0].get_data()

    assert np.trapezoid(density, np.log(ratio)) == pytest.approx(1, abs=0.05)


def test_the_heat_map_is_the_co_clustering_in_order(fit):
    expected = fit.co_clustering(fit.summary().sort_values("log_ror").event)

    assert np.asarray(fit.plot_co_clustering().images[0].get_array()) == pytest.approx(expected.to_numpy())


def test_the_overlap_counts_the_models_signals(fit):
    assert labels(fit.plot_overlap())[0] == f"Mixture ({len(fit.signals())})"


def test_the_calibration_has_a_point_for_each_signal_and_control(fit):
    assert [len(line.get_xdata()) for line in fit.plot_calibration().lines[:2]] == [len(fit.signals()), 12]


def test_the_enriched_group_comes_first(fit):
    assert labels(fit.plot_enrichment()) == ["raised", "plain"]
