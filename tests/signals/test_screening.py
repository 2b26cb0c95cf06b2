from dataclasses import astuple
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import aestan
from aestan.core import to_plain
from aestan.errors import InputError
from aestan.signals.classical import cohort_measures
from aestan.signals.gamma_poisson import DEFAULT_PRIOR, GammaMixture

# The classical measures, crude unless a test asks for strata.
screen = partial(aestan.screen, adjust="none", model=False)
FIXTURE = Path(__file__).parents[1] / "fixtures" / "format1" / "screen.nc"
CASE = [(1, "A", "xyzw"), (2, "A", "y"), (3, "B", "x"), (4, "B", "y"), (5, "B", "y"), (6, "B", "y")]


def tidy(reports):
    """Each report is (id, products, events), with one letter a label."""
    rows = [
        (key, product, event) for key, products, events in reports for product in products for event in events
    ]
    return pd.DataFrame(rows, columns=["report_id", "product", "event"])


def simulate(size=6000, seed=0):
    """P0 raises E0. P1 goes mostly to women, who report E1 more with any product."""
    rng = np.random.default_rng(seed)
    female = rng.random(size) < 0.3
    products = rng.random((size, 8)) < 0.15
    products[:, 1] = rng.random(size) < np.where(female, 0.4, 0.01)
    risk = np.tile(np.geomspace(0.1, 0.002, 40), (size, 1))
    risk[:, 0] = np.where(products[:, 0], 0.2, 0.005)
    risk[:, 1] = np.where(female, 0.4, 0.02)
    events = rng.random(risk.shape) < risk
    events[:, 2] = rng.random(size) < 0.9
    report, product, event = np.nonzero(products[:, :, None] & events[:, None, :])
    return pd.DataFrame(
        {
            "report_id": report,
            "product": [f"P{code}" for code in product],
            "event": [f"E{code}" for code in event],
            "sex": np.where(female, "F", "M")[report],
            "age": rng.integers(1, 90, size)[report],
        }
    )


@pytest.fixture(scope="module")
def reports():
    return aestan.read_reports(simulate())


def by_pair(fit):
    return fit.summary().set_index(["product", "event"])


def test_reports_are_counted_and_not_pairs():
    row = by_pair(screen(tidy(CASE))).loc["A", "y"]

    assert row[["n", "n_product", "n_event"]].tolist() == [2, 2, 5]
    assert row["prr"] == pytest.approx(4 / 3)
    assert row["expected"] == pytest.approx(2 * 5 / 6)
    assert row["ic"] == pytest.approx(np.log2(2.5 / (10 / 6 + 0.5)))


@given(
    st.lists(
        st.tuples(st.text("ABC", min_size=1), st.text("wxyz", min_size=1), st.integers(0, 2)), max_size=20
    )
)
def test_counts_match_plain_sets(drawn):
    drawn = [("A", "x", 0), ("B", "y", 0), *drawn]
    frame = tidy([(key, *report[:2]) for key, report in enumerate(drawn)])
    frame["site"] = [f"s{drawn[key][2]}" for key in frame["report_id"]]

    table = by_pair(screen(frame, adjust="site"))

    assert set(table.index) == set(zip(frame["product"], frame["event"], strict=True))
    for (product, event), row in table.iterrows():
        expected = above = below = 0
        for site in {report[2] for report in drawn}:
            here = [(product in products, event in events) for products, events, at in drawn if at == site]
            a, b, c, d = (here.count(kind) for kind in [(1, 1), (1, 0), (0, 1), (0, 0)])
            expected += (a + b) * (a + c) / len(here)
            above, below = above + a * d / len(here), below + b * c / len(here)
        assert row["n"] == sum(product in products and event in events for products, events, _ in drawn)
        assert row["expected"] == pytest.approx(expected)
        odds = above / below if below else np.inf if above else np.nan
        assert row["ror_mh"] == pytest.approx(odds, nan_ok=True)


@pytest.mark.parametrize("adjust", [(), ("age", "sex")])
def test_a_product_agrees_with_its_own_cohort(reports, adjust):
    alone = cohort_measures(reports.cohort("P1", adjust=adjust, min_reports=1)).loc[:, :"ic_upper"]

    rows = by_pair(screen(reports, adjust=adjust)).loc["P1"]

    assert rows[alone.columns].to_numpy() == pytest.approx(alone.loc[rows.index].to_numpy())


def test_strata_keep_the_true_signal_and_lose_the_confounded_one(reports):
    crude, adjusted = by_pair(screen(reports)), by_pair(screen(reports, adjust="sex"))

    assert crude.loc[("P1", "E1"), "flag_ic"]
    assert not adjusted.loc[("P1", "E1"), ["flag_ic", "flag_mh_ror"]].any()
    assert adjusted.index[adjusted["flag_ebgm"]].tolist() == [("P0", "E0")]


def test_filters_and_row_order_change_no_measure(reports):
    whole = screen(reports).summary()

    part = screen(simulate().sample(frac=1, random_state=1), products="p3", min_reports=5)

    wanted = whole[(whole["product"] == "P3") & (whole["n"] >= 5)].reset_index(drop=True)
    pd.testing.assert_frame_equal(part.summary(), wanted)
    assert f"Left out {len(whole) - len(wanted)} pairs" in " ".join(part.notes)


