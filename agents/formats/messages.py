"""JSON Schemas of leafwatch's own messages, made from the types that read and write them."""

from typing import Any

import msgspec

from leafwatch.schemas.arrays import WireArray
from leafwatch.schemas.topics import TOPICS

# Most of what these carry is binary, and only leafwatch reads it.
_BINARY = ("models", "state")


def json_schemas() -> dict[str, dict[str, Any]]:
    """The schema of each topic's values, by the topic's role."""
    array = msgspec.json.schema(WireArray)["$defs"]["WireArray"]
    return {
        topic.role: {
            "$schema": "https://json-schema.org/draft/2020-12/schema",
            "title": f"leafwatch {topic.role}",
            "description": topic.description,
            **msgspec.json.schema(_describable(topic.message), schema_hook=lambda _: array),
        }
        for topic in TOPICS.values()
        if topic.message and topic.role not in _BINARY
    }


def _describable(message: Any) -> Any:
    """msgspec cannot describe raw JSON as a default, so such fields are redeclared as any value."""
    if not isinstance(message, type):
        return message
    fields = msgspec.structs.fields(message)
    raw = [(field.name, Any, None) for field in fields if isinstance(field.default, msgspec.Raw)]
    namespace = {"__doc__": message.__doc__}
    return msgspec.defstruct(message.__name__, raw, bases=(message,), namespace=namespace)
