"""A database in which nothing is raised."""

import aestan


def test_a_screen_with_no_signal_lists_none(tmp_path):
    reports = aestan.simulate_reports(1500, 1500, 10, log_ror=[0] * 10, seed=1)
    fit = aestan.screen(reports, seed=1)

    page = fit.report(tmp_path / "report.html").read_text("utf-8")

    assert not fit.summary()["signal"].any()
    assert fit.page().context["found"].empty
    assert 'class="verdict"' in page
