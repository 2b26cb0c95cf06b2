import pandas as pd
import pytest

from aestan import InputError
from aestan.data.terms import match_terms, read_controls, read_groups, read_noted_groups

PAIRS = [["Itch", "Nerves"], ["Itch", "Skin"], ["Rash", "Skin"]]


def test_controls(tmp_path):
    (tmp_path / "c.csv").write_text("Our controls\nEvent\nFall\n\nFall\nfall \nNA\n")

    assert read_controls(tmp_path / "c.csv") == read_controls(["Fall", "NA"]) == ["Fall", "NA"]


def test_repeats_and_case_change_no_group():
    rows = [*PAIRS, *PAIRS, ["RASH", "skin"], ["Cough", None]]

    groups, notes = read_noted_groups(pd.DataFrame(rows, columns=["PT", "SOC"]))

    assert groups.to_numpy().tolist() == PAIRS
    assert "1 row with no event or no group" in notes[-1]


def test_groups_from_a_mapping():
    assert read_groups({"Skin": ["Rash", "Itch"], "Nerves": ["Itch"]}).to_numpy().tolist() == PAIRS
    assert read_groups({"Rash": "Skin", "Itch": "Skin"}).to_numpy().tolist() == PAIRS[1:]


def test_mdhier(tmp_path):
    path = tmp_path / "mdhier.asc"
    rows = [f"1$2$3$4${event}$hlt$hlgt${soc}$Abb$$4${'NY'[soc == 'Skin']}$\r\n" for event, soc in PAIRS]
    path.write_text("".join(rows))

    assert read_groups(path).to_numpy().tolist() == PAIRS[1:]
    assert read_groups(path, primary_only=False).to_numpy().tolist() == PAIRS
    path.write_text("1$Rash$\n")
    with pytest.raises(InputError, match="line 1"):
        read_groups(path)


def test_match_terms():
    assert match_terms(["skin  RASH", "Skin rash", "Itch"], ["Skin rash"]) == (["Skin rash"], ["Itch"])
