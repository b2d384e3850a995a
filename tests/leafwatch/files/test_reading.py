import csv
import gzip
import io
import json
import tracemalloc
from datetime import date, datetime, timedelta
from decimal import Decimal

import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from leafwatch.files import read_rows
from leafwatch.files.frames import frame_rows
from leafwatch.schemas.errors import LeafwatchError

CSV = "amount,city,member,label\n1234.5,Köln,true,ok\n-2,,false,fraud\n3,Oslo,true,\n"
RECORDS = [
    {"amount": 1234.5, "city": "Köln", "member": True},
    {"amount": -2, "city": None, "member": False},
    {"amount": 3, "city": "Oslo", "member": True},
]
LABELS = ["ok", "fraud", None]
WHOLE = [record | {"label": label} for record, label in zip(RECORDS, LABELS, strict=True)]
JSONL = "".join(json.dumps(row) + "\n" for row in WHOLE)
SEMICOLONS = CSV.replace(",", ";")


def parquet(frame):
    frame.write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


def joined(chunks):
    chunks = list(chunks)
    records = [json.loads(value) for chunk in chunks for value in chunk.values]
    return records, [label for chunk in chunks for label in chunk.labels]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("files") / "my [1] data"

    def read(content, label="label", **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return joined(read_rows(path, label, **options))

    return read


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    "content",
    [
        CSV.encode(),
        JSONL.encode(),
        json.dumps(WHOLE, indent=1).encode(),
        parquet(pl.DataFrame(WHOLE)),
    ],
    ids=["csv", "jsonl", "array", "parquet"],
)
def test_every_kind_of_file_gives_the_same_rows_without_the_class(read, content, pack):
    assert read(pack(content)) == (RECORDS, LABELS)
    assert read(pack(content), None)[1] == [None] * 3


SAVED_DIFFERENTLY = {
    "bom": "\ufeff" + CSV,
    "crlf": CSV.replace("\n", "\r\n"),
    "cr": CSV.replace("\n", "\r"),
    "no last line end": CSV.rstrip(),
    "blank rows": CSV.replace("ok\n", "ok\n\n  \n,,,\n") + "\n",
    "tabs": CSV.replace(",", "\t"),
    "spaces": CSV.replace(",", " , "),
    "decimal comma": SEMICOLONS.replace("1234.5", "1234,5"),
    "thousands point": SEMICOLONS.replace("1234.5", "1.234,5"),
    "separator line": "sep=;\n" + SEMICOLONS,
    "title": "Orders,,,\n\n" + CSV,
    "comment": "# exported\n" + CSV + "# the end\n",
    "header again": CSV.replace("ok\n", "ok\namount,city,member,label\n"),
    "capitals": CSV.replace("label", "Label").replace("true", "TRUE"),
    "NA for a label": CSV.replace("true,\n", "true,NA\n"),
    "json with a bom": "\ufeff" + JSONL.replace("\n", "\r\n\n"),
    "json with NaN": JSONL.replace("null", "NaN"),
}


@pytest.mark.parametrize("name", SAVED_DIFFERENTLY)
def test_how_a_file_was_saved_changes_nothing(read, name):
    assert read(SAVED_DIFFERENTLY[name]) == (RECORDS, LABELS)
    assert len(read(SAVED_DIFFERENTLY[name], None)[0]) == 3


def test_ids_and_labels_keep_their_spelling(read):
    records, labels = read("id,label\n007,1\n12e34,1.0\n12345678901234567890123,01\n")
    assert [record["id"] for record in records] == ["007", "12e34", 12345678901234567890123]
    assert repr(labels) == "[1, 1.0, '01']"


def test_a_nested_class_leaves_its_record(read):
    assert read('{"a": {"y": 1, "x": 2}}\n{"a.y": 0}\n{"a": null}\n', "a.y") == (
        [{"a": {"x": 2}}, {}, {"a": None}],
        [1, 0, None],
    )


def test_skip_and_limit_count_rows_across_chunks(read):
    content = "n,label\n" + "".join(f"{n},a\n" for n in range(5_000))
    assert read(content, skip=1_999, limit=4_001)[0] == [{"n": n} for n in range(1_999, 4_001)]
    assert read(content, skip=9_000) == ([], [])


