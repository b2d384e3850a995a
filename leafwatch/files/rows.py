"""Rows of a file, with the class held apart from the record."""

import difflib
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import msgspec

from leafwatch.models.classes import is_blank
from leafwatch.models.fields import Record, find, flatten, loose, parse, without
from leafwatch.schemas.errors import LeafwatchError
from leafwatch.schemas.message import ClassName

CHUNK_ROWS = 2_000
# Larger chunks fall out of the processor's cache, and are slower.
_CHUNK_BYTES = 500_000
_ABSENT = object()
NAME_THE_CLASS = "Name the class column with --label."
T = TypeVar("T")


class Rows(msgspec.Struct):
    """Consecutive rows: JSON objects without the class column, and each one's label, if any."""

    values: list[bytes]
    labels: list[ClassName | None]


def find_column(names: Iterable[str], label: str) -> str | None:
    """The one of `names` that `label` means, however its case and spaces were typed."""
    wanted = loose(label)
    matches = [name for name in names if loose(name) == wanted]
    return label if label in matches else next(iter(matches), None)


def no_such_column(
    source: str, label: str, names: Iterable[str], remedy: str = NAME_THE_CLASS
) -> LeafwatchError:
    """It suggests one name at most, since a file with no header has values for names."""
    close = difflib.get_close_matches(label, [name for name in names if len(name) < 200], 1)
    hint = f' Did you mean "{close[0]}"?' if close else ""
    return LeafwatchError(f'{source} has no column "{label}".{hint} {remedy}')


def chunked(items: Iterable[T], size: Callable[[T], int]) -> Iterator[list[T]]:
    """Lists of bounded length and size."""
    chunk, total = [], 0
    try:
        for item in items:
            chunk.append(item)
            total += size(item)
            if len(chunk) == CHUNK_ROWS or total > _CHUNK_BYTES:
                yield chunk
                chunk, total = [], 0
    except (LeafwatchError, EOFError):
        # A reader that stops before the fault must not meet it.
        if chunk:
            yield chunk
        raise
    if chunk:
        yield chunk


def from_records(records: Iterable[Record], source: str, label: str | None) -> Iterator[Rows]:
    """Take the class out of each record. The first chunk must hold the class column."""
    pairs = (_split(record, source, row, label) for row, record in enumerate(records, 1))
    for number, chunk in enumerate(chunked(pairs, lambda pair: len(pair[0]))):
        values, labels = zip(*chunk, strict=True)
        if label is not None and not number and set(labels) == {_ABSENT}:
            raise no_such_column(source, label, flatten(parse(values[0])))
        classes = {each: each is not _ABSENT and not is_blank(each) for each in set(labels)}
        yield Rows(list(values), [each if classes[each] else None for each in labels])


def _split(record: Record, source: str, row: int, label: str | None) -> tuple[bytes, Any]:
    value: object = _ABSENT
    if label in record and "." not in label:
        value = record.pop(label)
    elif label is not None and (name := find_column(flatten(record), label)) is not None:
        value, record = find(record, name), without(record, name.__eq__)
    if isinstance(value, dict | list):
        raise LeafwatchError(
            f'{source}, row {row}: "{label}" holds several values, where one class belongs. '
            "Name the class column with --label, by its dotted path if it is nested."
        )
    return msgspec.json.encode(record), value
