import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from report_files import quarter

from aestan import InputError, read_faers
from aestan.data.readers import archives, faers, raw
from aestan.data.sources import read_files


def pairs(reports, column):
    return set(reports.to_frame()[["report_id", column]].itertuples(index=False, name=None))


@given(
    st.permutations(["101$10$1$", "102$10$2$", "201$20$1$", "301$30$9$", "3010$30$10$"]), st.integers(0, 5)
)
def test_latest_versions_remain_in_any_order(tmp_path_factory, rows, split):
    folder, header = tmp_path_factory.mktemp("faers"), "primaryid$caseid$caseversion$isr"
    quarter(folder, "20Q1", rows[:split], header)
    quarter(folder, "20Q2", rows[split:], header, deleted=20)

    reports = read_faers(folder)

    assert set(reports.table["report_id"]) == {"102", "3010"}
    assert list(reports.attrition["dropped"]) == [0, 2, 1]


DRUGS = st.lists(st.tuples(st.sampled_from(["PS", "SS", "C"]), st.sampled_from("ABC")), max_size=3)
VERSION = st.tuples(st.sampled_from(["20Q1", "20Q2"]), DRUGS, st.sets(st.sampled_from("xyz")), st.booleans())


@given(st.dictionaries(st.tuples(st.integers(1, 5), st.integers(1, 12)), VERSION), st.integers(1, 6))
def test_reports_agree_with_a_plain_loop(tmp_path_factory, versions, deleted):
    versions |= {(9, 1): ("20Q1", [("PS", "A")], {"x"}, False)}
    folder = tmp_path_factory.mktemp("faers")
    for period in ("20Q1", "20Q2"):
        own = {key: rest for key, (when, *rest) in versions.items() if when == period}
        ids = {key: "{}{}".format(*key) for key in own}
        quarter(
            folder,
            period,
            [f"{ids[key]}${key[0]}${key[1]}" for key in own],
            deleted=deleted,
            DRUG=["primaryid$role_cod$drugname", *("$".join((ids[k], *d)) for k in own for d in own[k][0])],
            REAC=["primaryid$pt", *(f"{ids[key]}${term}" for key in own for term in own[key][1])],
            OUTC=["primaryid$outc_cod", *(f"{ids[key]}$DE" for key in own if own[key][2])],
        )

    reports = read_faers(folder)

    latest = {case: versions[case, version] for case, version in sorted(versions) if case != deleted}
    expected = [
        (case, name, term, died)
        for case, (_, drugs, terms, died) in latest.items()
        for name in {name for role, name in drugs if role != "C"}
        for term in terms
    ]
    found = reports.to_frame()[["case_id", "product", "event", "died"]].itertuples(index=False, name=None)
    assert sorted(found) == sorted(expected)
    assert reports.attrition["dropped"].sum() == len(versions) - len(reports)


def test_blank_case_numbers_are_not_one_case(tmp_path):
    assert len(read_faers(quarter(tmp_path, "20Q1", ["1$$", "2$$"]))) == 2


def test_a_dirty_file_loses_no_line_unseen(tmp_path):
    drug = ["primaryid$drugname", '1$"X', "2$Y", '3$Z"', "4$W$", "5$U$6$V"]

    reports = read_faers(quarter(tmp_path, "20Q1", [f"{n}${n}$1" for n in range(1, 7)], DRUG=drug))

    assert pairs(reports, "product") == {("1", '"X'), ("2", "Y"), ("3", 'Z"'), ("4", "W")}
    assert "DRUG20Q1.txt: skipped 1 line without the header's 2 fields (line 6)" in reports.notes[0]


@pytest.mark.parametrize(
    "header", ["ISR$DRUG_SEQ$ROLE_COD$DRUGNAME$NDA_NUM", "isr$drug_seq$role_cod$drugname$nda_num$v6"]
)
def test_legacy_lines_that_ran_together_are_split(tmp_path, header):
    drug = [header, "1$1$PS$A$$1$2$SS$B$021487$2$3$PS$C$$", "3$4$PS$D$$", "3$5$SS$E$F$G$H$I$J$K$"]
    demo = ["1$1$X$JAPAN$", "2$2$JP-CUBIST-$E2B0000000182$JAPAN$", "3$3$Y$UNITED STATES$"]

    reports = read_faers(quarter(tmp_path, "11Q2", demo, "ISR$CASE$MFR_NUM$REPORTER_COUNTRY", DRUG=drug))

    assert pairs(reports, "product") == {("1", "A"), ("1", "B"), ("2", "C"), ("3", "D")}
    assert "skipped 1 line" in reports.notes[0]
    assert "split 1 line of rows that had run together (line 2)" in reports.notes[1]


