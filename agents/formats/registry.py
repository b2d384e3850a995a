"""Fetches writers' schemas, and tells a registry that is down from a schema that is unknown."""

import functools
import re
import time
import uuid
from collections.abc import Callable
from typing import Any, TypeVar

from cachetools import LRUCache, TTLCache
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.error import SchemaRegistryError

from leafwatch.agents.formats.errors import RegistryUnavailable
from leafwatch.schemas.errors import FormatError, LeafwatchError
from leafwatch.schemas.settings import Settings

Decoder = Callable[[bytes], Any]
T = TypeVar("T")

_SCHEMA_NOT_FOUND = range(40401, 40404)
_FORMATS = {"AVRO": "avro", "PROTOBUF": "protobuf", "JSON": "json-schema"}
_REFERENCES = 1_000
# A new schema may take a moment to reach the replica that is asked.
_GRACE_SECONDS = 2.0


class Registry:
    """`build` makes a decoder from a schema's text and, by name, the texts it refers to."""

    def __init__(self, settings: Settings, build: Callable[[str, dict[str, str]], Decoder]) -> None:
        if not settings.registry:
            raise LeafwatchError(
                f"Reading {settings.format} needs a schema registry. Name it with --registry URL."
            )
        self._format = settings.format
        self._build = build
        # Asks for a compiled descriptor. Registries that have none answer with the source.
        self._form = "serialized" if self._format == "protobuf" else None
        self._name = "The schema registry at " + re.sub(r"//[^,]*@", "//", settings.registry)
        # Retries are left to the caller, which can also hear a request to stop.
        config = {"url": settings.registry, "timeout": 2, "max.retries": 0}
        try:
            given = {key: _typed(key, value) for key, value in settings.registry_client.items()}
            self._client = SchemaRegistryClient(config | given)
        except (ValueError, TypeError, OSError) as error:
            cause = str(error).replace(settings.registry, "(it must start with http)")
            raise LeafwatchError(
                f"The registry's settings are not valid: {cause}. "
                "Check --registry and the registry_client setting."
            ) from None
        self._decoders: LRUCache[bytes, Decoder] = LRUCache(1_000)
        self._refusals: TTLCache[bytes, str] = TTLCache(100_000, ttl=60)
        self._first_miss: float | None = None

    def decoder(self, header: bytes) -> Decoder:
        """The decoder for payloads behind this header. A `FormatError` says why there is none."""
        if header not in self._decoders:
            if (refusal := self._refusals.get(header)) is not None:
                raise FormatError(refusal)
            try:
                self._decoders[header] = self._load(header)
            except FormatError as error:
                self._refusals[header] = str(error)
                raise
        return self._decoders[header]

    def _load(self, header: bytes) -> Decoder:
        if header[0] == 0:
            key: Any = int.from_bytes(header[1:])
            schema = self._ask(key, lambda: self._client.get_schema(key, fmt=self._form))
        else:
            key = str(uuid.UUID(bytes=header[1:]))
            schema = self._ask(key, lambda: self._client.get_schema_by_guid(key, self._form))
        found = _FORMATS.get(schema.schema_type or "AVRO", schema.schema_type)
        if found != self._format:
            raise FormatError(f"schema {key} is {found}, not {self._format}. Check --format")
        references: dict[str, str] = {}
        self._gather(key, schema, references, set())
        try:
            return self._build(schema.schema_str or "", references)
        # The parsers have no common exception for a schema that they refuse.
        except Exception as error:
            raise FormatError(f"schema {key} cannot be read: {str(error)[:300]}") from None

    def _gather(self, key: object, schema: Schema, into: dict[str, str], seen: set[str]) -> None:
        """Add the schemas that this one refers to, each after those that it needs."""
        for reference in schema.references or []:
            name, subject, version = reference.name, reference.subject, reference.version
            if name in seen or not (name and subject and version):
                continue
            seen.add(name)
            if len(seen) > _REFERENCES:
                raise FormatError(f"schema {key} refers to more than {_REFERENCES:,} others")
            ask = functools.partial(self._client.get_version, subject, version, True, self._form)
            other = self._ask(key, ask).schema
            self._gather(key, other, into, seen)
            into[name] = other.schema_str or ""

    def _ask(self, key: object, request: Callable[[], T]) -> T:
        try:
            return request()
        except SchemaRegistryError as error:
            status = error.http_status_code
            if error.error_code in _SCHEMA_NOT_FOUND:
                self._allow_for_lag(key)
                raise FormatError(f"the schema registry has no schema {key}") from None
            if status in (401, 403):
                raise LeafwatchError(
                    f"{self._name} refused access (HTTP {status}). "
                    "Set basic.auth.user.info in the registry_client setting to USER:PASSWORD."
                ) from None
            # With a decoder in hand the address is known to be right, and a proxy is at fault.
            if status in (404, 405) and not self._decoders:
                raise LeafwatchError(
                    f"{self._name} does not serve Confluent's API (HTTP {status}). "
                    "Check the path of --registry; Apicurio's is /apis/ccompat/v7 or v6."
                ) from None
            cause = f"HTTP {status}"
        # The client lets through what its HTTP, OAuth and JSON libraries raise.
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
        raise RegistryUnavailable(
            f"{self._name} did not give schema {key} ({cause}). Records wait until it does."
        )

    def _allow_for_lag(self, key: object) -> None:
        """Wait before the first refusal in a while. A stream of junk ids is not held up again."""
        if self._refusals:
            return
        now = time.monotonic()
        if self._first_miss is None or now - self._first_miss > 30 * _GRACE_SECONDS:
            self._first_miss = now
        if now - self._first_miss < _GRACE_SECONDS:
            raise RegistryUnavailable(f"{self._name} has no schema {key} yet. Asking again.")


def _typed(key: str, value: object) -> object:
    """The client wants numbers where the environment can only give text."""
    is_number = key.endswith(("timeout", "retries", ".ms", ".sec", "capacity"))
    return float(value) if is_number and isinstance(value, str) else value
