"""Turns a batch of JSON records into rows of numbers."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from leafwatch.models import cells
from leafwatch.models.features import Features
from leafwatch.models.fields import (
    RENAMED,
    Record,
    abridged,
    covering,
    find,
    flatten,
    parents,
    parse,
    without,
    without_private_renames,
)
from leafwatch.models.layout import Layout
from leafwatch.models.values import Scalar, record_id, tidy
from leafwatch.schemas import limits
from leafwatch.schemas.arrays import Array
from leafwatch.schemas.errors import FormatError, LeafwatchError
from leafwatch.schemas.settings import Settings

_REMEMBERED = 1 << 18
_TEXTS = 50_000
_FOUND: dict[type, str] = {dict: "an object", list: "a list", str: "text"}
# Decoded at once. More would fall out of the processor's cache.
_BLOCK_VALUES = 16_000


class Decoded(msgspec.Struct):
    """What became of a batch. Tombstones are neither kept nor rejected."""

    rows: Array
    # The index in the batch of each row.
    kept: Array
    # Index and reason. A reason never quotes the record.
    rejects: list[tuple[int, str]]
    # One for each row, if the settings name an id field.
    ids: list[str | None] | None


class RecordReader:
    """Reads records as the features say. Each value is decoded apart from its neighbours."""

    def __init__(self, features: Features, settings: Settings) -> None:
        self._columns = features.columns
        self._id_field = settings.id_field
        self._is_private = functools.partial(covering, settings.private)
        self._private = settings.private
        if self._id_field and self._is_private(self._id_field):
            raise LeafwatchError(
                f'"{self._id_field}" is both private and the id, which every prediction carries. '
                "Name another field with --id-field, or none."
            )
        # A field made private after training reads as missing.
        self._places = {
            name: place for place, name in enumerate(features.names) if not self._is_private(name)
        }
        self._expected = {path for name in features.names for path in (*parents(name), name)}
        roles = (self._id_field, settings.watch, settings.watch_confidence)
        others = [*features.ignored, *settings.private, *settings.ignore, *filter(None, roles)]
        self._is_other_field = functools.partial(covering, others)
        self._numeric = np.array(
            [column.kind in ("number", "open") for column in self._columns], bool
        )
        numbers = {name for name, place in self._places.items() if self._numeric[place]}
        extra = {self._id_field: -1} if self._id_field else {}
        self._layout = Layout(extra | self._places, numbers - extra.keys())
        self._keys = np.zeros(_REMEMBERED, np.int64)
        self._meanings = np.zeros(_REMEMBERED, np.float32)
        self._texts: dict[tuple[int, float], str] = {}

    def read(self, values: Sequence[bytes | None]) -> Decoded:
        """The rows of the values that are records, and why the others are not."""
        rows = np.full((len(values), len(self._columns)), np.nan, np.float32)
        ids: list[str | None] = []
        # Indices of the values that have to be read one field at a time.
        unusual = set(_suspects(values))
        step = max(1, _BLOCK_VALUES // max(1, len(self._columns)))
        for start in range(0, len(values), step):
            structs, failed = self._layout.decode(values[start : start + step])
            misfits = self._fill(structs, rows[start : start + step])
            unusual.update(start + index for index in failed + misfits)
            if self._id_field:
                ids += map(_id, self._layout.values(self._id_field, structs))
        gaps = np.flatnonzero(np.isnan(rows[:, :1]))
        if len(gaps):
            unusual.update(gaps[np.isnan(rows[gaps]).all(axis=1)].tolist())
        rejects, dropped = [], []
        for index in sorted(unusual):
            try:
                if (value := values[index]) is not None:
                    record = parse(value)
                    rows[index] = self._row(record)
                    if self._id_field:
                        ids[index] = _id(find(record, self._id_field))
                    continue
            except FormatError as error:
                rejects.append((index, str(error)))
            dropped.append(index)
        kept = np.arange(len(values))
        if dropped:
            kept = np.delete(kept, dropped)
            rows = rows[kept]
            ids = ids and [ids[index] for index in kept.tolist()]
        return Decoded(rows, kept, rejects, ids if self._id_field else None)

    def public(self, value: bytes) -> bytes:
        """A record that `read` kept, as strict JSON without private fields, cut to fit a query."""
        is_plain = not self._private and RENAMED.encode() not in value
        if is_plain and len(value) <= limits.SHOWN_BYTES and _is_strict(value):
            return value
        record = without(without_private_renames(parse(value), self._private), self._is_private)
        value = msgspec.json.encode(record)
        return value if len(value) <= limits.SHOWN_BYTES else abridged(record, self._places)

    def field(self, value: bytes, name: str) -> object | None:
        """One field of a record, by dotted path."""
        try:
            found: object = find(parse(value), name)
        except FormatError:
            return None
        return found

    def category_text(self, column: int, code: float) -> str | None:
        """The text of a category that was read lately."""
        return self._texts.get((int(column), float(code)))

    def _fill(self, structs: list[Any], rows: Array) -> list[int]:
        """Write the rows, and return those with a value that does not fit its column."""
        if len(self._texts) > _TEXTS:
            self._texts.clear()
            self._keys[:] = 0
        # MessagePack is the quickest way out of Python's objects and into a compiled loop.
        data = msgspec.msgpack.encode(list(map(msgspec.structs.astuple, structs)))
        unknown = cells.fill(
            np.frombuffer(data, np.uint8),
            self._layout.slots,
            self._numeric,
            self._keys,
            self._meanings,
            rows,
        )
        misfits = []
        learned: dict[int, float | None] = {}
        for row, column, key, start, end in unknown:
            if key not in learned:
                learned[key] = self._meaning(column, msgspec.msgpack.decode(data[start:end]))
                if learned[key] is not None:
                    self._keys[key % _REMEMBERED] = key
                    self._meanings[key % _REMEMBERED] = learned[key]
            if learned[key] is None:
                misfits.append(row)
            else:
                rows[row, column] = learned[key]
        return misfits

    def _row(self, record: Record) -> list[float]:
        """The row of a record of any shape, one field at a time."""
        flat = flatten(record)
        row = [math.nan] * len(self._columns)
        for name, place in self._places.items():
            value = flat[name] if name in flat else find(record, name)
            if isinstance(value, dict) and any(n.startswith(name + ".") for n in self._places):
                continue
            meaning = None if isinstance(value, dict | list) else self._meaning(place, value)
            if meaning is None:
                found = _FOUND.get(type(value), "a number")
                wanted = self._columns[place].kind.replace("open", "single value")
                raise FormatError(f'the field "{name}" holds {found}, where a {wanted} belongs')
            row[place] = meaning
        if self._expected.isdisjoint(flat) and not all(map(self._is_other_field, flat)):
            raise FormatError(
                f'the record has none of the features, such as "{self._columns[0].name}", and has '
                "fields that the history lacks. Name its fields as the history does"
            )
        return row

    def _meaning(self, place: int, value: Scalar) -> float | None:
        column = self._columns[place]
        meaning = column.read(value)
        if column.kind == "category" and meaning is not None and not math.isnan(meaning):
            text = tidy(str(value)[: limits.NAME_CHARACTERS])
            self._texts.setdefault((place, meaning), text)
        return meaning


def _suspects(values: Sequence[Any]) -> list[int]:
    """Values that may break a limit or UTF-8 in a field that the decoder skips unread."""
    try:
        data = b"\n".join(values)
    except TypeError:
        return _suspects([value or b"" for value in values])
    sizes = np.fromiter(map(len, values), np.int64, len(values))
    found, is_ascii = cells.suspects(
        np.frombuffer(data, np.uint8), sizes, limits.RECORD_BYTES, limits.NESTING
    )
    indices: list[int] = found.tolist()
    if not is_ascii and not _is_utf8(data):
        indices += [index for index, value in enumerate(values) if not _is_utf8(value)]
    return indices


def _id(value: object) -> str | None:
    text = str(value) if type(value) is int else record_id(value)
    return text if text is None or len(text) <= limits.ID_CHARACTERS else None


def _is_strict(value: bytes) -> bool:
    try:
        msgspec.json.decode(value, type=msgspec.Raw)
    except msgspec.DecodeError:
        return False
    return True


def _is_utf8(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True
