"""Baselines, comparison, the report and saved fits."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import softmax
from signal_data import SIDES, by_event, stratified, two_groups

import aestan
from aestan import IndependentPrior, InputError, Sampler, SignalModel
from aestan.core import to_plain
from aestan.signals import compare_fits

HOSTILE = ["<script>alert(1)</script>", "=1+1", r"$\bad{$", "_hidden"]


@pytest.fixture(scope="module")
def full_fit():
    reports = aestan.simulate_reports(6000, 6000, 40, n_raised=4, seed=1)
    reports = reports.pool_events(
        {name: [event] for name, event in zip(HOSTILE, reports.events[-4:], strict=True)}
    )
    plain = [event for event in reports.events if event not in HOSTILE]
    model = SignalModel(negative_controls=plain[:12], sampler=Sampler(warmup=150, draws=100, retries=0))
    fit = model.fit(reports.cohort(*SIDES, adjust=["age", "sex"]), seed=1)
    return fit.including({HOSTILE[0]: HOSTILE, HOSTILE[2]: plain[10:25]}, baselines=True)


def test_independent_prior_matches_quadrature():
    counts, points = [(3, 0), (40, 25), (0, 9)], np.linspace(-50, 50, 4001)
    model = SignalModel(prior=IndependentPrior(0.01), sampler=Sampler(draws=5000))
    fit = model.fit(two_groups(counts, 10**7, 10**7), seed=1)
    expected_dic = 0

    for (one, other), row in zip(counts, by_event(fit).itertuples(), strict=True):
        log_likelihood = one * points - (one + other) * np.logaddexp(0, points)
        posterior = softmax(log_likelihood + stats.norm.logpdf(points, 0, 10))
        mean = posterior @ points
        assert row.log_ror == pytest.approx(mean, abs=4 * row.sd / np.sqrt(20_000))
        assert row.sd == pytest.approx(np.sqrt(posterior @ (points - mean) ** 2), rel=0.03)
        expected_dic += 2 * (np.interp(mean, points, log_likelihood) - posterior @ log_likelihood)

    assert compare_fits({"vague": fit}).effective_parameters.item() == pytest.approx(expected_dic, abs=0.1)


def test_a_prior_that_rules_out_the_data_is_refused():
    cohort = two_groups([(50, 50), (5000, 100)], 50_000, 50_000)

    with pytest.raises(InputError, match="precision 100 all but rules out the data of e1"):
        SignalModel(prior=IndependentPrior(100)).fit(cohort, seed=1)


def test_the_report_claims_no_ceiling_that_strata_break(tmp_path):
    cohort = stratified([(30, 100, 10, 1000), (0, 100_000, 0, 100)])
    fit = SignalModel(prior=IndependentPrior()).fit(cohort, seed=1)

    assert 2 ** fit.summary().ic.item() > 5 * (cohort.n_target + cohort.n_comparator) / cohort.n_target
    assert "cannot much exceed" not in fit.report(tmp_path / "report.html").read_text()


def test_without_strata_the_odds_ratio_votes_once():
    # The PRR and the ROR flag the first event; IC and EBGM, with so large a target, do not.
    cohort = two_groups([(300, 14)], 90_000, 10_000)
    fit = SignalModel(prior=IndependentPrior(), rule=aestan.SignalRule(ror=10)).fit(cohort, seed=1)

    (row,) = fit.page().context["events"].itertuples()
    assert (row.flagged_by, row.signal, row.disputed) == ("PRR, ROR, MH ROR", False, False)


def test_only_fits_of_the_same_curves_are_compared():
    model, cohort = SignalModel(prior=IndependentPrior()), two_groups([(30, 9)], 500, 500)
    fit = model.fit(cohort, seed=1)

    for other in (
        model.fit(two_groups([(31, 9)], 500, 500), seed=1),
        SignalModel.paper(prior=IndependentPrior()).fit(cohort, seed=1),
    ):
        with pytest.raises(InputError, match="not fits of the same curves"):
            compare_fits({"one": fit, "other": other})


def test_report_keeps_text_as_text_and_names_its_rule(full_fit, tmp_path):
    html = full_fit.report(tmp_path / "report.html").read_text()

    assert set(full_fit.signals().event) >= set(HOSTILE)
    assert html.count("<script") == 1
    assert "&lt;script&gt;alert(1)" in html
    assert "http" not in html.replace("http-equiv", "").split("base64")[0]
    assert html.count("<img") == 7
    for phrase in ("all 12 negative controls", "not a cause", "DIC of the curves", "simulated", "provenance"):
        assert phrase in html


def test_cases_are_the_target_reports_with_the_event(full_fit):
    counts = (
        full_fit.cases().groupby("event").agg(n_target=("report_id", "nunique"), n_serious=("serious", "sum"))
    )

    assert (counts == full_fit.signals().set_index("event").loc[counts.index, counts.columns]).all(axis=None)
    assert len(counts) == len(full_fit.signals())


def test_a_saved_fit_comes_back_whole(full_fit, tmp_path):
    loaded = aestan.load(full_fit.save(tmp_path / "fit.nc"))

    assert loaded.model == full_fit.model
    assert to_plain(loaded.facts()) == to_plain(full_fit.facts())
    assert loaded.idata.identical(full_fit.idata)
    for name, table in full_fit.tables().items():
        pd.testing.assert_frame_equal(loaded.tables()[name], table)


def test_format_1_still_opens(tmp_path):
    fit = aestan.load(Path(__file__).parents[1] / "fixtures/format1/signals.nc")

    assert (fit.cohort.n_target, fit.cohort.n_comparator) == (400, 400)
    assert list(fit.signals().event) == ["Simulated raised event 0001"]
    assert fit.signals().prob_signal.item() == 0.94125
    assert fit.enrichment().set_index("group").n_signals.to_dict() == {"raised": 1, "others": 0}
    assert len(fit.cases()) == fit.signals().n_target.item()
    assert "all 10 negative controls" in fit.report(tmp_path / "report.html").read_text()
