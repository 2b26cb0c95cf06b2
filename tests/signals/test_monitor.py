"""Replaying a database in which known things happen at known times."""

import numpy as np
import pandas as pd
import pytest

import aestan
from aestan import IndependentPrior, InputError, MonitorModel

PRIOR = IndependentPrior(2)
MODEL = MonitorModel(prior=PRIOR)


@pytest.fixture(scope="module")
def frame():
    """Two years. A always raises Steady; B raises Late in the last month, and C's Growing leaps then too."""
    rng, size = np.random.default_rng(1), 24_000
    product, date = (
        rng.choice(list("ABCDEF"), size),
        pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(731, size=size), "D"),
    )
    last = date >= "2021-12-01"
    risks = {f"E{number}": 0.02 for number in range(25)} | {
        "Pain": 0.9,
        "Steady": np.where(product == "A", 0.05, 0.005),
        "Late": np.where((product == "B") & last, 0.3, 0.002),
        "Growing": np.where(product == "C", np.where(last, 0.5, 0.02), 0.005),
        "Rare": np.arange(size) == np.flatnonzero(last & (product == "D"))[0],
    }
    table = pd.DataFrame({"report_id": range(size), "product": product, "date": date})
    table = table.assign(serious=rng.random(size) < 0.3, died=rng.random(size) < 0.1)
    return pd.concat(table[rng.random(size) < risk].assign(event=name) for name, risk in risks.items())


@pytest.fixture(scope="module")
def reports(frame):
    return aestan.read_reports(frame)


@pytest.fixture(scope="module")
def fit(reports):
    return MODEL.fit(reports, priority=["rare", "Unseen"])


def rows(fit):
    return fit.summary().set_index(["product", "event"])


def decided(reports, *decisions):
    statuses = pd.DataFrame(decisions, columns=["Product", "Event", "Status", "Date", "n"])
    return rows(MonitorModel(prior=PRIOR, start="2021-12-01").fit(reports, statuses=statuses))


def test_the_queue_holds_what_changed_and_counts_its_cases(fit, frame):
    table, cases = rows(fit), frame.query("product == 'B' and event == 'Late'")
    late, new = table.loc[("B", "Late")], cases[cases.date >= "2021-12-01"]

    assert fit.looks.date.tolist() == [
        str(day.date()) for day in pd.date_range("2021-01-31", periods=12, freq="ME")
    ]
    assert (late.change, late.first_signal, late.queue) == ("new", "2021-12-31", "new signal")
    assert late[["n", "n_new", "n_new_serious", "n_died"]].tolist() == [
        len(cases),
        len(new),
        new.serious.sum(),
        cases.died.sum(),
    ]
    assert table.change[("C", "Growing")] == "stronger"
    assert table.loc[("A", "Steady"), ["change", "first_signal", "queue"]].tolist() == [
        "same",
        "2021-01-31",
        "",
    ]
    assert table.loc[("D", "Rare"), ["signal", "queue"]].tolist() == [False, "new case of a priority event"]
    assert "Unseen" in " ".join(fit.notes)


def test_a_look_knows_nothing_later(fit, frame):
    cut_short = MonitorModel(prior=PRIOR, start="2021-01-01").fit(frame[frame.date <= "2021-07-31"])

    both = fit.history.query("date <= '2021-06-30'").merge(cut_short.history, on=["date", "product", "event"])

    assert len(both) >= 12
    assert both.log_ror_x.tolist() == pytest.approx(both.log_ror_y.tolist(), abs=1e-4)


def test_an_earlier_look_is_near_the_screen_of_its_date(fit, reports):
    then = aestan.screen(reports.filter(end="2021-06-30"), model=aestan.SignalModel(prior=PRIOR)).summary()

    both = fit.history.query("date == '2021-06-30'").merge(then, on=["product", "event"])

    assert len(both) == fit.history.query("date == '2021-06-30'").shape[0] >= 3
    assert both.n_x.tolist() == both.n_y.tolist()
    # The two fits of the companions start apart, and each stops when its steps are under 0.1 SD.
    assert (abs(both.log_ror_x - both.log_ror_y) < 0.3 * both.sd).all()


def test_the_last_look_is_the_screen_under_the_mixture(reports):
    last = rows(MonitorModel(every="quarter", start="2021-07-01").fit(reports, seed=1))

    screened = rows(aestan.screen(reports, seed=1))

    pd.testing.assert_series_equal(last.prob_signal.sort_index(), screened.prob_signal.sort_index())


