"""A record as a JSON object, and its fields by dotted path."""

import json
from collections.abc import Callable, Container, Iterable, Sequence
from typing import Any

import msgspec

from leafwatch.models.values import tidy
from leafwatch.schemas import limits
from leafwatch.schemas.errors import FormatError

Record = dict[str, Any]

# Where a converter lists the pairs of names under which it wrote one value.
RENAMED = "$renamed"

_SHOWN_CHARACTERS = 2_000
_TOO_DEEP = f"the record is nested more than {limits.NESTING} levels deep"
_FRAMED = (
    "the record is not JSON: it starts like Avro, Protobuf or JSON Schema with Confluent framing. "
    "Name its format with --format and the registry with --registry"
)


def parse(value: bytes) -> Record:
    """Read one JSON object. A `FormatError` says why not, and never quotes the record."""
    if len(value) > limits.RECORD_BYTES:
        raise FormatError(limits.RECORD_TOO_LARGE)
    if value.startswith((b"\0", b"\1")) and len(value) >= 5:
        raise FormatError(_FRAMED)
    try:
        record = _loads(value)
    except RecursionError:
        raise FormatError(_TOO_DEEP) from None
    except UnicodeError:
        raise FormatError("the record is not valid UTF-8") from None
    except json.JSONDecodeError as error:
        fault = f"{error.msg.removesuffix(' at')} at character {error.pos + 1}"
        raise FormatError(f"the record is not valid JSON ({fault})") from None
    except ValueError:
        raise FormatError("the record holds a number with thousands of digits") from None
    if not isinstance(record, dict):
        found = "an array" if isinstance(record, list) else "a single value"
        raise FormatError(f"the record is {found}, where a JSON object belongs")
    if value.count(b"{") + value.count(b"[") > limits.NESTING and _too_deep(record):
        raise FormatError(_TOO_DEEP)
    return record


def _loads(value: bytes) -> object:
    try:
        return msgspec.json.decode(value)
    except msgspec.MsgspecError:
        # Python's own encoder writes NaN and Infinity, which JSON lacks. They become null.
        return msgspec.json.decode(msgspec.json.encode(json.loads(value.decode("utf-8-sig"))))


def _too_deep(record: Record) -> bool:
    level: list[Any] = [record]
    for _ in range(limits.NESTING):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, dict | list)
        ]
    return bool(level)


def flatten(record: Record, prefix: str = "") -> Record:
    """Every value that is not an object, by dotted path."""
    flat: Record = {}
    for key, value in record.items():
        if type(value) is dict:
            flat.update(flatten(value, f"{prefix}{key}."))
        else:
            flat[prefix + key] = value
    return flat


def find(record: Record, name: str) -> Any:
    """The value at a dotted path, whether the dots stand in keys or between them."""
    if record.get(name) is not None or "." not in name:
        return record.get(name)
    for key, child in record.items():
        inside = isinstance(child, dict) and name.startswith(key + ".")
        if inside and (value := find(child, name[len(key) + 1 :])) is not None:
            return value
    return None


def parents(name: str) -> list[str]:
    """The paths of the objects that may hold a field: "a" and "a.b" for "a.b.c"."""
    return [name[:at] for at, character in enumerate(name) if character == "."]


def loose(name: str) -> str:
    """A name without the differences between headers that different people typed."""
    return tidy(name.replace("_", " ")).casefold()


def covering(names: Iterable[str], path: str) -> str | None:
    """The one of `names` that is `path` or an object that holds it, however either was typed."""
    path = loose(path) + "."
    return next((name for name in names if path.startswith(loose(name) + ".")), None)


def without(value: Any, unwanted: Callable[[str], object], prefix: str = "") -> Any:
    """A copy that lacks the fields whose path is `unwanted`, also in lists of objects."""
    if isinstance(value, list):
        return [without(item, unwanted, prefix) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key: without(child, unwanted, f"{prefix}{key}.")
        for key, child in value.items()
        if not unwanted(prefix + key)
    }


def without_private_renames(record: Record, private: Sequence[str]) -> Record:
    """What is private under one of its two names must not come out under the other."""
    pairs = record.pop(RENAMED, None)
    hidden: list[str] = []
    for pair in pairs if private and isinstance(pairs, list) else ():
        names = list(map(str, pair)) if isinstance(pair, list) else []
        if any(covering([a], b) or covering([b], a) for a in names for b in private):
            hidden += names
    return without(record, set(hidden).__contains__) if hidden else record


def abridged(record: Record, first: Container[str]) -> bytes:
    """As much of a large record as a query may show, starting with the fields in `first`."""
    shown, room = {}, limits.SHOWN_BYTES - 2
    for name, value in sorted(flatten(record).items(), key=lambda field: field[0] not in first):
        text = msgspec.json.encode(value).decode() if isinstance(value, list) else value
        if isinstance(text, str) and len(text) > _SHOWN_CHARACTERS:
            value = text[:_SHOWN_CHARACTERS] + "…"
        room -= len(msgspec.json.encode({name: value}))
        if room < 0:
            break
        shown[name] = value
    return msgspec.json.encode(shown)