def test_a_country_is_one_level_in_every_era(tmp_path):
    quarter(
        tmp_path,
        "11Q2",
        ["1$1$JAPAN$", "2$2$UNITED STATES$", "3$3$COUNTRY NOT SPECIFIED$"],
        "ISR$CASE$REPORTER_COUNTRY",
    )
    quarter(
        tmp_path,
        "20Q1",
        ["41$4$1$JP$", "51$5$1$US$DE"],
        "primaryid$caseid$caseversion$reporter_country$occr_country",
    )

    table = read_faers(tmp_path).table

    assert table["country"].value_counts().to_dict() == {"JP": 2, "US": 2}
    assert table["foreign"].tolist() == [True, False, pd.NA, True, True]


def test_cases_are_followed_from_aers_into_faers(tmp_path):
    legacy = ["11$7$20040301$", "12$7$20040201$", "21$8$20040105$", "91$5$20040105$"]
    quarter(tmp_path, "04Q1", legacy, "ISR$CASE$FDA_DT")
    quarter(tmp_path, "13Q1", ["81$8$1$20130101", "91$9$1$201301"], "primaryid$caseid$caseversion$fda_dt")

    reports = read_faers(tmp_path)

    assert pairs(reports, "event") == {("11", "04Q1"), ("ISR91", "04Q1"), ("81", "13Q1"), ("91", "13Q1")}
    dates = reports.table.set_index("report_id")["date"]
    assert dates[["11", "81"]].tolist() == [pd.Timestamp("2004-02-01"), pd.Timestamp("2004-01-05")]
    assert pd.isna(dates["91"])


def test_a_report_sent_again_takes_the_later_quarters_rows(tmp_path):
    paths = [quarter(tmp_path, period, ["11$1$1"]) for period in ("20Q2", "20Q1")]

    assert pairs(read_faers(paths), "event") == {("11", "20Q2")}


def test_ages_and_outcomes(tmp_path):
    ages = ["6$DEC", "40$YR", "18$MON", "52$WK", "730.5$DY", "8766$HR", "40$", "900$YR"]
    demo = [f"{n}${n}$1${age}" for n, age in enumerate(ages)]
    outcomes = ["primaryid$outc_code", "0$DE", "0$HO", "1$OT"]

    reports = read_faers(
        quarter(tmp_path, "20Q1", demo, "primaryid$caseid$caseversion$age$age_cod", OUTC=outcomes)
    )

    np.testing.assert_allclose(reports.table["age"], [60, 40, 1.5, 0.9966, 2, 1, np.nan, np.nan], atol=1e-4)
    assert (reports.table["serious"].sum(), reports.table["died"].sum()) == (2, 1)
    assert "1 age with no known unit" in reports.notes[0]
    assert "1 age below 0 or above 125" in reports.notes[-1]


@pytest.mark.parametrize(
    ("options", "products"),
    [
        ({}, ["STATIN", "TONIC"]),
        ({"roles": "ps"}, ["STATIN"]),
        ({"roles": "all"}, ["STATIN", "TONIC", "WATER"]),
        ({"ingredients": False}, ["BRAND", "OTHER", "TONIC"]),
        ({"name_map": {"tonic": "STATIN"}}, ["STATIN"]),
        ({"name_map": {"brand": "B", "statin": "S"}}, ["B", "S", "TONIC"]),
    ],
)
def test_drugs(tmp_path, options, products):
    rows = ["1$PS$BRAND$STATIN", "1$SS$OTHER$statin", "1$SS$TONIC$", "1$C$WATER$", "1$DN$NEVER$"]
    path = quarter(tmp_path, "20Q1", ["1$1$1"], DRUG=["primaryid$role_cod$drugname$prod_ai", *rows])

    assert list(read_faers(path, **options).products) == products


def test_older_quarters_take_the_ingredients_of_later_ones(tmp_path):
    quarter(
        tmp_path,
        "13Q1",
        ["11$1$1"],
        DRUG=["primaryid$role_cod$drugname", "11$PS$a", "11$SS$COLD", "11$SS$GONE"],
    )
    later = ["21$PS$A$STATIN", "21$C$COLD$ONE", "21$C$COLD$TWO"]
    quarter(tmp_path, "20Q1", ["21$2$1"], DRUG=["primaryid$role_cod$drugname$prod_ai", *later])

    reports = read_faers(tmp_path)

    assert pairs(reports, "product") == {("11", "STATIN"), ("11", "COLD"), ("11", "GONE"), ("21", "STATIN")}
    assert "Gave 1 drug row from before 2014Q3" in reports.notes[-1]
    assert list(read_faers(tmp_path, name_map={"A": "B"}).products) == ["B", "COLD", "GONE"]


