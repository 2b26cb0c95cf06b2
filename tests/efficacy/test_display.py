"""Each plot shows its data, each interval obeys the level, and each page can be read and printed."""

import numpy as np
import pytest
from efficacy.reference import PFIZER_DESIGN, PFIZER_FUTILITY
from scipy import stats

from aestan import EfficacyModel, EfficacyPrior, Sampler, SequentialDesign, simulate_efficacy
from aestan.efficacy import TimeToCaseModel, simulate_adtte

# In equal arms, theta's posterior is Beta(13, 41).
FLAT = EfficacyModel(EfficacyPrior.beta(1, 1), level=0.99)
FIT = FLAT.fit((12, 40), person_time=(100, 100))
UPPER, MEDIAN, LOWER = 1 - stats.betaprime.ppf([0.005, 0.5, 0.995], 13, 41)
DESIGN = SequentialDesign(**PFIZER_DESIGN, **PFIZER_FUTILITY)
STRAINS = simulate_efficacy({"Alpha": 0.8, "Delta": 0.5}, seed=1)


def first_interval(axes):
    return axes.collections[0].get_segments()[0][:, 0].tolist()


def test_the_level_sets_each_interval_of_one_trial():
    posterior, exact, wald = FIT.intervals().iloc[:, 2:].to_numpy()
    shares = np.array(stats.binomtest(12, 52).proportion_ci(0.99))[::-1]

    assert posterior == pytest.approx([LOWER, UPPER])
    assert exact == pytest.approx(1 - shares / (1 - shares))
    assert wald == pytest.approx(1 - 0.3 * np.exp(stats.norm.ppf([0.995, 0.005]) * (1 / 12 + 1 / 40) ** 0.5))
    assert FIT.sensitivity().loc[0, ["lower", "upper"]].tolist() == pytest.approx([LOWER, UPPER])
    usual = EfficacyModel(FLAT.prior).fit((12, 40), person_time=(100, 100)).summary()
    assert (FIT.summary().lower < usual.lower).all() and (FIT.summary().upper > usual.upper).all()


@pytest.mark.parametrize("pooling", ["separate", "partial"])
def test_the_level_sets_the_subgroups_intervals(pooling):
    narrow, usual = (
        EfficacyModel(level=level, sampler=Sampler(draws=1000)).fit_subgroups(
            STRAINS, pooling=pooling, seed=1
        )
        for level in (0.8, 0.95)
    )

    assert (narrow.summary().filter(like="lower") > usual.summary().filter(like="lower")).all(axis=None)
    assert first_interval(narrow.plot_forest()) == narrow.summary().loc[0, ["lower", "upper"]].tolist()


def test_the_halfeye_shows_the_interval_and_the_median():
    _, interval, _, point = FIT.plot_halfeye().collections

    assert interval.get_segments()[0][:, 0].tolist() == pytest.approx([UPPER, LOWER])
    assert point.get_offsets()[0, 0] == pytest.approx(MEDIAN)


def test_the_densities_are_the_priors_and_the_posteriors():
    posterior, prior = FIT.plot_prior_posterior().lines[:2]

    for line, shapes in ((posterior, (13, 41)), (prior, (1, 1))):
        assert line.get_ydata() == pytest.approx(stats.betaprime.pdf(1 - line.get_xdata(), *shapes))


def test_the_risks_and_the_sensitivity_show_their_tables():
    risks = FIT.plot_risks()

    assert risks.collections[-1].get_offsets()[:, 0].tolist() == [0.12, 0.4]
    assert (
        first_interval(risks)
        == FIT.summary().set_index("quantity").loc["rate_vaccine", ["lower", "upper"]].tolist()
    )
    assert first_interval(FIT.plot_sensitivity()) == pytest.approx([LOWER, UPPER])


def test_a_designs_plots_show_its_boundaries_and_power():
    fit = DESIGN.fit(interim=DESIGN.interim((20, 80)))
    boundaries, power = fit.plot_boundaries(), fit.plot_power().lines[0]

    assert boundaries.lines[0].get_xydata()[0].tolist() == pytest.approx([32, 1 - 6 / 26])
    assert boundaries.collections[0].get_offsets().tolist() == [[100, 0.75]]
    assert np.interp(0.6, *power.get_data()) == pytest.approx(DESIGN.power(0.6))


def everything_from_adtte():
    table = simulate_adtte(0.7, (3000, 3000), 0.05, seed=1).assign(PPROTFL="Y")
    options = {"strata": "REGION", "adjust": "SEX", "from_day": 14, "by": "VARIANT", "population": "PPROTFL"}
    return TimeToCaseModel(waning=True, **options).with_draws(1000).fit(table, seed=1)


@pytest.mark.parametrize(
    ("make", "finding", "scope"),
    [
        (lambda: FIT, "99% credible interval", ["12 cases in 100 units"]),
        (lambda: FLAT.fit_subgroups(STRAINS), "for Delta to", ["2 subgroups"]),
        (lambda: DESIGN.fit(), "at most 53 of its 164 cases", ["5 looks"]),
        (lambda: DESIGN.fit(interim=DESIGN.interim((4, 90))), "90 control cases: success", ["type I error"]),
        (
            everything_from_adtte,
            "differs by VARIANT",
            ["REGION", "SEX", "PPROTFL", "from day 14", "Left out"],
        ),
    ],
    ids=["trial", "subgroups", "design", "interim", "adtte"],
)
def test_a_page_opens_with_its_finding_and_prints_whole(make, finding, scope, browser, tmp_path):
    page = browser.open(make().report(tmp_path / "page.html"))

    assert finding in page.find(".verdict").text
    assert all(words in page.find(".scope").text for words in scope)
    assert not page.cut_off_in_print()
