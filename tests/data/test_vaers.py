import csv
import io
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from report_files import pack

from aestan import InputError, read_vaers
from aestan.data.readers import archives, raw, vaers
from aestan.data.sources import read_files

FOLLOWED_UP = {
    "DATA": "VAERS_ID,ORDER,DIED\n1,1,\n1,2,Y\n2,1,\n",
    "VAX": "VAERS_ID,ORDER,VAX_TYPE\n1,1,A\n1,2,A\n2,1,B\n",
    "SYMPTOMS": "VAERS_ID,ORDER,SYMPTOM1\n1,1,Rash\n1,2,Rash\n1,2,Syncope\n2,1,Rash\n",
}
OLD = {
    "DATA": "VAERS_ID,SEX\n003,F\n",
    "VAX": "VAERS_ID,VAX_TYPE\n003,A\n",
    "SYMPTOMS": "VAERS_ID,SYMPTOM1\n003,Rash\n",
}


def totals(labels, matrix):
    return dict(zip(labels, matrix.sum(axis=0), strict=True))


def event_totals(reports):
    return totals(reports.events, reports.event_matrix)


def test_a_line_may_stop_after_a_whole_term(tmp_path):
    terms = "VAERS_ID,SYMPTOM1,SYMPTOMVERSION1,SYMPTOM2,SYMPTOMVERSION2\n003,Rash,8.1\n003,Fever,8.1,Vasodil"

    reports = read_vaers(pack(tmp_path, OLD | {"SYMPTOMS": terms}))

    assert list(reports.events) == ["Rash"]
    assert "skipped 1 line" in reports.notes[0]


def test_the_real_short_last_line_keeps_its_term(shared):
    frame = read_vaers(shared / "data/vaers/years_1990_2006/1992VAERSData.zip").to_frame()

    assert "Vasodilatation" in set(frame.query("report_id == '55672'")["event"])


def test_relatives_brands_and_new_types(tmp_path):
    names = [
        "COVID19,COVID19 (A)",
        "COVID19-2,COVID19 (B)",
        "RV,ROTAVIRUS (ROTASHIELD)",
        "RV5,ROTAVIRUS (ROTATEQ)",
        "PNC13,P (Q)",
    ]
    tables = {
        "VAX": "VAERS_ID,VAX_TYPE,VAX_NAME" + "".join(f"\n{n},{name}" for n, name in enumerate(names)),
        "SYMPTOMS": "VAERS_ID,SYMPTOM1" + "".join(f"\n{n},Rash" for n in range(5)),
    }
    reports = read_vaers(pack(tmp_path, tables))

    assert "related to the target: COVID19-2 (1)." in reports.cohort("COVID19").notes[-1]
    assert "related to the target: RV (1)." in reports.cohort("RV5").notes[-1]
    assert "related" not in reports.cohort("RV5", without_products="RV").notes[-1]
    assert "No report names the target PNC21." in reports.cohort(["PNC13", "PNC21"]).notes
    with pytest.raises(InputError, match="brand's name are of 'RV'"):
        reports.cohort("RotaShield")
    with pytest.raises(InputError, match=r"'PNC21'\. They name"):
        reports.cohort("PNC21")


def test_follow_ups_count_once(tmp_path):
    path = pack(tmp_path, FOLLOWED_UP)

    pooled, primary = read_vaers(path), read_vaers(path, primary_only=True)

    assert (len(pooled), event_totals(pooled), pooled.table["died"].sum()) == (
        2,
        {"Rash": 2, "Syncope": 1},
        1,
    )
    assert (len(primary), event_totals(primary), primary.table["died"].sum()) == (2, {"Rash": 2}, 0)


VERSION = st.tuples(
    st.sampled_from(["", "30", "40"]),
    st.sampled_from("FMU"),
    st.sampled_from(["", "Y"]),
    st.sampled_from("xyz"),
    st.sampled_from([1990, 1991]),
)


