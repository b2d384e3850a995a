"""Reads Avro payloads with their writer's schema."""

import json
from collections.abc import Iterator, Sequence
from io import BytesIO
from typing import Any

import fastavro

from leafwatch.models.fields import covering
from leafwatch.schemas.errors import FormatError


class AvroDecoder:
    """Unions become their value. Logical types become dates, times and decimals."""

    def __init__(self, text: str, references: dict[str, str], private: Sequence[str]) -> None:
        named: dict[str, Any] = {}
        for reference in references.values():
            fastavro.parse_schema(_load(reference), named)
        self._schema = fastavro.parse_schema(_load(text), named)
        self._private = private
        self._aliases = list(_aliases(self._schema, named, (), frozenset()))

    def __call__(self, payload: bytes) -> dict[str, Any]:
        stream = BytesIO(payload)
        record = fastavro.schemaless_reader(stream, self._schema)
        if stream.tell() != len(payload):
            raise FormatError("the record has bytes left over after its avro schema's fields")
        if type(record) is not dict:
            raise FormatError("the record is a single avro value, where an avro record belongs")
        for path, alias in self._aliases:
            self._add_alias(record, path, alias)
        return record

    def _add_alias(self, record: Any, path: tuple[str, ...], alias: str) -> None:
        """A renamed field also keeps its old name, which is the one that the model knows."""
        *parents, name = path
        for parent in parents:
            record = record.get(parent) if type(record) is dict else None
        if type(record) is not dict or name not in record:
            return
        # What is private under either name must not come out under the other.
        new, old = ".".join(path), ".".join([*parents, alias])
        if any(covering(self._private, each) or _holds(each, self._private) for each in (new, old)):
            del record[name]
        else:
            record.setdefault(alias, record[name])


def _holds(path: str, names: Sequence[str]) -> bool:
    return any(covering([path], name) for name in names)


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
