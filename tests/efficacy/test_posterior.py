import numpy as np
import pandas as pd
import pytest
from efficacy.reference import conditional_prob_above, two_binomial_grid
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from aestan import EfficacyModel, InputError
from aestan.efficacy import EfficacyPrior
from aestan.efficacy.exact import classical
from aestan.efficacy.exact.arms import ArmCounts

UNDER_FIVES = ArmCounts.checked((23, 27), (1552, 776))


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("paper", [0.5626, 0.5787, 0.2757, 0.7571, 0.9669, 0.7323]),
        ("binomial", [0.5518, 0.5684, 0.2569, 0.7514, 0.9595, 0.7022]),
        ("conditional", [0.5515, 0.5685, 0.2522, 0.7531, 0.9578, 0.7004]),
    ],
)
def test_the_papers_trial_gives_the_reference_values(method, expected):
    posterior = EfficacyModel(method=method).posterior(UNDER_FIVES)

    actual = [1 - posterior.mean_ratio(), *posterior.describe(0.95, [0.3, 0.5]).values()]

    assert actual == pytest.approx(expected, abs=5.1e-5)


@pytest.mark.parametrize(
    "cases", [(0, 0), (0, 10), (10, 0), (1, 1), (8, 162), (900, 300), (10**7, 2 * 10**7)]
)
@pytest.mark.parametrize("shapes", [(0.700102, 1), (0.05, 0.1), (300, 2)])
def test_equal_arms_give_the_conjugate_beta(cases, shapes):
    posterior = EfficacyModel(EfficacyPrior.beta(*shapes)).posterior(ArmCounts.checked(cases, None, (5, 5)))
    a, b = np.add(shapes, cases)
    levels = np.array([1e-4, 0.025, 0.5, 0.975])

    assert stats.betaprime.cdf(np.exp(posterior.quantile(levels)), a, b) == pytest.approx(levels, abs=1e-7)
    assert posterior.mean_ratio() == pytest.approx(a / (b - 1) if b > 1 else np.nan, rel=1e-6, nan_ok=True)


@pytest.mark.parametrize(("cases", "ratio"), [((0, 6), 3), ((40, 2), 0.25), ((12, 30), 2)])
def test_unequal_arms_and_a_mixture_match_adaptive_quadrature(cases, ratio):
    parts = [(9, 60, 0.4), (0.700102, 1, 0.6)]
    model = EfficacyModel(EfficacyPrior(*zip(*parts, strict=True)))

    actual = model.posterior(ArmCounts.checked(cases, None, (ratio, 1))).prob_above([-60, 0.3, 0.9])

    assert actual == pytest.approx(
        [conditional_prob_above(v, cases, ratio, parts) for v in (-60, 0.3, 0.9)], abs=1e-7
    )


@pytest.mark.parametrize("method", ["binomial", "paper"])
@pytest.mark.parametrize(
    ("cases", "subjects"),
    [((5, 18), (20, 20)), ((0, 4), (300, 100)), ((20, 9), (20, 10)), ((9000, 9100), (10**4, 10**4))],
)
def test_two_binomials_match_a_grid_over_both_risks(method, cases, subjects):
    vaccine, control, mass = two_binomial_grid(cases, subjects, paper=method == "paper")
    posterior = EfficacyModel(method=method).posterior(ArmCounts.checked(cases, subjects))

    below = [mass[np.log(vaccine / control) < x].sum() for x in posterior.quantile([0.025, 0.5, 0.975])]

    assert below == pytest.approx([0.025, 0.5, 0.975], abs=1e-3)
    assert posterior.mean_ratio() == pytest.approx((mass * vaccine / control).sum(), rel=1e-3)


@pytest.mark.parametrize("method", ["binomial", "conditional"])
@pytest.mark.parametrize("subjects", [(5000, 5000), (9000, 1000), (1000, 9000)])
def test_no_cases_give_back_the_prior_at_any_allocation(method, subjects):
    posterior = EfficacyModel(method=method).posterior(ArmCounts.checked((0, 0), subjects))
    ve = np.array([-3, 0, 0.3, 0.9])

    assert posterior.prob_above(ve) == pytest.approx(((1 - ve) / (2 - ve)) ** 0.700102, abs=2e-4)


@given(
    st.lists(st.integers(0, 10**8), min_size=4, max_size=4),
    st.sampled_from(["binomial", "conditional", "paper"]),
)
def test_swapping_the_arms_inverts_the_ratio_under_a_symmetric_prior(counts, method):
    cases, subjects = counts[:2], [counts[0] + counts[2] + 1, counts[1] + counts[3] + 1]
    if not 1e-6 < subjects[0] / subjects[1] < 1e6:
        subjects = [max(subjects)] * 2
    model = EfficacyModel(EfficacyPrior.beta(1, 1), method=method)

    forward = model.posterior(ArmCounts.checked(cases, subjects)).quantile([0.025, 0.5])
    backward = model.posterior(ArmCounts.checked(cases[::-1], subjects[::-1]))

    assert backward.cdf(-forward) == pytest.approx([0.975, 0.5], abs=1e-5)