def test_tallies_add_up(reports):
    fit = screen(reports)

    assert fit.agreement()["pairs"].sum() == fit.flags().any(axis=1).sum()
    assert fit.by_product()["pairs"].sum() == len(fit.summary())
    assert fit.by_product()["IC"].sum() == fit.summary()["flag_ic"].sum()


def test_limits_of_a_small_database_are_stated():
    fit = screen(tidy([(1, "AB", "x"), (2, "A", "y"), (3, "AC", "y")]))

    assert fit.prior == DEFAULT_PRIOR
    assert by_pair(fit).loc["A", "prr"].isna().all()
    for phrase in ("Too few pairs", "nothing to compare", "More than a quarter of the reports name A"):
        assert phrase in " ".join(fit.notes)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (CASE[:2], {}, "Every report names A.*more than one product"),
        ([(1, "AB", "x"), (2, "AB", "y")], {}, "Every report names A, B"),
        (CASE, {"products": "AA"}, "No report names the product 'AA'. Did you mean 'A'"),
        (CASE, {"adjust": "sex"}, "'sex'"),
        (CASE, {"adjust": "report_id"}, "No stratum of report_id"),
        (CASE, {"min_reports": 50}, "min_reports"),
        (CASE, {"min_reports": -5}, "min_reports.*-5"),
        (CASE, {"executor": object()}, "with no model"),
        (CASE, {"model": "yes"}, "model must be SignalModel or bool.*'yes'"),
        (CASE, {"prior": (0.2, 0.1, 2, 4, 0.3)}, "prior must be GammaMixture"),
    ],
)
def test_bad_input_is_refused_by_name(rows, options, message):
    with pytest.raises(InputError, match=message):
        screen(tidy(rows), **options)


def test_too_many_strata_are_refused(reports, monkeypatch):
    monkeypatch.setattr("aestan.data.cohort.adjustment.MOST_STRATA", 7)

    with pytest.raises(InputError, match="makes 16 strata"):
        screen(reports, adjust=["age", "sex"])


def test_labels_stay_text_in_the_report(tmp_path):
    frame = simulate().replace({"E0": "<script>x</script>", "P0": r"$\nonsense$"})

    page = screen(frame).report(tmp_path / "page.html").read_text("utf-8")

    assert "&lt;script&gt;x" in page
    assert "<script>x" not in page


def test_save_and_load(reports, tmp_path):
    fit = screen(reports, adjust="sex")

    loaded = aestan.load(fit.save(tmp_path / "fit.nc"))

    pd.testing.assert_frame_equal(loaded.summary(), fit.summary())
    assert to_plain(loaded.facts()) == to_plain(fit.facts())


def test_a_format_1_file_still_opens(tmp_path):
    fit = aestan.load(FIXTURE)

    row = by_pair(fit).loc["P0", "E0"]
    assert row[["n", "ebgm", "log_ror"]].tolist() == pytest.approx([193, 4.40269, 4.09688], rel=1e-5)
    assert "P0" in fit.report(tmp_path / "page.html").read_text("utf-8")


def test_ebgm_matches_openebgm_under_its_prior(shared):
    # The prior and the results are those printed in openEBGM's vignette on posterior calculation.
    prior = GammaMixture(3.25380903, 0.39989105, 2.02613680, 1.90808515, 0.06534565)

    table = by_pair(screen(shared / "data/reports/caers_2012.csv.gz", prior=prior))

    events = ["ASTHMA", "CARDIAC FUNCTION TEST", "CHEST PAIN", "DYSPNOEA", "HYPERSENSITIVITY"]
    rows = table.loc["11 UNSPECIFIED VITAMINS"].loc[events]
    assert rows["expected"].iloc[0] == pytest.approx(0.0038736591)
    assert rows["prr"].tolist() == pytest.approx([279.58, np.inf, 27.96, 13.11, 19.06], abs=0.005)
    assert rows["ebgm"].tolist() == pytest.approx([2.58, 2.63, 2.23, 1.92, 2.09], abs=0.005)
    assert rows["eb05"].tolist() == pytest.approx([0.52, 0.52, 0.49, 0.47, 0.48], abs=0.01)
    assert (table["eb05"].round(2) >= 2).sum() == 131


def test_ebgm_matches_vigipy_on_the_same_counts(shared):
    fit = screen(shared / "data/reports/vaers_2005_2018_age2to49.csv.gz")

    # From vigipy 3.5.1, by scripts/benchmarks/screen.py.
    theirs = GammaMixture(0.266, 0.1161, 2.3168, 2.5045, 0.0728)
    table = fit.summary()
    posterior = theirs.posterior(table["n"].to_numpy(float), table["expected"].to_numpy())
    assert len(table) == 56_597
    assert astuple(fit.prior) == pytest.approx(astuple(theirs), rel=0.005)
    assert np.abs(table["ebgm"] / posterior.geometric_mean() - 1).max() < 0.005
