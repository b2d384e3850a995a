import json
import math
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from leafwatch.models.features import Column, Features
from leafwatch.models.records import RecordReader
from leafwatch.models.values import category_code
from leafwatch.schemas import limits
from leafwatch.schemas.errors import LeafwatchError
from leafwatch.schemas.settings import Settings

GOOD = b'{"amount": 1, "country": "DE"}'
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)


def reader_of(options=None, **kinds):
    kinds = kinds or {"amount": "number", "country": "category"}
    features = Features([Column(name, kind) for name, kind in kinds.items()])
    return RecordReader(features, Settings(**options or {}))


def cell(kind, token):
    """What a JSON token means in a column of this kind."""
    return reader_of(x=kind).read([f'{{"x": {token}}}'.encode()]).rows.item()


@pytest.mark.parametrize(
    "token", ["12.5", '"12.5"', '" 12.5 "', "1.25e1", '"+12.50"', '"\\uff112.5"']
)
def test_a_number_is_read_however_it_is_written(token):
    assert cell("number", token) == 12.5


@pytest.mark.parametrize("kind", ["number", "category", "date", "open"])
@pytest.mark.parametrize(
    "token", ["null", '""', '" "', '"NA"', '"n/a"', '"NaN"', "NaN", "-Infinity"]
)
def test_missing_values_are_missing_in_every_kind_of_column(kind, token):
    assert math.isnan(cell(kind, token))


@pytest.mark.parametrize("token", ["1e39", "-1e999", '"inf"', '"1e39"', "9" * 400, '"#DIV/0!"'])
def test_what_float32_cannot_hold_is_missing_and_never_infinite(token):
    assert math.isnan(cell("number", token))


@pytest.mark.parametrize("kind", ["number", "category", "open"])
def test_booleans_are_zero_and_one(kind):
    assert {cell(kind, token) for token in ["true", '"TRUE"', '"yes"', "1", '"1"', "1.0"]} == {1}
    assert {cell(kind, token) for token in ["false", '"False"', '"no"', "0", "-0.0"]} == {0}


@pytest.mark.parametrize(
    "tokens",
    [
        ["12", '"12"', "12.0", '"12.0"', '"012"'],
        ['"caf\\u00e9"', '"cafe\\u0301"', '" CAFÉ "'],
        ["123456789012345678901234", '"123456789012345678901234"'],
    ],
)
def test_one_category_has_one_code(tokens):
    assert len({cell("category", token) for token in tokens} | {cell("category", '"13"')}) == 2


def test_category_codes_never_change_since_stored_models_hold_them():
    assert category_code("DE") == 10_741_284


def test_dates_are_days_whatever_their_offset():
    tokens = ['"1970-01-03"', '"1970-01-03T00:00:00Z"', '"1970-01-03 05:30:00+05:30"']
    assert {cell("date", token) for token in tokens} == {2}


def test_a_column_that_was_empty_takes_numbers_and_text():
    assert cell("open", "7.5") == 7.5
    assert cell("open", '"red"') != cell("open", '"blue"')


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (b'{"amount": 1, "cou', "not valid JSON"),
        (b"", "not valid JSON"),
        (GOOD + b"," + GOOD, "not valid JSON"),
        (GOOD + b"\n" + GOOD, "not valid JSON"),
        (b'{"amount": 1, "extra": "\xff"}', "not valid UTF-8"),
        (b'{"amount": 1, "extra": "\\ud800"}', "not valid UTF-8"),
        (b'{"Amount": 1, "Country": "DE"}', 'none of the features, such as "amount"'),
        (b'{"payload": {"amount": 1}}', "none of the features"),
        (b"[1, 2]", "an array"),
        (b"null", "a single value"),
        (b'{"amount": "abc"}', '"amount" holds text'),
        (b'{"amount": "1,234"}', '"amount" holds text'),
        (b'{"amount": [1]}', '"amount" holds a list'),
        (b'{"country": {"a": 1}}', '"country" holds an object'),
        (b"\0\0\0\0\7\2\4DE", "Avro, Protobuf or JSON Schema .* --format"),
        (b'{"extra":' + b"[" * 40 + b"]" * 40 + b"}", "nested more than 32"),
        (b'{"extra":' + b"[" * 400_000, "nested more than 32"),
        (b'{"extra": "' + b"x" * limits.RECORD_BYTES + b'"}', "larger than 1,000,000"),
    ],
    ids=lambda each: str(each)[:30],
)
def test_a_bad_record_is_rejected_alone_with_its_reason(value, reason):
    decoded = reader_of().read([GOOD, value, None, GOOD])
    assert decoded.kept.tolist() == [0, 3]
    assert decoded.rows.tolist() == [[1, category_code("DE")]] * 2
    [(index, text)] = decoded.rejects
    assert index == 1
    assert re.search(reason, text)


def test_halves_of_an_object_do_not_join():
    decoded = reader_of().read([b'{"amount": 1', b'"country": "DE"}', b'{"a": "\xc3', b'\xa9"}'])
    assert len(decoded.rejects) == 4


def test_an_empty_batch_has_no_rows():
    assert reader_of().read([]).rows.shape == (0, 2)


def test_a_record_whose_features_are_all_missing_is_still_read():
    reader = reader_of({"id_field": "id"}, **{"user.age": "number"})
    values = [b"{}", b'{"id": 1}', b'{"user": null, "new": 1}', b'{"user": {"age": null}, "a": 1}']
    assert np.isnan(reader.read(values).rows).tolist() == [[True]] * 4


def test_absent_fields_are_missing_and_extra_ones_ignored():
    [row] = reader_of().read([b'{"amount": 2, "extra": {"list": [1, {}]}}']).rows
    np.testing.assert_equal(row, [2, np.nan])