def published(row, shift):
    """Return a row's estimate and limits in points, its person-times moved apart by `shift` last digits."""
    # Polack and Thomas print person-time to the year, and Sadoff to a tenth.
    step = shift * (0.1 if "Sadoff" in row.source else 1)
    time = row.person_years_vaccine + step, row.person_years_control - step
    trial = ArmCounts.checked((row.cases_vaccine, row.cases_control), None, time)
    _, *limits = EfficacyModel().posterior(trial).describe(0.95).values()
    if row.interval_method == "clopper_pearson":
        limits = classical.clopper_pearson(trial, 0.95)
    return 100 * np.array([classical.observed_ve(trial), *limits])


def test_every_published_figure_is_within_the_rounding_of_its_person_time(shared):
    table = pd.read_csv(shared / "data/efficacy/published_ve.csv")
    table = table[table.interval_method.isin(["beta_binomial", "clopper_pearson"])]
    printed = table[["ve_pct", "lower_pct", "upper_pct"]].to_numpy()

    least, actual, most = (
        np.array([published(row, shift) for row in table.itertuples()]) for shift in (-0.5, 0, 0.5)
    )

    assert len(table) == 23
    assert ((least - 0.05 <= printed) & (printed <= most + 0.05)).all()
    assert np.abs(actual - printed)[table.person_years_vaccine > 1000].max() <= 0.06


def test_the_wald_interval_is_blank_when_everyone_is_a_case():
    assert np.isnan(classical.log_wald(ArmCounts.checked((20, 30), (20, 30)), 0.95)).all()


def test_the_papers_printed_wald_limits_are_the_risk_ratios():
    lower, upper = classical.log_wald(UNDER_FIVES, 0.95)

    assert np.round([lower, upper, 1 - upper, 1 - lower], 2).tolist() == [0.26, 0.75, 0.25, 0.74]


@pytest.mark.parametrize("cases", [(23, 27), (0, 5), (5, 0), (0, 0)])
def test_clopper_pearson_matches_scipy(cases):
    shares = stats.binomtest(cases[0], sum(cases)).proportion_ci() if sum(cases) else (0, 1)

    limits = classical.clopper_pearson(ArmCounts.checked(cases, None, (2, 1)), 0.95)

    assert [1 - 1 / (1 + 2 * (1 - ve)) for ve in limits[::-1]] == pytest.approx(list(shares), abs=1e-9)


@pytest.mark.parametrize(("ve", "lower"), [(0.6, 0.2), (0.95, 0.9), (0.3, -5), (-0.5, -0.6), (0.5, 0.499)])
def test_a_guess_sets_the_median_and_the_lower_limit(ve, lower):
    prior = EfficacyPrior.guess(ve, lower)

    assert 1 - stats.betaprime.ppf([0.5, 0.975], *prior.a, *prior.b) == pytest.approx([ve, lower], abs=1e-7)


def test_borrowing_from_equal_arms_adds_their_cases():
    prior = EfficacyPrior().borrow((8, 162), person_time=(10, 10), weight=0.8)

    assert [*prior.a, *prior.b, *prior.weights] == pytest.approx([8.700102, 0.700102, 163, 1, 0.8, 0.2])


def test_borrowing_allows_for_the_earlier_allocation():
    borrowed = EfficacyPrior().borrow((230, 270), (15520, 7760)).components()[0]

    assert 1 - stats.betaprime.median(*borrowed.a, *borrowed.b) == pytest.approx(1 - 230 / 540, abs=0.002)


def test_a_robust_prior_lets_go_of_a_trial_that_conflicts():
    model = EfficacyModel(EfficacyPrior().borrow((8, 162), person_time=(1, 1)))
    agreeing, conflicting = (ArmCounts.checked(cases, None, (1, 1)) for cases in [(1, 20), (40, 40)])

    assert model.posterior(agreeing).component_weights()[0] > 0.75
    assert model.posterior(conflicting).describe(0.95) == pytest.approx(
        EfficacyModel().posterior(conflicting).describe(0.95), abs=1e-6
    )


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: EfficacyPrior.beta(0, 1), "prior's a"),
        (lambda: EfficacyPrior((1, 2), (1, 2), (0.5, 0.6)), "sum to 1"),
        (lambda: EfficacyPrior.guess(60, 20), "not a percentage"),
        (lambda: EfficacyPrior.guess(0.2, 0.6), "must be below"),
        (lambda: EfficacyPrior.guess(0.5, 0.4999999), "No beta prior"),
        (lambda: EfficacyPrior().borrow((5, 5), (2, 9)), "earlier trial"),
        (lambda: EfficacyModel((1, 1)), "EfficacyPrior"),
        (lambda: EfficacyModel(method="conditonal"), "Did you mean 'conditional'"),
    ],
)
def test_bad_priors_and_settings_are_named(build, message):
    with pytest.raises(InputError, match=message):
        build()
