from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import aestan
from aestan import InputError, ReviewModel
from aestan.signals.classical import cohort_measures

MASK, COMPANION = "M", "C"


@pytest.fixture(scope="module")
def frame():
    """A row a report. A raises Rash a little, M a lot; C is often given with A and raises it too."""
    rng, size = np.random.default_rng(1), 4000
    main = rng.choice(["A", "B", "D", MASK], size, p=[0.25, 0.4, 0.2, 0.15])
    named = {name: main == name for name in np.unique(main)}
    named["E"] = rng.random(size) < np.where(named["A"], 0.7, 0.1)
    named[COMPANION] = rng.random(size) < np.where(named["A"], 0.2, 0.02)
    age = rng.choice([0.3, 8, 40, np.nan], size)
    odds = 0.03 * 2.0 ** named["A"] * 8.0 ** named[MASK] * 4.0 ** named[COMPANION] * 2.0 ** (age < 1)
    rash = rng.random(size) < odds / (1 + odds)
    return pd.DataFrame(
        {
            "report_id": [f"R{number}" for number in range(size)],
            **named,
            "rash": rash,
            "age": age,
            "sex": rng.choice(["F", "M"], size),
            "date": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 700, size), "D"),
            "onset_days": np.where(rash, 9, rng.choice([0, 1, np.nan], size)),
            "serious": rng.random(size) < 0.3,
            "dose": rng.choice(["1", "2"], size),
            "narrative": rng.choice(["Red <b>SPOTS</b> on the skin", "Sore skin", "Tired"], size),
        }
    )


def tidy(frame):
    products = [name for name in frame if len(name) == 1]
    rows = frame.melt(frame.columns.drop(products), products, "product").query("value").drop(columns="value")
    events = pd.concat([rows[rows["rash"]].assign(event="Rash"), rows.assign(event="Pain")])
    return events.drop(columns="rash")


@pytest.fixture(scope="module")
def reports(frame):
    return aestan.read_reports(tidy(frame))


@pytest.fixture(scope="module")
def fit(reports):
    return ReviewModel("a", "rash", adjust="sex").fit(reports, seed=1)


def by_hand(rows):
    above = below = 0
    for _, own in rows.groupby("sex"):
        (d, c), (b, a) = pd.crosstab(own["A"], own["rash"]).to_numpy()
        above, below = above + a * d / len(own), below + b * c / len(own)
    return above / below


@pytest.mark.parametrize(
    "options", [{}, {"comparator": "B"}, {"without_products": MASK}, {"adjust": "none"}, {"age_bands": [5]}]
)
def test_the_main_ratio_is_the_cohorts(reports, options):
    cohort = reports.cohort("A", **options)

    main = ReviewModel("A", "Rash", **options).fit(reports).sensitivity.iloc[0]

    expected = cohort_measures(cohort).loc["Rash", ["ror_mh", "ror_mh_lower", "ror_mh_upper"]]
    assert main[["ror", "lower", "upper"]].tolist() == pytest.approx(expected.tolist())
    assert (main["reports"], main["comparator_reports"]) == (cohort.n_target, cohort.n_comparator)


def test_the_rivals_are_found_and_left_out(fit, frame):
    ratios = fit.sensitivity.set_index("analysis")["ror"]
    alone = frame[~frame["A"] | ~(frame["E"] | frame[COMPANION])]
    expected = {
        "Without E, the commonest companion": by_hand(frame[~frame["E"]]),
        "Without C, the companion most tied to the event": by_hand(frame[~frame[COMPANION]]),
        "Without M, which masks most": by_hand(frame[~frame[MASK]]),
        "Where the product is named alone": by_hand(alone),
        "No strata": by_hand(frame.assign(sex="all")),
        "Also by age": by_hand(frame.assign(sex=frame["sex"] + frame["age"].map(repr))),
    }

    assert ratios[list(expected)].to_dict() == pytest.approx(expected)


def test_allowing_for_all_other_products_finds_the_true_ratio(fit, tmp_path):
    row = fit.sensitivity.set_index("analysis").loc["Allowing for all other products"]

    assert fit.sensitivity["upper"][0] < 2  # the mask hides it
    assert row["lower"] < 2 < row["upper"]
    page = fit.report(tmp_path / "page.html").read_text("utf-8")
    assert f"Allowing for all other products, it is <strong>{row['ror']:.2f}" in page


@pytest.mark.parametrize(
    ("lower_limits", "words"), [([0.9, 1.5], "may mask one"), ([1.5, 0.9], "may explain that")]
)
def test_the_finding_says_when_the_two_ratios_disagree(fit, tmp_path, lower_limits, words):
    changed = replace(fit, sensitivity=fit.sensitivity.head(2).assign(lower=lower_limits))

    assert words in changed.report(tmp_path / "page.html").read_text("utf-8")


def test_a_product_that_is_never_given_without_another_gets_a_caution(frame):
    twins = aestan.read_reports(tidy(frame.assign(T=frame[MASK])))

    fit = ReviewModel("T", "Rash").fit(twins, seed=1)

    assert any(f"from that of {MASK}" in caution for caution in fit.cautions)


def test_subgroups_match_their_own_reports(fit, frame):
    ratios = fit.subgroups.set_index(["by", "level"])["ror"]

    assert list(ratios["age"].index) == ["0.25 to <0.5", "5-11", "30-49", "unknown"]
    assert ratios["age", "5-11"] == pytest.approx(by_hand(frame[frame["age"] == 8]))
    assert ratios["sex", "female"] == pytest.approx(by_hand(frame[frame["sex"] == "F"]))
    assert ratios["seriousness", "serious"] == pytest.approx(by_hand(frame[frame["serious"]]))
    assert ratios["dose", "2"] == pytest.approx(by_hand(frame[~frame["A"] | (frame["dose"] == "2")]))


