"""Records as Confluent's own serializers write them."""

import functools
import json
import uuid

from confluent_kafka.schema_registry import (
    Schema,
    SchemaRegistryClient,
    topic_subject_name_strategy,
)
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf.json_format import ParseDict
from google.protobuf.message_factory import GetMessageClass

from leafwatch.agents.formats.descriptors import load_file

# The default strategy first asks for an API that only Confluent's server has.
CONFIG = {"subject.name.strategy": topic_subject_name_strategy}


def avro_record(name="Order", /, **fields):
    listed = [{"name": field, "type": kind} for field, kind in fields.items()]
    return {"type": "record", "name": name, "fields": listed}


class Producers:
    """Each method returns a function from a record to its bytes."""

    def __init__(self, url):
        self.url = url
        self.client = SchemaRegistryClient({"url": url})
        self._context = SerializationContext(uuid.uuid4().hex, MessageField.VALUE)

    def avro(self, schema, references=()):
        schema = Schema(json.dumps(schema), "AVRO", list(references))
        return self._bound(AvroSerializer(self.client, schema, conf=CONFIG))

    def json_schema(self, schema):
        return self._bound(JSONSerializer(json.dumps(schema), self.client, conf=CONFIG))

    def protobuf(self, source, name="Order", imports=None):
        file = load_file(source, imports or {})
        kind = GetMessageClass(file.pool.FindMessageTypeByName(name))
        write = self._bound(ProtobufSerializer(kind, self.client, CONFIG))
        return lambda record: write(ParseDict(record, kind()))

    def flat(self, format, example):
        """For records of numbers and texts, shaped like `example`."""
        kinds = {k: "string" if isinstance(v, str) else "double" for k, v in example.items()}
        if format == "avro":
            return self.avro(avro_record(**kinds))
        if format == "protobuf":
            fields = (f"{kind} {k} = {n};" for n, (k, kind) in enumerate(kinds.items(), 1))
            return self.protobuf('syntax = "proto3"; message Order {' + " ".join(fields) + "}")
        return self.json_schema(
            {
                "$schema": "http://json-schema.org/draft-07/schema#",
                "title": "Order",
                "type": "object",
                "required": list(kinds),
            }
        )

    def _bound(self, serializer):
        return functools.partial(serializer, ctx=self._context)
