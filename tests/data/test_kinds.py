import pandas as pd
import pytest

from aestan import InputError
from aestan.data.kinds import term_kinds

BY_WORDS = {
    "test": "Heart rate; Chest X-ray; SARS-CoV-2 test negative; Blood glucose; Echocardiogram normal; "
    "Magnetic resonance imaging head; Ultrasound scan; Platelet count; Allergy test",
    "use": "Product storage error; Expired product administered; Off label use; Syringe issue; Underdose",
    "other": "No adverse event; Exposure during pregnancy; Anticoagulant therapy; Appendicectomy",
    "clinical": "Myocarditis; Death; Heart rate increased; Platelet count decreased; SARS-CoV-2 test positive; "
    "Electrocardiogram QT prolonged; Electrocardiogram ST segment elevation; Blood pressure fluctuation; "
    "Blood blister; Facial asymmetry; Inborn error of metabolism; Inappropriate affect; Vaccination failure; "
    "Encephalitis post immunisation; Shoulder injury related to vaccine administration; Gram negative sepsis; "
    "Triple negative breast cancer; Device related infection; Connective tissue disorder; Fièvre; 発熱",
}


@pytest.mark.parametrize("kind", BY_WORDS)
def test_words_give_the_kind_in_any_case(kind):
    names = BY_WORDS[kind].split("; ")

    kinds = term_kinds([*names, *(f" {name.upper()} " for name in names)])

    assert kinds[kinds != kind].to_dict() == {}


def test_there_is_a_row_for_each_name_and_clinical_sorts_first():
    kinds = term_kinds(pd.Series(["Underdose", "Rash", "Heart rate", "Rash"], dtype="category"))

    assert kinds.tolist() == ["use", "clinical", "test", "clinical"]
    assert kinds.sort_values().index.tolist() == ["Rash", "Rash", "Heart rate", "Underdose"]
    assert term_kinds([]).empty


def test_no_known_reaction_is_set_apart(shared):
    terms = pd.read_csv(shared / "reference/truth/outcome_terms.csv")["event"]

    kinds = term_kinds(terms)

    assert len(kinds) > 10 and set(kinds) == {"clinical"}


def test_the_users_table_overrules_the_words(tmp_path):
    (tmp_path / "kinds.csv").write_text("PT;Kind\nheart rate;Clinical\nRash;other\n")
    names = ["Heart rate", "Rash", "Underdose"]

    assert term_kinds(names, tmp_path / "kinds.csv").tolist() == ["clinical", "other", "use"]
    assert term_kinds(names, {"RASH": "test"}).tolist() == ["test", "test", "use"]


def test_a_hierarchy_gives_kinds_but_abnormal_results_stay_clinical(tmp_path):
    invented = [
        ("Zeta protein", "Some analyses", "Investigations", "test"),
        ("Zeta protein increased", "Some analyses", "Investigations", "clinical"),
        ("Cardiac murmur", "Some analyses", "Investigations", "clinical"),
        ("Zeta mix-up", "Medication errors of some sort", "Injury and poisoning", "use"),
        ("Zeta fracture", "Bone injuries", "Injury and poisoning", "clinical"),
        ("Zeta cracked", "Devices", "Product issues", "use"),
        ("Zeta bypass", "Operations", "Surgical and medical procedures", "other"),
        ("No adverse event", "Effects", "General disorders", "other"),
        ("Zeta time", "Rhythms", "Cardiac disorders", "clinical"),
    ]
    lines = [f"1$2$3$4${term}$hlt${group}${soc}$abbrev$$4$Y$\n" for term, group, soc, _ in invented]
    (tmp_path / "mdhier.asc").write_text("".join(lines) + "1$2$3$4$Zeta time$h$g$Investigations$a$$4$N$\n")

    kinds = term_kinds([row[0] for row in invented], tmp_path / "mdhier.asc")

    assert kinds.tolist() == [row[-1] for row in invented]


def test_of_two_classes_the_clinical_one_prevails():
    table = pd.DataFrame({"event": ["A", "A", "B"], "soc": ["Investigations", "Cardiac", "Investigations"]})

    assert term_kinds(["A", "B"], table).tolist() == ["clinical", "test"]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"event": ["A"], "kind": ["lab"]}, "'lab' is not one of"),
        ({"event": ["A", "a"], "kind": ["test", "use"]}, "another kind"),
        ({"event": ["A"], "type": ["test"]}, "no column 'kind'"),
    ],
)
def test_a_bad_table_is_refused(columns, message):
    with pytest.raises(InputError, match=message):
        term_kinds(["A"], pd.DataFrame(columns))