def test_the_listing_onsets_and_trend_count_every_case(fit, frame):
    cases = frame[frame["A"] & frame["rash"]].set_index("report_id")

    listing = fit.summary().set_index("report_id")

    assert set(listing.index) == set(cases.index) and listing["date"].is_monotonic_increasing
    assert listing["other_products"].fillna("").str.contains("E").equals(cases["E"][listing.index])
    assert set(listing["other_terms"]) == {"Pain"}
    assert fit.onsets.set_index("days")["cases_percent"]["8-14"] == 100
    assert fit.onsets["others"].sum() == frame["A"].sum() - len(cases)
    months = cases["date"].dt.strftime("%Y-%m").value_counts()
    assert fit.trend.query("cases > 0").set_index("period")["cases"].to_dict() == months.to_dict()
    assert fit.in_common.set_index("name")["cases"]["E"] == cases["E"].sum()


def test_a_search_lists_uncoded_reports_but_changes_no_ratio(reports, frame, fit):
    searched = ReviewModel("A", "Rash", ["skin spots", "(.*"], adjust="sex").fit(reports, seed=1)

    found = frame[frame["A"] & ~frame["rash"] & frame["narrative"].str.contains("SPOTS")]
    assert set(searched.cases.query("not coded")["report_id"]) == set(found["report_id"])
    pd.testing.assert_frame_equal(searched.sensitivity, fit.sensitivity)


def test_an_event_with_no_code_can_be_searched_for(reports, tmp_path):
    fit = ReviewModel("A", "Spots", "spots").fit(reports)

    assert len(fit.cases) and not fit.cases["coded"].any()
    assert "No report of any product is coded" in fit.report(tmp_path / "page.html").read_text("utf-8")


def test_bare_reports_and_a_pair_with_no_case_get_a_page(tmp_path):
    bare = aestan.read_reports(
        pd.DataFrame({"report_id": [1, 2], "product": ["A", "B"], "event": ["X", "Y"]})
    )

    for event, cases in (("X", 1), ("Y", 0)):
        fit = ReviewModel("A", event).fit(bare)

        assert (len(fit.summary()), fit.onsets, fit.trend) == (cases, None, None)
        assert f"{cases} of the 1 report of A" in fit.report(tmp_path / "page.html").read_text("utf-8")
    with pytest.raises(InputError, match="no narratives"):
        ReviewModel("A", "X", "word").fit(bare)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(("A", "Rsah"), "Did you mean.*Rash"), (("Z", "Rash"), "target 'Z'"), (("A", "Rash", " "), "blank")],
)
def test_bad_choices_are_refused(reports, arguments, message):
    with pytest.raises(InputError, match=message):
        ReviewModel(*arguments).fit(reports)


def test_a_saved_review_is_the_same(fit, tmp_path):
    again = aestan.load(fit.save(tmp_path / "review.nc"))

    assert again.model == fit.model
    for name, table in fit.tables().items():
        pd.testing.assert_frame_equal(again.tables()[name], table)


def test_the_plots_draw_the_tables(fit):
    assert sum(bar.get_height() for bar in fit.plot_trend().patches) == len(fit.cases)
    assert max(bar.get_height() for bar in fit.plot_onsets().patches) == 100
    for ax, table in ((fit.plot_sensitivity(), fit.sensitivity), (fit.plot_subgroups(), fit.subgroups)):
        assert ax.collections[1].get_offsets()[:, 0].tolist() == pytest.approx(table["ror"].tolist())


def test_the_command_writes_a_page_that_fits_and_prints_no_case(cli, frame, tmp_path, browser):
    tidy(frame).to_csv(tmp_path / "reports.csv", index=False)
    options = "--target A --event Rash --search spots --sex F --start 2020-06-01 --end 2021-06-30"
    options += " --comparator B --drop-product C --adjust age --age-bands 5 --max-age 9 --not-serious"

    result = cli("review", tmp_path / "reports.csv", *options.split(), "--out", tmp_path / "out")

    kept = frame[frame["A"] & (frame["sex"] == "F") & frame["date"].between("2020-06-01", "2021-06-30")]
    kept = kept[(kept["age"] <= 9) & ~kept["serious"]]
    listing = pd.read_csv(tmp_path / "out/summary.csv")
    assert (result.status, listing["coded"].sum()) == (0, kept["rash"].sum())
    assert listing["report_id"][0] not in result.out + result.err + (tmp_path / "out/run.json").read_text()
    page = browser.open(tmp_path / "out/report.html")
    text = page.driver.execute_script("return document.body.innerText")
    assert "personal data" in text[:100]
    for words in ("female", "2021-06-30", "do not name C", "bands from 5", "comparator is B", "<b>SPOTS</b>"):
        assert words in text
    assert not page.cut_off_in_print()


def test_rotashield_narratives_by_june_1999(shared):
    files = sorted((shared / "data/vaers/format_2025_order").glob("199[89]*.zip"))
    reports = aestan.read_vaers(files).filter(end="1999-06-30")

    cases = ReviewModel("RV", "Intussusception", "intussusception").fit(reports, files=files).summary()

    assert (len(cases), cases["mentioned"].sum(), cases["coded"].sum()) == (13, 13, 3)
    assert cases["lot"].notna().any()