@pytest.mark.parametrize("content", [CSV + "4,Ber", JSONL + '{"amo'])
def test_a_fault_past_the_limit_is_never_met(read, content):
    assert read(content, limit=3) == (RECORDS, LABELS)


texts = st.sampled_from(["1", "1\n2", "-0.5", "%s", "1e5", ""]) | st.text(
    'a1.,"\n\\% é', max_size=5
)


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(texts, texts), min_size=1, max_size=5))
def test_a_row_reads_the_same_whatever_the_other_rows_hold(read, rows):
    def table(rows):
        writer = csv.writer(text := io.StringIO())
        writer.writerows([["a%s", 'b"', "label"], *([*row, "x"] for row in rows)])
        return read(text.getvalue())[0]

    assert repr(table(rows)) == repr([table([row])[0] for row in rows])


FAULTS = {
    'no column "label". Did you mean "lable"?': CSV.replace("label", "lable"),
    'no column "label". Did you mean "labels"?': JSONL.replace("label", "labels"),
    "is empty": "\n",
    "has no rows": "a,label\n",
    "line 5: the header has 4 columns and this row has 2": CSV + "1,SECRET\n",
    "line 5: the header has 4 columns and this row has 5": CSV + "1,SECRET,a,b,c\n",
    "line 2: a quote is not closed": 'a,label\n"5 in,x\n"SECRET,y\n',
    "line 5: a quote is not closed": CSV + '1,a,b,"SECRET\n2,a,b,c\n',
    "columns 1 and 3 have the same name": "label,a,label\n1,2,3\n",
    "line 2: the text is not UTF-8": CSV.encode("cp1252"),
    "line 1: the text is not UTF-8": CSV.encode("utf-16"),
    "could mean two things": "a;b;label\n1,5;1.234;x\n",
    "line 4: the record is not valid JSON": JSONL + '{"a": "SECRET\n',
    "line 4: the record is an array": JSONL + '["SECRET"]\n',
    "holds several values": '{"label": ["SECRET"]}',
    "has 100,000 columns": ",".join(map(str, range(100_000))) + ",label\n",
    "cut short": gzip.compress(CSV.encode())[:-12],
    "damaged": parquet(pl.DataFrame(WHOLE))[:-12],
    "a workbook": b"PK\3\4SECRET",
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_faulty_file_is_refused_with_the_place_and_none_of_its_values(read, message):
    with pytest.raises(LeafwatchError) as refusal:
        read(FAULTS[message])
    assert str(refusal.value).startswith("my [1] data")
    assert message in str(refusal.value)
    assert "SECRET" not in str(refusal.value)


@pytest.mark.parametrize(
    ("start", "repeated"),
    [(b"a,label\n", b"x"), (b'a,label\n"', b"x" * 99 + b"\n"), (b'{"a":', b"[")],
)
def test_an_endless_record_is_refused_in_little_memory(read, start, repeated):
    gigabyte = gzip.compress(repeated * (1_000_000 // len(repeated))) * 1_000
    content = gzip.compress(start) + gigabyte
    tracemalloc.start()
    try:
        with pytest.raises(LeafwatchError, match="larger than 1,000,000 bytes"):
            read(content)
        assert tracemalloc.get_traced_memory()[1] < 30_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("make", [pl.DataFrame, pl.LazyFrame, pd.DataFrame])
def test_a_frame_gives_the_same_rows_as_a_file(make):
    assert joined(frame_rows(make(WHOLE), "label")) == (RECORDS, LABELS)


@pytest.mark.parametrize("make", [pl.DataFrame, pd.DataFrame])
def test_a_frames_own_types_become_plain_values(make):
    row = {
        "day": date(2024, 2, 1),
        "at": datetime(2024, 2, 1, 12),
        "took": timedelta(seconds=90),
        "price": Decimal("1.50"),
        "nested": {"raw": b"\xff", "n": 1},
        "^a.*$": float("inf"),
    }
    [record, empty], _ = joined(frame_rows(make([row, dict.fromkeys(row)]), None))
    assert datetime.fromisoformat(record.pop("at")) == row["at"]
    assert float(record.pop("price")) == 1.5
    assert record == {
        "day": "2024-02-01",
        "took": 90,
        "nested": {"raw": "/w==", "n": 1},
        "^a.*$": None,
    }
    assert set(empty.values()) == {None}