@given(st.dictionaries(st.tuples(st.integers(1, 4), st.integers(1, 3)), VERSION, min_size=1))
def test_versions_are_pooled_across_files_in_any_order(tmp_path_factory, versions):
    folder = tmp_path_factory.mktemp("vaers")
    for year in (1990, 1991):
        rows = [
            (f"{case:0{year - 1986}},{order}", row)
            for (case, order), row in versions.items()
            if row[4] == year
        ]
        tables = {
            "DATA": "VAERS_ID,ORDER,AGE_YRS,SEX,HOSPITAL\n"
            + "".join(f"{k},{','.join(r[:3])}\n" for k, r in rows),
            "VAX": "VAERS_ID,ORDER,VAX_TYPE\n" + "".join(f"{key},A\n" for key, _ in rows),
            "SYMPTOMS": "VAERS_ID,ORDER,SYMPTOM1\n" + "".join(f"{key},{row[3]}\n" for key, row in rows),
        }
        pack(folder, tables, year)

    frame = read_vaers(folder).to_frame()

    assert set(frame["report_id"]) == {str(case) for case, _ in versions}
    for case, found in frame.groupby("report_id"):
        ages, sexes, stays, terms, _ = zip(
            *(versions[k] for k in sorted(versions) if k[0] == int(case)), strict=True
        )
        assert sorted(found["event"]) == sorted(set(terms))
        np.testing.assert_equal(found["age"].iloc[0], float(next(filter(None, ages), "nan")))
        assert found["sex"].iloc[0] == next((sex for sex in sexes if sex != "U"), "U")
        assert found["serious"].iloc[0] == ("Y" in stays)


NARRATIVE = st.text('ab ,"\n\r°é\u2019', max_size=12)


@given(st.lists(st.tuples(NARRATIVE, st.sampled_from("FM"), st.sampled_from(["Rash", "Barré"])), min_size=1))
def test_no_narrative_or_block_boundary_moves_a_value(tmp_path_factory, rows):
    data = io.StringIO()
    csv.writer(data).writerows(
        [("VAERS_ID", "SYMPTOM_TEXT", "SEX"), *((n, *r[:2]) for n, r in enumerate(rows))]
    )
    tables = {
        "DATA": data.getvalue(),
        "VAX": "VAERS_ID,VAX_TYPE\n" + "".join(f"{n},A\n" for n in range(len(rows))),
        "SYMPTOMS": "VAERS_ID,SYMPTOM1\n" + "".join(f"{n},{row[2]}\n" for n, row in enumerate(rows)),
    }

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(archives, "_BLOCK_BYTES", 8)
        patch.setattr(raw, "_LONGEST_LINE", 64)
        reports = read_vaers(pack(tmp_path_factory.mktemp("vaers"), tables))

    assert reports.to_frame()[["sex", "event"]].to_numpy().tolist() == [list(row[1:]) for row in rows]
    assert reports.notes == ()


def test_columns_follow_the_guide(tmp_path):
    tables = {
        "DATA": "VAERS_ID,RECVDATE,STATE,AGE_YRS,CAGE_YR,CAGE_MO,SYMPTOM_TEXT,ER_VISIT,BIRTH_DEFECT,NUMDAYS\n"
        '1,01/02/2021,FR,,1,0.5,"38°C, said ""hot""\nthen well",Y,,3\n2,12/31/2021,TX,40,39,,,,Y,\n',
        "VAX": "VAERS_ID,VAX_TYPE,VAX_MANU,VAX_DOSE_SERIES\n1,A,ONE,1\n1,A,TWO,UNK\n2,B,,2\n",
        "SYMPTOMS": "VAERS_ID,SYMPTOM1,SYMPTOM2\n1,Barré,NA\n2,Rash,,,\n",
    }

    reports = read_vaers(pack(tmp_path, tables))

    assert reports.table.loc[0, ["age", "date", "onset_days"]].tolist() == [
        1.5,
        pd.Timestamp("2021-01-02"),
        3,
    ]
    assert reports.table[["serious", "foreign"]].to_numpy().tolist() == [[False, True], [True, False]]
    assert list(reports.events) == ["Barré", "NA", "Rash"]
    assert reports.details.loc[0, ["manufacturer", "dose"]].tolist() == ["ONE + TWO", "1"]
    assert list(reports.by_manufacturer().products) == ["A/ONE", "A/TWO", "B/UNKNOWN MANUFACTURER"]
    assert [note.split(".")[0] for note in reports.notes] == ["Foreign reports: 1 of 2"]