@pytest.mark.parametrize(
    "record", [{"a.b.c": 5}, {"a": {"b": {"c": 5}}}, {"a": {"b.c": 5}}, {"a.b": {"c": 5}}]
)
def test_a_dotted_path_finds_its_field_however_it_is_nested(record):
    reader = reader_of({"id_field": "a.b.c"}, **{"a.b.c": "number"})
    value = json.dumps(record).encode()
    decoded = reader.read([value])
    assert (decoded.rows.item(), decoded.ids, reader.field(value, "a.b.c")) == (5, ["5"], 5)


def test_ids_are_text_and_follow_their_rows():
    values = [b'{"id": 7}', b"[]", b'{"id": 7.0}', None, b'{"id": "007"}', b"{}", b'{"id": [1]}']
    assert reader_of({"id_field": "id"}).read(values).ids == ["7", "7", "007", None, None]


def test_private_fields_reach_no_row_body_or_reason():
    reader = reader_of({"private": ("country", "user.email", "items.card")})
    record = {
        "amount": 1,
        "Country": "SECRET",
        "country": "SECRET",
        "user.email": "SECRET",
        "user": {"email": {"work": "SECRET"}, "age": 3},
        "items": [{"card": "SECRET", "price": 2}],
    }
    value = json.dumps(record).encode()
    decoded = reader.read([value, value[:-9], b'{"amount": "SECRET"}'])
    np.testing.assert_equal(decoded.rows, [[1, np.nan]])
    assert len(decoded.rejects) == 2
    assert "SECRET" not in str(decoded.rejects)
    public = {"amount": 1, "user": {"age": 3}, "items": [{"price": 2}]}
    assert json.loads(reader.public(value)) == public


def test_an_id_cannot_be_private():
    with pytest.raises(LeafwatchError, match="both private and the id"):
        reader_of({"private": ("user",), "id_field": "user.email"})


def test_a_public_record_is_strict_json_and_fits_a_query():
    reader = reader_of()
    assert reader.public(GOOD) is GOOD
    assert reader.public(b'{"amount": NaN}') == b'{"amount":null}'
    large = {f"note{n}": "x" * 5_000 for n in range(150)} | {"amount": 4}
    shown = reader.public(json.dumps(large).encode())
    assert len(shown) <= limits.SHOWN_BYTES
    assert json.loads(shown)["amount"] == 4


def test_endless_new_categories_are_read_and_only_recent_texts_are_kept():
    reader = reader_of(x="category")
    for start in range(0, 100_000, 2_000):
        texts = [f"shop {n}" for n in range(start, start + 2_000)]
        rows = reader.read([b'{"x": "%s"}' % text.encode() for text in texts]).rows
        assert rows[::97, 0].tolist() == [category_code(text) for text in texts[::97]]
    assert reader.category_text(0, rows[-1, 0]) == "shop 99999"
    assert reader.category_text(0, category_code("shop 0")) is None


def test_wide_batches_keep_their_rows_in_order():
    reader = reader_of({"id_field": "id"}, **{f"f{n}": "number" for n in range(300)})
    values = [json.dumps({"id": n, "f299": n if n % 7 else "abc"}).encode() for n in range(200)]
    decoded = reader.read(values)
    expected = [n for n in range(200) if n % 7]
    assert decoded.kept.tolist() == decoded.rows[:, -1].tolist() == expected
    assert decoded.ids == list(map(str, expected))


words = [
    "",
    "NA",
    "1",
    "1e3",
    "1_0",
    " 2",
    "0x1",
    "-inf",
    "yes",
    "null",
    "2020-02-02",
    "a: NaN",
    "é" * 200,
]
scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(words)
keys = st.sampled_from(["n", "c", "d", "o", "id", "", "x"])
objects = st.recursive(
    scalars | st.integers(2**62, 2**66) | st.text(max_size=3),
    lambda inner: st.dictionaries(keys, inner, max_size=4) | st.lists(inner, max_size=1),
    max_leaves=6,
)
KINDS = {"n": "number", "c": "category", "d": "date", "o": "open", "x.n": "number", "": "number"}
KINDS |= {"x.x.c": "category", "n.c": "category"}
QUICK = reader_of({"id_field": "id"}, **KINDS)
# A name with a quote in it makes the reader take every record one field at a time.
CAREFUL = reader_of({"id_field": "id"}, **KINDS, **{'"': "number"})


@seeded
@given(st.lists(st.dictionaries(keys, objects, max_size=4), max_size=6), st.booleans())
def test_the_compiled_path_agrees_with_reading_field_by_field(records, escaped):
    values = [json.dumps(record, ensure_ascii=escaped).encode() for record in records]
    quick, careful = QUICK.read(values), CAREFUL.read(values)
    np.testing.assert_equal(quick.rows, careful.rows[:, :-1])
    assert (quick.rejects, quick.ids) == (careful.rejects, careful.ids)


@seeded
@given(
    st.integers(0, 60), st.integers(0, 3), st.binary(max_size=3) | st.sampled_from([b'"', b"}{"])
)
def test_a_damaged_record_never_changes_its_neighbours(at, removed, inserted):
    whole = b'{"n": 1.5, "c": "a\\u00e9", "skipped": [1.5e3, "b\\n", {}], "x": {"n": 2}}'
    damaged = whole[:at] + inserted + whole[at + removed :]
    decoded = QUICK.read([whole, damaged, whole])
    np.testing.assert_equal(decoded.rows[[0, -1]], QUICK.read([whole, whole]).rows)
    assert decoded.rejects == CAREFUL.read([whole, damaged, whole]).rejects
    if not decoded.rejects:
        assert isinstance(json.loads(QUICK.public(damaged).decode()), dict)
