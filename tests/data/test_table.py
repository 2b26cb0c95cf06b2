import csv
import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aestan import InputError
from aestan.data.table import read_table
from aestan.data.tables import formats
from aestan.files import write_csv

CLEAN = "id,event,age\n007,Rash,1.5\n8,NA,30\n"


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


def column(*cells):
    return read_table(pd.DataFrame({"x": cells, "other": "filled"}))


def assert_clean(table):
    assert list(table.text("id")) == ["007", "8"]
    assert list(table.labels("event")) == ["Rash", "NA"]
    assert list(table.numbers("age")) == [1.5, 30]


VARIANTS = {
    "clean": CLEAN,
    "semicolons": "id;event;age\n007;Rash;1,5\n8;NA;30\n",
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "header-case": CLEAN.replace("id,event,age", " ID ,Event, AGE"),
    "spaces": 'id, event, age\n007 , "Rash", 1.5\n8,\xa0NA,30\n',
    "title": "Reports, by site\n\n" + CLEAN,
    "padded-title": "Reports,,\n,,\n" + CLEAN,
    "sep-line": "sep=,\n" + CLEAN,
    "empty-rows": CLEAN.replace("\n8", "\n\n,,\n  \n8") + "\n\n",
    "empty-column": ",id,event,,age,\n,007,Rash,,1.5,\n,8,NA,,30,\n",
    "trailing-separator": "id,event,age\n007,Rash,1.5,\n8,NA,30,\n",
    "one-ragged-row": "id,event,age\n007,Rash,1.5\n8,NA,30,,\n",
    "pasted-twice": CLEAN.replace("\n8", "\nid,event,age\n8"),
    "joined-files": "\ufeff" + CLEAN.replace("\n8", '\n\ufeff"ID","Event","Age"\n8'),
    "total": CLEAN + "Total,,31.5\n",
    "comment": CLEAN + "# checked\n",
}


@pytest.mark.parametrize("required", [(), ("id", "event")])
@pytest.mark.parametrize("variant", VARIANTS)
def test_saved_variants_read_as_the_clean_file(saved, variant, required):
    if variant == "title" and not required:
        required = ("age",)
    assert_clean(read_table(saved(VARIANTS[variant]), required))


@pytest.mark.filterwarnings("error")
def test_gzip_parquet_and_workbook(saved, tmp_path):
    frame = pd.DataFrame({"id": ["007", "8"], "event": ["Rash", "NA"], "age": [1.5, 30]})
    frame.to_parquet(tmp_path / "t.parquet")
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"About": ["Simulated"]}).to_excel(book, sheet_name="Read me", index=False)
        frame.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)

    for path in (
        saved(gzip.compress(CLEAN.encode()), "t.csv.gz"),
        tmp_path / "t.parquet",
        tmp_path / "t.xlsx",
    ):
        assert_clean(read_table(path, ["event"]))


def test_rows_set_aside_are_counted(saved):
    table = read_table(saved("Title\n" + VARIANTS["empty-rows"] + "Total,,31.5\n"))

    assert table.notes == (
        "table.csv: skipped 1 line above the header.",
        "table.csv: skipped 5 empty rows (line 4, 5, 6, 8, 9).",
        "table.csv: skipped 1 total row (line 10).",
    )


def test_a_one_column_file_keeps_its_commas(saved):
    table = read_table(saved('event\nRash, measles-like\n"Pain, severe"\n'), ["event"])

    assert list(table.text("event")) == ["Rash, measles-like", "Pain, severe"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        ("id,event\n", "no rows"),
        ("id,evnet\n1,a\n", "no column 'event'. Did you mean 'evnet'"),
        ("id,event\n1,\n2,\n", "'event' is blank in every row"),
        ("id,event\n1,a\n2,b,c\n", "line 3: 3 fields"),
        ("id,event,age\n1,a,3\n2,b\n", "line 3: 2 fields"),
        ('id,event\n1,"a\n2,b\n3,c\n', "line 2: a quote"),
        ('id,event\n1,"a\n2,b\n3,c', "line 2: a quote"),
        ('id,event,age\n1,"a,3\n2,b,4\n3,c",5\n', "line 2: a quote"),
        ("id,event\n#1,a\n#2,b,c\n", "line 3: 3 fields"),
        ("id,event\n1,a\nevent,id\nb,2\n", "line 3: a second table starts here"),
        ("id,event,event\n1,a,b\n", "two different columns"),
        (CLEAN.encode("utf-16-le"), "NUL bytes.*--encoding"),
        ('{"meta": {}, "results": [{"a": 1}]}', "is JSON"),
        ('[\n  {\n    "id": 1,\n    "event": "Rash"\n  }\n]', "is JSON"),
        ('[["id", "event"], [1, "Rash"]]', "is JSON"),
    ],
)
def test_bad_files_name_their_fault(saved, content, message):
    with pytest.raises(InputError, match=message):
        read_table(saved(content), ["event"])


