import io
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from report_files import pack, quarter

from aestan import CaseDefinition, InputError, read_faers, read_reports, read_vaers
from aestan.data.export import write_tidy
from aestan.data.readers.names import rename_products

DAYS = ["2020-01-10", "2020-02-10", "2020-03-10"]
FOLLOWED_UP = {
    "DATA": "VAERS_ID,ORDER,RECVDATE,DIED,SEX\n1,1,01/10/2020,,U\n1,2,03/10/2020,Y,F\n2,1,02/10/2020,,M\n",
    "VAX": "VAERS_ID,ORDER,VAX_TYPE,VAX_MANU\n1,1,A,ONE\n1,2,A,ONE\n1,2,C,TWO\n2,1,B,TWO\n",
    "SYMPTOMS": "VAERS_ID,ORDER,SYMPTOM1\n1,1,Rash\n1,2,Syncope\n2,1,Rash\n",
}


def rows(reports, *columns):
    return set(reports.to_frame()[[*columns, "product", "event"]].itertuples(index=False, name=None))


@pytest.fixture
def followed_up(tmp_path):
    return read_vaers(pack(tmp_path, FOLLOWED_UP, 2020))


def test_a_follow_up_counts_from_its_own_date(followed_up):
    before, after = followed_up.as_of("2020-03-09"), followed_up.as_of("2020-03-10")

    assert rows(before, "died", "sex") == {(False, "U", "A", "Rash"), (False, "M", "B", "Rash")}
    assert rows(after, "died", "sex") == rows(followed_up, "died", "sex")
    assert (list(before.events), list(before.products)) == (["Rash", "Syncope"], ["A", "B", "C"])
    assert followed_up.as_of("2020-01-31").attrition.iloc[-1].tolist() == [
        "Dated after the end, 2020-01-31",
        1,
        1,
    ]
    assert len(followed_up.as_of("2019-01-01")) == 0


def test_a_cohorts_end_leaves_out_later_follow_ups(followed_up):
    cohort = followed_up.cohort("A", end="2020-02-28", min_reports=1, adjust="none")

    assert list(cohort.events) == ["Rash"]
    with pytest.raises(InputError, match="none names C by 2020-02-28"):
        followed_up.cohort("C", end="2020-02-28")


def test_earlier_versions_undergo_every_change(followed_up):
    changed = rename_products(followed_up, {"A": "Z"}).by_manufacturer()
    changed = changed.pool_events({"Rash alone": CaseDefinition(["Rash"], ["Syncope"])}).exclude_events(
        "rash"
    )

    assert rows(changed.as_of(DAYS[1])) == {("Z/ONE", "Rash alone"), ("B/TWO", "Rash alone")}
    assert rows(changed) == {("Z/ONE", "Syncope"), ("C/TWO", "Syncope"), ("B/TWO", "Rash alone")}


def test_a_filter_judges_each_version_by_what_it_said(followed_up):
    mild = followed_up.filter(serious=False)

    then = mild.as_of(DAYS[1])

    assert (len(mild), len(then), then.attrition["remaining"].iloc[-1]) == (1, 2, 2)
    assert rows(then) == rows(followed_up.filter(serious=False, end=DAYS[1]))
    assert rows(followed_up.filter([True, False], end=DAYS[1])) == {("A", "Rash")}


PART = st.tuples(st.sampled_from(DAYS), st.sampled_from("AB"), st.sampled_from("xyz"), st.booleans())
PARTS = st.dictionaries(st.tuples(st.integers(1, 3), st.integers(1, 3)), PART, min_size=1)


@settings(max_examples=12)
@given(PARTS, st.sampled_from(DAYS))
def test_a_look_equals_reading_only_what_had_arrived(tmp_path_factory, parts, day):
    parts |= {(9, 1): (DAYS[0], "A", "x", False)}

    def read(chosen):
        lines = {
            "DATA": "VAERS_ID,ORDER,RECVDATE,DIED",
            "VAX": "VAERS_ID,ORDER,VAX_TYPE",
            "SYMPTOMS": "VAERS_ID,ORDER,SYMPTOM1",
        }
        for (case, order), (date, product, event, died) in chosen.items():
            for table, cells in zip(
                lines, (f"{pd.Timestamp(date):%m/%d/%Y},{'Y' * died}", product, event), strict=True
            ):
                lines[table] += f"\n{case},{order},{cells}"
        return read_vaers(pack(tmp_path_factory.mktemp("vaers"), lines, 2020))

    expected = rows(read({key: part for key, part in parts.items() if part[0] <= day}), "report_id", "died")
    tidy = pd.DataFrame(
        [(case, *part) for (case, _), part in parts.items()],
        columns=["report_id", "date", "product", "event", "died"],
    )

    assert rows(read(parts).as_of(DAYS[-1]).as_of(day), "report_id", "died") == expected
    assert rows(read_reports(tidy).as_of(day), "report_id", "died") == expected


