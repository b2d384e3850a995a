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
            **msgspec.json.schema(topic.message, schema_hook=lambda _: array),
        }
        for topic in TOPICS.values()
        if topic.message and topic.role not in _BINARY
    }