@pytest.mark.parametrize("name", ["t.csv.gz", "t.parquet", "t.xlsx"])
def test_damaged_files_are_refused(saved, name):
    with pytest.raises(InputError, match=f"{name} cannot be read"):
        read_table(saved(gzip.compress(CLEAN.encode())[:-12], name))


def test_text_past_the_limit_is_refused(saved, monkeypatch):
    monkeypatch.setattr(formats, "MAX_TEXT_BYTES", 1000)

    with pytest.raises(InputError, match="holds over"):
        read_table(saved(gzip.compress(CLEAN.encode() * 100), "t.csv.gz"))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,5", "2"], [1.5, 2]),
        (["1.5", "-2e2", None], [1.5, -200, np.nan]),
        (["1.234,5", "1.000"], [1234.5, 1000]),
        (["1,234.5", "1,000"], [1234.5, 1000]),
        (["1 234", "\u22122", "+3", "1e3", ".5", "3.0"], [1234, -2, 3, 1000, 0.5, 3]),
        (["1.234", "NA", None], [1.234, np.nan, np.nan]),
    ],
)
def test_numbers(cells, expected):
    np.testing.assert_array_equal(column(*cells).numbers("x"), expected)


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        (["5", "1,234"], {}, "row 2, column 'x': '1,234' is ambiguous"),
        (["950", "2.300"], {}, "'2.300' is ambiguous"),
        (["1.5", "2,5"], {}, "'2,5' has a decimal comma"),
        (["1", "12 mg"], {}, "'12 mg' is not a number"),
        (["1", "inf"], {}, "'inf' is not a number"),
        ([1.0, np.inf], {}, "not a finite number"),
        (["1", "2.5"], {"whole": True}, "not a whole number"),
        (["1", "-5"], {"minimum": 0}, "'-5' is below 0"),
        (["1", None], {"blank": False}, "row 2, column 'x': a blank cell"),
    ],
)
def test_bad_numbers(cells, options, message):
    with pytest.raises(InputError, match=message):
        column(*cells).numbers("x", **options)


def test_a_point_before_three_digits_is_ambiguous_in_a_semicolon_file(saved):
    with pytest.raises(InputError, match=r"line 2.*ambiguous"):
        read_table(saved("a;n\nx;1.234\ny;12\n")).numbers("n")


@pytest.mark.parametrize(
    "cells",
    [
        ["2021-02-01", "2021-02-13T23:30:00+05:30"],
        ["01/02/2021", "13/02/2021"],
        ["2/1/2021", "2/13/2021 10:00 PM"],
        ["01.02.2021", "13.02.2021"],
        ["1 Feb 2021", "February 13, 2021"],
        ["01FEB2021", "20210213"],
        [20210201, 20210213],
        pd.to_datetime(["2021-02-01 23:00", "2021-02-13 01:00"]).tz_localize("Asia/Tokyo"),
    ],
)
def test_dates(cells):
    assert list(column(*cells).dates("x")) == [pd.Timestamp("2021-02-01"), pd.Timestamp("2021-02-13")]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/02/2021"], "day or month may come first"),
        (["13/02/2021", "02/14/2021"], "day first where other rows"),
        (["2021-02-30"], "is not a date"),
        (["44228"], "is not a date"),
        (["01/02/21"], "is not a date"),
    ],
)
def test_unclear_dates(cells, message):
    with pytest.raises(InputError, match=message):
        column(*cells).dates("x")


def test_flags_sex_and_labels():
    assert list(column("Y", "no", "TRUE", "0", None).flags("x")) == [True, False, True, False, pd.NA]
    assert list(column("Female", "f", " M", "Not Available", None).sex("x")) == list("FFMUU")
    assert set(column("skin rash", "Skin rash", "SKIN  RASH ", "Skin rash").labels("x")) == {"Skin rash"}
    with pytest.raises(InputError, match="'2' is not a sex"):
        column("F", "2").sex("x")


def test_types_are_inferred(saved):
    rows = "".join(f"{n},{n}.5,0{n},{'ab'[n % 2]},{['1', '2', '3+'][n % 3]}\n" for n in range(9))

    frame = read_table(saved("n,x,code,arm,dose\n" + rows)).typed()

    assert list(frame.dtypes.astype(str)) == ["int64", "float64", "category", "category", "category"]


