"""Reads Avro payloads with their writer's schema."""

import json
from collections.abc import Iterator
from io import BytesIO
from typing import Any

import fastavro

from leafwatch.models.fields import RENAMED
from leafwatch.schemas.errors import FormatError


class AvroDecoder:
    """Unions become their value. Logical types become dates, times and decimals."""

    def __init__(self, text: str, references: dict[str, str]) -> None:
        named: dict[str, Any] = {}
        for reference in references.values():
            fastavro.parse_schema(_load(reference), named)
        self._schema = fastavro.parse_schema(_load(text), named)
        self._aliases = list(_aliases(self._schema, named, (), frozenset()))

    def __call__(self, payload: bytes) -> dict[str, Any]:
        stream = BytesIO(payload)
        record = fastavro.schemaless_reader(stream, self._schema)
        if stream.tell() != len(payload):
            raise FormatError("the record has bytes left over after its avro schema's fields")
        if type(record) is not dict:
            raise FormatError("the record is a single avro value, where an avro record belongs")
        for path, alias in self._aliases:
            _add_alias(record, path, alias)
        return record


def _add_alias(record: dict[str, Any], path: tuple[str, ...], alias: str) -> None:
    """A renamed field also keeps its old name, which is the one that the model knows."""
    *parents, name = path
    holder: Any = record
    for parent in parents:
        holder = holder.get(parent) if type(holder) is dict else None
    if type(holder) is dict and name in holder and alias not in holder:
        holder[alias] = holder[name]
        record.setdefault(RENAMED, []).append([".".join(path), ".".join([*parents, alias])])


def _load(text: str) -> Any:
    return json.loads(text, object_hook=_bounded)


def _bounded(node: dict[str, Any]) -> dict[str, Any]:
    """Items that take no bytes would let a few bytes stand for billions. Allow none of them."""
    items = node.get("items")
    is_empty = isinstance(items, dict) and (
        items.get("type") == "null" or items.get("fields") == []
    )
    if node.get("type") == "array" and (items == "null" or is_empty):
        return node | {"items": []}
    return node


def _aliases(
    schema: Any, named: dict[str, Any], path: tuple[str, ...], around: frozenset[str]
) -> Iterator[tuple[tuple[str, ...], str]]:
    """The path of each renamed field, with each name that it had."""
    if isinstance(schema, list):
        for branch in schema:
            yield from _aliases(branch, named, path, around)
        return
    schema = named.get(schema) if isinstance(schema, str) else schema
    if schema and "fields" in schema and schema["name"] not in around:
        for field in schema["fields"]:
            inner = (*path, field["name"])
            yield from _aliases(field["type"], named, inner, around | {schema["name"]})
            yield from ((inner, alias) for alias in field.get("aliases", ()))
