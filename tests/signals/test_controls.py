"""Negative controls, the empirical null and enrichment."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from signal_data import by_event, simulated_cohort, two_groups

from aestan import IndependentPrior, InputError, SignalModel, SignalRule
from aestan.signals.calls.enrichment import enrichment_table, odds_ratios
from aestan.signals.calls.rules import false_discovery_rates, probability_error

RAISED = [f"e{j}" for j in range(8)]
CONTROLS = [f"e{j}" for j in range(100, 136)]
GROUPS = {"planted": [f"e{j}" for j in range(20)]} | {
    f"other {k}": [f"e{j}" for j in range(20 * k, 20 * k + 20)] for k in range(1, 20)
}


@pytest.fixture(scope="module")
def doubled():
    """Every event's odds doubled, and eight truly raised."""
    truth = np.log(2) + np.log(5) * (np.arange(400) < 8)
    cohort = simulated_cohort(truth, 60_000, 40_000, seed=1, baseline=(-7.5, -5))
    return SignalModel(negative_controls=CONTROLS).fit(cohort, seed=1)


@pytest.mark.parametrize(
    "rule", [SignalRule(), SignalRule(controls_exceeded=35), SignalRule(empirical_null=True)], ids=str
)
def test_controls_find_the_raised_events_and_few_others(doubled, rule):
    found = set(doubled.with_rule(rule).signals().event)

    assert doubled.diagnostics.ok
    assert found >= set(RAISED)
    assert len(found) - len(RAISED) < 0.01 * 392


def test_the_rule_is_applied_within_each_draw(doubled):
    draws = doubled.idata.posterior.log_ror
    exceeded = (draws > draws.sel(event=CONTROLS).rename(event="control")).sum("control")

    table = by_event(doubled.with_rule(SignalRule(controls_exceeded=30))).drop(CONTROLS)

    assert table.prob_signal.to_numpy() == pytest.approx(
        (exceeded >= 30).mean(["chain", "draw"]).sel(event=list(table.index))
    )
    assert "30 of 36 negative controls" in table.rule.iloc[0]


def test_only_the_planted_group_is_enriched(doubled):
    table = doubled.enrichment(GROUPS)

    assert list(table.group[table.enriched]) == ["planted"]


def test_one_bad_control_is_named(doubled):
    spoilt = doubled.with_rule(negative_controls=[*CONTROLS, "e0"])
    controls = spoilt.controls().set_index("event")

    assert len(spoilt.signals()) < 4
    assert list(controls.index[controls.dominates]) == ["e0"]
    assert controls.signals_without["e0"] == len(doubled.signals()) - 1
    assert "'e0' dominates" in spoilt.warnings[0]
    assert not doubled.warnings


def test_events_with_no_data_are_not_signals_once_a_control_is_left_out():
    cohort = two_groups([(10, 4000)] * 11 + [(20, 4000)] + [(0, 0)] * 5, 50_000, 50_000)
    model = SignalModel([f"e{number}" for number in range(12)], prior=IndependentPrior())

    fit = model.fit(cohort, seed=1)

    assert (fit.controls().signals_without == 0).all()
    assert not fit.warnings


def test_controls_too_rare_to_be_of_use_are_pointed_out():
    cohort = two_groups([(400, 40)] + [(2, 1), (3, 0), (1, 2)] * 5, 9000, 9000)
    model = SignalModel([f"e{j}" for j in range(1, 16)], prior=IndependentPrior())

    assert "too rare or too varied" in model.fit(cohort, seed=1).warnings[0]


@pytest.mark.parametrize("needed", [1, 20, 36])
def test_leave_one_out_bars_match_dropping_the_control(doubled, needed):
    calls = doubled.with_rule(SignalRule(controls_exceeded=needed)).calls
    without_first = np.sort(calls.log_ror[..., calls.controls.positions[1:]])[..., max(needed - 2, 0)]

    assert np.array_equal(calls.controls.bars_without_each(calls.log_ror, calls.rule)[..., 0], without_first)