def test_case_does_not_split_a_term(tmp_path):
    quarter(tmp_path, "04Q1", ["1$1$"], "ISR$CASE", REAC=["ISR$PT", "1$CROHN^S DISEASE$"])
    quarter(tmp_path, "20Q1", ["21$2$1"], REAC=["primaryid$pt", "21$Crohn's disease"])

    assert read_faers(tmp_path).event_matrix.toarray().tolist() == [[1], [1]]


def test_missing_tables(tmp_path):
    assert read_faers(quarter(tmp_path, "20Q1", ["1$1$1"], OUTC=None)).table["serious"].isna().all()
    with pytest.raises(InputError, match=r"REAC20Q1\.txt must come with"):
        read_faers(quarter(tmp_path, "20Q1", ["1$1$1"], REAC=None))


# Reports, report-terms, report-drugs, triples, and reports with both a drug and a term.
@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("aers_ascii_2004q1.zip", (100, 416, 372, 2981, 100)),
        ("2012q4/*.txt", (9, 10, 8, 14, 3)),
        ("faers_ascii_2017q2.zip", (100, 286, 268, 1055, 100)),
        ("faers_2020q3_first10000.zip", (9999, 10000, 6982, 57159, 934)),
        ("faers_real_sample_2026q2.zip", (25, 25, 24, 45, 4)),
    ],
)
def test_known_sizes(shared, name, sizes):
    paths = list((shared / "data/faers").glob(name))

    reports = read_faers(paths, roles="all", ingredients=False, keep_incomplete=True, keep_duplicates=True)

    pair_counts = reports.event_matrix.nnz, reports.product_matrix.nnz, len(reports.to_frame())
    assert (len(reports), *pair_counts, len(read_files(paths, roles="all", keep_duplicates=True))) == sizes
    assert not any("line" in note for note in reports.notes)


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("aers_ascii_2004q1", {"PS": 100, "SS": 53, "C": 233, "I": 0}),
        ("faers_ascii_2017q2", {"PS": 100, "SS": 90, "C": 134, "I": 4}),
        ("faers_2020q3_first10000", {"PS": 934, "SS": 3848, "C": 5127, "I": 91}),
    ],
)
def test_known_roles(shared, name, rows):
    for role, number in rows.items():
        reports = read_faers(shared / f"data/faers/{name}.zip", roles=role, keep_incomplete=True)

        assert f"Left out {sum(rows.values()) - number:,} drug rows" in " ".join(reports.notes)


def test_other_known_facts(shared):
    def read(name):
        return read_faers(shared / "data/faers" / name, keep_incomplete=True, keep_duplicates=True)

    latest = read("faers_real_sample_2026q2.zip")

    assert read("aers_ascii_2004q1.zip").table["serious"].sum() == 71
    assert read("faers_ascii_2017q2.zip").table["serious"].sum() == 59
    assert list(read("2012q4").table["sex"].value_counts(sort=False)) == [6, 3, 0]
    assert np.count_nonzero(read("faers_2020q3_first10000.zip").event_matrix.sum(axis=1)) == 1523
    assert "of 13 ids not in DEMO" in latest.notes[0]
    assert latest.attrition["dropped"].sum() == 0


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("aers_ascii_2004q1.zip", [100, 386, 416, 93]),
        ("2012q4", [9, 10, 10, 10]),
        ("faers_ascii_2017q2.zip", [100, 328, 286, 75]),
        ("faers_2020q3_first10000.zip", [9999, 10000, 10000, 10000]),
        ("faers_real_sample_2026q2.zip", [25, 25, 25, 25]),
    ],
)
def test_every_row_is_parsed(shared, name, rows):
    members = {
        member.name[:4].upper(): member for member in archives.members_of(shared / "data/faers" / name)
    }

    assert [len(raw.read_raw(members[table], schema)[0]) for table, schema in faers.SCHEMAS.items()] == rows


def test_the_real_list_of_deleted_cases_is_read(shared):
    notes = []
    members = archives.find_members(
        shared / "data/faers/faers_real_sample_2026q2.zip", faers.FILE_NAME, "", notes
    )

    assert (len(faers._deleted_cases(members, notes)), notes) == (24, [])
