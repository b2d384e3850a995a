import csv
import io
import json
import re

import msgspec
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from leafwatch.labelling.export import ENCODING, FIELD_COLUMNS, write_sheet
from leafwatch.labelling.imports import LabelFile
from leafwatch.labelling.outline import Outline, Shown
from leafwatch.schemas.errors import LeafwatchError
from leafwatch.schemas.settings import Settings
from tests.pipelines import as_rows, trained


def rows_of(*records, ids=None):
    queries = [
        Shown(id_, msgspec.Raw(json.dumps(record).encode()), "=ok", "uncertain", 0, 1)
        for id_, record in zip(ids or map(str, range(len(records))), records, strict=True)
    ]
    text = io.StringIO(newline="")
    write_sheet(text, queries, ["=ok", 2])
    return list(csv.reader(io.StringIO(text.getvalue(), newline="")))


def imported(rows, separator=","):
    text = io.StringIO(newline="")
    csv.writer(text, delimiter=separator).writerows(rows)
    file = io.BufferedReader(io.BytesIO(text.getvalue().encode(ENCODING)))
    given = LabelFile().sheet(file, "sheet.csv", "id", "label", None)
    return [(each.label.id, each.label.label) for each in given]


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(st.text(min_size=1), min_size=1, max_size=4))
@example(["12345678901234567890", "007", "1e5", "'quoted", "''", "=1+1", "'=1", "MAR1", "1-2"])
@example([" padded ", "two\nlines", "TRUE", "q~1", "%41", "NA", "#1", "a,b;c", "zoë"])
def test_any_id_comes_back_from_a_spreadsheet(ids):
    header, *rows = rows_of(*[{"a": 1}] * len(ids), ids=ids)
    # Nothing that a spreadsheet would trim, or read as a number, date or formula.
    assert all(re.fullmatch(r"q~[\w:@/.~%-]+", row[0], re.ASCII) for row in rows)
    filled = [header, *([row[0], "ok", *row[2:]] for row in rows)]
    assert imported(filled) == imported(filled, ";") == [(id_, "ok") for id_ in ids]


def test_no_cell_is_a_formula():
    rows = rows_of({"=name": "=HYPERLINK(1)", "b": "@x", "c": "+cmd|", "d": -1.5, "e": ["=1"]})
    assert rows[0][4] == "'=name"
    assert rows[1][2:] == [
        *("'=ok", "uncertain", "'=HYPERLINK(1)", "'@x", "'+cmd|", "-1.5", '["=1"]', "'=ok, 2")
    ]


def test_fields_named_like_the_sheets_columns_are_not_taken_for_answers():
    names = ["id", "Label", " label", "record.id", "", "two\nlines", "classes"]
    header, row = rows_of(dict.fromkeys(names, "field"))
    assert len(header) == len(set(header))
    assert imported([header, row]) == []
    assert imported([header[::-1], [row[0], "ok", *row[2:]][::-1]]) == [("0", "ok")]


def test_nested_fields_get_columns_and_those_past_the_limit_share_one():
    records = [{"user": {"name": "x"}, f"key{n}": n} for n in range(FIELD_COLUMNS + 50)]
    header, *rows = rows_of(*records)
    assert header[4:6] == ["user.name", "key0"]
    assert len(header) == FIELD_COLUMNS + 6
    assert json.loads(rows[-1][header.index("other fields")]) == {f"key{len(rows) - 1}": 249}


def test_an_id_that_a_spreadsheet_rounded_is_refused():
    with pytest.raises(LeafwatchError, match=r"line 3: a spreadsheet has rounded the id"):
        imported([["id", "label"], ["17", "ok"], ["1.23457E+15", "ok"]])


def test_records_keep_their_ids_from_one_import_to_the_next():
    def ids(records, **changes):
        outline = Outline(trained()[1], Settings(**changes))
        given = LabelFile().records([as_rows(records, ["ok"] * len(records))], outline)
        return [each.label.id for each in given]

    first = ids([{"a": 1, "b": 2}, {"a": 1, "b": 2}, {"a": 3}])
    assert len(set(first)) == 3
    assert ids([{"a": 3}, {"b": 2, "a": 1}]) == [first[2], first[0]]
    assert ids([{"a": 3, "email": "x"}], private=("email",)) == [first[2]]
    assert ids([{"order": {"no": 17}}], id_field="order.no") == ["17"]