def test_the_papers_rules_with_manufacturers(tmp_path):
    given = ["C,M"], ["C,M", "C,J"], ["C,M", "F,S"], ["C,J", "F,S"], ["C,M"], *[["F,S"]] * 4
    dates = ["01/01/2021"] * 4 + ["01/01/1950"] * 5
    tables = {
        "DATA": "VAERS_ID,RECVDATE,VAX_DATE\n"
        + "".join(f"{n},02/01/2021,{d}\n" for n, d in enumerate(dates)),
        "VAX": "VAERS_ID,VAX_TYPE,VAX_MANU\n"
        + "".join(f"{n},{v}\n" for n, vs in enumerate(given) for v in vs),
        "SYMPTOMS": "VAERS_ID,SYMPTOM1\n" + "".join(f"{n},Rash\n" for n in range(9)),
    }
    reports = read_vaers(pack(tmp_path, tables))

    plain, paper = (
        reports.cohort("c/m", "F"),
        reports.cohort("C/M", "F", paper=True, target_start="2020-03-16"),
    )

    assert (plain.n_target, plain.n_comparator) == (3, 5)
    assert (paper.n_target, paper.n_comparator) == (1, 4)


def test_mixed_layouts_use_primary_reports(tmp_path):
    reports = read_vaers([pack(tmp_path, FOLLOWED_UP), pack(tmp_path, OLD, 2020)])

    assert event_totals(reports) == {"Rash": 3}
    assert "primary reports are used throughout" in reports.notes[0]


def test_outcomes_that_a_file_lacks_are_unknown(tmp_path):
    table = read_vaers([pack(tmp_path, FOLLOWED_UP), pack(tmp_path, OLD, 2020)]).table

    assert list(table["died"]) == list(table["serious"]) == [False, False, pd.NA]


@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_line_ends(tmp_path, line_end):
    tables = {name: text.replace("\n", line_end) for name, text in FOLLOWED_UP.items()}

    assert event_totals(read_vaers(pack(tmp_path, tables))) == {"Rash": 2, "Syncope": 1}


def test_a_file_given_twice_counts_once(tmp_path):
    path = pack(tmp_path, FOLLOWED_UP)
    with zipfile.ZipFile(path) as archive:
        archive.extractall(tmp_path / "loose")

    reports = read_files([path, path, pack(tmp_path, FOLLOWED_UP, name="All.zip"), tmp_path / "loose"])

    assert event_totals(reports) == {"Rash": 2, "Syncope": 1}
    assert "given twice" in reports.notes[0]


def test_two_extracts_of_one_year_are_refused(tmp_path):
    changed = FOLLOWED_UP | {"DATA": FOLLOWED_UP["DATA"] + "3,1,\n"}

    with pytest.raises(InputError, match="different extracts"):
        read_vaers([pack(tmp_path, FOLLOWED_UP), pack(tmp_path, changed, name="later.zip")])


@pytest.mark.parametrize("missing", ["DATA", "VAX", "SYMPTOMS"])
def test_a_missing_member_is_named(tmp_path, missing):
    partial = {name: text for name, text in FOLLOWED_UP.items() if name != missing}

    with pytest.raises(InputError, match=f"2021VAERS{missing}.csv must come with"):
        read_vaers([pack(tmp_path, partial), pack(tmp_path, OLD, 2020)])


def test_skipped_lines_are_named(tmp_path):
    dirty = FOLLOWED_UP | {"SYMPTOMS": FOLLOWED_UP["SYMPTOMS"] + "2,1,a,b\nx,1,Pain\n9,1,Pain\n\n2,1"}

    notes = " ".join(read_vaers(pack(tmp_path, dirty)).notes)

    assert "2021VAERSSYMPTOMS.csv: skipped 2 lines without the header's 3 fields (line 6, 10)" in notes
    assert "no valid id (line 7)" in notes
    assert "nothing on it (line 9)" in notes
    assert "1 row, of 1 id not in VAERSDATA" in notes


