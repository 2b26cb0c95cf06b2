from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

from aestan.errors import InputError
from aestan.signals.classical import RULES, classical_flags, cohort_measures, table_measures


def cohort_of(*strata):
    """Each stratum is (target counts by event, target reports, comparator counts, comparator reports)."""
    cells = pd.DataFrame(
        {
            "target": [True, False] * len(strata),
            "reports": [size for stratum in strata for size in stratum[1::2]],
            "stratum": np.repeat(np.arange(len(strata)), 2),
        }
    )
    counts = np.column_stack([np.atleast_1d(side) for stratum in strata for side in stratum[::2]])
    events = pd.Index([f"e{number}" for number in range(len(counts))])
    return SimpleNamespace(events=events, cells=cells, counts=sparse.csr_array(counts))


def interval(row, name):
    return row[[name, f"{name}_lower", f"{name}_upper"]].tolist()


def test_measures_match_hand_calculation():
    row = table_measures(20, 80, 100, 9800).iloc[0]

    prr_factor = np.exp(1.959963985 * np.sqrt(1 / 20 - 1 / 100 + 1 / 100 - 1 / 9900))
    ror_factor = np.exp(1.959963985 * np.sqrt(1 / 20 + 1 / 80 + 1 / 100 + 1 / 9800))
    ic_limits = np.log2(stats.gamma.ppf([0.025, 0.975], 20.5, scale=1 / 1.7))
    assert row["expected"] == pytest.approx(1.2)
    assert interval(row, "prr") == pytest.approx([19.8, 19.8 / prr_factor, 19.8 * prr_factor])
    assert interval(row, "ror") == pytest.approx([24.5, 24.5 / ror_factor, 24.5 * ror_factor])
    assert interval(row, "ic") == pytest.approx([np.log2(20.5 / 1.7), *ic_limits])


def test_mantel_haenszel_matches_r():
    cohort = cohort_of((12, 100, 5, 200), (0, 40, 3, 60), (7, 20, 0, 30), (2, 5, 0, 0))

    row = cohort_measures(cohort).iloc[0]

    # mantelhaen.test(array(c(12,5,88,195, 0,3,40,57, 7,0,13,30, 2,0,3,0), c(2,2,4)))
    assert interval(row, "ror_mh") == pytest.approx([4.50000000000, 1.96340317330, 10.31372479954], rel=1e-9)
    assert row["expected"] == pytest.approx(17 / 3 + 1.2 + 2.8 + 2)


def test_strata_remove_confounding_from_all_but_the_crude_measures():
    measures = cohort_measures(cohort_of((200, 1000, 20, 100), (1, 100, 100, 10_000)))

    row = measures.iloc[0]
    assert row["ror"] > 10
    assert [row["ror_mh"], row["expected"], row["ic"]] == pytest.approx([1, 201, 0])
    flags = classical_flags(measures, [201])
    assert flags.iloc[0].to_dict() == {"PRR": True, "ROR": True, "MH ROR": False, "IC": False, "EBGM": False}
    assert list(flags) == list(RULES)


def test_cells_that_share_a_stratum_and_side_are_added():
    split = cohort_of((3, 40, 1, 100), (4, 60, 2, 300))
    split.cells["stratum"] = 7

    pd.testing.assert_frame_equal(cohort_measures(split), cohort_measures(cohort_of((7, 100, 3, 400))))


@pytest.mark.parametrize(
    "table",
    [(163, 40_000, 0, 14_000), (1, 99, 0, 100_000), (3, 997, 0, 5000), (1, 0, 5, 995), (4, 0, 50, 9950)],
)
def test_an_empty_cell_gives_an_unbounded_ratio_and_nearly_the_exact_limit(table):
    a, b, c, d = table
    exact = stats.contingency.odds_ratio([[a, b], [c, d]]).confidence_interval().low

    row, swapped = table_measures(a, b, c, d).iloc[0], table_measures(c, d, a, b).iloc[0]

    assert interval(row, "ror") == pytest.approx([np.inf, exact, np.inf], rel=0.03)
    assert interval(swapped, "ror") == pytest.approx([0, 0, 1 / exact], rel=0.03)
    if c == 0:
        assert interval(row, "prr") == pytest.approx([np.inf, exact, np.inf], rel=0.03)
        assert interval(swapped, "prr") == pytest.approx([0, 0, 1 / exact], rel=0.03)


def test_matched_pairs_with_one_kind_of_discordance_get_the_sign_test_limit():
    share = stats.binomtest(8, 8).proportion_ci().low

    row = cohort_measures(cohort_of(*[(1, 1, 0, 1)] * 8, (0, 1, 0, 1), (1, 1, 1, 1))).iloc[0]

    assert interval(row, "ror_mh") == pytest.approx([np.inf, share / (1 - share), np.inf])


def test_one_case_in_a_barely_shared_stratum_does_not_hide_a_signal():
    # R's Wald interval starts below 1 here; mantelhaen.test(..., exact = TRUE) starts at 5.82.
    cohort = cohort_of((7, 400, 0, 1600), (0, 1, 1, 5000))

    row = cohort_measures(cohort).iloc[0]

    assert row["ror_mh"] == pytest.approx(5.6 * 5001)
    assert row["ror_mh_lower"] == pytest.approx(5.82, rel=0.1)


@pytest.mark.filterwarnings("error")
def test_events_in_no_report_or_in_all_have_no_ratio_and_no_flag():
    measures = cohort_measures(cohort_of(([0, 10], 10, [0, 50], 50)))

    assert measures[["ror", "ror_lower", "ror_mh_upper", "prr_lower"]].isna().all(axis=None)
    assert not classical_flags(measures, [0, 10]).any(axis=None)


def test_a_filter_on_event_totals_does_not_bias_ebgm():
    rng = np.random.default_rng(4)
    rate, ratio = rng.lognormal(2.5, 1.5, 6000), rng.gamma(2, 1 / 2, 6000)
    target, comparator = rng.poisson(rate * ratio / 100), rng.poisson(rate)
    kept = target + comparator >= 10

    whole = cohort_measures(cohort_of((target, 10_000, comparator, 1_000_000)))
    filtered = cohort_measures(cohort_of((target[kept], 10_000, comparator[kept], 1_000_000)))

    assert filtered["ebgm"].to_numpy() == pytest.approx(whole["ebgm"][kept], rel=0.1)
    assert np.log(filtered["ebgm"] / ratio[kept]).mean() == pytest.approx(0, abs=0.1)


def test_ratio_rules_need_three_reports():
    measures = cohort_measures(cohort_of(([2, 3], 100, [1, 1], 100_000)))

    assert classical_flags(measures, [2, 3])["ROR"].tolist() == [False, True]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ((-5, 1, 1, 1), r"Count a .* is -5"),
        ((1, [1, None], 1, 1), r"Count b .* is missing in row 2"),
        ((1, 1, 0.5, 1), r"Count c .* is 0.5"),
        ((1, 1, 1, np.inf), r"Count d .* is inf"),
        ((3, 4, 0, 0), "only one product"),
        ((0, 0, 3, 4), "No report names the product"),
        (([1, 2], [1, 2, 3], 1, 1), "same length"),
        (("many", 1, 1, 1), "many"),
    ],
)
def test_impossible_tables_are_refused_by_name(table, message):
    with pytest.raises(InputError, match=message):
        table_measures(*table)


def test_more_events_than_reports_is_refused():
    with pytest.raises(InputError, match=r"Count b .* is -1"):
        cohort_measures(cohort_of((11, 10, 0, 5)))
