"""Each product's effect given the others, against logistic regression and exact conditional likelihoods."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from scipy.special import expit
from signal_data import by_event, reports_of, simulated_database

import aestan
from aestan import IndependentPrior, SignalModel
from aestan.signals.companions.tables import match_tables

VAGUE = SignalModel(prior=IndependentPrior(0.01))


def screened(reports, **options):
    return aestan.screen(reports, model=VAGUE, **options).summary().set_index(["product", "event"])


def logistic(design, outcome):
    """Return the estimates and standard errors."""

    def score(beta):
        return design.T @ (outcome - expit(design @ beta))

    beta = optimize.root(score, np.r_[-3, np.zeros(design.shape[1] - 1)]).x
    chance = expit(design @ beta)
    return beta, np.sqrt(np.diag(np.linalg.inv((design.T * chance * (1 - chance)) @ design)))


def given_together(share, seed, ratios=(5, 1), size=24_000):
    """P00 raises E000. ``share`` of the reports of each of P00 and P01 name the other; six products stand alone."""
    rng = np.random.default_rng(seed)
    named = np.eye(8, dtype=bool)[rng.integers(8, size=size)]
    named[named[:, :2].any(axis=1) & (rng.random(size) < share / (2 - share)), :2] = True
    truth = np.zeros((8, 25))
    truth[:2, 0] = np.log(ratios)
    return reports_of(named, truth, seed, baseline=(-5, -4.9))


@pytest.mark.parametrize(
    "tables",
    [
        [(30, 400, 20, 3000), (5, 900, 9, 100), (0, 50, 12, 7000)],
        [(700, 1000, 2500, 6000), (40, 45, 20, 30)],
        [(1, 2, 0, 2)] * 30 + [(0, 2, 1, 2)] * 10 + [(2, 2, 1, 2)] * 10,
        [(6, 100, 0, 900), (2, 500, 0, 500)],
    ],
    ids=["uneven", "common", "tiny", "one-sided"],
)
def test_one_binomial_matches_the_exact_tables(tables):
    cases, size, others, rest = np.array(tables, float).T
    total, points = cases + others, np.linspace(-3, 6, 181)
    curve = match_tables(
        np.zeros(len(total), int),
        size,
        rest,
        total,
        total * size / (size + rest),
        cases.sum(keepdims=True),
        np.zeros(1),
    )

    exact = stats.nchypergeom_fisher.logpmf(cases, size + rest, size, total, np.exp(points)[:, None]).sum(
        axis=1
    )
    matched = curve([0], points[None])[0]

    near = exact > exact.max() - 2
    assert (matched - matched.max())[near] == pytest.approx((exact - exact.max())[near], abs=0.35)


def test_estimates_agree_with_a_regression_on_every_product():
    truth = np.zeros((12, 25))
    truth[[0, 1, 5, 7], [0, 1, 2, 3]] = np.log([4, 3, 0.4, 5])
    reports = simulated_database(truth, 40_000, seed=2)
    table = screened(reports, adjust="age")
    design = np.column_stack(
        [np.ones(len(reports)), reports.table["age"] < 1, reports.product_matrix.toarray()]
    )

    for product, event in [(0, 0), (1, 0), (1, 1), (0, 1), (5, 2), (7, 3)]:
        beta, error = logistic(design, reports.event_matrix[:, [event]].toarray()[:, 0])
        row = table.loc[(reports.products[product], reports.events[event])]
        assert row.log_ror == pytest.approx(beta[2 + product], abs=error[2 + product])


def test_two_products_give_the_plain_odds_ratio_even_of_a_common_event():
    named = np.eye(2, dtype=bool)[np.random.default_rng(1).binomial(1, 0.2, 20_000)]
    table = screened(reports_of(named, np.array([[1.0, -0.5], [0, 0]]), 1, baseline=(-0.5, 0)))

    assert table.log_ror.to_numpy() == pytest.approx(np.log(table.ror_mh), abs=0.005)
    assert table.sd.to_numpy() == pytest.approx(np.log(table.ror_mh_upper / table.ror_mh) / 1.96, rel=0.03)


def test_a_product_that_is_only_ever_added_is_compared_with_its_absence():
    rng = np.random.default_rng(3)
    named = np.eye(5, dtype=bool)[rng.choice(4, 30_000, p=[0.25, 0.4, 0.2, 0.15])]
    named[:, 4] = rng.random(len(named)) < np.where(named[:, 0], 0.7, 0.1)

    row = screened(reports_of(named, np.log([[2], [1], [1], [8], [1]]), 3, (-3.5, -3.4))).loc[("P04", "E000")]

    assert abs(row.log_ror) < 3 * row.sd


@pytest.mark.parametrize("share", [0.9, 0.99, 1.0])
def test_the_true_cause_is_never_cleared_and_a_called_companion_is_marked(share):
    rows = pd.concat(screened(given_together(share, seed)).xs("E000", level="event") for seed in range(8))
    cause, companion = rows.loc["P00"], rows.loc["P01"]

    assert cause.signal.all()
    assert cause.log_ror.mean() == pytest.approx(np.log(5), abs=0.2)
    assert (companion.shared_with == "P00").sum() >= companion.signal.sum() - 1
    assert (cause.shared_with == "P01").tolist() == (companion.shared_with == "P00").tolist()
    if share == 1:
        assert companion.signal.all()
    if share == 0.9:
        assert companion.signal.sum() <= 2


def test_two_real_causes_each_keep_their_own_effect():
    table = screened(given_together(0.6, 1, (4, 4), 60_000)).xs("E000", level="event")[:2]

    assert set(table.index) == {"P00", "P01"}
    assert (abs(table.log_ror - np.log(4)) < 3 * table.sd).all()
    assert (table.shared_with == "").all()


def test_three_inseparable_products_all_name_each_other():
    named = np.eye(6, dtype=bool)[np.random.default_rng(1).integers(6, size=20_000)]
    named[named[:, 0] | named[:, 1] | named[:, 2], :3] = True
    truth = np.zeros((6, 25))
    truth[1, 0] = np.log(6)

    table = screened(reports_of(named, truth, 1, (-5, -4.9))).xs("E000", level="event").sort_index()[:3]

    assert table.shared_with.tolist() == ["P01; P02", "P00; P02", "P00; P01"]
    assert (abs(table.log_ror - np.log(6)) < 3 * table.sd).all()


def test_companions_are_allowed_for_against_a_comparator_unless_switched_off():
    reports = given_together(0.7, 1)

    adjusted, plain = (
        by_event(VAGUE.fit(reports.cohort("P01", "P05", companions=companions), 1)).loc["E000"]
        for companions in (None, False)
    )

    assert plain.signal
    assert abs(adjusted.log_ror) < 3 * adjusted.sd
    assert not adjusted.signal


def test_regression_curves_do_not_quietly_drop_the_companions():
    with pytest.raises(aestan.InputError, match="companions=False"):
        SignalModel(curve="regression").fit(given_together(0.9, 1).cohort("P00"))
