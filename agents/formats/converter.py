"""Converts a batch of framed values, one writer's schema at a time."""

import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import msgspec

from leafwatch.agents.formats.errors import RegistryUnavailable
from leafwatch.schemas import limits
from leafwatch.schemas.errors import FormatError, LeafwatchError
from leafwatch.schemas.settings import Settings

# Confluent's header is a version byte, then the schema's number or its GUID.
_HEADER_BYTES = {b"\0": 5, b"\1": 17}
_LOOKUP_SECONDS = 1.0

_encode = msgspec.json.Encoder(decimal_format="number").encode


class Converted(msgspec.Struct):
    """A batch as JSON, value for value."""

    # Tombstones, plain JSON and values that could not be converted stay as they were.
    values: list[bytes | None]
    # Why, by index, for those that could not. None of them is a JSON object.
    reasons: dict[int, str]


class Converter:
    """Reads the format that the settings name. Only Avro and Protobuf need the registry."""

    def __init__(self, settings: Settings) -> None:
        self._format = settings.format
        self._decoder: Callable[[bytes], Callable[[bytes], Any]] | None = None
        if self._format in ("avro", "protobuf"):
            self._decoder = _registry_decoders(settings)

    def to_json(self, values: list[bytes | None]) -> Converted:
        """Raises `RegistryUnavailable` while a schema cannot be fetched."""
        if self._format == "json":
            return Converted(values, {})
        converted = Converted(list(values), {})
        groups: dict[bytes, list[int]] = defaultdict(list)
        for index, value in enumerate(values):
            if value is None:
                continue
            size = _HEADER_BYTES.get(value[:1])
            if size is None or len(value) < size:
                if not _is_object(value):
                    converted.reasons[index] = (
                        "the record does not start with Confluent's schema id. Have its producer "
                        "write the id before the payload, not in a Kafka header"
                    )
            elif len(value) > limits.RECORD_BYTES:
                converted.reasons[index] = limits.RECORD_TOO_LARGE
            else:
                groups[value[:size]].append(index)
        convert = self._converters(list(groups))
        for header, indices in groups.items():
            self._convert(convert[header], len(header), indices, converted)
        return converted

    def _converters(self, headers: list[bytes]) -> dict[bytes, Callable[[bytes], Any] | str]:
        """For each header, its decoder or why it has none."""
        found: dict[bytes, Callable[[bytes], Any] | str] = {}
        deadline = time.monotonic() + _LOOKUP_SECONDS
        for header in headers:
            # Answers are kept, so the next attempt gets further.
            if time.monotonic() > deadline:
                raise RegistryUnavailable("The schema registry is slow to name a batch's schemas.")
            try:
                found[header] = self._decoder(header) if self._decoder else _json_payload
            except FormatError as error:
                found[header] = str(error)
        return found

    def _convert(
        self, decode: Callable[[bytes], Any] | str, start: int, indices: list[int], into: Converted
    ) -> None:
        if isinstance(decode, str):
            into.reasons.update(dict.fromkeys(indices, decode))
            return
        values: list[Any] = into.values
        for index in indices:
            try:
                record = decode(values[index][start:])
                values[index] = record if type(record) is bytes else _encode(record)
            except FormatError as error:
                into.reasons[index] = str(error)
            # Codecs raise all sorts on corrupt bytes, and their texts may quote the record.
            except Exception as error:
                into.reasons[index] = (
                    f"the record does not fit its {self._format} schema ({type(error).__name__})"
                )


def _registry_decoders(settings: Settings) -> Callable[[bytes], Callable[[bytes], Any]]:
    try:
        from leafwatch.agents.formats.registry import Registry

        if settings.format == "avro":
            from leafwatch.agents.formats.avro import AvroDecoder

            return Registry(settings, AvroDecoder).decoder
        from leafwatch.agents.formats.protobuf import ProtobufDecoder

        return Registry(settings, ProtobufDecoder).decoder
    except ImportError as error:
        raise LeafwatchError(
            f"Reading {settings.format} needs the package {error.name}. "
            f'Install it with: pip install "leafwatch[{settings.format}]"'
        ) from None


def _json_payload(payload: bytes) -> bytes:
    if not _is_object(payload):
        raise FormatError("the record's payload is not a JSON object. Check --format")
    return payload


def _is_object(value: bytes) -> bool:
    return value.lstrip().startswith(b"{")
