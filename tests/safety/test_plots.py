"""Each plot shows the fit's own numbers."""

import numpy as np
import pytest
from matplotlib.collections import LineCollection, PathCollection

from aestan import InputError, read_adam, simulate_trial
from aestan.safety import SafetyModel


@pytest.fixture(scope="module")
def fit():
    adsl, adae = simulate_trial(80, ("Placebo", "Drug"), terms=6, body_systems=2, seed=1)
    trial = read_adam(adsl.assign(SEX=["F", "M"] * 80), adae, columns="SEX")
    return SafetyModel(by="SEX").with_draws(400).fit(trial, seed=1)


def line(ax, label):
    (found,) = (each for each in ax.lines if each.get_label() == label)
    return found.get_xydata().T


def points(ax, label):
    (found,) = (
        each for each in ax.collections if isinstance(each, PathCollection) and each.get_label() == label
    )
    return np.asarray(found.get_offsets()).T


def limits(ax):
    (found,) = (each for each in ax.collections if isinstance(each, LineCollection))
    return np.array(found.get_segments())[:, :, 0]


def labels(ax):
    return [each.get_text() for each in ax.get_yticklabels()]


def test_rates_and_differences(fit):
    expected = {
        fit.rates.plot_rates: fit.summary()["rate"][1],
        fit.rates.plot_differences: fit.rates.contrasts()["difference"][0],
    }

    for plot, median in expected.items():
        x, density = line(plot(), "Drug")
        assert np.trapezoid(density[x < median], x[x < median]) == pytest.approx(0.5, abs=0.04)


def test_skellam(fit):
    x, y = line(fit.rates.plot_skellam(), "Drug")

    np.testing.assert_allclose(y, fit.rates.skellam().set_index("difference")["probability"][x])
    assert y.sum() > 0.98


def test_mean_variance(fit):
    expected = fit.rates.mean_variance().query("arm == 'Drug'")[["mean", "variance"]]

    np.testing.assert_allclose(points(fit.rates.plot_mean_variance(), "Drug").T, expected)


def test_curves(fit):
    timing = fit.timing
    first, mean = (table.query("arm == 'Drug'") for table in (timing.first_event, timing.mean_cumulative))

    np.testing.assert_allclose(line(timing.plot_first_event(), "Drug").T, first[["day", "kaplan_meier"]])
    np.testing.assert_allclose(line(timing.plot_mean_cumulative(), "Drug").T, mean[["day", "mean"]])


def test_risks(fit):
    dots, forest = fit.terms.plot_risks(top=4)

    rows = fit.terms.summary().set_index("term").loc[labels(dots)]
    assert len(rows) == 4
    np.testing.assert_allclose(points(dots, "Drug")[0], 100 * rows["with_event"] / 80)
    np.testing.assert_allclose(limits(forest), 100 * rows[["risk_difference_lower", "risk_difference_upper"]])


def test_effects(fit):
    ax, rows = fit.terms.plot_effects(top=3), fit.terms.ranked().head(3)

    assert (labels(ax), ax.get_xlabel()) == (rows["term"].tolist(), "Hazard ratio against Placebo")
    np.testing.assert_allclose(limits(ax), rows[["lower", "upper"]])


def test_subgroups(fit):
    ax = fit.plot_subgroups("Severe")

    whole, parts = (
        table.query("group == 'Severe' and arm == 'Drug'") for table in (fit.groups, fit.subgroups)
    )
    assert labels(ax) == ["All subjects", "SEX: F", "SEX: M"]
    np.testing.assert_allclose(points(ax, "Drug")[0], [*whole["hazard_ratio"], *parts["pooled_ratio"]])
    np.testing.assert_allclose(limits(ax)[1:], parts[["pooled_lower", "pooled_upper"]])
    with pytest.raises(InputError, match="Did you mean 'Severe'"):
        fit.plot_subgroups("Sever")
