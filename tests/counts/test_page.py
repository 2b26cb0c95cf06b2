import re

import numpy as np
import pandas as pd
import pytest

from aestan import read_reports
from aestan.counts import CountDistribution, CountModel, simulate_counts
from aestan.counts.results.frequencies import goodness_of_fit


@pytest.fixture(scope="module")
def rows():
    return simulate_counts(1500, seed=1)


@pytest.fixture(scope="module")
def fit(rows):
    return CountModel("aec ~ age + sex + serious + vaccine", "~ serious").fit(rows, seed=1)


def opening(fit, folder):
    html = fit.report(folder / "report.html").read_text()
    return " ".join(re.sub("<[^>]*>", " ", html[html.index("<h1") : html.index("<h2")]).split())


def test_the_page_opens_with_what_is_counted_what_changes_it_and_the_fit(fit, rows, tmp_path):
    text, men = opening(fit, tmp_path), fit.ratio("sex").iloc[0]

    assert f"In 1,500 reports, the number of events in a report averages {rows['aec'].mean():.2f}" in text
    assert (
        f"Where sex is M, the count is {1 - men.ratio:.0%} lower (95% interval {1 - men.upper:.0%} to "
        in text
    )
    assert f"Where age is {rows['age'].quantile(0.75):g}, the count is" in text
    assert "than where serious is no" in text
    assert "No clear difference: vaccine B against A." in text
    assert "The model fits: " in text
    assert f"age {rows['age'].min()} to {rows['age'].max()}; sex F, M" in text
    assert "R-hat" not in text


def test_a_poor_fit_and_a_dropped_covariate_are_named(rows, tmp_path):
    fit = CountModel("aec ~ sex + odd", family="PO").select(rows.assign(odd=rows.index % 2), seed=1)

    text = opening(fit, tmp_path)

    assert fit.cautions[0].startswith("The model fits poorly")
    assert "The model fits poorly" in text
    assert "not improving the model: odd." in text


def test_reports_give_their_period_and_filters(tmp_path):
    tidy = pd.DataFrame({"report_id": [1, 1, 2, 3], "product": "P", "event": list("abab")})
    tidy["age"] = 20
    tidy["date"] = ["2021-03-01", "2021-03-01", "2021-01-05", "2022-02-02"]

    fit = CountModel("aec ~ 1", family="ZTP").fit(read_reports(tidy).filter(min_age=12, max_age=29))

    assert "Reports of 2021-01-05 to 2022-02-02. Only ages 12 to 29." in opening(fit, tmp_path)


@pytest.mark.parametrize(
    ("scale", "excess", "verdict"),
    [(1, 5, "good"), (1, 40, "poor"), (1000, 5, "close"), (0.01, 0, "unknown")],
)
def test_the_verdict_weighs_both_chance_and_size(scale, excess, verdict):
    expected = scale * np.array([400.0, 300, 200, 100])
    observed = expected + scale * excess * np.array([1, -1, 1, -1])
    table = pd.DataFrame(
        {"count_from": range(4), "count_to": [0, 1, 2, np.inf], "observed": observed, "expected": expected}
    )

    found = goodness_of_fit(table, 1)

    assert found.verdict == verdict
    assert verdict == "good" or found.misplaced == pytest.approx(excess / 500, rel=0.06)
    assert not excess or found.worst.startswith("a count of 3 or more occurs")


def test_the_rootogram_hangs_the_observed_from_the_expected(fit):
    ax, table = fit.plot_rootogram(), fit.frequencies()

    assert [bar.get_height() ** 2 for bar in ax.containers[0]] == pytest.approx(table["observed"].tolist())
    assert ax.lines[0].get_ydata() ** 2 == pytest.approx(table["expected"].tolist())


def test_the_forest_shows_every_ratio(fit):
    ax = fit.plot_ratios()

    assert ax.collections[1].get_offsets()[:, 0].tolist() == pytest.approx(
        [*fit.ratios["ratio"], *fit.quartile_ratios["ratio"]]
    )
    assert ax.get_yticklabels()[0].get_text() == "sex: M against F"


def test_the_term_panels_show_each_parameter_over_each_covariate(fit):
    panels, curves = fit.plot_terms(), fit.term_effects().groupby(["parameter", "covariate"], sort=False)

    assert [(ax.get_ylabel(), ax.get_xlabel()) for ax in panels] == [name for name, _ in curves]
    for ax, (_, curve) in zip(panels, curves, strict=True):
        assert ax.lines[0].get_ydata() == pytest.approx(curve["estimate"].tolist())


def test_the_boxes_show_each_groups_mean(fit, rows):
    means = [line.get_xdata()[0] for line in fit.plot_counts().lines if line.get_marker() == "D"]

    assert means[:3] == pytest.approx([rows["aec"].mean(), *rows.groupby("sex")["aec"].mean()])


def test_the_residual_panels_and_the_worm_show_the_residuals():
    fit = CountModel("y ~ 1", family="PO").fit(
        pd.DataFrame({"y": CountDistribution("PO", 3).sample(200, 1)}), seed=1
    )

    (lags, _, quantiles, _), worm = fit.plot_residuals(1), fit.plot_worm(1).lines[2]

    assert [top[1] for _, top in lags.collections[0].get_segments()] == pytest.approx(
        fit.residual_acf().tolist()
    )
    assert quantiles.lines[0].get_ydata() == pytest.approx(np.sort(fit.residuals()))
    assert worm.get_xdata() + worm.get_ydata() == pytest.approx(np.sort(fit.residuals()))
