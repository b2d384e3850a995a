import json
import random
import sys
import time
import uuid
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference

from leafwatch.agents.formats import Converter, RegistryUnavailable
from leafwatch.models.inference import infer_features
from leafwatch.models.records import RecordReader
from leafwatch.schemas.errors import LeafwatchError
from leafwatch.schemas.settings import Settings
from tests.producers import avro_record

FORMATS = ["avro", "protobuf", "json-schema"]
ORDER = {"amount": 12.5, "country": "Österreich"}


def converter_of(format, registry):
    return Converter(Settings(format=format, registry=registry.url))


def records(format, registry, values):
    converted = converter_of(format, registry).to_json(values)
    assert not converted.reasons
    return list(map(json.loads, converted.values))


def test_json_costs_nothing():
    values = [b"anything", None]
    assert Converter(Settings()).to_json(values).values is values


@pytest.mark.parametrize("format", FORMATS)
def test_schemas_may_change_within_a_batch(real, format):
    wider, narrower = ORDER | {"channel": "web"}, {"amount": 0.0}
    sent = [ORDER, wider, ORDER, narrower]
    values = [real.flat(format, record)(record) for record in sent]
    assert records(format, real, [*values, json.dumps(ORDER).encode()]) == [*sent, ORDER]


def test_avro_unions_logical_types_and_nested_records_become_plain_json(real):
    schema = avro_record(
        note=["null", "string"],
        price={"type": "bytes", "logicalType": "decimal", "precision": 6, "scale": 2},
        at=["null", {"type": "long", "logicalType": "timestamp-millis"}],
        born={"type": "int", "logicalType": "date"},
        key={"type": "string", "logicalType": "uuid"},
        size={"type": "enum", "name": "Size", "symbols": ["S", "L"]},
        user=["null", avro_record("User", age=["null", "int"], score="double")],
        tags={"type": "map", "values": "boolean"},
    )
    plain = {"note": None, "size": "L", "tags": {"new": True}}
    typed = {
        "price": Decimal("-12.50"),
        "at": datetime(2024, 2, 1, 12, tzinfo=UTC),
        "born": date(1990, 5, 4),
        "key": uuid.UUID(int=1),
        "user": {"age": 3, "score": float("nan")},
    }
    expected = {
        "price": -12.5,
        "at": "2024-02-01T12:00:00Z",
        "born": "1990-05-04",
        "key": str(uuid.UUID(int=1)),
        "user": {"age": 3, "score": None},
    }
    assert records("avro", real, [real.avro(schema)(plain | typed)]) == [plain | expected]


def test_avro_schemas_may_refer_to_others(producers):
    user = json.dumps(avro_record("User", age="int"))
    version = producers.client.register_schema("user", Schema(user, "AVRO"))
    write = producers.avro(avro_record(user="User"), [SchemaReference("User", "user", version)])
    assert records("avro", producers, [write({"user": {"age": 3}})]) == [{"user": {"age": 3}}]


@pytest.mark.parametrize(
    ("private", "expected"),
    [((), {"mail": "x", "email": "x"}), (("user.mail",), {}), (("user.email",), {})],
)
def test_a_renamed_avro_field_keeps_its_old_name_and_its_privacy(producers, private, expected):
    user = avro_record("User", email="string")
    user["fields"][0]["aliases"] = ["mail"]
    value = producers.avro(avro_record(n="int", user=["null", user]))(
        {"n": 1, "user": {"email": "x"}}
    )
    [converted] = converter_of("avro", producers).to_json([value]).values
    settings = Settings(private=private)
    features = infer_features([converted], settings)
    assert features.names == ["n", *(f"user.{name}" for name in sorted(expected))]
    public = RecordReader(features, settings).public(converted)
    assert json.loads(public) == {"n": 1, "user": expected}


def test_a_few_avro_bytes_cannot_stand_for_billions_of_items(producers):
    value = producers.avro(avro_record(x={"type": "array", "items": "null"}))({"x": []})
    converted = converter_of("avro", producers).to_json([value, value[:5] + b"\xfe" * 8 + b"\1\0"])
    assert (converted.values[0], list(converted.reasons)) == (b'{"x":[]}', [1])


PROTO = """syntax = "proto3";
import "google/protobuf/timestamp.proto";
import "google/protobuf/wrappers.proto";
import "confluent/type/decimal.proto";
import "user.proto";
message Other {}
message Shop { message Order {
  enum Size { SMALL = 0; LARGE = 1; }
  int64 count = 1; optional double weight = 2; Size size = 3; User user = 4;
  google.protobuf.Timestamp at = 5; google.protobuf.Int32Value age = 6;
  confluent.type.Decimal price = 7; map<string, Size> sizes = 8; repeated User friends = 9;
  oneof payment { string card = 10; int32 points = 11; }
  Order parent = 12;
} }"""
USER = 'syntax = "proto3"; message User { string first_name = 1; }'