def test_spellings_of_sex_are_one_level():
    frame = read_table(pd.DataFrame({"Sex": ["Female", "f", "Female", "m", "other"]})).typed()

    assert list(frame["Sex"]) == ["Female", "Female", "Female", "m", "other"]


def test_accents_do_not_split_a_label():
    assert set(column("Barre\u0301", "Barre\u0301", "Barr\xe9").labels("x")) == {"Barr\xe9"}


def test_typography_does_not_split_a_label():
    spellings = "Still's X-ray", "Still's X-ray", "Still\u2019s X\u2013ray", "Still's\xa0X-ray\u200b."

    assert set(column(*spellings).labels("x")) == {"Still's X-ray"}


def test_a_slip_does_not_turn_numbers_into_categories():
    with pytest.raises(InputError, match="'4O' is not a number"):
        column("10", "20", "30", "4O").typed(["x"])


@given(
    st.lists(
        st.text("ab=+-@,;\"é' ", min_size=1).map(str.strip).filter(lambda t: t and t[0] != "'"), min_size=1
    )
)
def test_what_the_package_writes_it_reads_back(tmp_path_factory, texts):
    path = tmp_path_factory.mktemp("round") / "t.csv"
    write_csv(pd.DataFrame({"n": range(len(texts)), "event": texts}), path)

    assert list(read_table(path, ["n", "event"]).text("event")) == texts


@given(
    rows=st.lists(
        st.tuples(st.text("abé,;|\"' ").map("x{}z".format), st.integers(-9999, 9999)), min_size=1, max_size=8
    ),
    separator=st.sampled_from(",;\t|"),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    above=st.lists(st.sampled_from([[], ["A title, with a comma"], ["Saved", "today"]]), max_size=3),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
)
def test_any_dialect_gives_the_cells_and_their_lines(
    tmp_path_factory, rows, separator, line_end, quoting, above, encoding
):
    path, mark = tmp_path_factory.mktemp("dialect") / "t.csv", "," if separator == ";" else "."
    cells = [(event, str(halves / 2).replace(".", mark)) for event, halves in rows]
    with path.open("w", encoding=encoding, newline="") as file:
        writer = csv.writer(file, delimiter=separator, lineterminator=line_end, quoting=quoting)
        writer.writerows([*above, ["Event", "Dose"], *cells])

    table = read_table(path, ["event", "dose"])

    assert list(zip(table.text("event"), table.numbers("dose") * 2, strict=True)) == rows
    assert list(table.frame.index) == [len(above) + 2 + at for at in range(len(rows))]


def test_a_workbook_past_the_limit_is_refused(tmp_path, monkeypatch):
    pd.DataFrame({"event": ["Rash"]}).to_excel(tmp_path / "table.xlsx", index=False)
    monkeypatch.setattr("aestan.data.tables.formats.MAX_WORKBOOK_BYTES", 1000)

    with pytest.raises(InputError, match="unpacks to over"):
        read_table(tmp_path / "table.xlsx", ["event"])


@pytest.mark.parametrize(
    ("last", "kept"),
    [(",22,,", 4), ("Grand Total,22,All,1", 4), ("All,22,,", 4), (",21,,", 5), ("East,22,F,3", 5)],
)
def test_a_spreadsheets_total_row_is_not_an_observation(saved, last, kept):
    table = read_table(saved(f"site,visits,sex,age\nN,3,F,30\nS,0,M,41\nN,12,M,28\nS,7,F,50\n{last}\n"))

    assert len(table) == kept
    assert ("skipped 1 total row (line 6)" in "".join(table.notes)) == (kept == 4)


def test_a_full_row_of_numbers_is_a_total_only_below_several_that_it_sums():
    assert len(read_table(pd.DataFrame({"y": [1, 2, 3], "x": [1, 2, 3]}))) == 3
    assert len(read_table(pd.DataFrame({"y": [1, 0, 2, 4, 7], "x": [5, 6, 7, 8, 9]}))) == 5
    assert len(read_table(pd.DataFrame({"y": [1, 0, 2, 4, 7], "x": [5, 6, 7, 8, 26]}))) == 4


@pytest.mark.parametrize("text", ['n,k\n"9,897",a\n12,b', "n;k\n9.897;a\n12;b", "n;k\n9,897;a\n12;b"])
def test_a_whole_number_may_separate_its_thousands(saved, text):
    assert list(read_table(saved(text)).numbers("n", whole=True)) == [9897, 12]
