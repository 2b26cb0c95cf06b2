import struct
import zipfile

import inflate64
import pytest

from aestan import InputError, read_reports, read_vaers
from aestan.data.inputs import reading
from aestan.data.sources import read_files
from aestan.data.table import read_table
from aestan.data.terms import read_groups

VAERS = {
    "2021VAERSVAX.csv": "VAERS_ID,VAX_TYPE\n" + "".join(f"{n},FLU{n % 7}\n" for n in range(9000)),
    "2021VAERSSYMPTOMS.csv": "VAERS_ID,SYMPTOM1\n" + "".join(f"{n},Rash\n" for n in range(9000)),
}


def table(tmp_path, name, encoding, rows=1):
    text = "report_id,product,event\n" + "1,A,Rash\n" * rows + f"2,A,{name}\n"
    (tmp_path / "t.csv").write_bytes(text.encode(encoding))
    return tmp_path / "t.csv"


@pytest.mark.parametrize("rows", [1, 3000])
@pytest.mark.parametrize(
    ("name", "encoding", "noted"),
    [
        ("VAX®", "utf-8", None),
        ("頭痛", "utf-8-sig", None),
        ("Behçet's syndrome", "cp1252", "Windows-1252"),
        ("38°C – high", "cp1252", "Windows-1252"),
        ("Guillain-Barré", "utf-16", "UTF-16"),
        ("心筋炎・失神", "cp932", "Shift JIS"),
    ],
)
def test_usual_encodings_are_recognised_and_noted(tmp_path, name, encoding, noted, rows):
    reports = read_reports(table(tmp_path, name, encoding, rows))

    assert name in reports.events
    assert [noted in note for note in reports.notes] == ([True] if noted else [])


def test_a_named_encoding_overrules_the_choice(tmp_path):
    path = table(tmp_path, "Ból głowy", "cp1250")
    with reading("cp1250") as inputs:
        assert "Ból głowy" in read_reports(path).events
    assert inputs.notes == ["t.csv: read as cp1250 text, as asked."]
    with reading("utf-8"), pytest.raises(InputError, match="line 3: the file is not utf-8"):
        read_table(path)


@pytest.mark.parametrize("name", ["klingon", "hex", ""])
def test_an_unknown_encoding_is_refused(name):
    with pytest.raises(InputError, match="not a text encoding"), reading(name):
        pass


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_mdhier_is_not_garbled(tmp_path, encoding):
    path = tmp_path / "mdhier.asc"
    path.write_bytes("1$2$3$4$Fièvre$b$c$Troubles généraux$d$$4$Y$\r\n".encode(encoding))

    assert read_groups(path).to_numpy().tolist() == [["Fièvre", "Troubles généraux"]]


def test_only_the_files_that_were_read_are_logged(tmp_path):
    for name, text in {**VAERS, "biopsy result.pdf": "private", "pool.csv": "event,group\nRash,Skin"}.items():
        (tmp_path / name).write_text(text)
    with reading() as inputs:
        read_files(tmp_path, pool=tmp_path / "pool.csv")

    assert {path.name for path in inputs.files} == {*VAERS, "pool.csv"}


def test_a_deflate64_zip_is_read_and_checked(tmp_path):
    body, directory = b"", b""
    for name, text in VAERS.items():
        packer, data = inflate64.Deflater(), text.encode()
        packed = packer.deflate(data) + packer.flush()
        facts = (21, 0, 9, 0, 33, zipfile.crc32(data), len(packed), len(data), len(name), 0)
        directory += struct.pack("<4s6H3L5H2L", b"PK\1\2", 21, *facts, 0, 0, 0, 0, len(body)) + name.encode()
        body += struct.pack("<4s5H3L2H", b"PK\3\4", *facts) + name.encode() + packed
    end = struct.pack("<4s4H2LH", b"PK\5\6", 0, 0, 2, 2, len(directory), len(body), 0)
    path = tmp_path / "all.zip"
    path.write_bytes(body + directory + end)
    assert repr(read_vaers(path)) == "Reports(9,000 reports, 7 products, 1 event)"

    path.write_bytes(body[:900] + bytes(50) + body[950:] + directory + end)
    with pytest.raises(InputError, match="damaged"):
        read_vaers(path)