def test_protobuf_keeps_zeros_and_tells_them_from_unset_fields(producers):
    write = producers.protobuf(PROTO, "Shop.Order", {"user.proto": USER})
    unset = ["weight", "user", "at", "age", "price", "card", "points", "parent"]
    empty = dict.fromkeys(unset) | {"count": 0, "size": "SMALL", "sizes": {}, "friends": []}
    full = {
        "count": 2**60,
        "weight": 0,
        "size": "LARGE",
        "user": {"first_name": "A"},
        "at": "2024-02-01T12:00:00Z",
        "age": 0,
        "sizes": {"hat": "LARGE"},
        "friends": [{"first_name": "B"}],
        "points": 0,
    }
    values = [write({}), write(full | {"price": {"value": "+x4=", "scale": 2}, "parent": {}})]
    expected = [empty, full | {"price": -12.5, "parent": empty, "card": None}]
    assert records("protobuf", producers, values) == expected


def test_protobuf_is_read_from_a_registry_that_holds_its_source(real):
    # Java's serializer registers source text, and Apicurio hands it back as it is.
    source = 'syntax = "proto3"; message Order { double amount = 1; string country = 2; }'
    number = real.client.register_schema("source", Schema(source, "PROTOBUF"))
    value = b"\0" + number.to_bytes(4) + real.protobuf(source)(ORDER)[5:]
    assert records("protobuf", real, [value]) == [ORDER]


def test_a_schema_may_be_named_by_its_guid(producers):
    value = producers.flat("avro", ORDER)(ORDER)
    assert records("avro", producers, [b"\1" + bytes(12) + value[1:]]) == [ORDER]


@pytest.mark.parametrize("format", FORMATS)
def test_damaged_values_never_touch_their_neighbours_or_show_in_a_reason(producers, format):
    record = {"amount": 1.5, "name": "SECRET"}
    good, rng = producers.flat(format, record)(record), random.Random(0)
    cuts = [rng.randrange(5, len(good)) for _ in range(300)]
    damaged = [good[:at] + rng.randbytes(rng.randrange(3)) + good[at + 1 :] for at in cuts]
    values = [each for bad in [*damaged, b"", b"\0\0", good[:5], None] for each in (bad, good)]
    converted = converter_of(format, producers).to_json(values)
    assert all(json.loads(value) == record for value in converted.values[1::2])
    assert len(converted.reasons) > 3
    assert all(converted.values[index] == values[index] for index in converted.reasons)
    assert "SECRET" not in str(converted.reasons)
    assert converted.values[-2] is None


@pytest.mark.parametrize("format", ["protobuf", "json-schema"])
def test_another_format_than_the_one_set_is_named(real, format):
    value = real.flat("avro", ORDER)(ORDER)
    assert "--format" in converter_of(format, real).to_json([value]).reasons[0]


@pytest.mark.parametrize("status", [500, 503, 429])
def test_an_outage_rejects_nothing_and_known_schemas_go_on(producers, stand_in, status):
    old = producers.flat("avro", ORDER)(ORDER)
    new = producers.flat("avro", {"n": 1})({"n": 1})
    converter = converter_of("avro", stand_in)
    before = converter.to_json([old])
    stand_in.failure = status
    assert converter.to_json([old]) == before
    with pytest.raises(RegistryUnavailable, match=f"HTTP {status}"):
        converter.to_json([old, new])
    stand_in.failure = None
    assert converter.to_json([old, new]).values == [*before.values, b'{"n":1.0}']


def test_a_registry_that_is_gone_is_named_without_its_password(stand_in):
    converter = Converter(
        Settings(format="avro", registry=stand_in.url.replace("//", "//a:SECRET@"))
    )
    stand_in.__exit__()
    with pytest.raises(RegistryUnavailable, match=stand_in.url) as outage:
        converter.to_json([b"\0\0\0\0\1"])
    assert "SECRET" not in str(outage.value)


def test_an_unknown_schema_is_waited_for_briefly_and_then_rejected(real):
    converter, values = converter_of("avro", real), [b"\0\0\1\0\0x"] * 2
    with pytest.raises(RegistryUnavailable):
        converter.to_json(values)
    while True:
        try:
            reasons = converter.to_json(values).reasons
            break
        except RegistryUnavailable:
            time.sleep(0.2)
    assert reasons == dict.fromkeys([0, 1], "the schema registry has no schema 65536")


@pytest.mark.parametrize(("status", "remedy"), [(401, "basic.auth.user.info"), (404, "--registry")])
def test_wrong_credentials_or_a_wrong_path_stop_with_a_remedy(stand_in, status, remedy):
    stand_in.failure = status
    with pytest.raises(LeafwatchError, match=remedy) as failure:
        converter_of("avro", stand_in).to_json([b"\0\0\0\0\1"])
    assert not isinstance(failure.value, RegistryUnavailable)


def test_a_missing_registry_or_extra_is_found_at_start_up(monkeypatch, stand_in):
    with pytest.raises(LeafwatchError, match="--registry URL"):
        Converter(Settings(format="avro"))
    monkeypatch.setitem(sys.modules, "fastavro", None)
    monkeypatch.delitem(sys.modules, "leafwatch.agents.formats.avro")
    with pytest.raises(LeafwatchError, match=r"leafwatch\[avro\]"):
        converter_of("avro", stand_in)
