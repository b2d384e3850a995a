"""Decodes a record's wanted fields into a struct, whose slots a compiled loop copies to a row."""

import operator
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Annotated, Any

import msgspec
import numpy as np

from leafwatch.models.fields import parents

_QUANTITY = float | str | bool | None
_ANY = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)] | _QUANTITY
# A tombstone raises the TypeError.
_UNDECODABLE = (msgspec.MsgspecError, RecursionError, UnicodeError, TypeError)
# msgspec cannot give a struct's field a name with these characters.
_UNSPEAKABLE = re.compile(r'["\\\x00-\x1f]')


class Layout:
    """One slot for each place where a wanted field may stand, in the order of the struct.

    `a.b` may be a key, or the key `b` inside `a`, so a flat history fits nested records. Rarer
    shapes fail to decode, and the reader takes those records one field at a time.
    """

    def __init__(self, columns: dict[str, int], numbers: set[str]) -> None:
        """`columns` gives each name's place in a row, or -1 for a field that has none."""
        self._columns = columns
        self._numbers = numbers
        self._attributes: dict[str, list[str]] = defaultdict(list)
        self._usable = not any(map(_UNSPEAKABLE.search, columns))
        names = list(columns) if self._usable else []
        plain, _ = self._struct(names, "", "", float | None)
        self._attributes.clear()
        mixed, slots = self._struct(names, "", "", _QUANTITY)
        # Lax mode reads "12.5" as a number. Words such as "NA" need the second decoder.
        self._decode_plain = msgspec.json.Decoder(plain, strict=False).decode
        self._decode_mixed = msgspec.json.Decoder(mixed).decode
        self._empty = mixed()
        # For each slot: its column or -1, how many slots lie inside it, and whether it is nested.
        self.slots = np.array(slots, np.int64).reshape(-1, 3)

    def decode(self, values: Sequence[Any]) -> tuple[list[Any], list[int]]:
        """A struct for each value, and the indices where an empty one stands in."""
        if not self._usable:
            return [self._empty] * len(values), list(range(len(values)))
        structs: list[Any] = []
        failed = []
        remaining = iter(values)
        while len(structs) < len(values):
            try:
                # After an error the list keeps what it got, and the iterator moves on.
                structs.extend(map(self._decode_plain, remaining))
            except _UNDECODABLE:
                try:
                    structs.append(self._decode_mixed(_without_nan(values[len(structs)])))
                except _UNDECODABLE:
                    failed.append(len(structs))
                    structs.append(self._empty)
        return structs, failed

    def values(self, name: str, structs: Sequence[Any]) -> list[Any]:
        """One field of each struct."""
        paths = sorted(self._attributes[name], key=len)
        found = (
            list(map(operator.attrgetter(paths[0]), structs)) if paths else [None] * len(structs)
        )
        for path in paths[1:]:
            get = _nested_getter(path)
            found = [get(s) if v is None else v for v, s in zip(found, structs, strict=True)]
        return found

    def _struct(
        self, names: list[str], prefix: str, owner: str, number: Any
    ) -> tuple[Any, list[tuple[int, int, bool]]]:
        inside: dict[str, list[str]] = {name: [] for name in names}
        for name in names:
            head, dot, rest = name.partition(".")
            if dot:
                inside.setdefault(head, []).append(rest)
            # An object under a longer prefix, such as "a.b" of "a.b.c", must fail to decode.
            for parent in parents(name):
                inside.setdefault(parent, [])
        fields, slots = [], []
        for index, (key, children) in enumerate(inside.items()):
            name, attribute = prefix + key, f"f{index}"
            kind = _ANY if name not in self._numbers else _QUANTITY if children else number
            nested: list[tuple[int, int, bool]] = []
            if children:
                child, nested = self._struct(children, name + ".", f"{owner}{attribute}.", number)
                kind = kind | child
            fields.append((attribute, kind, msgspec.field(default=None, name=key)))
            slots += [(self._columns.get(name, -1), len(nested), bool(owner)), *nested]
            self._attributes[name].append(owner + attribute)
        return msgspec.defstruct("Record", fields, gc=False), slots


def _without_nan(value: bytes | None) -> bytes:
    """Python writes NaN, which JSON lacks. Within a text, the quotes put here fail to decode."""
    return (value or b"").replace(b": NaN", b':""').replace(b":NaN", b':""')


def _nested_getter(path: str) -> Callable[[Any], Any]:
    attributes = path.split(".")

    def get(value: Any) -> Any:
        for attribute in attributes:
            value = getattr(value, attribute, None)
        return value

    return get
