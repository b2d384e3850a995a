"""Publishing, with every failure to deliver noticed."""

import contextlib
import logging
import time
from collections.abc import Callable, Iterable, Sequence
from itertools import repeat
from typing import Self

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka import Message as KafkaMessage

from leafwatch.agents.kafka.clients import REQUEST_SECONDS, Config, new_producer
from leafwatch.agents.kafka.failures import explain, unmasked
from leafwatch.schemas.message import Message, encode
from leafwatch.schemas.predictions import DeadLetter
from leafwatch.schemas.settings import Settings
from leafwatch.schemas.topics import TOPICS, role_of, topic_names

logger = logging.getLogger(__name__)

# How long a command waits for a broker that takes nothing. Agents wait for ever.
PATIENCE = {"message.timeout.ms": 3_000 * REQUEST_SECONDS}


class Outbox:
    """An idempotent producer for a pipeline's topics, which waits when its queue is full.

    Used in a `with` block, it flushes at the end and turns Kafka's exceptions into users' errors.
    """

    def __init__(
        self,
        settings: Settings,
        tuning: Config = PATIENCE,
        while_waiting: Callable[[], None] = lambda: None,
    ) -> None:
        self.settings, self.names = settings, topic_names(settings)
        self._while_waiting = while_waiting
        self._failures: list[KafkaError] = []
        self._warned = -float("inf")
        failures = self._failures

        def delivered(error: KafkaError | None, message: KafkaMessage) -> None:
            if error and not failures:
                failures.append(KafkaError(error.code(), f"{message.topic()}: {error.str()}"))

        self._delivered = delivered
        self.producer = new_producer(settings, {"on_delivery": delivered} | tuning)
        # Unless it is connected when it first asks for its id, it asks again only after 0.5 s.
        with contextlib.suppress(KafkaException):
            self.producer.list_topics(self.names["models"], timeout=1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, failure: BaseException | None, trace: object) -> None:
        try:
            if failure is None:
                self.flush()
        except KafkaException as late:
            failure = late
        finally:
            self.close()
        if isinstance(failure, KafkaException):
            raise explain(failure.args[0], self.settings) from None

    def close(self) -> None:
        """Drop whatever has not been delivered."""
        self.producer.purge()

    def publish(self, messages: Iterable[Message]) -> None:
        """Send each message to the topic of its type."""
        for message in messages:
            role, key = role_of(message), message.key()
            try:
                self.send(role, encode(message), key, 0 if TOPICS[role].partitions else -1)
            except KafkaException as failure:
                _raise_unless_too_large(failure)
                if isinstance(message, DeadLetter):
                    letter = DeadLetter(message.origin, message.reason[:1_000], None)
                else:
                    letter = DeadLetter(None, f"a message for the {role} topic is too large", None)
                self.send("dead-letters", encode(letter), letter.key(), 0)

    def send(
        self,
        role: str,
        value: bytes | None,
        key: bytes | str | None = None,
        partition: int = -1,
        headers: Sequence[tuple[str, str | bytes | None]] = (),
        timestamp: float = 0,
    ) -> None:
        """Queue one message. `timestamp` is in seconds, and 0 means now."""
        extra = {"headers": list(headers), "timestamp": round(1000 * timestamp)}
        self._produce(role, value, key, partition, extra)

    def send_many(
        self, role: str, values: Sequence[bytes], keys: Sequence[bytes | None]
    ) -> list[int]:
        """Queue a batch quickly, and return the indices of those too large to send."""
        sending = map(self.producer.produce, repeat(self.names[role]), values, keys)
        done: list[None] = []
        too_large = []
        while len(done) < len(values):
            try:
                try:
                    # After an error the list keeps what it got, and the iterator moves on.
                    done.extend(sending)
                    break
                except BufferError:
                    self.send(role, values[len(done)], keys[len(done)])
            except KafkaException as failure:
                _raise_unless_too_large(failure)
                too_large.append(len(done))
            done.append(None)
        self.check()
        return too_large

    def store(self, role: str, partition: int, items: Iterable[tuple[str, bytes]]) -> list[int]:
        """Deliver keys and values, and return their offsets."""
        offsets: list[int] = []

        def delivered(error: KafkaError | None, message: KafkaMessage) -> None:
            self._delivered(error, message)
            offsets.append(message.offset() or 0)

        for key, value in items:
            self._produce(role, value, key, partition, {"on_delivery": delivered})
        self.flush()
        return offsets

    @unmasked()
    def check(self, wait: float = 0) -> None:
        """Raise if any message so far has failed."""
        self.producer.poll(wait)
        if self._failures:
            raise KafkaException(self._failures[0])

    @unmasked()
    def flush(self) -> None:
        """Return once Kafka has every message, or raise."""
        since = time.monotonic()
        while self.producer.flush(0.5):
            self._wait(since)
        self.check()

    def _produce(
        self, role: str, value: bytes | None, key: bytes | str | None, partition: int, extra: Config
    ) -> None:
        since = time.monotonic()
        while True:
            try:
                return self.producer.produce(self.names[role], value, key, partition, **extra)
            except BufferError:
                self.check(wait=0.01)
                self._wait(since)

    def _wait(self, since: float) -> None:
        self.check()
        self._while_waiting()
        now = time.monotonic()
        if now - since > 3 and now - self._warned > 30:
            self._warned = now
            logger.warning("Kafka is not taking messages. Reading no more until it does.")


def _raise_unless_too_large(failure: KafkaException) -> None:
    if failure.args[0].code() != KafkaError.MSG_SIZE_TOO_LARGE:
        raise failure
