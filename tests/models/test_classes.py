import pytest

from leafwatch.models.classes import Classes, is_blank
from leafwatch.schemas import limits
from leafwatch.schemas.errors import LeafwatchError

SPELLINGS = ["1", 1, 1.0, "1.0", True, "yes", " TRUE "]


@pytest.mark.parametrize("first", SPELLINGS)
def test_one_class_stays_one_class_and_keeps_the_historys_spelling(first):
    classes = Classes()
    classes.encode(["other", first])
    assert {classes.add(label) for label in SPELLINGS} == {1}
    assert repr(classes.names) == repr(["other", first])


def test_case_accents_and_a_full_stop_make_no_new_class():
    classes = Classes(["Café", "ok"])
    assert [classes.find(label) for label in ["cafe\u0301", "CAFÉ.", "OK", "oak"]] == [
        0,
        0,
        1,
        None,
    ]


def test_a_slip_in_the_history_takes_the_usual_spelling():
    classes = Classes()
    assert set(classes.encode(["OK", "ok.", *["ok"] * 30])) == {0}
    assert classes.names == ["ok"]


def test_a_history_may_tell_short_classes_apart_by_case():
    classes = Classes()
    assert len(set(classes.encode(["AA", "Aa", "aa"] * 5))) == 3
    assert classes.names[classes.find("Aa")] == "Aa"
    assert len({*classes.encode(["b"] * 5), *classes.encode(["B"] * 5)}) == 2
    assert len(set(classes.encode(["ok", "OK"] * 5))) == 1


def test_new_classes_go_to_the_end():
    classes = Classes(["b"])
    assert classes.encode(["a", "b", 2, "a"]).tolist() == [1, 0, 2, 1]


def test_blanks_are_no_class_but_none_and_zero_are():
    assert all(map(is_blank, [None, "", " ", "NA", float("nan")]))
    assert not any(map(is_blank, ["none", 0, False]))


@pytest.mark.parametrize("labels", [range(limits.CLASSES + 1), ["x" * 201]])
def test_labels_that_cannot_be_classes_are_refused(labels):
    with pytest.raises(LeafwatchError, match="which is the limit"):
        Classes().encode(labels)
