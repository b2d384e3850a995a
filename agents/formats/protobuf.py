"""Reads Protobuf payloads with their writer's schema."""

import operator
from collections.abc import Callable
from decimal import Decimal
from io import BytesIO
from typing import Any

# grpcio-tools is run as a program. Importing it here finds a missing extra at start-up.
import grpc_tools  # noqa: F401
from confluent_kafka.schema_registry.serde import SchemaId
from google.protobuf import json_format
from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.message_factory import GetMessageClass

from leafwatch.agents.formats.descriptors import load_file

Reader = Callable[[Any], Any]


class ProtobufDecoder:
    """Fields keep their .proto names. Unset ones are missing if they can be told from zero."""

    def __init__(self, text: str, references: dict[str, str]) -> None:
        self._file = load_file(text, references)
        self._types: dict[tuple[int, ...], tuple[Callable[[bytes], Any], Reader]] = {}
        self._readers: dict[str, Reader] = {}

    def __call__(self, payload: bytes) -> dict[str, Any]:
        # The payload starts with the place of its message in the file. A zero means the first.
        place, start = ((0,), 1) if payload[0] == 0 else _place(payload)
        if place not in self._types:
            message = list(self._file.message_types_by_name.values())[place[0]]
            for index in place[1:]:
                message = message.nested_types[index]
            self._types[place] = GetMessageClass(message).FromString, self._fields(message)
        parse, read = self._types[place]
        record: dict[str, Any] = read(parse(payload[start:]))
        return record

    def _fields(self, descriptor: Descriptor) -> Reader:
        """A reader made for one message type, many times quicker than `MessageToDict`."""
        if descriptor.full_name in self._readers:
            return self._readers[descriptor.full_name]
        names = [field.name for field in descriptor.fields]
        # With one name, attrgetter would return no tuple.
        get = operator.attrgetter(*names, "DESCRIPTOR", "DESCRIPTOR")
        optional = [field.name for field in descriptor.fields if field.has_presence]
        special: list[tuple[str, Reader]] = []

        def read(message: Any) -> dict[str, Any]:
            record = dict(zip(names, get(message), strict=False))
            for name in optional:
                if not message.HasField(name):
                    record[name] = None
            for name, convert in special:
                if (value := record[name]) is not None:
                    record[name] = convert(value)
            return record

        # Known before its fields are, so that a message may hold itself.
        self._readers[descriptor.full_name] = read
        special += [(f.name, reader) for f in descriptor.fields if (reader := self._field(f))]
        return read

    def _field(self, field: FieldDescriptor) -> Reader | None:
        """How a field's value becomes plain data. None if it is already."""
        entry = field.message_type
        if entry is not None and entry.GetOptions().map_entry:
            item = self._single(entry.fields_by_name["value"]) or _same
            return lambda values: {str(key): item(value) for key, value in values.items()}
        single = self._single(field)
        if field.is_repeated:
            return lambda values: list(map(single or _same, values))
        return single

    def _single(self, field: FieldDescriptor) -> Reader | None:
        if field.enum_type is not None:
            names = {value.number: value.name for value in reversed(field.enum_type.values)}
            return lambda number: names.get(number, number)
        message = field.message_type
        if message is None:
            return None
        if message.file.name == "google/protobuf/wrappers.proto":
            return operator.attrgetter("value")
        return _WELL_KNOWN.get(message.full_name) or self._fields(message)


def _place(payload: bytes) -> tuple[tuple[int, ...], int]:
    stream = BytesIO(bytes(5) + payload)
    schema = SchemaId("PROTOBUF")
    schema.from_bytes(stream)
    place = tuple(schema.message_indexes or ())
    if min(place) < 0:
        raise IndexError(place)
    return place, stream.tell() - 5


def _same(value: Any) -> Any:
    return value


_WELL_KNOWN: dict[str, Reader] = {
    "google.protobuf.Timestamp": lambda moment: moment.ToJsonString(),
    "google.protobuf.Duration": lambda span: span.seconds + span.nanos / 1e9,
    "google.protobuf.Struct": json_format.MessageToDict,
    "google.protobuf.Value": json_format.MessageToDict,
    "google.protobuf.ListValue": json_format.MessageToDict,
    "google.type.Date": lambda day: f"{day.year:04}-{day.month:02}-{day.day:02}",
    "confluent.type.Decimal": lambda number: Decimal(
        f"{int.from_bytes(number.value, signed=True)}e{-number.scale}"
    ),
}