@pytest.mark.parametrize("rows", ['1,"A,x\n2,B,y\n', '1,A,"x\n2,B,y\n'])
def test_an_open_quote_is_refused(tmp_path, rows):
    with pytest.raises(InputError, match="line 2: a quote"):
        read_vaers(pack(tmp_path, OLD | {"VAX": "VAERS_ID,VAX_TYPE,VAX_NAME\n" + rows}))


def test_dates_rewritten_by_a_spreadsheet_are_refused(tmp_path):
    with pytest.raises(InputError, match="'13/01/2021' is not MM/DD/YYYY"):
        read_vaers(pack(tmp_path, OLD | {"DATA": "VAERS_ID,RECVDATE\n3,13/01/2021\n"}))


def test_damaged_zips_are_refused(tmp_path):
    ids = np.random.default_rng(1).integers(10**9, size=300_000)
    path = pack(tmp_path, OLD | {"DATA": "VAERS_ID,SEX\n" + "".join(f"{n},F\n" for n in ids)})
    whole = path.read_bytes()

    for damaged in (whole[: len(whole) // 2], whole[:-5000] + bytes(50) + whole[-4950:]):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match="cut off"):
            read_vaers(path)


def test_the_unpacked_size_is_limited(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "MAX_UNPACKED_BYTES", 50)

    with pytest.raises(InputError, match="which is the limit"):
        read_vaers(pack(tmp_path, FOLLOWED_UP))


# Reports, report-terms, report-vaccines and triples; then F, M, U and deaths.
@pytest.mark.parametrize(
    ("name", "primary_only", "sizes", "people"),
    [
        ("format_35col/1990", False, (2104, 6176, 2789, 7966), (1154, 781, 169, 77)),
        ("format_35col/1999", False, (12112, 41334, 20047, 67824), (6487, 4830, 795, 144)),
        ("format_35col/2006", False, (17313, 59663, 31348, 107332), (9354, 6949, 1010, 123)),
        ("early_2021/2021", False, (2946, 16243, 2982, 16523), (1882, 877, 187, 456)),
        ("format_2025_order/1990", False, (2102, 6259, 2794, 8104), None),
        ("format_2025_order/1991", False, (10049, 29856, 16812, 50590), None),
        ("format_2025_order/1998", False, (10167, 33897, 16416, 55011), None),
        ("format_2025_order/1999", False, (12450, 43335, 20631, 71570), None),
        ("format_2025_order/2025", False, (34052, 112097, 43284, 145172), None),
        ("format_2025_order/1990", True, (2102, 6171, 2787, 7961), (1153, 780, 169, 76)),
        ("format_2025_order/1991", True, (9933, 29199, 16656, 49548), (5306, 3731, 896, 160)),
        ("format_2025_order/1998", True, (9949, 32602, 15995, 52596), (5644, 3583, 722, 132)),
        ("format_2025_order/1999", True, (12123, 41369, 20063, 67875), (6491, 4837, 795, 144)),
        ("format_2025_order/2025", True, (33903, 109967, 43000, 141842), None),
    ],
)
def test_known_sizes(shared, name, primary_only, sizes, people):
    (path,) = (shared / "data/vaers").glob(f"{name}*.zip")

    reports = read_vaers(path, primary_only=primary_only, keep_incomplete=True)

    table = reports.table
    assert (
        len(table),
        reports.event_matrix.nnz,
        reports.product_matrix.nnz,
        len(reports.to_frame()),
    ) == sizes
    assert people is None or (*table["sex"].value_counts(sort=False), table["died"].sum()) == people
    assert not any("skipped" in note for note in reports.notes)


@pytest.mark.parametrize(
    ("name", "labels", "reports_with"),
    [
        ("format_35col/1990", (363, 24), {"Pyrexia": 647, "DTP": 884}),
        ("format_35col/1999", (794, 38), {"Pyrexia": 2581, "VARCEL": 2644}),
        ("format_35col/2006", (1718, 56), {"Pyrexia": 3308, "MMR": 3391}),
        ("early_2021/2021", (1827, 28), {"COVID19": 2820}),
        ("format_2025_order/2025", None, {"COVID19": 8738}),
    ],
)
def test_known_labels(shared, name, labels, reports_with):
    reports = read_vaers((shared / "data/vaers").glob(f"{name}*.zip"), keep_incomplete=True)

    assert labels in (None, (len(reports.events), len(reports.products)))
    assert (
        reports_with.items()
        <= (event_totals(reports) | totals(reports.products, reports.product_matrix)).items()
    )


@pytest.mark.parametrize(
    ("name", "rows", "no_stated_age"),
    [
        ("format_35col/1990", 2104, 244),
        ("format_35col/1999", 12112, 1049),
        ("format_35col/2006", 17313, 1572),
        ("early_2021/2021", 2946, 597),
        ("format_2025_order/1990", 2214, 244),
        ("format_2025_order/1991", 10287, 1318),
        ("format_2025_order/1998", 10533, 926),
        ("format_2025_order/1999", 12944, 1051),
    ],
)
def test_ages_agree_with_plain_pandas(shared, name, rows, no_stated_age):
    path = shared / f"data/vaers/{name}VAERSData.zip"
    with zipfile.ZipFile(path) as archive:
        data = pd.read_csv(archive.open(f"{name[-4:]}VAERSDATA.csv"), encoding="latin-1", low_memory=False)
    primary = (data[data["ORDER"] == 1] if "ORDER" in data else data).sort_values("VAERS_ID")

    reports = read_vaers(path, primary_only=True, keep_incomplete=True)

    assert (len(data), primary["AGE_YRS"].isna().sum()) == (rows, no_stated_age)
    calculated = primary[["CAGE_YR", "CAGE_MO"]].sum(axis=1, min_count=1)
    np.testing.assert_allclose(reports.table["age"], primary["AGE_YRS"].fillna(calculated))


def test_known_overlaps(shared):
    folder = shared / "data/vaers/format_2025_order"

    assert len(read_vaers(folder.glob("199[01]*"))) == 2102 + 10049 - 109
    assert len(read_vaers(folder.glob("199[89]*"))) == 10167 + 12450 - 262
    assert len(read_vaers(shared / "data/vaers/format_35col/2006VAERSData.zip")) == 17300


def raw_tables(shared, name):
    """Return a download's tables as the reader parses them, before any row is merged."""
    (path,) = (shared / "data/vaers").glob(f"{name}*.zip")
    tables = {}
    for member in archives.members_of(path):
        table = archives.name_parts(vaers.FILE_NAME, member)[1]
        tables[table], skipped = raw.read_raw(member, vaers.SCHEMAS[table])
        assert not skipped
    return tables


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("format_35col/1990", (2104, 2789, 2356)),
        ("format_35col/1999", (12112, 20056, 14168)),
        ("format_35col/2006", (17313, 31353, 20509)),
        ("early_2021/2021", (2946, 3014, 4712)),
        ("format_2025_order/1990", (2214, 2924, 2482)),
        ("format_2025_order/1991", (10287, 17223, 11404)),
        ("format_2025_order/1998", (10533, 16996, 12050)),
        ("format_2025_order/1999", (12944, 21612, 15203)),
        ("format_2025_order/2025", (0, 45944, 41687)),
    ],
)
def test_every_row_is_parsed(shared, name, rows):
    tables = raw_tables(shared, name)

    assert tuple(len(tables.get(table, ())) for table in ("DATA", "VAX", "SYMPTOMS")) == rows


def test_known_quirks(shared):
    def filled_terms(name):
        return raw_tables(shared, name)["SYMPTOMS"].filter(like="symptom").count().sum()

    data = raw_tables(shared, "format_2025_order/1999")["DATA"]

    # These include the terms on the last line, which has two fields too many.
    assert (filled_terms("format_35col/1999"), filled_terms("format_35col/2006")) == (41_346, 59_740)
    assert (raw_tables(shared, "early_2021/2021")["VAX"]["product"] == "COVID19").sum() == 2844
    assert not data.duplicated(["id", "version"]).any()
    assert (data.groupby("id")["sex"].nunique() > 1).sum() == 22
