"""Rows of a file, with the class held apart from the record."""

import difflib
from collections.abc import Iterable, Iterator

import msgspec

from leafwatch.models.classes import is_blank
from leafwatch.models.fields import Record, find, flatten, without
from leafwatch.models.values import tidy
from leafwatch.schemas.errors import LeafwatchError
from leafwatch.schemas.message import ClassName

CHUNK_ROWS = 2_000
CHUNK_BYTES = 2_000_000


class Rows(msgspec.Struct):
    """Consecutive rows: JSON objects without the class column, and each one's label, if any."""

    values: list[bytes]
    labels: list[ClassName | None]


def same_name(one: str, other: str) -> bool:
    """Whether two names differ only as headers typed by different people do."""
    return _loose(one) == _loose(other)


def _loose(name: str) -> str:
    return tidy(name.replace("_", " ")).casefold()


def class_column(names: Iterable[str], label: str) -> str | None:
    """The one of `names` that `label` means."""
    matches = [name for name in names if same_name(name, label)]
    return label if label in matches else next(iter(matches), None)


def no_class_column(source: str, label: str, names: Iterable[str]) -> LeafwatchError:
    """The error for a class column that is not there. It suggests one name, never a row's values."""
    close = difflib.get_close_matches(label, [name for name in names if len(name) < 200], 1)
    hint = f' Did you mean "{close[0]}"?' if close else ""
    return LeafwatchError(
        f'{source} has no column "{label}".{hint} Name the class column with --label.'
    )


def from_records(records: Iterable[Record], source: str, label: str | None) -> Iterator[Rows]:
    """Take the class out of each record. The first chunk must hold the class column."""
    chunk, size = Rows([], []), 0
    found, names = label is None, dict[str, None]()
    for row, record in enumerate(records):
        value = None
        if label is not None:
            if label in record and "." not in label:
                value, found = record.pop(label), True
            else:
                flat = flatten(record)
                if (name := class_column(flat, label)) is not None:
                    value, found = find(record, name), True
                    record = without(record, name.__eq__)
                elif not found:
                    names |= dict.fromkeys(flat)
            if isinstance(value, dict | list):
                raise LeafwatchError(
                    f'{source}, row {row + 1}: "{label}" holds several values, where one class '
                    "belongs. Name the class column with --label, by its dotted path if nested."
                )
        chunk.values.append(msgspec.json.encode(record))
        chunk.labels.append(None if is_blank(value) else value)
        size += len(chunk.values[-1])
        if len(chunk.values) == CHUNK_ROWS or size > CHUNK_BYTES:
            if not found:
                break
            yield chunk
            chunk, size = Rows([], []), 0
    if chunk.values:
        if label is not None and not found:
            raise no_class_column(source, label, names)
        yield chunk
