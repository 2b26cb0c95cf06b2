"""Fits saved by the first format, from a simulated trial with very short chains, must keep opening."""

from pathlib import Path

import pytest

import aestan

FIXTURES = Path(__file__).parents[1] / "fixtures/format1"


def check_rates(fit):
    row = fit.summary().iloc[1]
    assert (row["arm"], row["subjects"], row["events"], row["unit"]) == ("Drug", 12, 90, "patient-year")
    assert row[["rate_ratio", "lower", "upper"]].tolist() == pytest.approx([3.734779, 1.185378, 10.514221])
    assert (fit.model.family, fit.model.baseline) == ("negative_binomial", "constant")


def check_terms(fit):
    row = fit.summary().iloc[3]
    assert (row["term"], row["with_event"], row["control_with_event"]) == ("Simulated term 4 (raised)", 7, 3)
    assert row[["prob_excess", "odds_ratio"]].tolist() == pytest.approx([0.7625, 4.026491])


def check_safety(fit):
    check_rates(fit.rates)
    check_terms(fit.terms)
    assert (fit.model.rates, fit.model.terms) == (fit.rates.model, fit.terms.model)
    assert fit.overview["with_event"][:2].tolist() == [8, 12]
    assert fit.timing.hazard_ratios["hazard_ratio"][0] == pytest.approx(3.044825)


@pytest.mark.parametrize(
    ("kind", "check"), [("rates", check_rates), ("terms", check_terms), ("safety", check_safety)]
)
def test_saved_fit_opens_with_its_numbers_and_its_verdict(kind, check, tmp_path):
    fit = aestan.load(FIXTURES / f"{kind}.nc")

    check(fit)
    check(aestan.load(fit.save(tmp_path / "again.nc")))
    assert "CHECKS FAILED" in fit.report(tmp_path / "report.html").read_text()