def test_empirical_null_recovers_bias_and_spread():
    truth = np.random.default_rng(2).normal(0.5, 0.3, 200)
    cohort = simulated_cohort(truth, 60_000, 40_000, seed=2, baseline=(-7, -5))
    model = SignalModel([f"e{j}" for j in range(100)], SignalRule(empirical_null=True), IndependentPrior())

    fit = model.fit(cohort, seed=1)

    null = fit.calls.null
    assert null.posterior @ null.mean == pytest.approx(truth[:100].mean(), abs=0.05)
    assert null.posterior @ null.sd == pytest.approx(truth[:100].std(), abs=0.05)
    assert stats.kstest(by_event(fit).calibrated_p[100:], "uniform").pvalue > 0.001


def test_unusable_controls_are_listed_and_too_few_refused():
    cohort = two_groups([(30, 20)] * 12 + [(1, 0)], 900, 900, min_reports=3)
    model = SignalModel(negative_controls=["e1", "e12", "Never reported", "e2x"])

    with pytest.raises(InputError, match="Only 1 of the 4") as refusal:
        model.fit(cohort, seed=1)

    assert "e12: set aside by the event filter" in str(refusal.value)
    assert "Never reported: in no report" in str(refusal.value)
    assert "Did you mean 'e2'" in str(refusal.value)


def test_unusable_controls_are_refused_as_soon_as_they_are_given(doubled):
    with pytest.raises(InputError, match="Only 3 of the 3"):
        doubled.with_rule(negative_controls=CONTROLS[:3])


def test_missing_controls_are_noted_when_enough_remain(doubled):
    fit = doubled.with_rule(negative_controls=[term.upper() for term in CONTROLS] + ["Absent", *CONTROLS[:3]])

    assert fit.signals().equals(doubled.signals())
    assert "Negative controls not used (in no report): Absent." in fit.notes


def test_repeats_case_and_overlap_in_a_map_change_nothing(doubled):
    clean = pd.DataFrame(
        [(event, group) for group in GROUPS for event in GROUPS[group]], columns=["event", "group"]
    )[:380]
    untidy = pd.concat(
        [
            clean,
            clean.assign(event=clean.event.str.upper()),
            pd.DataFrame({"event": ["zz"], "group": "planted"}),
        ]
    )
    overlapping = pd.concat([clean, clean[:30].assign(group="second")])
    expected = doubled.enrichment(clean)

    counted = expected.assign(n_unmatched=(expected.group == "planted").astype(int))
    pd.testing.assert_frame_equal(doubled.enrichment(untidy), counted)
    pd.testing.assert_frame_equal(
        doubled.enrichment(overlapping).query("group != 'second'").reset_index(drop=True), expected
    )
    note = doubled.including(untidy).notes[-1]
    assert "20 events of 400 in no group" in note and "1 grouped term not among" in note


@pytest.mark.parametrize(
    ("inside", "outside", "expected"),
    [(2, 10, (2 / 3) / (10 / 985)), (0, 0, 0), (0, 7, 0), (1, 0, (1.005 / 4.005) / (0.995 / 995.995))],
    ids=["full-table", "no-signal-anywhere", "none-inside", "none-outside"],
)
def test_enrichment_odds_ratio_by_hand(inside, outside, expected):
    assert odds_ratios(*np.array([inside, outside, 5.0, 995.0])) == pytest.approx(expected)


def test_a_group_of_everything_is_not_enriched():
    passed = np.tile([True, False], (10, 1))
    groups = pd.DataFrame({"event": ["a", "b"], "group": "all"})

    assert not enrichment_table(passed, passed[0], pd.Index(["a", "b"]), groups).enriched.item()


def test_false_discovery_rate_by_hand():
    assert false_discovery_rates(np.array([0.9, 1.0, 0.5, 0.9])) == pytest.approx(
        [0.2 / 3, 0, 0.7 / 4, 0.2 / 3]
    )


def test_monte_carlo_error_matches_repeated_runs():
    sticky = np.repeat(np.random.default_rng(1).random((4, 100, 600)) < 0.8, 5, axis=1)

    assert probability_error(sticky).mean() == pytest.approx(sticky.mean(axis=(0, 1)).std(), rel=0.12)