@settings(max_examples=12)
@given(PARTS, st.sampled_from(DAYS))
def test_a_faers_case_is_in_the_version_then_current(tmp_path_factory, parts, day):
    parts |= {(9, 1): (DAYS[0], "A", "x", True)}
    folder, ids = tmp_path_factory.mktemp("faers"), {key: "{}{}".format(*key) for key in parts}
    quarter(
        folder,
        "20Q1",
        [f"{ids[key]}${key[0]}${key[1]}${parts[key][0].replace('-', '')}" for key in parts],
        "primaryid$caseid$caseversion$fda_dt",
        DRUG=[
            "primaryid$role_cod$drugname",
            *(f"{ids[k]}${'PS' if p[3] else 'C'}${p[1]}" for k, p in parts.items()),
        ],
        REAC=["primaryid$pt", *(f"{ids[key]}${part[2]}" for key, part in parts.items())],
    )
    reports = read_faers(folder)
    write_tidy(reports, folder / "saved.parquet")

    current = {key[0]: key for key in sorted(parts) if parts[key][0] <= day}.values()
    expected = {(ids[key], *parts[key][1:3]) for key in current if parts[key][3]}
    for look in (reports.as_of(day), read_reports(folder / "saved.parquet").as_of(day)):
        assert rows(look, "report_id") == expected
        assert (
            look.attrition["remaining"].iloc[-1] == len(look) == len(parts) - look.attrition["dropped"].sum()
        )
    assert list(reports.as_of(day).events) == list(reports.as_of(DAYS[0]).events)


def test_a_version_that_is_not_in_the_files_is_not_made_up(tmp_path):
    demo = ["12$1$2$20190101$20200310", "21$2$1$20200110$20200110"]

    look = read_faers(
        quarter(tmp_path, "20Q1", demo, "primaryid$caseid$caseversion$init_fda_dt$fda_dt")
    ).as_of(DAYS[1])

    assert list(look.table["report_id"]) == ["21"]
    assert look.attrition["reason"].iloc[-1].startswith("No usable version")


def test_parquet_keeps_the_history_though_a_report_has_no_row(followed_up, tmp_path):
    write_tidy(followed_up.exclude_events("Rash").filter(start="2020-01-01"), tmp_path / "saved.parquet")

    saved = read_reports(tmp_path / "saved.parquet")

    assert (len(saved), saved.filters.start) == (1, "2020-01-01")
    assert (rows(saved.as_of(DAYS[1])), saved.as_of(DAYS[1]).table["died"].tolist()) == (set(), [False])


def test_ids_that_are_no_reports_are_refused():
    frame = pd.DataFrame(
        {"report_id": 1, "product": "A", "event": "x", "date": pd.date_range("2020", periods=201)}
    )

    with pytest.raises(InputError, match="201 different dates"):
        read_reports(frame)


def test_real_follow_ups_agree_with_pandas(shared):
    paths = [shared / f"data/vaers/format_2025_order/{year}VAERSData.zip" for year in (1998, 1999)]
    data, terms = (
        pd.concat(
            pd.read_csv(
                io.BytesIO(zipfile.ZipFile(path).read(f"{path.name[:4]}VAERS{name}.csv")),
                encoding="cp1252",
                dtype=str,
            )
            for path in paths
        )
        for name in ("DATA", "SYMPTOMS")
    )
    data = data[pd.to_datetime(data["RECVDATE"]) <= "1999-02-28"]
    long = terms.merge(data[["VAERS_ID", "ORDER"]]).melt("VAERS_ID", [f"SYMPTOM{n}" for n in range(1, 6)])

    look = read_vaers(paths, keep_incomplete=True).as_of("1999-02-28")

    assert len(look) == data["VAERS_ID"].nunique()
    assert look.event_matrix.nnz == len(long.dropna()[["VAERS_ID", "value"]].drop_duplicates())
    assert np.sum(look.table["died"]) == data[data["DIED"] == "Y"]["VAERS_ID"].nunique()


def test_reports_with_no_earlier_version_undergo_every_change(tmp_path):
    same_day = FOLLOWED_UP | {"DATA": FOLLOWED_UP["DATA"].replace("03/10", "01/10")}
    reports = rename_products(read_vaers(pack(tmp_path, same_day, 2020)), {"A": "Z"}).filter(
        products="Z/ONE", sex="F"
    )

    changed = reports.by_manufacturer().pool_events({"Any": ["Rash"]}).exclude_events("Syncope")

    assert rows(changed.as_of(DAYS[0])) == {("Z/ONE", "Any"), ("C/TWO", "Any")}


def test_a_table_that_0_2_0_converted_opens_and_says_what_it_lacks(followed_up):
    saved = read_reports(Path(__file__).parents[1] / "fixtures/format1/followed_up.parquet")

    pd.testing.assert_frame_equal(saved.to_frame().astype(str), followed_up.to_frame().astype(str))
    assert saved.attrition.equals(followed_up.attrition)
    assert "Convert the downloads again" in saved.notes[-1]
