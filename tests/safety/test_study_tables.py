import re

import pandas as pd
import pytest
from trial_data import adae, adsl

from aestan import InputError, read_adam, simulate_trial
from aestan.safety import study_tables


@pytest.fixture(scope="module")
def frames():
    return simulate_trial(40, terms=12, seed=1)


def rows_of(rtf):
    """Return the text of each row's cells."""
    cells = (re.findall(r"\{\\f0 (.*?)\}\\cell", row) for row in rtf.split(r"\row"))
    return [[re.sub(r"\\b |\\~", "", cell) for cell in row] for row in cells]


def test_every_row_matches_a_plain_count(frames):
    people, events = (frame.set_index("USUBJID") for frame in frames)

    table = study_tables(read_adam(*frames), pool_active=True).terms

    assert len(table) == 4 * (1 + events["AEBODSYS"].nunique() + events["AEDECOD"].nunique())
    for row in table.itertuples():
        arm = people[
            people["TRT01A"] != "Placebo" if row.arm == "All active" else people["TRT01A"] == row.arm
        ]
        own = events[(events["AEBODSYS"] == row.body_system) | (row.body_system == "Any event")]
        own = own[(own["AEDECOD"] == row.term) | (row.term == "(any term)")]
        first = own.groupby("USUBJID")["ASTDY"].min().reindex(arm.index)
        assert (row.subjects, row.with_event) == (len(arm), first.count())
        assert row.incidence == pytest.approx(365.25 * first.count() / first.fillna(arm["TRTDUR"]).sum())
        assert pd.isna(row.risk_difference_lower) == (row.arm == "Placebo")


def test_the_risk_difference_is_newcombes_published_one():
    people = pd.DataFrame({"USUBJID": range(150), "TRT01A": ["Drug"] * 70 + ["Placebo"] * 80})

    rtf = study_tables(read_adam(people, adae([*range(56), *range(70, 118)]))).rtf()

    assert ["Rash", "48 (60.0)", "56 (80.0)", "20.0 (5.2, 33.4)"] in rows_of(rtf)
    assert ["Serious", "not recorded", "not recorded", ""] in rows_of(rtf)


def test_the_cut_off_hides_terms_but_not_their_subjects():
    trial = read_adam(adsl(), adae(["S1", "S2", "S3"], AEDECOD=["Rash", "Rash", "Itch"]))

    tables = study_tables(trial, min_percent=50)

    assert tables.terms.query("arm == 'A'")[["term", "with_event"]].to_numpy().tolist() == [
        ["(any term)", 3],
        ["(any term)", 3],
        ["Rash", 2],
    ]
    assert "under 50% in every arm are not listed (1)" in tables.rtf()


def test_without_onsets_incidence_is_over_all_exposure():
    tables = study_tables(read_adam(adsl(TRTDURY=0.5), adae()))

    assert tables.terms["incidence"].tolist()[:2] == [0.5, 0]
    assert "onsets are not known" in tables.rtf()


def test_many_arms_are_split_and_each_part_has_the_control():
    rtf = study_tables(read_adam(adsl(TRT01A=list("ABCDEEE")), adae())).rtf()

    assert (rtf.count(r"A\line (N = 1)"), rtf.count(r"E\line (N = 2)")) == (4, 2)


def test_a_half_is_rounded_up():
    people = pd.DataFrame({"USUBJID": range(16), "TRT01A": "A"})

    assert ["Rash", "1 (6.3)"] in rows_of(study_tables(read_adam(people, adae([0]))).rtf())


@pytest.mark.parametrize(
    ("options", "message"), [({"pool_active": True}, "two or more"), ({"min_percent": 101}, "from 0 to 100")]
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        study_tables(read_adam(adsl(), adae()), **options)


AWKWARD = r"Ménière {\b x_1^2} >= 発疹 😀"


def test_a_users_text_stays_text():
    rtf = study_tables(read_adam(adsl(TRT01A=[AWKWARD] * 4 + ["B"] * 3), adae(AEDECOD=AWKWARD))).rtf()

    label = rows_of(rtf)[-2][0]
    units = re.sub(r"\\uc1\\u(-?\d+)\?", lambda unit: chr(int(unit[1]) % 65536), label)
    assert rtf.isascii() and not re.search(r"[{}]", label)
    assert units.encode("utf-16", "surrogatepass").decode("utf-16") == AWKWARD