def test_a_signal_that_is_diluted_is_gone(frame):
    others = frame.query("event == 'Pain' and product != 'A' and date >= '2021-12-01'").assign(event="Steady")

    row = rows(MODEL.fit(pd.concat([frame, others]))).loc[("A", "Steady")]

    assert (row.change, row.queue, row.signal) == ("gone", "gone", False)


def test_a_decided_pair_leaves_the_queue_but_not_the_comparison(fit, reports):
    table = decided(
        reports, ("b", "LATE", "Under review", None, None), ("A", "Steady", "labeled", "2020-03-01", None)
    )

    assert table.loc[("B", "Late"), ["status", "change", "queue"]].tolist() == ["under review", "new", ""]
    assert table.loc[("A", "Steady"), ["status", "queue"]].tolist() == ["labelled", ""]
    assert table.log_ror.sort_index().equals(rows(fit).log_ror.sort_index())


@pytest.mark.parametrize(
    ("decision", "returns"),
    [
        (("C", "Growing", "labelled", "2021-10-01", None), True),
        (("C", "Growing", "labelled", "2021-12-31", None), False),
        (("A", "Steady", "refuted", "2020-06-01", None), True),
        (("A", "Steady", "refuted", "2021-06-01", None), False),
        (("A", "Steady", "labelled", None, 20), True),
    ],
)
def test_a_pair_returns_at_a_higher_rate_or_with_twice_the_cases(reports, decision, returns):
    assert (decided(reports, decision).queue[decision[:2]] == "returned") == returns


@pytest.mark.parametrize(
    ("decisions", "message"),
    [
        ([("A", "Steady", "closed", None, None)], "closed"),
        ([("A", "Steady", "refuted", None, None), ("a", "steady", "labelled", None, None)], "no date says"),
    ],
)
def test_unclear_statuses_are_refused(reports, decisions, message):
    with pytest.raises(InputError, match=message):
        decided(reports, *decisions)


def test_dates_are_needed_and_an_unfinished_period_is_left_out(frame, reports):
    with pytest.raises(InputError, match="needs the date"):
        MODEL.fit(frame.drop(columns="date"))
    with pytest.raises(InputError, match="after the last look"):
        MonitorModel(start="2030-01-01").fit(reports)

    fit = MonitorModel(prior=PRIOR, every="quarter", start="1999-01-01", end="2020-08-15").fit(reports)

    assert fit.looks.date.tolist() == ["2020-03-31", "2020-06-30"]
    assert "inside a quarter" in " ".join(fit.notes)


def test_the_history_is_plotted_and_is_on_the_page(fit, tmp_path):
    history = fit.history.query("product == 'B' and event == 'Late'")

    assert fit.plot_history("b", "late").lines[0].get_ydata() == pytest.approx(np.exp(history.log_ror))
    assert 'aria-label="History of B with Late"' in fit.report(tmp_path / "page.html").read_text("utf-8")


def test_the_command_writes_the_queue_and_never_the_statuses(cli, frame, tmp_path):
    frame.to_csv(tmp_path / "reports.csv", index=False)
    files = {
        "statuses": "product;event;status\nC;Growing;refuted\n",
        "priority": "event\nRare\n",
        "kinds": "event,kind\nLate,test\n",
    }
    for name, text in files.items():
        (tmp_path / f"{name}.csv").write_text(text)
    options = (
        "--statuses",
        tmp_path / "statuses.csv",
        "--priority",
        tmp_path / "priority.csv",
        "--kinds",
        tmp_path / "kinds.csv",
    )

    result = cli(
        "monitor",
        tmp_path / "reports.csv",
        "--every",
        "quarter",
        "--start",
        "2021-04-01",
        "--end",
        "2021-12-31",
        "--prior",
        "precision=2",
        "--workers",
        2,
        *options,
        "--out",
        tmp_path,
    )

    assert result.status == 0, result.err
    queue, history = (pd.read_csv(tmp_path / f"{name}.csv") for name in ("queue", "history"))
    assert (queue.event.iloc[-1], "Rare" in set(queue.event), "Growing" in set(queue.event)) == (
        "Late",
        True,
        False,
    )
    assert history.date.unique().tolist() == ["2021-06-30", "2021-09-30", "2021-12-31"]
    assert (tmp_path / "statuses.csv").read_text() == files["statuses"]
