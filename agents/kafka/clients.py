"""One librdkafka configuration for every client of a pipeline."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from confluent_kafka import Consumer, KafkaException, Producer
from confluent_kafka.admin import AdminClient

from leafwatch.agents.kafka.failures import redact
from leafwatch.schemas.errors import LeafwatchError
from leafwatch.schemas.settings import Settings

Client = TypeVar("Client")
Config = dict[str, Any]

# How long one request may take before it counts as failed.
REQUEST_SECONDS = 10

# The `kafka` setting may override these.
_TUNING: Config = {
    # Failures reach the log through error events. Setting `debug` brings librdkafka's own back.
    "log_level": 0,
    "socket.keepalive.enable": True,
    "reconnect.backoff.max.ms": 1_000,
    "topic.metadata.refresh.interval.ms": 10_000,
}
_CONSUMER_TUNING: Config = {
    "session.timeout.ms": 10_000,
    "heartbeat.interval.ms": 1_000,
    "fetch.queue.backoff.ms": 10,
    "queued.max.messages.kbytes": 16_384,
}
_PRODUCER_TUNING: Config = {"partitioner": "murmur2_random", "queue.buffering.max.kbytes": 65_536}

# The delivery guarantees rest on these, so it may not override them.
_FIXED_CONSUMER: Config = {
    "enable.auto.commit": False,
    "auto.offset.reset": "earliest",
    "isolation.level": "read_committed",
}
_FIXED_PRODUCER: Config = {"enable.idempotence": True, "acks": "all"}
_RESERVED = {
    *_FIXED_CONSUMER,
    *_FIXED_PRODUCER,
    "allow.auto.create.topics",
    "bootstrap.servers",
    "delivery.report.only.error",
    "enable.partition.eof",
    "group.id",
    "group.protocol",
    "request.required.acks",
    "transactional.id",
}


def new_admin(settings: Settings, tuning: Config | None = None) -> AdminClient:
    return _build(AdminClient, settings, tuning or {})


def new_consumer(
    settings: Settings, group: str = "reader", tuning: Config | None = None
) -> Consumer:
    """A consumer of the group `PIPELINE.GROUP`. One that only assigns never joins it."""
    own = {"group.id": f"{settings.pipeline}.{group}"}
    return _build(Consumer, settings, _CONSUMER_TUNING | _FIXED_CONSUMER | own | (tuning or {}))


def new_producer(settings: Settings, tuning: Config | None = None) -> Producer:
    return _build(Producer, settings, _PRODUCER_TUNING | _FIXED_PRODUCER | (tuning or {}))


def _build(kind: Callable[[Config], Client], settings: Settings, own: Config) -> Client:
    given = _given(settings)
    if reserved := sorted(_RESERVED & given.keys()):
        raise LeafwatchError(
            f"leafwatch sets {reserved[0]} itself. Remove it from the kafka setting; "
            "--bootstrap names the brokers, and --pipeline the groups."
        )
    common = {
        "bootstrap.servers": settings.bootstrap,
        "client.id": f"leafwatch-{settings.pipeline}",
        "allow.auto.create.topics": False,
        # Even at level 0 it writes fatal errors to standard error, past our log's format.
        "log.queue": "debug" not in given,
    }
    try:
        return kind(_TUNING | common | own | given)
    except KafkaException as error:
        raise LeafwatchError(
            f"librdkafka refuses the kafka setting: {redact(error.args[0].str(), given)}. "
            "Check it against librdkafka's CONFIGURATION.md."
        ) from None


def _given(settings: Settings) -> Config:
    given: Config = dict(settings.kafka)
    for name, path in settings.secret_files.items():
        try:
            given[name] = Path(path).read_text("utf-8").rstrip("\r\n")
        except (OSError, UnicodeDecodeError) as error:
            # Not the path: a secret may have been put in its place.
            cause = error.strerror if isinstance(error, OSError) else "it is not text"
            raise LeafwatchError(
                f"Cannot read the file that secret_files names for {name}: {cause}."
            ) from None
    return given
